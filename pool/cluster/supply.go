package cluster

import (
	"context"
	"slices"
	"time"

	"shardgate/artifacts"
	"shardgate/pool/worker"
	"shardgate/remote"
)

const (
	// idleLimit is how long a Pod is kept with nothing to do, for the rechecks that may yet come.
	idleLimit = time.Minute
	// makeWayEvery spaces out the Pods that are given up for one of another size, since the
	// cluster takes a moment to notice the room.
	makeWayEvery = 4 * time.Second
)

// waiter is work in line for a Pod.
type waiter struct {
	memory int64
	tree   *tree
	// coming is the Pod that was started for it. It takes any other that is free sooner.
	coming  *pod
	madeWay time.Time
}

// memoryFor is the size of the Job that some work needs; 0 is the usual one.
func memoryFor(job worker.Job, usual int64) int64 {
	switch {
	case job.Hungry:
		return 2 * max(job.Memory, usual)
	case job.Memory > usual:
		return job.Memory
	}
	return 0
}

func (s *Site) count(is func(*pod) bool) (n int) {
	for _, p := range s.pods {
		if is(p) {
			n++
		}
	}
	return n
}

// acquire takes a Pod's slot. If the cluster will give no more Pods than we have, the error is a
// FaultBusy, so that the work goes back to the queue.
func (s *Site) acquire(ctx context.Context, memory int64, tree *tree) (*pod, error) {
	w := &waiter{memory: memory, tree: tree, madeWay: time.Now()}
	var taken *pod
	var fault *artifacts.Fault
	s.update(func() { s.waiters = append(s.waiters, w) })
	err := s.until(ctx, func() bool {
		if taken, fault = s.serve(w); taken == nil && fault == nil {
			return false
		}
		s.leaveLine(w)
		return true
	})
	s.update(func() { s.leaveLine(w) })
	if fault != nil {
		s.reportRoom()
		return nil, fault
	}
	return taken, err
}

func (s *Site) leaveLine(w *waiter) {
	s.waiters = slices.DeleteFunc(s.waiters, func(other *waiter) bool { return other == w })
}

// serve gives a waiter a Pod, or a fault, or sees to it that a Pod is coming.
func (s *Site) serve(w *waiter) (*pod, *artifacts.Fault) {
	if s.refusal != nil {
		return nil, s.refusal
	}
	if !s.up || s.reattaching > 0 {
		return nil, nil
	}
	var free []*pod
	for _, p := range s.pods {
		if p.ready && !p.leaving && p.running == 0 && p.Memory == w.memory && p.mute == nil {
			free = append(free, p)
		}
	}
	ahead := 0
	for _, other := range s.waiters[:slices.Index(s.waiters, w)] {
		if other.memory == w.memory {
			ahead++
		}
	}
	if len(free) > ahead {
		p := free[max(0, slices.IndexFunc(free, func(p *pod) bool { return p.trees[w.tree] }))]
		p.running++
		p.users++
		return p, nil
	}
	if gone := w.coming; gone != nil && (gone.ready || gone.fault != nil) {
		if w.coming = nil; !gone.ready && gone.fault != errNotNeeded {
			return nil, gone.fault
		}
	}
	if w.coming == nil {
		w.coming = s.supply(w)
	}
	if w.coming == nil || !w.coming.blocked {
		return nil, nil
	}
	working := s.count(func(p *pod) bool { return p.Memory == w.memory && !p.blocked })
	switch {
	case working > 0 && w.memory == 0:
		return nil, &artifacts.Fault{Kind: artifacts.FaultBusy, Message: s.name + ": the cluster has no room for another Pod"}
	case working == 0 && time.Since(w.madeWay) > makeWayEvery:
		w.madeWay = time.Now()
		s.makeWay(w.memory)
	}
	return nil, nil
}

// supply finds a Pod on its way that nobody waits for, or starts one if the slots allow.
func (s *Site) supply(w *waiter) *pod {
	var blocked *pod
	for _, p := range s.pods {
		if !p.ready && p.Memory == w.memory && !s.awaited(p) && !p.blocked {
			return p
		} else if p.blocked && p.Memory == w.memory {
			blocked = p
		}
	}
	if blocked != nil {
		return blocked
	}
	if len(s.pods) >= s.slots {
		s.makeWay(w.memory)
	}
	if len(s.pods) >= s.slots {
		return nil
	}
	return s.start(w.memory)
}

func (s *Site) awaited(p *pod) bool {
	return slices.ContainsFunc(s.waiters, func(w *waiter) bool { return w.coming == p })
}

// makeWay gives up the unused Pods of other sizes that stand in line, and one that is idle.
func (s *Site) makeWay(memory int64) {
	idle := s.count(func(p *pod) bool { return p.leaving }) > 0
	for _, p := range slices.Clone(s.pods) {
		if p.Memory != memory && p.users == 0 && !s.awaited(p) && (p.blocked || !idle) {
			idle = idle || !p.blocked
			s.dismiss(p)
		}
	}
}

// reportRoom keeps the scheduler from handing out work for Pods that the cluster holds back.
func (s *Site) reportRoom() {
	s.mu.Lock()
	room := s.slots
	if s.count(func(p *pod) bool { return p.blocked && p.Memory == 0 }) > 0 {
		room = max(1, s.count(func(p *pod) bool { return p.Memory > 0 || !p.blocked }))
	}
	changed, report := room != s.room, s.report
	s.room = room
	s.mu.Unlock()
	if changed {
		report(worker.Status{Room: room})
	}
}

// tend does what the passing of time calls for.
func (s *Site) tend(ctx context.Context) {
	for remote.Sleep(ctx, time.Second/4) == nil {
		mute := map[*pod]*artifacts.Fault{}
		s.mu.Lock()
		for _, p := range slices.Clone(s.pods) {
			switch {
			case p.mute != nil && !s.up:
				p.muteSince = time.Now()
			case p.mute != nil && time.Since(p.muteSince) > mutePatience:
				mute[p] = &artifacts.Fault{Kind: artifacts.FaultLost, Message: p.mute.Message, Remedy: p.mute.Remedy}
			case p.mute != nil && time.Since(p.muteSince) > muteWarning && s.firstTime("mute"):
				s.note(artifacts.Event{Kind: artifacts.EventHost, Slot: p.Slot, Warning: true, Text: p.mute.Error()})
			case p.ready && p.users == 0 && time.Since(p.idleSince) > idleLimit && len(s.waiters)+s.reattaching+s.proving == 0 &&
				s.count(func(other *pod) bool { return !other.leaving && !other.blocked }) > 1:
				s.dismiss(p)
			}
		}
		s.mu.Unlock()
		for p, fault := range mute {
			s.lose(p, fault)
		}
		s.reportRoom()
	}
}
