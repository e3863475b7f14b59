package sched

import (
	"fmt"
	"slices"

	"shardgate/artifacts"
)

// split is one file whose tests are spread over several attempts.
type split struct {
	whole   artifacts.FileResult
	parts   int
	pending int
	// deck is what the parts so far were dealt from. If one had other tests, as on a host with
	// another system, it is misdealt: some test may be in no part.
	deck     string
	misdealt bool
	runWhole func()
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
			queue := func(p *part, why string, it item) {
				piece := &batch{request: b.request, lane: b.lane, whole: true, part: p, parent: b.parent, why: why, host: b.host, force: b.force, avoid: b.avoid}
				piece.add(it)
				s.push(piece)
			}
			whole := &split{whole: artifacts.FileResult{Path: it.path, Split: true}, parts: parts, pending: parts, runWhole: func() {
				if r := b.request; !r.withdrawn && !r.settled[it.path] {
					queue(nil, "its parts did not find the same tests in it", it)
				}
			}}
			share := it
			share.seconds /= float64(parts)
			for i := 1; i <= parts; i++ {
				queue(&part{whole, i}, b.why, share)
			}
			return true
		})
	}
	s.queue = slices.DeleteFunc(s.queue, func(b *batch) bool { return !b.whole && b.len() == 0 })
}

// join moves a part's result to Partial, and gives the last part the whole file's.
func (p *part) join(a *artifacts.Attempt) {
	result := a.Results[0]
	a.Partial, a.Results = &result, nil
	whole := &p.whole
	whole.Tests, whole.Seconds = artifacts.MergeTests(whole.Tests, result.Tests, artifacts.Worse), whole.Seconds+result.Seconds
	whole.PeakBytes = max(whole.PeakBytes, result.PeakBytes)
	if whole.Fault == "" {
		whole.Fault, whole.Message = result.Fault, result.Message
	}
	// A part that died before the deal has no deck, and its fault speaks for it.
	if result.Deck != "" {
		p.misdealt, p.deck = p.misdealt || p.deck != "" && p.deck != result.Deck, result.Deck
	}
	switch p.pending--; {
	case p.pending > 0:
	case p.misdealt:
		p.runWhole()
	default:
		a.Results = []artifacts.FileResult{*whole}
	}
}
