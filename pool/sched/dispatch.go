package sched

import (
	"slices"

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
	case b.host != "" && b.host != h.Name, h.final, s.lost(h, r.tree()), slices.Contains(r.unfit, h.Name),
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
