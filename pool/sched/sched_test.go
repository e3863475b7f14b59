package sched_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"shardgate/artifacts"
	"shardgate/pool/health"
	"shardgate/pool/sched"
)

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

// The first host is always sound, so whatever the others do, every file that can run must be measured.
func TestEveryFileGetsItsTrueResultOnce(t *testing.T) {
	for seed := range 400 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng := seeded(seed)
			w := newWorld(t, 1+rng.IntN(5), 1+rng.IntN(4))
			w.config.Hosts[0].Tags, w.config.Eager = []string{"gpu"}, rng.IntN(4) == 0
			files := w.addFiles(rng, 1+rng.IntN(80))
			cold := rng.IntN(3) == 0
			w.cores, w.overhead = rng.IntN(4), float64(seed%5/4*10)
			for _, path := range files {
				w.edit(path, func(f *truth) {
					if cold {
						f.Seconds = 0
					}
					switch rng.IntN(70) {
					case 0:
						f.fault = "crash"
					case 1:
						f.fault = "stray"
					case 2:
						f.fault = "hungry"
					case 3:
						f.Alone = true
					case 20, 21, 22:
						f.Together = true
					case 4:
						f.Exclusive = true
					case 5:
						f.Needs = "gpu"
					case 6:
						f.takes = 30
					case 7:
						f.First = true
					case 8:
						f.Split, f.takes, f.Seconds = true, 40, 40
					}
				})
			}
			w.sweep(files)
			for _, host := range w.config.Hosts[1:] {
				switch rng.IntN(8) {
				case 0:
					w.dead[host.Name] = true
				case 1:
					w.noSetup[host.Name] = true
				case 2:
					w.noRunner[host.Name] = true
				case 3, 4:
					w.after(1+5*rng.Float64(), func() {
						w.lose(host.Name)
						w.after(10*rng.Float64(), func() { w.up(host.Name) })
					})
				}
			}
			for i := range rng.IntN(6) {
				request := artifacts.Request{Key: fmt.Sprint("pair", i), Commit: "base", Files: []string{files[rng.IntN(len(files))]}, Quiet: i == 3}
				if w.files[request.Files[0]].Split {
					continue
				}
				// A pair is asked for once its file has been seen to run.
				var ask func()
				ask = func() {
					if w.answers[request.Files[0]] == 0 {
						w.after(0.05, ask)
						return
					}
					w.open--
					w.ask(request)
				}
				w.open++
				ask()
			}
			w.after(3, func() { w.s.Reroute("s1", "") })
			w.play()
			for _, path := range files {
				a, result := w.fate(path)
				if fault := w.files[path].fault; a.GaveUp != nil || (result.Fault != "") != (fault == "crash" || fault == "stray") {
					t.Fatalf("%s (%q) ended as %+v, %+v", path, fault, result, a.GaveUp)
				}
			}
		})
	}
}

func TestWhatNoHostCouldEverRunIsGivenUpAtOnce(t *testing.T) {
	for name, test := range map[string]struct {
		spoil  func(*world)
		reason artifacts.Reason
		says   string
	}{
		"needs":       {func(w *world) { w.edit("f00000", func(f *truth) { f.Needs = "darwin" }) }, artifacts.ReasonNoHost, "no host is darwin"},
		"unreachable": {func(w *world) { w.dead["h1"], w.dead["h2"] = true, true }, artifacts.ReasonNoHost, "h2 is gone"},
		"setup":       {func(w *world) { w.noSetup["h1"], w.noSetup["h2"] = true, true }, artifacts.ReasonSetup, "make failed"},
		"runner":      {func(w *world) { w.noRunner["h1"], w.noRunner["h2"] = true, true }, artifacts.ReasonNoResult, "no runner"},
		"latched": {func(w *world) {
			for i := range w.config.Hosts {
				w.config.Hosts[i].Record.Breaker = artifacts.Breaker{Failures: 8, Latched: true, Fault: &artifacts.Fault{}}
			}
		}, artifacts.ReasonNoHost, "hosts reset h1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2, 2)
			files := w.addFiles(seeded(1), 4)
			test.spoil(w)
			w.sweep(files)
			took := w.play()
			if a, _ := w.fate(files[0]); a.GaveUp == nil || a.GaveUp.Reason != test.reason || !strings.Contains(a.GaveUp.Message, test.says) || took > 10 {
				t.Errorf("after %.0f s: %+v", took, a.GaveUp)
			}
			if name == "setup" && w.records["h1"].Breaker.Failures > 0 {
				t.Error("a commit's broken setup was held against a host")
			}
		})
	}
}

