package gate

import (
	"strings"
	"testing"
	"time"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
	"shardgate/pool"
	"shardgate/shell"
	"shardgate/verdict"
	"shardgate/verdict/internal/fixture"
)

func TestWhatIsOpenAgainForANewController(t *testing.T) {
	result := func(path string, status artifacts.Status) artifacts.FileResult {
		return artifacts.FileResult{Path: path, Tests: []artifacts.Test{{Name: "t", Status: status}}}
	}
	gaveUp := func(reason artifacts.Reason) *artifacts.GaveUp {
		return &artifacts.GaveUp{Trouble: artifacts.Trouble{Reason: reason}}
	}
	const sweep, pair, list = artifacts.PurposeSweep, artifacts.PurposePair, artifacts.PurposeList
	attempts := []artifacts.Attempt{
		{ID: "list", Purpose: list, Listed: []string{}},
		{ID: "sweep", Purpose: sweep, Host: "h", Results: []artifacts.FileResult{
			result("passes", artifacts.Passed), result("old", artifacts.Failed), result("unsettled", artifacts.Failed),
		}},
		{ID: "old pair", Purpose: pair, Files: []string{"old"}, Final: true},
		{ID: "unsettled pair", Purpose: pair, Files: []string{"unsettled"}, Final: true},
		{ID: "lost pair", Purpose: pair, GaveUp: gaveUp(artifacts.ReasonHostLost)},
		{ID: "stopped pair", Purpose: pair, Ending: artifacts.EndStopped, Final: true},
		{ID: "no host", Purpose: sweep, GaveUp: gaveUp(artifacts.ReasonNoHost)},
		{ID: "setup", Purpose: list, GaveUp: gaveUp(artifacts.ReasonSetup)},
		{ID: "fault", Purpose: sweep, Fault: &artifacts.Fault{}},
	}
	failed := artifacts.Verdict{
		Outcome: artifacts.OutcomeError, Counts: artifacts.Counts{Passed: 1},
		Preexisting: []artifacts.Finding{{File: "old"}, {File: "unsettled", Test: "other"}},
		Unmeasured:  []artifacts.Finding{{File: "unsettled", Reason: artifacts.ReasonUnsettled}},
	}
	whole := ledger.SetAside{Why: whyUnanswered, Whole: true}
	reopened := ledger.SetAside{Why: whyUnanswered, GaveUp: true}
	for name, c := range map[string]struct {
		review review
		want   map[string]ledger.SetAside
	}{
		"killed": {review{}, map[string]ledger.SetAside{"lost pair": whole, "stopped pair": whole, "no host": reopened}},
		"killed, and the image changed": {
			review{oldSettings: map[string]string{"h": "1"}, settings: map[string]string{"h": "2"}},
			map[string]ledger.SetAside{"lost pair": whole, "stopped pair": whole, "no host": reopened, "sweep": {Why: whyEnvironment, Files: []string{"passes"}}},
		},
		"rerouted": {
			review{last: failed, order: &ledger.Order{Reroute: "s1"}},
			map[string]ledger.SetAside{"lost pair": whole, "stopped pair": whole, "setup": whole},
		},
		"no verdict": {review{last: failed}, map[string]ledger.SetAside{
			"list": whole, "lost pair": whole, "stopped pair": whole, "no host": whole, "setup": whole, "fault": whole,
			"sweep": {Why: whyMended, Files: []string{"old"}}, "old pair": {Why: whyMended, Whole: true},
		}},
	} {
		t.Run(name, func(t *testing.T) { fixture.Equal(t, c.review.doubts(attempts), c.want) })
	}
}

func TestPassesUnderAnEarlierRunnerAreStale(t *testing.T) {
	attempt := func(id, host, runner string) artifacts.Attempt {
		return artifacts.Attempt{
			ID: id, Purpose: artifacts.PurposeSweep, Host: host, Env: artifacts.Environment{Runner: runner}, Results: []artifacts.FileResult{{Path: id}},
		}
	}
	doubts := review{}.doubts([]artifacts.Attempt{attempt("a", "h1", "7"), attempt("b", "h2", "7"), attempt("c", "h1", "8")})
	fixture.Equal(t, doubts, map[string]ledger.SetAside{"a": {Why: whyEnvironment, Files: []string{"a"}}})
}

