package gate

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
	"shardgate/artifacts/source"
	"shardgate/verdict"
)

// conclude stops the pool and writes the verdict. cause is why the run stopped short, if it did.
func (c *controller) conclude(ctx context.Context, cause error) (artifacts.Verdict, error) {
	state := ledger.StateFinished
	if cause != nil {
		state = ledger.StateStopped
		for _, attempt := range c.pool.Close(false) {
			// A recheck that was cut short is no answer, and a later controller asks for it again.
			if attempt.Purpose == artifacts.PurposeSweep || attempt.Ending != artifacts.EndStopped {
				c.take(attempt)
			}
		}
	}
	v := uphold(c.judge.Verdict(), c.amendments.Confirmed)
	var closing sync.WaitGroup
	if cause == nil {
		// Without a verdict the run can be continued, and the hosts may hold results that it needs.
		answered := v.Outcome != artifacts.OutcomeError
		closing.Go(func() { c.pool.Close(answered) })
	}
	v.Run, v.BaseName, v.Started, v.Shards = c.run.ID, c.run.BaseName, c.run.Started, c.allShards(v, false)
	if v.Scope = c.run.Scope; v.Carried != nil {
		v.Carried.Run, v.Carried.Commit = c.carried.Run, c.carried.Commit
	}
	c.explain(ctx, v.Introduced)
	trouble := c.remember(v)
	_, untidy := Collect(ctx, c.Ledger, c.Pool.Repo, ledger.DefaultLimits)
	closing.Wait()

	v.Notes = append(v.Notes, slices.Concat(c.whatTheBaseLacks(ctx), c.notes, c.recorder.notes())...)
	if err := errors.Join(trouble, untidy); err != nil {
		v.Notes = append(v.Notes, "later runs may not learn from this one: "+artifacts.Plain(err.Error()))
	}
	if cause != nil {
		v = stopped(v, cause)
	} else if v.Outcome == artifacts.OutcomeError && c.run.Was != "" {
		v.Notes = append(v.Notes, "this run was continued, and kept its failures; --fresh measures everything again")
	}
	v.Seconds = c.run.Seconds + time.Since(c.began).Seconds()
	// The verdict matters more than the journal's last line, and meets the same disk.
	_ = c.recorder.Note(artifacts.Event{Kind: artifacts.EventRun, Text: string(state) + ": " + string(v.Outcome)})
	if err := c.run.Finish(state, v); err != nil {
		return stopped(v, err), errors.Join(cause, err)
	}
	return v, cause
}

// whatTheBaseLacks explains the failed setups of a base that was never shipped.
func (c *controller) whatTheBaseLacks(ctx context.Context) []string {
	if !slices.ContainsFunc(c.attempts, func(a artifacts.Attempt) bool { return a.Commit == c.run.Base && a.GaveUp != nil }) {
		return nil
	}
	if lack, ok := errors.AsType[*source.IncompleteError](c.Pool.Repo.Complete(ctx, c.run.Base)); ok {
		return []string{"the base cannot be set up: " + artifacts.Plain(lack.Error())}
	}
	return nil
}

// uphold keeps what an earlier controller confirmed, unless it has since been listed as known. The
// judge alone might not: a receipt can be damaged, and other runs change what the ledger tells it.
func uphold(v artifacts.Verdict, confirmed []artifacts.Finding) artifacts.Verdict {
	all := withOthers(v.Introduced, slices.DeleteFunc(slices.Clone(confirmed), among(v.Known)))
	if len(all) == len(v.Introduced) {
		return v
	}
	upheld := among(all[len(v.Introduced):])
	for _, list := range []*[]artifacts.Finding{&v.Preexisting, &v.Flaky, &v.Unmeasured} {
		*list = slices.DeleteFunc(*list, upheld)
	}
	slices.SortStableFunc(all, func(a, b artifacts.Finding) int {
		return cmp.Or(cmp.Compare(a.Suite, b.Suite), cmp.Compare(a.File, b.File), cmp.Compare(a.Test, b.Test))
	})
	v.Introduced, v.Outcome, v.Error = all, artifacts.OutcomeRegression, ""
	return v
}

// withOthers returns findings, and after them those of more that are about other tests.
func withOthers(findings, more []artifacts.Finding) []artifacts.Finding {
	return slices.Concat(findings, slices.DeleteFunc(slices.Clone(more), among(findings)))
}

