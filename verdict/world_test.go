package verdict

import (
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"shardgate/artifacts"
)

const (
	cut, base = "cut", "base"
	suiteName = "s"
)

var linux = artifacts.Environment{OS: "linux", Arch: "amd64", Runner: "fake 1"}

// scene is what a fake test can see of the process that runs it.
type scene struct {
	artifacts.Attempt
	// turn counts the runs of this file at this commit, from 0.
	turn int
	dice *rand.Rand
}

// behaviour gives a test's result. Its name is filled in, unless it gives one.
type behaviour func(scene) artifacts.Test

func pass(scene) artifacts.Test { return artifacts.Test{Status: artifacts.Passed} }
func skip(scene) artifacts.Test { return artifacts.Test{Status: artifacts.Skipped} }
func gone(scene) artifacts.Test { return artifacts.Test{} }

var fail = failWith("boom")

func failWith(message string) behaviour {
	return func(scene) artifacts.Test { return artifacts.Test{Status: artifacts.Failed, Message: message} }
}

func timeOut(scene) artifacts.Test {
	return artifacts.Test{Status: artifacts.Failed, Message: "timed out", Contended: true}
}

func race(scene) artifacts.Test {
	return artifacts.Test{Status: artifacts.Failed, Message: "DATA RACE", Race: true}
}

const dies = "dies:"

// die ends the file with a fault, in place of a result.
func die(reason artifacts.Reason) behaviour {
	return func(scene) artifacts.Test { return artifacts.Test{Message: dies + string(reason)} }
}

func when(holds func(scene) bool, then, otherwise behaviour) behaviour {
	return func(s scene) artifacts.Test {
		if holds(s) {
			return then(s)
		}
		return otherwise(s)
	}
}

func atCut(s scene) bool   { return s.Commit == cut }
func inSweep(s scene) bool { return s.Purpose == artifacts.PurposeSweep }
func busy(s scene) bool    { return !s.Quiet }

func on(host string) func(scene) bool { return func(s scene) bool { return s.Host == host } }
func chance(p float64) func(scene) bool {
	return func(s scene) bool { return s.dice.Float64() < p }
}

func with(paths ...string) func(scene) bool {
	return func(s scene) bool {
		return !slices.ContainsFunc(paths, func(path string) bool { return !slices.Contains(s.Files, path) })
	}
}

func sides(atTheCut, atTheBase behaviour) behaviour { return when(atCut, atTheCut, atTheBase) }

// turns goes round a list, one step for each run.
func turns(list ...behaviour) behaviour {
	return func(s scene) artifacts.Test { return list[s.turn%len(list)](s) }
}

// project gives each file's tests, which are named t0, t1 and so on.
type project map[string][]behaviour

// world is a fake pool and its driver, over a project whose truth is known.
type world struct {
	brief Brief
	files project
	hosts []string
	envs  map[string]artifacts.Environment
	// onlyAt names the one commit that lists a file.
	onlyAt    map[string]string
	shardSize int
	seconds   float64
	suspects  bool
	// stray says that a process fails with no file to blame, and refuse gives a request up.
	stray  func(scene) bool
	refuse func(artifacts.Request, *rand.Rand) artifacts.Reason
	// seed 0 answers requests in the order asked.
	seed uint64

	judge    *Judge
	order    *rand.Rand
	queue    []artifacts.Request
	asked    []artifacts.Request
	attempts []artifacts.Attempt
	turns    map[string]int
	shards   int
}

func newWorld(files project) *world {
	return &world{
		brief: Brief{Cut: cut, Base: base, Suites: []string{suiteName}}, files: files,
		hosts: []string{"h1", "h2", "h3"}, shardSize: 100, onlyAt: map[string]string{}, turns: map[string]int{},
	}
}

func (w *world) lists(commit, path string) bool {
	return w.files[path] != nil && (w.onlyAt[path] == "" || w.onlyAt[path] == commit)
}

func (w *world) env(host string) artifacts.Environment {
	if env, ok := w.envs[host]; ok {
		return env
	}
	return linux
}

func (w *world) start() { w.judge, w.order = New(w.brief), rand.New(rand.NewPCG(w.seed, 1)) }

// run drives a judge to its verdict, and checks that the same attempts in another order give the same.
func (w *world) run(t testing.TB) artifacts.Verdict {
	t.Helper()
	w.start()
	v := w.drive(t)
	again := New(w.brief)
	for _, i := range w.order.Perm(len(w.attempts)) {
		again.Add(w.attempts[i])
		if i%3 == 0 {
			again.Wants()
		}
	}
	if other := again.Verdict(); !reflect.DeepEqual(v, other) {
		t.Fatalf("seed %d: the order of arrival changed the verdict:\n%s", w.seed, cmp.Diff(v, other))
	}
	if !again.Done() {
		t.Fatalf("seed %d: a resumed judge wants more: %+v", w.seed, again.Wants())
	}
	return v
}