func TestWorkWaitsTenMinutesForALostHost(t *testing.T) {
	w := newWorld(t, 1, 2)
	files := w.addFiles(seeded(1), 50)
	w.sweep(files)
	w.after(1, func() { w.lose("h1") })
	took := w.play()
	if a, _ := w.fate(files[0]); a.GaveUp == nil || a.GaveUp.Reason != artifacts.ReasonHostLost || took < 600 || took > 610 {
		t.Errorf("after %.0f s: %+v", took, a.GaveUp)
	}
}

func TestALinkThatIsDownAtTheStartGetsTwentySeconds(t *testing.T) {
	for returns, isGivenUp := range map[float64]bool{15: false, 25: true} {
		w := newWorld(t, 2, 2)
		w.dead["h1"], w.dead["h2"], w.loss = true, true, artifacts.FaultLink
		files := w.addFiles(seeded(1), 4)
		w.sweep(files)
		w.after(returns, func() { w.up("h1") })
		took := w.play()
		if a, _ := w.fate(files[0]); (a.GaveUp != nil) != isGivenUp {
			t.Errorf("with the link back after %.0f s, the run took %.0f s: %+v", returns, took, a.GaveUp)
		}
	}
}

func TestAFileThatSilencesTheRunnerDoesNotTakeOthersWithIt(t *testing.T) {
	w := newWorld(t, 2, 2)
	files := w.addFiles(seeded(1), 60)
	w.edit(files[7], func(f *truth) { f.fault = "mute" })
	w.sweep(files)
	w.play()
	for _, path := range files {
		if a, _ := w.fate(path); (a.GaveUp != nil) != (path == files[7]) {
			t.Errorf("%s: %+v", path, a.GaveUp)
		}
	}
}

func TestOnlyTheHostAtFaultHasItsBreakerOpened(t *testing.T) {
	w := newWorld(t, 4, 2)
	w.dead["h2"], w.noSetup["h3"], w.noRunner["h4"] = true, true, true
	w.sweep(w.addFiles(seeded(1), 60))
	w.play()
	for name, want := range map[string]artifacts.FaultKind{"h1": "", "h2": artifacts.FaultUnreachable, "h3": artifacts.FaultSetup, "h4": artifacts.FaultMissingTool} {
		var got artifacts.FaultKind
		if fault := w.records[name].Breaker.Fault; fault != nil {
			got = fault.Kind
		}
		if got != want {
			t.Errorf("%s: breaker %q, want %q", name, got, want)
		}
	}
}

func TestACommitThatCannotBeSetUpTakesNoMoreRoundsOnMoreHosts(t *testing.T) {
	givenUpAfter := func(hosts int) float64 {
		w := newWorld(t, hosts, 2)
		for _, host := range w.config.Hosts {
			w.noSetup[host.Name] = true
		}
		files := w.addFiles(seeded(1), 1)
		w.sweep(files)
		w.ask(artifacts.Request{Key: "pair", Commit: "base", Files: files})
		return w.play()
	}
	if few, many := givenUpAfter(1), givenUpAfter(50); many != few {
		t.Errorf("%.1f simulated seconds on 50 hosts, and %.1f on 1", many, few)
	}
}

