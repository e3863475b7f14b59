package sched

import (
	"cmp"
	"slices"
	"time"

	"shardgate/artifacts"
)

// What may be spent on one file, or on one request that is not a sweep.
const (
	// mostSilences is a first try, a fresh one, and a last one on another host.
	mostSilences = 3
	mostLosses   = 6
	// mostBusy is how often a host may say that it is busy before the work prefers others.
	mostBusy = 2
)

type budget struct {
	// silentOn names the host of each attempt that ended without a word on it.
	silentOn     []string
	losses, busy int
	busySince    time.Time
}

// budget gives each part of a split file its own.
func (r *request) budget(path, part string) *budget {
	key := path + "\n" + part
	if r.budgets[key] == nil {
		r.budgets[key] = &budget{}
	}
	return r.budgets[key]
}

// budgetKeys are the names under which an attempt's files are charged.
func budgetKeys(a artifacts.Attempt, files []string) []string {
	if a.Purpose == artifacts.PurposeSweep {
		return files
	}
	return []string{""}
}

// barren reports whether an attempt measured nothing, and cannot be narrowed down by splitting it.
func barren(a artifacts.Attempt) bool {
	switch a.Ending {
	case artifacts.EndSilent:
		return true
	case artifacts.EndDied, artifacts.EndTimedOut, artifacts.EndOversize, artifacts.EndOutOfMemory:
		return len(a.Results) == 0 && a.Partial == nil && a.Starved == "" && len(a.Files) <= 1
	}
	return false
}

// spendBudget charges an attempt to its files. Replaying old attempts through it restores the budgets.
func (s *Scheduler) spendBudget(r *request, a artifacts.Attempt) {
	if !barren(a) && a.Fault == nil {
		return
	}
	for _, key := range budgetKeys(a, a.Files) {
		switch b := r.budget(key, a.Part); {
		case a.Fault == nil:
			b.silentOn = append(b.silentOn, a.Host)
		case a.Fault.Kind == artifacts.FaultBusy:
			b.busy++
			b.busySince = cmp.Or(b.busySince, s.now)
		case a.Fault.Kind != artifacts.FaultSetup:
			b.losses++
		}
	}
}

// Ended takes an attempt in, queues what it leaves undone, and returns it as it is to be kept.
func (s *Scheduler) Ended(a artifacts.Attempt, now time.Time) artifacts.Attempt {
	s.now = now
	r := s.runs[a.ID]
	delete(s.runs, a.ID)
	s.release(r)
	h, req := r.host, r.batch.request
	if _, ok := h.expected[a.ID]; ok {
		// The judge's answer to it is a moment away.
		h.expected[a.ID] = now.Add(100 * time.Millisecond)
	}
	a.Env.Runner = cmp.Or(a.Env.Runner, h.runners[r.tree()])
	s.learnFrom(r, a)
	if r.yielding && a.Ending == artifacts.EndDied && a.Stray == nil && !slices.ContainsFunc(a.Results, hasFault) ||
		r.yielding && a.Ending == artifacts.EndSilent && a.Stray == nil {
		a.Ending = artifacts.EndYielded
	}
	if req.Env != (artifacts.Environment{}) && len(a.Results) > 0 && !req.Env.Matches(a.Env) {
		a.Ending, a.Results, a.Stray = artifacts.EndElsewhere, nil, nil
		req.unfit = append(req.unfit, h.Name)
	}
	if a.Purpose == artifacts.PurposeSweep {
		s.healSweep(r, &a)
	} else {
		s.healWhole(r, &a)
	}
	return a
}

func hasFault(result artifacts.FileResult) bool { return result.Fault != "" }

