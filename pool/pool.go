package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"shardgate/artifacts"
	"shardgate/pool/cluster"
	"shardgate/pool/sched"
	"shardgate/pool/worker"
	"shardgate/remote/kube"
)

// closeWithin leaves hosts time to end their attempts and run the slots' teardowns.
const closeWithin = 75 * time.Second

// Report is one piece of news. Err is final: what the pool does can no longer be recorded.
type Report struct {
	Attempt *artifacts.Attempt
	Suspect *artifacts.Suspect
	Err     error
}

// Pool carries out what the scheduler decides. All its methods are safe for concurrent use.
type Pool struct {
	recorder Recorder
	sites    map[string]worker.Site
	mailbox  *mailbox
	timeout  func(sched.Launch) time.Duration

	// serving ends the connections, after working has ended what used them.
	serving, working         context.Context
	stopServing, stopWorking context.CancelFunc
	servers, workers         sync.WaitGroup

	mu        sync.Mutex
	scheduler *sched.Scheduler
	jobs      map[string]*job
	closed    bool
}

type job struct {
	site  worker.Site
	stop  context.CancelFunc
	yield chan struct{}
}

// Start connects to the hosts in the background. Only Close ends the pool, not ctx: stopping the
// remote work needs the connections.
func Start(ctx context.Context, options Options) (*Pool, error) {
	if len(options.Hosts) == 0 {
		return nil, errors.New("the pool has no host\nhint: add a [[host]], or give one more than 0 slots")
	}
	shared, err := worker.NewShared(ctx, options.Run, options.Repo, options.Suites, options.Secrets)
	if err != nil {
		return nil, err
	}
	p := &Pool{recorder: options.Recorder, sites: map[string]worker.Site{}, mailbox: newMailbox(), jobs: map[string]*job{}}
	shared.Note = p.note
	p.serving, p.stopServing = context.WithCancel(context.WithoutCancel(ctx))
	p.working, p.stopWorking = context.WithCancel(p.serving)
	for _, host := range options.Hosts {
		if host.Kube == nil {
			p.sites[host.Name] = newWorker(host, shared)
		} else if p.sites[host.Name], err = options.newCluster(host, shared); err != nil {
			return nil, fmt.Errorf("%s: %w", host.Name, err)
		}
	}
	config := options.schedulerConfig()
	p.scheduler = sched.New(config, time.Now())
	p.timeout = func(launch sched.Launch) time.Duration { return timeoutOf(launch, config) }
	p.tell(func(s *sched.Scheduler, _ time.Time) { s.Resume(options.Prior, options.Unfinished, options.Launched) })
	p.workers.Go(p.tick)
	return p, nil
}

func (o Options) newCluster(host Host, shared *worker.Shared) (*cluster.Site, error) {
	owner := kube.Owner{Run: shared.Run, Host: host.Name, Path: host.Path}
	// Only results that still count hold a run to its image, so a mended image gets its turn.
	for _, earlier := range o.Prior {
		if earlier.Host == host.Name && earlier.Purpose == artifacts.PurposeSweep && len(earlier.Results) > 0 {
			owner.Digest = cmp.Or(earlier.Env.Image, owner.Digest)
		}
	}
	driver, err := kube.New(host.Route, *host.Kube, owner)
	if err != nil {
		return nil, err
	}
	sweep := cluster.Sweep{Commit: o.Sweep, Timings: o.Timings}
	return cluster.New(host.Name, cmp.Or(host.Slots, sched.GuessedSlots), driver, shared, sweep), nil
}

func newWorker(host Host, shared *worker.Shared) *worker.Worker {
	return worker.New(worker.Host{
		Name: host.Name, Route: host.Route, KeepPath: host.Local, Workdir: host.Workdir, Path: host.Path, Vitals: host.MaxLoad > 0,
	}, shared)
}

func (p *Pool) tick() {
	ticker := time.NewTicker(sched.TickEvery)
	defer ticker.Stop()
	for {
		select {
		case <-p.working.Done():
			return
		case <-ticker.C:
			p.tell((*sched.Scheduler).Tick)
		}
	}
}

