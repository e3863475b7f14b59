// Package sched is the pool's scheduler. It does no I/O and reads no clock: it is told what
// happened and when, and Next returns what to do about it.
package sched

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"shardgate/artifacts"
)

// Config is what the scheduler is told at the start.
type Config struct {
	Hosts  []HostSpec
	Suites map[string]SuiteSpec
	// Describe gives a file's lane and history.
	Describe func(artifacts.FileID) File
	// Eager makes room for rechecks at once, at the cost of more processes.
	Eager bool
}

// HostSpec is a host as the config has it.
type HostSpec struct {
	Name string
	Tags []string
	// Slots is 0 to derive it.
	Slots   int
	MaxLoad float64
	// Elastic says that each slot is a machine of its own, of whatever size is asked for.
	Elastic bool
	Record  artifacts.HostRecord
	// Setting is a digest of all that, if changed, closes the host's breaker.
	Setting string
}

// SuiteSpec is what scheduling needs to know of a suite.
type SuiteSpec struct {
	Recipe         string
	StartSeconds   float64
	Yields, Splits bool
	// Overhead is what its processes spent on no file in earlier runs, in seconds.
	Overhead float64
}

// File is one file's lane and history.
type File struct {
	Lane
	// Seconds is its usual time, or 0 if it has none.
	Seconds float64
	First   bool
}

// Lane is what files must have in common to share a process.
type Lane struct {
	// Needs is the host's OS, architecture or tags, sorted and joined by commas.
	Needs            string
	Alone, Exclusive bool
	Split            bool
	// Together files are not cut into shards.
	Together bool
	Timeout  time.Duration
	Memory   int64
}

// Tree is a suite at a commit.
type Tree struct{ Suite, Commit string }

// Effects is what the caller is to do, in this order.
type Effects struct {
	Connect  []string
	Prepare  []Preparation
	Launch   []Launch
	Stop     []string
	Yield    []string
	GaveUp   []artifacts.Attempt
	Suspects []artifacts.Suspect
	Events   []artifacts.Event
	Remember map[string]artifacts.HostRecord
	// AskTopUsers names hosts that have been held for long.
	AskTopUsers []string
}

// Preparation is a tree to set up on a host.
type Preparation struct {
	Host string
	Tree Tree
}

// Launch is an attempt to start, or with Reattach to collect.
type Launch struct {
	Attempt           artifacts.Attempt
	Reattach          bool
	Timeout           time.Duration
	Memory            int64
	Hungry, Exclusive bool
	MachineSlots      int
	// Seconds is how long it is expected to take.
	Seconds float64
}

// Scheduler is the state of a pool. It is not safe for concurrent use.
type Scheduler struct {
	config Config
	now    time.Time
	began  time.Time
	out    Effects

	hosts  []*host
	byName map[string]*host
	// machineSlots adds up the slots of the hosts that are one machine.
	machineSlots map[string]int
	processors   map[string]*processors
	requests     map[string]*request
	// firstCommit is the first that was asked for in each suite. Every host sets it up at once.
	firstCommit map[string]string
	suiteOrder  []string

	queue []*batch
	runs  map[string]*run
	// busy says which attempt has a file on a machine.
	busy map[machineFile]*run
	// hungry files have been killed for memory; overdue ones have run far past their usual time.
	hungry, overdue map[artifacts.FileID]bool
	learned         map[string]*mean
	// starts is what a process costs in each suite, as lately seen: on a busy host it is dearer.
	starts map[string]float64
	// rechecks counts the attempts that hold a slot and are not the sweep's.
	rechecks int
	// evictions counts the slots that are being cleared for them, as far as a dispatch has come.
	evictions int
	outlook   outlook

	attempts, shards int
	waiting          []string
	// calm says that the last news cannot have made room for anything, before the next tick.
	calm bool
}

// New returns a scheduler whose first Next connects to the hosts.
func New(config Config, now time.Time) *Scheduler {
	s := &Scheduler{
		config: config, now: now, began: now, byName: map[string]*host{}, machineSlots: map[string]int{},
		requests: map[string]*request{}, firstCommit: map[string]string{}, runs: map[string]*run{}, busy: map[machineFile]*run{},
		hungry: map[artifacts.FileID]bool{}, overdue: map[artifacts.FileID]bool{}, learned: map[string]*mean{},
	}
	s.starts, s.processors = map[string]float64{}, map[string]*processors{}
	for name, suite := range config.Suites {
		if s.starts[name] = suite.StartSeconds; suite.isCostly(suite.Overhead) {
			s.starts[name] = suite.Overhead
		}
	}
	for _, spec := range config.Hosts {
		s.addHost(spec)
	}
	return s
}

// Resume takes over from an earlier controller. launched is every attempt that it named.
func (s *Scheduler) Resume(prior, unfinished, launched []artifacts.Attempt) {
	for _, a := range slices.Concat(prior, unfinished, launched) {
		s.attempts, s.shards = max(s.attempts, numberOf(a.ID)), max(s.shards, numberOf(a.Shard))
	}
	for _, a := range prior {
		r := s.request(a.Request)
		r.answered = r.answered || a.Listed != nil || (a.Final && a.GaveUp == nil)
		for _, result := range a.Results {
			r.settled[result.Path] = true
		}
		s.spendBudget(r, a)
		if a.Starved != "" {
			s.hungry[artifacts.FileID{Suite: a.Suite, Path: a.Starved}] = true
		}
	}
	for _, a := range unfinished {
		if h := s.byName[a.Host]; h != nil && a.Slot > 0 {
			// A part is of no use without the others.
			if r := s.reattach(h, a); a.Part != "" {
				s.stop(r)
			}
		}
	}
}

func numberOf(name string) int {
	n, _ := strconv.Atoi(name[min(1, len(name)):])
	return n
}

// Next returns what to do now. Call it after each piece of news.
func (s *Scheduler) Next(now time.Time) Effects {
	s.now = now
	if !s.calm {
		s.dispatch()
	}
	out := s.out
	s.out, s.calm = Effects{}, false
	return out
}

// Tick does what only the passing of time calls for. Call it before Next.
func (s *Scheduler) Tick(now time.Time) {
	s.now = now
	s.watchHosts()
	s.watchRuns()
}

func (s *Scheduler) warn(h *host, format string, args ...any) {
	s.out.Events = append(s.out.Events, artifacts.Event{
		At: s.now, Kind: artifacts.EventHost, Host: h.Name, Text: fmt.Sprintf(format, args...), Warning: true,
	})
}

func (s *Scheduler) note(h *host, text string) {
	s.out.Events = append(s.out.Events, artifacts.Event{At: s.now, Kind: artifacts.EventHost, Host: h.Name, Text: text})
}

type mean struct{ sum, count float64 }

func secondsAfter(t time.Time, seconds float64) time.Time {
	return t.Add(time.Duration(seconds * float64(time.Second)))
}
