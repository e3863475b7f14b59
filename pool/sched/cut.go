package sched

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sort"
	"time"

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
	if start*100 < share {
		part = min(part, 0.6)
	}
	if (1-part)*share > 2*start {
		// Shards that end one by one start their successors one by one, and let rechecks in sooner.
		share *= part + stagger*(math.Mod(float64(s.shards)*math.Phi, 1)-0.7)
	}
	if trusted {
		// No run ends before its longest file, so a shard may as well last that long.
		share = max(share, part*s.longest(b))
	}
	return min(max(share, 2*start), max(60, 200*start))
}

// setShortFilesApart lets every shard begin with some of them. Most files are short, so most
// failures and hangs are then found early, while their rechecks can still overlap the sweep.
func (s *Scheduler) setShortFilesApart(b *batch) {
	if b.whole || b.guessed*4 > b.len() || b.lane.Alone || b.lane.Exclusive {
		return
	}
	// What is held back for the end must be fine enough to even the slots out.
	limit := max(min(s.fairShare(), 60)/24, 2*s.starts[b.request.Suite])
	at := sort.Search(len(b.rest), func(i int) bool { return b.rest[i].seconds <= limit })
	short := b.rest[at:]
	b.rest = b.rest[:at:at]
	// Counting with the bits reversed visits the list evenly at every scale.
	width := bits.Len(uint(len(short)))
	for i := range uint(1) << width {
		if at := int(bits.Reverse(i) >> (bits.UintSize - width)); at < len(short) {
			b.short = append(b.short, short[at])
		}
	}
}

// shard is one in the making.
type shard struct {
	from  *batch
	items []item
	left  float64
}

func (sh *shard) take(list *[]item, at int) {
	it := (*list)[at]
	if at == 0 {
		*list = (*list)[1:]
	} else {
		*list = slices.Delete(*list, at, at+1)
	}
	sh.items, sh.left = append(sh.items, it), sh.left-it.seconds
	sh.from.count(it, -1)
}

// fill takes the longest files that fit, until the shard has limit files.
func (sh *shard) fill(list *[]item, limit int) {
	for len(*list) > 0 && len(sh.items) < limit {
		fits := sort.Search(len(*list), func(i int) bool { return (*list)[i].seconds <= sh.left })
		switch {
		case len(sh.items) == 0:
			fits = 0
		case fits == len(*list):
			// With no short file left, one may stick out by half, or the gaps would add up to one more round of shards.
			if fits--; (*list)[fits].seconds > 2*sh.left || len(sh.from.short) > 0 {
				return
			}
		case fits > 0:
			fits = max(fits, len(*list)-gapFillers)
		}
		sh.take(list, fits)
	}
}

func (sh *shard) fillShort(limit int) {
	for short := &sh.from.short; len(*short) > 0 && len(sh.items) < limit && (len(sh.items) == 0 || (*short)[0].seconds <= 2*sh.left); {
		sh.take(short, 0)
	}
}

// cut takes the next shard's files out of a batch: its part of the likely failures, the longest
// file, its part of the short ones, and then whatever best fills the gap.
func (s *Scheduler) cut(b *batch) []item {
	if b.whole {
		items := b.rest
		b.rest, b.seconds = nil, 0
		return items
	}
	s.reweigh(b)
	sh, most := shard{from: b, left: s.budget(b)}, mostFiles
	if b.lane.Alone || b.lane.Exclusive {
		most = 1
	}
	idle := max(1, s.expectedSlots(b.lane.Needs)-float64(s.outlook.count))
	withPartOf := func(list []item, among float64) int {
		return min(most, len(sh.items)+int(math.Ceil(float64(len(list))/among)))
	}
	if len(b.rest) > 0 && b.rest[0].seconds > sh.left/2 && most > 1 && float64(len(b.first)) < idle {
		// It would not fit behind anything else, and the run cannot end before it does.
		sh.take(&b.rest, 0)
	}
	sh.fill(&b.first, withPartOf(b.first, idle))
	sh.fill(&b.rest, min(most, len(sh.items)+1))
	// A slot that is the only idle one leaves some short files, to fill the gaps of the last shards.
	sh.fillShort(withPartOf(b.short, max(idle, 2)))
	sh.fill(&b.rest, most)
	sh.fillShort(most)
	sh.fill(&b.first, most)
	// A remainder that is quicker than a runner's start is not worth a shard.
	if b.seconds < s.starts[b.request.Suite] && len(sh.items)+b.len() <= most {
		sh.items = append(sh.items, b.items()...)
		b.first, b.short, b.rest, b.seconds = nil, nil, nil, 0
	}
	slices.SortStableFunc(sh.items, func(a, b item) int { return cmp.Or(b.precedence()-a.precedence(), cmp.Compare(a.seconds, b.seconds)) })
	return sh.items
}

func (it item) precedence() int {
	if it.first {
		return 1
	}
	return 0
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
