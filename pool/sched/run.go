package sched

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"shardgate/artifacts"
)

// run is an attempt that has been launched and has not ended.
type run struct {
	attempt artifacts.Attempt
	batch   batch
	host    *host
	items   []item
	index   map[string]int
	// machine is the name under which its files are marked busy.
	machine string

	// started counts the files begun. current is the last of them, or -1, and runs since since.
	started, current int
	since            time.Time
	// unstarted is the weight of the files that have not begun.
	unstarted float64
	// underWay is when the first file was seen to run, and weightThen what had not finished then.
	underWay    time.Time
	weightThen  float64
	expectedEnd time.Time
	suspected   map[string]bool

	yielding, yielded, stopping, freed bool
	// queued says that it waits on its host for a slot that another controller has.
	queued bool
	// hungry says that it was given the room of a file that has been killed for memory.
	hungry bool
	// moveTo is set by a reroute: the batch that what is left is to be like.
	moveTo *batch
}

type machineFile struct {
	machine string
	file    artifacts.FileID
}

func (r *run) fileID(path string) artifacts.FileID {
	return artifacts.FileID{Suite: r.attempt.Suite, Path: path}
}

func (r *run) tree() Tree { return Tree{Suite: r.attempt.Suite, Commit: r.attempt.Commit} }

// fileEnd is when the running file is expected to end.
func (r *run) fileEnd() time.Time {
	if r.current < 0 {
		return r.since
	}
	return secondsAfter(r.since, r.items[r.current].seconds)
}

// longestUnstarted relies on a shard's order.
func (r *run) longestUnstarted() float64 { return r.items[len(r.items)-1].seconds }

// overlaps reports whether one of a small batch's files is in an attempt on that machine, and is
// not yet behind it. A large batch has only files that have never started.
func (s *Scheduler) overlaps(h *host, b *batch) bool {
	if b.part != nil || h.Elastic || b.request.Purpose == artifacts.PurposeList || !b.whole && b.len() > 64 {
		return false
	}
	for _, it := range b.items() {
		r := s.busy[machineFile{h.facts.Machine, artifacts.FileID{Suite: b.request.Suite, Path: it.path}}]
		if r != nil && (!s.config.Suites[r.attempt.Suite].Yields || r.index[it.path] >= r.current) {
			return true
		}
	}
	return false
}

func (s *Scheduler) newAttempt(b *batch, files []string) artifacts.Attempt {
	r := b.request
	s.attempts++
	a := artifacts.Attempt{
		ID: "a" + strconv.Itoa(s.attempts), Request: r.Key, Purpose: r.Purpose, Shard: b.shard, Parent: b.parent, Why: b.why,
		Suite: r.Suite, Commit: r.Commit, Recipe: s.config.Suites[r.Suite].Recipe, Files: files, Part: b.part.String(),
	}
	if r.sweep() && a.Shard == "" {
		s.shards++
		a.Shard = "s" + strconv.Itoa(s.shards)
	}
	return a
}

func (s *Scheduler) launch(h *host, b *batch) {
	if req := b.request; req.sweep() && req.began.IsZero() {
		req.untimed, req.began, req.settledThen = !b.trusted(), s.now, len(req.settled)
	}
	items := s.cut(b)
	a := s.newAttempt(b, paths(items))
	a.Host, a.Slot, a.Env, a.Quiet, a.Started = h.Name, h.freeSlot(b.request.tree()), h.env(), b.lane.Exclusive, s.now
	r := s.track(h, a, *b, items)
	r.hungry = slices.ContainsFunc(a.Files, func(path string) bool { return s.hungry[r.fileID(path)] })
	h.processors.book(s.config.Suites[a.Suite].StartSeconds, s.now)
	if b.host != "" {
		delete(h.expected, b.parent)
	}
	if ahead := b.request.Ahead; ahead != "" {
		s.prepare(h, Tree{Suite: a.Suite, Commit: ahead})
	}
	s.out.Launch = append(s.out.Launch, Launch{
		Attempt: a, Timeout: b.lane.Timeout, Memory: b.lane.Memory, Exclusive: b.lane.Exclusive && !h.Elastic,
		Hungry: r.hungry, MachineSlots: s.machineSlots[h.facts.Machine], Seconds: r.expectedEnd.Sub(s.now).Seconds(),
	})
}

