package gate_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
	"shardgate/pool"
	"shardgate/scripts/testenv"
	"shardgate/shell"
	"shardgate/verdict/gate"
	"shardgate/verdict/internal/fixture"
)

const (
	ok         = artifacts.OutcomeOK
	regression = artifacts.OutcomeRegression
	noVerdict  = artifacts.OutcomeError
)

func TestASuspectMayLieBesideTheFolderOfTests(t *testing.T) {
	b := newBench(t, "h1")
	b.Release("ok.t", "true", "lib/tests/unit/a.t", ". lib/src/code", "lib/src/code", "true", "tests/b.t", ". lib/src/code")
	culprit := artifacts.Commit{Hash: b.Commit("lib/src/code", "false"), Author: "Ada", Subject: "change things"}
	b.Commit("lib/NOTES.md", "prose")
	outside := artifacts.Commit{Hash: b.Commit("other/code", "true"), Author: "Ada", Subject: "change things"}
	v := b.run(regression)
	equal(t, files(v.Introduced), []string{"lib/tests/unit/a.t", "tests/b.t"})
	equal(t, [][]artifacts.Commit{v.Introduced[0].Commits, v.Introduced[1].Commits}, [][]artifacts.Commit{{culprit}, {outside, culprit}})
}

func TestARegressionIsFoundExplainedAndRemembered(t *testing.T) {
	b := newBench(t, "h1")
	b.Options.Pool.Suites[0].Env["WORD"] = "it's_${SHARDGATE_SLOT}_$(x)"
	base := b.Release("a.t", "true", "old.t", "false", "sub/it broke.t", "true")
	culprit := b.Commit("sub/it broke.t", `echo "$WORD"; false`)
	b.Commit("README", "")
	v := b.run(regression)
	b.says("against v1.0.0 (" + artifacts.ShortHash(base) + "), the last release")
	equal(t, [][]string{files(v.Introduced), files(v.Preexisting)}, [][]string{{"sub/it broke.t"}, {"old.t"}})
	equal(t, v.Introduced[0].Commits, []artifacts.Commit{{Hash: culprit, Author: "Ada", Subject: "change things"}})
	equal(t, []any{shardOf(t, v, "a.t").State, shardOf(t, v, "a.t").Reused}, []any{artifacts.ShardDone, false})

	paste := exec.Command("bash", "-c", v.Introduced[0].Reproduce)
	// When this repository gates itself, the test has a slot of its own.
	paste.Dir, paste.Env = b.Dir(), append(paste.Environ(), "SHARDGATE_SLOT=")
	if out, err := paste.CombinedOutput(); err == nil || string(out) != "it's_1_$(x)\n" {
		t.Errorf("%s gave %q, %v", v.Introduced[0].Reproduce, out, err)
	}
	run, err := b.Ledger().Find("")
	must(t, err)
	kept, err := run.Verdict()
	must(t, err)
	equal(t, kept, v)
	if text, _ := json.Marshal(v); strings.Contains(string(text), "null") {
		t.Errorf("a list is null in %s", text)
	}
	past := gate.History(b.Ledger(), 5, 5)
	equal(t, []any{past.Runs[0].Outcome, past.Breaking[0].Path, len(past.Slowest)}, []any{regression, "sub/it broke.t", 3})
	if again := b.run(regression); again.Run == v.Run {
		t.Error("a run that gave a verdict was continued")
	}
}

func TestChoiceOfCutAndBase(t *testing.T) {
	b := newBench(t, "h1")
	b.Commit("a.t", "true", "b.t", "true")
	b.Write("b.t", "false")
	v, err := gate.Run(t.Context(), b.Options)
	refusedWith(t, "uncommitted changes in b.t", v, err)
	b.Options.Base, b.Options.Commit = "nonesuch", "HEAD"
	v, err = gate.Run(t.Context(), b.Options)
	refusedWith(t, `"nonesuch" is not a commit`, v, err)
	b.Options.Base, b.Options.Dirty = "", true
	v, err = gate.Run(t.Context(), b.Options)
	refusedWith(t, "takes no COMMIT", v, err)
	equal(t, b.Ledger().IDs(), []string{})

	b.Options.Commit = ""
	must(t, os.WriteFile(filepath.Join(b.Dir(), ".git", "shallow"), []byte(b.Git("rev-parse", "HEAD")+"\n"), 0o600))
	equal(t, files(b.run(regression).Introduced), []string{"b.t"})
	b.says("gating the working tree")
	b.says("every test counts as new\nhint: this clone is shallow")
}

