package sched

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"shardgate/artifacts"
)

// strand deals with a batch that no connected host can take, and reports whether it was given up.
func (s *Scheduler) strand(b *batch) bool {
	anyUp, hope := s.anyUp(), false
	for _, h := range s.hosts {
		if s.couldTake(h, b) {
			// An open breaker is no reason to leave work undone.
			s.dial(h)
			// A host that has worked may come back, but work bound to it can be asked for elsewhere.
			hope = hope || !s.gone(h, anyUp) || (h.seen && b.host == "" && s.now.Sub(h.downSince) < longestWait)
		}
	}
	if hope {
		if slices.ContainsFunc(s.hosts, func(h *host) bool { return h.fault != nil }) {
			s.wait("no host that can take the work is connected")
		}
		return false
	}
	trouble, host := s.explain(b)
	s.giveUp(b, paths(b.items()), trouble, host)
	return true
}

// explain says why no host can take a batch. For a setup that failed, it names a host where it did.
func (s *Scheduler) explain(b *batch) (trouble artifacts.Trouble, where *host) {
	trouble.Reason = artifacts.ReasonNoHost
	var causes []string
	for _, h := range s.hosts {
		t := h.trees[b.request.tree()]
		isLost := s.lost(h, b.request.tree())
		var cause string
		switch {
		case b.host != "" && b.host != h.Name:
			continue
		case (t.broken() || isLost && b.host != "") && t.setupFailed() && !s.provenAnywhere(b.request.tree()):
			return artifacts.Trouble{Reason: artifacts.ReasonSetup, Message: t.fault.Message}, h
		case isLost:
			cause = t.fault.Error()
		case h.fault != nil:
			if cause = h.fault.Error(); h.seen {
				trouble.Reason = artifacts.ReasonHostLost
			}
		case h.Record.Breaker.Latched:
			cause = h.breakerText()
		case len(h.spoiled) >= h.size():
			cause = h.Name + ": every slot has processes that could not be ended"
		case !h.meets(b.lane.Needs):
			cause = fmt.Sprintf("no host is %s\nhint: add one, or give one that tag", b.lane.Needs)
		default:
			cause = fmt.Sprintf("no host has the environment %s", b.request.Env)
		}
		if !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	trouble.Message = artifacts.Message(cmp.Or(strings.Join(causes, "\n"), "the pool has no host named "+b.host))
	return trouble, nil
}

func (s *Scheduler) giveUp(b *batch, files []string, trouble artifacts.Trouble, where *host) {
	r := b.request
	if files = slices.DeleteFunc(files, func(path string) bool { return r.sweep() && r.settled[path] }); r.sweep() && len(files) == 0 {
		return
	}
	a := s.newAttempt(b, files)
	a.Ending, a.GaveUp, a.Final, a.Ended = artifacts.EndGaveUp, &artifacts.GaveUp{Trouble: trouble, Files: files}, !r.sweep(), s.now
	if where != nil {
		a.Host, a.Env = where.Name, where.env()
	}
	r.answered = !r.sweep()
	for _, path := range files {
		r.settled[path] = true
	}
	s.out.GaveUp = append(s.out.GaveUp, a)
}
