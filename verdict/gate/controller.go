package gate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
	"shardgate/pool"
	"shardgate/verdict"
)

const (
	// watchEvery paces the status, and the look for other commands' orders.
	watchEvery = 125 * time.Millisecond
	// publishEvery paces the status in the ledger.
	publishEvery = 400 * time.Millisecond
	// publishPerFile slows that pace for a large suite, since the status names every file.
	publishPerFile = 50 * time.Microsecond
)

// controller holds a run. Only the goroutine in conduct touches it, but for the recorder.
type controller struct {
	Options
	run      *ledger.Writer
	began    time.Time
	recorder *recorder
	pool     *pool.Pool
	judge    *verdict.Judge
	baseline verdict.Baseline
	// carried names the results that the judge was offered by --affected.
	carried artifacts.Carried

	// attempts are those that count, in order.
	attempts   []artifacts.Attempt
	amendments ledger.Amendments
	shards     *shardBook
	// rerouted has, for each reroute's key, the files that it has yet to answer.
	rerouted map[string]map[artifacts.FileID]bool
	// lastUnmeasured is from the verdict that a reroute found, and may since have been set aside.
	lastUnmeasured []artifacts.Finding
	benched        map[string]bool
	notes          []string

	// errands wait for a host in the background, and send to returns what is to be done then.
	errands sync.WaitGroup
	returns chan func() error
	vetting int

	status    ledger.Status
	stale     bool
	published time.Time
	// unlisted says that the shards have changed since they were published.
	unlisted bool
}

func newController(o Options, run *ledger.Writer, began time.Time) *controller {
	return &controller{
		Options: o, run: run, began: began, recorder: &recorder{Writer: run, say: o.Say}, shards: newShardBook(),
		rerouted: map[string]map[artifacts.FileID]bool{}, benched: map[string]bool{}, returns: make(chan func() error),
	}
}

// conduct takes the run to its end, or until it is stopped. order is the reroute to start with.
func (c *controller) conduct(caller context.Context, order *ledger.Order) (artifacts.Verdict, error) {
	// The pool outlives the caller's context, because it needs its connections to stop the remote work.
	lasting, release := context.WithCancel(context.WithoutCancel(caller))
	defer release()
	ctx, stop := context.WithCancelCause(lasting)
	defer c.errands.Wait()
	defer stop(nil)
	defer context.AfterFunc(caller, func() { stop(ErrInterrupted) })()
	deadline := time.AfterFunc(time.Until(c.began.Add(c.Deadline)), func() {
		stop(fmt.Errorf("the deadline of %s has passed", c.Deadline))
	})
	defer deadline.Stop()
	c.errands.Go(func() { c.serve(ctx, stop) })

	err := c.open(ctx, lasting, order)
	if ctx.Err() != nil && err != nil {
		err = context.Cause(ctx)
	}
	if err != nil && (order != nil || c.judge == nil) {
		return c.abandon(order, err)
	}
	if err == nil {
		err = c.loop(ctx)
	}
	stop(nil)
	return c.conclude(lasting, err)
}

// open starts the pool as soon as it can, and prepares the judge while the hosts connect.
func (c *controller) open(ctx, lasting context.Context, order *ledger.Order) error {
	// The config may have gained or lost a suite since the run began.
	c.run.OnlySuites = c.OnlySuites
	c.status.Regressions = c.run.LastStatus.Regressions
	c.publish()
	briefing := prepare(ctx, c.Options, c.run.Header)
	defer briefing.wait()
	past, err := inherit(c.run, c.Pool.Hosts, order)
	if err != nil {
		return err
	}
	c.amendments, c.recorder.warnings = past.amendments, past.warnings
	c.shards.inherit(past.launched, past.unfinished)

	options, err := briefing.poolOptions()
	if err != nil {
		return err
	}
	options.Run, options.Recorder, options.Eager = c.run.ID, c.recorder, c.FailFast
	options.Prior, options.Unfinished, options.Launched = past.attempts, past.unfinished, past.launched
	if len(past.launched) == 0 && c.run.CarriedFrom == "" {
		options.Sweep = c.run.Commit
	}
	if c.pool, err = pool.Start(lasting, options); err != nil {
		return err
	}

	brief, err := briefing.brief(ctx)
	if err != nil {
		return err
	}
	arrived := slices.Clone(past.attempts)
	if c.run.CarriedFrom != "" {
		if brief.Carried, c.carried, err = carry(ctx, c.Options, c.run.Header, &asker{pool: c.pool, heard: &arrived}); err != nil {
			return err
		}
	}
	c.judge, c.baseline = verdict.New(brief), brief.Baseline
	for _, request := range c.amendments.Reroutes {
		c.expect(request)
	}
	for _, attempt := range arrived {
		c.take(attempt)
	}
	if order != nil {
		c.lastUnmeasured = past.last.Unmeasured
		if err := c.rerouteNow(ctx, *order); err != nil {
			return err
		}
		c.lastUnmeasured = nil
	} else {
		c.amendments.Settings = hostSettings(c.Pool.Hosts)
	}
	if err := c.run.Amend(c.amendments); err != nil {
		return err
	}
	c.submitReroutes(past.amendments.Reroutes)
	return c.announce(past, order)
}