// learnFrom draws from an attempt what concerns its host and the estimates.
func (s *Scheduler) learnFrom(r *run, a artifacts.Attempt) {
	h, key := r.host, r.tree()
	s.learnOverhead(r, a)
	if a.Env.Runner != "" {
		h.runners[key] = a.Env.Runner
	}
	for _, result := range a.Results {
		if at, ok := r.index[result.Path]; ok && !r.items[at].known && result.Fault == "" {
			m := cmp.Or(s.learned[a.Suite], &mean{})
			m.sum, m.count, s.learned[a.Suite] = m.sum+result.Seconds, m.count+1, m
		}
	}
	if len(a.Survivors) > 0 {
		h.spoiled[a.Slot] = true
		s.warn(h, "%s: slot %d is out of use, because %s left processes that could not be ended: %v", h.Name, a.Slot, a.ID, a.Survivors)
	}
	switch {
	case len(a.Results) > 0:
		s.prove(h, key)
	case a.Listed != nil:
		// A listing may have needed no runner, so it proves only that the host is in order.
		record := h.Record
		record.Breaker = artifacts.Breaker{}
		s.remember(h, record)
	case a.Ending == artifacts.EndSilent && a.Stray != nil:
		t := h.tree(key)
		t.silences++
		t.fault = cmp.Or(t.fault, &artifacts.Fault{Kind: artifacts.FaultMissingTool, Message: h.Name + ": the runner did not start: " + a.Stray.Message,
			Remedy: "install the suite's toolchain there, or put its folder in the host's `path`"})
		s.blame(h, key)
	case a.Fault != nil && a.Fault.Kind != artifacts.FaultLost && !h.final:
		s.treeFailed(h, key, a.Fault)
	}
}

// child returns a batch for work that an attempt leaves undone.
func (s *Scheduler) child(r *run, why string) batch {
	b := batch{request: r.batch.request, parent: r.attempt.ID, why: why, avoid: r.batch.request.Avoid, urgent: r.batch.urgent, part: r.batch.part}
	if req := b.request; req.Host != "" {
		b.host, b.force = req.Host, req.Force
	} else if r.batch.host != "" && r.host.up {
		b.host, b.force = r.batch.host, r.batch.force
	}
	return b
}

// exhausted says why there will be no further try under a budget, if there will not.
func (s *Scheduler) exhausted(r *run, a artifacts.Attempt, b *budget) *artifacts.Trouble {
	silences := 0
	for _, name := range b.silentOn {
		// What a host did that has since been found at fault is not charged.
		if h := s.byName[name]; h == nil || !h.trees[r.tree()].broken() {
			silences++
		}
	}
	alone := len(s.hosts) == 1 || r.batch.request.Host != ""
	switch {
	case a.Fault == nil && (silences >= mostSilences || alone && silences >= mostSilences-1):
		trouble := artifacts.Trouble{Reason: artifacts.ReasonNoResult, Message: "the runner gave no result"}
		if a.Stray != nil {
			trouble.Message = a.Stray.Message
		}
		if a.Purpose == artifacts.PurposeList {
			trouble.Reason = artifacts.ReasonListing
		}
		return &trouble
	case a.Fault != nil && b.losses >= mostLosses:
		return &artifacts.Trouble{Reason: artifacts.ReasonHostLost, Message: a.Fault.Error()}
	case a.Fault != nil && b.busy > 0 && s.now.Sub(b.busySince) >= longestWait && len(s.runs) == 0:
		return &artifacts.Trouble{Reason: artifacts.ReasonNoHost, Message: a.Fault.Error()}
	}
	return nil
}

// retry returns the batch for another try after an attempt that measured nothing.
func (s *Scheduler) retry(r *run, a artifacts.Attempt, spent *budget) batch {
	next := s.child(r, "another try after "+string(a.Ending))
	next.whole, next.shard = true, r.attempt.Shard
	next.avoid = slices.Concat(spent.silentOn, next.avoid)
	if a.Fault != nil {
		next.why = "another try after " + string(a.Fault.Kind)
		if a.Fault.Kind == artifacts.FaultBusy && spent.busy > mostBusy {
			next.avoid = slices.Concat([]string{a.Host}, next.avoid)
		}
	}
	return next
}

