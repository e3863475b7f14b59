package ledger

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"shardgate/artifacts"
)

// State is where a run is in its life.
type State string

// The states of a run.
const (
	StateRunning State = "running"
	// StateDead is a run whose controller ended without a word. It is seen, never stored.
	StateDead State = "dead"
	// StateStopped is a run that was interrupted, cancelled or out of time.
	StateStopped  State = "stopped"
	StateFinished State = "finished"
)

// Header is a run's summary, small enough to read for every run.
type Header struct {
	ID string `json:"run"`
	// Key is the same for runs that ask the same question.
	Key      string `json:"key"`
	Commit   string `json:"commit"`
	Base     string `json:"base"`
	BaseName string `json:"base_name"`
	artifacts.Scope
	// Recipes has the recipe of each suite of the run.
	Recipes map[string]string `json:"recipes"`
	// CarriedFrom is the commit whose results --affected takes over.
	CarriedFrom string `json:"carried_from,omitempty"`

	State   State     `json:"state"`
	Started time.Time `json:"started"`
	// Controller is the machine and process that last held it.
	Controller string `json:"controller"`

	// The rest is set whenever a verdict is written.
	Outcome     artifacts.Outcome `json:"outcome"`
	Error       string            `json:"error"`
	Seconds     float64           `json:"seconds"`
	Counts      artifacts.Counts  `json:"counts"`
	Introduced  int               `json:"introduced"`
	Preexisting int               `json:"preexisting"`
	Flaky       int               `json:"flaky"`
	Unmeasured  int               `json:"unmeasured"`
	Bytes       int64             `json:"bytes"`
}

// Run reads one run. Its Header is as it was when the run was found.
type Run struct {
	Header
	ledger *Ledger
}

// ErrNoRuns says that the ledger is empty.
var ErrNoRuns = errors.New("the ledger has no run yet")

// NewID names a run. Names sort by time, and differ between controllers that share a host.
func NewID(now time.Time) string {
	return now.UTC().Format("20060102-150405-") + fmt.Sprintf("%03d", now.Nanosecond()/1e6) + strings.ToLower(rand.Text()[:4])
}

// Dir is the run's folder.
func (r *Run) Dir() string { return r.ledger.path("runs", r.ID) }

func (r *Run) path(names ...string) string { return filepath.Join(r.Dir(), filepath.Join(names...)) }

// Live reports whether a controller holds the run now.
func (r *Run) Live() bool {
	probe := flock.New(r.path("lock"), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return err == nil && !free
}

// Reload reads the Header again.
func (r *Run) Reload() error {
	header, err := readJSON[Header](r.path("run.json"))
	if err == nil && header.State == StateRunning && !r.Live() {
		// The controller may have finished between the two looks.
		if header, err = readJSON[Header](r.path("run.json")); header.State == StateRunning {
			header.State = StateDead
		}
	}
	if err != nil {
		return fmt.Errorf("read run %s: %w\nhint: name another run, or start one with `shardgate run`", r.ID, err)
	}
	header.ID = r.ID
	r.Header = header
	return nil
}

// Touched is when the run was last worked on.
func (r *Run) Touched() time.Time {
	return modified(r.path(journalName))
}

func (l *Ledger) run(id string) (*Run, error) {
	run := &Run{Header: Header{ID: id}, ledger: l}
	return run, run.Reload()
}

// IDs names the runs, newest first.
func (l *Ledger) IDs() []string {
	ids := names(l.path("runs"))
	slices.Reverse(ids)
	return ids
}

// Runs yields the runs that can be read, newest first.
func (l *Ledger) Runs() iter.Seq[*Run] {
	return func(yield func(*Run) bool) {
		for _, id := range l.IDs() {
			if run, err := l.run(id); err == nil && !yield(run) {
				return
			}
		}
	}
}

// Find returns the run whose name is id, or starts or ends with it. An empty id means the one that
// was last started, continued or rerouted.
func (l *Ledger) Find(id string) (*Run, error) {
	if id == "" {
		return l.latest()
	}
	matches := slices.DeleteFunc(l.IDs(), func(name string) bool {
		return !strings.HasPrefix(name, id) && !strings.HasSuffix(name, id)
	})
	switch len(matches) {
	case 0:
		return nil, fmt.Errorf("the ledger in %s has no run %q\nhint: `shardgate history` lists its runs", l.Dir, id)
	case 1:
		return l.run(matches[0])
	}
	return nil, fmt.Errorf("%q fits %d runs, such as %s and %s\nhint: give more of the name", id, len(matches), matches[0], matches[1])
}

// latest never passes over a damaged run: the one before it may be ok where that one was not.
func (l *Ledger) latest() (*Run, error) {
	ids := l.IDs()
	if id, err := readJSON[string](l.path("latest")); err == nil {
		ids = slices.Insert(ids, 0, id)
	}
	for _, id := range ids {
		if run, err := l.run(id); !errors.Is(err, fs.ErrNotExist) {
			return run, err
		}
	}
	return nil, fmt.Errorf("%w (%s)\nhint: start one with `shardgate run`", ErrNoRuns, l.Dir)
}

// ErrNoVerdict says that a run is live, or that its controller died.
var ErrNoVerdict = errors.New("has no verdict yet")

// Verdict returns the verdict with which the run finished or was stopped.
func (r *Run) Verdict() (artifacts.Verdict, error) {
	if r.State == StateRunning {
		return artifacts.Verdict{}, fmt.Errorf("run %s %w\nhint: follow it with `shardgate status --watch`", r.ID, ErrNoVerdict)
	}
	verdict, err := readJSON[artifacts.Verdict](r.path("verdict.json"))
	if r.State == StateDead || errors.Is(err, fs.ErrNotExist) {
		return artifacts.Verdict{}, fmt.Errorf("run %s %w, and its controller is gone\nhint: the same `shardgate run` continues it", r.ID, ErrNoVerdict)
	}
	return verdict, err
}
