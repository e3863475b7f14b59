package sched

import (
	"slices"
	"time"
)

// worthStealing is the least gain, in seconds, for which a shard is broken up.
const worthStealing = 0.3

// watchRuns brings the outlook up to date, reports overdue files, and has the shard that will end
// last hand its unstarted files to idle slots.
func (s *Scheduler) watchRuns() {
	var last *run
	s.outlook.last = time.Time{}
	idle := s.hasIdleSlot()
	for _, h := range s.hosts {
		for _, r := range h.slots {
			if r == nil {
				continue
			}
			s.expect(r, secondsAfter(s.now, s.fileLeft(r)+s.unstartedLeft(r)))
			if s.isOverdue(r) {
				s.suspect(r, r.items[r.current].path, true)
				if s.canYield(r) {
					s.yield(r)
				}
			}
			if s.hasMuchToLose(r) && s.canYield(r) {
				s.yield(r)
			}
			idle = idle && (!r.yielding || r.yielded)
			if s.canYield(r) && (last == nil || r.expectedEnd.After(last.expectedEnd)) {
				last = r
			}
		}
	}
	if !idle || last == nil {
		return
	}
	// Shared between two slots, what is left ends in half the time, but each pays for a start.
	unstarted, start := s.unstartedLeft(last), s.restartCost(last)
	left := unstarted + s.fileLeft(last)
	gain := min(unstarted, left/2-1.5*start, left-last.longestUnstarted()-start)
	if slack := s.outlook.last.Sub(last.expectedEnd).Seconds(); gain > worthStealing && slack < worthStealing+unstarted {
		s.yield(last)
	}
}

func (s *Scheduler) hasIdleSlot() bool {
	if slices.ContainsFunc(s.queue, func(b *batch) bool { return b.request.sweep() && b.host == "" && b.lane.Needs == "" }) {
		return false
	}
	return slices.ContainsFunc(s.hosts, func(h *host) bool {
		if !h.up || h.hold.Why != "" || h.benched != "" || h.exclusive > 0 || h.draining || s.now.Before(h.busyUntil) ||
			h.running+len(h.expected) >= h.capacity(false) {
			return false
		}
		return slices.ContainsFunc(s.suiteOrder, func(suite string) bool {
			t := h.trees[Tree{suite, s.firstCommit[suite]}]
			return t != nil && t.ready && !t.broken()
		})
	})
}

// fileLeft expects a file that is past its time to go on for as long again as it is late.
func (s *Scheduler) fileLeft(r *run) float64 {
	if r.current < 0 {
		return s.starts[r.attempt.Suite]
	}
	left := r.fileEnd().Sub(s.now).Seconds()
	return max(left, min(-left, 2))
}

// unstartedLeft goes by the attempt's own pace, once it has shown one: the host may be slow, the
// weights guessed, or much of them spent already on loading the files.
func (s *Scheduler) unstartedLeft(r *run) float64 {
	if r.unstarted <= 0 || r.started < 4 || r.current < 0 {
		return max(0, r.unstarted)
	}
	done := r.weightThen - r.unstarted - r.items[r.current].seconds
	if done < r.unstarted/20 {
		return r.unstarted
	}
	return r.unstarted * r.since.Sub(r.underWay).Seconds() / done
}

// restartCost is what it takes another process to get to an attempt's unstarted files.
func (s *Scheduler) restartCost(r *run) float64 {
	loading := r.underWay.Sub(r.attempt.Started).Seconds() * float64(len(r.items)-r.started) / float64(len(r.items))
	return max(s.starts[r.attempt.Suite], loading)
}

// hasMuchToLose reports whether a shard in a Pod should hand in what it has finished: results go
// with their Pod, which a cluster may take at any time. The new start costs a fiftieth at most.
func (s *Scheduler) hasMuchToLose(r *run) bool {
	return r.host.Elastic && s.now.Sub(r.attempt.Started).Seconds() > max(120, 50*s.restartCost(r))
}

// isOverdue allows for a cold cache: a tenth of the timeout must have passed too.
func (s *Scheduler) isOverdue(r *run) bool {
	if r.current < 0 || !r.host.up || r.batch.lane.Timeout == 0 {
		return false
	}
	it, timeout := r.items[r.current], r.batch.lane.Timeout.Seconds()
	limit := timeout * 0.4
	if it.known {
		limit = max(timeout/10, min(3*it.seconds, it.seconds+timeout/4)+1.5)
	}
	return s.now.Sub(r.since).Seconds() > limit
}
