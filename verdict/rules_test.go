package verdict

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"shardgate/artifacts"
)

var (
	crash = die(artifacts.ReasonCrash)
	today = time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
)

// rule is a world, and the verdict that it must get. Each has a passing file "ok" as well.
type rule struct {
	name  string
	files project
	set   func(*world)
	want  string
	// rechecks, if not 0, is exactly how many processes it may take; -1 means none.
	rechecks int
	// says is part of a finding's Why, or of a note.
	says string
}

func (r rule) check(t *testing.T) {
	t.Run(r.name, func(t *testing.T) {
		r.files["ok"] = []behaviour{pass}
		w := newWorld(r.files)
		if r.set != nil {
			r.set(w)
		}
		v := w.run(t)
		if got := summary(v); got != r.want {
			t.Errorf("got  %s\nwant %s\n%+v", got, r.want, v)
		}
		if got := w.rechecks(); r.rechecks != 0 && got != max(r.rechecks, 0) {
			t.Errorf("it took %d rechecks, want %d", got, r.rechecks)
		}
		if !strings.Contains(fmt.Sprint(v), r.says) {
			t.Errorf("the verdict does not say %q: %+v", r.says, v)
		}
	})
}

func check(t *testing.T, rules []rule) {
	for _, r := range rules {
		r.check(t)
	}
}

func flaked(w *world) { w.brief.Flaked = map[TestID]bool{{id("a"), "t0"}: true} }

func knows(k ...Known) func(*world) {
	return func(w *world) { w.brief.Known, w.brief.Now = k, today }
}

func refusing(reason artifacts.Reason, which func(artifacts.Request) bool) func(*world) {
	return func(w *world) {
		w.refuse = func(r artifacts.Request, _ *rand.Rand) artifacts.Reason {
			if which(r) {
				return reason
			}
			return ""
		}
	}
}

func asks(purpose artifacts.Purpose, commit string) func(artifacts.Request) bool {
	return func(r artifacts.Request) bool { return r.Purpose == purpose && r.Commit == commit }
}

func TestPairs(t *testing.T) {
	const regression = "regression; introduced a t0 failed"
	check(t, []rule{
		{name: "all pass", files: project{"a": {pass, skip}}, want: "ok", rechecks: -1},
		{name: "passes at the base", files: project{"a": {sides(fail, pass)}}, want: regression, rechecks: 4, says: "passes at the base"},
		{name: "skipped at the base", files: project{"a": {sides(fail, skip)}}, want: regression, says: "is skipped at the base"},
		{name: "new test", files: project{"a": {sides(fail, gone)}}, want: regression, says: "does not exist"},
		{name: "new file", files: project{"a": {fail}}, want: regression, rechecks: 2, set: func(w *world) {
			w.onlyAt["a"] = cut
			w.brief.ExistsAtBase = func(f artifacts.FileID) bool { return f.Path != "a" }
		}},
		{name: "file that the base has and does not list", files: project{"a": {fail}}, want: regression, set: func(w *world) { w.onlyAt["a"] = cut }},
		{name: "no base", files: project{"a": {fail}}, want: regression, rechecks: 2, says: "there is no base", set: func(w *world) { w.brief.Base = "" }},
		{name: "fails on both sides", files: project{"a": {fail}}, want: "ok; preexisting a t0 failed", rechecks: 2},
		{name: "another message", files: project{"a": {sides(fail, failWith("bang"))}}, want: "ok; preexisting a t0 failed differs", rechecks: 12},
		{
			name: "paths, lines and addresses are no other message", want: "ok; preexisting a t0 failed", rechecks: 2,
			files: project{"a": {sides(failWith("/w/1/a.py:10 at 0x1f in 0.2s"), failWith("/w/22/a.py:12 at 0xa0 in 3s"))}},
		},
		{
			name: "one pair serves a file", files: project{"a": {sides(fail, pass), fail, sides(fail, pass)}}, rechecks: 4,
			want: "regression; introduced a t0 failed; introduced a t2 failed; preexisting a t1 failed",
		},
		{
			name: "fails only in a pair", files: project{"a": {fail, sides(when(inSweep, pass, fail), pass)}},
			want: "regression; introduced a t1 failed; preexisting a t0 failed",
		},
		{name: "fails once", files: project{"a": {when(inSweep, fail, pass)}}, want: "ok; flaky a t0 failed", rechecks: 2, says: "replayed on h1"},
		{name: "exists only while it fails", files: project{"a": {when(inSweep, fail, gone), pass}}, want: "ok; flaky a t0 failed"},
		{name: "fails once, then is skipped", files: project{"a": {when(inSweep, fail, skip)}}, want: "error; unmeasured a t0 unsettled"},
		{name: "passes on the runner's retry", want: "ok; flaky a t0 failed", rechecks: -1, files: project{"a": {func(scene) artifacts.Test {
			return artifacts.Test{Status: artifacts.Passed, Retried: true}
		}}}},
		{name: "renamed", files: project{"a": {fail}, "old": {fail}}, want: "ok; preexisting a t0 failed", set: func(w *world) {
			w.onlyAt, w.brief.Renamed = map[string]string{"a": cut, "old": base}, map[string]string{"a": "old"}
		}},
		{name: "renamed package", files: project{"a": {fail}, "old": {fail}}, want: "ok; preexisting a t0 failed", set: func(w *world) {
			w.onlyAt, w.brief.Renamed = map[string]string{"a": cut, "old": base}, map[string]string{"a/x_test.go": "old/x_test.go"}
		}},
		{name: "a file moved into a package does not rename it", files: project{"a": {sides(fail, pass)}, "old": {sides(pass, fail)}}, want: regression,
			set: func(w *world) { w.brief.Renamed = map[string]string{"a/x_test.go": "old/x_test.go"} }},
		{name: "fails in one environment", files: project{"a": {when(on("h2"), pass, sides(fail, pass))}}, want: regression, rechecks: 4,
			set: func(w *world) { w.envs = map[string]artifacts.Environment{"h2": {OS: "darwin"}} }},
	})
}