// tell gives the scheduler news, and carries out what follows from it.
func (p *Pool) tell(news func(s *sched.Scheduler, now time.Time)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if news(p.scheduler, now); !p.closed {
		p.perform(p.scheduler.Next(now))
	}
}

func (p *Pool) perform(effects sched.Effects) {
	for _, name := range effects.Connect {
		p.servers.Go(func() { p.sites[name].Serve(p.serving, func(status worker.Status) { p.hear(name, status) }) })
	}
	for _, preparation := range effects.Prepare {
		p.workers.Go(func() {
			err := p.sites[preparation.Host].Prepare(p.working, worker.Tree(preparation.Tree))
			p.tell(func(s *sched.Scheduler, now time.Time) {
				s.Prepared(preparation.Host, preparation.Tree, artifacts.AsFault(err), now)
			})
		})
	}
	for _, launch := range effects.Launch {
		p.launch(launch)
	}
	for _, id := range effects.Stop {
		p.jobs[id].stop()
	}
	for _, id := range effects.Yield {
		close(p.jobs[id].yield)
	}
	for _, attempt := range effects.GaveUp {
		p.workers.Go(func() { p.keep(attempt, nil) })
	}
	for _, suspect := range effects.Suspects {
		p.mailbox.post(Report{Suspect: &suspect})
	}
	for _, event := range effects.Events {
		p.note(event)
	}
	for name, record := range effects.Remember {
		p.check(p.recorder.Remember(name, record))
	}
	for _, name := range effects.AskTopUsers {
		if machine, ok := p.sites[name].(*worker.Worker); ok {
			machine.AskTopUsers()
		}
	}
}

func (p *Pool) hear(name string, status worker.Status) {
	p.tell(func(s *sched.Scheduler, now time.Time) {
		switch {
		case status.Facts != nil:
			s.Up(name, *status.Facts, now)
		case status.Fault != nil:
			s.Down(name, status.Fault, status.Final, now)
		case status.Vitals != nil:
			s.Vitals(name, *status.Vitals, now)
		case status.Room > 0:
			s.Room(name, status.Room)
		default:
			s.TopUsers(name, status.TopUsers)
		}
	})
}

func (p *Pool) launch(launch sched.Launch) {
	id := launch.Attempt.ID
	ctx, stop := context.WithCancel(p.working)
	j := &job{site: p.sites[launch.Attempt.Host], stop: stop, yield: make(chan struct{})}
	p.jobs[id] = j
	// What the journal does not know of, no later controller could collect or stop.
	if !launch.Reattach && !p.check(p.recorder.Note(artifacts.Event{
		At: launch.Attempt.Started, Kind: artifacts.EventLaunch, Host: launch.Attempt.Host, Slot: launch.Attempt.Slot, Launch: &launch.Attempt,
	})) {
		return
	}
	timeout := p.timeout(launch)
	p.workers.Go(func() {
		defer stop()
		outcome := j.site.Run(ctx, worker.Job{
			Attempt: launch.Attempt, Reattach: launch.Reattach, Timeout: timeout, Memory: launch.Memory, Hungry: launch.Hungry,
			MachineSlots: launch.MachineSlots, Exclusive: launch.Exclusive, Yield: j.yield, Expected: time.Duration(launch.Seconds * float64(time.Second)),
			Watch: func(progress worker.Progress) { p.watch(id, progress) },
		})
		p.tell(func(s *sched.Scheduler, now time.Time) {
			outcome.Attempt = s.Ended(outcome.Attempt, now)
			delete(p.jobs, id)
		})
		// An attempt that was out of reach when the pool closed may yet be collected by the next.
		if fault := outcome.Attempt.Fault; fault == nil || fault.Kind != artifacts.FaultLost || p.working.Err() == nil {
			p.keep(outcome.Attempt, outcome.Evidence)
		}
	})
}

