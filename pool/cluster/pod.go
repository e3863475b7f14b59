package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"shardgate/artifacts"
	"shardgate/pool/health"
	"shardgate/pool/worker"
	"shardgate/remote"
	"shardgate/remote/kube"
)

const (
	// gatherFor is how long a new Job waits for others to be created with it.
	gatherFor = 10 * time.Millisecond
	// mutePatience is how long a Pod may be out of reach while the cluster is not.
	mutePatience = 2 * time.Minute
	muteWarning  = 5 * time.Second
	// retryAfter spaces out the tries for a Pod that the cluster would not give.
	retryAfter = 10 * time.Second
	// callWithin bounds the calls that must not be cut short by the site's closing.
	callWithin = 30 * time.Second
	// teardownWithin is a little more than the host allows slot_teardown.
	teardownWithin = 70 * time.Second
)

// pod is one Job, from the wish for it to its end. The site's lock guards its fields, but job,
// worker and facts do not change once it is ready.
type pod struct {
	kube.Size
	life    context.Context
	endLife context.CancelFunc
	job     *kube.Job
	worker  *worker.Worker
	facts   health.Facts
	// preparing is held while a tree is set up in it.
	preparing *semaphore.Weighted

	// ahead says that it was started for a sweep, and leaving that its services are being stopped.
	adopted, ahead, ready, leaving bool
	// blocked says that the cluster has no room for it yet.
	blocked bool
	// fault is why it has gone.
	fault *artifacts.Fault
	// mute is why it cannot be reached, although it runs.
	mute *artifacts.Fault
	// running counts the attempts in its one slot; users also those whose outbox is on its way.
	running, users       int
	idleSince, muteSince time.Time
	attempts             []string
	// trees are set up in it, and searched have been looked for in its image and on its volume.
	trees, searched map[*tree]bool
	// mayNotInstall is the tree that is being looked for.
	mayNotInstall *tree
}

// addPod, start, retire, dismiss and holder are called under the lock.
func (s *Site) addPod(size kube.Size) *pod {
	p := &pod{Size: size, trees: map[*tree]bool{}, searched: map[*tree]bool{}, preparing: semaphore.NewWeighted(1)}
	p.life, p.endLife = context.WithCancel(s.life)
	s.pods = append(s.pods, p)
	return p
}

func (s *Site) start(memory int64) *pod {
	slot := 1
	for slices.ContainsFunc(s.pods, func(p *pod) bool { return p.Slot == slot }) {
		slot++
	}
	p := s.addPod(kube.Size{Slot: slot, Memory: memory})
	if s.unmade = append(s.unmade, p); len(s.unmade) == 1 && s.life.Err() == nil {
		s.tasks.Go(s.create)
	}
	return p
}

// retire takes a Pod out of use. Its own goroutine deletes the Job.
func (s *Site) retire(p *pod, fault *artifacts.Fault) {
	p.fault = cmp.Or(p.fault, fault)
	p.endLife()
	s.pods = slices.DeleteFunc(s.pods, func(other *pod) bool { return other == p })
}

// dismiss retires a Pod that works. Its teardowns run first, since they may free something outside it.
func (s *Site) dismiss(p *pod) {
	if !s.needsTeardown(p) {
		s.retire(p, errNotNeeded)
	} else if !p.leaving && s.life.Err() == nil {
		p.leaving = true
		s.tasks.Go(func() {
			ctx, cancel := context.WithTimeout(p.life, teardownWithin)
			defer cancel()
			p.worker.Close(ctx, false)
			s.update(func() { s.retire(p, errNotNeeded) })
		})
	}
}

func (s *Site) needsTeardown(p *pod) bool {
	for _, suite := range s.shared.Suites {
		if suite.SlotTeardown != "" {
			return p.ready
		}
	}
	return false
}

func (s *Site) holder(attempt string) *pod {
	for _, p := range s.pods {
		if slices.Contains(p.attempts, attempt) {
			return p
		}
	}
	return nil
}

var errNotNeeded = &artifacts.Fault{Kind: artifacts.FaultLost, Message: "the Pod was no longer needed"}

func (s *Site) create() {
	if remote.Sleep(s.life, gatherFor) != nil {
		return
	}
	var pods []*pod
	s.update(func() { pods, s.unmade = s.unmade, nil })
	sizes := make([]kube.Size, len(pods))
	for i, p := range pods {
		sizes[i] = p.Size
	}
	// A call that was cut short could make a Job after the last deletion.
	ctx, cancel := context.WithTimeout(context.Background(), callWithin)
	defer cancel()
	jobs, err := s.cluster.Create(ctx, sizes...)
	for _, p := range pods {
		if at := slices.IndexFunc(jobs, func(job *kube.Job) bool { return job.Size == p.Size }); at >= 0 {
			job := jobs[at]
			jobs = slices.Delete(jobs, at, at+1)
			s.tasks.Go(func() { s.live(p, job) })
			continue
		}
		fault := s.named(cmp.Or(err, error(errNotNeeded)))
		s.tasks.Go(func() { s.lose(p, fault) })
	}
}

func (s *Site) block(p *pod, why *artifacts.Fault) {
	var warn bool
	s.update(func() {
		// A refusal that all Pods meet is told when the last has.
		p.blocked, warn = true, (why.Kind == artifacts.FaultBusy || s.arch != "") && s.firstTime(string(why.Kind))
	})
	s.note(artifacts.Event{Kind: artifacts.EventHost, Slot: p.Slot, Warning: warn, Text: s.named(why).Error()})
}