func TestOneHostRetriesASetupThatWorksNowhere(t *testing.T) {
	for failures, wantTries := range map[int]int{4: 8, 99: 5} {
		w, tries := newWorld(t, 4, 2), 0
		w.setUp = func(sched.Preparation) *artifacts.Fault {
			if tries++; tries > failures {
				return nil
			}
			return &artifacts.Fault{Kind: artifacts.FaultSetup}
		}
		w.sweep(w.addFiles(seeded(1), 40))
		w.play()
		gaveUp := slices.ContainsFunc(w.attempts, func(a artifacts.Attempt) bool { return a.GaveUp != nil && a.GaveUp.Reason == artifacts.ReasonSetup })
		if tries != wantTries || gaveUp != (failures >= tries) {
			t.Errorf("with %d failures: %d tries, gave up: %v", failures, tries, gaveUp)
		}
	}
}

func TestPinnedWorkSharesTheRetryOfASetup(t *testing.T) {
	w, tries := newWorld(t, 3, 2), 0
	w.setUp = func(p sched.Preparation) *artifacts.Fault {
		if p.Tree.Commit != "base" {
			return nil
		}
		tries++
		return &artifacts.Fault{Kind: artifacts.FaultSetup}
	}
	files := w.addFiles(seeded(1), 3)
	w.sweep(files)
	for i, host := range w.config.Hosts {
		w.ask(artifacts.Request{Key: host.Name, Commit: "base", Host: host.Name, Files: files[i : i+1]})
	}
	w.play()
	failed := slices.DeleteFunc(w.attempts, func(a artifacts.Attempt) bool { return a.GaveUp == nil || a.GaveUp.Reason != artifacts.ReasonSetup })
	if tries != 4 || len(failed) != 3 {
		t.Errorf("%d tries, and %+v", tries, failed)
	}
}

func TestOneFailedSetupIsNotFinal(t *testing.T) {
	// The first host to try never succeeds, and the second fails once. After two failed setups, it takes a third host's success.
	for kind, hosts := range map[artifacts.FaultKind]int{artifacts.FaultMissingTool: 2, artifacts.FaultSetup: 3} {
		w := newWorld(t, hosts, 2)
		var order []string
		w.setUp = func(p sched.Preparation) *artifacts.Fault {
			if p.Tree.Commit != "base" {
				return nil
			}
			isFirstTry := !slices.Contains(order, p.Host)
			if isFirstTry {
				order = append(order, p.Host)
			}
			if p.Host == order[0] {
				return &artifacts.Fault{Kind: kind}
			} else if p.Host == order[1] && isFirstTry {
				return &artifacts.Fault{Kind: artifacts.FaultSetup}
			}
			return nil
		}
		files := w.addFiles(seeded(1), 1)
		w.sweep(files)
		w.ask(artifacts.Request{Key: "pair", Commit: "base", Files: files})
		w.play()
		if len(order) != hosts || slices.ContainsFunc(w.attempts, func(a artifacts.Attempt) bool { return a.GaveUp != nil }) {
			t.Errorf("%s: tried on %q, with %+v", kind, order, w.attempts)
		}
	}
}

func TestAnOpenBreakerIsProbedOnlyWhenNothingElseCanWork(t *testing.T) {
	for hosts, wantUsed := range map[int]bool{1: true, 2: false} {
		w := newWorld(t, hosts, 2)
		w.config.Hosts[0].Record.Breaker = health.Trip(artifacts.Breaker{}, &artifacts.Fault{Kind: artifacts.FaultAuth}, "", w.now)
		w.sweep(w.addFiles(seeded(1), 10))
		w.play()
		used := slices.ContainsFunc(w.attempts, func(a artifacts.Attempt) bool { return a.Host == "h1" })
		if used != wantUsed || used && w.records["h1"].Breaker.Failures > 0 {
			t.Errorf("with %d hosts: used %v, %+v", hosts, used, w.records["h1"])
		}
	}
}

