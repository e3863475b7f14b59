package bisect

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// play runs a search to its end, answering probes in a random order.
func play(random *rand.Rand, commits, width int, answer func(at int) mark) (s *search, probes int) {
	for s = newSearch(commits); ; probes++ {
		s.needless()
		s.next(width)
		busy := slices.Sorted(maps.Keys(s.busy))
		if len(busy) == 0 {
			return s, probes
		}
		at := busy[random.IntN(len(busy))]
		s.record(at, answer(at))
	}
}

func TestTheCulpritIsAlwaysWithinBounds(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		commits := 2 + random.IntN(60)
		culprit, unmeasurable := 1+random.IntN(commits-1), map[int]bool{}
		for range random.IntN(commits) * int(seed%2) {
			unmeasurable[1+random.IntN(commits-1)] = true
		}
		delete(unmeasurable, commits-1)
		s, _ := play(random, commits, 1+random.IntN(9), func(at int) mark {
			switch {
			case unmeasurable[at]:
				return skipped
			case at >= culprit:
				return bad
			}
			return good
		})
		lo, hi := s.bounds()
		between := slices.ContainsFunc(s.marks[lo+1:hi], func(m mark) bool { return m != skipped })
		if lo >= culprit || hi < culprit || between || s.tries[lo] < 2 || s.tries[hi] < 2 || s.tries[0] == 0 || s.tries[commits-1] == 0 {
			t.Fatalf("seed %d: culprit %d, bounds %d and %d, marks %v, tries %v", seed, culprit, lo, hi, s.marks, s.tries)
		}
	}
}

func TestASearchEndsWhateverItIsTold(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		commits, asked := 2+random.IntN(40), 0
		play(random, commits, 1+random.IntN(9), func(int) mark {
			if asked++; asked > 3*commits {
				t.Fatalf("seed %d: it does not end", seed)
			}
			return []mark{good, bad, skipped}[random.IntN(3)]
		})
	}
}

func TestProbesGrowWithTheLogarithmAndFillTheSlots(t *testing.T) {
	answer := func(at int) mark { return map[bool]mark{false: good, true: bad}[at >= 700] }
	if _, probes := play(rand.New(rand.NewPCG(1, 0)), 1025, 1, answer); probes > 15 {
		t.Errorf("%d probes for 1,024 commits", probes)
	}
	if first := newSearch(101).next(5); !slices.Equal(first, []int{100, 0, 25, 50, 75}) {
		t.Errorf("the first round is %v", first)
	}
}
