package ledger

import (
	"slices"

	"shardgate/artifacts"
)

func (l *Ledger) passesPath(commit, recipe string) string {
	return l.commitPath(commit, recipe+".passes.jsonl.gz")
}

// Passes returns tests that have passed at a commit, although its Results may say otherwise. They
// show later that a failure there is not the commit's. A file may come several times.
func (l *Ledger) Passes(commit, recipe string) (passes []Measured) {
	if _, err := readResults(l.passesPath(commit, recipe), func(m Measured) { passes = append(passes, m) }); err != nil {
		return nil
	}
	return passes
}

// KeepBasePasses adds to the Passes of the run's base.
func (w *Writer) KeepBasePasses(suite string, passes []Measured) error {
	return w.keepPasses(w.Base, w.Recipes[suite], passes)
}

func (w *Writer) keepPasses(commit, recipe string, more []Measured) error {
	if len(more) == 0 {
		return nil
	}
	return w.ledger.locked(func() error {
		passes, byPath := w.ledger.Passes(commit, recipe), map[string][]Measured{}
		for _, m := range passes {
			byPath[m.Result.Path] = append(byPath[m.Result.Path], m)
		}
		for _, m := range more {
			news := passesLost(m, byPath[m.Result.Path]...)
			passes, byPath[m.Result.Path] = append(passes, news...), append(byPath[m.Result.Path], news...)
		}
		return writeResults(w.ledger.passesPath(commit, recipe), w.ID, slices.Values(passes))
	})
}

// passesLost returns m with only the passes that none of the others has in its environment, if any.
func passesLost(m Measured, others ...Measured) []Measured {
	kept, keptWhole := map[string]bool{}, false
	for _, other := range others {
		if other.Env.Matches(m.Env) {
			keptWhole = keptWhole || other.Result.Fault == ""
			for _, test := range other.Result.Tests {
				kept[test.Name] = kept[test.Name] || test.Status == artifacts.Passed
			}
		}
	}
	m.Result.Tests = slices.DeleteFunc(slices.Clone(m.Result.Tests), func(test artifacts.Test) bool {
		return test.Status != artifacts.Passed || kept[test.Name]
	})
	if len(m.Result.Tests) == 0 && (keptWhole || m.Result.Fault != "") {
		return nil
	}
	return []Measured{m}
}