func TestATestWhoseNameChangesIsNeverForgiven(t *testing.T) {
	w := newWorld(project{"a": {pass, func(s scene) artifacts.Test {
		return artifacts.Test{Name: "t[" + s.ID + "]", Status: sides(fail, pass)(s).Status}
	}}})
	if v := w.run(t); v.Outcome != artifacts.OutcomeError || len(v.Flaky) > 0 {
		t.Errorf("got %s", summary(v))
	}
}

func TestSampling(t *testing.T) {
	check(t, []rule{
		{name: "new flake", files: project{"a": {sides(turns(fail, fail, pass), pass)}}, want: "regression; introduced a t0 newly-flaky", says: "p = 0.0"},
		{name: "old flake", files: project{"a": {sides(turns(fail, fail, pass), turns(pass, fail))}}, want: "ok; flaky a t0 failed"},
		{name: "rare flake", files: project{"a": {when(func(s scene) bool { return atCut(s) && s.turn < 2 }, fail, pass)}}, want: "ok; flaky a t0 failed"},
		{name: "steady now, flaky at the base", files: project{"a": {sides(fail, turns(pass, failWith("bang"), pass))}}, want: "regression; introduced a t0 failed"},
		{
			name: "steady now, and the base's flake falls in the first pair", want: "regression; introduced a t0 failed",
			files: project{"a": {sides(fail, turns(failWith("bang"), pass, pass))}},
		},
		{name: "flaked before, steady now", files: project{"a": {sides(fail, pass)}}, set: flaked, want: "regression; introduced a t0 failed", rechecks: 8},
		{name: "flaked before, and in the first pair", files: project{"a": {sides(fail, turns(fail, pass, pass))}}, set: flaked, want: "regression; introduced a t0 failed"},
		{
			name: "flaked before, fails two pairs", set: flaked, want: "ok; flaky a t0 failed",
			files: project{"a": {when(func(s scene) bool { return atCut(s) && s.turn < 3 }, fail, pass)}},
		},
		{name: "flaked under its old name", files: project{"a": {fail}, "old": {turns(fail, pass, pass)}}, want: "regression; introduced a t0 failed", set: func(w *world) {
			w.onlyAt, w.brief.Renamed = map[string]string{"a": cut, "old": base}, map[string]string{"a": "old"}
			w.brief.Flaked = map[TestID]bool{{id("old"), "t0"}: true}
		}},
		{
			name: "another message, beside a new failure", want: "regression; introduced a t0 failed; flaky a t1 failed",
			files: project{"a": {sides(fail, when(func(s scene) bool { return s.turn < 3 }, failWith("bang"), pass)), when(func(s scene) bool { return s.turn == 1 }, fail, pass)}},
		},
		{name: "flaked before, never passes", files: project{"a": {fail}}, set: flaked, want: "ok; preexisting a t0 failed"},
		{
			name: "flaked before, polluted now", files: project{"a": {when(with("b"), sides(fail, pass), pass)}, "b": {pass}}, set: flaked,
			want: "regression; introduced a t0 order-dependent b",
		},
		{
			name: "flaky alone, polluted now", want: "regression; introduced a t0 order-dependent b",
			files: project{"b": {pass}, "a": {when(with("b"), sides(fail, pass), when(func(s scene) bool { return s.turn == 1 }, fail, pass))}},
		},
		{name: "new race, seen once", files: project{"a": {when(inSweep, race, pass)}}, want: "regression; introduced a t0 failed", rechecks: 40, says: "data race"},
		{name: "new steady race", files: project{"a": {sides(race, pass)}}, want: "regression; introduced a t0 failed", rechecks: 8},
		{name: "old rare race", want: "ok; flaky a t0 failed", files: project{"a": {when(func(s scene) bool {
			return atCut(s) && s.turn < 3 || !atCut(s) && s.turn == 15
		}, race, pass)}}},
		{name: "old race, blamed on another test", files: project{"a": {when(inSweep, race, pass), sides(pass, race)}}, want: "ok; flaky a t0 failed"},
		{name: "new race in a test that failed before", files: project{"a": {sides(race, fail)}}, want: "regression; introduced a t0 failed", rechecks: 8},
		{name: "new rare race in an old flake", files: project{"a": {when(inSweep, race, turns(pass, pass, fail))}}, want: "regression; introduced a t0 failed"},
		{name: "old steady race", files: project{"a": {race}}, want: "ok; preexisting a t0 failed"},
	})
}

