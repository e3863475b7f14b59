// Package notify tells other services of a run: a JSON webhook, Slack, a GitHub commit status and a
// healthcheck. Every delivery is bounded in time, and no secret address or token is ever shown.
package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"shardgate/artifacts"
)

// Subject says what a run is about. What is not known yet stays empty.
type Subject struct {
	// Project is the repository's name, for people.
	Project string
	Run     string
	Commit  string
	// Suites names the suites that were chosen, if the run leaves others out.
	Suites []string
	// Dirty marks a snapshot of the working tree, which GitHub does not have.
	Dirty bool
}

func (s Subject) partial() bool { return s.Dirty || len(s.Suites) > 0 }

// Notifier tells a run's targets of its start and its end, side by side.
type Notifier struct {
	targets []*target
	getenv  func(string) string
	// startLimit and finishLimit bound a delivery with all its retries, and tryLimit one try.
	startLimit, finishLimit, tryLimit time.Duration
	firstPause                        time.Duration
}

type target struct {
	Options
	starting sync.WaitGroup
	startErr error
}

// New returns a notifier for one run. Secrets are read with getenv when they are needed, so that a
// missing one is a failed notification and stops no run.
func New(targets []Options, getenv func(string) string) *Notifier {
	n := &Notifier{
		getenv:     getenv,
		startLimit: 5 * time.Second, finishLimit: 20 * time.Second, tryLimit: 8 * time.Second,
		firstPause: 500 * time.Millisecond,
	}
	for _, options := range targets {
		n.targets = append(n.targets, &target{Options: options})
	}
	return n
}

// Start marks the run as under way wherever a state is kept, and returns at once. Whoever calls it
// must call Finish, which reports its failures too.
func (n *Notifier) Start(ctx context.Context, subject Subject) {
	for _, t := range n.targets {
		if services[t.Kind].keepsState {
			t.starting.Go(func() { t.startErr = n.deliver(ctx, t.Options, news{Subject: subject}, n.startLimit) })
		}
	}
}

// Finish sends the verdict, even if ctx has ended: an interrupted run must not stay pending. Its
// error is for showing to people; it says nothing about the commit.
func (n *Notifier) Finish(ctx context.Context, subject Subject, verdict artifacts.Verdict) error {
	subject.Run, subject.Commit = cmp.Or(verdict.Run, subject.Run), cmp.Or(verdict.Commit, subject.Commit)
	failures := make([]error, len(n.targets))
	var deliveries sync.WaitGroup
	for i, t := range n.targets {
		if !services[t.Kind].keepsState && len(t.On) > 0 && !slices.Contains(t.On, string(verdict.Outcome)) {
			continue
		}
		deliveries.Go(func() {
			// A start that is still being tried would otherwise arrive last.
			t.starting.Wait()
			if err := n.deliver(ctx, t.Options, news{subject, &verdict}, n.finishLimit); err != nil {
				failures[i] = fmt.Errorf("notify %d (%s): the verdict was not delivered: %w", i+1, t.Kind, err)
			} else if t.startErr != nil {
				failures[i] = fmt.Errorf("notify %d (%s): the verdict was delivered, but not the start: %w", i+1, t.Kind, t.startErr)
			}
		})
	}
	deliveries.Wait()
	return errors.Join(failures...)
}

func (n *Notifier) deliver(ctx context.Context, options Options, about news, limit time.Duration) error {
	if err := options.Validate(); err != nil {
		return err
	}
	// GitHub has no commit to mark.
	if options.Kind == KindGitHub && (about.Dirty || about.Commit == "") {
		return nil
	}
	if about.partial() && services[options.Kind].actsOnOK && !options.Partial {
		return errors.New("a run with --suite or --dirty is not the whole gate\nhint: set partial = true for this target if it should hear of such runs")
	}
	to, err := options.resolve(n.getenv)
	if err != nil {
		return err
	}
	request, err := services[options.Kind].compose(to, about)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	return n.post(ctx, to, request)
}
