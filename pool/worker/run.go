package worker

import (
	"context"
	"math"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"shardgate/artifacts"
	"shardgate/shell/runner"
)

// Run implements Site.
func (w *Worker) Run(ctx context.Context, job Job) Outcome {
	outcome := Outcome{Attempt: job.Attempt}
	a := &outcome.Attempt
	done := w.use(Tree{Suite: a.Suite, Commit: a.Commit}, a.Purpose)
	err := w.run(ctx, job, &outcome)
	if done(err == nil && len(a.Survivors) == 0); err != nil {
		a.Ending, a.Fault, a.Results, a.Listed = artifacts.EndFault, artifacts.AsFault(err), nil, nil
	}
	a.Collected = time.Now()
	if a.Ended.IsZero() {
		a.Ended = a.Collected
	}
	return outcome
}

func (w *Worker) run(ctx context.Context, job Job, outcome *Outcome) error {
	a := &outcome.Attempt
	suite := w.shared.SuiteAt(Tree{Suite: a.Suite, Commit: a.Commit})
	var launch []string
	if !job.Reattach {
		settings, err := w.prepared(ctx, Tree{Suite: a.Suite, Commit: a.Commit})
		if err != nil {
			return err
		}
		kind := jobKind(*a, suite)
		if kind == "set_slot_up" && suite.SlotSetup == "" {
			return w.list(ctx, a, runner.Output{})
		}
		launch = attemptLaunch(kind, job, suite, settings)
	}
	end, err := w.follow(ctx, a.ID, launch, suite.withRepositoryPaths(job))
	if err != nil {
		return err
	}
	a.Ended = time.Now()
	if end.how == "deps-written" {
		w.doubt(Tree{Suite: a.Suite, Commit: a.Commit})
	}
	if end.how == "exited" && !end.survivors {
		job.Watch(Progress{Freed: true})
	}
	box, release, err := w.fetch(ctx, a.ID, end)
	defer release()
	if err != nil {
		return err
	}
	log := box.Log
	defer func() { outcome.Evidence = w.evidence(box, log) }()
	a.Changed, a.Survivors = len(box.Patch) > 0, slices.Collect(strings.Lines(artifacts.Plain(string(box.Survivors))))
	if err := w.endingFault(end, box.Log); err != nil {
		return err
	}
	out := runner.Output{
		Reports: box.Reports, Progress: box.Progress, Log: box.Log,
		Exit: end.status, TimedOut: end.how == "timed-out", Stopped: end.how == "stopped",
	}
	a.Env.Runner = runnerVersion(box.Progress)
	switch {
	case a.Purpose != artifacts.PurposeList:
		readable, err := w.measure(a, end, out)
		if readable != nil {
			log = readable
		}
		a.Overhead = overhead(*a, end.running)
		return err
	case end.how == "no-folder":
		a.Ending, a.Listed = artifacts.EndComplete, []string{}
	case out.Stopped:
		a.Ending = artifacts.EndStopped
	default:
		return w.list(ctx, a, out)
	}
	return nil
}

func overhead(a artifacts.Attempt, running time.Duration) float64 {
	if a.Purpose != artifacts.PurposeSweep || a.Ending != artifacts.EndComplete || a.Part != "" || running == 0 {
		return 0
	}
	seconds := running.Seconds()
	for _, result := range a.Results {
		seconds -= result.Seconds
	}
	return max(math.Round(seconds*100), 1) / 100
}

// jobKind names the function of the host's attempt.sh that does an attempt.
func jobKind(a artifacts.Attempt, suite Suite) string {
	switch {
	case a.Purpose != artifacts.PurposeList:
		return "run_files"
	case len(a.Files) > 0:
		return "related_files"
	case suite.Adapter.Traits().ListsOnHost:
		return "list_files"
	}
	return "set_slot_up"
}

func attemptLaunch(kind string, job Job, suite Suite, settings []string) []string {
	a := job.Attempt
	timeout, tokens := job.Timeout, 1
	if a.Purpose == artifacts.PurposeList {
		timeout = suite.SetupTimeout
	} else if suite.Adapter.Traits().Blind {
		timeout += min(time.Duration(len(a.Files)-1)*timeout, 3*job.Expected)
	}
	if job.Exclusive {
		tokens = job.MachineSlots
	}
	recheck := flag(a.Purpose != artifacts.PurposeSweep && a.Purpose != artifacts.PurposeList)
	files := make([]string, len(a.Files))
	for i, file := range a.Files {
		// Both are relative to the repository, so this cannot fail.
		files[i], _ = filepath.Rel(suite.Dir, file)
	}
	return launchLine(a.ID, kind, append(slices.Clip(settings),
		"SG_RUNNER="+suite.Runner, "SG_COMMAND="+suite.Adapter.Command(), "SG_PRIVATE_HOME="+strconv.FormatBool(suite.PrivateHome),
		"SG_TIMEOUT="+seconds(timeout), "SG_SLOT="+strconv.Itoa(a.Slot), "SG_PART="+a.Part, "SG_RECHECK="+recheck, "SG_SHARES="+flag(suite.sharesCopy()),
		"SG_SLOTS="+strconv.Itoa(job.MachineSlots), "SG_TOKENS="+strconv.Itoa(tokens)), files)
}

// withRepositoryPaths has a job's watcher hear paths from the repository's root, not the suite's folder.
func (s Suite) withRepositoryPaths(job Job) Job {
	watch := job.Watch
	job.Watch = func(p Progress) {
		for _, file := range []*string{&p.File, &p.Failing} {
			if *file != "" {
				*file = path.Join(s.Dir, *file)
			}
		}
		watch(p)
	}
	return job
}