func TestABusyHostIsPassedOverButABusyPoolWorksOn(t *testing.T) {
	for hosts, wantUsed := range map[int]bool{1: true, 2: false} {
		w := newWorld(t, hosts, 4)
		w.config.Hosts[0].MaxLoad = 0.85
		w.start()
		for range 3 {
			w.s.Vitals("h1", health.Vitals{LoadAverage: 9, Running: 9, FreeMemory: 1 << 33}, w.now)
		}
		w.sweep(w.addFiles(seeded(1), 20))
		w.play()
		used := slices.ContainsFunc(w.attempts, func(a artifacts.Attempt) bool { return a.Host == "h1" })
		if used != wantUsed || slices.ContainsFunc(w.attempts, func(a artifacts.Attempt) bool { return a.Host == "h1" && a.Slot > 1 }) {
			t.Errorf("with %d hosts: %+v", hosts, w.attempts)
		}
	}
}

func TestAHeldHostNamesItsBusiestProgramsAgain(t *testing.T) {
	w := newWorld(t, 1, 4)
	w.config.Hosts[0].MaxLoad = 0.85
	w.start()
	w.up("h1")
	var answers []string
	var warnings []artifacts.Event
	for second := range 60 {
		now := w.now.Add(time.Duration(second) * time.Second)
		w.s.Vitals("h1", health.Vitals{LoadAverage: 9, Running: 9, FreeMemory: 1 << 33}, now)
		if len(w.s.Next(now).AskTopUsers) > 0 {
			answers = append(answers, fmt.Sprint("program ", second))
			w.s.TopUsers("h1", answers[len(answers)-1])
			warnings = append(warnings, w.s.Next(now).Events...)
		}
	}
	if said := w.s.Snapshot(w.now.Add(time.Minute)).Hosts[0].Detail; len(answers) != 2 || !strings.Contains(said, answers[1]) {
		t.Errorf("after %q it says %q", answers, said)
	}
	if len(warnings) != 1 || strings.Contains(warnings[0].Text, "program") || !strings.Contains(warnings[0].Private, answers[0]) {
		t.Errorf("the verdict would get %+v", warnings)
	}
}

func TestAStuckFileIsSuspectedAndItsFollowersMove(t *testing.T) {
	w := newWorld(t, 2, 2)
	files := w.addFiles(seeded(1), 40)
	w.edit(files[0], func(f *truth) { f.takes, f.Seconds, f.First = 60, 0.1, true })
	w.sweep(files)
	w.play()
	last := w.attempts[len(w.attempts)-1]
	if len(w.suspects) != 1 || w.suspects[0].Path != files[0] || !w.suspects[0].Overdue || len(last.Results) != 1 || last.Ending != artifacts.EndYielded {
		t.Errorf("suspects %+v, last %+v", w.suspects, last)
	}
}

func TestRunnersStartInTurnOnlyOnFewerCoresThanSlots(t *testing.T) {
	for cores, wantAtOnce := range map[int]int{2: 2, 24: 24} {
		w := newWorld(t, 12, 2)
		w.cores = cores
		w.start()
		w.s.Submit(artifacts.Request{Key: "none", Purpose: artifacts.PurposeSweep, Suite: "s", Commit: "cut"}, w.now)
		w.open++
		w.after(1, func() {
			w.open--
			w.sweep(w.addFiles(seeded(1), 2000))
		})
		w.play()
		var atOnce, early int
		for _, a := range w.attempts {
			if since := a.Started.Sub(w.began); since < 5*time.Second {
				if early++; since == time.Second {
					atOnce++
				}
			}
		}
		if atOnce != wantAtOnce || early != 24 {
			t.Errorf("on %d cores, %d shards started at once and %d in the first round; want %d and 24", cores, atOnce, early, wantAtOnce)
		}
	}
}

func TestAPairThatStartsBeforeItsFileIsKnownToBeHungryIsTriedAgain(t *testing.T) {
	w := newWorld(t, 2, 2)
	files := w.addFiles(seeded(1), 1)
	w.edit(files[0], func(f *truth) { f.fault = "hungry" })
	w.sweep(files)
	w.ask(artifacts.Request{Key: "pair", Commit: "cut", Files: files})
	w.play()
	for _, a := range w.attempts {
		if len(a.Results) > 0 && a.Results[0].Fault != "" {
			t.Errorf("%s stands as %s", a.ID, a.Results[0].Fault)
		}
	}
}

