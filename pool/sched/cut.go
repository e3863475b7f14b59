package sched

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"shardgate/artifacts"
	"shardgate/pool/health"
)

// mostFiles keeps a runner's arguments, memory and report within bounds.
const mostFiles = 1000

// stagger is the range over which the first shards' lengths are spread, as a part of the fair share.
const stagger = 0.3

// gapFillers is how many of the shortest files may fill a gap. Taking one from further up the list
// would cost time in proportion to the suite.
const gapFillers = 512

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
			work += s.config.Suites[b.request.Suite].StartSeconds
		}
	}
	return work
}

// budget is how many seconds of files the next shard gets. Every shard pays for a runner's start,
// so few and large is best, but what is held back evens out the errors of the estimates. The less
// they can be trusted, or mended by taking files back, the more is held back.
func (s *Scheduler) budget(b *batch) float64 {
	suite := s.config.Suites[b.request.Suite]
	share := s.fairShare()
	if b.lane.Needs != "" {
		share = max(share, b.seconds/s.expectedSlots(b.lane.Needs))
	}
	if b.host != "" {
		return b.seconds
	}
	trusted := b.guessed*4 <= b.len()
	part := 0.85
	switch {
	case !trusted && !suite.Yields:
		part = 0.34
	case !trusted, !suite.Yields:
		part = 0.6
	}
	// A start that costs nothing makes small shards free.
	if suite.StartSeconds*100 < share {
		part = min(part, 0.6)
	}
	if (1-part)*share > 4*suite.StartSeconds {
		// Shards that end one by one start their successors one by one, and let rechecks in sooner.
		share *= part + stagger*(math.Mod(float64(s.shards)*math.Phi, 1)-0.7)
	}
	if trusted {
		// No run ends before its longest file, so a shard may as well last that long.
		share = max(share, part*s.longest(b))
	}
	return min(max(share, 2*suite.StartSeconds), max(60, 200*suite.StartSeconds))
}

// cut takes the next shard's files out of a batch: its share of the likely failures, then the
// longest files, then whatever best fills the gap.
func (s *Scheduler) cut(b *batch) []item {
	if b.whole {
		items := b.rest
		b.rest, b.seconds = nil, 0
		return items
	}
	s.reweigh(b)
	var items []item
	left, most := s.budget(b), mostFiles
	if b.lane.Alone || b.lane.Exclusive {
		most = 1
	}
	take := func(list *[]item, at int) {
		it := (*list)[at]
		if at == 0 {
			*list = (*list)[1:]
		} else {
			*list = slices.Delete(*list, at, at+1)
		}
		items, left = append(items, it), left-it.seconds
		b.count(it, -1)
	}
	fill := func(list *[]item, limit int) {
		for len(*list) > 0 && len(items) < limit {
			// A file may stick out by half, or the gaps would add up to one more round of shards.
			fits := sort.Search(len(*list), func(i int) bool { return (*list)[i].seconds <= left })
			if len(items) == 0 {
				fits = 0
			} else if fits == len(*list) {
				if fits--; (*list)[fits].seconds > 2*left {
					return
				}
			} else if fits > 0 {
				fits = max(fits, len(*list)-gapFillers)
			}
			take(list, fits)
		}
	}
	fill(&b.first, min(most, int(math.Ceil(float64(len(b.first))/s.expectedSlots(b.lane.Needs)))))
	fill(&b.rest, most)
	fill(&b.first, most)
	// A remainder that is quicker than a runner's start is not worth a shard.
	if b.seconds < s.config.Suites[b.request.Suite].StartSeconds && len(items)+b.len() <= most {
		items = append(items, b.items()...)
		b.first, b.rest, b.seconds = nil, nil, 0
	}
	return items
}

// reweigh applies what this run has learned to a batch of files that have no history.
func (s *Scheduler) reweigh(b *batch) {
	guess := s.guess(b.request.Suite)
	if b.guessed < b.len() || s.learned[b.request.Suite] == nil || math.Abs(math.Log(guess*float64(b.len())/b.seconds)) < 0.25 {
		return
	}
	for _, list := range [][]item{b.first, b.rest} {
		for i := range list {
			list[i].seconds = guess
		}
	}
	b.seconds = guess * float64(b.len())
}

// split is one file whose tests are spread over several attempts.
type split struct {
	whole   artifacts.FileResult
	parts   int
	pending int
}

type part struct {
	*split
	index int
}

func (p *part) String() string {
	if p == nil {
		return ""
	}
	return fmt.Sprintf("%d/%d", p.index, p.parts)
}

// splitLongFiles replaces each file that may be split, and is longer than a slot's share, by its parts.
func (s *Scheduler) splitLongFiles(b *batch) {
	suite := s.config.Suites[b.request.Suite]
	if !b.lane.Split || !suite.Splits || b.whole || b.lane.Exclusive {
		return
	}
	slots := s.expectedSlots(b.lane.Needs)
	size := max(s.fairShare()/2, 4*suite.StartSeconds)
	for _, list := range []*[]item{&b.first, &b.rest} {
		*list = slices.DeleteFunc(*list, func(it item) bool {
			parts := int(min(slots, it.seconds/size))
			if !it.known {
				// The rule is all that says that it is long.
				parts = int(min(slots, 4))
			}
			if parts < 2 {
				return false
			}
			b.count(it, -1)
			whole := &split{whole: artifacts.FileResult{Path: it.path}, parts: parts, pending: parts}
			it.seconds /= float64(parts)
			for i := 1; i <= parts; i++ {
				piece := &batch{request: b.request, lane: b.lane, whole: true, part: &part{whole, i}, parent: b.parent, why: b.why, host: b.host, avoid: b.avoid}
				piece.add(it)
				s.push(piece)
			}
			return true
		})
	}
	s.queue = slices.DeleteFunc(s.queue, func(b *batch) bool { return !b.whole && b.len() == 0 })
}

// join moves a part's result out of the judge's sight, and gives the last part the whole file's.
func (p *part) join(a *artifacts.Attempt) {
	result := a.Results[0]
	a.Partial, a.Results = &result, nil
	whole := &p.whole
	whole.Tests, whole.Seconds = append(whole.Tests, result.Tests...), whole.Seconds+result.Seconds
	whole.PeakBytes = max(whole.PeakBytes, result.PeakBytes)
	if whole.Fault == "" {
		whole.Fault, whole.Message = result.Fault, result.Message
	}
	if p.pending--; p.pending == 0 {
		a.Results = []artifacts.FileResult{*whole}
	}
}