func TestContention(t *testing.T) {
	check(t, []rule{
		{name: "times out on a busy host", files: project{"a": {sides(when(busy, timeOut, pass), pass)}}, want: "ok; flaky a t0 failed"},
		{name: "the same, suspected early", files: project{"a": {sides(when(busy, timeOut, pass), pass)}}, want: "ok; flaky a t0 failed",
			set: func(w *world) { w.suspects, w.seed = true, 3 }},
		{name: "always times out", files: project{"a": {sides(timeOut, pass)}}, want: "regression; introduced a t0 failed", rechecks: 4, says: "Nothing else"},
		{name: "a busy base excuses nothing", files: project{"a": {sides(fail, when(busy, timeOut, pass))}}, want: "regression; introduced a t0 failed"},
		{name: "times out on both sides", files: project{"a": {timeOut}}, want: "ok; preexisting a t0 failed"},
	})
}

func TestWholeFileFaults(t *testing.T) {
	var rules []rule
	for _, reason := range []artifacts.Reason{
		artifacts.ReasonLoadError, artifacts.ReasonCrash, artifacts.ReasonHang,
		artifacts.ReasonOutOfMemory, artifacts.ReasonEarlyExit, artifacts.ReasonExitCode,
	} {
		rules = append(rules,
			rule{name: "new " + string(reason), files: project{"a": {sides(die(reason), pass)}}, want: "regression; introduced a " + string(reason), rechecks: 4},
			rule{name: "old " + string(reason), files: project{"a": {pass, die(reason), pass}}, want: "ok; preexisting a " + string(reason)})
	}
	once := when(inSweep, crash, pass)
	check(t, append(rules, []rule{
		{name: "dies sooner than at the base", files: project{"a": {sides(crash, pass), crash}}, want: "regression; introduced a crash", says: "t0 passes there"},
		{name: "dies later than at the base", files: project{"a": {sides(pass, crash), crash}}, want: "ok; preexisting a crash"},
		{name: "old fault after a new failure", files: project{"a": {sides(fail, pass), crash}}, want: "regression; introduced a t0 failed; unmeasured a unsettled"},
		{name: "always dies, and mostly did at the base", files: project{"a": {sides(crash, turns(crash, pass, crash, crash, crash, crash, crash, crash, crash, crash))}},
			want: "error; unmeasured a unsettled", says: "t0 passes there"},
		{name: "flaky fault", files: project{"a": {once, pass}}, want: "ok; flaky a crash"},
		{name: "flaky fault before a regression", files: project{"a": {once, sides(fail, pass)}}, want: "regression; introduced a t1 failed; flaky a crash"},
		{name: "the base dies first", files: project{"a": {sides(pass, crash), sides(fail, pass)}}, want: "error; unmeasured a t1 unsettled", says: "the base dies"},
		{name: "the base dies first, once", files: project{"a": {sides(pass, turns(crash, pass, pass)), sides(fail, pass)}}, want: "regression; introduced a t1 failed"},
		{
			name: "its pairs die first", files: project{"a": {when(inSweep, pass, crash), sides(fail, pass)}},
			want: "error; preexisting a crash; unmeasured a t1 unsettled",
		},
	}...))
}

