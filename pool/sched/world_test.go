package sched_test

import (
	"cmp"
	"container/heap"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"shardgate/artifacts"
	"shardgate/pool/health"
	"shardgate/pool/sched"
)

const startSeconds = 0.3

// truth is how a file really behaves.
type truth struct {
	sched.File
	takes float64
	// fault is "", "crash", "stray" (no file can be blamed), "hungry" (needs a host to itself) or "mute".
	fault string
}

type event struct {
	at    time.Time
	order int
	do    func()
}

type agenda []event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a agenda) Less(i, j int) bool {
	return a[i].at.Before(a[j].at) || a[i].at.Equal(a[j].at) && a[i].order < a[j].order
}
func (a *agenda) Push(x any) { *a = append(*a, x.(event)) }
func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

type process struct {
	sched.Launch
	// heed tells that the running file is the last.
	heed        func()
	yield, over bool
}

// world plays the hosts' part, and checks what must hold at every launch.
type world struct {
	t      testing.TB
	config sched.Config
	s      *sched.Scheduler
	began  time.Time
	now    time.Time
	agenda agenda
	order  int

	files map[string]truth
	// cores is how many all the hosts share, or 0 if they do not say.
	cores int
	// overhead is what each process takes beyond the runner's usual start.
	overhead float64
	// Hosts that never answer, whose setup fails, or that lack the runner.
	dead, noSetup, noRunner map[string]bool
	down                    map[string]bool
	// loss is how a host is lost, if not by its own fault.
	loss artifacts.FaultKind

	setUp    func(sched.Preparation) *artifacts.Fault
	live     map[string]*process
	onHost   map[string]map[int]*process
	inFile   map[[2]string]string
	attempts []artifacts.Attempt
	suspects []artifacts.Suspect
	records  map[string]artifacts.HostRecord
	answers  map[string]int
	open     int
}

func newWorld(t testing.TB, hosts, slots int) *world {
	w := &world{
		t: t, began: time.Unix(1e9, 0), files: map[string]truth{}, dead: map[string]bool{}, noSetup: map[string]bool{}, noRunner: map[string]bool{},
		down: map[string]bool{}, live: map[string]*process{}, onHost: map[string]map[int]*process{}, inFile: map[[2]string]string{},
		records: map[string]artifacts.HostRecord{}, answers: map[string]int{},
	}
	w.now = w.began
	w.config.Suites = map[string]sched.SuiteSpec{"s": {StartSeconds: startSeconds, Yields: true, Splits: true}}
	w.config.Describe = func(id artifacts.FileID) sched.File { return w.files[id.Path].File }
	for i := range hosts {
		name := fmt.Sprint("h", i+1)
		w.config.Hosts, w.onHost[name] = append(w.config.Hosts, sched.HostSpec{Name: name, Slots: slots}), map[int]*process{}
	}
	return w
}

// addFiles adds files with long-tailed times, known to within a tenth.
func (w *world) addFiles(rng *rand.Rand, count int) []string {
	var paths []string
	for range count {
		path, takes := fmt.Sprintf("f%05d", len(w.files)), min(0.33*rng.ExpFloat64()*(1+rng.ExpFloat64()), 9)
		w.files[path] = truth{takes: takes, File: sched.File{Seconds: takes * (0.9 + rng.Float64()/5), Lane: sched.Lane{Timeout: time.Minute}}}
		paths = append(paths, path)
	}
	return paths
}

func (w *world) edit(path string, change func(*truth)) {
	file := w.files[path]
	change(&file)
	w.files[path] = file
}

func (w *world) after(seconds float64, do func()) {
	w.order++
	heap.Push(&w.agenda, event{w.now.Add(time.Duration(seconds * float64(time.Second))), w.order, do})
}

func (w *world) start() {
	if w.s == nil {
		w.s = sched.New(w.config, w.now)
	}
}

func (w *world) sweep(files []string) {
	w.start()
	w.open += len(files)
	w.s.Submit(artifacts.Request{Key: "sweep", Purpose: artifacts.PurposeSweep, Suite: "s", Commit: "cut", Files: files}, w.now)
}

