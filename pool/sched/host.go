package sched

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"shardgate/artifacts"
	"shardgate/pool/health"
)

const (
	// longestWait is how long work waits for a host before it is given up.
	longestWait = 10 * time.Minute
	// linkPatience is how long attempts behind a lost link are waited for while other hosts work.
	linkPatience = 2 * time.Minute
	// returnPatience is how long a run waits for a host that it cannot reach at first, if that has its attempts or the link is down.
	returnPatience = 20 * time.Second
	longHold       = 10 * time.Second
	topUsersLife   = 30 * time.Second
	// GuessedSlots stands in for a host that has never answered.
	GuessedSlots = 4
)

type host struct {
	HostSpec
	facts      health.Facts
	processors *processors
	// dialled says that it is being connected to, and seen that it has answered in this run.
	dialled, seen, up bool
	fault             *artifacts.Fault
	final             bool
	downSince         time.Time

	admission     health.Admission
	hold          health.Hold
	askTopUsersAt time.Time
	topUsers      string
	// toldOfHold keeps a host that is held again and again to one warning.
	toldOfHold bool
	benched    string
	// After it has said that it is busy, it is given nothing more until busyUntil.
	busyUntil time.Time
	// room is how many slots a cluster has let it have, or 0 for all.
	room int

	trees map[Tree]*tree
	// suitesBegun counts the suites whose first commit it has been told to set up.
	suitesBegun int
	// runners is the runner's version in each tree, once an attempt has told it.
	runners map[Tree]string

	// slots holds the attempt in each slot, from slot 1.
	slots     []*run
	running   int
	exclusive int
	memory    int64
	// spoiled slots have processes that could not be ended.
	spoiled map[int]bool
	// expected are attempts whose follow-up on this host should find a slot free, and until when.
	expected map[string]time.Time
	// draining says that work which needs the host to itself is waiting for it.
	draining bool
}

func (s *Scheduler) addHost(spec HostSpec) {
	spec.Record.Breaker = health.Carry(spec.Record.Breaker, spec.Setting)
	h := &host{
		HostSpec: spec, trees: map[Tree]*tree{}, runners: map[Tree]string{}, spoiled: map[int]bool{}, expected: map[string]time.Time{},
		admission: health.Admission{MaxLoad: spec.MaxLoad, Reference: spec.Record.LatencyMillis},
	}
	h.processors = s.processorsOf(h)
	s.hosts = append(s.hosts, h)
	s.byName[spec.Name] = h
	if health.Open(h.Record.Breaker, s.now) {
		s.warn(h, "%s", h.breakerText())
	} else {
		s.dial(h)
	}
}

func (h *host) breakerText() string {
	b := h.Record.Breaker
	state := "is left alone until " + b.Until.UTC().Format("15:04:05 UTC")
	if b.Latched {
		state = fmt.Sprintf("is switched off after %d failures", b.Failures)
	}
	return fmt.Sprintf("%s %s (%s); `shardgate hosts reset %s` brings it back: %v", h.Name, state, b.Fault.Kind, h.Name, b.Fault)
}

func (s *Scheduler) dial(h *host) {
	if !h.dialled {
		h.dialled = true
		s.out.Connect = append(s.out.Connect, h.Name)
	}
}

// Dial connects to a host whatever its breaker says.
func (s *Scheduler) Dial(name string) { s.dial(s.byName[name]) }

func (h *host) size() int { return cmp.Or(h.Slots, h.Record.Slots, GuessedSlots) }

// capacity is how many attempts it may have at once.
func (h *host) capacity(force bool) int {
	n := cmp.Or(h.room, h.size()) - len(h.spoiled)
	switch {
	case force:
		return n
	case h.Record.Breaker.Failures > 0:
		return min(n, 1)
	case h.hold.Why != "":
		return min(n, max(1, int(float64(n)*h.hold.Share)))
	}
	return n
}

func (h *host) env() artifacts.Environment {
	return artifacts.Environment{OS: h.facts.OS, Arch: h.facts.Arch, Image: h.facts.Image}
}

func (h *host) meets(needs string) bool {
	if needs == "" {
		return true
	}
	for need := range strings.SplitSeq(needs, ",") {
		is := func(has string) bool { return strings.EqualFold(has, need) }
		if alias, ok := needAliases[strings.ToLower(need)]; !slices.ContainsFunc(h.Tags, is) && !is(h.facts.OS) && !is(h.facts.Arch) &&
			(!ok || (alias != h.facts.OS && alias != h.facts.Arch)) {
			return false
		}
	}
	return true
}

var needAliases = map[string]string{"macos": "darwin", "x86_64": "amd64", "x64": "amd64", "aarch64": "arm64"}

// Up says that a host is connected.
func (s *Scheduler) Up(name string, facts health.Facts, now time.Time) {
	s.now = now
	h := s.byName[name]
	if h.seen {
		s.machineSlots[h.facts.Machine] -= h.size()
	}
	if h.fault != nil {
		s.note(h, "connected again")
	}
	h.facts, h.seen, h.up, h.fault = facts, true, true, nil
	h.processors.running -= h.running
	h.processors = s.processorsOf(h)
	h.processors.running += h.running
	record := h.Record
	record.OS, record.Arch = facts.OS, facts.Arch
	if record.Slots = cmp.Or(h.Slots, facts.Slots()); record.Breaker.Fault != nil && record.Breaker.Fault.Kind == artifacts.FaultUnreachable {
		// It is back, so its probe need not wait.
		record.Breaker.Until = time.Time{}
	}
	s.remember(h, record)
	s.machineSlots[facts.Machine] += h.size()
}

