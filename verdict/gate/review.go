package gate

import (
	"slices"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
)

// Why a part of an attempt is set aside.
const (
	whyUnanswered  = "it gave no answer"
	whyEnvironment = "its host's environment has changed"
	whyHalfPair    = "the run was stopped before the base's side of their pairs"
	whyMended      = "they failed or were skipped for a cause that may have been mended"
)

// review decides what of a run's evidence is open again when a new controller takes it over.
//
// A failure that might be a regression is never set aside, since a second try could pass by luck.
type review struct {
	// last is the verdict of a run that finished, and stopped that of one that was cut short.
	last, stopped artifacts.Verdict
	// unfinished attempts are yet to be collected.
	unfinished            []artifacts.Attempt
	order                 *ledger.Order
	settings, oldSettings map[string]string
}

func (r review) doubts(attempts []artifacts.Attempt) map[string]ledger.SetAside {
	type place struct{ host, suite, commit string }
	latest := map[place]artifacts.Environment{}
	for _, a := range attempts {
		if a.Env.Runner != "" {
			latest[place{a.Host, a.Suite, a.Commit}] = a.Env
		}
	}
	files, cited := r.mendable()
	halves := r.halfPairs(attempts)
	doubts := map[string]ledger.SetAside{}
	for _, a := range attempts {
		now, seen := latest[place{a.Host, a.Suite, a.Commit}]
		was, is := r.oldSettings[a.Host], r.settings[a.Host]
		moved := r.order == nil && (was != "" && is != "" && was != is || seen && len(a.Results) > 0 && !now.Matches(a.Env))
		var doubt ledger.SetAside
		switch {
		case moved && r.failed():
			doubt = ledger.SetAside{Why: whyEnvironment, Whole: true}
		case a.Purpose == artifacts.PurposeSweep:
			doubt = r.doubtSweep(a, moved, files)
		case r.reopens(a.GaveUp) || a.Ending == artifacts.EndStopped || r.failed() && (a.Fault != nil || a.Purpose == artifacts.PurposeList):
			doubt = ledger.SetAside{Why: whyUnanswered, Whole: true}
		case halves[a.ID]:
			doubt = ledger.SetAside{Why: whyHalfPair, Whole: true}
		case cited[a.ID] || len(a.Files) == 1 && files[artifacts.FileID{Suite: a.Suite, Path: a.Files[0]}]:
			doubt = ledger.SetAside{Why: whyMended, Whole: true}
		}
		if doubt.Why != "" {
			doubts[a.ID] = doubt
		}
	}
	return doubts
}

// halfPairs returns the rechecks that failed at the cut of a stopped run, and have no result at the base
// beside them. What is mended before the base's turn would pass for the cut's fault. The sweep's failure stays.
func (r review) halfPairs(attempts []artifacts.Attempt) map[string]bool {
	halves := map[string]bool{}
	for _, finding := range r.stopped.Unmeasured {
		for _, seen := range finding.Evidence {
			if seen.Commit == r.stopped.Commit && seen.Status == artifacts.Failed && seen.Purpose == artifacts.PurposePair {
				halves[seen.Attempt] = true
			}
		}
	}
	for _, a := range attempts {
		if a.Commit == r.stopped.Base && len(a.Results) > 0 && a.Ending != artifacts.EndStopped {
			delete(halves, a.Parent)
		}
	}
	for _, a := range r.unfinished {
		delete(halves, a.Parent)
	}
	return halves
}

// failed reports whether `run` is continuing a run that came to its end without a verdict. Nothing
// is introduced in such a run, and the retry budgets that it used up start anew.
func (r review) failed() bool { return r.order == nil && r.last.Outcome == artifacts.OutcomeError }

// reopens leaves a failed setup or listing standing, which is evidence, unless it is known to have
// proved nothing.
func (r review) reopens(gaveUp *artifacts.GaveUp) bool {
	if gaveUp == nil {
		return false
	}
	isEvidence := gaveUp.Reason == artifacts.ReasonSetup || gaveUp.Reason == artifacts.ReasonListing
	return !isEvidence || r.last.Outcome == artifacts.OutcomeError
}

func (r review) doubtSweep(a artifacts.Attempt, moved bool, mendable map[artifacts.FileID]bool) (doubt ledger.SetAside) {
	// A reroute leaves the other shards as they are.
	if doubt.GaveUp = r.order == nil && r.reopens(a.GaveUp); doubt.GaveUp {
		doubt.Why = whyUnanswered
	}
	results := a.Results
	if len(results) == 0 && a.Partial != nil && a.Partial.Failing() {
		results = []artifacts.FileResult{*a.Partial}
	}
	if r.failed() && len(results) == 0 && a.Stray == nil {
		return ledger.SetAside{Why: whyUnanswered, Whole: true}
	}
	for _, result := range results {
		switch {
		case moved && !result.Failing():
			doubt.Why, doubt.Files = whyEnvironment, append(doubt.Files, result.Path)
		case mendable[artifacts.FileID{Suite: a.Suite, Path: result.Path}], r.failed() && r.last.Counts.Passed == 0 && !result.Failing():
			doubt.Why, doubt.Files = whyMended, append(doubt.Files, result.Path)
		}
	}
	return doubt
}

// mendable returns the files that fail at both commits, or are skipped, for a cause outside the
// repository, and the attempts that show it.
func (r review) mendable() (files map[artifacts.FileID]bool, cited map[string]bool) {
	var findings []artifacts.Finding
	last, all := r.last, r.failed()
	if all {
		findings = slices.Clone(last.Preexisting)
	} else if r.order == nil && r.stopped.Outcome != "" {
		// People stop a run to mend what makes its tests fail. To repeat a hang could take each continuation's whole deadline.
		last, all = r.stopped, true
		findings = slices.DeleteFunc(slices.Clone(last.Preexisting), func(f artifacts.Finding) bool { return f.Reason == artifacts.ReasonHang })
	}
	doubtful := map[artifacts.FileID]bool{}
	for _, finding := range last.Unmeasured {
		if finding.Reason == artifacts.ReasonEnvironment || finding.Reason == artifacts.ReasonVanished {
			findings = append(findings, finding)
		} else {
			doubtful[fileOf(finding)] = true
		}
	}
	for _, finding := range last.Introduced {
		doubtful[fileOf(finding)] = true
	}
	rerouted := map[artifacts.FileID]bool{}
	for _, shard := range r.last.Shards {
		for _, path := range shard.Files {
			rerouted[artifacts.FileID{Suite: shard.Suite, Path: path}] = r.order != nil && (r.order.Reroute == auto || r.order.Reroute == shard.ID)
		}
	}
	files, cited = map[artifacts.FileID]bool{}, map[string]bool{}
	for _, finding := range findings {
		if id := fileOf(finding); !doubtful[id] && (all || rerouted[id]) {
			files[id] = true
			for _, seen := range finding.Evidence {
				cited[seen.Attempt] = true
			}
		}
	}
	return files, cited
}
