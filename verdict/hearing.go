package verdict

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"shardgate/artifacts"
)

// hearing is one review of a file.
type hearing struct {
	*file
	basePath string
	atBase   bool
	out      outcome

	// These hide the file's own, and have their cases named as in namer.
	sweeps, parts, alone, together []*sighting
	namer                          *sighting
	realigned                      map[*sighting]*sighting

	lines    []*line
	baseline []remembered
	// strange and racy remember what was found of whole legs, which all the file's tests share.
	strange, racy map[*sighting]bool
}

func (h *hearing) idAtBase() artifacts.FileID {
	return artifacts.FileID{Suite: h.Suite, Path: h.basePath}
}

// origin is the attempt that raised a question.
type origin struct {
	id, host, why string
	env           artifacts.Environment
}

func originOf(r *record) origin {
	return origin{id: r.ID, host: r.Host, env: r.Env, why: "it failed in " + r.ID}
}

// rule judges every failure of one test, and keeps the worst ruling.
func (h *hearing) rule(name string) {
	sightings := slices.Concat(h.inSweep(name), h.together)
	var first look
	var cited []artifacts.Observation
	for _, seen := range sightings {
		l := seen.look(name)
		if cited = append(cited, seen.by.observation(l)); l.failed() && !first.failed() {
			first = l
		}
	}
	if entry, ok := h.judge.knownAs(TestID{h.FileID, name}); ok {
		h.out.rulings = append(h.out.rulings, h.knownRuling(name, entry))
		return
	}

	var trials []trial
	for _, seen := range sightings {
		if seen.look(name).failed() {
			trials = append(trials, h.trySweep(seen, name))
		}
	}
	// What its pairs show counts by itself, whatever the sweep says, has said or will say.
	heard := map[*line]bool{}
	for _, seen := range h.alone {
		if !seen.look(name).failed() {
			continue
		}
		from, quiet := originOf(seen.by), strings.HasPrefix(seen.by.Request, kindQuiet)
		if l := h.aloneLine(from, quiet); !heard[l] {
			heard[l] = true
			trials = append(trials, h.tryLeg(from, quiet, name))
		}
	}

	worst := slices.MaxFunc(trials, func(a, b trial) int { return cmp.Compare(a.standing, b.standing) })
	for _, t := range trials {
		h.out.blames = append(h.out.blames, t.blame)
		if t.standing == open && worst.standing == open {
			t.line.call(t.need, t.avoid)
		}
		if t.standing == worst.standing {
			h.out.wants = append(h.out.wants, t.probes...)
		}
	}
	worst.Test, worst.Evidence = name, append(cited, worst.Evidence...)
	worst.Reason, worst.Message = cmp.Or(worst.Reason, first.reason), cmp.Or(worst.Message, first.message)
	h.out.rulings = append(h.out.rulings, worst.ruling)
}

// inSweep is what the sweep showed of a test. A part in which it failed stands for the joined
// result, so that it is rechecked where it failed.
func (h *hearing) inSweep(name string) []*sighting {
	parts := slices.DeleteFunc(slices.Clone(h.parts), func(part *sighting) bool { return !part.look(name).failed() })
	if len(parts) == 0 {
		return h.sweeps
	}
	return append(parts, slices.DeleteFunc(slices.Clone(h.sweeps), func(seen *sighting) bool { return seen.Split })...)
}

// trial is the judgement of one failure in one attempt.
type trial struct {
	weighing
	probes []artifacts.Request
}

// tryLeg judges a failure in a leg of the file's own pairs.
func (h *hearing) tryLeg(from origin, quiet bool, name string) trial {
	w := h.weighAlone(from, quiet, name, false)
	if w.standing == clean {
		w.standing, w.Why = flaky, "It failed in a recheck, and not when that was repeated with the host to itself."
		if len(w.passedOn) == 0 {
			w.giveUp(artifacts.ReasonUnsettled, "It failed while its host was busy, and was skipped on a quiet one.")
		}
	}
	return trial{weighing: w}
}

