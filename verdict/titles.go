package verdict

import (
	"regexp"
	"slices"
	"strings"

	"shardgate/artifacts"
)

// ordinal is what an adapter, or Go itself, adds to a title that a file has used before.
var ordinal = regexp.MustCompile(` ?#\d+$`)

// titled are the tests of a file that have one title, and so are told apart only by their places.
type titled struct {
	count   int
	hasPass bool
}

// titleOf leaves a name such as "issue #7" whole, unless the file has an "issue" too. Go numbers
// subtests without a name from the first.
func (s *sighting) titleOf(name string) string {
	title := ordinal.ReplaceAllString(name, "")
	if strings.HasSuffix(title, "/") || title != wholeFile && s.look(title).status != artifacts.Absent {
		return title
	}
	return name
}

func (s *sighting) titledLike(name string) titled {
	if s.byTitle == nil {
		s.byTitle = map[string]titled{}
		for _, test := range s.Tests {
			title := s.titleOf(test.Name)
			others := s.byTitle[title]
			s.byTitle[title] = titled{others.count + 1, others.hasPass || test.Status == artifacts.Passed}
		}
	}
	return s.byTitle[s.titleOf(name)]
}

// doubtSharedTitles takes back the pardon of a test that may be another of its title, which passed at the base.
func (h *hearing) doubtSharedTitles() {
	for i := range h.out.rulings {
		r := &h.out.rulings[i]
		if r.standing != preexisting || r.Test == wholeFile {
			continue
		}
		mayHaveMoved := func(p pair) bool {
			if p.base == nil {
				return false
			}
			base, cut := p.base.sighting(h.basePath), p.cut.sighting(h.Path)
			if !base.look(r.Test).failed() || !cut.look(r.Test).failed() {
				return false
			}
			before := base.titledLike(r.Test)
			return before.hasPass && (cut.titledLike(r.Test).count != before.count || r.Differs && h.judge.changes.touched[h.Path])
		}
		if slices.ContainsFunc(h.lines, func(l *line) bool { return slices.ContainsFunc(l.pairs, mayHaveMoved) }) {
			r.standing, r.Reason, r.Differs = unmeasured, artifacts.ReasonUnsettled, false
			r.Why = "Of the tests with this title, one fails at the base and another passes there. They have changed, so this may be " +
				"the one that passed. Give them titles of their own, and mend this one or list it as known."
		}
	}
}