// among returns a test of whether one of the findings is about the same test.
func among(findings []artifacts.Finding) func(artifacts.Finding) bool {
	tests := map[verdict.TestID]bool{}
	for _, finding := range findings {
		tests[verdict.TestID{FileID: fileOf(finding), Test: finding.Test}] = true
	}
	return func(finding artifacts.Finding) bool {
		return tests[verdict.TestID{FileID: fileOf(finding), Test: finding.Test}]
	}
}

// stopped makes sure that a run that fell short is not ok. A confirmed regression stands.
func stopped(v artifacts.Verdict, cause error) artifacts.Verdict {
	text := artifacts.Plain(cause.Error())
	if !strings.Contains(text, "\nhint: ") {
		text += "\nhint: `shardgate run` with the same arguments continues from here"
	}
	if v.Outcome == artifacts.OutcomeRegression {
		v.Notes = append(v.Notes, "the run did not reach its end: "+text)
	} else {
		v.Outcome, v.Error = artifacts.OutcomeError, text
	}
	return v
}

// allShards lists the shards with the files that are in none of the pool's: those carried over, and
// those that no host was given.
func (c *controller) allShards(v artifacts.Verdict, live bool) []artifacts.Shard {
	c.shards.launch(c.recorder.takeLaunches()...)
	book := c.shards.clone()
	name := func(prefix, suite string) string {
		if len(c.Pool.Suites) == 1 {
			return prefix
		}
		return prefix + "-" + suite
	}
	if v.Carried != nil {
		results, _ := c.judge.Results()
		for id := range results {
			book.adopt(id, name(shardCarried, id.Suite), true)
		}
	}
	for suite, files := range c.listings(c.run.Commit) {
		for _, path := range files {
			book.adopt(artifacts.FileID{Suite: suite, Path: path}, name(shardRest, suite), false)
		}
	}
	return book.list(live)
}

// listings has the files of each suite at a commit.
func (c *controller) listings(commit string) map[string][]string {
	listings := map[string][]string{}
	for _, attempt := range c.attempts {
		if attempt.Listed != nil && attempt.Commit == commit {
			listings[attempt.Suite] = attempt.Listed
		}
	}
	return listings
}

// remember stores what later runs should know.
func (c *controller) remember(v artifacts.Verdict) error {
	problems := []error{c.run.Learn(c.attempts, v, time.Now())}
	for _, commit := range []string{c.run.Commit, c.run.Base} {
		for suite, files := range c.listings(commit) {
			problems = append(problems, c.Ledger.KeepListing(commit, c.run.Recipes[suite], files))
		}
	}
	results, full := c.judge.Results()
	for suite := range c.listings(c.run.Commit) {
		err := c.run.KeepResults(suite, full[suite], ofSuite(results, suite))
		if err == nil && full[suite] {
			err = c.Ledger.KeepConditions(c.run.Commit, c.run.Recipes[suite], c.conditions())
		}
		problems = append(problems, err)
	}
	results, grown := c.judge.BaseResults()
	for suite := range grown {
		problems = append(problems, c.run.KeepBaseResults(suite, ofSuite(results, suite)))
	}
	for suite, results := range c.judge.BasePasses() {
		passes := make([]ledger.Measured, len(results))
		for i, measured := range results {
			passes[i] = ledger.Measured(measured)
		}
		problems = append(problems, c.run.KeepBasePasses(suite, passes))
	}
	return errors.Join(problems...)
}

func ofSuite(results map[artifacts.FileID]verdict.Measured, suite string) iter.Seq[ledger.Measured] {
	return func(yield func(ledger.Measured) bool) {
		for id, measured := range results {
			if id.Suite == suite && !yield(ledger.Measured(measured)) {
				return
			}
		}
	}
}

// Collect brings the ledger within limits, keeping the results of tagged commits.
func Collect(ctx context.Context, l *ledger.Ledger, repo *source.Repo, limits ledger.Limits) (ledger.Collected, error) {
	return l.Collect(limits, time.Now(), func() (map[string]bool, error) {
		out, err := repo.Git(ctx, "rev-list", "--no-walk", "--tags")
		return set(strings.Fields(out)), err
	})
}
