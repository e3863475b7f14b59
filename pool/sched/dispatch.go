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

// dispatch hands queued work to free slots, in the queue's order.
func (s *Scheduler) dispatch() {
	s.waiting, s.evictions = s.waiting[:0], 0
	full := true
	for _, h := range s.hosts {
		h.draining = false
		if h.up && h.suitesBegun < len(s.suiteOrder) && !health.Open(h.Record.Breaker, s.now) {
			s.prepareFirstCommit(h)
		}
		full = full && h.up && h.running >= h.size()
	}
	for at := 0; at < len(s.queue); {
		if b := s.queue[at]; (!full || b.rank() < lastRank) && s.place(b) {
			s.queue = slices.Delete(s.queue, at, at+1)
		} else {
			at++
		}
	}
}

// prepareFirstCommit sets a host up while the listing runs.
func (s *Scheduler) prepareFirstCommit(h *host) {
	for _, suite := range s.suiteOrder[h.suitesBegun:] {
		s.prepare(h, Tree{suite, s.firstCommit[suite]})
	}
	h.suitesBegun = len(s.suiteOrder)
}

// place launches as much of a batch as there is room for, and reports whether nothing is left of it.
func (s *Scheduler) place(b *batch) (done bool) {
	hosts := s.candidates(b)
	if len(hosts) == 0 {
		return s.strand(b)
	}
	key := b.request.tree()
	for {
		var best *host
		for _, h := range hosts {
			if (best == nil || emptier(h, best)) && s.hasRoom(h, b) && h.tree(key).ready {
				best = h
			}
		}
		if best == nil {
			break
		}
		if s.launch(best, b); b.len() == 0 {
			return true
		}
	}
	s.prepareFor(b, hosts)
	s.makeRoom(b, hosts)
	if hosts[0].hold.Why != "" {
		s.wait(hosts[0].Name + ": " + hosts[0].holdText())
	}
	return false
}

func emptier(a, b *host) bool { return a.running*b.size() < b.running*a.size() }

func (s *Scheduler) wait(why string) {
	if !slices.Contains(s.waiting, why) {
		s.waiting = append(s.waiting, why)
	}
}

// couldTake reports whether a host is, or may turn out to be, able to run a batch.
func (s *Scheduler) couldTake(h *host, b *batch) bool {
	r := b.request
	switch {
	case b.host != "" && b.host != h.Name, h.final, h.trees[r.tree()].broken(), slices.Contains(r.unfit, h.Name),
		h.Record.Breaker.Latched && !b.force, len(h.spoiled) >= h.size():
		return false
	case !h.seen:
		return true
	}
	if r.Env == (artifacts.Environment{}) {
		return h.meets(b.lane.Needs)
	}
	env := h.env()
	env.Runner = h.runners[r.tree()]
	return h.meets(b.lane.Needs) && r.Env.Matches(env)
}

// reluctance orders the hosts that could take a batch. Only the least reluctant are used.
func (s *Scheduler) reluctance(h *host, b *batch) int {
	n := 0
	if h.hold.Why != "" {
		n++
	}
	if at := slices.Index(b.avoid, h.Name); at >= 0 {
		n += 2 * (len(b.avoid) - at)
	}
	if !h.Elastic && h.facts.Memory < b.lane.Memory {
		n += 1 << 10
	}
	if h.benched != "" || health.Open(h.Record.Breaker, s.now) {
		n += 1 << 11
	}
	return n
}

