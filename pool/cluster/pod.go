package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"shardgate/artifacts"
	"shardgate/pool/health"
	"shardgate/pool/worker"
	"shardgate/remote/kube"
)

const (
	// gatherFor is how long a new Job waits for others to be created with it.
	gatherFor = 10 * time.Millisecond
	// mutePatience is how long a Pod may be out of reach while the cluster is not.
	mutePatience = 2 * time.Minute
	// callWithin bounds the calls that must not be cut short by the site's closing.
	callWithin = 30 * time.Second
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

	adopted, ready bool
	// blocked says that the cluster has no room for it yet.
	blocked bool
	// fault is why it has gone.
	fault *artifacts.Fault
	// running counts the attempts in its one slot; users also those whose outbox is on its way.
	running, users       int
	idleSince, muteSince time.Time
	attempts             []string
	trees                map[worker.Tree]bool
}

// addPod, start, retire and holder are called under the lock.
func (s *Site) addPod(size kube.Size) *pod {
	p := &pod{Size: size, trees: map[worker.Tree]bool{}}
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
	if !pause(s.life, gatherFor) {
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
		s.tasks.Go(func() {
			// A quota on Jobs refuses them outright. Standing in line a while spaces out the tries.
			if fault.Kind == artifacts.FaultBusy {
				s.block(p, fault)
				pause(p.life, 10*time.Second)
			}
			s.lose(p, fault)
		})
	}
}

func (s *Site) block(p *pod, why *artifacts.Fault) {
	var first bool
	s.update(func() { p.blocked, first = true, s.firstTime("busy") })
	s.note(artifacts.Event{Kind: artifacts.EventHost, Slot: p.Slot, Warning: first, Text: s.named(why).Error()})
}

// lose retires a Pod that failed. What the cluster refuses to the usual Pod, it refuses to all.
func (s *Site) lose(p *pod, fault *artifacts.Fault) {
	var news bool
	s.update(func() {
		if news = p.life.Err() == nil; news && worker.IsFinal(fault.Kind) && p.Memory == 0 {
			s.refusal = fault
		} else if fault.Kind != artifacts.FaultBusy && fault.Kind != artifacts.FaultLink && (p.ready || p.Memory > 0) {
			// One Pod's trouble is not held against the cluster.
			fault = &artifacts.Fault{Kind: artifacts.FaultLost, Message: fault.Message, Remedy: fault.Remedy}
		}
		s.retire(p, fault)
	})
	if news && fault.Kind == artifacts.FaultLost {
		s.note(artifacts.Event{Kind: artifacts.EventHost, Slot: p.Slot, Warning: true, Text: fault.Error()})
	}
}

func (s *Site) newWorker(job *kube.Job) *worker.Worker {
	shared := *s.shared
	shared.Note = func(event artifacts.Event) {
		// In a Pod, connecting is a part of getting ready.
		if event.Slot = job.Slot; event.Stage != artifacts.StageConnect {
			s.shared.Note(event)
		}
	}
	// Installs are bound to their path, so it is the same in every Pod.
	return worker.New(worker.Host{
		Name: s.name, Route: job, KeepPath: true, Workdir: kube.Volume, Alias: "work", TreeSettings: s.treeSettings,
	}, &shared)
}

func passing(fault *artifacts.Fault) bool {
	return fault.Kind == artifacts.FaultLink || fault.Kind == artifacts.FaultUnreachable
}

// live is a Pod's goroutine.
func (s *Site) live(p *pod, job *kube.Job) {
	w := s.newWorker(job)
	s.update(func() { p.job, p.worker = job, w })
	await := func() *artifacts.Fault {
		return artifacts.AsFault(job.Await(p.life, func(why *artifacts.Fault) { s.block(p, why) }))
	}
	fault := await()
	for fault != nil && passing(fault) && pause(p.life, reconnectEvery) {
		fault = await()
	}
	if fault != nil {
		s.lose(p, s.named(fault))
	} else {
		w.Serve(p.life, func(status worker.Status) { s.hear(p, status) })
	}
	s.update(func() { s.retire(p, errNotNeeded) })
	w.Abandon(p.fault)
	// At the end of the run one call deletes them all, and also any that this one fails to.
	if s.life.Err() == nil {
		_ = job.Delete(s.life)
	}
}

func (s *Site) hear(p *pod, status worker.Status) {
	switch {
	case status.Fault != nil && !passing(status.Fault):
		s.lose(p, s.named(status.Fault))
	case status.Fault != nil:
		s.update(func() { p.muteSince = cmp.Or(p.muteSince, time.Now()) })
	case status.Facts != nil:
		var attempts []string
		if p.adopted {
			// Attempts that are not found count as lost, and run again.
			attempts, _ = p.worker.Attempts(p.life)
		}
		var first bool
		s.update(func() {
			if first, p.muteSince = !p.ready, (time.Time{}); first {
				p.facts, p.ready, p.blocked, p.attempts, p.idleSince = *status.Facts, true, false, attempts, time.Now()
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
