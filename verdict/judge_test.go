package verdict

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"shardgate/artifacts"
)

func many(n int, tests ...behaviour) project {
	files := project{}
	for i := range n {
		files[fmt.Sprintf("f%03d", i)] = tests
	}
	return files
}

func TestAPairIsOneHostInTheFailuresEnvironment(t *testing.T) {
	w := newWorld(project{"a": {sides(fail, pass)}})
	w.run(t)
	var got []artifacts.Request
	for _, r := range w.asked[:5] {
		r.Key, r.Why, r.Suite = "", "", ""
		got = append(got, r)
	}
	files := []string{"a"}
	want := []artifacts.Request{
		{Purpose: artifacts.PurposeList, Commit: cut},
		{Purpose: artifacts.PurposeSweep, Commit: cut, Files: files},
		{Purpose: artifacts.PurposeList, Commit: base},
		{Purpose: artifacts.PurposePair, Commit: cut, Files: files, Parent: "a2", Env: linux, Avoid: []string{"h1"}, Ahead: base},
		{Purpose: artifacts.PurposePair, Commit: base, Files: files, Parent: "a4", Env: machineOf(linux), Host: "h2"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// sweeping is a world whose sweep has been asked for, and is held back.
func sweeping(t *testing.T, files project) (*world, artifacts.Request) {
	w := newWorld(files)
	w.remember(files)
	w.judge = New(w.brief)
	w.listen(t)
	w.step()
	w.listen(t)
	sweep := w.queue[0]
	w.queue = nil
	return w, sweep
}

func TestSuspects(t *testing.T) {
	for _, c := range []struct {
		suspect artifacts.Suspect
		pairs   int
	}{{artifacts.Suspect{}, 1}, {artifacts.Suspect{Usual: 3}, 2}, {artifacts.Suspect{Overdue: true}, 2}} {
		w, sweep := sweeping(t, project{"a": {pass}})
		w.judge.brief.Baseline.Files = nil
		c.suspect.FileID, c.suspect.Host, c.suspect.Env = id("a"), "h1", linux
		w.judge.Suspect(c.suspect)
		asked := w.judge.Wants().Ask
		w.judge.Add(w.answer(sweep))
		if wants := w.judge.Wants(); len(asked) != c.pairs || len(wants.Withdraw) != c.pairs || !w.judge.Done() {
			t.Errorf("%+v: asked for %d pairs, and then for %+v", c.suspect, len(asked), wants)
		}
		if got := summary(w.judge.Verdict()); got != "ok" {
			t.Errorf("a suspect is no evidence, but gave %s", got)
		}
	}
}

func TestFailFastNeedNotWaitForTheSweep(t *testing.T) {
	w, _ := sweeping(t, project{"a": {sides(fail, pass)}})
	w.judge.brief.FailFast = true
	w.judge.Suspect(artifacts.Suspect{FileID: id("a"), Host: "h1", Env: linux})
	if got, want := summary(w.drive(t)), "regression; introduced a t0 failed; unmeasured a stopped"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestASlowFileGetsBothPairsAtOnce(t *testing.T) {
	for seconds, want := range map[float64]int{1: 1, 3: 2} {
		w, sweep := sweeping(t, project{"a": {sides(fail, pass)}})
		w.seconds, w.judge.brief.Baseline.Files = seconds, nil
		w.judge.Add(w.answer(sweep))
		if got := len(w.judge.Wants().Ask); got != want {
			t.Errorf("a file of %v s got %d pairs, want %d", seconds, got, want)
		}
	}
}

func TestTheBaselineSaysWhetherASecondPairWillBeNeeded(t *testing.T) {
	for want, files := range map[int]project{2: {"a": {sides(fail, pass)}}, 1: {"a": {sides(fail, fail)}}} {
		w, sweep := sweeping(t, files)
		w.seconds = float64(5 - 2*want)
		w.judge.Add(w.answer(sweep))
		if got := len(w.judge.Wants().Ask); got != want {
			t.Errorf("got %d pairs, want %d", got, want)
		}
	}
}

func TestRechecksStopAtTheCap(t *testing.T) {
	w := newWorld(many(300, pass, sides(fail, pass)))
	v := w.run(t)
	if len(v.Introduced) != 20 || len(v.Unmeasured) != 280 || v.Unmeasured[0].Reason != artifacts.ReasonNotChecked {
		t.Errorf("%d introduced, %d unmeasured", len(v.Introduced), len(v.Unmeasured))
	}
	if w.rechecks() > 4*firstWindow || v.Counts != (artifacts.Counts{Files: 300, Passed: 300, Failed: 300}) {
		t.Errorf("%d rechecks, counts %+v", w.rechecks(), v.Counts)
	}
}

func TestTheCapHoldsWhenAnswersComeInBursts(t *testing.T) {
	for seed := range uint64(20) {
		w := newWorld(many(60, pass, sides(fail, pass)))
		w.seed, w.shardSize, w.seconds, w.suspects = seed, 7, float64(seed%4), seed%3 == 0
		for w.start(); !w.judge.Done(); {
			for w.listen(t); len(w.queue) > 0; {
				w.step()
			}
		}
		if got := len(w.judge.Introduced()); got != maxIntroducedFiles {
			t.Errorf("seed %d: %d files are introduced", seed, got)
		}
	}
}

func TestASuiteInWhichNothingPassesIsPointedOut(t *testing.T) {
	j := New(Brief{Cut: cut, Suites: []string{"api", "web"}})
	for suite, status := range map[string]artifacts.Status{"api": artifacts.Passed, "web": artifacts.Skipped} {
		j.Add(artifacts.Attempt{Purpose: artifacts.PurposeList, Suite: suite, Commit: cut, Listed: []string{"a"}})
		j.Add(artifacts.Attempt{Purpose: artifacts.PurposeSweep, Suite: suite, Commit: cut, Results: []artifacts.FileResult{
			{Path: "a", Tests: []artifacts.Test{{Name: "t", Status: status}}},
		}})
	}
	if v := j.Verdict(); v.Outcome != artifacts.OutcomeOK || !slices.Equal(v.Notes, []string{`No test of suite "web" passed.`}) {
		t.Errorf("got %s with %q", v.Outcome, v.Notes)
	}
}

func TestOldFailuresDoNotCountTowardsTheCap(t *testing.T) {
	w := newWorld(many(100, pass, fail))
	w.files["z"] = []behaviour{sides(fail, pass)}
	if v := w.run(t); len(v.Introduced) != 1 || len(v.Preexisting) != 100 {
		t.Errorf("%d introduced, %d preexisting", len(v.Introduced), len(v.Preexisting))
	}
}

func TestABrokenHostIsBenched(t *testing.T) {
	w := newWorld(many(30, slices.Repeat([]behaviour{when(on("h1"), fail, pass)}, 10)...))
	w.shardSize = 5
	v := w.run(t)
	if got := w.judge.Benched(); !slices.Equal(got, []string{"h1"}) || v.Outcome != artifacts.OutcomeOK || len(v.Notes) != 1 {
		t.Errorf("benched %v, outcome %s (%s), notes %v", got, v.Outcome, v.Error, v.Notes)
	}
}

func TestReroutesOnlyAddEvidence(t *testing.T) {
	mended := false
	breaks := when(func(scene) bool { return mended }, pass, sides(fail, pass))
	w := newWorld(project{"a": {breaks, pass}})
	w.run(t)
	mended = true
	if v := w.reroute(t, "h2", "a"); summary(v) != "regression; introduced a t0 failed" || v.Counts != (artifacts.Counts{Files: 1, Passed: 1, Failed: 1}) {
		t.Errorf("a passing reroute gave %s, %+v", summary(v), v.Counts)
	}

	w = newWorld(project{"a": {pass}})
	refusing(artifacts.ReasonHostLost, func(r artifacts.Request) bool { return r.Key == SweepKey(suiteName, cut) })(w)
	if before, after := summary(w.run(t)), summary(w.reroute(t, "h2", "a")); before != "error; unmeasured a host-lost" || after != "ok" {
		t.Errorf("a lost file went from %s to %s", before, after)
	}

	w = newWorld(project{"a": {when(on("h3"), sides(fail, pass), pass)}})
	w.envs = map[string]artifacts.Environment{"h3": {OS: "darwin"}}
	if before, after := summary(w.run(t)), summary(w.reroute(t, "h3", "a")); before != "ok" || after != "regression; introduced a t0 failed" {
		t.Errorf("a failure in another environment went from %s to %s", before, after)
	}
}

func TestResumingAsksOnlyForWhatIsMissing(t *testing.T) {
	w := newWorld(project{"a": {sides(fail, pass)}, "b": {pass}, "c": {fail}, "d": {when(inSweep, fail, pass)}})
	w.shardSize = 2
	refusing(artifacts.ReasonHostLost, func(r artifacts.Request) bool {
		leg, _ := parseLeg(r.Key)
		return leg.pair == 1 && leg.try == 1 && leg.atBase
	})(w)
	want, all := summary(w.run(t)), w.attempts
	w.refuse = nil
	for stop := range len(all) + 1 {
		w.judge, w.queue, w.attempts = New(w.brief), nil, nil
		for _, a := range all[:stop] {
			if a.GaveUp != nil {
				a = artifacts.Attempt{}
			}
			w.judge.Add(a)
			w.attempts = append(w.attempts, a)
		}
		if got := summary(w.drive(t)); got != want || stop == len(all) && len(w.attempts) != stop {
			t.Errorf("resumed after %d attempts: %s in %d, want %s", stop, got, len(w.attempts), want)
		}
	}
}

func TestCarriedFilesAreNotSwept(t *testing.T) {
	w := newWorld(project{"a": {pass}, "b": {pass}, "c": {pass}})
	passed := artifacts.FileResult{Tests: []artifacts.Test{{Name: "t0", Status: artifacts.Passed}}}
	w.brief.Carried = map[artifacts.FileID]Measured{
		id("a"): {linux, passed}, id("b"): {artifacts.Environment{OS: "darwin"}, passed}, id("unlisted"): {linux, passed},
	}
	v := w.run(t)
	if !slices.Equal(w.asked[1].Files, []string{"b", "c"}) || v.Carried.Files != 1 || v.Counts != (artifacts.Counts{Files: 3, Passed: 3}) {
		t.Errorf("swept %v, carried %+v, counted %+v", w.asked[1].Files, v.Carried, v.Counts)
	}
}

func TestAFlakyFaultsTestsComeFromItsPair(t *testing.T) {
	w := newWorld(project{"a": {pass, when(inSweep, crash, pass), skip}})
	v := w.run(t)
	files, full := w.judge.Results()
	if got := files[id("a")]; got.Result.Fault != "" || len(got.Result.Tests) != 3 || got.Env != linux || !full[suiteName] {
		t.Errorf("got %+v, full %v", got, full)
	}
	if v.Counts != (artifacts.Counts{Files: 1, Passed: 2, Skipped: 1}) {
		t.Errorf("counted %+v", v.Counts)
	}
}

func TestOrderShowsTheFailure(t *testing.T) {
	w := newWorld(many(9, pass))
	w.files["f004"] = []behaviour{when(with("f007"), sides(fail, pass), pass)}
	if v := w.run(t); !slices.Equal(v.Introduced[0].Order, []string{"f004", "f007"}) {
		t.Errorf("got %v", v.Introduced[0].Order)
	}
}

func TestAPollutionOfThreeFilesIsFoundAgainInOtherShards(t *testing.T) {
	files := project{"a": {pass}, "m": {when(with("a", "z"), sides(fail, pass), pass)}, "z": {pass}}
	first, second := newWorld(files).run(t), newWorld(files)
	second.shardSize, second.brief.Pollutions = 1, []Pollution{{id("m"), first.Introduced[0].Order}}
	if got := summary(second.run(t)); got != summary(first) {
		t.Errorf("%s became %s", summary(first), got)
	}
}

func TestAFileThatBlocksIsNotKeptAsPassing(t *testing.T) {
	w, sweep := sweeping(t, project{"a": {sides(when(inSweep, pass, fail), pass)}})
	w.judge.Suspect(artifacts.Suspect{FileID: id("a"), Host: "h1", Env: linux, Overdue: true})
	w.listen(t)
	w.step()
	w.queue = append(w.queue, sweep)
	v := w.drive(t)
	if files, _ := w.judge.Results(); v.Outcome != artifacts.OutcomeRegression || !files[id("a")].Result.Failing() {
		t.Errorf("%s is kept as %+v", summary(v), files)
	}
}

func TestReportsPastTheLimitAreNoFailureOfTheCode(t *testing.T) {
	w, sweep := sweeping(t, project{"a": {pass}, "b": {pass}})
	w.judge.Add(artifacts.Attempt{
		ID: "large", Purpose: artifacts.PurposeSweep, Suite: suiteName, Commit: cut, Files: sweep.Files,
		Ending: artifacts.EndOversize, Stray: &artifacts.Trouble{Reason: artifacts.ReasonNoResult},
	})
	w.queue = append(w.queue, sweep)
	if got := summary(w.drive(t)); got != "ok" || w.rechecks() > 0 {
		t.Errorf("got %s after %d rechecks", got, w.rechecks())
	}
}

func TestFisher(t *testing.T) {
	for _, c := range []struct {
		cut, base, pairs int
		want             float64
	}{{3, 0, 3, 1.0 / 20}, {4, 0, 4, 1.0 / 70}, {3, 1, 4, 17.0 / 70}, {5, 0, 20, 15504.0 / 658008}, {0, 0, 5, 1}} {
		if got := fisher(c.cut, c.base, c.pairs); math.Abs(got-c.want) > 1e-12 {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	if significant(3, 0, 3) || significant(4, 0, 20) || !significant(5, 0, 20) {
		t.Error("the threshold is not p < 0.05")
	}
}

// BenchmarkScale judges files of 20 tests with a full baseline. One file in 100 has an old failure.
func BenchmarkScale(b *testing.B) {
	for _, size := range []int{3_000, 30_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var memory runtime.MemStats
			for b.Loop() {
				j := judgeAtScale(size)
				if v := j.Verdict(); v.Outcome != artifacts.OutcomeOK || v.Counts.Failed != size/100 {
					b.Fatal(v.Outcome, v.Error, v.Counts)
				}
				runtime.GC()
				runtime.ReadMemStats(&memory)
				runtime.KeepAlive(j)
			}
			b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), "MiB")
		})
	}
}

func judgeAtScale(size int) *Judge {
	w := newWorld(project{})
	passing := slices.Repeat([]behaviour{pass}, 20)
	for i := range size {
		w.files[fmt.Sprintf("tests/unit/test_%05d.py", i)] = passing
		if i%100 == 0 {
			w.files[fmt.Sprintf("tests/unit/test_%05d.py", i)] = append([]behaviour{fail}, passing[1:]...)
		}
	}
	w.remember(w.files)
	j := New(w.brief)
	for !j.Done() {
		for _, request := range j.Wants().Ask {
			if request.Purpose == artifacts.PurposeList {
				j.Add(w.answer(request))
			}
			for files := range slices.Chunk(request.Files, 10) {
				request.Files = files
				j.Add(w.answer(request))
				j.Done()
			}
		}
	}
	return j
}

func TestNewNamesakesAreTriedTogether(t *testing.T) {
	const old, added = "a/tests/test_x.py", "b/tests/test_x.py"
	for name, c := range map[string]struct {
		packages       []string
		apart, clashes bool
	}{
		"modules":         {clashes: true},
		"packages":        {packages: []string{"a/tests", "b/tests"}, clashes: true},
		"within packages": {packages: []string{"a", "a/tests", "b", "b/tests"}},
		"kept apart":      {apart: true},
	} {
		w := newWorld(project{old: {pass}, added: {when(with(old), fail, pass)}})
		w.shardSize, w.onlyAt[added] = 1, cut
		has := func(commit string) func(artifacts.FileID) bool {
			return func(id artifacts.FileID) bool {
				return w.lists(commit, id.Path) || slices.ContainsFunc(c.packages, func(folder string) bool { return id.Path == folder+"/__init__.py" })
			}
		}
		w.brief.ExistsAtCut, w.brief.ExistsAtBase = has(cut), has(base)
		w.brief.Apart = func(_, _ string) bool { return c.apart }
		if v := w.run(t); (v.Outcome == artifacts.OutcomeRegression) != c.clashes {
			t.Errorf("%s: %s", name, summary(v))
		}
	}
}