func (c *controller) announce(past inheritance, order *ledger.Order) error {
	text := "started"
	if c.run.Was != "" {
		if text = "continued"; order == nil {
			c.Say(fmt.Sprintf("continuing run %s with %s measured; --fresh starts over", c.run.ID, count(len(c.shards.measured), "file")))
		}
	}
	for _, line := range past.discarded {
		if err := c.recorder.warn(line); err != nil {
			return err
		}
	}
	return c.recorder.Note(artifacts.Event{Kind: artifacts.EventRun, Text: text})
}

// abandon ends a command that failed before it could change anything.
func (c *controller) abandon(order *ledger.Order, cause error) (artifacts.Verdict, error) {
	if c.pool != nil {
		c.pool.Close(false)
	}
	header := c.run.Header
	if order != nil {
		header = unnamed(header)
	}
	v, _ := refused(context.Background(), header, cause)
	if c.run.Was != "" {
		// Its last verdict, if it has one, says more than this one.
		return v, errors.Join(cause, c.run.Restore())
	}
	v.Seconds = time.Since(c.began).Seconds()
	return v, errors.Join(cause, c.run.Finish(ledger.StateStopped, v))
}

// loop returns nil when there is nothing left to measure, else why it stopped.
func (c *controller) loop(ctx context.Context) error {
	tick := time.NewTicker(watchEvery)
	defer tick.Stop()
	for c.passOn(); !c.done(); {
		var err error
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case report := <-c.pool.Reports():
			err = c.hear(report)
			c.passOn()
		case then := <-c.returns:
			err = then()
		case <-tick.C:
			c.publish()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// done waits for all of the sweep, even when every file has a result: an attempt that failed with no
// file to blame can be handed over after the halves that it was split into.
func (c *controller) done() bool {
	return c.judge.Done() && (len(c.rerouted)+c.vetting == 0 && c.shards.allHeard() || c.FailFast && len(c.judge.Introduced()) > 0)
}

// hear takes a report, and those that wait behind it.
func (c *controller) hear(report pool.Report) error {
	for {
		switch {
		case report.Err != nil:
			return report.Err
		case report.Attempt != nil:
			c.take(*report.Attempt)
		case report.Suspect != nil:
			c.judge.Suspect(*report.Suspect)
		default:
			return errPoolEnded
		}
		select {
		case report = <-c.pool.Reports():
		default:
			return nil
		}
	}
}

func (c *controller) take(attempt artifacts.Attempt) {
	if isRelatedListing(attempt) {
		return
	}
	attempt = c.baseline.Share(attempt)
	c.attempts, c.stale = append(c.attempts, attempt), true
	c.judge.Add(attempt)
	c.shards.launch(c.recorder.takeLaunches()...)
	c.shards.finish(attempt)
	c.settle(attempt)
}

// passOn tells the pool what the judge now wants.
func (c *controller) passOn() {
	for _, host := range c.judge.Benched() {
		if !c.benched[host] {
			c.benched[host] = true
			c.pool.Bench(host, "tests keep failing there at both commits, and pass elsewhere")
		}
	}
	wants := c.judge.Wants()
	c.pool.Withdraw(wants.Withdraw...)
	for _, request := range wants.Ask {
		if request.Purpose == artifacts.PurposeSweep && len(c.rerouted) > 0 {
			request.Files = slices.DeleteFunc(slices.Clone(request.Files), func(path string) bool {
				return c.isRerouted(artifacts.FileID{Suite: request.Suite, Path: path})
			})
			if len(request.Files) == 0 {
				continue
			}
		}
		c.pool.Submit(request)
	}
}

// publish hands the status to the caller, and now and then to the ledger.
func (c *controller) publish() {
	now := time.Now()
	due := now.Sub(c.published) >= publishEvery+publishPerFile*time.Duration(c.status.Pool.FilesTotal)
	c.status.Header, c.status.At = c.run.Header, now
	if c.judge != nil {
		launches := c.recorder.takeLaunches()
		c.shards.launch(launches...)
		if c.status.Pool = c.pool.Snapshot(); c.stale {
			c.status.Regressions = withOthers(c.judge.Introduced(), c.amendments.Confirmed)
		}
		// Only the ledger's copy shows the shards, and listing them takes every file.
		c.unlisted, c.stale = c.unlisted || c.stale || len(launches) > 0, false
		if due && c.unlisted {
			c.status.Shards, c.unlisted = c.shards.list(true), false
		}
	}
	c.Watch(c.status)
	if due {
		// The status is a courtesy. A disk that is full ends the run at its next receipt.
		_ = c.run.Publish(c.status)
		if c.judge != nil {
			c.published = now
		}
	}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
