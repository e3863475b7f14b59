package verdict

import (
	"fmt"
	"slices"

	"shardgate/artifacts"
)

// Pollution is a file that has failed only in one process with others. Order has them all.
type Pollution struct {
	artifacts.FileID
	Order []string
}

const kindPollution = "pollution"

// repeatPollutions runs each such file in that company again. Shards change from run to run, so
// that merely running the gate twice would otherwise clear the failure.
func (s *suite) repeatPollutions(out *outcome) {
	s.tryTogether(s.judge.brief.Pollutions, "failed in one process in an earlier run", out)
	s.tryTogether(s.namesakes, "have one module name", out)
}

func (s *suite) tryTogether(companies []Pollution, why string, out *outcome) {
	j := s.judge
	for _, p := range companies {
		if p.Suite != s.name {
			continue
		}
		files := slices.DeleteFunc(slices.Clone(p.Order), func(path string) bool { return !j.file(s.name, path).listed })
		if len(files) < 2 {
			continue
		}
		request := artifacts.Request{
			Key: key(kindPollution, append([]string{s.name, j.brief.Cut}, files...)...), Purpose: artifacts.PurposeReplay,
			Suite: s.name, Commit: j.brief.Cut, Files: files, Why: "they " + why,
		}
		j.watch(&s.docket, request.Key)
		r := ruling{standing: unmeasured, Finding: artifacts.Finding{
			Suite: s.name, File: p.Path, Why: fmt.Sprintf("%s %s, and have not been tried together.", names(files), why),
		}}
		switch answer := j.answers[request.Key]; {
		case answer == nil:
			r.standing, r.Reason = open, artifacts.ReasonStopped
			if !slices.ContainsFunc(out.wants, func(other artifacts.Request) bool { return other.Key == request.Key }) {
				out.wants = append(out.wants, request)
			}
		case len(answer.Results) == 0 && !answer.strayed():
			r.Reason, r.Message = answer.trouble().Reason, answer.trouble().Message
		default:
			continue
		}
		out.rulings = append(out.rulings, r)
	}
}

// notePollution has the failures of such a run judged like those of a sweep.
func (j *Judge) notePollution(r *record) {
	j.noteStray(r)
	for _, result := range r.Results {
		if seen := r.sighting(result.Path); seen.Failing() {
			f := j.file(r.Suite, seen.Path)
			f.together = insertSighting(f.together, seen)
			f.touch()
		}
	}
}
