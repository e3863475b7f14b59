package verdict

import (
	"fmt"
	"slices"

	"shardgate/artifacts"
)

// How many pairs each conclusion takes.
const (
	pairsToConvict = 2
	// pairsInDoubt forgive a failure on both sides when something speaks against it.
	pairsInDoubt = 3
	// pairsOfAFlake forgive a failure on both sides of a test that may well be flaky at the base.
	pairsOfAFlake = 6
	// maxBlind is how many pairs may lack the test's result, unless more have it.
	maxBlind = 3
	wave     = 4
)

// question is one test, or one whole-file fault, as a line of pairs is to be read for it.
type question struct {
	atCut  func(leg *record) look
	atBase func(p pair) look
	// doubts says that one pair that fails on both sides is not enough to forgive it.
	doubts func(p pair, cut look) bool
	// varies says that it fails in another way than it did at first.
	varies func(cut look) bool
	// flaked and race make it a matter for sampling from the start.
	flaked, race bool
	// eager asks for the second pair along with the first.
	eager bool
	// passedBefore says that the sweep saw it pass, which casts doubt on a host where it fails.
	passedBefore bool
	// replay ends with a first pass at the cut, and steady with any.
	replay, steady bool
}

// weighing is what a line shows of a question.
type weighing struct {
	ruling
	tally
	// failed says that it failed in some leg at the cut, and passedOn where it passed there.
	failed   bool
	passedOn []string
	// line is to have need pairs, if the standing is open.
	line  *line
	need  int
	avoid []string
	blame string
}

// weigh applies the rows of the verdict's table that rest on pairs.
func weigh(l *line, q question) weighing {
	w := weighing{line: l}
	w.race = q.race
	shown, busy := false, false
	for _, leg := range l.legs {
		cut := q.atCut(leg)
		shown, busy = shown || !cut.hidden, busy || cut.contended
		if cut.passed() {
			w.passedOn = append(w.passedOn, leg.Host)
		}
		if cut.failed() && !w.failed {
			w.failed, w.Reason, w.Message = true, cut.reason, cut.message
		}
	}

	sampled := q.flaked || q.race
	if !w.failed && shown && (q.replay || !sampled) {
		return w.cited(q)
	}
	for _, p := range l.pairs {
		cut, base := q.atCut(p.cut), q.atBase(p)
		if !l.cut.Quiet && (cut.contended || base.contended) {
			busy = true
			break
		}
		if w.add(p, cut, base, q); w.convict(q.flaked) {
			return w.cited(q)
		}
		if w.pairs == maxSamples {
			break
		}
	}
	switch {
	case q.steady && len(w.passedOn) > 0:
	case busy && !l.cut.Quiet:
		w.standing = contended
	default:
		w.conclude(q)
	}
	return w.cited(q)
}

// convict rules the failure introduced if the pairs so far prove it.
func (w *weighing) convict(flaked bool) bool {
	steady := w.cutFailed == w.pairs
	switch {
	case w.pairs == 0:
		return false
	case w.raceIsNew():
		w.Why = fmt.Sprintf("The cut shows a data race that the base did not show in %s.", count(w.pairs, "pair"))
	case steady && w.baseFailed == 0 && w.pairs >= pairsToConvict && !flaked && !w.race:
		if w.line.base == "" {
			w.baseStory = "there is no base to compare with"
		}
		w.Why = fmt.Sprintf("It fails at the cut in %s, and %s.", count(w.pairs, "pair"), w.baseStory)
	case w.worse():
		w.Why = fmt.Sprintf("It failed %s, which chance does not explain (p = %.3f).", w.score(), w.chance())
		if !steady {
			w.Reason = artifacts.ReasonNewlyFlaky
		}
	default:
		return false
	}
	w.standing = introduced
	return true
}

