package report

import (
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"shardgate/artifacts"
)

// TextOptions say how Text writes.
type TextOptions struct {
	Color bool
	// All explains every finding, however many there are.
	All bool
}

// limits bound what is shown of one list.
type limits struct{ groups, names, messageLines, commits int }

var (
	shortLimits = limits{groups: 20, names: 10, messageLines: 14, commits: 5}
	noLimits    = limits{math.MaxInt, math.MaxInt, math.MaxInt, math.MaxInt}
)

var (
	bold   = ansi.Style{}.Bold()
	faint  = ansi.Style{}.Faint()
	red    = ansi.Style{}.Bold().ForegroundColor(ansi.Red)
	green  = ansi.Style{}.Bold().ForegroundColor(ansi.Green)
	yellow = ansi.Style{}.Bold().ForegroundColor(ansi.Yellow)
)

type textWriter struct {
	strings.Builder
	TextOptions
	limits limits
	names  namer
	run    string
}

// Text writes the verdict for a terminal or a mail from cron. The headline comes first, and again
// last if findings that block have pushed it out of sight.
func Text(w io.Writer, verdict artifacts.Verdict, options TextOptions) error {
	t := &textWriter{TextOptions: options, limits: shortLimits, names: newNamer(verdict), run: verdict.Run}
	if options.All {
		t.limits = noLimits
	}
	t.headline(verdict)
	t.lines("  ", excerpt(verdict.Error, math.MaxInt))
	t.lines("  ", facts(verdict))
	explained := false
	for _, list := range lists(verdict) {
		list.Explained = list.Explained || options.All
		explained = explained || list.Explained
		t.list(list)
	}
	if len(verdict.Notes) > 0 {
		fmt.Fprintf(&t.Builder, "\n%s\n", t.paint(bold, "Notes"))
		for _, note := range capped(verdict.Notes, t.limits.groups, artifacts.Message) {
			t.hanging("  - ", note)
		}
	}
	if explained {
		t.WriteString("\n")
		t.headline(verdict)
	}
	_, err := io.WriteString(w, t.String())
	return err
}

func (t *textWriter) headline(verdict artifacts.Verdict) {
	style := yellow
	switch verdict.Outcome {
	case artifacts.OutcomeOK:
		style = green
	case artifacts.OutcomeRegression:
		style = red
	}
	fmt.Fprintln(&t.Builder, t.paint(style, Headline(verdict)))
}

func (t *textWriter) list(list list) {
	style := bold
	if list.Blocks {
		style = red
	}
	fmt.Fprintf(&t.Builder, "\n%s: %s\n", t.paint(style, list.Title+" ("+number(len(list.Findings))+")"), list.Meaning)
	others := list.Findings
	if list.Explained {
		var groups []group
		groups, others = choose(list.Findings, t.limits.groups)
		for _, g := range groups {
			t.group(g)
		}
		if len(others) > 0 {
			t.WriteString("\n")
		}
	}
	t.lines("  - ", capped(others, t.limits.names, func(finding artifacts.Finding) string {
		return t.names.name(finding) + " " + t.paint(faint, "("+reason(finding)+")")
	}))
}

func (t *textWriter) group(g group) {
	first := g[0]
	fmt.Fprintf(&t.Builder, "\n  * %s (%s)\n", t.paint(bold, g.title(t.names)), reason(first))
	reproduce := "    reproduce: "
	if len(g) > 1 {
		t.lines("    - ", capped(g, t.limits.names, t.names.name))
		reproduce = "    reproduce the first: "
	}
	t.hanging("    why: ", artifacts.Message(first.Why))
	t.lines("    "+t.paint(faint, "|")+" ", excerpt(first.Message, t.limits.messageLines))
	if len(first.Evidence) > 0 && strings.Count(artifacts.Message(first.Message), "\n") >= t.limits.messageLines {
		t.hanging("    all of it: ", line("shardgate logs "+first.Evidence[0].Attempt+" --run "+t.run))
	}
	t.hanging(reproduce, artifacts.Plain(first.Reproduce))
	t.lines("    suspect: ", capped(g.suspects(), t.limits.commits, describeCommit))
}

func (t *textWriter) lines(prefix string, lines []string) {
	for _, text := range lines {
		fmt.Fprintln(&t.Builder, strings.TrimRight(prefix+text, " \t"))
	}
}

// hanging indents a text's further lines under its first, so that none can pass for a line of ours.
func (t *textWriter) hanging(label, text string) {
	if text != "" {
		fmt.Fprintln(&t.Builder, label+strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", len(label))))
	}
}

func (t *textWriter) paint(style ansi.Style, text string) string {
	if !t.Color {
		return text
	}
	return style.Styled(text)
}
