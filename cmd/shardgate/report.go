package main

import (
	"errors"
	"fmt"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
	"shardgate/verdict/report"
)

type runArgument struct {
	RunID string `arg:"" name:"run" optional:"" complete:"runs" help:"A run's name, or its start or end; default: the latest."`
}

type reportCommand struct {
	runArgument
	outputs
	ExitStatus bool `help:"Exit as the run did. Otherwise 0 only says that the report was made."`
}

func (*reportCommand) Help() string {
	return `A run that has not ended is never ok.

    shardgate report --all
    shardgate report --html gate.html
    shardgate report --markdown - | gh pr comment --body-file -`
}

func (c *reportCommand) Run(a *app) error {
	if err := c.check(); err != nil {
		return err
	}
	c.removeStale()
	run, err := a.findRun(c.RunID)
	if err != nil {
		return err
	}
	verdict, err := a.lastWord(run, c.RunID == "")
	switch {
	case err != nil:
		return err
	case c.ExitStatus && c.RunID == "" && verdict.Outcome == artifacts.OutcomeOK && (verdict.Dirty || len(verdict.OnlySuites) > 0):
		a.emit(c.outputs, verdict)
		a.warn(fmt.Sprintf("the latest run was ok, but had --suite or --dirty, and so is not the whole gate\nhint: to act on it all the same, name it: `shardgate report %s --exit-status`", verdict.Run))
		return exitNoVerdict
	case c.ExitStatus:
		return a.deliver(c.outputs, verdict)
	case !a.emit(c.outputs, verdict):
		return exitNoVerdict
	}
	return nil
}

// lastWord is the run's verdict, unless the latest is wanted and a later gate could not start.
func (a *app) lastWord(run *ledger.Run, latest bool) (artifacts.Verdict, error) {
	book, err := a.ledger()
	if err != nil {
		return artifacts.Verdict{}, err
	}
	verdict, refused := book.Refusal()
	if !latest || !refused {
		return verdictSoFar(run)
	}
	verdict.Error = fmt.Sprintf("the last `shardgate run` did not start: %s\nhint: `shardgate report %s` shows the run before it", verdict.Error, run.ID)
	return verdict, nil
}

// verdictSoFar is never ok for a run that has not ended.
func verdictSoFar(run *ledger.Run) (artifacts.Verdict, error) {
	verdict, err := run.Verdict()
	if !errors.Is(err, ledger.ErrNoVerdict) {
		return verdict, err
	}
	status, err := run.Status()
	if err != nil {
		return verdict, err
	}
	verdict = artifacts.NoVerdict(fmt.Errorf("the run %s", describeUnfinished(status)))
	verdict.Run, verdict.Commit, verdict.Base, verdict.BaseName, verdict.Started = run.ID, run.Commit, run.Base, run.BaseName, run.Started
	verdict.Scope = run.Scope
	verdict.Introduced, verdict.Shards, verdict.Seconds = status.Regressions, status.Shards, status.At.Sub(run.Started).Seconds()
	if len(verdict.Introduced) > 0 {
		verdict.Outcome = artifacts.OutcomeRegression
	}
	return verdict, nil
}

func describeUnfinished(status ledger.Status) string {
	if status.State == ledger.StateDead {
		return "lost its controller, " + status.Controller + "\nhint: `shardgate run` continues it"
	}
	return "has not ended yet"
}

// depth is how much of a run a report shows. In a large run, each step takes several times longer to load.
type depth int

const (
	verdictOnly depth = iota
	everyAttempt
	everyTest
)

func (a *app) evidenceFor(verdict artifacts.Verdict, wanted depth) (report.Run, error) {
	evidence := report.Run{Verdict: verdict}
	if verdict.Run == "" || wanted == verdictOnly {
		return evidence, nil
	}
	run, err := a.findRun(verdict.Run)
	if err != nil {
		return evidence, err
	}
	attemptsOf := (*ledger.Run).Attempts
	if wanted == everyTest {
		attemptsOf = wholeAttempts
	}
	if verdict.Carried != nil {
		// That run may have been collected since; the report then lists fewer of the tests that passed.
		if earlier, err := a.findRun(verdict.Carried.Run); err == nil {
			evidence.Attempts = attemptsOf(earlier)
		}
	}
	evidence.Attempts = append(evidence.Attempts, attemptsOf(run)...)
	evidence.Events, err = run.Events()
	return evidence, err
}

// wholeAttempts leaves out those with damaged evidence, as the gate does.
func wholeAttempts(run *ledger.Run) (attempts []artifacts.Attempt) {
	for _, receipt := range run.Receipts() {
		if attempt, err := run.Load(receipt); err == nil {
			attempts = append(attempts, attempt)
		}
	}
	return attempts
}
