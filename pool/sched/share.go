package sched

import (
	"math"
	"time"

	"shardgate/pool/health"
)

// stagger is the range over which the first shards' lengths are spread, as a part of the fair share.
const stagger = 0.3

// outlook sums up the running attempts, so that cutting a shard need not visit them.
type outlook struct {
	// ends adds up when each is expected to end, in seconds since the scheduler began.
	ends  float64
	count int
	last  time.Time
}

func (s *Scheduler) expect(r *run, end time.Time) {
	if !r.expectedEnd.IsZero() {
		s.outlook.ends -= r.expectedEnd.Sub(s.began).Seconds()
		s.outlook.count--
	}
	if r.expectedEnd = end; !end.IsZero() {
		s.outlook.ends += end.Sub(s.began).Seconds()
		s.outlook.count++
		if end.After(s.outlook.last) {
			s.outlook.last = end
		}
	}
}

// expectedSlots counts the slots that will probably work on files with some needs.
func (s *Scheduler) expectedSlots(needs string) float64 {
	var willing, reluctant int
	for _, h := range s.hosts {
		switch {
		case h.fault != nil, h.seen && !h.meets(needs):
		case h.benched != "" || h.hold.Why != "" || health.Open(h.Record.Breaker, s.now):
			reluctant += h.capacity(false)
		default:
			willing += h.size()
		}
	}
	if willing > 0 {
		return float64(willing)
	}
	return float64(max(1, reluctant))
}

// fairShare is how long each slot would work if all that is left were spread evenly.
func (s *Scheduler) fairShare() float64 {
	running := max(0, s.outlook.ends-float64(s.outlook.count)*s.now.Sub(s.began).Seconds())
	return (running + s.queuedWork()) / s.expectedSlots("")
}

func (s *Scheduler) queuedWork() (work float64) {
	for _, b := range s.queue {
		work += b.seconds
		if b.whole {
			work += s.starts[b.request.Suite]
		}
	}
	return work
}

// budget is how many seconds of files the next shard gets. Every shard pays for a runner's start,
// so few and large is best, but what is held back evens out the errors of the estimates. The less
// they can be trusted, or mended by taking files back, the more is held back.
func (s *Scheduler) budget(b *batch) float64 {
	suite, start := s.config.Suites[b.request.Suite], s.starts[b.request.Suite]
	share := s.fairShare()
	if suite.isCostly(start) {
		// The running attempts' starts are in that, and those of the idle slots are yet to come.
		share -= start * (1 - s.idleSlots(b)/s.expectedSlots(b.lane.Needs))
	}
	if b.lane.Needs != "" {
		share = max(share, b.seconds/s.expectedSlots(b.lane.Needs))
	}
	if b.host != "" {
		return b.seconds
	}
	trusted := b.trusted()
	part := 0.85
	switch {
	case !trusted && !suite.Yields:
		part = 0.34
	case !trusted, !suite.Yields:
		part = 0.6
	}
	// A start that costs nothing makes small shards free.
	if start*100 < share {
		part = min(part, 0.6)
	}
	// A short run loses more by another start in each slot than timings are wrong by.
	doubt := 1 - part
	if trusted && !suite.Yields {
		doubt = 0.2
	}
	if doubt*share > 2*start {
		// Shards that end one by one start their successors one by one, and let rechecks in sooner.
		share *= part + stagger*(math.Mod(float64(s.shards)*math.Phi, 1)-0.7)
	}
	if trusted {
		// No run ends before its longest file, so a shard may as well last that long.
		share = max(share, part*s.longest(b))
	}
	return min(max(share, 2*s.leastWorth(b)), max(60, 200*start))
}
