package verdict

import (
	"fmt"
	"math"
	"strings"

	"shardgate/artifacts"
)

const (
	maxSamples   = 20
	significance = 0.05
)

// tally counts the pairs in which a test has a result on both sides. The others are blind.
type tally struct {
	pairs, blind                    int
	cutFailed, cutPassed            int
	baseFailed, baseRan, bothFailed int
	alike, cutRaced                 int
	race, raceNearby                bool
	doubted, varied                 bool
	failedOn, bothFailedOn          []string
	baseStory, blindStory           string
}

func (t *tally) add(p pair, cut, base look, q question) {
	if cut.hidden || base.hidden {
		t.blind++
		t.blindStory = "It failed, and has no result in its rechecks at the cut: the file died first, or the test's name changes."
		if !cut.hidden {
			t.blindStory = "It fails at the cut, and the base dies before it has a result. Mend it, or list it as known."
		}
		return
	}
	t.pairs++
	t.race, t.raceNearby = t.race || cut.race, t.raceNearby || base.raceNearby
	t.baseStory = storyOf(base)
	if base.status >= artifacts.Passed {
		t.baseRan++
	}
	if base.failed() {
		t.baseFailed++
	}
	if cut.passed() {
		t.cutPassed++
	}
	if !cut.failed() {
		return
	}
	if t.cutFailed++; cut.race {
		t.cutRaced++
	}
	t.failedOn = distinct(t.failedOn, []string{p.cut.Host})
	if base.failed() {
		t.bothFailed++
		t.bothFailedOn = distinct(t.bothFailedOn, []string{p.cut.Host})
		if sameFailure(cut, base) {
			t.alike++
		}
		t.doubted, t.varied = t.doubted || q.doubts(p, cut), t.varied || q.varies(cut)
	}
}

func storyOf(base look) string {
	switch {
	case base.survivor != "":
		return fmt.Sprintf("although the base has a fault too, %s passes there and not here", base.survivor)
	case base.passed():
		return "passes at the base"
	case base.status == artifacts.Skipped:
		return "is skipped at the base"
	}
	return "does not exist at the base"
}

func (t *tally) score() string {
	return fmt.Sprintf("%d of %d times at the cut and %d of %d at the base", t.cutFailed, t.pairs, t.baseFailed, t.pairs)
}

func (t *tally) chance() float64 { return fisher(t.cutFailed, t.baseFailed, t.pairs) }

func (t *tally) worse() bool { return significant(t.cutFailed, t.baseFailed, t.pairs) }

// raceMayBeNew reports whether it is a race that the base has not been seen to fail by.
func (t *tally) raceMayBeNew() bool { return t.race && (t.baseFailed == 0 || !t.raceNearby) }

// raceIsNew reports whether the cut has a race that the base never shows. One that no pair repeats
// may be what the base shows in another test, since a detector blames whichever test is running.
func (t *tally) raceIsNew() bool {
	return t.raceMayBeNew() && (t.cutFailed > 0 || !t.raceNearby) &&
		(t.pairs == maxSamples || t.baseRan == 0 || t.worse() || significant(t.cutRaced, 0, t.pairs))
}

// hostBound reports whether it failed on one host only, always at both commits, and passed twice.
func (t *tally) hostBound() bool {
	return len(t.failedOn) == 1 && t.cutFailed == t.bothFailed && t.baseFailed == t.bothFailed && t.cutPassed >= 2
}

// clear reports whether more pairs are unlikely to show that the cut is worse.
func (t *tally) clear() bool {
	const ampleBaseFailures, amplePairs = 3, 8
	left := maxSamples - t.pairs
	switch {
	case t.raceMayBeNew() && left > 0:
		return false
	case !significant(t.cutFailed+left, t.baseFailed, maxSamples), t.hostBound():
		return true
	case t.cutFailed == t.pairs:
		return false
	}
	return t.cutFailed <= t.baseFailed && (t.baseFailed >= ampleBaseFailures || t.pairs >= amplePairs)
}

// significant leaves a margin for rounding, since three pairs of three give exactly 0.05.
func significant(cutFailed, baseFailed, pairs int) bool {
	return cutFailed > baseFailed && fisher(cutFailed, baseFailed, pairs) < significance-1e-9
}

// fisher is the one-sided p of Fisher's exact test: the chance that so many of the failures, or
// more, fall on the cut's side if the commits are alike.
func fisher(cutFailed, baseFailed, pairs int) float64 {
	failures, p := cutFailed+baseFailed, 0.0
	for atCut := cutFailed; atCut <= min(failures, pairs); atCut++ {
		p += choose(pairs, atCut) * choose(pairs, failures-atCut)
	}
	return p / choose(2*pairs, failures)
}

func choose(n, k int) float64 {
	ways := 1.0
	for i := range k {
		ways = ways * float64(n-i) / float64(i+1)
	}
	return math.Round(ways)
}

// names lists hosts or files in a sentence.
func names(list []string) string {
	const most = 5
	if list = distinct(list[:min(len(list), maxLine)]); len(list) > most {
		return strings.Join(list[:most], ", ") + " and others"
	}
	return strings.Join(list, ", ")
}

// because ends a sentence with the reason why an attempt lacks a result, and the first line of its message.
func because(attempt *record) string {
	trouble := attempt.trouble()
	first, _, _ := strings.Cut(trouble.Message, "\n")
	switch {
	case trouble.Reason == artifacts.ReasonSetup:
		// Its message is the installer's log, whose first line says nothing of the cause.
		return fmt.Sprintf(" (%s: see `shardgate logs %s`).", trouble.Reason, attempt.ID)
	case first == "":
		return fmt.Sprintf(" (%s).", trouble.Reason)
	}
	return fmt.Sprintf(" (%s: %s).", trouble.Reason, first)
}