func (s *Scheduler) candidates(b *batch) []*host {
	var hosts []*host
	least := 0
	for _, h := range s.hosts {
		if !h.up || !s.couldTake(h, b) {
			continue
		}
		n := s.reluctance(h, b)
		if len(hosts) == 0 || n < least {
			hosts, least = hosts[:0], n
		}
		if n == least {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

func (s *Scheduler) hasRoom(h *host, b *batch) bool {
	room := h.capacity(b.force) - h.running
	if !b.urgent {
		room -= len(h.expected)
	}
	switch {
	case room <= 0, s.now.Before(h.busyUntil):
		return false
	case h.Elastic:
		return true
	case !b.urgent && h.processors.crowded(s.now), h.exclusive > 0, h.draining && b.host == "":
		return false
	case h.running > 0 && (b.lane.Exclusive || h.memory+b.lane.Memory > h.facts.Memory && b.lane.Memory > 0):
		return false
	}
	return !s.overlaps(h, b)
}

// prepareFor sets a batch's tree up: everywhere for a sweep, else on one host with room.
func (s *Scheduler) prepareFor(b *batch, hosts []*host) {
	key := b.request.tree()
	if !b.whole || b.part != nil {
		for _, h := range hosts {
			if h.running < h.size() {
				s.prepare(h, key)
			}
		}
		return
	}
	var best *host
	anywhere := false
	for _, h := range hosts {
		t := h.tree(key)
		if t.preparing {
			return
		}
		anywhere = anywhere || t.ready
		if !t.ready && (best == nil || emptier(h, best)) {
			best = h
		}
	}
	if best != nil && (!anywhere || s.hasRoom(best, b)) {
		s.prepare(best, key)
	}
}

// strand deals with a batch that no connected host can take, and reports whether it was given up.
func (s *Scheduler) strand(b *batch) bool {
	anyUp, hope := s.anyUp(), false
	for _, h := range s.hosts {
		if s.couldTake(h, b) {
			// An open breaker is no reason to leave work undone.
			s.dial(h)
			// A host that has worked may come back, but work bound to it can be asked for elsewhere.
			hope = hope || !s.gone(h, anyUp) || (h.seen && b.host == "" && s.now.Sub(h.downSince) < longestWait)
		}
	}
	if hope {
		if slices.ContainsFunc(s.hosts, func(h *host) bool { return h.fault != nil }) {
			s.wait("no host that can take the work is connected")
		}
		return false
	}
	trouble, host := s.explain(b)
	s.giveUp(b, paths(b.items()), trouble, host)
	return true
}

// explain says why no host can take a batch. For a setup that failed, it names a host where it did.
func (s *Scheduler) explain(b *batch) (trouble artifacts.Trouble, where *host) {
	trouble.Reason = artifacts.ReasonNoHost
	var causes []string
	for _, h := range s.hosts {
		t := h.trees[b.request.tree()]
		var cause string
		switch {
		case b.host != "" && b.host != h.Name:
			continue
		case t.broken() && t.fault.Kind == artifacts.FaultSetup && !s.provenAnywhere(b.request.tree()):
			return artifacts.Trouble{Reason: artifacts.ReasonSetup, Message: t.fault.Message}, h
		case t.broken():
			cause = t.fault.Error()
		case h.fault != nil:
			if cause = h.fault.Error(); h.seen {
				trouble.Reason = artifacts.ReasonHostLost
			}
		case h.Record.Breaker.Latched:
			cause = h.breakerText()
		case len(h.spoiled) >= h.size():
			cause = h.Name + ": every slot has processes that could not be ended"
		case !h.meets(b.lane.Needs):
			cause = fmt.Sprintf("no host is %s\nhint: add one, or give one that tag", b.lane.Needs)
		default:
			cause = fmt.Sprintf("no host has the environment %s", b.request.Env)
		}
		if !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	trouble.Message = artifacts.Message(cmp.Or(strings.Join(causes, "\n"), "the pool has no host named "+b.host))
	return trouble, nil
}

func (s *Scheduler) provenAnywhere(key Tree) bool {
	return slices.ContainsFunc(s.hosts, func(h *host) bool { return h.trees[key] != nil && h.trees[key].proven })
}

func (s *Scheduler) giveUp(b *batch, files []string, trouble artifacts.Trouble, where *host) {
	r := b.request
	if files = slices.DeleteFunc(files, func(path string) bool { return r.sweep() && r.settled[path] }); r.sweep() && len(files) == 0 {
		return
	}
	a := s.newAttempt(b, files)
	a.Ending, a.GaveUp, a.Final, a.Ended = artifacts.EndGaveUp, &artifacts.GaveUp{Trouble: trouble, Files: files}, !r.sweep(), s.now
	if where != nil {
		a.Host, a.Env = where.Name, where.env()
	}
	r.answered = !r.sweep()
	for _, path := range files {
		r.settled[path] = true
	}
	s.out.GaveUp = append(s.out.GaveUp, a)
}

// recheckPatience is how long urgent work waits for a slot, at most, before it gets one made.
const recheckPatience = 20 * time.Second

const recheckShare = 0.25

// pressing reports whether urgent work is worth the extra process that making room for it costs.
// Rechecks are due a part of the slots, so that they trickle through the sweep and do not all start
// at its end. One more is worth it if it, and what it leads to, would outlast all else in the queue.
func (s *Scheduler) pressing(b *batch) bool {
	switch {
	case s.now.Sub(b.queued) >= recheckPatience, b.request.sweep():
		return true
	case b.request.Purpose == artifacts.PurposeList:
		return false
	case float64(s.rechecks+s.evictions+1) <= s.expectedSlots("")*recheckShare:
		return true
	}
	chain := s.longest(b)
	if b.request.Ahead != "" {
		chain *= 2
	}
	return s.config.Eager || chain > max(s.queuedWork()/s.expectedSlots(""), 6*s.starts[b.request.Suite])
}

// makeRoom has a shard hand its unstarted files back for urgent work, or drains a host for work
// that needs one to itself.
func (s *Scheduler) makeRoom(b *batch, hosts []*host) {
	if !b.urgent && !b.lane.Exclusive && b.lane.Memory == 0 {
		return
	}
	ready := slices.DeleteFunc(slices.Clone(hosts), func(h *host) bool { return !h.tree(b.request.tree()).ready })
	if len(ready) == 0 {
		return
	}
	if b.lane.Exclusive && !ready[0].Elastic || b.lane.Memory > 0 && !ready[0].Elastic {
		// A quiet host is cheapest once the sweep has no more to start.
		if last := s.queue[len(s.queue)-1]; !b.request.Quiet || last.urgent {
			slices.MinFunc(ready, func(a, b *host) int { return a.running - b.running }).draining = true
			s.wait("work that needs room waits for a host to empty")
		}
		return
	}
	if b.evicted != nil && !b.evicted.freed {
		s.evictions++
		return
	}
	if !b.urgent || !s.pressing(b) {
		return
	}
	var victim *run
	// The best to interrupt is soon between two files, and has no long one that would then start late.
	delay := func(r *run) time.Time { return secondsAfter(r.fileEnd(), r.longestUnstarted()) }
	soon := secondsAfter(s.now, 8*s.config.Suites[b.request.Suite].StartSeconds)
	for _, h := range ready {
		for _, r := range h.slots {
			if r != nil && !s.config.Eager && r.attempt.Purpose == artifacts.PurposeSweep && r.expectedEnd.After(s.now) && r.expectedEnd.Before(soon) &&
				s.now.Sub(b.queued) < recheckPatience {
				// That slot comes free for nothing.
				return
			}
			if r != nil && s.canYield(r) && r.unstarted > max(1, 3*s.starts[r.attempt.Suite]) && (victim == nil || delay(r).Before(delay(victim))) && !s.overlaps(h, b) {
				victim = r
			}
		}
	}
	if b.evicted = victim; victim != nil {
		s.evictions++
		s.yield(victim)
	}
}
