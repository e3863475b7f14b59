// Package cluster is a member of the pool whose slots are Pods. Each Pod has a one-slot Worker, is
// started ahead of a sweep or when an attempt finds no other free, and takes attempt after attempt.
package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"shardgate/artifacts"
	"shardgate/pool/worker"
	"shardgate/remote"
	"shardgate/remote/kube"
)

const reconnectEvery = 2 * time.Second

// Site implements worker.Site.
type Site struct {
	name    string
	slots   int
	cluster *kube.Cluster
	shared  *worker.Shared
	sweep   Sweep

	// life ends when the site closes, and tasks are the goroutines that end with it.
	life     context.Context
	endLife  context.CancelFunc
	tasks    sync.WaitGroup
	installs *semaphore.Weighted

	mu sync.Mutex
	// changed is closed, and replaced, whenever a waiter might be served.
	changed chan struct{}
	report  func(worker.Status)
	// adopted says that an earlier controller's Pods are among ours, and up that the link works.
	adopted, up bool
	// refusal is why there will never be a Pod.
	refusal *artifacts.Fault
	// lastLoss is why the latest Pod failed.
	lastLoss *artifacts.Fault
	// arch is the first Pod's, which all others must share.
	arch string
	pods []*pod
	// unmade Pods are gathered for one kubectl call.
	unmade  []*pod
	waiters []*waiter
	// reattaching counts the attempts that are looking for their Pods, which nobody else may take.
	reattaching int
	// proving counts the suites that are being set up for the first time, which Pods stay for.
	proving int
	room    int
	warned  map[string]bool
	trees   map[treeKey]*tree
	// proven are the suites that have been set up in some Pod.
	proven map[string]bool
}

// New returns a Site that has not yet connected.
func New(name string, slots int, cluster *kube.Cluster, shared *worker.Shared, sweep Sweep) *Site {
	s := &Site{
		name: name, slots: slots, cluster: cluster, shared: shared, sweep: sweep, installs: semaphore.NewWeighted(installsAtOnce),
		changed: make(chan struct{}), room: slots, warned: map[string]bool{}, trees: map[treeKey]*tree{}, proven: map[string]bool{},
	}
	s.life, s.endLife = context.WithCancel(context.Background())
	return s
}

// update changes the state under the lock, and wakes all who wait.
func (s *Site) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

// until calls done under the lock, after each change and every second, until it is true.
func (s *Site) until(ctx context.Context, done func() bool) error {
	for {
		s.mu.Lock()
		finished, changed := done(), s.changed
		s.mu.Unlock()
		if finished {
			return nil
		}
		select {
		case <-changed:
		case <-time.After(time.Second):
		case <-ctx.Done():
			return &artifacts.Fault{Kind: artifacts.FaultLost, Message: s.name + ": stopped while waiting for a Pod"}
		}
	}
}

func (s *Site) named(err error) *artifacts.Fault {
	fault := *artifacts.AsFault(err)
	if prefix := s.name + ": "; !strings.HasPrefix(fault.Message, prefix) {
		fault.Message = prefix + fault.Message
	}
	return &fault
}

func (s *Site) note(event artifacts.Event) {
	event.Host = s.name
	if event.At.IsZero() {
		event.At = time.Now()
	}
	s.shared.Note(event)
}

// Serve implements worker.Site. The site is up once it has a Pod, which tells its environment.
func (s *Site) Serve(ctx context.Context, report func(worker.Status)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	s.update(func() { s.report = report })
	var tending sync.WaitGroup
	defer tending.Wait()
	tending.Go(func() { s.tend(ctx) })
	for {
		fault := s.named(s.serveOnce(ctx))
		final := worker.IsFinal(fault.Kind)
		s.update(func() {
			if s.up = false; final {
				s.refusal = fault
			}
		})
		if ctx.Err() != nil || s.life.Err() != nil {
			return
		}
		if report(worker.Status{Fault: fault, Final: final}); final || remote.Sleep(ctx, reconnectEvery) != nil {
			return
		}
	}
}

