package gate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize/english"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
	"shardgate/pool"
	"shardgate/shell"
)

// inheritance is what earlier controllers of a run left.
type inheritance struct {
	// attempts still count, in the order kept. unfinished were launched and have no receipt.
	attempts, unfinished []artifacts.Attempt
	// launched is everything that has a name, without its results.
	launched   []artifacts.Attempt
	amendments ledger.Amendments
	// last is the verdict if the run had finished, else zero.
	last     artifacts.Verdict
	warnings []string
	// discarded says why receipts are not reused.
	discarded []string
}

// inherit reads a run's past. order is the reroute for which it was reopened, if any.
func inherit(run *ledger.Writer, hosts []pool.Host, order *ledger.Order) (past inheritance, err error) {
	if past.amendments, err = run.Amendments(); err != nil || run.Was == "" {
		return past, err
	}
	events, err := run.Events()
	if err != nil {
		return past, err
	}
	kept := map[string]bool{}
	for _, receipt := range run.Receipts() {
		kept[receipt.Attempt.ID] = true
		attempt, err := run.Load(receipt)
		if err == nil {
			err = belongs(attempt, run.Header)
		}
		if err != nil {
			past.discarded = append(past.discarded, fmt.Sprintf("attempt %s is measured again: %v", receipt.Attempt.ID, err))
		} else if attempt, counts := amend(attempt, past.amendments.SetAside[attempt.ID]); counts {
			past.attempts = append(past.attempts, attempt)
		}
		receipt.Attempt.Results = nil
		past.launched = append(past.launched, receipt.Attempt)
	}
	// The hosts have dropped the outboxes of a run that gave an answer.
	collectable := run.Was != ledger.StateFinished || run.Outcome == artifacts.OutcomeError
	var launches []artifacts.Attempt
	for _, event := range events {
		if event.Warning {
			past.warnings = append(past.warnings, describeWarning(event))
		}
		if launch := event.Launch; launch != nil {
			launches = append(launches, *launch)
			if !kept[launch.ID] && collectable && hasHost(hosts, launch.Host) {
				past.unfinished = append(past.unfinished, *launch)
			}
		}
	}
	past.launched = merge(launches, past.launched)

	if run.Was == ledger.StateFinished {
		past.last = run.LastVerdict()
	}
	review := review{last: past.last, order: order, settings: hostSettings(hosts), oldSettings: past.amendments.Settings}
	past.setAside(review.doubts(past.attempts))
	return past, nil
}

// merge adds to the launches the receipts of attempts that never ran, or whose launch is torn.
func merge(launches, receipts []artifacts.Attempt) []artifacts.Attempt {
	named := map[string]bool{}
	return slices.DeleteFunc(append(launches, receipts...), func(a artifacts.Attempt) bool {
		repeated := named[a.ID]
		named[a.ID] = true
		return repeated
	})
}

func hasHost(hosts []pool.Host, name string) bool {
	return slices.ContainsFunc(hosts, func(host pool.Host) bool { return host.Name == name })
}

// hostSettings names, for each host, the settings that decide what its tests run in.
func hostSettings(hosts []pool.Host) map[string]string {
	settings := map[string]string{}
	for _, host := range hosts {
		image := ""
		if host.Kube != nil {
			image = host.Kube.Image
		}
		settings[host.Name] = shell.Digest(image, host.Path)
	}
	return settings
}

func belongs(attempt artifacts.Attempt, run ledger.Header) error {
	recipe, known := run.Recipes[attempt.Suite]
	measured := len(attempt.Results) > 0 || attempt.Listed != nil
	switch {
	case attempt.Commit != run.Commit && attempt.Commit != run.Base:
		return fmt.Errorf("it is of another commit, %s", artifacts.ShortHash(attempt.Commit))
	case !known || measured && attempt.Recipe != recipe:
		return fmt.Errorf("it followed another recipe for suite %q", attempt.Suite)
	}
	return nil
}

// setAside applies new doubts, and adds them to the amendments.
func (past *inheritance) setAside(doubts map[string]ledger.SetAside) {
	reasons := map[string]int{}
	var attempts []artifacts.Attempt
	for _, attempt := range past.attempts {
		doubt, doubted := doubts[attempt.ID]
		if doubted {
			reasons[doubt.Why]++
			earlier := past.amendments.SetAside[attempt.ID]
			doubt.Files, doubt.GaveUp = append(doubt.Files, earlier.Files...), doubt.GaveUp || earlier.GaveUp
			past.amendments.SetAside[attempt.ID] = doubt
		}
		if attempt, counts := amend(attempt, doubt); counts {
			attempts = append(attempts, attempt)
		}
	}
	past.attempts = attempts
	for _, why := range slices.Sorted(maps.Keys(reasons)) {
		if why != whyUnanswered {
			past.discarded = append(past.discarded, fmt.Sprintf("results of %s are measured again: %s", count(reasons[why], "attempt"), why))
		}
	}
}

func amend(attempt artifacts.Attempt, aside ledger.SetAside) (_ artifacts.Attempt, counts bool) {
	if len(aside.Files) > 0 {
		files := set(aside.Files)
		attempt.Results = slices.DeleteFunc(slices.Clone(attempt.Results), func(r artifacts.FileResult) bool { return files[r.Path] })
	}
	if aside.GaveUp {
		attempt.GaveUp = nil
	}
	return attempt, !aside.Whole
}

// Why a part of an attempt is set aside.
const (
	whyUnanswered  = "it gave no answer"
	whyEnvironment = "its host's environment has changed"
	whyMended      = "they kept the run from a verdict, and their cause may have been mended"
)

// review decides what of a run's evidence is open again when a new controller takes it over.
//
// A failure that might be a regression is never set aside, since a second try could pass by luck.
type review struct {
	last                  artifacts.Verdict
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
		case cited[a.ID] || len(a.Files) == 1 && files[artifacts.FileID{Suite: a.Suite, Path: a.Files[0]}]:
			doubt = ledger.SetAside{Why: whyMended, Whole: true}
		}
		if doubt.Why != "" {
			doubts[a.ID] = doubt
		}
	}
	return doubts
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
	if r.failed() && len(a.Results) == 0 && a.Stray == nil {
		return ledger.SetAside{Why: whyUnanswered, Whole: true}
	}
	for _, result := range a.Results {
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
	if r.failed() {
		findings = slices.Clone(r.last.Preexisting)
	}
	doubtful := map[artifacts.FileID]bool{}
	for _, finding := range r.last.Unmeasured {
		if finding.Reason == artifacts.ReasonEnvironment || finding.Reason == artifacts.ReasonVanished {
			findings = append(findings, finding)
		} else {
			doubtful[fileOf(finding)] = true
		}
	}
	for _, finding := range r.last.Introduced {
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
		if id := fileOf(finding); !doubtful[id] && (r.failed() || rerouted[id]) {
			files[id] = true
			for _, seen := range finding.Evidence {
				cited[seen.Attempt] = true
			}
		}
	}
	return files, cited
}

func fileOf(finding artifacts.Finding) artifacts.FileID {
	return artifacts.FileID{Suite: finding.Suite, Path: finding.File}
}

func set[T comparable](items []T) map[T]bool {
	members := make(map[T]bool, len(items))
	for _, item := range items {
		members[item] = true
	}
	return members
}

func count(n int, noun string) string { return english.Plural(n, noun, "") }
