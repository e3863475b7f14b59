package verdict

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"shardgate/artifacts"
)

// truth is what a generated world holds.
type truth struct {
	// broken are the files with a test that always passed at the base and always fails at the cut.
	broken []string
	// failing says that some test can fail, and chancy that one can at the cut alone without being broken.
	failing, chancy, lossy bool
}

func generate(seed uint64) (*world, truth) {
	dice := rand.New(rand.NewPCG(seed, 0))
	one := func(in int) bool { return dice.IntN(in) == 0 }
	w, facts := newWorld(project{"ok": {pass}}), truth{}
	w.seed, w.suspects, w.seconds = seed, one(2), float64(dice.IntN(4))
	w.hosts, w.shardSize = w.hosts[:1+dice.IntN(3)], 1+dice.IntN(6)
	faults := []artifacts.Reason{artifacts.ReasonLoadError, artifacts.ReasonCrash, artifacts.ReasonHang}

	for i := range 2 + dice.IntN(6) {
		path, tests := fmt.Sprint("f", i), []behaviour{pass}
		for range dice.IntN(4) {
			test, chancy := behaviour(nil), true
			switch dice.IntN(30) {
			case 0, 1:
				test, chancy = failWith("old"), false
			case 2:
				test = when(chance(dice.Float64()*0.6), failWith("flake"), pass)
			case 3:
				test, chancy = when(busy, when(chance(0.7), timeOut, pass), pass), false
			case 4:
				test, chancy = when(with(fmt.Sprint("f", i+1)), failWith("old pollution"), pass), false
			case 5:
				test = when(chance(0.3), race, pass)
			case 6:
				test = when(inSweep, crash, pass)
			default:
				tests = append(tests, pass)
				continue
			}
			tests, facts.failing, facts.chancy = append(tests, test), true, facts.chancy || chancy
		}
		if one(12) {
			breakage := []behaviour{failWith("new"), failWith("new"), timeOut, race, die(faults[dice.IntN(len(faults))])}[dice.IntN(5)]
			tests = slices.Insert(tests, dice.IntN(len(tests)+1), sides(breakage, pass))
			facts.broken, facts.failing = append(facts.broken, path), true
		}
		if one(25) {
			tests, facts.failing = append(tests, crash, pass), true
		}
		w.files[path] = tests
	}
	if one(15) {
		// These two share the first shard, so that the sweep sees the pollution.
		w.files["a"], w.files["b"] = []behaviour{when(with("b"), sides(failWith("new pollution"), pass), pass)}, []behaviour{pass}
		w.shardSize, facts.broken, facts.failing = max(w.shardSize, 2), append(facts.broken, "a"), true
	}
	if one(3) {
		w.remember(w.files)
	}
	if len(w.hosts) > 1 && one(8) {
		for path, tests := range w.files {
			w.files[path] = nil
			for _, test := range tests {
				w.files[path] = append(w.files[path], when(on("h2"), failWith("bad host"), test))
			}
		}
		facts.failing, facts.chancy = true, true
	}
	if facts.lossy = one(4); facts.lossy {
		rate := dice.Float64() * 0.3
		w.refuse = func(_ artifacts.Request, dice *rand.Rand) artifacts.Reason {
			if dice.Float64() < rate {
				return artifacts.ReasonHostLost
			}
			return ""
		}
	}
	if one(4) {
		misremember(w, dice)
	}
	if one(15) {
		w.files["0"], w.files["1"] = []behaviour{pass}, []behaviour{pass}
		w.stray = func(s scene) bool { return atCut(s) && with("0", "1")(s) }
		// They are a shard, so that no other file's crash hides how their process ends.
		w.shardSize, facts.broken, facts.failing = 2, append(facts.broken, ""), true
	}
	return w, facts
}

// misremember gives the brief memories that have nothing to do with the world.
func misremember(w *world, dice *rand.Rand) {
	w.brief.Flaked, w.brief.PassedLast = map[TestID]bool{}, map[artifacts.FileID]bool{}
	for _, path := range slices.Sorted(maps.Keys(w.files)) {
		w.brief.PassedLast[id(path)] = dice.IntN(2) == 0
		for _, test := range []string{wholeFile, "t0", "t1", "t2", "t3"} {
			w.brief.Flaked[TestID{id(path), test}] = dice.IntN(2) == 0
		}
	}
}

func TestSimulatedWorlds(t *testing.T) {
	worlds := uint64(10_000)
	if testing.Short() {
		worlds /= 10
	}
	outcomes := map[string]int{}
	for seed := uint64(1); seed <= worlds; seed++ {
		w, facts := generate(seed)
		v := w.run(t)
		broken, exact := len(facts.broken) > 0, !facts.chancy && !facts.lossy
		outcomes[fmt.Sprintf("broken=%v %s", broken, v.Outcome)]++
		missed := slices.ContainsFunc(facts.broken, func(path string) bool {
			return !slices.ContainsFunc(v.Introduced, func(f artifacts.Finding) bool { return f.File == path })
		})
		switch {
		case broken && v.Outcome == artifacts.OutcomeOK:
			t.Errorf("seed %d: a false green over %v: %s", seed, facts.broken, summary(v))
		case !broken && !facts.chancy && v.Outcome == artifacts.OutcomeRegression:
			t.Errorf("seed %d: a false alarm: %s", seed, summary(v))
		case exact && missed:
			t.Errorf("seed %d: not all of %v are named: %s", seed, facts.broken, summary(v))
		case !facts.failing && !facts.lossy && (summary(v) != "ok" || w.rechecks() > 0):
			t.Errorf("seed %d: a green world got %s after %d rechecks", seed, summary(v), w.rechecks())
		}
	}
	t.Log(outcomes)
}

var flakeWorlds = flag.Int("flake-worlds", 200, "how many worlds TestFlakeRates tries for each figure")

// TestFlakeRates prints the table of docs/verdict.md, and keeps its figures from drifting.
func TestFlakeRates(t *testing.T) {
	worlds := *flakeWorlds
	for _, c := range []struct {
		base, cut   float64
		least, most float64
	}{
		{0.1, 0.1, 0, 2}, {0.3, 0.3, 0, 7}, {0.5, 0.5, 0, 9},
		{0, 0.1, 0, 10}, {0, 0.3, 5, 30}, {0, 0.5, 25, 58},
		{0, 1, 100, 100}, {0.1, 1, 99, 100}, {0.3, 1, 98, 100}, {0.5, 1, 94, 100},
	} {
		row := fmt.Sprintf("base %3.0f%%, cut %3.0f%%:", 100*c.base, 100*c.cut)
		for _, before := range []bool{false, true} {
			alarms, rechecks := 0, 0
			for seed := range uint64(worlds) {
				failure := failWith("flake")
				if c.cut == 1 {
					failure = fail
				}
				w := newWorld(project{"b": {pass}, "a": {sides(when(chance(c.cut), failure, pass), when(chance(c.base), failWith("flake"), pass))}})
				if w.seed = seed + 1; before {
					flaked(w)
				}
				if w.start(); w.drive(t).Outcome == artifacts.OutcomeRegression {
					alarms++
				}
				rechecks += w.rechecks()
			}
			rate := 100 * float64(alarms) / float64(worlds)
			if row += fmt.Sprintf("  flaked before %-5v %5.1f%% in %4.1f rechecks", before, rate, float64(rechecks)/float64(worlds)); rate < c.least || rate > c.most {
				t.Errorf("%s is outside %v%% to %v%%", row, c.least, c.most)
			}
		}
		t.Log(row)
	}
}
