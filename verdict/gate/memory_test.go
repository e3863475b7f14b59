package gate_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"shardgate/artifacts"
	"shardgate/pool"
	"shardgate/scripts/testenv"
)

func TestAPassAtTheBaseInAnEarlierPairIsRemembered(t *testing.T) {
	b := newBench(t, "h1")
	b.Release("a.t", "true", "b.t", `[ ! -e "$OUT/down" ]`)
	b.Commit("b.t", "false")
	b.run(regression)
	b.Signal("down")
	equal(t, b.run(noVerdict).Unmeasured[0].Reason, artifacts.ReasonEnvironment)
}

func TestAFileThatPassedLastTimeIsNotForgivenOnOnePair(t *testing.T) {
	b := newBench(t, "h1")
	b.Release("a.t", "true", "b.t", `[ -e "$OUT/flaked" ] || { touch "$OUT/flaked"; false; }`)
	b.Commit("b.t", "true")
	b.run(ok)
	b.Commit("b.t", "false")
	b.run(regression)
}

func TestFilesThatFailedTogetherAreTriedTogetherAgain(t *testing.T) {
	b := newBench(t, "h1")
	b.Options.Pool.Hosts[0].Slots, b.Options.Pool.Suites[0].Command = 1, "bash run {files}"
	b.Release("a.t", "", "b.t", "", "c.t", "", "run", "true")
	// Once the files are known to be quick, they share a shard.
	b.run(ok)
	b.Commit("run", "[ $# -lt 3 ]")
	b.run(regression)
	// Nothing has changed, so that no shard brings them together.
	b.Options.Affected = true
	b.run(regression)
	b.Commit("run", "true")
	b.run(ok)
}

func TestAGreenVerdictDoesNotWaitForTheBase(t *testing.T) {
	for _, runner := range []string{"command", "go"} {
		t.Run(runner, func(t *testing.T) {
			b := newBench(t, "h1")
			suite := &b.Options.Pool.Suites[0]
			suite.Setup = "bash setup"
			b.Release("a.t", "true", "setup", waits, "go.mod", "module m", "a_test.go", goTest)
			b.Commit("setup", "true")
			if runner == "go" {
				// Only a host can list Go's packages, so the first run has to wait.
				useGo(t, b)
				b.Signal("go")
				b.run(ok)
				must(t, os.Remove(filepath.Join(b.Home, "go")))
				b.Options.Pool.Hosts[0].Workdir += "-new"
			}
			b.Options.Deadline = time.Minute
			b.run(ok)
		})
	}
}

func TestOnlyTheFirstGreenRunVisitsTheBase(t *testing.T) {
	b := newBench(t, "h1")
	useGo(t, b)
	base := b.Release("go.mod", "module m", "a_test.go", goTest)
	for _, visits := range []bool{true, false} {
		b.Commit("note", strconv.FormatBool(visits))
		run, err := b.Options.Ledger.Find(b.run(ok).Run)
		must(t, err)
		equal(t, slices.ContainsFunc(run.Attempts(), func(a artifacts.Attempt) bool { return a.Commit == base }), visits)
	}
}

const goTest = "package m\nimport \"testing\"\nfunc TestA(*testing.T) {}"

func useGo(t *testing.T, b *bench) {
	testenv.Need(t, "go")
	suite := &b.Options.Pool.Suites[0]
	suite.Runner, suite.Command, suite.Include = "go", "", nil
}

func TestAPackageWithoutTestsIsBuiltOnlyWhenItMayHaveBroken(t *testing.T) {
	b := newBench(t, "h1")
	useGo(t, b)
	b.Release("go.mod", "module m", "a/a_test.go", goTest, "lib/lib.go", "package lib")
	b.Commit()
	b.run(ok)
	run, err := b.Ledger().Find("")
	must(t, err)
	for _, attempt := range run.Attempts() {
		if attempt.Purpose == artifacts.PurposeProbe {
			t.Errorf("%v ran at the base", attempt.Files)
		}
	}
	b.Options.Affected = true
	b.Commit("a/a.go", "package m")
	equal(t, shardOf(t, b.run(ok), "lib").Reused, true)
	b.Commit("lib/lib.go", "package lib; var x int = ``")
	equal(t, files(b.run(regression).Introduced), []string{"lib"})
}

func TestAffectedCarriesNothingFromAnotherEnvironment(t *testing.T) {
	b := newBench(t, "h1", "arm")
	hosts := b.Options.Pool.Hosts
	hosts[1].Route = otherArchitecture{}
	b.Commit("a.t", "true", "b.t", `[[ $PWD != "$OUT"/arm/* ]]`)
	b.Options.Pool.Hosts = []pool.Host{hosts[0]}
	b.run(ok)
	b.Options.Pool.Hosts, b.Options.Affected = []pool.Host{hosts[1]}, true
	equal(t, files(b.run(regression).Introduced), []string{"b.t"})
}