func (s *Scheduler) healWhole(r *run, a *artifacts.Attempt) {
	req := r.batch.request
	if req.holder[""] == r {
		delete(req.holder, "")
	}
	// A pair can start before the sweep has shown that its file needs more memory.
	a.Starved = s.withholdStarved(r, a)
	again := a.Starved != "" || a.Fault != nil || a.Ending == artifacts.EndElsewhere || a.Ending == artifacts.EndStopped || barren(*a)
	if !again {
		a.Final, req.answered = true, true
		return
	}
	a.Results = nil
	s.spendBudget(req, *a)
	if !req.submitted || req.withdrawn {
		return
	}
	next := s.retry(r, *a, req.budget("", ""))
	if trouble := s.exhausted(r, *a, req.budget("", "")); trouble != nil {
		s.giveUp(&next, slices.Clone(req.Files), *trouble, r.host)
	} else {
		s.enqueueWhole(next)
	}
}

func (s *Scheduler) healSweep(r *run, a *artifacts.Attempt) {
	req := r.batch.request
	starved := s.withholdStarved(r, a)
	a.Starved = starved
	if a.Part != "" && r.batch.part == nil {
		a.Results = nil
		return
	}
	if r.batch.part != nil && len(a.Results) > 0 {
		if r.batch.part.join(a); len(a.Results) == 0 {
			return
		}
	}
	for _, result := range a.Results {
		req.settled[result.Path] = true
	}
	s.spendBudget(req, *a)
	left := s.letGo(r, a.Files)
	if at := slices.Index(left, starved); at >= 0 {
		left = slices.Delete(left, at, at+1)
		s.enqueue(s.child(r, "killed for memory, so tried alone"), []string{starved})
	}
	switch {
	case len(left) == 0:
	case r.moveTo != nil:
		s.enqueue(*r.moveTo, left)
	case a.Fault != nil || barren(*a) || r.batch.part != nil:
		s.retrySweep(r, *a, left)
	case a.Ending == artifacts.EndStopped, a.Ending == artifacts.EndYielded, a.Ending == artifacts.EndElsewhere,
		a.Stray == nil && (len(a.Results) > 0 || starved != ""):
		s.enqueue(s.child(r, "not reached by "+a.ID), left)
	default:
		s.halve(r, left)
	}
}

// withholdStarved takes out of an attempt the result of a file that was killed for memory with no
// more room than any other, and returns that file.
func (s *Scheduler) withholdStarved(r *run, a *artifacts.Attempt) string {
	for at, result := range a.Results {
		if result.Fault == artifacts.ReasonOutOfMemory && !r.hungry {
			s.hungry[r.fileID(result.Path)] = true
			a.Results = slices.Delete(slices.Clone(a.Results), at, at+1)
			return result.Path
		}
	}
	return ""
}

func (s *Scheduler) retrySweep(r *run, a artifacts.Attempt, files []string) {
	req := r.batch.request
	next := s.retry(r, a, req.budget(files[0], a.Part))
	var spent []string
	var trouble *artifacts.Trouble
	files = slices.DeleteFunc(files, func(path string) bool {
		if t := s.exhausted(r, a, req.budget(path, a.Part)); t != nil {
			spent, trouble = append(spent, path), t
			return true
		}
		return false
	})
	if trouble != nil && a.Ending == artifacts.EndSilent && len(spent) > 1 && r.host.tree(r.tree()).proven {
		// The runner starts here for other files, so one of these keeps it from starting.
		s.halve(r, spent)
	} else if trouble != nil {
		s.giveUp(&next, spent, *trouble, r.host)
	}
	if a.Fault != nil && next.part == nil {
		// A host's fault says nothing of the files, so they are planned like any others.
		next.whole, next.shard = false, ""
	}
	s.enqueue(next, files)
}

// halve narrows down a failure for which no file can be blamed: halves twice, then single files.
func (s *Scheduler) halve(r *run, files []string) {
	size := (len(files) + 1) / 2
	if r.batch.halvings >= 2 && len(files) <= 16 {
		size = 1
	}
	for piece := range slices.Chunk(files, size) {
		next := s.child(r, r.attempt.ID+" failed with no file to blame, so it is split")
		next.whole, next.halvings = true, r.batch.halvings+1
		s.enqueue(next, piece)
	}
}
