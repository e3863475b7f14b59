package sched

import (
	"math"
	"time"
)

// TickEvery is how often Tick is to be called.
const TickEvery = 100 * time.Millisecond

// computingPart is how much of a runner's start keeps a core busy.
const computingPart = 0.8

// processors are the cores of one or more hosts. With more slots than cores, runners that start
// together all get to their first test late. One after another, the last does so no later, and the
// others much sooner.
type processors struct {
	count, running int
	// bookedUntil is when they will have got through the starts so far, and gap what the last added.
	bookedUntil time.Time
	gap         float64
}

// processorsOf gives a host that has not named its cores, or is a cluster, more than it can fill.
func (s *Scheduler) processorsOf(h *host) *processors {
	name := h.facts.Processors
	if name == "" || h.facts.Cores <= 0 || h.Elastic {
		return &processors{count: math.MaxInt}
	}
	if s.processors[name] == nil {
		s.processors[name] = &processors{count: h.facts.Cores}
	}
	return s.processors[name]
}

func (p *processors) book(startSeconds float64, now time.Time) {
	if p.bookedUntil.Before(now) {
		p.bookedUntil = now
	}
	p.gap = computingPart * startSeconds / float64(p.count)
	p.bookedUntil = secondsAfter(p.bookedUntil, p.gap)
}

// crowded reports whether there are starts enough to keep every core busy until the next tick.
func (p *processors) crowded(now time.Time) bool {
	return p.running >= p.count && p.bookedUntil.After(secondsAfter(now.Add(TickEvery), p.gap*float64(p.count-1)))
}