func TestAReceiptMustBeOfTheRunsCommitsAndRecipe(t *testing.T) {
	run := ledger.Header{Commit: "cut", Base: "base", Recipes: map[string]string{"s": "r"}}
	for a, want := range map[[3]string]bool{{"cut", "s", "r"}: true, {"base", "s", "r"}: true, {"x", "s", "r"}: false, {"cut", "s", "x"}: false, {"cut", "x", ""}: false} {
		if err := belongs(artifacts.Attempt{Commit: a[0], Suite: a[1], Recipe: a[2], Listed: []string{}}, run); (err == nil) != want {
			t.Errorf("%v: %v", a, err)
		}
	}
}

func TestLikelyFailuresGoFirst(t *testing.T) {
	now := time.Now()
	id := func(path string) artifacts.FileID { return artifacts.FileID{Suite: "s", Path: path} }
	long := ledger.Mishap{At: now.AddDate(0, -1, 0)}
	records := []ledger.FileRecord{
		{FileID: id("calm")},
		{FileID: id("failing"), Failing: true},
		{FileID: id("once"), Breaks: []ledger.Mishap{long}},
		{FileID: id("often"), Breaks: []ledger.Mishap{long}, Flakes: []ledger.Mishap{long}},
		{FileID: id("lately"), Flakes: []ledger.Mishap{{At: now}}},
	}
	first := likelyToFail(records, []string{"changed/x.go", "README"}, []shell.Suite{{Name: "s", Runner: "go"}}, now)
	fixture.Equal(t, first, set([]artifacts.FileID{id("failing"), id("often"), id("lately"), id("changed")}))
}

func TestARequeuedShardWaitsUntilItIsGivenUp(t *testing.T) {
	book, lost := newShardBook(), artifacts.Attempt{ID: "a1", Purpose: artifacts.PurposeSweep, Shard: "s1", Files: []string{"a"}}
	book.finish(lost)
	fixture.Equal(t, []string{book.list(true)[0].State, book.list(false)[0].State}, []string{artifacts.ShardWaiting, artifacts.ShardUnmeasured})
	lost.ID, lost.GaveUp = "a2", &artifacts.GaveUp{}
	book.finish(lost)
	fixture.Equal(t, book.list(true)[0].State, artifacts.ShardUnmeasured)
}

func TestWhichCompaniesAreTriedAgain(t *testing.T) {
	now, id := time.Now(), artifacts.FileID{Suite: "s", Path: "v"}
	month := now.AddDate(0, -1, 0)
	records := []ledger.FileRecord{{FileID: id, Breaks: []ledger.Mishap{
		{At: month, Polluter: "old"},
		{At: month, Order: []string{"a", "v", "alone", "b"}},
		{At: month, Order: []string{"a", "v", "b"}},
		{At: month, Order: []string{"alone", "v"}},
		{At: month, Order: strings.Fields("1 2 3 4 5 6 7 8 v")},
		{At: now.Add(time.Minute), Order: []string{"this run", "v"}},
	}}}
	fixture.Equal(t, pollutions(records, []pool.Rule{{Match: "alone", Alone: true}}, now),
		[]verdict.Pollution{{FileID: id, Order: []string{"old", "v"}}, {FileID: id, Order: []string{"a", "v", "b"}}})
}

func TestEachConfirmedTestIsUpheld(t *testing.T) {
	first, second := artifacts.Finding{File: "a", Test: "first"}, artifacts.Finding{File: "a", Test: "second"}
	v := uphold(artifacts.Verdict{Introduced: []artifacts.Finding{second}, Flaky: []artifacts.Finding{first}}, []artifacts.Finding{first, second})
	fixture.Equal(t, [][]artifacts.Finding{v.Introduced, v.Flaky}, [][]artifacts.Finding{{first, second}, {}})
}

func TestARunWaitsForAnAttemptWhoseFilesOthersHaveMeasured(t *testing.T) {
	whole := artifacts.Attempt{ID: "a1", Purpose: artifacts.PurposeSweep, Shard: "s1", Files: []string{"a"}}
	half := artifacts.Attempt{ID: "a2", Purpose: artifacts.PurposeSweep, Shard: "s2", Files: whole.Files, Results: []artifacts.FileResult{{Path: "a"}}}
	for name, begin := range map[string]func(*shardBook){
		"launched":  func(b *shardBook) { b.launch(whole) },
		"inherited": func(b *shardBook) { b.inherit([]artifacts.Attempt{whole}, []artifacts.Attempt{whole}) },
	} {
		c := newController(Options{}, nil, time.Now())
		c.judge = verdict.New(verdict.Brief{})
		begin(c.shards)
		c.take(half)
		early := c.done()
		if c.take(whole); early || !c.done() {
			t.Errorf("%s: done is %v before it is heard, and %v after", name, early, c.done())
		}
	}
}