func (s *Scheduler) reattach(h *host, a artifacts.Attempt) *run {
	s.dial(h)
	items, lanes := s.weigh(a.Suite, a.Files)
	b := batch{request: s.request(a.Request), lane: Lane{Exclusive: a.Quiet}}
	if len(lanes) > 0 {
		b.lane.Timeout = lanes[0].Timeout
	}
	if a.Slot <= len(h.slots) && h.slots[a.Slot-1] != nil {
		// The slot was used again, so of the earlier attempt only the outbox is outstanding.
		s.release(h.slots[a.Slot-1])
	}
	s.out.Launch = append(s.out.Launch, Launch{Attempt: a, Reattach: true})
	return s.track(h, a, b, items)
}

// freeSlot prefers a slot that already has a copy of the tree.
func (h *host) freeSlot(key Tree) int {
	free := func(slot int) bool { return !h.spoiled[slot] && (slot > len(h.slots) || h.slots[slot-1] == nil) }
	t := h.tree(key)
	if at := slices.IndexFunc(t.copies, free); at >= 0 {
		return t.copies[at]
	}
	slot := 1
	for !free(slot) {
		slot++
	}
	t.copies = append(t.copies, slot)
	return slot
}

func (s *Scheduler) track(h *host, a artifacts.Attempt, b batch, items []item) *run {
	b.first, b.short, b.rest, b.seconds, b.guessed, b.evicted = nil, nil, nil, 0, 0, nil
	r := &run{attempt: a, batch: b, host: h, items: items, index: map[string]int{}, current: -1, since: s.now}
	for i, it := range items {
		r.index[it.path] = i
		r.unstarted += it.seconds
		if a.Purpose == artifacts.PurposeSweep && a.Part == "" {
			b.request.holder[it.path] = r
		}
		if a.Purpose != artifacts.PurposeList {
			s.busy[machineFile{h.facts.Machine, r.fileID(it.path)}] = r
		}
	}
	if a.Purpose != artifacts.PurposeSweep {
		b.request.holder[""] = r
		s.rechecks++
	}
	for len(h.slots) < a.Slot {
		h.slots = append(h.slots, nil)
	}
	h.slots[a.Slot-1], s.runs[a.ID] = r, r
	h.occupy(r, 1)
	r.machine = h.facts.Machine
	s.expect(r, secondsAfter(s.now, s.starts[a.Suite]+r.unstarted))
	return r
}

func (h *host) occupy(r *run, sign int) {
	h.running += sign
	h.processors.running += sign
	h.memory += int64(sign) * r.batch.lane.Memory
	if r.batch.lane.Exclusive {
		h.exclusive += sign
	}
}

// Queued says whether an attempt waits for a slot that another controller has.
func (s *Scheduler) Queued(id string, queued bool) {
	if r := s.runs[id]; r != nil {
		r.queued = queued
	}
}

// Freed says that an attempt's processes are gone, so that its slot can be used again.
func (s *Scheduler) Freed(id string, now time.Time) {
	if r := s.runs[id]; r != nil && !r.freed {
		s.now = now
		s.release(r)
		if r.batch.request.Ahead != "" {
			r.host.expected[id] = now.Add(5 * time.Second)
		}
	}
}

func (s *Scheduler) release(r *run) {
	if r.freed {
		return
	}
	r.freed, r.host.slots[r.attempt.Slot-1], s.calm = true, nil, false
	if r.host.occupy(r, -1); r.attempt.Purpose != artifacts.PurposeSweep {
		s.rechecks--
	}
	s.expect(r, time.Time{})
	s.unmark(r, r.items)
}

func (s *Scheduler) unmark(r *run, items []item) {
	for _, it := range items {
		if key := (machineFile{r.machine, r.fileID(it.path)}); s.busy[key] == r {
			delete(s.busy, key)
		}
	}
}

