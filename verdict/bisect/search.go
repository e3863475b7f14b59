package bisect

import (
	"slices"
)

// mark is what is known of one commit.
type mark uint8

const (
	untried mark = iota
	good
	bad
	// skipped commits cannot be measured.
	skipped
)

// search looks along a line of commits, oldest first, for where good turns to bad. It does no I/O.
//
// One result can be luck, so the two commits that are to be named are each measured again, and so
// are the ends if they would refute the search.
type search struct {
	marks []mark
	// tries counts each commit's results. wavered says that some commit gave two different ones.
	tries   []int
	busy    map[int]bool
	wavered bool
}

const confirmations = 2

func newSearch(commits int) *search {
	return &search{marks: make([]mark, commits), tries: make([]int, commits), busy: map[int]bool{}}
}

// record takes a result. A commit that was ever bad stays bad, as in the verdict.
func (s *search) record(at int, result mark) {
	delete(s.busy, at)
	s.tries[at]++
	old := s.marks[at]
	s.wavered = s.wavered || old == good && result == bad || old == bad && result == good
	if old == untried || old == skipped || result == bad {
		s.marks[at] = result
	}
}

// bounds returns the first bad commit and the last good one before it. With no such bad one, hi is
// the last commit; with no such good one, lo is the first.
func (s *search) bounds() (lo, hi int) {
	if hi = slices.Index(s.marks, bad); hi < 0 {
		hi = len(s.marks) - 1
	}
	for lo = max(hi-1, 0); lo > 0 && s.marks[lo] != good; {
		lo--
	}
	return lo, hi
}

// refuted reports whether an end is not as the verdict had it.
func (s *search) refuted() bool {
	last := len(s.marks) - 1
	return s.marks[0] == bad || s.marks[last] != bad && s.tries[last] >= confirmations
}

// relapses reports whether a good commit follows a bad one.
func (s *search) relapses() bool {
	_, hi := s.bounds()
	return slices.Contains(s.marks[hi+1:], good)
}

// next returns the commits to probe now, so that up to width are in flight, and takes them as started.
func (s *search) next(width int) (probes []int) {
	start := func(at int) {
		if !s.busy[at] {
			s.busy[at], probes = true, append(probes, at)
		}
	}
	if s.refuted() {
		return nil
	}
	if last := len(s.marks) - 1; s.marks[last] != bad {
		start(last)
	}
	if s.tries[0] == 0 {
		start(0)
	}
	lo, hi := s.bounds()
	if !slices.Contains(s.marks[lo:hi+1], untried) {
		for _, at := range []int{lo, hi} {
			if s.tries[at] < confirmations {
				start(at)
			}
		}
		return probes
	}
	// Rounds that split the range evenly need fewer probes than filling each slot as it frees up.
	for at := range s.busy {
		if at > lo && at < hi {
			return probes
		}
	}
	var open []int
	for at := lo + 1; at < hi; at++ {
		if s.marks[at] == untried {
			open = append(open, at)
		}
	}
	for i, n := 1, min(len(open), max(1, width-len(s.busy))); i <= n; i++ {
		start(open[i*len(open)/(n+1)])
	}
	return probes
}

// needless returns the probes in flight whose result can no longer matter, and takes them as ended.
func (s *search) needless() (probes []int) {
	lo, hi := s.bounds()
	for at := range s.busy {
		if isEnd := at == 0 || at == len(s.marks)-1; s.refuted() || !isEnd && (at < lo || at > hi) {
			probes = append(probes, at)
			delete(s.busy, at)
		}
	}
	slices.Sort(probes)
	return probes
}
