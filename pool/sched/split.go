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
