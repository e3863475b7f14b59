package cluster

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shardgate/artifacts"
	"shardgate/pool/worker"
)

// Run implements worker.Site.
func (s *Site) Run(ctx context.Context, job worker.Job) worker.Outcome {
	asked := job.Attempt
	failed := func(err error) worker.Outcome {
		asked.Ending, asked.Fault, asked.Ended, asked.Collected = artifacts.EndFault, s.named(err), time.Now(), time.Now()
		return worker.Outcome{Attempt: asked}
	}
	tree := worker.Tree{Suite: asked.Suite, Commit: asked.Commit}
	var p *pod
	var err error
	if job.Reattach {
		p, err = s.find(ctx, asked.ID, asked.Suite)
	} else {
		p, err = s.acquire(ctx, memoryFor(job, s.cluster.Memory()), s.tree(tree))
	}
	if err != nil {
		return failed(err)
	}
	free, leave := s.lease(p)
	defer leave()
	if !job.Reattach {
		if err := s.prepareIn(ctx, p, tree, s.install); err != nil {
			return failed(err)
		}
		s.update(func() { p.attempts = append(p.attempts, asked.ID) })
		job.Attempt.Started = time.Now()
	}

	var running atomic.Value
	watch := job.Watch
	job.Attempt.Slot, job.MachineSlots = 1, 1
	job.Watch = func(progress worker.Progress) {
		if progress.File != "" {
			running.Store(progress.File)
		}
		if progress.Freed {
			// If this Pod is killed from now on, it is not this attempt's doing.
			running.Store(afterLastFile)
			free()
		}
		watch(progress)
	}
	outcome := p.worker.Run(ctx, job)
	a := &outcome.Attempt
	a.Slot = asked.Slot
	if death := p.job.Death(); a.Fault != nil && death != nil && death.OutOfMemory {
		if file, _ := running.Load().(string); file != afterLastFile {
			blameMemory(a, file, death.Message)
		}
	}
	if a.Fault != nil && a.Fault.Kind == artifacts.FaultDiskFull {
		s.lose(p, a.Fault)
	}
	if len(a.Survivors) > 0 {
		// They go with the Pod, so the slot is not spoiled.
		a.Survivors = nil
		s.update(func() { s.dismiss(p) })
	}
	return outcome
}

// afterLastFile stands for the running file once the runner has ended.
const afterLastFile = "\x00"

// blameMemory turns the loss of a Pod that was killed whole, as cgroup v2 does it, into the result
// of the file that was running. The other files' results went with the Pod.
func blameMemory(a *artifacts.Attempt, file, message string) {
	if a.Purpose == artifacts.PurposeList {
		return
	}
	if len(a.Files) == 1 {
		file = a.Files[0]
	}
	a.Ending, a.Fault = artifacts.EndOutOfMemory, nil
	if slices.Contains(a.Files, file) {
		a.Results = []artifacts.FileResult{{Path: file, Fault: artifacts.ReasonOutOfMemory, Message: message}}
	} else {
		a.Stray = &artifacts.Trouble{Reason: artifacts.ReasonOutOfMemory, Message: message}
	}
}

// lease returns the two steps of letting go of a Pod: its slot, and then the Pod itself.
func (s *Site) lease(p *pod) (free, leave func()) {
	free = sync.OnceFunc(func() { s.update(func() { p.running-- }) })
	return free, func() {
		free()
		s.release(p)
	}
}

func (s *Site) release(p *pod) {
	s.update(func() { p.users, p.idleSince = p.users-1, time.Now() })
}

// find takes the Pod in which an earlier controller launched an attempt.
func (s *Site) find(ctx context.Context, attempt, suite string) (found *pod, err error) {
	s.update(func() { s.reattaching++ })
	defer s.update(func() { s.reattaching-- })
	err = s.until(ctx, func() bool {
		if found = s.holder(attempt); found != nil {
			s.proven[suite] = true
			found.running++
			found.users++
		}
		// A Pod that has not started has run nothing.
		unheard := func(p *pod) bool { return p.adopted && !p.ready && (p.job == nil || !p.job.Times().Ready.IsZero()) }
		return found != nil || s.refusal != nil || s.adopted && s.count(unheard) == 0
	})
	if found == nil && err == nil {
		err = &artifacts.Fault{Kind: artifacts.FaultLost, Message: "the Pod that ran " + attempt + " has gone"}
	}
	return found, err
}
