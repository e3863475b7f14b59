package verdict

import (
	"slices"

	"shardgate/artifacts"
)

// standing is where a failure stands. Of two rulings on one test, the larger counts.
type standing uint8

const (
	// clean and contended are steps on the way: it never failed in these pairs, or they cannot tell.
	clean standing = iota
	contended
	known
	flaky
	preexisting
	unmeasured
	// open is unmeasured for now, with requests that may settle it.
	open
	introduced
)

// ruling is a finding with its standing.
type ruling struct {
	artifacts.Finding
	standing standing
	// hostsFault says that it passes at the cut on another host than the one that it fails on.
	hostsFault bool
}

// outcome is what a review of a docket comes to.
type outcome struct {
	rulings []ruling
	wants   []artifacts.Request
	// blames are hosts on which a test fails at both commits although it passes elsewhere.
	blames []string
	notes  []string
}

// docket is one matter before the judge, with the outcome of its last review.
type docket struct {
	outcome
	review func() outcome
	// ofFile marks the dockets that wait their turn, and that stop at the cap.
	ofFile                  bool
	stale, admitted, queued bool
	// posted are the wants that the clerk counts.
	posted []artifacts.Request
}

const (
	// maxIntroducedFiles is the number of introduced files after which nothing more is rechecked.
	maxIntroducedFiles = 20
	// firstWindow is how many files are rechecked at once, plus one for each that turned out not to
	// be introduced. Without it, a cut that breaks every file would have each one run again before
	// the first twenty were confirmed.
	firstWindow = 2 * maxIntroducedFiles
)

// wish is a request with the number of times that dockets want it.
type wish struct {
	request artifacts.Request
	wanted  int
}

// clerk reviews the dockets whose evidence has changed, and tracks what they want.
type clerk struct {
	stale, queue []*docket
	active       map[*docket]bool
	window       int
	// seated are the active dockets that may go beyond first pairs, and so be convicted. There are
	// no more than the cap leaves room for; unseated wait for that.
	seated   map[*docket]bool
	unseated []*docket

	convicted      map[*docket]bool
	convictedFiles int
	blamed         map[string]int

	wishes  map[string]wish
	handed  map[string]bool
	touched []string
}

func newClerk() clerk {
	return clerk{
		active: map[*docket]bool{}, window: firstWindow, seated: map[*docket]bool{},
		convicted: map[*docket]bool{}, blamed: map[string]int{},
		wishes: map[string]wish{}, handed: map[string]bool{},
	}
}

func (c *clerk) reopen(d *docket) {
	if !d.stale {
		d.stale = true
		c.stale = append(c.stale, d)
	}
}

func (c *clerk) capped() bool { return c.convictedFiles >= maxIntroducedFiles }

func (c *clerk) idle() bool { return len(c.wishes) == 0 }

func (c *clerk) reviewAll() {
	for _, d := range c.stale {
		c.tally(d, -1)
		d.outcome, d.stale = d.review(), false
		c.tally(d, +1)
		c.schedule(d)
	}
	c.stale = nil
	if c.capped() {
		for d := range c.active {
			c.post(d, nil)
			d.admitted = false
		}
		clear(c.active)
		return
	}
	for len(c.unseated) > 0 && c.hasSeat() {
		d := c.unseated[0]
		if c.unseated = c.unseated[1:]; d.admitted {
			c.pursue(d)
		}
	}
	for len(c.queue) > 0 && len(c.active) < c.window {
		d := c.queue[0]
		c.queue, d.queued = c.queue[1:], false
		if len(d.wants) > 0 {
			d.admitted, c.active[d] = true, true
			c.pursue(d)
		}
	}
}

// tally adds a docket's outcome to the totals, or takes it out.
func (c *clerk) tally(d *docket, sign int) {
	for _, host := range d.blames {
		c.blamed[host] += sign
	}
	if !slices.ContainsFunc(d.rulings, func(r ruling) bool { return r.standing == introduced }) {
		return
	}
	if d.ofFile {
		c.convictedFiles += sign
	}
	if c.convicted[d] = true; sign < 0 {
		delete(c.convicted, d)
	}
}

func (c *clerk) schedule(d *docket) {
	switch {
	case !d.ofFile:
		c.post(d, d.wants)
	case d.admitted:
		if c.pursue(d); len(d.wants) == 0 {
			d.admitted = false
			delete(c.active, d)
			if !c.convicted[d] {
				c.window++
			}
		}
	case len(d.wants) > 0 && !d.queued:
		d.queued = true
		c.queue = append(c.queue, d)
	}
}

func (c *clerk) hasSeat() bool { return len(c.seated)+c.convictedFiles < maxIntroducedFiles }

// pursue posts what an admitted docket may have of its wants.
func (c *clerk) pursue(d *docket) {
	wants := d.wants
	switch {
	case c.convicted[d] || len(wants) == 0:
		delete(c.seated, d)
	case c.seated[d] || !slices.ContainsFunc(wants, isLaterPair):
	case c.hasSeat():
		c.seated[d] = true
	default:
		c.unseated, wants = append(c.unseated, d), slices.DeleteFunc(slices.Clone(wants), isLaterPair)
	}
	c.post(d, wants)
}

func isLaterPair(request artifacts.Request) bool {
	leg, ok := parseLeg(request.Key)
	return ok && leg.pair > 1
}

func (c *clerk) post(d *docket, wants []artifacts.Request) {
	for _, request := range wants {
		c.wishes[request.Key] = wish{request, c.wishes[request.Key].wanted + 1}
		c.touched = append(c.touched, request.Key)
	}
	for _, request := range d.posted {
		w := c.wishes[request.Key]
		if w.wanted--; w.wanted > 0 {
			c.wishes[request.Key] = w
			continue
		}
		delete(c.wishes, request.Key)
		c.touched = append(c.touched, request.Key)
	}
	d.posted = wants
}

// answered notes that the pool is through with a key, which then needs no withdrawing.
func (c *clerk) answered(key string) { delete(c.handed, key) }

func (c *clerk) news() Wants {
	var wants Wants
	for _, key := range c.touched {
		switch w, wanted := c.wishes[key]; {
		case wanted && !c.handed[key]:
			c.handed[key] = true
			wants.Ask = append(wants.Ask, w.request)
		case !wanted && c.handed[key]:
			delete(c.handed, key)
			wants.Withdraw = append(wants.Withdraw, key)
		}
	}
	c.touched = nil
	slices.Sort(wants.Withdraw)
	return wants
}
