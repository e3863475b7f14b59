package verdict

import (
	"cmp"
	"maps"
	"slices"

	"shardgate/artifacts"
)

// file is all the evidence on one of the runner's units.
type file struct {
	docket
	artifacts.FileID
	judge *Judge

	// sweeps, alone and together are its results at the cut: in the sweep, in its own pairs, and
	// failing in the replay of a stray or a pollution. Each is in the order of the attempts' names.
	sweeps, alone, together []*sighting
	// parts are the failing parts of a split sweep. Its joined result has only the last part's host.
	parts   []*sighting
	gaveUp  *record
	suspect *artifacts.Suspect
	carried *Measured
	strays  []*stray

	// awaited says that the cut lists it, and the sweep has not answered for it.
	listed, awaited bool
	// vanishedWith is set if it is unchanged and only the base lists it: the files to try it with.
	vanishedWith []string
}

func (f *file) touch() {
	f.judge.clerk.reopen(&f.docket)
	for _, s := range f.strays {
		f.judge.clerk.reopen(&s.docket)
	}
}

// review rules on every failure that the file has shown at the cut.
func (f *file) review() outcome {
	h := &hearing{file: f}
	h.basePath, h.atBase = f.judge.atBase(f.FileID)
	h.alignCases()
	var failures []string
	for _, seen := range slices.Concat(h.sweeps, h.parts, h.together, h.alone) {
		failures = append(failures, seen.failures()...)
	}
	slices.Sort(failures)
	failures = slices.Compact(failures)
	for _, name := range failures {
		h.rule(name)
	}
	h.withholdPardon()
	h.doubtSharedTitles()
	h.awaitBaseListing()
	h.noteRetries(failures)
	h.followSuspect()
	h.checkSilence()
	for _, l := range h.lines {
		h.out.wants = append(h.out.wants, l.requests()...)
	}
	for i := range h.out.rulings {
		h.out.rulings[i].Suite, h.out.rulings[i].File = f.Suite, f.Path
	}
	h.out.blames = distinct(h.out.blames)
	return h.out
}

// noteRetries lists the tests that passed only on the runner's own retry.
func (h *hearing) noteRetries(failures []string) {
	retried := map[string]ruling{}
	for _, seen := range slices.Backward(h.sweeps) {
		for _, test := range seen.Tests {
			if !test.Retried || test.Status != artifacts.Passed {
				continue
			}
			if _, ruled := slices.BinarySearch(failures, test.Name); !ruled {
				retried[test.Name] = ruling{standing: flaky, Finding: artifacts.Finding{
					Test: test.Name, Reason: artifacts.ReasonFailed, Message: test.Message,
					Why:      "It passed only on the runner's own retry.",
					Evidence: []artifacts.Observation{seen.by.observation(look{status: test.Status, message: test.Message})},
				}}
			}
		}
	}
	h.out.rulings = slices.AppendSeq(h.out.rulings, maps.Values(retried))
}

// followSuspect asks for the first legs of a file whose sweep is still running. What they show
// takes over from there.
func (h *hearing) followSuspect() {
	s := h.suspect
	if s == nil || len(h.sweeps) > 0 || h.gaveUp != nil || len(h.alone) > 0 || h.judge.mayBeKnown(h.FileID) {
		return
	}
	why, pairs := "it has a failure in the sweep", 1
	if s.Overdue {
		why = "it is far past its usual time in the sweep"
	}
	if h.wantsBothPairs() {
		pairs = pairsToConvict
	}
	h.aloneLine(origin{id: s.Attempt, host: s.Host, env: s.Env, why: why}, false).call(pairs, nil)
}

// slowSeconds is the time past which waiting for one pair costs more than a needless second one.
const slowSeconds = 2

// wantsBothPairs reports whether the second pair should go out with the first. It will be needed if
// the file passed at the base, and probably not if it failed there.
func (f *file) wantsBothPairs() bool {
	if f.suspect != nil && f.suspect.Overdue || slices.ContainsFunc(f.sweeps, func(s *sighting) bool { return s.Fault == artifacts.ReasonHang }) {
		return true
	}
	if before, ok := f.judge.brief.Baseline.Files[f.FileID]; ok {
		return !before.Result.Failing()
	}
	return f.suspect != nil && f.suspect.Usual > slowSeconds ||
		slices.ContainsFunc(f.sweeps, func(s *sighting) bool { return s.Seconds > slowSeconds })
}

// measured is the file's result at the cut: each test once, with the worst that a sweep gave it.
// Tests that a fault hid from every sweep are taken from a pair that ran to the end.
func (f *file) measured() (Measured, bool) {
	if len(f.sweeps) == 0 {
		if f.carried == nil {
			return Measured{}, false
		}
		return *f.carried, true
	}
	m := Measured{Env: f.sweeps[0].by.Env, Result: *f.sweeps[0].FileResult}
	for _, seen := range f.sweeps[1:] {
		m.Result.Tests = artifacts.MergeTests(m.Result.Tests, seen.Tests, artifacts.Worse)
		m.Result.Split = m.Result.Split || seen.Split
		m.Result.Fault, m.Result.Message = cmp.Or(m.Result.Fault, seen.Fault), cmp.Or(m.Result.Message, seen.Message)
	}
	complete := func(s *sighting) bool { return s.Fault == "" }
	if at := slices.IndexFunc(f.alone, complete); at >= 0 && !slices.ContainsFunc(f.sweeps, complete) {
		m.Result.Tests = artifacts.MergeTests(m.Result.Tests, f.alone[at].Tests, func(_, _ artifacts.Status) bool { return false })
		m.Result.Seconds = f.alone[at].Seconds
	}
	return m, true
}

// result is measured, without a fault that turned out to be flaky.
func (f *file) result() (Measured, bool) {
	m, ok := f.measured()
	if slices.ContainsFunc(f.rulings, func(r ruling) bool { return r.Test == wholeFile && r.standing == flaky }) {
		m.Result.Fault, m.Result.Message = "", ""
	}
	return m, ok
}
