package gate

import (
	"cmp"
	"slices"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
)

// Past is what the ledger remembers. Its lists are never null.
type Past struct {
	// Runs has the newest first. The other lists have the worst first.
	Runs     []ledger.Header `json:"runs"`
	Breaking []FileHistory   `json:"breaking"`
	Flaking  []FileHistory   `json:"flaking"`
	Slowest  []FileHistory   `json:"slowest"`
}

// FileHistory says in how many runs a file broke and flaked, and what it usually takes.
type FileHistory struct {
	artifacts.FileID
	Breaks    int     `json:"breaks"`
	Flakes    int     `json:"flakes"`
	Seconds   float64 `json:"seconds"`
	PeakBytes int64   `json:"peak_bytes"`
}

// History returns at most so many runs, and so many files in each list.
func History(l *ledger.Ledger, runs, files int) Past {
	past := Past{Runs: []ledger.Header{}}
	for run := range l.Runs() {
		if len(past.Runs) >= runs {
			break
		}
		past.Runs = append(past.Runs, run.Header)
	}
	var all []FileHistory
	for _, record := range l.NotableFiles(files) {
		flaky := slices.CompactFunc(record.Flakes, func(a, b ledger.Mishap) bool { return a.Run == b.Run })
		all = append(all, FileHistory{record.FileID, len(record.Breaks), len(flaky), record.Seconds, record.PeakBytes})
	}
	worst := func(by func(FileHistory) float64) []FileHistory {
		list := slices.DeleteFunc(append([]FileHistory{}, all...), func(file FileHistory) bool { return by(file) == 0 })
		slices.SortFunc(list, func(a, b FileHistory) int {
			return cmp.Or(cmp.Compare(by(b), by(a)), cmp.Compare(a.Suite, b.Suite), cmp.Compare(a.Path, b.Path))
		})
		return list[:min(len(list), max(files, 0))]
	}
	past.Breaking = worst(func(file FileHistory) float64 { return float64(file.Breaks) })
	past.Flaking = worst(func(file FileHistory) float64 { return float64(file.Flakes) })
	past.Slowest = worst(func(file FileHistory) float64 { return file.Seconds })
	return past
}
