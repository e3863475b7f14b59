package verdict

import (
	"fmt"
	"slices"

	"shardgate/artifacts"
)

// stray is an attempt at the cut that failed in a way that none of its files can be blamed for.
type stray struct {
	docket
	judge *Judge
	by    *record
	// paths and files leave out those that did not load. Their faults are their own, and excuse nothing.
	paths []string
	files []*file
}

func (j *Judge) noteStray(by *record) {
	if !by.strayed() {
		return
	}
	s := &stray{judge: j, by: by}
	s.docket.review = s.review
	s.paths = slices.DeleteFunc(slices.Clone(by.Files), func(path string) bool {
		seen := by.sighting(path)
		return seen != nil && seen.Fault == artifacts.ReasonLoadError
	})
	if len(s.paths) == 0 {
		s.paths = by.Files
	}
	for _, path := range s.paths {
		f := j.file(by.Suite, path)
		s.files, f.strays = append(s.files, f), append(f.strays, s)
	}
	j.strays = append(j.strays, s)
	j.clerk.reopen(&s.docket)
}

// review replays the attempt, unless splitting it has found a file with a fault.
func (s *stray) review() outcome {
	first := look{status: artifacts.Failed, reason: s.by.Stray.Reason, message: s.by.Stray.Message}
	q := question{
		atCut: lookAtProcess, atBase: strayAtBase,
		doubts: func(pair, look) bool { return false }, varies: func(cut look) bool { return !sameFailure(first, cut) },
	}
	l := s.line()
	w := weigh(l, q)
	var out outcome
	switch {
	case w.standing == introduced:
		w.Order = s.paths
	case slices.ContainsFunc(s.files, hasFault):
		return out
	case w.standing == clean:
		w.standing, w.Why = flaky, "It did not happen again when the attempt was replayed."
	case w.standing == open && !slices.ContainsFunc(s.files, func(f *file) bool { return f.lacksResult() && f.gaveUp == nil }):
		l.call(w.need, nil)
		out.wants = l.requests()
	}
	if w.Reason == "" {
		w.Reason = first.reason
	}
	w.Suite, w.Message = s.by.Suite, first.message
	w.Why = fmt.Sprintf("The runner failed on %s with no file to blame, running %s. %s", s.by.Host, names(s.paths), w.Why)
	w.Evidence = append([]artifacts.Observation{s.by.observation(first)}, w.Evidence...)
	out.rulings = []ruling{w.ruling}
	return out
}

func (s *stray) line() *line {
	j, by := s.judge, s.by
	return j.open(&s.docket, line{
		stem: key(kindStray, by.Suite, by.ID, j.brief.Cut, j.brief.Base),
		cut: artifacts.Request{
			Purpose: artifacts.PurposeReplay, Suite: by.Suite, Commit: j.brief.Cut, Files: s.paths,
			Host: by.Host, Env: by.Env, Parent: by.ID, Why: "the runner failed there with no file to blame",
		},
		baseFiles: j.basePaths(by.Suite, s.paths),
		reached:   func(leg *record, _ bool) bool { return !lookAtProcess(leg).hidden },
	})
}

func hasFault(f *file) bool {
	return slices.ContainsFunc(f.sweeps, func(s *sighting) bool { return s.Fault != "" })
}

// lookAtProcess says whether a process as a whole ended well.
func lookAtProcess(leg *record) look {
	if leg.strayed() {
		return look{status: artifacts.Failed, reason: leg.Stray.Reason, message: leg.Stray.Message}
	}
	for _, result := range leg.Results {
		if result.Fault != "" {
			return look{status: artifacts.Failed, reason: result.Fault, message: result.Message}
		}
	}
	if len(leg.Results) == 0 || len(leg.Results) < len(leg.Files) {
		return look{hidden: true}
	}
	return look{status: artifacts.Passed}
}

// strayAtBase does not let a fault that one file had at the base excuse a stray at the cut.
func strayAtBase(p pair) look {
	if p.base == nil {
		return look{}
	}
	l := lookAtProcess(p.base)
	if l.failed() && p.base.Stray == nil && !sameFailure(l, lookAtProcess(p.cut)) {
		return look{hidden: true}
	}
	return l
}

// strayRulings leaves out a stray if a part of its files has one that stands no better. Those that
// could not be measured for one cause are one ruling, as a runner may fail so in every attempt.
func (j *Judge) strayRulings() []ruling {
	var rulings []ruling
	unsettled := map[[3]string][]ruling{}
	for _, s := range j.strays {
		if len(s.rulings) == 0 || s.hasPart() {
			continue
		}
		if r := s.rulings[0]; r.standing == unmeasured || r.standing == open {
			cause := [3]string{r.Suite, string(r.Reason), incidental.ReplaceAllString(r.Message, "")}
			unsettled[cause] = append(unsettled[cause], r)
		} else {
			rulings = append(rulings, r)
		}
	}
	for _, alike := range unsettled {
		r := slices.MinFunc(alike, func(a, b ruling) int { return compareFindings(a.Finding, b.Finding) })
		if len(alike) > 1 {
			r.Why += fmt.Sprintf(" It failed in the same way in %s.", count(len(alike)-1, "other attempt"))
		}
		rulings = append(rulings, r)
	}
	return rulings
}

func (s *stray) hasPart() bool {
	for _, f := range s.files {
		for _, part := range f.strays {
			if len(part.files) < len(s.files) && len(part.rulings) > 0 && part.rulings[0].standing >= s.rulings[0].standing &&
				!slices.ContainsFunc(part.files, func(g *file) bool { return !slices.Contains(g.strays, s) }) {
				return true
			}
		}
	}
	return false
}