// Down says that a host is not connected, and with final that it will not be.
func (s *Scheduler) Down(name string, fault *artifacts.Fault, final bool, now time.Time) {
	s.now = now
	h := s.byName[name]
	if h.fault == nil {
		h.downSince = now
	}
	if h.fault == nil || h.fault.Kind != fault.Kind {
		if fault.Kind == artifacts.FaultLink && h.seen {
			s.note(h, fault.Error())
		} else {
			s.warn(h, "%v", fault)
		}
	}
	h.up, h.fault, h.final = false, fault, final
	if fault.Kind != artifacts.FaultLink && fault.Kind != artifacts.FaultBusy {
		s.trip(h, fault)
	}
	s.watchHosts()
}

func (s *Scheduler) remember(h *host, record artifacts.HostRecord) {
	if record == h.Record {
		return
	}
	if h.Record = record; s.out.Remember == nil {
		s.out.Remember = map[string]artifacts.HostRecord{}
	}
	s.out.Remember[h.Name] = record
}

func (s *Scheduler) trip(h *host, fault *artifacts.Fault) {
	record := h.Record
	record.Breaker = health.Trip(record.Breaker, fault, h.Setting, s.now)
	s.remember(h, record)
}

// Vitals takes in a sample of how a host is doing.
func (s *Scheduler) Vitals(name string, vitals health.Vitals, now time.Time) {
	s.now = now
	h := s.byName[name]
	hold := h.admission.Observe(vitals, h.facts, now)
	switch {
	case hold.Why != "" && h.hold.Why == "":
		h.askTopUsersAt = now.Add(longHold)
		s.note(h, "held: "+hold.Why)
	case hold.Why == "" && h.hold.Why != "":
		h.topUsers = ""
		s.note(h, "admitted again")
	case hold.Why != "" && !now.Before(h.askTopUsersAt):
		h.askTopUsersAt = now.Add(topUsersLife)
		s.out.AskTopUsers = append(s.out.AskTopUsers, name)
	}
	h.hold = hold
	record := h.Record
	record.LatencyMillis = h.admission.Reference
	s.remember(h, record)
}

// Room says how many of a host's slots can be used for now.
func (s *Scheduler) Room(name string, room int) {
	h := s.byName[name]
	h.room = min(room, h.size())
}

// TopUsers names the programs that keep a held host busy.
func (s *Scheduler) TopUsers(name, users string) {
	if h := s.byName[name]; h.hold.Why != "" {
		if h.topUsers = users; !h.toldOfHold {
			h.toldOfHold = true
			s.warn(h, "%s took less work: %s", h.Name, h.hold.Why)
			s.out.Events[len(s.out.Events)-1].Private = h.busiest()
		}
	}
}

func (h *host) holdText() string { return h.hold.Why + h.busiest() }

func (h *host) busiest() string {
	if h.topUsers == "" {
		return ""
	}
	return " (most CPU, in %: " + strings.ReplaceAll(h.topUsers, ";", "; ") + ")"
}

// Bench keeps work off a host, unless no other can take it.
func (s *Scheduler) Bench(name, why string) {
	if h := s.byName[name]; h != nil && h.benched == "" {
		h.benched = why
		s.note(h, "benched: "+why)
	}
}

// gone reports whether work should stop waiting for a host that is down. While no host answers,
// the fault is more likely ours, and there is nowhere else to go.
func (s *Scheduler) gone(h *host, othersUp bool) bool {
	down := s.now.Sub(h.downSince)
	switch {
	case h.fault == nil:
		return false
	case h.final, down >= longestWait:
		return true
	case !h.seen:
		return down >= returnPatience || h.running == 0 && (othersUp || h.fault.Kind != artifacts.FaultLink)
	case h.fault.Kind == artifacts.FaultLink:
		return othersUp && down >= linkPatience
	}
	return othersUp && down >= time.Second
}

func (s *Scheduler) anyUp() bool {
	return slices.ContainsFunc(s.hosts, func(h *host) bool { return h.up })
}

func (s *Scheduler) watchHosts() {
	anyUp, anyGone := s.anyUp(), false
	for _, h := range s.hosts {
		if !health.Open(h.Record.Breaker, s.now) {
			s.dial(h)
		}
		for id, until := range h.expected {
			if !s.now.Before(until) {
				delete(h.expected, id)
			}
		}
		anyGone = anyGone || s.gone(h, anyUp)
	}
	if !anyGone {
		return
	}
	for _, r := range s.sortedRuns() {
		if s.gone(r.host, anyUp) {
			s.stop(r)
		}
	}
}

// Vet reports whether a host has answered or failed yet, and if so whether it can take some files.
func (s *Scheduler) Vet(name, suite string, files []string) (known bool, err error) {
	h := s.byName[name]
	if !h.up {
		if h.fault == nil {
			return false, nil
		}
		return true, h.fault
	}
	for _, file := range files {
		if needs := s.config.Describe(artifacts.FileID{Suite: suite, Path: file}).Needs; !h.meets(needs) {
			return true, fmt.Errorf("%s needs %s, which %s is not\nhint: choose another host, or give this one the tag", file, needs, name)
		}
	}
	for key, t := range h.trees {
		if key.Suite == suite && key.Commit == s.firstCommit[suite] && t.broken() {
			return true, t.fault
		}
	}
	return true, nil
}