// lose retires a Pod that failed. A refusal is the cluster's only if no other Pod of the usual size
// works or may yet: it can be one node's, or a registry's bad minute. Until then it means no room.
func (s *Site) lose(p *pod, fault *artifacts.Fault) {
	as := func(kind artifacts.FaultKind) *artifacts.Fault {
		return &artifacts.Fault{Kind: kind, Message: fault.Message, Remedy: fault.Remedy}
	}
	var news, noRoom bool
	s.update(func() {
		refused := worker.IsFinal(fault.Kind) && p.Memory == 0
		others := s.count(func(other *pod) bool { return other != p && other.Memory == 0 && !other.blocked })
		switch news = p.life.Err() == nil; {
		case !news:
		case refused && others == 0:
			s.refusal = fault
		case !p.ready && (refused || fault.Kind == artifacts.FaultBusy):
			p.blocked, noRoom = true, true
			return
		case fault.Kind != artifacts.FaultLink && (p.ready || p.Memory > 0):
			// One Pod's trouble is not held against the cluster.
			fault = as(artifacts.FaultLost)
		}
		if s.retire(p, fault); news {
			s.lastLoss = fault
		}
	})
	if noRoom {
		s.block(p, fault)
		_ = remote.Sleep(p.life, retryAfter)
		s.update(func() { s.lastLoss = as(artifacts.FaultBusy); s.retire(p, s.lastLoss) })
	} else if news && fault.Kind == artifacts.FaultLost {
		s.note(artifacts.Event{Kind: artifacts.EventHost, Slot: p.Slot, Warning: true, Text: fault.Error()})
	}
}

func (s *Site) newWorker(p *pod, job *kube.Job) *worker.Worker {
	shared := *s.shared
	shared.Note = func(event artifacts.Event) {
		// In a Pod, connecting is a part of getting ready.
		if event.Slot = job.Slot; event.Stage != artifacts.StageConnect {
			s.shared.Note(event)
		}
	}
	// Installs are bound to their path, so it is the same in every Pod.
	return worker.New(worker.Host{
		Name: s.name, Route: &masking{Job: job, shared: &shared}, KeepPath: true, Workdir: kube.Volume, Alias: "work",
		TreeSettings: func(tree worker.Tree) []string { return s.treeSettings(tree, p) },
	}, &shared)
}

func passing(fault *artifacts.Fault) bool {
	return fault.Kind == artifacts.FaultLink || fault.Kind == artifacts.FaultUnreachable
}

// live is a Pod's goroutine.
func (s *Site) live(p *pod, job *kube.Job) {
	w := s.newWorker(p, job)
	s.update(func() { p.job, p.worker = job, w })
	await := func() *artifacts.Fault {
		return artifacts.AsFault(job.Await(p.life, func(why *artifacts.Fault) { s.block(p, why) }))
	}
	fault := await()
	for fault != nil && passing(fault) && remote.Sleep(p.life, reconnectEvery) == nil {
		fault = await()
	}
	if fault != nil {
		s.lose(p, s.named(fault))
	} else {
		s.update(func() { p.blocked = false })
		w.Serve(p.life, func(status worker.Status) { s.hear(p, status) })
	}
	s.update(func() { s.retire(p, errNotNeeded) })
	w.Abandon(p.fault)
	// At the end of the run one call deletes them all.
	if s.life.Err() == nil {
		job.Delete()
	}
}

// matchArch holds all Pods to the first one's architecture. An image's digest does not, and both
// results and dependencies are bound to it.
func (s *Site) matchArch(arch string) *artifacts.Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.arch = cmp.Or(s.arch, arch); s.arch == arch {
		return nil
	}
	s.cluster.KeepTo(s.arch)
	return &artifacts.Fault{
		Kind: artifacts.FaultLost, Message: s.name + ": a Pod is on " + arch + ", and this run uses " + s.arch,
		Remedy: "choose one with a nodeSelector for kubernetes.io/arch in the `template`",
	}
}

func (s *Site) hear(p *pod, status worker.Status) {
	switch {
	case status.Fault != nil && !passing(status.Fault):
		s.lose(p, s.named(status.Fault))
	case status.Fault != nil:
		s.update(func() { p.mute, p.muteSince = s.named(status.Fault), cmp.Or(p.muteSince, time.Now()) })
	case status.Facts != nil:
		if fault := s.matchArch(status.Facts.Arch); fault != nil {
			s.lose(p, fault)
			return
		}
		var attempts []string
		if p.adopted {
			// Attempts that are not found count as lost, and run again. After a lost link we are back here.
			var err error
			if attempts, err = p.worker.Attempts(p.life); err != nil && passing(artifacts.AsFault(err)) {
				return
			}
		}
		var first bool
		s.update(func() {
			if first, p.mute, p.muteSince = !p.ready, nil, (time.Time{}); first {
				p.facts, p.ready, p.attempts, p.idleSince = *status.Facts, true, attempts, time.Now()
			}
		})
		if times := p.job.Times(); first && !times.Created.IsZero() {
			stage := func(name string, since, until time.Time) {
				s.note(artifacts.Event{At: until, Kind: artifacts.EventStage, Slot: p.Slot, Stage: name, Since: since})
			}
			stage(artifacts.StagePodSchedule, times.Created, times.Scheduled)
			stage(artifacts.StagePodStart, times.Scheduled, times.Started)
			stage(artifacts.StagePodReady, times.Started, time.Now())
		}
	}
}
