package sched

import (
	"slices"
	"time"

	"shardgate/artifacts"
)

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
