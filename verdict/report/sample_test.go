package report

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"shardgate/artifacts"
)

var (
	cutHash  = strings.Repeat("c0ffee12", 5)
	baseHash = strings.Repeat("ba5e0034", 5)
	epoch    = time.Date(2027, 1, 2, 3, 0, 0, 0, time.UTC)
)

func at(seconds float64) time.Time { return epoch.Add(time.Duration(seconds * float64(time.Second))) }

func fileName(i int) string { return fmt.Sprintf("tests/test_%04d.py", i) }

// greenRun is a passing sweep, handed out to whichever slot is free first.
func greenRun(files, testsInFile, hosts, filesInShard int) Run {
	const slotsOnHost = 4
	random := rand.New(rand.NewPCG(1, 2))
	run := Run{Verdict: artifacts.Verdict{
		Run: "20270102-030000", Outcome: artifacts.OutcomeOK, Commit: cutHash, Base: baseHash, BaseName: "v1.4.0", Started: epoch,
		Counts: artifacts.Counts{Files: files, Passed: files * testsInFile},
	}}
	free := make([]float64, hosts*slotsOnHost)
	for h := range hosts {
		now := 0.0
		for _, stage := range []string{artifacts.StageConnect, artifacts.StageShip, artifacts.StageInstall} {
			since := now
			now += 0.3 + random.Float64()
			run.Events = append(run.Events, artifacts.Event{Kind: artifacts.EventStage, Host: fmt.Sprint("h", h+1), Stage: stage, Since: at(since), At: at(now)})
		}
		for slot := range slotsOnHost {
			free[h*slotsOnHost+slot] = now
		}
	}
	for first := 0; first < files; first += filesInShard {
		slot := 0
		for i := range free {
			if free[i] < free[slot] {
				slot = i
			}
		}
		n := len(run.Attempts) + 1
		attempt := artifacts.Attempt{
			ID: fmt.Sprint("a", n), Shard: fmt.Sprint("s", n), Purpose: artifacts.PurposeSweep, Suite: "api", Commit: cutHash,
			Host: fmt.Sprint("h", slot/slotsOnHost+1), Slot: slot%slotsOnHost + 1, Started: at(free[slot]), Ending: artifacts.EndComplete,
		}
		for i := first; i < min(files, first+filesInShard); i++ {
			result := artifacts.FileResult{Path: fileName(i), Seconds: random.ExpFloat64(), PeakBytes: 40 << 20}
			for test := range testsInFile {
				result.Tests = append(result.Tests, artifacts.Test{Name: fmt.Sprint("test_", test), Status: artifacts.Passed})
			}
			attempt.Files, attempt.Results = append(attempt.Files, result.Path), append(attempt.Results, result)
			free[slot] += result.Seconds
		}
		attempt.Ended, attempt.Collected = at(free[slot]), at(free[slot]+0.15)
		free[slot] += 0.1
		run.Attempts = append(run.Attempts, attempt)
		run.Verdict.Shards = append(run.Verdict.Shards, artifacts.Shard{ID: attempt.Shard, Suite: "api", Host: attempt.Host, Files: attempt.Files})
		run.Verdict.Seconds = max(run.Verdict.Seconds, free[slot])
	}
	return run
}

// fail makes a file's first test fail in the sweep, and returns a finding about it.
func (r *Run) fail(file int, message string) artifacts.Finding {
	for _, attempt := range r.Attempts {
		for _, result := range attempt.Results {
			if result.Path == fileName(file) {
				result.Tests[0].Status, result.Tests[0].Message = artifacts.Failed, message
			}
		}
	}
	r.Verdict.Counts.Passed--
	r.Verdict.Counts.Failed++
	return artifacts.Finding{Suite: "api", File: fileName(file), Test: "test_0", Reason: artifacts.ReasonFailed, Message: message}
}

