package verdict

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"shardgate/artifacts"
)

func (k Known) expired(now time.Time) bool { return !k.Until.IsZero() && !now.Before(k.Until) }

func (k Known) hasFile(id artifacts.FileID) bool {
	return (k.Suite == "" || k.Suite == id.Suite) && (k.File == id.Path || doublestar.MatchUnvalidated(k.File, id.Path))
}

// partSeparators begin the name of a test's subtest, parameter or member. In JavaScript a name is
// prose, and "GET /users/:id" is no part of "GET /users".
func partSeparators(runner string) []string {
	switch runner {
	case "bun", "jest", "node", "vitest":
		return []string{" > "}
	}
	return []string{"/", "[", "::", " > "}
}

func (k Known) hasTest(name, runner string) bool {
	rest, ok := strings.CutPrefix(name, k.Test)
	return k.Test == "" || ok && (rest == "" || slices.ContainsFunc(partSeparators(runner), func(s string) bool {
		return strings.HasPrefix(rest, s)
	}))
}

func (k Known) story() string {
	if k.Why == "" {
		return "It is listed as known."
	}
	return "It is listed as known: " + strings.TrimSuffix(k.Why, ".") + "."
}

func (j *Judge) knownAs(id TestID) (Known, bool) {
	for _, k := range j.brief.Known {
		if !k.expired(j.brief.Now) && k.hasTest(id.Test, j.brief.Runners[id.Suite]) && k.hasFile(id.FileID) {
			return k, true
		}
	}
	return Known{}, false
}

// mayBeKnown reports whether a failure in the file may need no pair.
func (j *Judge) mayBeKnown(id artifacts.FileID) bool {
	return slices.ContainsFunc(j.brief.Known, func(k Known) bool { return !k.expired(j.brief.Now) && k.hasFile(id) })
}

func (h *hearing) knownRuling(name string, entry Known) ruling {
	r := ruling{standing: known, Finding: artifacts.Finding{Test: name, Why: entry.story()}}
	for _, seen := range slices.Concat(h.inSweep(name), h.together, h.alone) {
		l := seen.look(name)
		if r.Evidence = append(r.Evidence, seen.by.observation(l)); l.failed() && r.Reason == "" {
			r.Reason, r.Message = l.reason, l.message
		}
	}
	if h.atBase && r.Reason != "" && h.passedAtBase(name) {
		h.out.notes = append(h.out.notes, fmt.Sprintf("%s has failures that are listed as known, but passed at the base: this commit may have caused them.", h.Path))
	}
	return r
}

// passedAtBase reports whether the ledger's results have the test as passed, in the environment where it now fails.
func (h *hearing) passedAtBase(name string) bool {
	before, ok := h.judge.brief.Baseline.Files[h.idAtBase()]
	return ok && h.aligned(&sighting{FileResult: &before.Result}).look(name).passed() && slices.ContainsFunc(h.sweeps, func(s *sighting) bool {
		return s.by.Env.Matches(before.Env) && s.look(name).failed()
	})
}

// knownNotes points out the entries that have expired, and those whose tests pass.
func (j *Judge) knownNotes() []string {
	var notes []string
	for _, k := range j.brief.Known {
		name := strings.TrimSpace(k.File + " " + k.Test)
		if k.expired(j.brief.Now) {
			notes = append(notes, fmt.Sprintf("The known failure %s has expired, and is judged like any other.", name))
		} else if where := j.passesIn(k); len(where) > 0 {
			notes = append(notes, fmt.Sprintf("The known failure %s passes on %s; its entry may no longer be needed.", name, names(where)))
		}
	}
	return notes
}

// passesIn returns the hosts on which an entry's tests passed in the sweep, and none failed.
func (j *Judge) passesIn(k Known) []string {
	worst := map[string]artifacts.Status{}
	for _, f := range j.files {
		if !k.hasFile(f.FileID) {
			continue
		}
		for _, seen := range f.sweeps {
			host := seen.by.Host
			if seen.Fault != "" && k.Test == wholeFile {
				worst[host] = artifacts.Failed
			}
			for _, test := range seen.Tests {
				if k.hasTest(test.Name, j.brief.Runners[f.Suite]) {
					worst[host] = max(worst[host], test.Status)
				}
			}
		}
	}
	var hosts []string
	for host, status := range worst {
		if status == artifacts.Passed {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	return hosts
}
