package verdict

import (
	"maps"
	"slices"

	"shardgate/artifacts"
)

// Share returns an equal attempt that holds the baseline's own list for each file whose tests went
// just as they did there. Most do, so this nearly halves what a large run keeps in memory.
func (b Baseline) Share(attempt artifacts.Attempt) artifacts.Attempt {
	attempt.Results = slices.Clone(attempt.Results)
	for i, result := range attempt.Results {
		before := b.Files[artifacts.FileID{Suite: attempt.Suite, Path: result.Path}].Result.Tests
		if slices.Equal(before, result.Tests) {
			attempt.Results[i].Tests = slices.Clip(before)
		}
	}
	return attempt
}

// listing returns the base's files in a suite, or nil if they are unknown.
func (b Baseline) listing(suite string) map[string]bool {
	listed, known := b.Listed[suite]
	if !known && !b.Full[suite] {
		return nil
	}
	files := map[string]bool{}
	for _, path := range listed {
		files[path] = true
	}
	for id := range b.Files {
		if id.Suite == suite && b.Full[suite] {
			files[id.Path] = true
		}
	}
	return files
}

// compareWithBaseline fills Fixed and Removed, for the suites of which the ledger has all results.
func (j *Judge) compareWithBaseline(v *artifacts.Verdict) {
	heirs := map[artifacts.FileID]*file{}
	for _, s := range j.suites {
		for _, f := range s.listed {
			if before, ok := j.atBase(f.FileID); ok {
				if id := (artifacts.FileID{Suite: f.Suite, Path: before}); heirs[id] == nil || before == f.Path {
					heirs[id] = f
				}
			}
		}
	}
	for id, before := range j.brief.Baseline.Files {
		s := j.suites[id.Suite]
		if s == nil || s.listing == nil || j.brief.Base == "" || !j.brief.Baseline.Full[id.Suite] {
			continue
		}
		f, now := heirs[id], Measured{}
		if f == nil {
			f = &file{FileID: id}
			if unlisted := j.files[id]; unlisted != nil {
				f = unlisted
			}
		} else if m, ok := f.result(); ok {
			now = m
		} else {
			continue
		}
		if !slices.ContainsFunc(f.rulings, func(r ruling) bool { return r.Reason == artifacts.ReasonVanished }) {
			j.compareFile(v, f, &before.Result, &sighting{FileResult: &now.Result})
		}
	}
}

func (j *Judge) compareFile(v *artifacts.Verdict, f *file, before *artifacts.FileResult, now *sighting) {
	ruled := map[string]bool{}
	for _, r := range f.rulings {
		ruled[r.Test] = true
	}
	finding := func(name string, reason artifacts.Reason, why string) artifacts.Finding {
		return artifacts.Finding{Suite: f.Suite, File: f.Path, Test: name, Reason: reason, Why: why}
	}
	fixed := func(name string) {
		if !ruled[name] && !j.brief.Flaked[TestID{f.FileID, name}] {
			v.Fixed = append(v.Fixed, finding(name, artifacts.ReasonPassed, "It failed at the base, and passes at the cut."))
		}
	}
	if before.Fault != "" && now.Fault == "" && HasPass(now.FileResult) {
		fixed(wholeFile)
	}
	tests := before.Tests
	if slices.ContainsFunc(tests, func(t artifacts.Test) bool { return t.Case != 0 }) {
		tests = NamedAs(now.Tests, tests)
	}
	for i, test := range tests {
		same := i < len(now.Tests) && now.Tests[i].Name == test.Name && now.Tests[i].Status == test.Status
		if same || test.Status < artifacts.Passed {
			continue
		}
		switch l := now.look(test.Name); {
		case l.passed() && test.Status == artifacts.Failed:
			fixed(test.Name)
		case l.status == artifacts.Skipped:
			v.Removed = append(v.Removed, finding(test.Name, artifacts.ReasonSkipped, "It ran at the base, and is skipped at the cut."))
		case l.status == artifacts.Absent && !l.hidden:
			v.Removed = append(v.Removed, finding(test.Name, artifacts.ReasonAbsent, "It ran at the base, and is gone at the cut."))
		}
	}
}

// Results returns the cut's result for each file that has one, carried files included, and the
// suites in which every file has. They are the Baseline of a later run against this cut.
func (j *Judge) Results() (files map[artifacts.FileID]Measured, full map[string]bool) {
	j.deliberate()
	files, full = make(map[artifacts.FileID]Measured, len(j.files)), map[string]bool{}
	for id, f := range j.files {
		if m, ok := f.result(); ok {
			files[id] = f.atItsWorst(m)
		}
	}
	for name, s := range j.suites {
		if len(s.listed) > 0 && !slices.ContainsFunc(s.listed, (*file).lacksResult) {
			full[name] = true
		}
	}
	return files, full
}

// BaseResults returns the baseline's files with what the pairs saw at the base, for the suites in
// which that adds something. A pass is kept for good: it shows later that a failure there is not the commit's.
func (j *Judge) BaseResults() (files map[artifacts.FileID]Measured, grown map[string]bool) {
	files, grown = map[artifacts.FileID]Measured{}, map[string]bool{}
	for _, leg := range j.baseLegs {
		if j.brief.Baseline.Full[leg.Suite] || len(leg.Results) != 1 || skippedWhole(&leg.Results[0]) {
			continue
		}
		if len(grown) == 0 {
			maps.Copy(files, j.brief.Baseline.Files)
		}
		id, m := artifacts.FileID{Suite: leg.Suite, Path: leg.Results[0].Path}, Measured{Env: leg.Env, Result: leg.Results[0]}
		if before, ok := files[id]; ok && before.Env.Matches(m.Env) {
			m.Result.Tests = artifacts.MergeTests(m.Result.Tests, before.Result.Tests, func(next, _ artifacts.Status) bool { return next == artifacts.Passed })
			if before.Result.Fault == "" {
				m.Result.Fault = ""
			}
		}
		files[id], grown[leg.Suite] = m, true
	}
	return files, grown
}

// BasePasses returns, by suite, the pairs' results at the base that BaseResults leaves out because
// the baseline is full.
func (j *Judge) BasePasses() map[string][]Measured {
	passes := map[string][]Measured{}
	for _, leg := range j.baseLegs {
		if j.brief.Baseline.Full[leg.Suite] && len(leg.Results) == 1 && HasPass(&leg.Results[0]) {
			passes[leg.Suite] = append(passes[leg.Suite], Measured{Env: leg.Env, Result: leg.Results[0]})
		}
	}
	return passes
}

// all returns everything that is known of a file at the base.
func (b Baseline) all(id artifacts.FileID) []Measured {
	if latest, ok := b.Files[id]; ok {
		return append([]Measured{latest}, b.Passes[id]...)
	}
	return b.Passes[id]
}

// atItsWorst replaces a passing result by a recheck's if the file blocks, so that it is never carried over.
func (f *file) atItsWorst(m Measured) Measured {
	if m.Result.Failing() || !slices.ContainsFunc(f.rulings, func(r ruling) bool { return r.standing >= unmeasured }) {
		return m
	}
	for _, seen := range slices.Concat(f.together, f.alone, f.parts) {
		if seen.Failing() {
			return Measured{Env: seen.by.Env, Result: *seen.FileResult}
		}
	}
	return m
}

func (f *file) lacksResult() bool { return len(f.sweeps) == 0 && f.carried == nil }