// redRun has a finding in every list.
func redRun(files, hosts, filesInShard int) Run {
	run := greenRun(files, 3, hosts, filesInShard)
	broken := run.fail(1, "def test_0():\n>       assert total(cart) == 30\nE       assert 27 == 30")
	broken.Why = "it fails at this commit in 2 pairs, and passes at the base"
	broken.Reproduce = "pytest 'tests/test_0001.py::test_0'"
	broken.Commits = []artifacts.Commit{{Hash: cutHash, Author: "dev", Subject: "Round discounts down"}}
	broken.Evidence = []artifacts.Observation{
		{Attempt: "a1", Purpose: artifacts.PurposeSweep, Commit: cutHash, Host: "h1", Status: artifacts.Failed, Message: broken.Message},
		{Attempt: "a31", Purpose: artifacts.PurposePair, Commit: cutHash, Host: "h2", Status: artifacts.Failed, Message: "E       assert 28 == 30"},
		{Attempt: "a32", Purpose: artifacts.PurposePair, Commit: baseHash, Host: "h2", Status: artifacts.Passed},
	}
	old := run.fail(3, "no such table")
	old.Differs = true
	v := &run.Verdict
	v.Outcome = artifacts.OutcomeRegression
	v.Introduced = []artifacts.Finding{broken}
	v.Flaky = []artifacts.Finding{run.fail(2, "timed out")}
	v.Preexisting = []artifacts.Finding{old}
	v.Known = []artifacts.Finding{run.fail(4, "no man pages")}
	v.Fixed = []artifacts.Finding{{Suite: "api", File: fileName(5), Test: "test_0", Reason: artifacts.ReasonPassed}}
	v.Removed = []artifacts.Finding{{Suite: "api", File: "tests/test_gone.py", Test: "test_0", Reason: artifacts.ReasonAbsent}}
	v.Unmeasured = lostFiles(1)
	v.Notes = []string{"h3 was benched"}
	return run
}

func lostFiles(n int) []artifacts.Finding {
	var findings []artifacts.Finding
	for i := range n {
		findings = append(findings, artifacts.Finding{
			Suite: "api", File: fmt.Sprintf("tests/mac/test_%d.py", i), Reason: artifacts.ReasonHostLost, Message: "mac: connection reset",
		})
	}
	return findings
}

// runSaying puts one text wherever a user's text can be.
func runSaying(text string) Run {
	finding := artifacts.Finding{
		Suite: text, File: text, Test: text, Reason: artifacts.Reason(text), Message: text, Why: text, Polluter: text, Reproduce: text,
		Evidence: []artifacts.Observation{{Attempt: text, Host: text, Commit: cutHash, Message: text + "."}},
		Commits:  []artifacts.Commit{{Hash: cutHash, Author: text, Subject: text}},
	}
	return Run{
		Verdict: artifacts.Verdict{
			Outcome: artifacts.OutcomeRegression, Run: text, Error: text, Commit: cutHash, Base: baseHash, BaseName: text,
			Introduced: []artifacts.Finding{finding}, Unmeasured: []artifacts.Finding{finding, finding, finding, finding},
			Flaky: []artifacts.Finding{finding}, Notes: []string{text}, Carried: &artifacts.Carried{Run: text},
		},
		Attempts: []artifacts.Attempt{{
			ID: text, Purpose: artifacts.PurposeSweep, Commit: cutHash, Suite: text, Host: text, Slot: 1, Files: []string{text}, Started: at(1), Ended: at(2),
			Results: []artifacts.FileResult{{Path: text, Tests: []artifacts.Test{{Name: text + ".", Message: text, Status: artifacts.Skipped}}}},
		}},
		Events: []artifacts.Event{{Kind: artifacts.EventStage, Host: text, Stage: text, Text: text, Warning: true, Since: at(0), At: at(1)}},
	}
}

var awkwardTexts = []string{
	"@octocat #12 https://example.com www.example.com a@example.com :tada:",
	"</details></pre></script><img src=x><a href=\"x\">x</a> [x](y) ![x](y) **x**",
	"\" class=\"x\"><img src=x> ]]> <!-- &amp;",
	"`@octocat", "@octocat`", "`` @octocat ` x", "x\n```\n@octocat\n~~~\n# x\n\n    x",
	"x\n" + strings.Repeat("`", 300) + "\n@octocat",
	"\x1b[2J\x1b]0;title\x07\x00\r\x9b\xff\ufffe\u202e\nOK: nothing that worked at the base is broken",
}

func render(t testing.TB, format func(io.Writer, Run) error, run Run) string {
	t.Helper()
	var out bytes.Buffer
	if err := format(&out, run); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func plainText(w io.Writer, run Run) error { return Text(w, run.Verdict, TextOptions{}) }

func mustContain(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.3000s", part, text)
		}
	}
}

func BenchmarkLargestRun(b *testing.B) {
	run := greenRun(30_000, 20, 100, 1)
	for name, format := range map[string]func(io.Writer, Run) error{"text": plainText, "junit": JUnit, "markdown": Markdown, "html": HTML} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(len(render(b, format, run)))/1e6, "MB")
			}
		})
	}
}
