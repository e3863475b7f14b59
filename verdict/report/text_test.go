package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"

	"shardgate/artifacts"
)

func TestTextIsShortOnOK(t *testing.T) {
	run := greenRun(20, 3, 1, 2)
	run.Verdict.Seconds = 7.81
	run.Verdict.Carried = &artifacts.Carried{Run: "r0", Commit: baseHash, Files: 12}
	want := `OK: nothing that worked at the base is broken
  commit c0ffee12c0 against base v1.4.0 (ba5e0034ba)
  20 files: 60 passed, 0 failed, 0 skipped
  results of 12 files carried over from run r0 at ba5e0034ba
  run 20270102-030000, 7.8s, 10 shards on 1 host
`
	if diff := cmp.Diff(want, render(t, plainText, run)); diff != "" {
		t.Error(diff)
	}
}

func TestTextExplainsWhatBlocks(t *testing.T) {
	run := redRun(20, 2, 1)
	text := render(t, plainText, run)
	mustContain(t, text, `
  * tests/test_0001.py :: test_0 (failed)
    why: it fails at this commit in 2 pairs, and passes at the base
    | def test_0():
    | >       assert total(cart) == 30
    | E       assert 27 == 30
    reproduce: pytest 'tests/test_0001.py::test_0'
    suspect: c0ffee12c0 Round discounts down (dev)
`, "(failed, with another message at the base)", "h3 was benched")
	const headline = "REGRESSION: 1 failure introduced, 1 unmeasured\n"
	if !strings.HasPrefix(text, headline) || !strings.HasSuffix(text, headline) {
		t.Errorf("the headline is not first and last:\n%s", text)
	}
	var colored strings.Builder
	if err := Text(&colored, run.Verdict, TextOptions{Color: true}); err != nil || colored.String() == text || ansi.Strip(colored.String()) != text {
		t.Errorf("colour should add escapes and nothing else (%v):\n%q", err, colored.String())
	}
}

func TestOnlyOKReadsAsOK(t *testing.T) {
	for _, outcome := range []artifacts.Outcome{artifacts.OutcomeError, "", "later-format"} {
		got := render(t, plainText, Run{Verdict: artifacts.Verdict{Outcome: outcome, Error: "no such commit\nhint: fetch it"}})
		if want := "NO VERDICT: this commit is not cleared\n  no such commit\n  hint: fetch it\n"; got != want {
			t.Errorf("outcome %q:\n%s", outcome, got)
		}
	}
}

func TestAShortenedMessageSaysWhereTheRestIs(t *testing.T) {
	for lines, want := range map[int]bool{shortLimits.messageLines: false, shortLimits.messageLines + 1: true} {
		finding := artifacts.Finding{Reason: artifacts.ReasonSetup, Message: strings.Repeat("x\n", lines), Evidence: []artifacts.Observation{{Attempt: "a1"}}}
		text := render(t, plainText, Run{Verdict: artifacts.Verdict{Run: "r7", Unmeasured: []artifacts.Finding{finding}}})
		if strings.Contains(text, "all of it: shardgate logs a1 --run r7\n") != want {
			t.Errorf("with %d lines:\n%s", lines, text)
		}
	}
}

func TestTextStaysReadableWithThousandsOfFindings(t *testing.T) {
	verdict := artifacts.Verdict{Outcome: artifacts.OutcomeRegression, Unmeasured: lostFiles(500)}
	for i := range 3000 {
		verdict.Introduced = append(verdict.Introduced, artifacts.Finding{Suite: "api", File: "noisy.py", Test: fmt.Sprint("t", i), Message: fmt.Sprint(i)})
	}
	verdict.Introduced = append(verdict.Introduced, artifacts.Finding{Suite: "web", File: "last.js", Message: "first\n" + strings.Repeat("x\n", 99) + "the cause"})
	text := render(t, plainText, Run{Verdict: verdict})
	mustContain(t, text, "500 files alike (host-lost)", "... and 490 more", "... and 2,971 more", "* [web] last.js", "| first", "[88 lines left out]", "| the cause")
	if strings.Count(text, "connection reset") != 1 || strings.Count(text, "\n") > 120 {
		t.Errorf("too long:\n%s", text)
	}
	var all strings.Builder
	if err := Text(&all, verdict, TextOptions{All: true}); err != nil || strings.Count(all.String(), "[api] ") != 3500 {
		t.Errorf("All leaves findings out (%v)", err)
	}
}

func TestTextKeepsUsersTextAsText(t *testing.T) {
	for _, awkward := range awkwardTexts {
		text := render(t, plainText, runSaying(awkward))
		if text != artifacts.Plain(text) || strings.Contains(text, "\nOK") {
			t.Errorf("%q gives %q", awkward, text)
		}
	}
}