func (p *Pool) watch(id string, progress worker.Progress) {
	p.tell(func(s *sched.Scheduler, now time.Time) {
		switch {
		case progress.Freed:
			s.Freed(id, now)
		case progress.Queued, progress.Admitted:
			s.Queued(id, progress.Queued)
		case progress.Runner != "":
			s.Version(id, progress.Runner)
		case progress.Failing != "":
			s.Failing(id, progress.Failing)
		default:
			s.Started(id, progress.Started, progress.File, progress.Yielding, now)
		}
	})
}

func (p *Pool) keep(attempt artifacts.Attempt, evidence artifacts.Evidence) {
	if p.check(p.recorder.Keep(attempt, evidence)) {
		p.mailbox.post(Report{Attempt: &attempt})
	}
}

func (p *Pool) note(event artifacts.Event) { p.check(p.recorder.Note(event)) }

func (p *Pool) check(err error) (ok bool) {
	if err != nil {
		p.mailbox.post(Report{Err: err})
	}
	return err == nil
}

// Reports delivers the news in order. The pool never waits for it to be read.
func (p *Pool) Reports() <-chan Report { return p.mailbox.out }

// Submit asks for measurements. What Options.Prior has measured is not measured again.
func (p *Pool) Submit(requests ...artifacts.Request) {
	p.tell(func(s *sched.Scheduler, now time.Time) {
		for _, request := range requests {
			s.Submit(request, now)
		}
	})
}

// Withdraw drops requests, and stops what runs for them.
func (p *Pool) Withdraw(keys ...string) {
	p.tell(func(s *sched.Scheduler, _ time.Time) {
		for _, key := range keys {
			s.Withdraw(key)
		}
	})
}

// Bench keeps work off a host, unless no other can take it.
func (p *Pool) Bench(host, why string) {
	p.tell(func(s *sched.Scheduler, _ time.Time) { s.Bench(host, why) })
}

// Snapshot says what is going on.
func (p *Pool) Snapshot() artifacts.Snapshot {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.scheduler.Snapshot(time.Now())
}

// Vet waits for a host's answer, and says why it cannot take some files, if it cannot.
func (p *Pool) Vet(ctx context.Context, host, suite string, files []string) error {
	if p.sites[host] == nil {
		return fmt.Errorf("the pool has no host named %q\nhint: `shardgate hosts` lists them", host)
	}
	for {
		var known bool
		var err error
		p.tell(func(s *sched.Scheduler, _ time.Time) {
			s.Dial(host)
			known, err = s.Vet(host, suite, files)
		})
		if known {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Reroute stops a running shard and has what it did not finish go first, to a named host or to any
// other. It reports whether the shard was running.
func (p *Pool) Reroute(shard, to string) (moved bool) {
	p.tell(func(s *sched.Scheduler, _ time.Time) { moved = s.Reroute(shard, to) })
	return moved
}

// Tail returns a running attempt's log from an offset. It is empty once the attempt has ended.
func (p *Pool) Tail(ctx context.Context, attempt string, offset int64) ([]byte, error) {
	p.mu.Lock()
	j := p.jobs[attempt]
	p.mu.Unlock()
	if j == nil {
		return nil, nil
	}
	return j.site.Tail(ctx, attempt, offset)
}

// Close stops the remote work and ends the run's leases. finished also drops its outboxes. It
// returns the attempts that were not read from Reports.
func (p *Pool) Close(finished bool) []artifacts.Attempt {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.stopWorking()
	p.workers.Wait()

	ctx, cancel := context.WithTimeout(p.serving, closeWithin)
	defer cancel()
	var closing sync.WaitGroup
	for _, site := range p.sites {
		closing.Go(func() { site.Close(ctx, finished) })
	}
	closing.Wait()
	p.stopServing()
	p.servers.Wait()

	var attempts []artifacts.Attempt
	for _, report := range p.mailbox.close() {
		if report.Attempt != nil {
			attempts = append(attempts, *report.Attempt)
		}
	}
	return attempts
}