func TestReplays(t *testing.T) {
	crowd := func(victim behaviour) project {
		files := project{"m": {victim}}
		for _, path := range strings.Fields("a b c d e f g x y z") {
			files[path] = []behaviour{pass}
		}
		return files
	}
	polluted := func(by ...string) project { return crowd(when(with(by...), sides(fail, pass), pass)) }
	straying := func(holds func(scene) bool) func(*world) { return func(w *world) { w.stray = holds } }
	check(t, []rule{
		{name: "polluted by an earlier file", files: polluted("c"), want: "regression; introduced m t0 order-dependent c"},
		{name: "polluted by a later file", files: polluted("z"), want: "regression; introduced m t0 order-dependent z"},
		{name: "polluted by two files", files: polluted("a", "z"), want: "regression; introduced m t0 order-dependent"},
		{name: "polluted by a new file", files: crowd(when(with("c"), fail, pass)), want: "regression; introduced m t0 order-dependent c",
			set: func(w *world) { w.onlyAt["c"] = cut }},
		{name: "polluted at the base too", files: crowd(when(with("c"), fail, pass)), want: "ok; preexisting m t0 order-dependent c",
			set: func(w *world) { w.remember(w.files) }},
		{name: "needs another file, and has broken", files: crowd(when(with("c"), sides(fail, pass), failWith("no fixture"))),
			want: "regression; introduced m t0 failed", says: "Alone, it fails at both commits in another way"},
		{name: "needs another file, and was broken", files: crowd(when(with("c"), fail, failWith("no fixture"))), want: "ok; preexisting m t0 failed"},
		{name: "probes are lost", files: polluted("c"), want: "regression; introduced m t0 order-dependent",
			set: refusing(artifacts.ReasonHostLost, asks(artifacts.PurposeProbe, cut))},
		{name: "breaks on one host", files: crowd(when(on("h1"), sides(fail, pass), pass)), want: "regression; introduced m t0 failed", says: "fails on h1, and did not on h2"},
		{name: "always failed on one host", files: crowd(when(on("h1"), fail, pass)), want: "ok; preexisting m t0 failed", says: "fails on h1"},
		{name: "the replay's host is lost", files: polluted("c"), want: "error; unmeasured m t0 host-lost",
			set: refusing(artifacts.ReasonHostLost, asks(artifacts.PurposeReplay, cut))},

		{name: "new stray", files: crowd(pass), want: "regression; introduced exit-code", says: "running a, b",
			set: straying(func(s scene) bool { return atCut(s) && with("a", "b")(s) })},
		{name: "new stray beside an old load error", files: project{"a": {pass}, "old": {die(artifacts.ReasonLoadError)}, "z": {pass}},
			want: "regression; introduced exit-code; preexisting old load-error", set: straying(func(s scene) bool { return atCut(s) && with("a", "z")(s) })},
		{name: "old stray", files: crowd(pass), want: "ok; preexisting exit-code", set: straying(with("a", "z"))},
		{name: "stray, once", files: crowd(pass), want: "ok; flaky exit-code", rechecks: 1,
			set: straying(func(s scene) bool { return inSweep(s) && with("a", "z")(s) })},
		{name: "strays that cannot be rechecked", files: crowd(pass), want: "error; unmeasured host-lost", says: "in the same way in",
			set: func(w *world) {
				w.stray = func(s scene) bool { return inSweep(s) && len(s.Files) > 1 }
				refusing(artifacts.ReasonHostLost, asks(artifacts.PurposeReplay, cut))(w)
			}},
		{name: "stray that one file explains", files: crowd(pass), want: "regression; introduced c exit-code", rechecks: 4,
			set: straying(func(s scene) bool { return atCut(s) && with("c")(s) })},
		{name: "old stray that hid a polluted test", files: polluted("a", "z"), set: straying(with("a", "z")),
			want: "regression; introduced m t0 order-dependent; preexisting exit-code"},
	})
}