func TestTheBaselineShowsFixesAndOutsideBreakage(t *testing.T) {
	b := newBench(t, "h1")
	b.Commit("a.t", "true", "fixed.t", "false", "outside.t", `[ ! -e "$OUT/down" ]`)
	b.Git("tag", "v0.9.0")
	b.Release()
	b.run(ok)
	b.Commit("fixed.t", "true")
	b.Signal("down")
	first := b.run(noVerdict)
	equal(t, [][]string{files(first.Fixed), files(first.Unmeasured)}, [][]string{{"fixed.t"}, {"outside.t"}})

	must(t, os.Remove(filepath.Join(b.Home, "down")))
	equal(t, []any{b.run(ok).Run, b.Starts("a.t")}, []any{first.Run, 2})
}

func TestAStoppedRunIsContinued(t *testing.T) {
	for _, how := range []string{"signal", "cancel", "deadline"} {
		t.Run(how, func(t *testing.T) {
			b := newBench(t, "h1")
			b.Commit("a.t", "true", "slow.t", waits)
			ctx, signal := context.WithCancel(t.Context())
			defer signal()
			if how == "deadline" {
				b.Options.Deadline = time.Second
				v, err := gate.Run(ctx, b.Options)
				refusedWith(t, "deadline of 1s", v, err)
				b.Options.Deadline = 0
				b.Signal("go")
				equal(t, b.run(ok).Run, v.Run)
				return
			}
			wait := b.background(ctx, gate.Run)
			run, slot, _ := b.running("")
			b.measured("a.t")
			eventually(t, "the log is followed", func() bool {
				log, _ := gate.Tail(ctx, run, slot.Attempt, 0)
				return strings.Contains(string(log), "waiting")
			})
			if _, err := gate.Run(ctx, b.Options); !errors.As(err, new(*ledger.LiveError)) {
				t.Errorf("a second run got %v", err)
			}
			if how == "cancel" {
				_, err := gate.Cancel(ctx, b.Ledger(), "")
				must(t, err)
			} else {
				signal()
			}
			stopped, err := wait()
			interrupted(t, stopped, err)
			equal(t, shardOf(t, stopped, "slow.t").State, artifacts.ShardUnmeasured)

			b.Signal("go")
			v := b.run(ok)
			equal(t, []any{v.Run, b.Starts("a.t"), shardOf(t, v, "a.t").Reused, shardOf(t, v, "slow.t").Reused}, []any{stopped.Run, 1, true, false})
		})
	}
}

func TestFreshAndOldRunsStartOver(t *testing.T) {
	b := newBench(t, "h1")
	b.Commit("a.t", "true")
	b.Options.Pool.Hosts[0].Route = lockedOut{}
	first := b.run(noVerdict)
	equal(t, b.run(noVerdict).Run, first.Run)
	must(t, os.Chtimes(filepath.Join(b.Ledger().Dir, "runs", first.Run, "journal.jsonl"), time.Time{}, time.Now().Add(-25*time.Hour)))
	b.run(noVerdict)
	b.Options.Fresh = true
	b.run(noVerdict)
	equal(t, len(b.Ledger().IDs()), 3)
}

// TestMain is also the controller that TestAKilledControllerLosesNothing kills.
func TestMain(m *testing.M) {
	if home := os.Getenv("GATE_TEST_PROJECT"); home != "" {
		t := new(testing.T)
		b := benchOf(t, fixture.At(t, home), "h1")
		b.Options.Pool.Rules = alone
		_, _ = gate.Run(context.Background(), b.Options)
		return
	}
	m.Run()
}

func TestAKilledControllerLosesNothing(t *testing.T) {
	b := newBench(t, "h1")
	b.Options.Pool.Rules = alone
	b.Release("a.t", "true", "damaged.t", "true", "broken.t", "true", "slow.t", waits)
	b.Commit("broken.t", "false")
	controller := exec.CommandContext(t.Context(), os.Args[0])
	controller.Env = append(os.Environ(), "GATE_TEST_PROJECT="+b.Home)
	must(t, controller.Start())
	run, _, _ := b.running("")
	b.measured("a.t")
	damaged := b.measured("damaged.t")
	eventually(t, "the regression is confirmed", func() bool { status, _ := run.Status(); return len(status.Regressions) == 1 })
	must(t, controller.Process.Kill())
	_ = controller.Wait()
	eventually(t, "the run is seen to be dead", func() bool { status, _ := run.Status(); return status.State == ledger.StateDead })
	must(t, os.Truncate(run.EvidencePath(damaged.ID), 10))
	rechecks := b.Starts("broken.t")

	b.Signal("go")
	v := b.run(regression)
	equal(t, []any{v.Run, b.Starts("a.t"), b.Starts("slow.t"), b.Starts("damaged.t"), b.Starts("broken.t")}, []any{run.ID, 1, 1, 2, rechecks})
	b.says("attempt " + damaged.ID + " is measured again: its evidence does not match")
}

