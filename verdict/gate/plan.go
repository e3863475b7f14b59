package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
	"shardgate/pool"
)

// Forecast is how a run would go. The real shards are cut as slots free up, and may differ.
type Forecast struct {
	Commit   string `json:"commit"`
	Base     string `json:"base"`
	BaseName string `json:"base_name"`
	// Files are to be measured. Timed of them have a past timing; Carried others need no measuring.
	Files   int                 `json:"files"`
	Timed   int                 `json:"timed"`
	Carried int                 `json:"carried"`
	Slots   int                 `json:"slots"`
	Seconds float64             `json:"seconds"`
	Shards  []pool.PlannedShard `json:"shards"`
}

// Plan forecasts a run. It runs no test and leaves no run in the ledger. A host is needed only to
// list the files of a commit that the ledger has no listing of.
func Plan(ctx context.Context, o Options) (forecast Forecast, err error) {
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = ErrInterrupted
		}
	}()
	o = o.withDefaults()
	header, err := choose(ctx, &o)
	if err != nil {
		return forecast, err
	}
	briefing := prepare(ctx, o, header)
	defer briefing.wait()
	options, err := briefing.poolOptions()
	if err != nil {
		return forecast, err
	}
	hosts := &asker{heard: new([]artifacts.Attempt), start: func() (*pool.Pool, error) {
		return StartAside(ctx, o.Ledger, options, o.Say)
	}}
	defer hosts.close()
	files, err := list(ctx, o, header, hosts)
	if err != nil {
		return forecast, err
	}
	forecast = Forecast{Commit: header.Commit, Base: header.Base, BaseName: header.BaseName, Carried: len(files), Shards: []pool.PlannedShard{}}
	if o.Affected {
		header.CarriedFrom = nearestMeasured(ctx, o, header)
	}
	if header.CarriedFrom != "" {
		carried, _, err := carry(ctx, o, header, hosts)
		if err != nil {
			return forecast, err
		}
		files = slices.DeleteFunc(files, func(id artifacts.FileID) bool { _, is := carried[id]; return is })
	}
	forecast.Files, forecast.Carried = len(files), forecast.Carried-len(files)
	for _, id := range files {
		if options.Timings[id].Seconds > 0 {
			forecast.Timed++
		}
	}
	// The hosts that were reached have now said how many slots they have.
	hosts.close()
	options.Records = o.Ledger.Hosts()
	planned := pool.Plan(options, files)
	forecast.Slots, forecast.Seconds = planned.Slots, planned.Seconds
	forecast.Shards = planned.Shards
	return forecast, nil
}

func list(ctx context.Context, o Options, header ledger.Header, hosts *asker) (files []artifacts.FileID, err error) {
	listings := map[string][]string{}
	var requests []artifacts.Request
	for suite, recipe := range header.Recipes {
		var known bool
		if listings[suite], known = o.Ledger.Listing(header.Commit, recipe); !known {
			requests = append(requests, artifacts.Request{Key: "list/" + suite, Purpose: artifacts.PurposeList, Suite: suite, Commit: header.Commit})
		}
	}
	answers, err := hosts.ask(ctx, requests)
	if err != nil {
		return nil, err
	}
	for _, answer := range answers {
		if answer.Listed == nil {
			return nil, fmt.Errorf("could not list the files of suite %q: %s", answer.Suite, answer.GaveUp.Message)
		}
		listings[answer.Suite] = answer.Listed
		if err := o.Ledger.KeepListing(header.Commit, header.Recipes[answer.Suite], answer.Listed); err != nil {
			return nil, err
		}
	}
	for _, suite := range o.Pool.Suites {
		for _, path := range listings[suite.Name] {
			files = append(files, artifacts.FileID{Suite: suite.Name, Path: path})
		}
	}
	return files, nil
}

// asker gets listings from a pool, outside the judge's loop.
type asker struct {
	pool *pool.Pool
	// start, if pool is nil, starts one at the first need.
	start func() (*pool.Pool, error)
	// heard has every attempt so far, and gains all that arrive.
	heard *[]artifacts.Attempt
}

// ask returns the answers in the order of the requests.
func (a *asker) ask(ctx context.Context, requests []artifacts.Request) (answers []artifacts.Attempt, err error) {
	answered := func(request artifacts.Request) int {
		return slices.IndexFunc(*a.heard, func(attempt artifacts.Attempt) bool {
			return attempt.Request == request.Key && (attempt.Listed != nil || attempt.GaveUp != nil)
		})
	}
	for _, request := range requests {
		if answered(request) >= 0 {
			continue
		}
		if a.pool == nil {
			if a.pool, err = a.start(); err != nil {
				return nil, err
			}
		}
		a.pool.Submit(request)
	}
	for _, request := range requests {
		for answered(request) < 0 {
			attempt, err := NextAttempt(ctx, a.pool)
			if err != nil {
				return nil, err
			}
			*a.heard = append(*a.heard, attempt)
		}
		answers = append(answers, (*a.heard)[answered(request)])
	}
	return answers, nil
}

func (a *asker) close() {
	if a.pool != nil {
		a.pool.Close(true)
		a.pool = nil
	}
}

var errPoolEnded = errors.New("the pool ended before its work did")

// NextAttempt waits for a pool's next attempt.
func NextAttempt(ctx context.Context, p *pool.Pool) (artifacts.Attempt, error) {
	for {
		select {
		case <-ctx.Done():
			return artifacts.Attempt{}, ctx.Err()
		case report, open := <-p.Reports():
			switch {
			case !open:
				return artifacts.Attempt{}, errPoolEnded
			case report.Err != nil:
				return artifacts.Attempt{}, report.Err
			case report.Attempt != nil:
				return *report.Attempt, nil
			}
		}
	}
}

// StartAside starts a pool whose work is no part of any run: of all that it does, the ledger keeps
// only what it learns of hosts. It lasts until it is closed, even if ctx ends.
func StartAside(ctx context.Context, l *ledger.Ledger, options pool.Options, say func(string)) (*pool.Pool, error) {
	options.Run, options.Records, options.Recorder = ledger.NewID(time.Now()), l.Hosts(), aside{l, say}
	return pool.Start(context.WithoutCancel(ctx), options)
}

type aside struct {
	*ledger.Ledger
	say func(string)
}

// Note implements pool.Recorder.
func (a aside) Note(event artifacts.Event) error {
	if event.Warning {
		a.say(describeWarning(event))
	}
	return nil
}

// Keep implements pool.Recorder.
func (aside) Keep(artifacts.Attempt, artifacts.Evidence) error { return nil }
