package bisect_test

import (
	"testing"

	"shardgate/artifacts"
	"shardgate/pool"
	"shardgate/verdict/bisect"
	"shardgate/verdict/gate"
	"shardgate/verdict/internal/fixture"
)

// found is a culprit in short: its file, first bad commit, certainty and number of candidates.
type found struct {
	File, Commit string
	Sure         bool
	Candidates   int
}

func gateThenBisect(t *testing.T, p *fixture.Project, options pool.Options, between func()) (all []found) {
	t.Helper()
	v, err := gate.Run(t.Context(), gate.Options{Ledger: p.Ledger(), Pool: options})
	fixture.Must(t, err)
	fixture.Equal(t, v.Outcome, artifacts.OutcomeRegression)
	between()
	result, err := bisect.Run(t.Context(), bisect.Options{Ledger: p.Ledger(), Pool: options})
	fixture.Must(t, err)
	for _, culprit := range result.Culprits {
		f := found{File: culprit.Path, Sure: culprit.Sure, Candidates: len(culprit.Candidates)}
		if culprit.FirstBad != nil {
			f.Commit = culprit.FirstBad.Hash
		}
		all = append(all, f)
	}
	fixture.Equal(t, p.Ledger().IDs(), []string{v.Run})
	return all
}

func TestEachFileGetsItsOwnCulprit(t *testing.T) {
	p := fixture.New(t)
	p.Release("ok.t", "true", "merged.t", "true", "before.t", "# a test with enough text to be followed\n. ./lib", "lib", "true")
	p.Commit()
	moved := p.Commit("lib", "false")
	p.Git("checkout", "-qb", "side")
	p.Commit("merged.t", "false")
	p.Git("checkout", "-q", "main")
	added := p.Commit("new.t", "false")
	p.Git("merge", "-q", "--no-edit", "side")
	merge := p.Git("rev-parse", "HEAD")
	p.Git("mv", "before.t", "moved.t")
	p.Commit()
	fixture.Equal(t, gateThenBisect(t, p, p.Pool("h1", "h2"), func() {}), []found{
		{"merged.t", merge, true, 0}, {"moved.t", moved, true, 0}, {"new.t", added, true, 0},
	})
}

func TestCommitsThatCannotBeMeasuredLeaveItUnsure(t *testing.T) {
	p := fixture.New(t)
	options := p.Pool("h1")
	options.Suites[0].Setup = "bash setup"
	p.Release("ok.t", "true", "a.t", "true", "setup", "true")
	p.Commit("setup", "false")
	seen := p.Commit("setup", "true", "a.t", "false")
	p.Commit()
	fixture.Equal(t, gateThenBisect(t, p, options, func() {}), []found{{"a.t", seen, false, 2}})
}

func TestABrokenSetupIsBisectedToo(t *testing.T) {
	p := fixture.New(t)
	options := p.Pool("h1")
	options.Suites[0].Setup = "bash setup"
	p.Release("ok.t", "true", "setup", "true")
	p.Commit()
	broke := p.Commit("setup", "false")
	p.Commit()
	fixture.Equal(t, gateThenBisect(t, p, options, func() {}), []found{{"", broke, true, 0}})
}

func TestEndsThatDoNotHoldNameNobody(t *testing.T) {
	p := fixture.New(t)
	p.Release("ok.t", "true", "healed.t", "true", "rotten.t", `[ ! -e "$OUT/later" ]`)
	p.Commit("healed.t", `[ -e "$OUT/later" ]`, "rotten.t", "false")
	fixture.Equal(t, gateThenBisect(t, p, p.Pool("h1"), func() { p.Signal("later") }), []found{{File: "healed.t"}, {File: "rotten.t"}})
}

func TestABaseOnAnotherBranchBlamesNoInnocentCommit(t *testing.T) {
	p := fixture.New(t)
	fork := p.Commit("ok.t", "true", "a.t", "false", "b.t", "true")
	p.Git("checkout", "-qb", "release")
	p.Release("a.t", "true")
	p.Git("checkout", "-q", "main")
	next := p.Commit("b.t", "false")
	p.Git("merge", "-q", "--no-edit", "-s", "ours", "release")
	fixture.Equal(t, gateThenBisect(t, p, p.Pool("h1"), func() {}), []found{{"a.t", fork, false, 0}, {"b.t", next, true, 0}})
}

func TestAFailureOnOneHostIsSoughtThere(t *testing.T) {
	p := fixture.New(t)
	// The first host to run it is the one that shows it.
	const failsOnOneHost = `host=${SHARDGATE_TREE%/projects/*}; [ -e "$OUT/host" ] || echo "$host" >"$OUT/host"; [ "$(cat "$OUT/host")" != "$host" ]`
	p.Release("ok.t", "true", "a.t", "true")
	broke := p.Commit("a.t", failsOnOneHost)
	for range 6 {
		p.Commit()
	}
	fixture.Equal(t, gateThenBisect(t, p, p.Pool("h1", "h2", "h3"), func() {}), []found{{"a.t", broke, true, 0}})
}
