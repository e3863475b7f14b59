package sched

import (
	"cmp"
	"slices"
	"time"

	"shardgate/artifacts"
)

// request is what is known of one key, which may be before its Request has been submitted.
type request struct {
	artifacts.Request
	submitted, withdrawn bool
	// answered is for a request that is not a sweep; a sweep's files are settled one by one.
	answered bool
	// total counts a sweep's files, with those that an earlier controller settled.
	total   int
	settled map[string]bool
	// untimed says that a sweep's weights were guesses when it began, with settledThen files done.
	untimed     bool
	began       time.Time
	settledThen int
	// holder is the attempt that is to measure a file, if one is running.
	holder map[string]*run
	// budgets is what has been spent on a file, or under "" on a request that is not a sweep.
	budgets map[string]*budget
	// unfit hosts turned out to have another environment.
	unfit []string
}

func (r *request) tree() Tree  { return Tree{Suite: r.Suite, Commit: r.Commit} }
func (r *request) sweep() bool { return r.Purpose == artifacts.PurposeSweep }

func (s *Scheduler) request(key string) *request {
	if s.requests[key] == nil {
		s.requests[key] = &request{settled: map[string]bool{}, holder: map[string]*run{}, budgets: map[string]*budget{}}
	}
	return s.requests[key]
}

// item is a file with its weight.
type item struct {
	path string
	// seconds is a guess unless known.
	seconds      float64
	known, first bool
}

// batch is queued work: files of one lane that shards are cut from, or one whole attempt.
type batch struct {
	request *request
	lane    Lane
	// Unless the batch is whole, both lists have the longest file first.
	first, rest []item
	// short are its quick files, in an order of which every stretch is a fair sample.
	short   []item
	seconds float64
	guessed int
	whole   bool
	// urgent work goes ahead of the sweep.
	urgent bool

	shard, parent, why string
	host               string
	avoid              []string
	force              bool
	part               *part

	queued time.Time
	// halvings counts the splits that led to it.
	halvings int
	// evicted is the attempt that has been asked to make room for it.
	evicted *run
}

func (b *batch) items() []item { return slices.Concat(b.first, b.short, b.rest) }
func (b *batch) len() int      { return len(b.first) + len(b.short) + len(b.rest) }

// trusted reports whether most of its weights are timings, and not guesses.
func (b *batch) trusted() bool { return b.guessed*4 <= b.len() }

func paths(items []item) []string {
	var list []string
	for _, it := range items {
		list = append(list, it.path)
	}
	return list
}

// leastSeconds keeps files that take no time from weighing nothing.
const leastSeconds = 0.002

// Submit queues a request, less what is already measured or running.
func (s *Scheduler) Submit(req artifacts.Request, now time.Time) {
	s.now = now
	r := s.request(req.Key)
	if r.submitted && !r.withdrawn {
		return
	}
	r.Request, r.submitted, r.withdrawn = req, true, false
	if s.firstCommit[req.Suite] == "" {
		s.firstCommit[req.Suite], s.suiteOrder = req.Commit, append(s.suiteOrder, req.Suite)
	}
	template := batch{request: r, parent: req.Parent, why: req.Why, host: req.Host, avoid: req.Avoid, force: req.Force, shard: req.Shard}
	if r.sweep() {
		template.whole, template.urgent = req.Shard != "", req.Shard != ""
		files := slices.DeleteFunc(slices.Clone(req.Files), func(path string) bool { return r.settled[path] })
		r.total = len(r.settled) + len(files)
		s.enqueue(template, slices.DeleteFunc(files, func(path string) bool { return r.holder[path] != nil }))
	} else if !r.answered && r.holder[""] == nil {
		s.enqueueWhole(template)
	}
}

// Withdraw drops a request, and stops what runs for it.
func (s *Scheduler) Withdraw(key string) {
	r := s.request(key)
	r.withdrawn = true
	s.queue = slices.DeleteFunc(s.queue, func(b *batch) bool { return b.request == r })
	for _, holder := range r.holder {
		s.stop(holder)
	}
}

// weigh describes files. One without a history weighs the median of the others.
func (s *Scheduler) weigh(suite string, files []string) ([]item, []Lane) {
	items, lanes := make([]item, len(files)), make([]Lane, len(files))
	var known []float64
	for i, path := range files {
		id := artifacts.FileID{Suite: suite, Path: path}
		file := s.config.Describe(id)
		if s.hungry[id] {
			file.Alone, file.Exclusive = true, true
		}
		items[i], lanes[i] = item{path: path, seconds: max(file.Seconds, leastSeconds), known: file.Seconds > 0, first: file.First}, file.Lane
		if items[i].known {
			known = append(known, items[i].seconds)
		}
	}
	guess := s.guess(suite)
	if slices.Sort(known); len(known) > 0 && s.learned[suite] == nil {
		guess = known[len(known)/2]
	}
	for i := range items {
		if !items[i].known {
			items[i].seconds = guess
		}
	}
	return items, lanes
}

