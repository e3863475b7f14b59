// Package cluster is a member of the pool whose slots are Pods. Each Pod has a one-slot Worker, is
// started when an attempt finds no other free, and takes attempt after attempt.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"shardgate/artifacts"
	"shardgate/pool/worker"
	"shardgate/remote/kube"
)

const reconnectEvery = 2 * time.Second

// Site implements worker.Site.
type Site struct {
	name    string
	slots   int
	cluster *kube.Cluster
	shared  *worker.Shared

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
	pods    []*pod
	// unmade Pods are gathered for one kubectl call.
	unmade  []*pod
	waiters []*waiter
	// reattaching counts the attempts that are looking for their Pods, which nobody else may take.
	reattaching int
	room        int
	warned      map[string]bool
	trees       map[worker.Tree]*tree
	// proven are the suites that have been set up in some Pod.
	proven map[string]bool
}

// New returns a Site that has not yet connected.
func New(name string, slots int, cluster *kube.Cluster, shared *worker.Shared) *Site {
	s := &Site{
		name: name, slots: slots, cluster: cluster, shared: shared, installs: semaphore.NewWeighted(installsAtOnce),
		changed: make(chan struct{}), room: slots, warned: map[string]bool{}, trees: map[worker.Tree]*tree{}, proven: map[string]bool{},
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

func pause(ctx context.Context, d time.Duration) (goOn bool) {
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	<-ctx.Done()
	return errors.Is(ctx.Err(), context.DeadlineExceeded)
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
		if ctx.Err() != nil {
			return
		}
		if report(worker.Status{Fault: fault, Final: final}); final || !pause(ctx, reconnectEvery) {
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
	s.update(func() {
		for _, job := range jobs {
			if !s.adopted {
				p := s.addPod(job.Size)
				p.adopted = true
				s.tasks.Go(func() { s.live(p, job) })
			}
		}
		s.adopted, s.up = true, true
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

// anyPod waits for a Pod that works, busy or not.
func (s *Site) anyPod(ctx context.Context) (*pod, error) {
	for {
		var watched *pod
		err := s.until(ctx, func() bool {
			if at := slices.IndexFunc(s.pods, func(p *pod) bool { return p.ready }); at >= 0 {
				watched = s.pods[at]
				return true
			}
			if watched == nil && len(s.pods) > 0 {
				watched = s.pods[0]
			} else if watched == nil {
				watched = s.start(0)
			}
			return watched.fault != nil
		})
		s.mu.Lock()
		fault := watched.fault
		s.mu.Unlock()
		switch {
		case err != nil:
			return nil, err
		case fault == nil:
			return watched, nil
		case fault.Kind != artifacts.FaultLost || !pause(ctx, time.Second) || !watched.adopted && !s.spare():
			return nil, fault
		}
	}
}

// spare allows for a first Pod that is lost before it answers, as when the image's tag has moved.
func (s *Site) spare() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.firstTime("lost its first Pod")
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
	var teardowns sync.WaitGroup
	s.mu.Lock()
	connected := s.adopted
	for _, p := range s.pods {
		if p.ready {
			teardowns.Go(func() { s.tearDown(ctx, p) })
		}
	}
	s.mu.Unlock()
	teardowns.Wait()
	s.endLife()
	s.tasks.Wait()
	if connected {
		s.deleteAll(ctx)
	}
	_ = s.cluster.Close() // It has nothing to flush.
}

// tearDown runs the slot's teardowns, which may free something outside the Pod.
func (s *Site) tearDown(ctx context.Context, p *pod) {
	for _, suite := range s.shared.Suites {
		if suite.SlotTeardown != "" {
			p.worker.Close(ctx, false)
			return
		}
	}
}

func (s *Site) deleteAll(ctx context.Context) {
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
		checks = append(checks, s.newWorker(job).Check(ctx, 0)...)
	}
	if slices.ContainsFunc(checks, func(c artifacts.Check) bool { return c.Name == "namespace" }) {
		s.deleteAll(context.WithoutCancel(ctx))
	}
	return checks
}