func TestBrokenHostHidesNoRegression(t *testing.T) {
	onH2 := func(b behaviour) behaviour { return when(on("h2"), fail, b) }
	check(t, []rule{
		{name: "it says something else", files: project{"a": {onH2(sides(failWith("bang"), pass))}}, want: "regression; introduced a t0 failed"},
		{name: "other tests fail there too", files: project{"a": {onH2(sides(fail, pass)), onH2(pass)}}, want: "regression; introduced a t0 failed; flaky a t1 failed"},
		{name: "the ledger saw it pass", files: project{"a": {onH2(sides(fail, pass))}}, want: "regression; introduced a t0 failed",
			set: func(w *world) { w.remember(w.files) }},
	})
}

func TestKnown(t *testing.T) {
	broken := func() project { return project{"a": {sides(fail, pass), pass}} }
	named := func(name string) project {
		return project{"a": {func(s scene) artifacts.Test { return artifacts.Test{Name: name, Status: sides(fail, pass)(s).Status} }}}
	}
	check(t, []rule{
		{name: "a test", files: broken(), set: knows(Known{File: "a", Test: "t0", Why: "no man pages", Until: today.Add(1)}),
			want: "ok; known a t0 failed", rechecks: -1, says: "no man pages"},
		{name: "expired", files: broken(), set: knows(Known{File: "a", Test: "t0", Until: today}), want: "regression; introduced a t0 failed", says: "has expired"},
		{name: "another suite", files: broken(), set: knows(Known{Suite: "other", File: "a"}), want: "regression; introduced a t0 failed"},
		{name: "a pattern", files: broken(), set: knows(Known{File: "**/a"}), want: "ok; known a t0 failed"},
		{name: "a parameter", files: named("t0[1]"), set: knows(Known{File: "a", Test: "t0"}), want: "ok; known a t0[1] failed"},
		{name: "a longer name", files: named("t0_more"), set: knows(Known{File: "a", Test: "t0"}), want: "regression; introduced a t0_more failed"},
		{name: "a file's fault", files: project{"a": {sides(crash, pass)}}, set: knows(Known{File: "a"}), want: "ok; known a crash"},
		{name: "a test's entry covers no fault", files: project{"a": {sides(crash, pass)}}, set: knows(Known{File: "a", Test: "t0"}), want: "regression; introduced a crash"},
		{name: "passes", files: project{"a": {pass}}, set: knows(Known{File: "a", Test: "t0"}), want: "ok", says: "a t0 passes on h1"},
		{name: "switched off", files: project{"a": {sides(skip, pass)}}, set: knows(Known{File: "a"}), want: "ok; known a vanished"},
	})
}

func TestBaseline(t *testing.T) {
	was := func(files project) func(*world) {
		return func(w *world) {
			files["ok"] = []behaviour{pass}
			w.remember(files)
		}
	}
	check(t, []rule{
		{name: "the environment has broken", files: project{"a": {fail}}, set: was(project{"a": {pass}}), want: "error; unmeasured a t0 environment", says: "list it as known"},
		{name: "the environment breaks the file", files: project{"a": {crash}}, set: was(project{"a": {pass}}), want: "error; unmeasured a environment"},
		{name: "the environment breaks the exit status", files: project{"a": {pass, die(artifacts.ReasonExitCode)}}, set: was(project{"a": {pass}}),
			want: "error; unmeasured a environment"},
		{name: "it passed in another environment", files: project{"a": {fail}}, want: "ok; preexisting a t0 failed", set: func(w *world) {
			was(project{"a": {pass}})(w)
			m := w.brief.Baseline.Files[id("a")]
			m.Env.Image = "other"
			w.brief.Baseline.Files[id("a")] = m
		}},
		{name: "it failed then too", files: project{"a": {fail}}, set: was(project{"a": {fail}}), want: "ok; preexisting a t0 failed", rechecks: 2},
		{
			name: "fixed and removed", files: project{"a": {pass, skip, gone, gone}, "b": {pass}}, rechecks: -1,
			want: "ok; fixed a t0 passed; fixed b passed; removed a t1 skipped; removed a t2 absent; removed c t0 absent",
			set: func(w *world) {
				was(project{"a": {fail, pass, fail, skip}, "b": {crash}, "c": {pass}})(w)
				w.brief.Changed = []string{"c"}
			},
		},
		{name: "a flake is not fixed", files: project{"a": {pass}}, want: "ok", set: func(w *world) { was(project{"a": {fail}})(w); flaked(w) }},
		{name: "hidden is not removed", files: project{"a": {sides(crash, pass), pass}}, set: was(project{"a": {pass, pass}}), want: "regression; introduced a crash"},
		{name: "renamed is not removed", files: project{"a": {pass}}, want: "ok", set: func(w *world) {
			was(project{"old": {pass}})(w)
			w.brief.Renamed = map[string]string{"a": "old"}
		}},
		{name: "partial results show nothing removed", files: project{"a": {pass}}, want: "ok", set: func(w *world) {
			was(project{"a": {fail, pass}})(w)
			w.brief.Baseline.Full = nil
		}},
	})
}