// guess is the mean time of the files without a history that have run so far.
func (s *Scheduler) guess(suite string) float64 {
	if m := s.learned[suite]; m != nil {
		return max(m.sum/m.count, leastSeconds)
	}
	return 1
}

// enqueue queues a sweep's files, in a batch like template for each lane.
func (s *Scheduler) enqueue(template batch, files []string) {
	items, lanes := s.weigh(template.request.Suite, files)
	byLane := map[Lane]*batch{}
	var batches []*batch
	for i, it := range items {
		b := byLane[lanes[i]]
		if b == nil {
			b = new(template)
			b.lane = lanes[i]
			b.whole = b.part != nil || (b.whole || b.lane.Together) && !b.lane.Alone && !b.lane.Exclusive
			byLane[b.lane], batches = b, append(batches, b)
		}
		b.add(it)
	}
	for _, b := range batches {
		if !b.whole {
			longestFirst := func(a, b item) int { return cmp.Compare(b.seconds, a.seconds) }
			slices.SortStableFunc(b.first, longestFirst)
			slices.SortStableFunc(b.rest, longestFirst)
		}
		s.push(b)
	}
	for _, b := range batches {
		s.splitLongFiles(b)
		s.setShortFilesApart(b)
	}
}

func (b *batch) add(it item) {
	if it.first && !b.whole {
		b.first = append(b.first, it)
	} else {
		b.rest = append(b.rest, it)
	}
	b.count(it, 1)
}

func (b *batch) count(it item, sign int) {
	b.seconds += float64(sign) * it.seconds
	if !it.known {
		b.guessed += sign
	}
}

// enqueueWhole queues a request that is not a sweep, in the strictest lane of its files.
func (s *Scheduler) enqueueWhole(b batch) {
	r := b.request
	b.whole, b.urgent, b.lane = true, true, Lane{Exclusive: r.Quiet}
	items, lanes := s.weigh(r.Suite, r.Files)
	for i, it := range items {
		b.add(it)
		if lane := lanes[i]; r.Purpose != artifacts.PurposeList {
			b.lane = Lane{
				Needs: cmp.Or(b.lane.Needs, lane.Needs), Exclusive: b.lane.Exclusive || lane.Exclusive,
				Timeout: max(b.lane.Timeout, lane.Timeout), Memory: max(b.lane.Memory, lane.Memory),
			}
		}
	}
	s.push(&b)
}

// push keeps the queue in order: urgent work, led by what is bound to one host and so ends a chain;
// then work that few hosts can take; then the longest.
func (s *Scheduler) push(b *batch) {
	b.queued = s.now
	at, _ := slices.BinarySearchFunc(s.queue, b, func(a, b *batch) int {
		return cmp.Or(a.rank()-b.rank(), s.compareLength(a, b), -1)
	})
	s.queue = slices.Insert(s.queue, at, b)
}

func (b *batch) rank() int {
	switch {
	case b.urgent && (b.host != "" || b.request.sweep() || b.request.Purpose == artifacts.PurposeList):
		return 0
	case b.urgent:
		return 1
	case b.lane.Exclusive:
		return 2
	case b.lane.Needs != "" || b.part != nil || b.lane.Together:
		return 3
	}
	return lastRank
}

// lastRank is that of a sweep's ordinary files.
const lastRank = 4

func (s *Scheduler) compareLength(a, b *batch) int {
	if s.config.Eager && a.urgent {
		return cmp.Compare(s.longest(a), s.longest(b))
	}
	return cmp.Compare(s.longest(b), s.longest(a))
}

// longest is the time of the longest piece that a batch cannot be cut below.
func (s *Scheduler) longest(b *batch) float64 {
	if b.whole {
		if b.len() == 1 && !b.request.sweep() && s.overdue[artifacts.FileID{Suite: b.request.Suite, Path: b.rest[0].path}] {
			return max(b.seconds, b.lane.Timeout.Seconds())
		}
		return b.seconds
	}
	var seconds float64
	for _, list := range [][]item{b.first, b.rest} {
		if len(list) > 0 {
			seconds = max(seconds, list[0].seconds)
		}
	}
	return seconds
}