func TestAPodHandsInItsResultsEveryFewMinutes(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.config.Hosts[0].Elastic = true
	w.sweep(w.addFiles(seeded(1), 2000))
	if took := w.play(); took < 600 {
		t.Fatalf("the sweep took only %.0f s", took)
	}
	for _, a := range w.attempts {
		if took := a.Ended.Sub(a.Started).Seconds(); took > 135 {
			t.Errorf("%s kept its results for %.0f s", a.ID, took)
		}
	}
}

func TestASplitFileHasOneWholeResult(t *testing.T) {
	w := newWorld(t, 2, 2)
	files := w.addFiles(seeded(1), 3)
	w.edit(files[0], func(f *truth) { f.takes, f.Seconds, f.Split = 100, 100, true })
	w.sweep(files)
	w.play()
	if _, result := w.fate(files[0]); len(result.Tests) != 4 || result.Seconds != 100 {
		t.Errorf("got %+v", result)
	}
}

func TestAResumedSweepRepeatsNothing(t *testing.T) {
	w := newWorld(t, 2, 2)
	files := w.addFiles(seeded(1), 10)
	attempt := artifacts.Attempt{Request: "sweep", Purpose: artifacts.PurposeSweep, Suite: "s", Commit: "cut", Host: "h1", Slot: 1}
	done, left := attempt, attempt
	done.ID, done.Shard, done.Files, done.Results = "a4", "s4", files[:1], []artifacts.FileResult{{Path: files[0]}}
	left.ID, left.Shard, left.Files = "a7", "s6", files[1:3]
	w.start()
	w.s.Resume([]artifacts.Attempt{done}, []artifacts.Attempt{left}, nil)
	w.sweep(files)
	w.open--
	w.play()
	for _, a := range w.attempts {
		if a.ID != "a7" && (slices.ContainsFunc(a.Files, func(f string) bool { return f < files[3] }) || len(a.ID) == 2 && a.ID < "a8") {
			t.Errorf("repeated a file or a name: %+v", a)
		}
	}
}

func TestWithoutTimingsTheTimeLeftGoesByThePace(t *testing.T) {
	w := newWorld(t, 1, 2)
	files := w.addFiles(seeded(1), 8)
	for _, path := range files {
		w.edit(path, func(f *truth) { f.takes, f.Seconds = 20, 0 })
	}
	w.sweep(files)
	var early, later float64
	w.after(15, func() { early = w.s.Snapshot(w.now).SecondsLeft })
	w.after(45, func() { later = w.s.Snapshot(w.now).SecondsLeft })
	if left := w.play() - 45; early != 0 || later < left/1.5 || later > left*1.5 {
		t.Errorf("it said %.0f s before any file had ended, and %.0f s with %.0f s left", early, later, left)
	}
}

// BenchmarkSweep reports how far above the floor a sweep ends, and what scheduling it costs.
func BenchmarkSweep(b *testing.B) {
	for _, size := range []struct{ hosts, slots, files int }{{4, 2, 240}, {12, 2, 240}, {16, 64, 30_000}, {157, 64, 300_000}} {
		for _, cold := range []bool{false, true} {
			b.Run(fmt.Sprintf("slots=%d/files=%d/cold=%v", size.hosts*size.slots, size.files, cold), func(b *testing.B) {
				var ratio, shards float64
				for seed := range b.N {
					w := newWorld(b, size.hosts, size.slots)
					files := w.addFiles(seeded(seed), size.files)
					var total, longest float64
					for _, path := range files {
						total, longest = total+w.files[path].takes, max(longest, w.files[path].takes)
						if cold {
							w.edit(path, func(f *truth) { f.Seconds = 0 })
						}
					}
					w.sweep(files)
					ratio += w.play() / max(longest, total/float64(size.hosts*size.slots))
					shards += float64(len(w.attempts))
				}
				b.ReportMetric(ratio/float64(b.N), "x-floor")
				b.ReportMetric(shards/float64(b.N), "shards")
			})
		}
	}
}
