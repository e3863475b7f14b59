package ledger

import (
	"slices"

	"shardgate/artifacts"
)

// Overheads returns the seconds that a process of each suite spends on no file. If damaged it is empty.
func (l *Ledger) Overheads() map[string]float64 {
	overheads, _ := readJSON[map[string]float64](l.path("overheads.json"))
	if overheads == nil {
		overheads = map[string]float64{}
	}
	return overheads
}

// learnOverheads takes the lower median, since a cold cache or a lost link only ever adds.
func (l *Ledger) learnOverheads(attempts []artifacts.Attempt) error {
	seen, overheads := map[string][]float64{}, l.Overheads()
	for _, attempt := range attempts {
		if attempt.Overhead > 0 {
			seen[attempt.Suite] = append(seen[attempt.Suite], attempt.Overhead)
		}
	}
	for suite, seconds := range seen {
		slices.Sort(seconds)
		overheads[suite] = seconds[(len(seconds)-1)/2]
	}
	return writeJSON(l.path("overheads.json"), overheads, unsynced)
}