func (s *Site) serveOnce(ctx context.Context) error {
	link, err := s.cluster.Hold(ctx)
	if err != nil {
		return err
	}
	jobs, err := s.cluster.Jobs(ctx)
	if err != nil {
		return err
	}
	wanted := min(s.slots, s.sweep.files(ctx, s.shared))
	s.update(func() {
		if !s.adopted && s.life.Err() == nil {
			for _, job := range jobs {
				p := s.addPod(job.Size)
				p.adopted = true
				s.tasks.Go(func() { s.live(p, job) })
			}
			for len(s.pods) < wanted {
				s.start(0).ahead = true
			}
		}
		s.adopted, s.up, s.lastLoss = true, true, nil
	})
	first, err := s.anyPod(ctx)
	if err != nil {
		return err
	}
	facts := first.facts
	// The scheduler derives a host's slots from these.
	facts.Cores, facts.Memory = s.slots, int64(s.slots)<<30
	facts.Image, facts.Machine = s.cluster.Digest(), s.name
	s.report(worker.Status{Facts: &facts})

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(link, cancel)()
	if s.until(ctx, func() bool { return s.refusal != nil }) == nil {
		return s.refusal
	}
	if link.Err() != nil {
		return context.Cause(link)
	}
	return ctx.Err()
}

// anyPod waits for a Pod that works, busy or not, until all have failed. It allows for one that is
// lost before it answers, as when the image's tag has moved.
func (s *Site) anyPod(ctx context.Context) (found *pod, err error) {
	var fault *artifacts.Fault
	starts := 0
	err = s.until(ctx, func() bool {
		switch at := slices.IndexFunc(s.pods, func(p *pod) bool { return p.ready }); {
		case s.refusal != nil:
			fault = s.refusal
		case at >= 0:
			found = s.pods[at]
		case len(s.pods) > 0:
		case s.lastLoss != nil && (s.lastLoss.Kind != artifacts.FaultLost || starts == 2):
			fault = s.lastLoss
		default:
			starts++
			s.start(0)
		}
		return found != nil || fault != nil
	})
	if fault != nil {
		return nil, fault
	}
	return found, err
}

// firstTime is true once for each subject. The caller holds the lock.
func (s *Site) firstTime(subject string) bool {
	defer func() { s.warned[subject] = true }()
	return !s.warned[subject]
}

// Tail implements worker.Site.
func (s *Site) Tail(ctx context.Context, attempt string, offset int64) ([]byte, error) {
	s.mu.Lock()
	p := s.holder(attempt)
	s.mu.Unlock()
	if p == nil {
		return nil, nil
	}
	return p.worker.Tail(ctx, attempt, offset)
}

// Close implements worker.Site. Outboxes go with the Jobs, finished or not.
func (s *Site) Close(ctx context.Context, _ bool) {
	s.update(func() {
		for _, p := range s.pods {
			if s.needsTeardown(p) {
				s.dismiss(p)
			}
		}
	})
	_ = s.until(ctx, func() bool { return s.count(func(p *pod) bool { return p.leaving }) == 0 })
	s.update(s.endLife)
	s.tasks.Wait()
	s.mu.Lock()
	connected := s.adopted
	s.mu.Unlock()
	if connected {
		s.deleteAll(ctx)
	}
	_ = s.cluster.Close() // It has nothing to flush.
}

// deleteAll has its own time, since teardowns may have used up the caller's.
func (s *Site) deleteAll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callWithin)
	defer cancel()
	if err := s.cluster.DeleteAll(ctx); err != nil {
		s.note(artifacts.Event{Kind: artifacts.EventHost, Warning: true,
			Text: fmt.Sprintf("%s: its Jobs were not deleted, and end by themselves within %s: %v", s.name, kube.DefaultLease, err)})
	}
}

// Check tries the cluster, and a Pod's fitness for the suites. It is for a Site that does not Serve.
func (s *Site) Check(ctx context.Context) []artifacts.Check {
	defer s.cluster.Close()
	checks, job := s.cluster.Check(ctx)
	if job != nil {
		checks = append(checks, s.newWorker(&pod{Size: job.Size}, job).Check(ctx, 0)...)
	}
	if slices.ContainsFunc(checks, func(c artifacts.Check) bool { return c.Name == "namespace" }) {
		s.deleteAll(ctx)
	}
	return checks
}