func TestSilencedFiles(t *testing.T) {
	off := func() project { return project{"a": {sides(skip, pass)}} }
	unlisted := func(w *world) { w.onlyAt["a"] = base }
	const vanished = "error; unmeasured a vanished"
	check(t, []rule{
		{name: "skipped whole", files: off(), want: vanished, rechecks: 1},
		{name: "has no tests now", files: project{"a": {sides(gone, pass)}}, want: vanished},
		{name: "skipped behind a flaky fault", files: project{"a": {when(inSweep, crash, sides(skip, pass))}}, want: vanished},
		{name: "skipped, says the ledger", files: off(), want: vanished, rechecks: -1, set: func(w *world) { w.remember(w.files) }},
		{name: "skipped, and the ledger saw it fail", files: off(), want: "error; unmeasured a vanished", set: func(w *world) {
			w.remember(project{"a": {fail}, "ok": {pass}})
		}},
		{name: "always skipped, in one process", files: project{"a": {skip}, "b": {skip}}, want: "ok", rechecks: 1},
		{name: "skipped by a change to it", files: off(), want: "ok", rechecks: -1, set: func(w *world) { w.brief.Changed = []string{"a"} }},
		{name: "a package's tests changed", files: off(), want: "ok", set: func(w *world) { w.brief.Changed = []string{"a/x_test.go"} }},
		{name: "only a package's code changed", files: off(), want: vanished, set: func(w *world) { w.brief.Changed = []string{"a/x.go"} }},
		{name: "the base is lost", files: off(), want: "error; unmeasured a host-lost", set: refusing(artifacts.ReasonHostLost, asks(artifacts.PurposeProbe, base))},
		{name: "no longer listed", files: project{"a": {pass}}, want: vanished, set: unlisted},
		{name: "no longer listed, says the ledger", files: project{"a": {pass}}, want: vanished, rechecks: -1, set: func(w *world) { unlisted(w); w.remember(w.files) }},
		{name: "no longer listed, behind a crash", files: project{"a": {crash}, "b": {pass}}, want: "error; unmeasured b vanished",
			set: func(w *world) { w.onlyAt = map[string]string{"a": base, "b": base} }},
		{name: "deleted", files: project{"a": {pass}}, want: "ok", rechecks: -1, set: func(w *world) {
			unlisted(w)
			w.brief.ExistsAtCut = func(f artifacts.FileID) bool { return f.Path != "a" }
		}},
	})
}