// conclude rules on a failure that is not proved introduced, or calls for more pairs.
func (w *weighing) conclude(q question) {
	neverPassed := w.cutFailed == w.pairs && len(w.passedOn) == 0
	bothFail := neverPassed && w.baseFailed == w.pairs
	mixed := !bothFail && (!neverPassed || w.baseFailed > 0)
	sampled := q.flaked || w.race
	need := min((w.pairs/wave+1)*wave, maxSamples)
	switch {
	case w.blind >= maxBlind && w.blind > w.pairs || len(w.line.pairs) == maxLine:
		w.giveUp(artifacts.ReasonUnsettled, w.blindStory)
		return
	case w.pairs == 0 && !sampled:
		if need = 1; q.eager {
			need = pairsToConvict
		}
	case w.pairs == 0:
	case bothFail && !w.raceMayBeNew():
		if need = w.pairsToForgive(sampled); w.pairs >= need {
			w.forgive(fmt.Sprintf("It fails at the base too, in %s on %s.", count(w.pairs, "pair"), names(w.failedOn)))
			return
		}
	case !mixed && !sampled:
		need = pairsToConvict
	case w.clear():
		w.acquit()
		return
	}
	if stuck := w.line.stuck(); stuck != nil {
		w.giveUp(stuck.trouble().Reason, fmt.Sprintf("It failed, and could not be rechecked at %s%s",
			artifacts.ShortHash(stuck.Commit), because(stuck)))
		return
	}
	w.standing, w.need = open, need+w.blind
	w.Reason, w.Why = artifacts.ReasonUnsettled, "It failed, and its rechecks have not finished."
	w.avoid = w.uninformative(q)
}

// uninformative returns the hosts on which another pair would teach the least.
func (w *weighing) uninformative(q question) []string {
	if q.passedBefore && w.baseRan == 0 {
		// With no base to compare with, only another host can show that the first is at fault.
		return w.failedOn
	}
	broken := without(w.bothFailedOn, w.passedOn)
	if len(without(without(w.failedOn, w.bothFailedOn), w.passedOn)) == 0 {
		return broken
	}
	// Some host has shown only a regression. Hosts that never show it would dilute that into a flake.
	return distinct(broken, without(w.passedOn, w.failedOn))
}

func without(list, others []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(name string) bool { return slices.Contains(others, name) })
}

func (w *weighing) pairsToForgive(sampled bool) int {
	switch {
	case sampled:
		return pairsOfAFlake
	case (w.doubted || w.varied) && w.Reason == artifacts.ReasonHang:
		return pairsToConvict
	case w.alike == 0 && !w.varied:
		// The cut says one thing every time, and the base another: a new failure over an old flake.
		return pairsOfAFlake
	case w.doubted || w.varied:
		return pairsInDoubt
	}
	return 1
}

// acquit ends a sample in which the cut was not shown to be worse.
func (w *weighing) acquit() {
	switch {
	case !w.failed:
		w.standing = clean
	case w.cutFailed == w.pairs && len(w.passedOn) == 0:
		w.forgive(fmt.Sprintf("It failed %s, so the cut is not clearly worse.", w.score()))
	case len(w.passedOn) == 0:
		w.giveUp(artifacts.ReasonUnsettled, "It fails or is skipped at the cut, and was never seen to pass there.")
	case w.hostBound() && !slices.Contains(w.passedOn, w.failedOn[0]):
		w.standing, w.blame = flaky, w.failedOn[0]
		w.Why = fmt.Sprintf("It failed at both commits on %s, and passes on %s.", w.blame, names(w.passedOn))
	default:
		w.standing = flaky
		w.Why = fmt.Sprintf("It failed %s, so the cut is not clearly worse.", w.score())
	}
}

func (w *weighing) forgive(why string) {
	w.standing, w.Why, w.Differs = preexisting, why, w.alike == 0
	if w.Differs {
		w.Why += " Its message there is another."
	}
}

func (w *weighing) giveUp(reason artifacts.Reason, why string) {
	w.standing, w.Reason, w.Why = unmeasured, reason, why
}

// cited returns the weighing with what each leg showed as its evidence.
func (w weighing) cited(q question) weighing {
	for _, leg := range w.line.legs {
		w.Evidence = append(w.Evidence, leg.observation(q.atCut(leg)))
		at := slices.IndexFunc(w.line.pairs, func(p pair) bool { return p.cut == leg })
		if at >= 0 && w.line.pairs[at].base != nil {
			p := w.line.pairs[at]
			base := q.atBase(p)
			if base.survivor != "" {
				base.status = artifacts.Failed
			}
			w.Evidence = append(w.Evidence, p.base.observation(base))
		}
	}
	return w
}
