package sched

import (
	"slices"
	"time"

	"shardgate/artifacts"
	"shardgate/pool/health"
)

// Snapshot says what is going on.
func (s *Scheduler) Snapshot(now time.Time) artifacts.Snapshot {
	s.now = now
	snapshot := artifacts.Snapshot{
		Hosts: []artifacts.HostState{}, Waiting: append([]string{}, s.waiting...),
		SecondsLeft: max(s.fairShare(), s.outlook.last.Sub(now).Seconds()),
	}
	var untimed *request
	doneBefore := 0
	for _, r := range s.requests {
		switch {
		case !r.submitted || r.withdrawn || r.answered || r.Purpose == artifacts.PurposeList:
		case r.sweep():
			snapshot.FilesDone, snapshot.FilesTotal = snapshot.FilesDone+len(r.settled), snapshot.FilesTotal+r.total
			doneBefore += r.settledThen
			if r.untimed && len(r.settled) < r.total && (untimed == nil || r.began.Before(untimed.began)) {
				untimed = r
			}
		default:
			snapshot.Rechecks++
		}
	}
	for _, h := range s.hosts {
		state := artifacts.HostState{Name: h.Name, Env: h.env(), Slots: h.size(), Running: []artifacts.SlotState{}}
		state.State, state.Detail = s.describe(h)
		for _, r := range h.slots {
			if r == nil {
				continue
			}
			if r.queued && r.started == 0 {
				snapshot.Waiting = append(snapshot.Waiting, "another run has the slots of "+h.Name)
			}
			a := r.attempt
			slot := artifacts.SlotState{Slot: a.Slot, Attempt: a.ID, Purpose: a.Purpose, Shard: a.Shard, Suite: a.Suite, Commit: a.Commit,
				Files: append([]string{}, a.Files...), Since: r.since}
			if r.current >= 0 {
				if slot.File = r.items[r.current].path; r.items[r.current].known {
					slot.UsualSeconds = r.items[r.current].seconds
				}
			}
			if a.Purpose == artifacts.PurposeSweep {
				snapshot.FilesDone += max(0, r.started-1)
			}
			state.Running = append(state.Running, slot)
		}
		snapshot.Hosts = append(snapshot.Hosts, state)
	}
	snapshot.FilesDone = min(snapshot.FilesDone, snapshot.FilesTotal)
	if untimed != nil {
		// Guessed weights say nothing of the time, so the pace so far does, once there is one.
		snapshot.SecondsLeft = 0
		if done := snapshot.FilesDone - doneBefore; done > 0 {
			snapshot.SecondsLeft = now.Sub(untimed.began).Seconds() * float64(snapshot.FilesTotal-snapshot.FilesDone) / float64(done)
		}
	}
	slices.Sort(snapshot.Waiting)
	snapshot.Waiting = slices.Compact(snapshot.Waiting)
	return snapshot
}

func (s *Scheduler) describe(h *host) (state, detail string) {
	switch {
	case h.fault != nil && h.fault.Kind == artifacts.FaultLink:
		return artifacts.HostReconnecting, h.fault.Message
	case h.fault != nil:
		return artifacts.HostDown, h.fault.Message
	case health.Open(h.Record.Breaker, s.now) && h.running == 0 && (h.up || !h.dialled):
		return artifacts.HostDown, h.breakerText()
	case !h.up:
		return artifacts.HostConnecting, ""
	case h.benched != "":
		return artifacts.HostBenched, h.benched
	case h.hold.Why != "":
		return artifacts.HostHeld, h.holdText()
	}
	for key, t := range h.trees {
		if t.preparing && h.running == 0 {
			return artifacts.HostPreparing, key.Suite + " at " + artifacts.ShortHash(key.Commit)
		}
	}
	return artifacts.HostReady, ""
}
