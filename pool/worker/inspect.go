package worker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"shardgate/artifacts"
	"shardgate/pool/health"
	"shardgate/remote"
)

// enoughDisk is the free space below which a host is likely to fill up.
const enoughDisk = 1 << 30

func failed(name string, err error) artifacts.Check {
	fault := artifacts.AsFault(err)
	return artifacts.Check{Name: name, Detail: fault.Message, Remedy: fault.Remedy}
}

// ask calls one of the agent's functions that answer in one line.
func (s *session) ask(ctx context.Context, words ...string) (string, error) {
	answers := make(chan string, 1)
	defer s.listen("answer", func(_, rest string) {
		select {
		case answers <- rest:
		default:
		}
	})()
	s.send(words...)
	select {
	case answer := <-answers:
		return artifacts.PlainLine(answer), nil
	case <-s.ctx.Done():
		return "", context.Cause(s.ctx)
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// Check says whether the machine is fit for the suites. It is for a Worker that does not Serve.
func (w *Worker) Check(ctx context.Context, maxLoad float64) []artifacts.Check {
	samples := make(chan health.Vitals, 3)
	s, err := w.open(ctx, func(status Status) {
		if status.Vitals != nil && len(samples) < cap(samples) {
			samples <- *status.Vitals
		}
	})
	if err != nil {
		return []artifacts.Check{failed("shell", err)}
	}
	for range cap(samples) {
		s.send("beat", "1")
	}
	facts := s.facts
	checks := []artifacts.Check{
		{Name: "machine", OK: true, Detail: fmt.Sprintf("%s/%s, %d cores, %s of memory", facts.OS, facts.Arch, facts.Cores, humanize.IBytes(uint64(facts.Memory)))},
		{Name: "disk", OK: facts.FreeDisk < 0 || facts.FreeDisk >= enoughDisk, Detail: humanize.IBytes(uint64(max(0, facts.FreeDisk))) + " free in " + s.root},
		s.checkTools(ctx),
	}
	if !checks[1].OK {
		checks[1].Remedy = "free some space, run `shardgate gc`, or set the host's `workdir`"
	}
	// The answer on the tools came after the samples.
	load := artifacts.Check{Name: "load", OK: true}
	for admission := (health.Admission{MaxLoad: maxLoad}); len(samples) > 0; {
		vitals := <-samples
		load.Detail = fmt.Sprintf("%.2f per core; a process starts in %.0f ms", vitals.LoadAverage/float64(max(1, facts.Cores)), vitals.LatencyMillis)
		if hold := admission.Observe(vitals, facts, time.Now()); hold.Why != "" {
			load.Detail = "new work would wait: " + hold.Why
		}
	}
	return append(checks, load, w.checkSurvival(ctx, s))
}

func (s *session) checkTools(ctx context.Context) artifacts.Check {
	call := []string{"find_tools", "git", "tar"}
	suites := s.worker.shared.Suites
	for _, name := range slices.Sorted(maps.Keys(suites)) {
		for _, tool := range suites[name].tools() {
			if !slices.Contains(call, tool) {
				call = append(call, tool)
			}
		}
	}
	missing, err := s.ask(ctx, call...)
	switch {
	case err != nil:
		return failed("tools", err)
	case missing != "":
		return artifacts.Check{Name: "tools", Detail: "not on the PATH: " + missing, Remedy: "install what is missing, or add its folder to the host's `path`"}
	}
	return artifacts.Check{Name: "tools", OK: true, Detail: strings.Join(call[1:], ", ")}
}

var plainAssignment = regexp.MustCompile(`^\w+=[\w./:,=-]*$`)

// tools names the programs that a host must have before anything is installed for the suite.
func (s Suite) tools() []string {
	traits, commands := s.Adapter.Traits(), []string{s.Deps.Install}
	var tools []string
	if s.Env["PATH"] == "" {
		tools = traits.Tools
		if s.Deps.Install+s.Setup == "" {
			commands = append(commands, cmp.Or(s.Command, traits.Program))
		}
	}
	for _, command := range commands {
		words := strings.Fields(command)
		for len(words) > 0 && plainAssignment.MatchString(words[0]) && !strings.HasPrefix(words[0], "PATH=") {
			words = words[1:]
		}
		if len(words) > 0 && !strings.ContainsAny(words[0], "/=${}()'\"&|;") {
			tools = append(tools, words[0])
		}
	}
	return tools
}

// checkSurvival logs out and in again, to see whether the keeper is still the same process.
func (w *Worker) checkSurvival(ctx context.Context, s *session) artifacts.Check {
	s.hangUp()
	if err := remote.Sleep(ctx, 300*time.Millisecond); err != nil {
		return failed("detach", err)
	}
	again, err := w.open(ctx, func(Status) {})
	if err != nil {
		return failed("detach", err)
	}
	defer again.leave(ctx, true)
	if again.epoch != s.epoch {
		return artifacts.Check{Name: "detach", Detail: "processes are killed at logout, so a lost link would lose work",
			Remedy: "set KillUserProcesses=no in logind.conf, or add this user to KillExcludeUsers"}
	}
	return artifacts.Check{Name: "detach", OK: true, Detail: "a detached process survives logout"}
}

// Collect removes what has not been used for some time. It is for a Worker that does not Serve.
func (w *Worker) Collect(ctx context.Context, keep time.Duration) artifacts.Check {
	s, err := w.open(ctx, func(Status) {})
	if err != nil {
		return failed("gc", err)
	}
	defer s.leave(ctx, true)
	answer, err := s.ask(ctx, "gc", fmt.Sprint(int(keep.Minutes())))
	var before, after uint64
	if err == nil {
		_, err = fmt.Sscan(answer, &before, &after)
	}
	if err != nil {
		return failed("gc", err)
	}
	return artifacts.Check{Name: "gc", OK: true,
		Detail: fmt.Sprintf("freed %s; %s is left in %s", humanize.IBytes((max(before, after)-after)<<10), humanize.IBytes(after<<10), s.root)}
}