func (w *world) ask(request artifacts.Request) {
	w.start()
	w.open++
	request.Purpose, request.Suite = artifacts.PurposePair, "s"
	w.s.Submit(request, w.now)
}

// play runs until every request is answered, and returns the seconds that it took.
func (w *world) play() float64 {
	w.t.Helper()
	var tick func()
	tick = func() { w.s.Tick(w.now); w.after(0.1, tick) }
	tick()
	for w.perform(); w.open > 0; w.perform() {
		next := heap.Pop(&w.agenda).(event)
		if w.now = next.at; w.now.Sub(w.began) > time.Hour {
			w.t.Fatalf("%d answers never came: %+v", w.open, w.s.Snapshot(w.now))
		}
		next.do()
	}
	return w.now.Sub(w.began).Seconds()
}

func (w *world) up(name string) {
	w.down[name] = false
	w.s.Up(name, health.Facts{OS: "linux", Arch: "amd64", Memory: 16 << 30, Machine: name, Cores: w.cores, Processors: "shared"}, w.now)
}

func (w *world) lose(name string) {
	w.down[name] = true
	w.s.Down(name, &artifacts.Fault{Kind: cmp.Or(w.loss, artifacts.FaultUnreachable), Message: name + " is gone"}, false, w.now)
}

func (w *world) perform() {
	effects := w.s.Next(w.now)
	for _, name := range effects.Connect {
		w.after(0.1, func() {
			if w.dead[name] {
				w.lose(name)
			} else {
				w.up(name)
			}
		})
	}
	for _, p := range effects.Prepare {
		w.after(0.1, func() {
			var fault *artifacts.Fault
			if w.noSetup[p.Host] {
				fault = &artifacts.Fault{Kind: artifacts.FaultSetup, Message: "make failed"}
			}
			if w.setUp != nil {
				fault = w.setUp(p)
			}
			w.s.Prepared(p.Host, p.Tree, fault, w.now)
		})
	}
	for _, launch := range effects.Launch {
		w.launch(&process{Launch: launch})
	}
	for _, id := range effects.Stop {
		p := w.live[id]
		w.after(0, func() { w.end(p, artifacts.EndStopped) })
	}
	for _, id := range effects.Yield {
		p := w.live[id]
		if p.yield = true; p.heed != nil {
			w.after(0.25, p.heed)
		}
	}
	for _, a := range effects.GaveUp {
		w.receive(a)
	}
	for name, record := range effects.Remember {
		w.records[name] = record
	}
	w.suspects = append(w.suspects, effects.Suspects...)
}

func (w *world) launch(p *process) {
	a := p.Attempt
	spec := w.config.Hosts[slices.IndexFunc(w.config.Hosts, func(h sched.HostSpec) bool { return h.Name == a.Host })]
	neighbours := w.onHost[a.Host]
	if neighbours[a.Slot] != nil || a.Slot < 1 || a.Slot > spec.Slots {
		w.t.Fatalf("%s was put in slot %d of %s, which is not free", a.ID, a.Slot, a.Host)
	}
	for _, other := range neighbours {
		if p.Exclusive || other.Exclusive {
			w.t.Fatalf("%s and %s share %s, although one is exclusive", a.ID, other.Attempt.ID, a.Host)
		}
	}
	for _, path := range a.Files {
		file := w.files[path]
		if file.Needs != "" && !slices.Contains(spec.Tags, file.Needs) || file.Alone && len(a.Files) > 1 || file.Exclusive && !p.Exclusive {
			w.t.Fatalf("%s on %s breaks the lane of %s: %+v", a.ID, a.Host, path, file)
		}
	}
	w.live[a.ID], neighbours[a.Slot] = p, p
	p.Attempt.Overhead = startSeconds + w.overhead
	w.after(p.Attempt.Overhead, func() { w.step(p, 0) })
}

