package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"shardgate/artifacts"
)

const (
	// forgetAfter is how long a file that no run measures, a break and a flake are remembered.
	forgetAfter = 90 * 24 * time.Hour
	// maxMishaps bounds each file's lists of breaks and flakes.
	maxMishaps = 50
	// slowestNoted is how many of the slowest files are kept apart for NotableFiles.
	slowestNoted = 100
)

// FileRecord is what past runs say of one file.
type FileRecord struct {
	artifacts.FileID
	artifacts.Timing
	// Seen is when it was last measured, in Unix seconds, and Failing says whether it failed then.
	Seen    int64 `json:"seen"`
	Failing bool  `json:"failing,omitempty"`
	// Idle says that none of its tests ran then.
	Idle bool `json:"idle,omitempty"`
	// Breaks has an entry for each run in which it had an introduced failure, and Flakes for each
	// run and flaky test. Both have the oldest first.
	Breaks []Mishap `json:"breaks,omitempty"`
	Flakes []Mishap `json:"flakes,omitempty"`
}

// Mishap is one break or flake.
type Mishap struct {
	Run  string    `json:"run"`
	Test string    `json:"test,omitempty"`
	At   time.Time `json:"at"`
	// Order is the files of one process, if it broke only in their company. Older records have only
	// Polluter, the one other file.
	Order    []string `json:"order,omitempty"`
	Polluter string   `json:"polluter,omitempty"`
}

// Files returns what is remembered of files. It only guides later runs, so if damaged it is empty.
func (l *Ledger) Files() []FileRecord {
	records, _ := readJSON[[]FileRecord](l.path("files.json"))
	return records
}

// NotableFiles is at least the files that broke or flaked, and so many of the slowest. In a large
// suite it is read far sooner than Files.
func (l *Ledger) NotableFiles(slowest int) []FileRecord {
	if records, err := readJSON[[]FileRecord](l.path("notable.json")); err == nil && slowest <= slowestNoted {
		return records
	}
	return l.Files()
}

func notable(records []FileRecord) (noted []FileRecord) {
	slowestFirst := slices.SortedFunc(slices.Values(records), func(a, b FileRecord) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), compareFiles(a.FileID, b.FileID))
	})
	for rank, record := range slowestFirst {
		if rank < slowestNoted || len(record.Breaks)+len(record.Flakes) > 0 {
			noted = append(noted, record)
		}
	}
	return noted
}

// Learn adds a run's timings, breaks and flakes to what is remembered of files. Learning from a run
// again replaces its breaks and flakes.
func (w *Writer) Learn(attempts []artifacts.Attempt, verdict artifacts.Verdict, now time.Time) error {
	return w.ledger.locked(func() error {
		records := learn(w.ledger.Files(), attempts, verdict, now)
		if err := writeJSON(w.ledger.path("files.json"), records, unsynced); err != nil {
			return err
		}
		return cmp.Or(writeJSON(w.ledger.path("notable.json"), notable(records), unsynced), w.ledger.learnOverheads(attempts))
	})
}

func learn(old []FileRecord, attempts []artifacts.Attempt, verdict artifacts.Verdict, now time.Time) []FileRecord {
	records := make(map[artifacts.FileID]*FileRecord, len(old))
	outdated := func(m Mishap) bool { return m.Run == verdict.Run || now.Sub(m.At) > forgetAfter }
	for i := range old {
		if record := &old[i]; now.Sub(time.Unix(record.Seen, 0)) <= forgetAfter {
			record.Breaks, record.Flakes = slices.DeleteFunc(record.Breaks, outdated), slices.DeleteFunc(record.Flakes, outdated)
			records[record.FileID] = record
		}
	}
	seen := func(suite, path string) *FileRecord {
		id := artifacts.FileID{Suite: suite, Path: path}
		if records[id] == nil {
			records[id] = &FileRecord{FileID: id}
		}
		records[id].Seen = now.Unix()
		return records[id]
	}
	for _, attempt := range attempts {
		if attempt.Purpose == artifacts.PurposeSweep {
			for _, result := range attempt.Results {
				seen(attempt.Suite, result.Path).measure(result)
			}
		}
	}
	for _, finding := range verdict.Introduced {
		// A process that fails with no file to blame is remembered under its first.
		if finding.File == "" && len(finding.Order) > 0 {
			finding.File = finding.Order[0]
		}
		if finding.File != "" {
			record := seen(finding.Suite, finding.File)
			record.Breaks = addMishap(record.Breaks, Mishap{Run: verdict.Run, At: now})
			if len(finding.Order) > 0 {
				record.Breaks[len(record.Breaks)-1].Order = finding.Order
			}
		}
	}
	for _, finding := range verdict.Flaky {
		if finding.File != "" {
			record := seen(finding.Suite, finding.File)
			record.Flakes = addMishap(record.Flakes, Mishap{Run: verdict.Run, Test: finding.Test, At: now})
		}
	}
	learned := make([]FileRecord, 0, len(records))
	for _, id := range slices.SortedFunc(maps.Keys(records), compareFiles) {
		learned = append(learned, *records[id])
	}
	return learned
}

func compareFiles(a, b artifacts.FileID) int {
	return cmp.Or(cmp.Compare(a.Suite, b.Suite), cmp.Compare(a.Path, b.Path))
}

func addMishap(mishaps []Mishap, mishap Mishap) []Mishap {
	if !slices.ContainsFunc(mishaps, func(m Mishap) bool { return m.Run == mishap.Run && m.Test == mishap.Test }) {
		mishaps = append(mishaps, mishap)
	}
	return mishaps[max(0, len(mishaps)-maxMishaps):]
}

// measure moves the timing halfway to a new result. A file that did not run to its end says nothing
// of its usual time, and one with a failed test is believed only for want of better.
func (r *FileRecord) measure(result artifacts.FileResult) {
	r.Failing = result.Failing()
	r.Idle = !slices.ContainsFunc(result.Tests, func(test artifacts.Test) bool { return test.Status >= artifacts.Passed })
	switch {
	case result.Fault == artifacts.ReasonOutOfMemory:
		r.PeakBytes = max(r.PeakBytes, result.PeakBytes)
	case result.Fault != "", r.Failing && r.Seconds > 0:
	default:
		seconds := max(result.Seconds, 0.001)
		r.Seconds = float64(int64((cmp.Or(r.Seconds, seconds)+seconds)*500+0.5)) / 1000
		// Memory rises at once and falls slowly: too little of it kills, too much only costs time.
		if result.PeakBytes > 0 {
			r.PeakBytes = max(result.PeakBytes, (r.PeakBytes+result.PeakBytes)/2)
		}
	}
}

// Hosts returns what is remembered of hosts, by name. If damaged it is empty.
func (l *Ledger) Hosts() map[string]artifacts.HostRecord {
	records, _ := readJSON[map[string]artifacts.HostRecord](l.path("hosts.json"))
	if records == nil {
		records = map[string]artifacts.HostRecord{}
	}
	return records
}

// Remember stores a host's record. The zero record closes its breaker and forgets its latency.
func (l *Ledger) Remember(host string, record artifacts.HostRecord) error {
	return l.locked(func() error {
		records := l.Hosts()
		if records[host] = record; record == (artifacts.HostRecord{}) {
			delete(records, host)
		}
		return writeJSON(l.path("hosts.json"), records, unsynced)
	})
}
