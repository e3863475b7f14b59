package sched_test

import (
	"slices"
	"testing"

	"shardgate/pool/sched"
)

func TestACostlyStartIsPaidOnceInEachSlot(t *testing.T) {
	for seed := range 20 {
		w := newWorld(t, 2, 2)
		w.overhead, w.config.Suites["s"] = 20, sched.SuiteSpec{StartSeconds: startSeconds, Yields: true, Overhead: 20}
		w.sweep(w.addFiles(seeded(seed), 100))
		if w.play(); len(w.attempts) != 4 {
			t.Errorf("seed %d: %d processes in 4 slots", seed, len(w.attempts))
		}
	}
}

func TestACostlyStartIsLearnedInTheFirstRound(t *testing.T) {
	for seed := range 20 {
		w := newWorld(t, 2, 2)
		w.overhead, w.config.Suites["s"] = 20, sched.SuiteSpec{StartSeconds: startSeconds}
		w.sweep(w.addFiles(seeded(seed), 200))
		if w.play(); len(w.attempts) > 8 {
			t.Errorf("seed %d: %d processes in 4 slots", seed, len(w.attempts))
		}
	}
}

func TestFilesThatGoTogetherAreTheFirstShard(t *testing.T) {
	w := newWorld(t, 2, 2)
	files := w.addFiles(seeded(1), 100)
	for _, path := range files[:40] {
		w.edit(path, func(f *truth) { f.Together = true })
	}
	w.sweep(files)
	w.play()
	for _, a := range w.attempts {
		if a.ID == "a1" && !slices.Equal(a.Files, files[:40]) {
			t.Errorf("it has %v", a.Files)
		}
	}
}