func (w *world) step(p *process, at int) {
	a := &p.Attempt
	mute := at == 0 && (w.noRunner[a.Host] || slices.ContainsFunc(a.Files, func(path string) bool { return w.files[path].fault == "mute" }))
	switch {
	case p.over:
		return
	case w.down[a.Host]:
		w.after(1, func() { w.end(p, artifacts.EndFault) })
		return
	case mute:
		a.Stray = &artifacts.Trouble{Reason: artifacts.ReasonEarlyExit, Message: "no runner"}
		w.end(p, artifacts.EndSilent)
		return
	case at == len(a.Files):
		w.end(p, artifacts.EndComplete)
		return
	case p.yield:
		w.s.Started(a.ID, at, a.Files[max(0, at-1)], true, w.now)
		w.end(p, artifacts.EndDied)
		return
	}
	path := a.Files[at]
	file, key := w.files[path], [2]string{a.Host, path}
	if other := w.inFile[key]; other != "" && a.Part == "" {
		w.t.Fatalf("%s and %s both run %s on %s", a.ID, other, path, a.Host)
	}
	w.inFile[key] = a.ID
	w.s.Started(a.ID, at+1, path, false, w.now)
	var part, parts int
	if _, err := fmt.Sscanf(a.Part, "%d/%d", &part, &parts); err == nil {
		file.takes /= float64(parts)
	}
	p.heed = func() {
		if !p.over && w.inFile[key] == a.ID {
			w.s.Started(a.ID, at+1, path, true, w.now)
		}
	}
	w.after(file.takes, func() {
		if p.over {
			return
		}
		delete(w.inFile, key)
		result := artifacts.FileResult{Path: path, Seconds: file.takes, Tests: []artifacts.Test{{Name: "t" + a.Part, Status: artifacts.Passed}}}
		switch {
		case file.fault == "stray" && len(a.Files) > 1:
			a.Results, a.Stray = nil, &artifacts.Trouble{Reason: artifacts.ReasonExitCode}
			w.end(p, artifacts.EndDied)
		case file.fault == "crash" || file.fault == "stray":
			result.Fault = artifacts.ReasonCrash
			a.Results = append(a.Results, result)
			w.end(p, artifacts.EndDied)
		case file.fault == "hungry" && !p.Exclusive:
			result.Fault = artifacts.ReasonOutOfMemory
			a.Results = append(a.Results, result)
			w.end(p, artifacts.EndOutOfMemory)
		default:
			a.Results = append(a.Results, result)
			w.step(p, at+1)
		}
	})
}

func (w *world) end(p *process, ending artifacts.Ending) {
	if p.over {
		return
	}
	a := p.Attempt
	if a.Ending, a.Ended = ending, w.now; ending == artifacts.EndFault || w.down[a.Host] {
		a.Ending, a.Results, a.Stray, a.Fault = artifacts.EndFault, nil, nil, &artifacts.Fault{Kind: artifacts.FaultLost}
	}
	p.over = true
	delete(w.live, a.ID)
	delete(w.onHost[a.Host], a.Slot)
	for _, path := range a.Files {
		if key := [2]string{a.Host, path}; w.inFile[key] == a.ID {
			delete(w.inFile, key)
		}
	}
	w.receive(w.s.Ended(a, w.now))
}

func (w *world) receive(a artifacts.Attempt) {
	w.attempts = append(w.attempts, a)
	var answered []string
	switch {
	case a.Purpose != artifacts.PurposeSweep:
		if a.Final {
			answered = []string{a.Request}
		}
	case a.GaveUp != nil:
		answered = a.GaveUp.Files
	default:
		for _, result := range a.Results {
			answered = append(answered, result.Path)
		}
	}
	for _, key := range answered {
		if w.answers[key]++; w.answers[key] > 1 {
			w.t.Fatalf("%s was answered twice, the second time by %+v", key, a)
		}
		w.open--
	}
}

// fate returns the attempt that answered for a file of the sweep.
func (w *world) fate(path string) (artifacts.Attempt, artifacts.FileResult) {
	for _, a := range w.attempts {
		if a.Purpose != artifacts.PurposeSweep {
			continue
		}
		if at := slices.IndexFunc(a.Results, func(r artifacts.FileResult) bool { return r.Path == path }); at >= 0 {
			return a, a.Results[at]
		}
		if a.GaveUp != nil && slices.Contains(a.GaveUp.Files, path) {
			return a, artifacts.FileResult{}
		}
	}
	w.t.Fatalf("%s has no answer", path)
	return artifacts.Attempt{}, artifacts.FileResult{}
}
