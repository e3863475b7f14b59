package verdict

import (
	"fmt"
	"slices"

	"shardgate/artifacts"
)

// diedInSetup reports whether the runner's own global setup failed, which no listing runs.
func (r *record) diedInSetup() bool {
	return r.Stray != nil && r.Stray.Reason == artifacts.ReasonSetup
}

// judgeUnstarted rules on a global setup that has kept files from running. Those are unmeasured by
// themselves, so it is never forgiven. Both commits are tried on a quiet host, since such a setup
// often takes a port.
func (s *suite) judgeUnstarted(out *outcome) {
	j := s.judge
	var by *record
	for _, r := range s.unstarted {
		if slices.ContainsFunc(r.Files, func(path string) bool { f := j.file(s.name, path); return f.gaveUp != nil && f.lacksResult() }) {
			by = earlier(by, r)
		}
	}
	if by == nil || j.brief.Base == "" {
		return
	}
	r := ruling{standing: open, Finding: artifacts.Finding{
		Suite: s.name, Reason: artifacts.ReasonSetup, Message: by.Stray.Message, Order: by.Files[:1],
		Why: "The runner's global setup fails at the cut, and has not been compared with the base.",
	}}
	for _, commit := range []string{j.brief.Cut, j.brief.Base} {
		atCut, files := commit == j.brief.Cut, by.Files
		if !atCut {
			if files = j.basePaths(s.name, files); len(files) == 0 {
				return
			}
		}
		request := artifacts.Request{
			Key: key("unstarted", s.name, commit, by.ID), Purpose: artifacts.PurposeProbe, Suite: s.name, Commit: commit,
			Files: files, Host: by.Host, Quiet: true, Parent: by.ID, Why: "the runner's global setup failed there",
		}
		j.watch(&s.docket, request.Key)
		answer := j.answers[request.Key]
		switch {
		case answer == nil:
			out.wants, out.rulings = append(out.wants, request), append(out.rulings, r)
			return
		case atCut && answer.trouble().Reason == artifacts.ReasonNoResult && len(answer.Results) == 0:
			r.Evidence = append(r.Evidence, answer.observation(look{status: artifacts.Failed, message: answer.trouble().Message}))
		case !atCut && len(answer.Results) > 0:
			r.Evidence = append(r.Evidence, answer.observation(look{status: artifacts.Passed}))
		default:
			return
		}
	}
	r.standing, r.Why = introduced, fmt.Sprintf("The runner's global setup fails at the cut on %s, where it works at the base.", by.Host)
	out.rulings = append(out.rulings, r)
}