func TestLosses(t *testing.T) {
	broken := func() project { return project{"a": {sides(fail, pass)}} }
	anyAt := func(commit string) func(artifacts.Request) bool {
		return func(r artifacts.Request) bool { return r.Commit == commit }
	}
	listings := func(r artifacts.Request) bool { return r.Purpose == artifacts.PurposeList }
	check(t, []rule{
		{name: "a leg is lost", files: broken(), want: "regression; introduced a t0 failed", rechecks: 6,
			set: refusing(artifacts.ReasonHostLost, func(r artifacts.Request) bool { return strings.HasSuffix(r.Key, ".1.1.base") })},
		{name: "every leg is lost", files: broken(), want: "error; unmeasured a t0 host-lost", rechecks: maxLosses,
			set: refusing(artifacts.ReasonHostLost, asks(artifacts.PurposePair, cut))},
		{name: "no host fits", files: broken(), want: "error; unmeasured a t0 no-host", rechecks: 1, set: refusing(artifacts.ReasonNoHost, asks(artifacts.PurposePair, cut))},
		{name: "the sweep is lost", files: project{}, want: "error; unmeasured ok host-lost", set: refusing(artifacts.ReasonHostLost, asks(artifacts.PurposeSweep, cut))},
		{name: "the base's setup fails, and nothing else", files: project{}, want: "ok", says: "base could not be listed (setup: see `shardgate logs a", set: refusing(artifacts.ReasonSetup, anyAt(base))},
		{name: "the base's setup fails, and a file is skipped whole", files: project{"a": {skip}}, want: "error; unmeasured a setup", says: "could not be tried at the base", set: refusing(artifacts.ReasonSetup, anyAt(base))},
		{name: "the base's setup fails, and a test file is not listed", files: project{}, want: "error; unmeasured vanished", says: "may have run at the base", set: func(w *world) {
			refusing(artifacts.ReasonSetup, anyAt(base))(w)
			w.brief.Lookalikes, w.brief.Changed = func(string) []string { return []string{"edited", "ok", "unlisted"} }, []string{"edited"}
		}},
		{name: "the base's listing is lost", files: project{}, want: "error; unmeasured host-lost", set: refusing(artifacts.ReasonHostLost, anyAt(base))},
		{name: "the base's setup fails, and a test", files: broken(), want: "error; unmeasured a t0 setup", says: "see `shardgate logs a", set: refusing(artifacts.ReasonSetup, anyAt(base))},
		{name: "the cut's setup fails", files: project{}, want: "regression; introduced setup", set: refusing(artifacts.ReasonSetup, anyAt(cut))},
		{name: "the cut's setup fails in the sweep", files: project{}, want: "regression; introduced setup", set: refusing(artifacts.ReasonSetup, asks(artifacts.PurposeSweep, cut))},
		{name: "a refused .only is never forgiven", files: project{"a": {failWith("[Vitest] Unexpected .only modifier")}}, want: "error; unmeasured a t0 unsettled", says: "Remove the .only"},
		{name: "setup is never forgiven", files: project{}, want: "error; unmeasured setup", set: refusing(artifacts.ReasonSetup, listings)},
		{name: "the cut's listing fails", files: project{}, want: "regression; introduced load-error", set: refusing(artifacts.ReasonListing, anyAt(cut))},
		{name: "both listings fail", files: project{}, want: "error; unmeasured listing", set: refusing(artifacts.ReasonListing, listings)},
		{name: "a lost listing is no regression", files: project{}, want: "error; unmeasured host-lost", set: refusing(artifacts.ReasonHostLost, anyAt(cut))},
		{name: "setup fails with no base", files: project{}, want: "error; unmeasured setup", set: func(w *world) {
			refusing(artifacts.ReasonSetup, anyAt(cut))(w)
			w.brief.Base = ""
		}},
		{name: "nothing is listed", files: project{}, want: "error; unmeasured listing", set: func(w *world) { clear(w.files) }},
		{name: "nothing passes", files: project{}, want: "error", says: "no test passed", set: func(w *world) { w.files["ok"] = []behaviour{skip} }},
	})
}

func TestMaxForgiven(t *testing.T) {
	zero, fifty := 0, 50
	for _, c := range []struct {
		old, passing int
		limit        *int
		want         artifacts.Outcome
	}{
		{20, 1, nil, artifacts.OutcomeOK}, {21, 1, nil, artifacts.OutcomeError},
		{50, 950, nil, artifacts.OutcomeOK}, {51, 949, nil, artifacts.OutcomeError},
		{1, 1, &zero, artifacts.OutcomeError}, {50, 1, &fifty, artifacts.OutcomeOK},
	} {
		w := newWorld(project{"a": slices.Repeat([]behaviour{fail}, c.old), "b": slices.Repeat([]behaviour{pass}, c.passing)})
		w.brief.MaxForgiven = c.limit
		if v := w.run(t); v.Outcome != c.want || len(v.Preexisting) != c.old {
			t.Errorf("%d old failures among %d passes: %s (%s), want %s", c.old, c.passing, v.Outcome, v.Error, c.want)
		}
	}
}
