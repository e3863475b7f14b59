package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"shardgate/artifacts"
)

// Writer is a controller's hold on a run. Note, Keep and Remember may be called concurrently.
type Writer struct {
	*Run
	// Was is the state in which the run was found; it is empty for a new run.
	Was State
	// LastStatus is what a controller that died had last published.
	LastStatus Status

	lock     *flock.Flock
	sequence atomic.Int64

	journalMutex sync.Mutex
	journal      *os.File
	// torn says that the journal may end in half a line.
	torn bool
}

// LiveError says that another controller holds the run.
type LiveError struct{ Run *Run }

func (e *LiveError) Error() string {
	return fmt.Sprintf("run %s of this commit is already running (%s)\nhint: follow it with `shardgate status --watch %[1]s`, or stop it with `shardgate cancel %[1]s`", e.Run.ID, e.Run.Controller)
}

// Begin takes hold of the latest run with the header's Key if continues says so, else of a new run
// with that header. If a run with that Key is live, the error is a *LiveError.
func (l *Ledger) Begin(header Header, continues func(*Run) bool) (writer *Writer, err error) {
	err = l.locked(func() error {
		var last *Run
		for run := range l.Runs() {
			if run.Key != header.Key {
				continue
			}
			if run.State == StateRunning {
				return &LiveError{run}
			}
			if last == nil {
				last = run
			}
		}
		if last == nil || !continues(last) {
			header.ID, header.State = NewID(time.Now()), ""
			last = &Run{Header: header, ledger: l}
		}
		writer, err = last.claim()
		return err
	})
	return writer, err
}

// Reopen takes hold of a run to add to it. If it is live, the error is a *LiveError.
func (r *Run) Reopen() (writer *Writer, err error) {
	err = r.ledger.locked(func() error {
		run, err := r.ledger.run(r.ID)
		if err != nil {
			return err
		}
		if run.State == StateRunning {
			return &LiveError{run}
		}
		writer, err = run.claim()
		return err
	})
	return writer, err
}

// claim needs the ledger's lock, and a run that is not running.
func (r *Run) claim() (_ *Writer, err error) {
	w := &Writer{Run: r, Was: r.State, lock: flock.New(r.path("lock")), torn: r.State != ""}
	defer func() {
		if err != nil {
			w.Close()
		}
	}()
	if err := os.MkdirAll(r.path(inboxName), 0o700); err != nil {
		return nil, writeError(r.Dir(), err)
	}
	// This waits only for a reader's probe, or for a controller that has written its last word.
	if err := w.lock.Lock(); err != nil {
		return nil, writeError(r.Dir(), err)
	}
	w.LastStatus, _ = readJSON[Status](r.path(statusName))
	w.forgetLive()
	if w.journal, err = os.OpenFile(r.path(journalName), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
		return nil, writeError(r.path(journalName), err)
	}
	for _, receipt := range r.Receipts() {
		w.sequence.Store(max(w.sequence.Load(), receipt.Sequence))
	}
	machine, _ := os.Hostname()
	r.State, r.Controller = StateRunning, fmt.Sprintf("process %d on %s", os.Getpid(), machine)
	if err := writeJSON(r.path("run.json"), r.Header, durability(w.Was != "")); err != nil {
		return nil, err
	}
	_ = os.Remove(r.ledger.path(refusalName))
	return w, writeJSON(r.ledger.path("latest"), r.ID, unsynced)
}

// Restore leaves a reopened run in the state in which it was found.
func (w *Writer) Restore() error {
	if w.Was == StateDead {
		return nil
	}
	w.State = w.Was
	return writeJSON(w.path("run.json"), w.Header, synced)
}

// Remember stores what later runs should know of a host.
func (w *Writer) Remember(host string, record artifacts.HostRecord) error {
	return w.ledger.Remember(host, record)
}

// Finish stores the verdict, and then the state that says that there is one.
func (w *Writer) Finish(state State, v artifacts.Verdict) error {
	if err := writeJSON(w.path("verdict.json"), v, synced); err != nil {
		return err
	}
	w.State, w.Outcome, w.Error, w.Seconds, w.Counts = state, v.Outcome, v.Error, v.Seconds, v.Counts
	w.Introduced, w.Preexisting, w.Flaky, w.Unmeasured = len(v.Introduced), len(v.Preexisting), len(v.Flaky), len(v.Unmeasured)
	w.forgetLive()
	w.Bytes = size(w.Dir())
	return writeJSON(w.path("run.json"), w.Header, synced)
}

// LastVerdict is the verdict that an earlier controller wrote, or the zero one.
func (w *Writer) LastVerdict() artifacts.Verdict {
	verdict, _ := readJSON[artifacts.Verdict](w.path("verdict.json"))
	return verdict
}

// Close lets go of the run. Without Finish it is left dead, and can be continued.
func (w *Writer) Close() {
	if w.journal != nil {
		_ = w.journal.Close()
	}
	_ = w.lock.Close()
}

// forgetLive removes what has a meaning only while one controller lives.
func (w *Writer) forgetLive() {
	_ = os.Remove(w.path(statusName))
	for _, name := range names(w.path(inboxName)) {
		if strings.HasSuffix(name, orderSuffix) {
			_ = os.Remove(w.path(inboxName, name))
		}
	}
}

func size(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}

// Amendments are what controllers have decided about a run, beside what was measured.
type Amendments struct {
	// SetAside says, for an attempt, what of it no longer counts.
	SetAside map[string]SetAside `json:"set_aside,omitempty"`
	// Reroutes are the sweeps that were asked for on top of the judge's.
	Reroutes []artifacts.Request `json:"reroutes,omitempty"`
	// Confirmed are the findings that earlier controllers had as introduced.
	Confirmed []artifacts.Finding `json:"confirmed,omitempty"`
	// Settings has a digest of how each host was configured, by which a change is seen.
	Settings map[string]string `json:"settings,omitempty"`
}

// SetAside is the part of an attempt that no longer counts. Its evidence stays in the ledger.
type SetAside struct {
	Why   string   `json:"why"`
	Whole bool     `json:"whole,omitempty"`
	Files []string `json:"files,omitempty"`
	// GaveUp makes the files that the pool gave up on open again.
	GaveUp bool `json:"gave_up,omitempty"`
}

// Amendments reads the run's amendments.
func (r *Run) Amendments() (Amendments, error) {
	amendments, err := readJSON[Amendments](r.path("amendments.json"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return amendments, fmt.Errorf("%w\nhint: start over with `shardgate run --fresh`", err)
	}
	if amendments.SetAside == nil {
		amendments.SetAside = map[string]SetAside{}
	}
	return amendments, nil
}

// Amend replaces the run's amendments.
func (w *Writer) Amend(amendments Amendments) error {
	return writeJSON(w.path("amendments.json"), amendments, durability(len(amendments.SetAside)+len(amendments.Reroutes)+len(amendments.Confirmed) > 0))
}