// weighAlone reads the file's own pairs, on a quiet host if a busy one may be the cause.
func (h *hearing) weighAlone(from origin, quiet bool, name string, race bool) weighing {
	q := h.question(name)
	q.race = race
	w := weigh(h.aloneLine(from, quiet), q)
	if w.standing == contended {
		w = weigh(h.aloneLine(from, true), q)
	}
	if w.line.cut.Quiet && (w.standing == introduced || w.standing == preexisting) {
		w.Why += " Nothing else of ours ran on the host."
	}
	if w.standing == preexisting && w.baseFailed == w.pairs && !q.passedBefore && h.passedInLedger(name, w.line.pairs[0].base) {
		w.giveUp(artifacts.ReasonEnvironment, "It fails at the base now, but passed there in an earlier run in the same "+
			"environment, so something outside the repository has broken. Mend that, or list it as known.")
		w.Differs = false
	}
	if w.standing == preexisting && refusedFocus.MatchString(w.Message) {
		w.giveUp(artifacts.ReasonUnsettled, "The runner refuses an .only at both commits, so the file's tests have not run. Remove the .only.")
	}
	if withheld := h.judge.brief.Withheld; w.standing == preexisting && withheld != nil {
		if what := withheld(h.FileID, w.Message); what != "" {
			w.giveUp(artifacts.ReasonEnvironment, "It fails at both commits, but may need "+what+", or list the test as known.")
			w.Differs = false
		}
	}
	return w
}

// refusedFocus is what Vitest and Bun say of an .only that the adapter could not take off.
var refusedFocus = regexp.MustCompile(`\[Vitest\] Unexpected \.only modifier|\.only is disabled in CI`)

// passedInLedger reports whether an earlier run saw it do better at the base than this leg did.
func (h *hearing) passedInLedger(name string, base *record) bool {
	if base == nil {
		return false
	}
	if h.baseline == nil {
		for _, before := range h.judge.brief.Baseline.all(h.idAtBase()) {
			h.baseline = append(h.baseline, remembered{before.Env, h.aligned(&sighting{FileResult: &before.Result})})
		}
	}
	now := h.aligned(base.sighting(h.basePath))
	return slices.ContainsFunc(h.baseline, func(before remembered) bool {
		if !before.env.Matches(base.Env) {
			return false
		}
		// Parts reach tests that lie behind a fault when the file is run whole.
		if name == wholeFile && !before.Split {
			if _, lost := lostSince(before.sighting, now); lost {
				return true
			}
		}
		// The ledger may hold only the passes, and so not show that the name has gone to another case.
		then, values := before.look(name), now.look(name).values
		return then.passed() && (then.values == 0 || then.values == values || h.namer == nil || values != h.namer.look(name).values)
	})
}

// remembered is a result that an earlier run saw.
type remembered struct {
	env artifacts.Environment
	*sighting
}

func (h *hearing) aloneLine(from origin, quiet bool) *line {
	kind := kindAlone
	if quiet {
		kind = kindQuiet
	}
	brief := &h.judge.brief
	return h.line(key(kind, h.Suite, h.Path, brief.Cut, brief.Base, machineOf(from.env).String()), from.env,
		func() artifacts.Request {
			return artifacts.Request{
				Purpose: artifacts.PurposePair, Files: []string{h.Path}, Parent: from.id, Why: from.why,
				Avoid: distinct(h.judge.benched, []string{from.host}), Quiet: quiet,
			}
		})
}

// line returns the hearing's one reading of a stem in an environment.
func (h *hearing) line(stem string, env artifacts.Environment, request func() artifacts.Request) *line {
	for _, l := range h.lines {
		if l.stem == stem && l.cut.Env == env {
			return l
		}
	}
	l := line{stem: stem, cut: request(), reached: func(leg *record, atBase bool) bool {
		if atBase {
			return leg.sighting(h.basePath) != nil
		}
		return leg.sighting(h.Path) != nil
	}}
	l.cut.Suite, l.cut.Commit, l.cut.Env = h.Suite, h.judge.brief.Cut, env
	if h.atBase {
		l.baseFiles = h.judge.basePaths(h.Suite, l.cut.Files)
	}
	opened := h.judge.open(&h.docket, l)
	h.lines = append(h.lines, opened)
	return opened
}

func (h *hearing) question(name string) question {
	return question{
		atCut:  func(leg *record) look { return h.lookAtCut(h.aligned(leg.sighting(h.Path)), name) },
		atBase: func(p pair) look { return h.lookAtBase(p, name) },
		doubts: func(p pair, cut look) bool { return h.doubts(p, cut, name) },
		varies: func(cut look) bool {
			return slices.ContainsFunc(h.sweeps, func(s *sighting) bool { return !sameFailure(s.look(name), cut) })
		},
		flaked:       h.judge.brief.Flaked[TestID{h.FileID, name}] || h.judge.brief.Flaked[TestID{h.idAtBase(), name}],
		eager:        h.wantsBothPairs(),
		passedBefore: slices.ContainsFunc(h.sweeps, func(s *sighting) bool { return s.look(name).passed() }),
	}
}

