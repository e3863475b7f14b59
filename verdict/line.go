package verdict

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"shardgate/artifacts"
)

// The kinds of line, which begin their keys.
const (
	kindAlone  = "pair"
	kindQuiet  = "quiet"
	kindReplay = "replay"
	kindStray  = "stray"
)

const (
	// maxLosses is how many tries at one pair may come to nothing before it is given up.
	maxLosses = 3
	// maxTries also bounds the tries that are no loss: stopped, or made in another environment.
	maxTries = 12
	// maxLine bounds a line's pairs, with those in which the test had no result.
	maxLine = 2 * maxSamples
)

// legKey names one leg of one try at one pair. A lost pair is tried again under its own number, so
// that a line has no gap, even for a resumed run that is not told of the loss.
type legKey struct {
	stem      string
	pair, try int
	atBase    bool
}

func (k legKey) String() string {
	side := "cut"
	if k.atBase {
		side = "base"
	}
	return fmt.Sprintf("%s.%d.%d.%s", k.stem, k.pair, k.try, side)
}

func parseLeg(key string) (legKey, bool) {
	parts := strings.Split(key, ".")
	if len(parts) != 4 {
		return legKey{}, false
	}
	number, _ := strconv.Atoi(parts[1])
	try, _ := strconv.Atoi(parts[2])
	leg := legKey{stem: parts[0], pair: number, try: try, atBase: parts[3] == "base"}
	return leg, number >= 1 && number <= maxLine && try >= 1 && try <= maxTries
}

// pair is the two legs of a try. In a finished pair, base is nil if the base lacks the file.
type pair struct{ cut, base *record }

// series is the answers under one stem, by pair and by try.
type series [][]pair

func (s series) with(leg legKey, r *record) series {
	for len(s) < leg.pair {
		s = append(s, nil)
	}
	tries := &s[leg.pair-1]
	for len(*tries) < leg.try {
		*tries = append(*tries, pair{})
	}
	if p := &(*tries)[leg.try-1]; leg.atBase {
		p.base = earlier(p.base, r)
	} else {
		p.cut = earlier(p.cut, r)
	}
	return s
}

// line is a numbered row of pairs that all ask one question. They are read in the order of their
// numbers, up to the first that is unfinished, so that a later pair cannot undo what they proved.
type line struct {
	stem string
	// cut is the request for a leg at the cut, but for its key.
	cut  artifacts.Request
	base string
	// baseFiles is empty if there is nothing to run at the base.
	baseFiles []string
	// reached says whether a leg has the result that is asked for.
	reached func(leg *record, atBase bool) bool

	pairs []pair
	// legs is every usable leg at the cut, in a finished pair or not.
	legs  []*record
	steps []step

	// need is how many pairs the rulings call for, and avoid the hosts that they distrust.
	need  int
	avoid []string
}

// step is the state of one numbered pair.
type step struct {
	done bool
	next legKey
	// after is the cut's leg, if next is the base's.
	after     *record
	lostHosts []string
	// stuck is the last loss, if no further try will be made.
	stuck *record
}

// open reads the answers to a line, and has d reviewed when more come.
func (j *Judge) open(d *docket, l line) *line {
	j.watch(d, l.stem)
	// Setting the base up meanwhile would disturb a quiet leg at the cut, and never the base's.
	if l.base = j.brief.Base; len(l.baseFiles) > 0 && !l.cut.Quiet {
		l.cut.Ahead = l.base
	}
	for i, tries := range j.series[l.stem] {
		s, finished := l.read(i+1, tries)
		if s.done && len(l.pairs) == i {
			l.pairs = append(l.pairs, finished)
		}
		l.steps = append(l.steps, s)
	}
	return &l
}

func (l *line) read(number int, tries []pair) (s step, finished pair) {
	fresh := legKey{stem: l.stem, pair: number, try: len(tries) + 1}
	s.next = fresh
	losses, last := 0, (*record)(nil)
	lose := func(leg *record) {
		s.next, s.after, last = fresh, nil, leg
		switch reason := leg.trouble().Reason; {
		case reason == artifacts.ReasonStopped:
		case leg.Commit == l.cut.Commit && leg.GaveUp != nil && (reason == artifacts.ReasonNoHost || l.cut.Host != ""):
			// The pool has waited for a host already, and there is no other to turn to.
			losses = maxLosses
		default:
			losses++
		}
	}
	for i, p := range tries {
		at := legKey{stem: l.stem, pair: number, try: i + 1}
		switch {
		case p.cut == nil:
			s.next, s.after = at, nil
		case !l.reached(p.cut, false):
			lose(p.cut)
		case !p.cut.Env.Matches(l.cut.Env):
			last = p.cut
		default:
			l.legs = append(l.legs, p.cut)
			switch {
			case s.done:
			case len(l.baseFiles) == 0:
				s.done, finished = true, pair{cut: p.cut}
			case p.base == nil:
				at.atBase = true
				s.next, s.after = at, p.cut
			case l.reached(p.base, true):
				s.done, finished = true, p
			default:
				lose(p.base)
				s.lostHosts = append(s.lostHosts, p.cut.Host)
			}
		}
	}
	if !s.done && (losses >= maxLosses || s.next.try > maxTries) {
		s.stuck = last
	}
	return s, finished
}

// stuck returns the loss that keeps the line from growing, if there is one.
func (l *line) stuck() *record {
	if len(l.pairs) < len(l.steps) {
		return l.steps[len(l.pairs)].stuck
	}
	return nil
}

// call raises the number of pairs that the line is to have.
func (l *line) call(pairs int, avoid []string) {
	l.need = max(l.need, min(pairs, maxLine))
	l.avoid = distinct(l.avoid, avoid)
}

// requests are the next legs of the pairs that were called for.
func (l *line) requests() []artifacts.Request {
	var requests []artifacts.Request
	for i := len(l.pairs); i < l.need; i++ {
		s := step{next: legKey{stem: l.stem, pair: i + 1, try: 1}}
		if i < len(l.steps) {
			s = l.steps[i]
		}
		if s.stuck != nil {
			break
		}
		if !s.done {
			requests = append(requests, l.request(s))
		}
	}
	return requests
}

func (l *line) request(s step) artifacts.Request {
	request := l.cut
	request.Key = s.next.String()
	if s.after == nil {
		if request.Host == "" {
			request.Avoid = distinct(s.lostHosts, l.avoid, l.cut.Avoid)
		}
		return request
	}
	request.Commit, request.Files = l.base, l.baseFiles
	request.Host, request.Env, request.Avoid, request.Ahead = s.after.Host, machineOf(s.after.Env), nil, ""
	request.Parent, request.Why = s.after.ID, "to compare with the cut on the same host"
	return request
}

// machineOf is an environment without its runner, whose version may be part of the commit.
func machineOf(env artifacts.Environment) artifacts.Environment {
	env.Runner = ""
	return env
}

// distinct joins short lists, keeping the first of each name.
func distinct(lists ...[]string) []string {
	var all []string
	for _, name := range slices.Concat(lists...) {
		if name != "" && !slices.Contains(all, name) {
			all = append(all, name)
		}
	}
	return all
}
