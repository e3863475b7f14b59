package verdict

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"shardgate/artifacts"
)

// record is an attempt, with an index that is built when first needed.
type record struct {
	artifacts.Attempt
	byPath map[string]*sighting
	// skipped is its unchanged files that ran no test.
	skipped []string
}

// sighting returns the attempt's result for a file, or nil.
func (r *record) sighting(path string) *sighting {
	if r.byPath == nil {
		r.byPath = make(map[string]*sighting, len(r.Results))
		for i := range r.Results {
			r.byPath[r.Results[i].Path] = &sighting{by: r, FileResult: &r.Results[i]}
		}
	}
	return r.byPath[path]
}

// trouble says why an attempt lacks a result.
func (r *record) trouble() artifacts.Trouble {
	switch {
	case r.GaveUp != nil:
		return r.GaveUp.Trouble
	case r.Fault != nil:
		return artifacts.Trouble{Reason: artifacts.ReasonHostLost, Message: r.Fault.Error()}
	case r.Ending == artifacts.EndStopped:
		return artifacts.Trouble{Reason: artifacts.ReasonStopped}
	case r.Stray != nil:
		return artifacts.Trouble{Reason: artifacts.ReasonNoResult, Message: r.Stray.Message}
	}
	return artifacts.Trouble{Reason: artifacts.ReasonNoResult}
}

// strayed reports whether it reached a file, and failed with none to blame. Reports that are too
// large are our own limit, and no failure.
func (r *record) strayed() bool {
	return r.Stray != nil && r.Ending != artifacts.EndSilent && r.Ending != artifacts.EndOversize
}

// brokeCommit reports whether it lacks a result because of its commit, and not of a host.
func (r *record) brokeCommit() bool {
	reason := r.trouble().Reason
	return reason == artifacts.ReasonSetup || reason == artifacts.ReasonListing
}

// runOrder is all the attempt's files, with those that ran in the order in which they did. Files
// that it never reached stay, since a runner may have imported them.
func (r *record) runOrder() []string {
	var ran []string
	place := map[string]bool{}
	for _, result := range r.Results {
		if result.Fault != artifacts.ReasonLoadError {
			ran, place[result.Path] = append(ran, result.Path), true
		}
	}
	order := slices.Clone(r.Files)
	for i, path := range order {
		if place[path] && len(ran) > 0 {
			order[i], ran = ran[0], ran[1:]
		}
	}
	return append(order, ran...)
}

func (r *record) observation(l look) artifacts.Observation {
	return artifacts.Observation{
		Attempt: r.ID, Purpose: r.Purpose, Commit: r.Commit, Host: r.Host, Status: l.status, Message: l.message,
	}
}

// compareRecords puts counted names such as a9 and a10 in the order in which they were given.
func compareRecords(a, b *record) int {
	return cmp.Or(cmp.Compare(len(a.ID), len(b.ID)), strings.Compare(a.ID, b.ID))
}

// earlier chooses between two answers to one question: the one with results, else the first made.
func earlier(old, next *record) *record {
	if old == nil {
		return next
	}
	if cmp.Or(cmp.Compare(min(len(next.Results), 1), min(len(old.Results), 1)), compareRecords(old, next)) > 0 {
		return next
	}
	return old
}

// sighting is one file's result in one attempt.
type sighting struct {
	*artifacts.FileResult
	by      *record
	byName  map[string]*artifacts.Test
	byTitle map[string]titled
}

func insertSighting(list []*sighting, s *sighting) []*sighting {
	at, _ := slices.BinarySearchFunc(list, s, func(a, b *sighting) int { return compareRecords(a.by, b.by) })
	return slices.Insert(list, at, s)
}

// wholeFile stands in for a test's name where the file itself is meant.
const wholeFile = ""

// look is what one attempt showed of one test.
type look struct {
	status artifacts.Status
	// hidden says that the test may exist, but has no result because the file died first.
	hidden          bool
	reason          artifacts.Reason
	message         string
	race, contended bool
	// values is the test's Case.
	values artifacts.Case
	// survivor is a test that passed before this fault at the base, and that the cut's fault hides.
	// The base then counts as passing.
	survivor string
	// raceNearby says that another test of the file showed a data race.
	raceNearby bool
}

func (l look) failed() bool { return l.status == artifacts.Failed }
func (l look) passed() bool { return l.status == artifacts.Passed }

func (s *sighting) look(name string) look {
	if name == wholeFile {
		return s.lookAtFile()
	}
	if s.byName == nil {
		s.byName = make(map[string]*artifacts.Test, len(s.Tests))
		for i, test := range s.Tests {
			if other := s.byName[test.Name]; other == nil || test.Status > other.Status {
				s.byName[test.Name] = &s.Tests[i]
			}
		}
	}
	switch test := s.byName[name]; {
	case test == nil:
		return look{hidden: s.Fault != ""}
	case test.Status == artifacts.Failed:
		return look{
			status: artifacts.Failed, reason: artifacts.ReasonFailed, message: test.Message,
			race: test.Race, contended: test.Contended, values: test.Case,
		}
	default:
		return look{status: test.Status, hidden: test.Status == artifacts.Absent, values: test.Case}
	}
}

func (s *sighting) lookAtFile() look {
	if s.Fault != "" {
		return look{status: artifacts.Failed, reason: s.Fault, message: s.Message}
	}
	// A failure that has no name must not slip between the tests.
	for _, test := range s.Tests {
		if test.Name == wholeFile && test.Status == artifacts.Failed {
			return look{status: artifacts.Failed, reason: artifacts.ReasonFailed, message: test.Message}
		}
	}
	return look{status: artifacts.Passed}
}

// failures names the tests that failed, and the whole file if it has a fault.
func (s *sighting) failures() []string {
	var names []string
	if s.Fault != "" {
		names = append(names, wholeFile)
	}
	for _, test := range s.Tests {
		if test.Status == artifacts.Failed {
			names = append(names, test.Name)
		}
	}
	return names
}

// lostSince returns a test that passed in before and ran in none of the others.
func lostSince(before *sighting, others ...*sighting) (string, bool) {
	for _, test := range before.Tests {
		ran := func(s *sighting) bool { return s.look(test.Name).status >= artifacts.Passed }
		if test.Status == artifacts.Passed && !slices.ContainsFunc(others, ran) {
			return test.Name, true
		}
	}
	return "", false
}

// HasPass reports whether any test of the file passed.
func HasPass(result *artifacts.FileResult) bool {
	return slices.ContainsFunc(result.Tests, func(t artifacts.Test) bool { return t.Status == artifacts.Passed })
}

// skippedWhole reports whether a file ended well without running a test.
func skippedWhole(result *artifacts.FileResult) bool {
	return !result.Failing() && !HasPass(result)
}

// incidental is what differs between two showings of one failure: folders, line numbers, addresses,
// hashes, times and durations.
var incidental = regexp.MustCompile(`(?:/[^\s/:'"()]+)+/|:\d+|\b(?:line|goroutine|pid) \d+|0x[0-9a-fA-F]+|\b[0-9a-f]{12,}\b|` +
	`\d{4}[-/]\d\d[-/]\d\d[T ]\d\d|\b\d+(?:\.\d+)? ?(?:ns|µs|us|ms|s)\b`)

// sameFailure reports whether two failures look like one. What a hang last printed is chance.
func sameFailure(a, b look) bool {
	return a.reason == b.reason && (a.reason == artifacts.ReasonHang || a.message == b.message ||
		incidental.ReplaceAllString(a.message, "") == incidental.ReplaceAllString(b.message, ""))
}
