package ledger

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"maps"
	"os"
	"slices"
	"time"

	"shardgate/artifacts"
)

// Measured is a file's result at a commit, with the environment that gave it.
type Measured struct {
	Env    artifacts.Environment `json:"env"`
	Result artifacts.FileResult  `json:"result"`
}

// Results are one suite's results at one commit. They outlive the run that measured them.
type Results struct {
	Run string
	// Full says that Files has every file that the commit lists.
	Full  bool
	Files map[string]Measured
}

func (l *Ledger) commitPath(commit, name string) string { return l.path("commits", commit, name) }

// Listing returns the files that a commit lists under a recipe, if the ledger knows them.
func (l *Ledger) Listing(commit, recipe string) ([]string, bool) {
	files, err := readJSON[[]string](l.commitPath(commit, recipe+".listing.json"))
	return files, err == nil
}

// KeepListing stores the files that a commit lists under a recipe.
func (l *Ledger) KeepListing(commit, recipe string, files []string) error {
	return l.locked(func() error {
		return writeJSON(l.commitPath(commit, recipe+".listing.json"), files, unsynced)
	})
}

// Conditions returns what KeepConditions stored, or nothing.
func (l *Ledger) Conditions(commit, recipe string) string {
	digest, _ := readJSON[string](l.commitPath(commit, recipe+".conditions.json"))
	return digest
}

// KeepConditions stores a digest of the settings outside the recipe under which a commit's full results were measured.
func (l *Ledger) KeepConditions(commit, recipe, digest string) error {
	return writeJSON(l.commitPath(commit, recipe+".conditions.json"), digest, unsynced)
}

func (l *Ledger) resultsPath(commit, recipe string, full bool) string {
	if full {
		return l.commitPath(commit, recipe+".full.jsonl.gz")
	}
	return l.commitPath(commit, recipe+".part.jsonl.gz")
}

// KeepResults stores a suite's results at the run's commit, without their messages. Each file must
// come once. Full results take only the failures of a part, and a pass that is displaced goes to Passes.
func (w *Writer) KeepResults(suite string, full bool, files iter.Seq[Measured]) error {
	return w.keepResults(w.Commit, w.Recipes[suite], full, files)
}

// KeepBaseResults is KeepResults for a part of the suite at the run's base.
func (w *Writer) KeepBaseResults(suite string, files iter.Seq[Measured]) error {
	return w.keepResults(w.Base, w.Recipes[suite], false, files)
}

func (w *Writer) keepResults(commit, recipe string, full bool, files iter.Seq[Measured]) error {
	old, run := w.ledger.Results(commit, recipe), w.ID
	amends := old.Full && !full
	var displaced []Measured
	for now := range files {
		if amends && !now.Result.Failing() {
			continue
		}
		if before, ok := old.Files[now.Result.Path]; ok {
			displaced = append(displaced, passesLost(before, now)...)
		}
		if amends {
			old.Files[now.Result.Path] = now
		}
	}
	if err := w.keepPasses(commit, recipe, displaced); err != nil {
		return err
	}
	if amends {
		run, full, files = old.Run, true, maps.Values(old.Files)
	}
	return writeResults(w.ledger.resultsPath(commit, recipe, full), run, files)
}

func writeResults(path, run string, files iter.Seq[Measured]) error {
	return write(path, unsynced, func(file io.Writer) error {
		compressed, _ := gzip.NewWriterLevel(file, gzip.BestSpeed)
		lines := json.NewEncoder(compressed)
		if err := lines.Encode(run); err != nil {
			return err
		}
		for measured := range files {
			measured.Result.Message, measured.Result.Tests = "", slices.Clone(measured.Result.Tests)
			for i := range measured.Result.Tests {
				measured.Result.Tests[i].Message = ""
			}
			if err := lines.Encode(measured); err != nil {
				return err
			}
		}
		return compressed.Close()
	})
}

// HasFullResults reports whether full results were kept for a commit and a recipe.
func (l *Ledger) HasFullResults(commit, recipe string) bool {
	_, err := os.Stat(l.resultsPath(commit, recipe, true))
	return err == nil
}

// Results returns what is known of a commit under a recipe. Damaged results are not known.
func (l *Ledger) Results(commit, recipe string) Results {
	for _, full := range []bool{true, false} {
		files := map[string]Measured{}
		if run, err := readResults(l.resultsPath(commit, recipe, full), func(m Measured) { files[m.Result.Path] = m }); err == nil {
			// What is in use is the last to be collected.
			_ = os.Chtimes(l.commitPath(commit, ""), time.Time{}, time.Now())
			return Results{Run: run, Full: full, Files: files}
		}
	}
	return Results{}
}

// readResults relies on gzip's checksum to see damage.
func readResults(path string, each func(Measured)) (run string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	plain, err := gzip.NewReader(file)
	if err != nil {
		return "", err
	}
	lines := json.NewDecoder(plain)
	if err := lines.Decode(&run); err != nil {
		return "", err
	}
	for {
		var measured Measured
		if err := lines.Decode(&measured); errors.Is(err, io.EOF) {
			return run, nil
		} else if err != nil {
			return "", err
		}
		// The decoder leaves spare room in a list, and these are kept for a whole run.
		measured.Result.Tests = slices.Clone(measured.Result.Tests)
		each(measured)
	}
}

// Commits names the commits of which something is known, the most recently used first.
func (l *Ledger) Commits() []string {
	commits := names(l.path("commits"))
	used := map[string]time.Time{}
	for _, commit := range commits {
		used[commit] = modified(l.commitPath(commit, ""))
	}
	slices.SortStableFunc(commits, func(a, b string) int { return used[b].Compare(used[a]) })
	return commits
}

func modified(path string) time.Time {
	if info, err := os.Stat(path); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}
