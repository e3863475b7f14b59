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

	last := run.LastVerdict()
	if run.Was == ledger.StateFinished {
		past.last = last
	}
	past.amendments.Confirmed = withOthers(withOthers(last.Introduced, run.LastStatus.Regressions), past.amendments.Confirmed)
	review := review{last: past.last, order: order, settings: hostSettings(hosts), oldSettings: past.amendments.Settings}
	if run.Was == ledger.StateStopped {
		review.stopped, review.unfinished = last, past.unfinished
	}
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
		if attempt.Partial != nil && files[attempt.Partial.Path] {
			attempt.Partial = nil
		}
	}
	if aside.GaveUp {
		attempt.GaveUp = nil
	}
	return attempt, !aside.Whole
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