func (w *world) drive(t testing.TB) artifacts.Verdict {
	t.Helper()
	for confirmed := []artifacts.Finding(nil); ; {
		w.listen(t)
		now := w.judge.Introduced()
		for _, old := range confirmed {
			if !slices.ContainsFunc(now, func(f artifacts.Finding) bool { return f.File == old.File && f.Test == old.Test }) {
				t.Fatalf("seed %d: a confirmed finding was cleared: %+v\n%+v", w.seed, old, w.attempts[len(w.attempts)-1])
			}
		}
		unheard := slices.ContainsFunc(w.queue, func(r artifacts.Request) bool { return r.Shard != "" })
		if confirmed = now; w.judge.Done() && !unheard {
			return w.judge.Verdict()
		}
		if len(w.queue) == 0 || len(w.attempts) > 5000 {
			t.Fatalf("seed %d: not done after %d attempts, with %d requests open", w.seed, len(w.attempts), len(w.queue))
		}
		w.step()
	}
}

func (w *world) listen(t testing.TB) {
	wants := w.judge.Wants()
	for _, request := range wants.Ask {
		same := func(r artifacts.Request) bool { return r.Key == request.Key }
		answers := func(a artifacts.Attempt) bool { return a.Request == request.Key && a.Purpose != artifacts.PurposeSweep }
		if slices.ContainsFunc(w.queue, same) || slices.ContainsFunc(w.attempts, answers) {
			t.Fatalf("seed %d: asked twice for %+v", w.seed, request)
		}
		w.asked = append(w.asked, request)
		if request.Purpose != artifacts.PurposeSweep {
			w.queue = append(w.queue, request)
			continue
		}
		for files := range slices.Chunk(request.Files, w.shardSize) {
			request.Files = files
			w.queue = append(w.queue, request)
		}
	}
	w.queue = slices.DeleteFunc(w.queue, func(r artifacts.Request) bool { return slices.Contains(wants.Withdraw, r.Key) })
}

// step answers one request. With suspects, a sweep's failures are told of before its result.
func (w *world) step() {
	at := 0
	if w.seed != 0 {
		at = w.order.IntN(len(w.queue))
	}
	request := w.queue[at]
	w.queue = slices.Delete(w.queue, at, at+1)
	if request.Shard != "" {
		w.judge.Add(w.attempts[slices.IndexFunc(w.attempts, func(a artifacts.Attempt) bool { return a.ID == request.Shard })])
		return
	}
	a := w.answer(request)
	if !w.suspects || a.Purpose != artifacts.PurposeSweep {
		w.judge.Add(a)
		return
	}
	for _, result := range a.Results {
		if result.Failing() {
			w.judge.Suspect(artifacts.Suspect{FileID: id(result.Path), Attempt: a.ID, Host: a.Host, Env: a.Env})
		}
	}
	w.queue = append(w.queue, artifacts.Request{Shard: a.ID})
}

func (w *world) place(r artifacts.Request, dice *rand.Rand) string {
	if r.Host != "" {
		return r.Host
	}
	if r.Purpose == artifacts.PurposeSweep {
		w.shards++
		return w.hosts[(w.shards-1)%len(w.hosts)]
	}
	fit := slices.DeleteFunc(slices.Clone(w.hosts), func(host string) bool {
		return r.Env != artifacts.Environment{} && !r.Env.Matches(w.env(host))
	})
	for _, host := range r.Avoid {
		if len(fit) > 1 {
			fit = slices.DeleteFunc(fit, func(other string) bool { return other == host })
		}
	}
	if w.seed == 0 {
		return fit[0]
	}
	return fit[dice.IntN(len(fit))]
}

func (w *world) answer(r artifacts.Request) artifacts.Attempt {
	hash := fnv.New64()
	hash.Write(fmt.Append(nil, r.Key, r.Files, r.Host))
	dice := rand.New(rand.NewPCG(w.seed, hash.Sum64()))
	a := artifacts.Attempt{
		ID: fmt.Sprint("a", len(w.attempts)+1), Request: r.Key, Purpose: r.Purpose, Suite: r.Suite, Commit: r.Commit,
		Host: w.place(r, dice), Quiet: r.Quiet, Files: r.Files, Final: r.Purpose != artifacts.PurposeSweep,
	}
	var reason artifacts.Reason
	if w.refuse != nil {
		reason = w.refuse(r, dice)
	}
	switch {
	case reason != "":
		a.Ending, a.GaveUp = artifacts.EndGaveUp, &artifacts.GaveUp{Trouble: artifacts.Trouble{Reason: reason, Message: "refused"}, Files: r.Files}
	case r.Purpose == artifacts.PurposeList:
		a.Env = w.env(a.Host)
		a.Listed = slices.DeleteFunc(append([]string{}, slices.Sorted(maps.Keys(w.files))...), func(path string) bool { return !w.lists(r.Commit, path) })
	default:
		w.measure(&a, r, dice)
	}
	w.attempts = append(w.attempts, a)
	return a
}

