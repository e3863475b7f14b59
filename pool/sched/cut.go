package sched

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sort"
)

// mostFiles keeps a runner's arguments, memory and report within bounds.
const mostFiles = 1000

// gapFillers is how many of the shortest files may fill a gap. Taking one from further up the list
// would cost time in proportion to the suite.
const gapFillers = 512

// setShortFilesApart lets every shard begin with some of them. Most files are short, so most
// failures and hangs are then found early, while their rechecks can still overlap the sweep.
func (s *Scheduler) setShortFilesApart(b *batch) {
	if b.whole || !b.trusted() || b.lane.Alone || b.lane.Exclusive {
		return
	}
	// What is held back for the end must be fine enough to even the slots out.
	limit := max(min(s.fairShare(), 60)/24, 2*s.starts[b.request.Suite])
	at := longestWithin(b.rest, limit)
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

// longestWithin finds the first file that takes at most some seconds, in a list with the longest first.
func longestWithin(list []item, seconds float64) int {
	return sort.Search(len(list), func(i int) bool { return list[i].seconds <= seconds })
}

// fill takes the longest files that fit, until the shard has limit files.
func (sh *shard) fill(list *[]item, limit int) {
	for len(*list) > 0 && len(sh.items) < limit {
		fits := longestWithin(*list, sh.left)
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

// trade swaps one file for the one in a short list that leaves the least gap. The quick files have
// gone early, so nothing else can even out the last shards.
func (sh *shard) trade(list *[]item) {
	least, give, get := math.Abs(sh.left), -1, -1
	for i, it := range sh.items {
		if i == 0 || it.first || len(*list) > gapFillers {
			continue
		}
		room := sh.left + it.seconds
		fits := longestWithin(*list, room)
		for at := max(0, fits-1); at <= min(fits, len(*list)-1); at++ {
			if gap := math.Abs(room - (*list)[at].seconds); gap < least {
				least, give, get = gap, i, at
			}
		}
	}
	if give < 0 {
		return
	}
	given := sh.items[give]
	sh.items, sh.left = slices.Delete(sh.items, give, give+1), sh.left+given.seconds
	sh.from.count(given, 1)
	sh.take(list, get)
	*list = slices.Insert(*list, longestWithin(*list, given.seconds), given)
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
	idle := s.idleSlots(b)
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
	sh.trade(&b.rest)
	// A remainder that is quicker than a runner's start is not worth a shard.
	if b.seconds < s.leastWorth(b) && len(sh.items)+b.len() <= most {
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
