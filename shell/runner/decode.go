package runner

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"shardgate/artifacts"
)

// replay is the state of a run after its last event.
type replay struct {
	// files are those asked for and heard of, in the order of their turns.
	files         []*tally
	stray         *artifacts.Trouble
	done, yielded bool
	inSetup       bool
}

func (b base) replay(files []string, events []event) replay {
	wanted := make(map[string]*tally, len(files))
	for _, file := range files {
		wanted[b.local(file)] = newTally(file)
	}
	var run replay
	for index, e := range events {
		switch file := wanted[path.Clean(e.File)]; {
		case e.Kind == eventDone:
			run.done, run.yielded = true, e.Yielded
		case e.Kind == eventSetup || e.Kind == eventReady:
			run.inSetup = e.Kind == eventSetup
		case e.File == "" && e.Kind == eventFault:
			run.stray = cmp.Or(run.stray, e.trouble())
		case e.File != "" && file != nil:
			if file.ordinal == 0 {
				run.files = append(run.files, file)
			}
			if file.starts == 0 {
				file.ordinal = index + 1
			}
			file.add(e)
		}
	}
	slices.SortFunc(run.files, func(a, b *tally) int { return a.ordinal - b.ordinal })
	return run
}

// decode turns a run's events into what they prove. Exit status 1 must be explained by a failure in
// them; any other but 0 is a failure of its own.
func (b base) decode(files []string, events []event, out Output) Decoded {
	run := b.replay(files, events)
	var open []*tally
	failing := false
	for _, file := range run.files {
		if file.open() {
			open = append(open, file)
		} else if file.ended() {
			file.checkComplete()
		}
		failing = failing || file.result.Failing()
	}

	// stray is a failure that any file may have caused, even one that has ended well.
	stray := run.stray
	var culprit *tally
	var decoded Decoded
	switch {
	case out.Stopped:
	case len(open) == 1:
		culprit = open[0]
		culprit.blame(death(out, false))
	case len(open) > 1:
		decoded.Stray = death(out, false)
	case !run.done || out.TimedOut || out.Exit > 1 || out.Exit < 0 || out.Exit == 1 && !failing:
		stray = cmp.Or(stray, death(out, run.done))
	}
	if stray != nil && len(files) == 1 && len(run.files) == 1 && !out.Stopped && (culprit != nil || run.files[0].starts > 0) {
		culprit = run.files[0]
		culprit.blame(stray)
		stray = nil
	}

	for _, file := range run.files {
		if file == culprit || file.ended() && (stray == nil || file.result.Failing()) {
			decoded.Results = append(decoded.Results, file.result)
		}
	}
	if out.Stopped {
		return decoded
	}
	decoded.Stray = cmp.Or(stray, decoded.Stray)
	if run.inSetup && decoded.Stray != nil {
		decoded.Stray.Reason = artifacts.ReasonSetup
	}
	if len(decoded.Results) == 0 && decoded.Stray == nil && !run.yielded {
		decoded.Stray = &artifacts.Trouble{
			Reason:  artifacts.ReasonEarlyExit,
			Message: artifacts.Message("the runner ran none of the files that it was given; its own config may exclude them\n" + logEnd(out.Log)),
		}
	}
	return decoded
}

// death describes a process that ended badly, after or before the runner reached its end.
func death(out Output, done bool) *artifacts.Trouble {
	reason, when := artifacts.ReasonEarlyExit, " before its tests had finished"
	switch {
	case out.TimedOut:
		reason, when = artifacts.ReasonHang, ""
	case signalled(out.Exit):
		reason, when = artifacts.ReasonCrash, ""
	case done:
		reason, when = artifacts.ReasonExitCode, ", which no failed test explains"
	}
	return &artifacts.Trouble{Reason: reason, Message: artifacts.Message("the process " + ending(out) + when + "\n" + logEnd(out.Log))}
}

func signalled(exit int) bool { return exit > 128 && exit <= 128+64 }

// signalNames has the signals whose numbers Linux and macOS share.
var signalNames = map[int]string{
	1: "SIGHUP", 2: "SIGINT", 3: "SIGQUIT", 4: "SIGILL", 5: "SIGTRAP", 6: "SIGABRT", 8: "SIGFPE", 9: "SIGKILL", 11: "SIGSEGV", 13: "SIGPIPE", 14: "SIGALRM", 15: "SIGTERM",
}

// ending says how a process ended, as a predicate.
func ending(out Output) string {
	switch {
	case out.TimedOut:
		return "was killed at its timeout"
	case signalled(out.Exit):
		return "died of " + cmp.Or(signalNames[out.Exit-128], fmt.Sprintf("signal %d", out.Exit-128))
	}
	return fmt.Sprintf("exited with status %d", out.Exit)
}