// lookAtCut reads a recheck. Some failures, such as a hook's, have a name only while they fail, so
// that absence is a pass. It is not if another failure has come instead: that may be the same test
// under a name that changes from run to run.
func (h *hearing) lookAtCut(seen *sighting, name string) look {
	l := seen.look(name)
	if l.status != artifacts.Absent || l.hidden {
		return l
	}
	if h.failsAnew(seen) || skippedWhole(seen.FileResult) {
		return look{hidden: true}
	}
	return look{status: artifacts.Passed}
}

func (h *hearing) lookAtBase(p pair, name string) look {
	if p.base == nil {
		return look{}
	}
	seen := h.aligned(p.base.sighting(h.basePath))
	l := seen.look(name)
	if h.basePath != h.Path {
		l.message = strings.ReplaceAll(l.message, h.basePath, h.Path)
	}
	if cut := h.aligned(p.cut.sighting(h.Path)); name == wholeFile && l.failed() && cut.Fault != "" {
		if survivor, lost := lostSince(seen, cut); lost {
			l.status, l.survivor = artifacts.Passed, survivor
		}
	}
	l.raceNearby = remember(&h.racy, seen, func() bool {
		return slices.ContainsFunc(seen.Tests, func(t artifacts.Test) bool { return t.Race })
	})
	return l
}

// failsAnew reports whether a recheck has a failure that no sweep has.
func (h *hearing) failsAnew(seen *sighting) bool {
	return remember(&h.strange, seen, func() bool {
		return slices.ContainsFunc(seen.failures(), func(name string) bool {
			return !slices.ContainsFunc(h.sweeps, func(s *sighting) bool { return s.look(name).failed() })
		})
	})
}

func remember(memory *map[*sighting]bool, seen *sighting, find func() bool) bool {
	found, ok := (*memory)[seen]
	if !ok {
		if found = find(); *memory == nil {
			*memory = map[*sighting]bool{}
		}
		(*memory)[seen] = found
	}
	return found
}

// doubts reports whether a failure on both sides may be chance, or the host's doing, and so hide a
// regression. A fault in mid-file is always doubted, since forgiving it forgives the tests behind it.
func (h *hearing) doubts(p pair, cut look, name string) bool {
	if name == wholeFile && cut.reason != artifacts.ReasonLoadError {
		return true
	}
	if len(h.sweeps) > 0 && h.failsAnew(h.aligned(p.cut.sighting(h.Path))) {
		return true
	}
	_, seenAtBase := h.judge.brief.Baseline.Files[h.idAtBase()]
	return p.cut.Purpose == artifacts.PurposePair && (slices.Contains(h.judge.benched, p.cut.Host) ||
		h.passedInLedger(name, p.base) || !seenAtBase && h.judge.brief.PassedLast[h.FileID])
}

// awaitBaseListing convicts no file that setup makes while only git says that the base lacks it.
func (h *hearing) awaitBaseListing() {
	brief := &h.judge.brief
	if h.atBase || brief.Base == "" || h.judge.suites[h.Suite].atBase != nil || exists(brief.ExistsAtCut, h.FileID) {
		return
	}
	for i := range h.out.rulings {
		if r := &h.out.rulings[i]; r.standing == introduced {
			r.standing, r.Reason = unmeasured, artifacts.ReasonUnsettled
			r.Why = "It fails at the cut. The file is not in git, and the base has not been listed to see if it makes that file too."
		}
	}
}

// withholdPardon takes back the pardon of a whole-file fault if a test of the file has broken.
func (h *hearing) withholdPardon() {
	rulings := h.out.rulings
	if len(rulings) == 0 || rulings[0].Test != wholeFile || rulings[0].standing != preexisting {
		return
	}
	if name, broken := h.brokenTest(); broken {
		rulings[0].standing, rulings[0].Reason, rulings[0].Differs = unmeasured, artifacts.ReasonUnsettled, false
		rulings[0].Why = "The base has a fault too, but it is not forgiven, since " + name + " passes there and not at the cut."
	}
}

// brokenTest returns a test that passed at the base, and is introduced or never has a result at the cut.
func (h *hearing) brokenTest() (string, bool) {
	passedAtBase := func(o artifacts.Observation) bool {
		return o.Commit == h.judge.brief.Base && o.Status == artifacts.Passed
	}
	for _, r := range h.out.rulings {
		if r.standing == introduced && slices.ContainsFunc(r.Evidence, passedAtBase) {
			return r.Test, true
		}
	}
	atCut := slices.Concat(h.sweeps, h.alone)
	for _, l := range h.lines {
		for _, p := range l.pairs {
			if p.base == nil {
				continue
			}
			if name, lost := lostSince(h.aligned(p.base.sighting(h.basePath)), atCut...); lost {
				return name, true
			}
		}
	}
	return "", false
}
