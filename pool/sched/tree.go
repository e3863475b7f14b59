package sched

import (
	"slices"
	"time"

	"shardgate/artifacts"
	"shardgate/pool/health"
)

const setupTries = 2

type tree struct {
	preparing, ready bool
	// proven says that a runner has reached a test in it.
	proven   bool
	failures int
	silences int
	fault    *artifacts.Fault
	// copies are the slots that have a copy of it.
	copies []int
}

func (t *tree) broken() bool { return t != nil && t.failures >= setupTries }

func (t *tree) setupFailed() bool {
	return t != nil && t.fault != nil && t.fault.Kind == artifacts.FaultSetup
}

func (s *Scheduler) anywhere(key Tree, holds func(*tree) bool) bool {
	return slices.ContainsFunc(s.hosts, func(h *host) bool { return h.trees[key] != nil && holds(h.trees[key]) })
}

// leavesRetry reports whether a host leaves the second try of a failed setup to another. While it
// has worked nowhere, one is enough to tell a blip from a broken commit.
func (s *Scheduler) leavesRetry(h *host, key Tree) bool {
	retried := func(other *tree) bool { return other.setupFailed() && (other.preparing || other.broken()) }
	return h.trees[key].setupFailed() && s.onlyFailed(key) && s.anywhere(key, retried)
}

// lost reports whether a tree will not be set up on a host.
func (s *Scheduler) lost(h *host, key Tree) bool {
	return h.trees[key].broken() || s.leavesRetry(h, key) && !s.anywhere(key, func(t *tree) bool { return t.preparing })
}

func (h *host) tree(key Tree) *tree {
	if h.trees[key] == nil {
		h.trees[key] = &tree{}
	}
	return h.trees[key]
}

// prove records a real result, which closes the breaker, and shows up the hosts that cannot do the same.
func (s *Scheduler) prove(h *host, key Tree) {
	record := h.Record
	record.Breaker = artifacts.Breaker{}
	if t := h.tree(key); !t.proven {
		t.proven = true
		s.remember(h, record)
		for _, other := range s.hosts {
			s.blame(other, key)
		}
	} else if !health.Open(h.Record.Breaker, s.now) {
		s.remember(h, record)
	}
}

// blame takes a tree out of use on a host where it fails, if it works on another.
func (s *Scheduler) blame(h *host, key Tree) {
	t := h.trees[key]
	if t == nil || t.proven || t.fault == nil || (!t.broken() && t.silences < setupTries) {
		return
	}
	if h.Record.Breaker.Fault != t.fault && s.provenAnywhere(key) {
		t.failures = setupTries
		s.warn(h, "%s cannot run the suite %s, which other hosts can: %v", h.Name, key.Suite, t.fault)
		s.trip(h, t.fault)
	}
}

// Prepared says that a tree is ready on a host, or why it is not.
func (s *Scheduler) Prepared(name string, key Tree, fault *artifacts.Fault, now time.Time) {
	s.now = now
	h := s.byName[name]
	t := h.tree(key)
	if t.preparing, t.ready = false, fault == nil; fault != nil {
		s.treeFailed(h, key, fault)
	}
}

func (s *Scheduler) treeFailed(h *host, key Tree, fault *artifacts.Fault) {
	switch fault.Kind {
	case artifacts.FaultBusy, artifacts.FaultLink:
		h.busyUntil = s.now.Add(time.Second)
		return
	case artifacts.FaultDiskFull, artifacts.FaultHost:
		if !health.Open(h.Record.Breaker, s.now) {
			s.warn(h, "%v", fault)
		}
		s.trip(h, fault)
	}
	t := h.tree(key)
	t.failures, t.fault = t.failures+1, fault
	if t.proven && t.failures == setupTries && fault.Kind == artifacts.FaultMissingTool {
		// Its runner starts, so blame passes it over.
		s.warn(h, "%s takes no more of the suite %s: %v", h.Name, key.Suite, fault)
	}
	s.blame(h, key)
}

func (s *Scheduler) prepare(h *host, key Tree) {
	if t := h.tree(key); h.up && !t.ready && !t.preparing && !t.broken() && !s.leavesRetry(h, key) && !s.now.Before(h.busyUntil) {
		t.preparing = true
		s.out.Prepare = append(s.out.Prepare, Preparation{Host: h.Name, Tree: key})
	}
}

func (s *Scheduler) provenAnywhere(key Tree) bool {
	return s.anywhere(key, func(t *tree) bool { return t.proven })
}

// prepareFirstCommit sets a host up while the listing runs.
func (s *Scheduler) prepareFirstCommit(h *host) {
	for _, suite := range s.suiteOrder[h.suitesBegun:] {
		s.prepare(h, Tree{suite, s.firstCommit[suite]})
	}
	h.suitesBegun = len(s.suiteOrder)
}

// onlyFailed reports whether a tree's setup has failed, and has not worked on any host.
func (s *Scheduler) onlyFailed(key Tree) bool {
	return !s.anywhere(key, func(t *tree) bool { return t.ready }) && s.anywhere(key, func(t *tree) bool { return t.failures > 0 })
}

// prepareFor sets a batch's tree up: everywhere for a sweep, else on one host with room. After a
// failure all hosts try at once, or a commit that cannot be set up would cost a wait for each.
func (s *Scheduler) prepareFor(b *batch, hosts []*host) {
	key := b.request.tree()
	if !b.whole || b.part != nil || s.onlyFailed(key) {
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
