package worker

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"shardgate/artifacts"
	"shardgate/artifacts/outbox"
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
	suite := w.shared.Suites[a.Suite]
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
		if readable := w.measure(a, end, out); readable != nil {
			log = readable
		}
	case end.how == "no-folder":
		a.Ending, a.Listed = artifacts.EndComplete, []string{}
	case out.Stopped:
		a.Ending = artifacts.EndStopped
	default:
		return w.list(ctx, a, out)
	}
	return nil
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

func runnerVersion(progress []byte) string {
	for line := range bytes.Lines(progress) {
		if version, ok := bytes.CutPrefix(line, []byte("version ")); ok {
			return artifacts.PlainLine(strings.TrimSpace(string(version[:min(len(version), 400)])))
		}
	}
	return ""
}

func (w *Worker) list(ctx context.Context, a *artifacts.Attempt, out runner.Output) error {
	tree, err := w.shared.Repo.Tree(ctx, a.Commit)
	if err != nil {
		return err
	}
	listed, err := w.shared.Suites[a.Suite].Adapter.Listed(out, tree.Files())
	if err != nil {
		a.Ending = artifacts.EndSilent
		a.Stray = &artifacts.Trouble{Reason: artifacts.ReasonListing, Message: artifacts.Message(w.shared.mask.String(err.Error()))}
		return nil
	}
	a.Ending, a.Listed = artifacts.EndComplete, append([]string{}, listed...)
	return nil
}

// The bytes of outboxes that may be held, and decoded, at once. A larger outbox goes alone.
const mostInMemory, mostDecoding = 24 << 20, 6 << 20

// measure fills in an attempt's results and ending, and returns the log as the adapter would show it.
func (w *Worker) measure(a *artifacts.Attempt, end ending, out runner.Output) []byte {
	suite := w.shared.Suites[a.Suite]
	if end.how == "oversize" {
		a.Ending = artifacts.EndOversize
		a.Stray = &artifacts.Trouble{Reason: artifacts.ReasonNoResult,
			Message: fmt.Sprintf("the reports are larger than the limit of %s", humanize.IBytes(runner.MaxReports))}
		return nil
	}
	// This wait is short and cannot fail. A stopped job's results are still wanted.
	weight := min(end.size, mostDecoding)
	_ = w.shared.decoding.Acquire(context.Background(), weight)
	decoded := suite.Adapter.Decode(a.Files, out)
	w.shared.decoding.Release(weight)
	a.Results, a.Stray = decoded.Results, decoded.Stray
	mask := w.shared.mask.String
	if a.Stray != nil {
		a.Stray.Message = mask(a.Stray.Message)
	}
	for i := range a.Results {
		result := &a.Results[i]
		relative, _ := filepath.Rel(suite.Dir, result.Path)
		result.Message, result.PeakBytes = mask(result.Message), end.peaks[relative]
		if end.killedForMemory && result.Fault == artifacts.ReasonCrash {
			result.Fault = artifacts.ReasonOutOfMemory
		}
		for j := range result.Tests {
			test := &result.Tests[j]
			test.Name, test.Message = mask(test.Name), mask(test.Message)
		}
	}
	a.Ending = endingOf(*a, end, out)
	return decoded.Log
}

func endingOf(a artifacts.Attempt, end ending, out runner.Output) artifacts.Ending {
	has := func(fault artifacts.Reason) bool {
		return slices.ContainsFunc(a.Results, func(r artifacts.FileResult) bool { return r.Fault == fault })
	}
	reachedAFile := slices.ContainsFunc([]string{"start ", "load "}, func(verb string) bool {
		return bytes.HasPrefix(out.Progress, []byte(verb)) || bytes.Contains(out.Progress, []byte("\n"+verb))
	})
	switch {
	case out.Stopped:
		return artifacts.EndStopped
	case len(a.Results) == 0 && !reachedAFile:
		return artifacts.EndSilent
	case out.TimedOut:
		return artifacts.EndTimedOut
	case has(artifacts.ReasonOutOfMemory), end.killedForMemory && a.Stray != nil:
		return artifacts.EndOutOfMemory
	case a.Stray != nil, has(artifacts.ReasonCrash), has(artifacts.ReasonEarlyExit), len(a.Results) < len(a.Files):
		return artifacts.EndDied
	}
	return artifacts.EndComplete
}

func (w *Worker) evidence(box outbox.Outbox, log []byte) artifacts.Evidence {
	if box.Progress == nil {
		return nil
	}
	evidence := artifacts.Evidence{artifacts.LogName: w.shared.mask.Bytes(log)}
	if len(box.Patch) > 0 {
		evidence[artifacts.PatchName] = w.shared.mask.Bytes(box.Patch)
	}
	for name, report := range box.Reports {
		evidence["report-"+strconv.Itoa(len(evidence))+"-"+path.Base(artifacts.PlainLine(name))] = w.shared.mask.Bytes(report)
	}
	return evidence
}