// alone gives each file a shard of its own.
var alone = []pool.Rule{{Match: "**", Alone: true}}

func TestFailFastDoesNotWait(t *testing.T) {
	b := newBench(t, "h1", "h2")
	b.Options.Pool.Rules, b.Options.FailFast = alone, true
	b.Release("broken.t", "true", "slow.t", waits)
	b.Commit("broken.t", "false")
	equal(t, files(b.run(regression).Unmeasured), []string{"slow.t"})
}

func TestAVerdictThatCannotBeWrittenIsAnError(t *testing.T) {
	b := newBench(t, "h1")
	b.Commit("a.t", `for run in "$OUT"/ledger/runs/*; do mkdir "$run/verdict.json"; done`)
	v, err := gate.Run(t.Context(), b.Options)
	refusedWith(t, "verdict.json", v, err)
}

func TestAReceiptThatCannotBeWrittenStopsTheRun(t *testing.T) {
	b := newBench(t, "h1")
	b.Commit("a.t", `for run in "$OUT"/ledger/runs/*; do mkdir -p "$run"/receipts/a{1,2,3}.json; done`)
	v, err := gate.Run(t.Context(), b.Options)
	refusedWith(t, "to the ledger", v, err)
}

func TestPlanRunsNoTest(t *testing.T) {
	b := newBench(t, "h1")
	b.Commit("a.t", "true", "b.t", "true")
	forecast, err := gate.Plan(t.Context(), b.Options)
	must(t, err)
	equal(t, []int{forecast.Files, forecast.Timed, forecast.Slots, b.Starts("a.t"), len(b.Ledger().IDs())}, []int{2, 0, 2, 0, 0})
	b.run(ok)
	b.Options.Pool.Hosts[0].Route = lockedOut{}
	forecast, err = gate.Plan(t.Context(), b.Options)
	must(t, err)
	equal(t, []int{forecast.Files, forecast.Timed}, []int{2, 2})
}

func TestAffectedCarriesOnlyWhatPassed(t *testing.T) {
	b := newBench(t, "h1")
	b.Options.Affected = true
	b.Options.Pool.Rules = []pool.Rule{{Match: "x/*.t", Inputs: []string{"x"}}, {Match: "y/*.t", Inputs: []string{"y"}}}
	b.Release("x/a.t", ". x/lib", "x/lib", "true", "y/a.t", "true", "y/old.t", "false")
	earlier := b.Commit()
	first := b.run(ok)
	b.says("needs an earlier commit with full results")
	failures := b.Starts("y/old.t")

	b.Commit("x/lib", "false")
	forecast, err := gate.Plan(t.Context(), b.Options)
	must(t, err)
	equal(t, []int{forecast.Files, forecast.Carried}, []int{2, 1})
	v := b.run(regression)
	equal(t, v.Carried, &artifacts.Carried{Run: first.Run, Commit: earlier, Files: 1})
	equal(t, []any{b.Starts("y/a.t"), b.Starts("y/old.t") > failures, v.Counts.Files, shardOf(t, v, "y/a.t").Reused}, []any{1, true, 3, true})

	b.Commit("x/lib", "true", "Makefile", "")
	equal(t, []any{b.run(ok).Carried == nil, b.Starts("y/a.t")}, []any{true, 2})
	b.says("what Makefile reaches cannot be told")
}

func TestAffectedAsksJestForRelatedFiles(t *testing.T) {
	testenv.Need(t, "node")
	jest, err := filepath.Abs(cmp.Or(os.Getenv("SHARDGATE_JSTOOLS"), "../../scripts/jstools") + "/node_modules/.bin/jest")
	must(t, err)
	if _, err := os.Stat(jest); err != nil {
		testenv.Missing(t, "the JavaScript runners (npm ci in scripts/jstools)")
	}
	b := newBench(t, "h1")
	suite := &b.Options.Pool.Suites[0]
	suite.Runner, suite.Command, suite.Include, b.Options.Affected = "jest", shell.Quote(jest), nil, true
	b.Commit("package.json", "{}", "lib.js", "module.exports = 1", "a.test.js", "test('a', () => { require('./lib') })", "b.test.js", "test('b', () => {})")
	b.run(ok)
	b.Commit("lib.js", "module.exports = 2")
	v := b.run(ok)
	equal(t, []bool{shardOf(t, v, "a.test.js").Reused, shardOf(t, v, "b.test.js").Reused}, []bool{false, true})
	b.Commit("unused.js", "")
	equal(t, b.run(ok).Carried == nil, true)
}
