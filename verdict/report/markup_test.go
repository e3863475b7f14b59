package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"

	"shardgate/artifacts"
)

func renderedMarkdown(w io.Writer, run Run) error {
	var source strings.Builder
	if err := Markdown(&source, run); err != nil {
		return err
	}
	return goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(goldhtml.WithUnsafe())).Convert([]byte(source.String()), w)
}

// skeleton lists a page's elements with their attributes' names, and its text outside code.
func skeleton(t *testing.T, page string) (elements, prose []string) {
	t.Helper()
	root, err := html.Parse(strings.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	for node := range root.Descendants() {
		if node.Type == html.ElementNode {
			elements = append(elements, node.Data)
			for _, attribute := range node.Attr {
				elements = append(elements, "@"+attribute.Key)
			}
		} else if node.Parent.Data != "code" {
			prose = append(prose, node.Data)
		}
	}
	return elements, prose
}

func TestUsersTextIsOnlyEverCodeInMarkdown(t *testing.T) {
	wantElements, wantProse := skeleton(t, render(t, renderedMarkdown, runSaying("harmless")))
	if slices.ContainsFunc(wantProse, func(text string) bool { return strings.Contains(text, "harmless") }) {
		t.Errorf("a user's text is outside code: %q", wantProse)
	}
	for _, awkward := range awkwardTexts {
		elements, prose := skeleton(t, render(t, renderedMarkdown, runSaying(awkward)))
		if diff := cmp.Diff(wantElements, elements) + cmp.Diff(wantProse, prose); diff != "" {
			t.Errorf("%q: %s", awkward, diff)
		}
	}
}

func TestUsersTextAddsNothingToThePage(t *testing.T) {
	want, _ := skeleton(t, render(t, HTML, runSaying("harmless")))
	for _, awkward := range awkwardTexts {
		got, _ := skeleton(t, render(t, HTML, runSaying(awkward)))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%q: %s", awkward, diff)
		}
	}
}

func TestMarkdownFitsAComment(t *testing.T) {
	run := runSaying(strings.Repeat("long ", 2000))
	finding := run.Verdict.Introduced[0]
	var many []artifacts.Finding
	for i := range 300 {
		finding.Message = fmt.Sprint(i, finding.Why)
		many, run.Verdict.Notes = append(many, finding), append(run.Verdict.Notes, finding.Why)
	}
	v := &run.Verdict
	v.Introduced, v.Unmeasured, v.Flaky, v.Preexisting, v.Known, v.Fixed, v.Removed = many, many, many, many, many, many, many
	text := render(t, Markdown, run)
	if len(text) > 65536 {
		t.Errorf("%d bytes", len(text))
	}
	mustContain(t, text, "REGRESSION: 300 failures introduced", "#### `long", "Removed (300)", " more\n")
}

func TestPageShowsEvidenceAtBothCommits(t *testing.T) {
	_, prose := skeleton(t, render(t, HTML, redRun(20, 2, 1)))
	mustContain(t, strings.Join(strings.Fields(strings.Join(prose, " ")), " "),
		"The cut failed sweep on h1, a1 def test_0():", "failed pair on h2, a31 E assert 28 == 30 The base passed pair on h2, a32 Reproduce pytest",
		"Round discounts down", "8 slots for")
}

func TestPageNamesTheHostOfAWarningOnce(t *testing.T) {
	run := Run{Events: []artifacts.Event{{At: at(0), Kind: artifacts.EventHost, Host: "h1", Text: "h1: the disk is full", Warning: true}}}
	if page := render(t, HTML, run); strings.Count(page, "h1: ") != 1 {
		t.Errorf("got %s", page)
	}
}

func TestPageOfARunThatNeverStarted(t *testing.T) {
	mustContain(t, render(t, HTML, Run{Verdict: artifacts.Verdict{Error: "no such commit"}}), "<strong>NO VERDICT</strong>", "no such commit")
}
