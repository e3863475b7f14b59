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

	"github.com/dustin/go-humanize"

	"shardgate/artifacts"
	"shardgate/artifacts/outbox"
	"shardgate/shell/runner"
)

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
	listed, err := w.shared.SuiteAt(Tree{Suite: a.Suite, Commit: a.Commit}).Adapter.Listed(out, tree.Files())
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
func (w *Worker) measure(a *artifacts.Attempt, end ending, out runner.Output) ([]byte, error) {
	suite := w.shared.SuiteAt(Tree{Suite: a.Suite, Commit: a.Commit})
	if end.how == "oversize" {
		a.Ending = artifacts.EndOversize
		a.Stray = &artifacts.Trouble{Reason: artifacts.ReasonNoResult,
			Message: fmt.Sprintf("the reports are larger than the limit of %s", humanize.IBytes(runner.MaxReports))}
		return nil, nil
	}
	// This wait is short and cannot fail. A stopped job's results are still wanted.
	weight := min(end.size, mostDecoding)
	_ = w.shared.decoding.Acquire(context.Background(), weight)
	decoded := suite.Adapter.Decode(a.Files, out)
	w.shared.decoding.Release(weight)
	if lack := decoded.Lacks; lack != nil {
		return decoded.Log, w.fault(lack.Kind, lack.Message, lack.Remedy)
	}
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
	return decoded.Log, nil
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