// Started says that an attempt has begun count files, the last of which is file. With yielding it
// will begin no more.
func (s *Scheduler) Started(id string, count int, file string, yielding bool, now time.Time) {
	r := s.runs[id]
	if r == nil || r.freed {
		return
	}
	s.now, s.calm = now, !yielding && r.host.Record.Breaker.Failures == 0
	if at, ok := r.index[file]; ok && at != r.current {
		r.current, r.since = at, now
		s.prove(r.host, r.tree())
	}
	count = min(max(count, r.started), len(r.items))
	for _, it := range r.items[r.started:count] {
		r.unstarted -= it.seconds
	}
	if r.started = count; r.underWay.IsZero() && r.current >= 0 {
		r.underWay, r.weightThen = now, r.unstarted+r.items[r.current].seconds
		s.learnStart(r)
	}
	if yielding && !r.yielded && s.config.Suites[r.attempt.Suite].Yields {
		s.takeBack(r)
	}
	s.expect(r, secondsAfter(r.fileEnd(), max(0, r.unstarted)))
}

// takeBack requeues the files that a yielding attempt will not start.
func (s *Scheduler) takeBack(r *run) {
	unstarted := r.items[max(r.started, r.current+1):]
	r.yielding, r.yielded, r.unstarted = true, true, 0
	s.unmark(r, unstarted)
	if files := s.letGo(r, paths(unstarted)); len(files) > 0 {
		s.enqueue(s.child(r, "handed back unstarted"), files)
	}
}

// letGo takes files out of an attempt's hands, and returns those that nobody else will measure.
func (s *Scheduler) letGo(r *run, files []string) []string {
	req := r.batch.request
	return slices.DeleteFunc(slices.Clone(files), func(path string) bool {
		if req.holder[path] != r && r.batch.part == nil {
			return true
		}
		delete(req.holder, path)
		return req.settled[path] || !req.submitted || req.withdrawn
	})
}

// Version gives the runner's version in an attempt.
func (s *Scheduler) Version(id, runner string) {
	if r := s.runs[id]; r != nil {
		r.attempt.Env.Runner, r.host.runners[r.tree()] = runner, runner
	}
}

// Failing says that a file of a running attempt has a failure.
func (s *Scheduler) Failing(id, file string) {
	if r := s.runs[id]; r != nil {
		s.suspect(r, file, false)
	}
}

func (s *Scheduler) suspect(r *run, file string, overdue bool) {
	at, ok := r.index[file]
	if !ok || r.attempt.Purpose != artifacts.PurposeSweep || r.suspected[file] {
		return
	}
	if r.suspected == nil {
		r.suspected = map[string]bool{}
	}
	r.suspected[file] = true
	suspect := artifacts.Suspect{FileID: r.fileID(file), Attempt: r.attempt.ID, Host: r.host.Name, Env: r.attempt.Env, Overdue: overdue}
	if r.items[at].known {
		suspect.Usual = r.items[at].seconds
	}
	s.overdue[suspect.FileID] = s.overdue[suspect.FileID] || overdue
	s.out.Suspects = append(s.out.Suspects, suspect)
}

func (s *Scheduler) stop(r *run) {
	if !r.stopping {
		r.stopping = true
		s.out.Stop = append(s.out.Stop, r.attempt.ID)
	}
}

func (s *Scheduler) canYield(r *run) bool {
	return r.attempt.Purpose == artifacts.PurposeSweep && s.config.Suites[r.attempt.Suite].Yields && r.batch.host == "" &&
		r.host.up && !r.yielding && !r.stopping && !r.freed && r.started > 0 && r.started < len(r.items)
}

func (s *Scheduler) yield(r *run) {
	r.yielding = true
	s.out.Yield = append(s.out.Yield, r.attempt.ID)
}

// Reroute stops a running shard, so that what it has not finished goes elsewhere first.
func (s *Scheduler) Reroute(shard, to string) (moved bool) {
	for _, r := range s.sortedRuns() {
		if r.attempt.Shard == shard && !r.freed {
			move := s.child(r, "rerouted from "+r.host.Name)
			move.whole, move.urgent, move.shard, move.host, move.force, move.avoid = true, true, shard, to, to != "", []string{r.host.Name}
			r.moveTo, moved = &move, true
			s.stop(r)
		}
	}
	return moved
}

func (s *Scheduler) sortedRuns() []*run {
	return slices.SortedFunc(maps.Values(s.runs), func(a, b *run) int { return numberOf(a.attempt.ID) - numberOf(b.attempt.ID) })
}