func (w *world) measure(a *artifacts.Attempt, r artifacts.Request, dice *rand.Rand) {
	a.Env, a.Ending = w.env(a.Host), artifacts.EndComplete
	requeue := func(files []string) {
		if r.Files = files; r.Purpose == artifacts.PurposeSweep && len(files) > 0 {
			w.queue = append(w.queue, r)
		}
	}
	for i, path := range a.Files {
		result := w.runFile(scene{Attempt: *a, turn: w.turns[a.Commit+path], dice: dice}, path)
		w.turns[a.Commit+path]++
		if a.Results = append(a.Results, result); result.Fault != "" && result.Fault != artifacts.ReasonLoadError {
			a.Ending = artifacts.EndDied
			requeue(a.Files[i+1:])
			return
		}
	}
	if w.stray == nil || !w.stray(scene{Attempt: *a, dice: dice}) {
		return
	}
	if len(a.Files) == 1 {
		a.Results[0].Fault, a.Results[0].Message = artifacts.ReasonExitCode, "exit 3"
		return
	}
	if a.Stray = (&artifacts.Trouble{Reason: artifacts.ReasonExitCode, Message: "exit 3"}); r.Purpose == artifacts.PurposeSweep {
		a.Results = slices.DeleteFunc(a.Results, func(r artifacts.FileResult) bool { return r.Fault == "" })
		left := slices.DeleteFunc(slices.Clone(a.Files), func(path string) bool {
			return slices.ContainsFunc(a.Results, func(r artifacts.FileResult) bool { return r.Path == path })
		})
		requeue(left[:len(left)/2])
		requeue(left[len(left)/2:])
	}
}

func (w *world) runFile(s scene, path string) artifacts.FileResult {
	result := artifacts.FileResult{Path: path, Seconds: w.seconds}
	for i, behave := range w.files[path] {
		test := behave(s)
		if reason, died := strings.CutPrefix(test.Message, dies); died {
			result.Fault, result.Message = artifacts.Reason(reason), "it died"
			break
		}
		if test.Name == "" {
			test.Name = fmt.Sprint("t", i)
		}
		if test.Status != artifacts.Absent {
			result.Tests = append(result.Tests, test)
		}
	}
	return result
}

// reroute sweeps files once more, on a host, and drives the judge on.
func (w *world) reroute(t testing.TB, host string, files ...string) artifacts.Verdict {
	w.judge.Add(w.answer(artifacts.Request{
		Key: "reroute", Purpose: artifacts.PurposeSweep, Suite: suiteName, Commit: cut, Host: host, Files: files,
	}))
	return w.drive(t)
}

// remember gives the brief the base's full results, as the files behave in s.
func (w *world) remember(files project) {
	past := newWorld(files)
	w.brief.Baseline = Baseline{Files: map[artifacts.FileID]Measured{}, Full: map[string]bool{suiteName: true}}
	for path := range files {
		if w.onlyAt[path] != cut {
			s := scene{Attempt: artifacts.Attempt{Commit: base, Quiet: true}, dice: rand.New(rand.NewPCG(w.seed, 2))}
			w.brief.Baseline.Files[id(path)] = Measured{Env: linux, Result: past.runFile(s, path)}
		}
	}
}

// rechecks counts the processes that ran beside the sweep and the listings.
func (w *world) rechecks() int {
	n := 0
	for _, a := range w.attempts {
		if a.Purpose != artifacts.PurposeSweep && a.Purpose != artifacts.PurposeList {
			n++
		}
	}
	return n
}

func id(path string) artifacts.FileID { return artifacts.FileID{Suite: suiteName, Path: path} }

// summary is a verdict in one line, such as "regression; introduced a t0 failed".
func summary(v artifacts.Verdict) string {
	parts := []string{string(v.Outcome)}
	for _, list := range []struct {
		name     string
		findings []artifacts.Finding
	}{
		{"introduced", v.Introduced}, {"preexisting", v.Preexisting}, {"flaky", v.Flaky}, {"known", v.Known},
		{"fixed", v.Fixed}, {"removed", v.Removed}, {"unmeasured", v.Unmeasured},
	} {
		for _, f := range list.findings {
			words := []string{list.name, f.File, f.Test, string(f.Reason), f.Polluter}
			if f.Differs {
				words = append(words, "differs")
			}
			if f.Why == "" {
				words = append(words, "WITHOUT A WHY")
			}
			parts = append(parts, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
		}
	}
	return strings.Join(parts, "; ")
}
