package runner

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"shardgate/artifacts"
	"shardgate/shell"
)

// tally gathers one file's events.
type tally struct {
	result artifacts.FileResult
	// byID and names index result.Tests; names counts how often each has been used.
	byID, names map[string]int
	// running counts, by name, the tests that have begun and have no result.
	running               map[string]int
	loading               bool
	planned, runs         int
	starts, ends, ordinal int
}

func newTally(file string) *tally {
	return &tally{result: artifacts.FileResult{Path: file}, byID: map[string]int{}, names: map[string]int{}, running: map[string]int{}}
}

// codeReasons are those that a reporter may give.
var codeReasons = []artifacts.Reason{
	artifacts.ReasonLoadError, artifacts.ReasonCrash, artifacts.ReasonHang, artifacts.ReasonOutOfMemory,
	artifacts.ReasonEarlyExit, artifacts.ReasonExitCode,
}

func (e event) trouble() *artifacts.Trouble {
	trouble := &artifacts.Trouble{Reason: artifacts.ReasonFailed, Message: artifacts.Message(e.Message)}
	if slices.Contains(codeReasons, e.Reason) {
		trouble.Reason = e.Reason
	}
	return trouble
}

func (t *tally) add(e event) {
	if e.Seconds > 0 && e.Seconds < 1e9 {
		t.result.Seconds += e.Seconds
	}
	switch e.Kind {
	case eventLoad, eventLoaded:
		t.loading = e.Kind == eventLoad
	case eventPlan:
		t.planned += e.Tests
		t.runs += e.Runs
	case eventDeal:
		t.result.Deck = shell.Digest(e.Name)
	case eventStart:
		t.loading = false
		t.starts++
	case eventEnd:
		t.ends++
	case eventRun:
		t.running[e.Name]++
	case eventTest:
		t.record(e)
	case eventFault:
		t.blame(e.trouble())
	}
}

var (
	raceReport = regexp.MustCompile(`WARNING: DATA RACE|race detected during execution|ThreadSanitizer: data race`)
	contention = regexp.MustCompile(`(?i)timed out|Timeout(Error|Expired)|Timeout \(?>|exceeded timeout|i/o timeout|deadline exceeded|` +
		`address already in use|EADDRINUSE|database is locked|text file busy|resource temporarily unavailable|` +
		`(could not|cannot|failed to|unable to) (acquire|obtain|get) (\w+ )?lock`)
)

func (t *tally) record(e event) {
	if t.running[e.Name]--; t.running[e.Name] <= 0 {
		delete(t.running, e.Name)
	}
	// A result that says nothing is no pass.
	test := artifacts.Test{Status: cmp.Or(e.Status, artifacts.Failed), Case: e.Case}
	if test.Status == artifacts.Failed {
		test.Message = artifacts.Message(e.Message)
		test.Race = raceReport.MatchString(e.Message)
		test.Contended = contention.MatchString(test.Message)
	}
	test.Retried = e.Retried && test.Status == artifacts.Passed
	if index, seen := t.byID[e.ID]; seen {
		if earlier := &t.result.Tests[index]; test.Status > earlier.Status {
			test.Name = earlier.Name
			*earlier = test
		} else if test.Status == earlier.Status {
			earlier.Retried = earlier.Retried || test.Retried
			earlier.Race = earlier.Race || test.Race
		}
		return
	}
	if e.ID != "" {
		t.byID[e.ID] = len(t.result.Tests)
	}
	test.Name = t.unique(cmp.Or(artifacts.PlainLine(portable(e.Name)), "(unnamed)"))
	t.result.Tests = append(t.result.Tests, test)
}

// copyRoot is the path of a copy of the tree on a host, as shell/host/prepare.sh lays them out.
var copyRoot = regexp.MustCompile(`(/[\w.@+~-]*\w)+?/trees/[0-9a-f]{8}/\d+\.tree/(slot\d+|shared|main)\b`)

// portable gives a test that is named after a file's absolute path one name in every slot, and at both commits.
func portable(name string) string {
	if !strings.Contains(name, ".tree/") {
		return name
	}
	return copyRoot.ReplaceAllString(name, ".")
}

// unique numbers a name's later occurrences, stepping over tests that are really called "name #2".
func (t *tally) unique(name string) string {
	for {
		if t.names[name]++; t.names[name] == 1 {
			return name
		}
		if numbered := fmt.Sprintf("%s #%d", name, t.names[name]); t.names[numbered] == 0 {
			t.names[numbered] = 1
			return numbered
		}
	}
}

var occurrence = regexp.MustCompile(` #\d+$`)

// withoutOccurrence is a test's name as its runner knows it.
func withoutOccurrence(name string) string { return occurrence.ReplaceAllString(name, "") }

// blame gives the file a fault. The first is the cause; later ones are its effects.
func (t *tally) blame(trouble *artifacts.Trouble) {
	if t.result.Fault != "" {
		return
	}
	t.result.Fault, t.result.Message = trouble.Reason, trouble.Message
	if len(t.running) > 0 {
		names := make([]string, 0, len(t.running))
		for name := range t.running {
			names = append(names, artifacts.PlainLine(name))
		}
		slices.Sort(names)
		t.result.Message = artifacts.Message("in " + strings.Join(names[:min(len(names), 5)], ", ") + ": " + trouble.Message)
	}
}

// open reports whether the file was being loaded or run when the events ended.
func (t *tally) open() bool { return t.loading || t.starts > t.ends }

// ended reports whether the file has had all its turns.
func (t *tally) ended() bool { return !t.open() && t.starts > 0 && t.ends >= t.runs }

// checkComplete faults a file that ended with results missing.
func (t *tally) checkComplete() {
	if missing := max(t.planned-len(t.result.Tests), len(t.running)); missing > 0 {
		t.blame(&artifacts.Trouble{Reason: artifacts.ReasonEarlyExit, Message: fmt.Sprintf("the file ended with no result for %d of its tests", missing)})
	}
}
