package ledger

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Continuable is how long after its last work a run without a verdict can be continued.
const Continuable = 24 * time.Hour

// Limits bound a ledger. The oldest runs go first; a live run and the latest one always stay.
type Limits struct {
	Runs  int
	Bytes int64
	Age   time.Duration
	// Commits is for how many commits results are kept, and for how many releases beside them.
	Commits int
}

// DefaultLimits are applied at the end of every run.
var DefaultLimits = Limits{Runs: 1000, Bytes: 2 << 30, Age: 180 * 24 * time.Hour, Commits: 50}

// Collected says what Collect removed, and what is left.
type Collected struct {
	Runs     int   `json:"runs_removed"`
	Commits  int   `json:"commits_removed"`
	Bytes    int64 `json:"bytes_freed"`
	RunsKept int   `json:"runs_kept"`
}

// Collect removes what is past the limits, and what crashed writes left. releases returns the set of
// commits that are tagged; it is called only if some results have to go.
func (l *Ledger) Collect(limits Limits, now time.Time, releases func() (map[string]bool, error)) (Collected, error) {
	var collected Collected
	if modified(l.path("format")).IsZero() {
		return collected, nil
	}
	var problems []error
	remove := func(path string) {
		collected.Bytes += size(path)
		// Out of sight first, so that a crash leaves no half of a run. A full disk may refuse that.
		if hidden := filepath.Join(filepath.Dir(path), ".gone-"+filepath.Base(path)); os.Rename(path, hidden) == nil {
			path = hidden
		}
		problems = append(problems, os.RemoveAll(path))
	}
	err := l.locked(func() error {
		surplus, bases := l.surplusRuns(limits, now)
		for _, id := range surplus {
			remove(l.path("runs", id))
		}
		commits, err := l.surplusCommits(limits.Commits, bases, releases)
		for _, commit := range commits {
			remove(l.path("commits", commit))
		}
		collected.Runs, collected.Commits, collected.RunsKept = len(surplus), len(commits), len(l.IDs())
		for _, path := range l.litter() {
			remove(path)
		}
		return err
	})
	if err = errors.Join(append(problems, err)...); err != nil {
		return collected, fmt.Errorf("tidy the ledger: %w", err)
	}
	return collected, nil
}

// surplusRuns also returns the bases of the runs that stay.
func (l *Ledger) surplusRuns(limits Limits, now time.Time) (surplus []string, bases map[string]bool) {
	bases = map[string]bool{}
	latest, _ := l.latest()
	var bytes int64
	for rank, id := range l.IDs() {
		run, err := l.run(id)
		if err != nil {
			if !run.Live() && now.Sub(modified(run.Dir())) > Continuable {
				surplus = append(surplus, id)
			}
			continue
		}
		if run.State == StateDead {
			run.Bytes = size(run.Dir())
		}
		bytes += run.Bytes
		over := rank >= limits.Runs || bytes > limits.Bytes || now.Sub(run.Started) > limits.Age
		if over && run.State != StateRunning && (latest == nil || id != latest.ID) {
			surplus = append(surplus, id)
		} else {
			bases[run.Base] = true
		}
	}
	return surplus, bases
}

func (l *Ledger) surplusCommits(limit int, bases map[string]bool, releases func() (map[string]bool, error)) ([]string, error) {
	commits := l.Commits()
	if len(commits) <= limit {
		return nil, nil
	}
	tagged, err := releases()
	if err != nil {
		return nil, err
	}
	var surplus []string
	releasesKept := 0
	for _, commit := range commits[limit:] {
		switch {
		case bases[commit]:
		case tagged[commit] && releasesKept < max(limit, DefaultLimits.Commits):
			releasesKept++
		default:
			surplus = append(surplus, commit)
		}
	}
	return surplus, nil
}

// litter is what a crash left of a removal, or of a write outside the runs.
func (l *Ledger) litter() (paths []string) {
	for dir, prefixes := range map[string][]string{
		l.Dir:             {".files.json", ".notable.json", ".hosts.json", ".overheads.json", ".latest"},
		l.path("runs"):    {".gone-"},
		l.path("commits"): {".gone-"},
	} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			for _, prefix := range prefixes {
				if strings.HasPrefix(entry.Name(), prefix) {
					paths = append(paths, filepath.Join(dir, entry.Name()))
				}
			}
		}
	}
	return paths
}
