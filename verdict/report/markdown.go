package report

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"shardgate/artifacts"
)

// maxMarkdown is GitHub's limit for a comment, in characters, less room for what a caller adds. A
// job summary may be larger.
const maxMarkdown = 65536 - 4096

type markdownWriter struct {
	strings.Builder
	limits limits
	names  namer
}

// Markdown writes the verdict for a pull request or a job summary.
//
// Users' text goes only into code spans and code blocks. Backslashes would not do: GitHub finds
// mentions, references and addresses after it has removed them.
func Markdown(w io.Writer, run Run) error {
	m := &markdownWriter{limits: limits{groups: 32, names: 64, messageLines: 30, commits: 5}, names: newNamer(run.Verdict)}
	for m.verdict(run.Verdict); m.Len() > maxMarkdown && m.limits.names > 0; m.verdict(run.Verdict) {
		m.Reset()
		m.limits.groups /= 2
		m.limits.names /= 2
	}
	_, err := io.WriteString(w, m.String())
	return err
}

func (m *markdownWriter) verdict(verdict artifacts.Verdict) {
	mark := "⚠️"
	switch verdict.Outcome {
	case artifacts.OutcomeOK:
		mark = "✅"
	case artifacts.OutcomeRegression:
		mark = "❌"
	}
	fmt.Fprintf(&m.Builder, "## %s %s\n\n", mark, Headline(verdict))
	m.block(artifacts.Message(verdict.Error))
	m.block(strings.Join(facts(verdict), "\n"))
	for _, list := range lists(verdict) {
		m.list(list)
	}
	if len(verdict.Notes) > 0 {
		m.WriteString("### Notes\n\n")
		m.bullets(capped(verdict.Notes, m.limits.names, code))
	}
}

func (m *markdownWriter) list(list list) {
	title := fmt.Sprintf("%s (%s): %s", list.Title, number(len(list.Findings)), list.Meaning)
	if !list.Explained {
		fmt.Fprintf(&m.Builder, "<details><summary>%s</summary>\n\n", title)
		m.brief(list.Findings)
		m.WriteString("</details>\n\n")
		return
	}
	fmt.Fprintf(&m.Builder, "### %s\n\n", title)
	groups, others := choose(list.Findings, m.limits.groups)
	for _, g := range groups {
		m.group(g)
	}
	if len(others) > 0 {
		m.WriteString("#### Also\n\n")
		m.brief(others)
	}
}

func (m *markdownWriter) brief(findings []artifacts.Finding) {
	m.bullets(capped(findings, m.limits.names, func(finding artifacts.Finding) string {
		return join(": ", code(m.names.name(finding))+" "+code(reason(finding)), code(finding.Why))
	}))
}

func (m *markdownWriter) group(g group) {
	first := g[0]
	fmt.Fprintf(&m.Builder, "#### %s\n\n%s\n\n", code(g.title(m.names)), join(": ", code(reason(first)), code(first.Why)))
	reproduce := "Reproduce:"
	if len(g) > 1 {
		m.bullets(capped(g, min(m.limits.names, shortLimits.names), func(f artifacts.Finding) string { return code(m.names.name(f)) }))
		reproduce = "Reproduce the first:"
	}
	m.block(strings.Join(excerpt(first.Message, m.limits.messageLines), "\n"))
	// A command that was cut short would do something else.
	if first.Reproduce != "" && len(first.Reproduce) <= artifacts.MaxMessage {
		m.WriteString(reproduce + "\n\n")
		m.block(artifacts.Plain(first.Reproduce))
	}
	if suspects := g.suspects(); len(suspects) > 0 {
		m.WriteString("Suspect commits:\n\n")
		m.bullets(capped(suspects, m.limits.commits, func(c artifacts.Commit) string { return code(describeCommit(c)) }))
	}
}

func (m *markdownWriter) bullets(items []string) {
	for _, item := range items {
		m.WriteString("- " + item + "\n")
	}
	m.WriteString("\n")
}

func (m *markdownWriter) block(text string) {
	if text != "" {
		text, fence := fenced(text, 3)
		fmt.Fprintf(&m.Builder, "%stext\n%s\n%[1]s\n\n", fence, text)
	}
}

func code(text string) string {
	text, fence := fenced(line(text), 1)
	switch {
	case text == "":
		return ""
	case len(fence) > 1:
		return fence + " " + text + " " + fence
	default:
		return fence + text + fence
	}
}

var backticks = regexp.MustCompile("`+")

// fenced returns a run of backticks that the text cannot close. Parsers count backticks only so
// far, so very long runs in the text are shortened.
func fenced(text string, shortest int) (safe, fence string) {
	const longestRun = 16
	safe = backticks.ReplaceAllStringFunc(text, func(run string) string {
		run = run[:min(len(run), longestRun)]
		shortest = max(shortest, len(run)+1)
		return run
	})
	return safe, strings.Repeat("`", shortest)
}
