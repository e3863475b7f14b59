package report

import (
	"cmp"
	"encoding/xml"
	"io"
	"iter"
	"strconv"
	"strings"

	"shardgate/artifacts"
)

type junitTotals struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitTotals
	Time   string      `xml:"time,attr"`
	Suites junitSuites `xml:"testsuite"`
}

// junitSuites are made one at a time, since a large run's cases would double the memory that its results take.
type junitSuites iter.Seq[*junitSuite]

// MarshalXML implements xml.Marshaler.
func (suites junitSuites) MarshalXML(encoder *xml.Encoder, start xml.StartElement) error {
	for suite := range suites {
		if err := encoder.EncodeElement(suite, start); err != nil {
			return err
		}
	}
	return nil
}

// junitSuite is one file.
type junitSuite struct {
	Name string `xml:"name,attr"`
	junitTotals
	Skipped int         `xml:"skipped,attr"`
	Time    string      `xml:"time,attr"`
	Host    string      `xml:"hostname,attr,omitempty"`
	Cases   []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string     `xml:"name,attr"`
	Class   string     `xml:"classname,attr"`
	File    string     `xml:"file,attr,omitempty"`
	Failure *junitNote `xml:"failure"`
	Error   *junitNote `xml:"error"`
	Skipped *junitNote `xml:"skipped"`
	// Flaky is Maven Surefire's mark for a test that failed and then passed.
	Flaky *junitFlake `xml:"flakyFailure"`
}

type junitNote struct {
	Message string `xml:"message,attr,omitempty"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

type junitFlake struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr"`
	Trace   string `xml:"stackTrace"`
}

// listed is a finding with the list that it is in.
type listed struct {
	artifacts.Finding
	list string
}

// JUnit writes every test of the cut's sweep. The report is red exactly when the verdict blocks:
// what is introduced is a failure, what is unmeasured an error, and a forgiven failure is skipped.
func JUnit(w io.Writer, run Run) error {
	report := junitReport{Name: "shardgate", Time: junitTime(run.Verdict.Seconds), Suites: suitesOf(run)}
	for suite := range report.Suites {
		report.Tests += suite.Tests
		report.Failures += suite.Failures
		report.Errors += suite.Errors
	}
	if _, err := io.WriteString(w, xml.Header); err != nil {
		return err
	}
	encoder := xml.NewEncoder(w)
	encoder.Indent("", " ")
	if err := encoder.Encode(report); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}

func suitesOf(run Run) junitSuites {
	files := run.swept()
	findings := map[artifacts.FileID][]listed{}
	for _, file := range files {
		findings[artifacts.FileID{Suite: file.Suite, Path: file.Path}] = nil
	}
	for _, list := range lists(run.Verdict) {
		for _, finding := range list.Findings {
			id := artifacts.FileID{Suite: finding.Suite, Path: finding.File}
			if _, seen := findings[id]; !seen {
				files = append(files, sweptFile{Suite: id.Suite, FileResult: artifacts.FileResult{Path: id.Path}})
			}
			findings[id] = append(findings[id], listed{finding, list.Key})
		}
	}
	return func(yield func(*junitSuite) bool) {
		verdict := run.Verdict
		if verdict.Outcome != artifacts.OutcomeOK && len(verdict.Introduced)+len(verdict.Unmeasured) == 0 && !yield(noVerdictSuite(verdict)) {
			return
		}
		for _, file := range files {
			if !yield(junitFile(file, findings[artifacts.FileID{Suite: file.Suite, Path: file.Path}])) {
				return
			}
		}
	}
}

func noVerdictSuite(verdict artifacts.Verdict) *junitSuite {
	note := &junitNote{Message: Headline(verdict), Type: "no-verdict", Text: artifacts.Message(verdict.Error)}
	suite := &junitSuite{Name: "shardgate", Time: junitTime(0), Cases: []junitCase{{Name: "verdict", Class: "shardgate", Error: note}}}
	suite.tally()
	return suite
}

// junitFile lets each finding, the gravest first, speak for its test; the sweep speaks for the rest.
func junitFile(file sweptFile, findings []listed) *junitSuite {
	path := artifacts.PlainLine(file.Path)
	suite := &junitSuite{
		Name: cmp.Or(join(": ", artifacts.PlainLine(file.Suite), path), "shardgate"),
		Time: junitTime(file.Seconds),
		Host: artifacts.PlainLine(file.Host),

		Cases: make([]junitCase, 0, len(file.Tests)),
	}
	add := func(name string, c junitCase) {
		c.Name, c.Class, c.File = cmp.Or(artifacts.PlainLine(name), "(as a whole)"), suite.Name, path
		suite.Cases = append(suite.Cases, c)
	}
	spoken := map[string]bool{}
	for _, finding := range findings {
		if !spoken[finding.Test] {
			spoken[finding.Test] = true
			add(finding.Test, findingCase(finding))
		}
	}
	for _, test := range file.Tests {
		if !spoken[test.Name] {
			add(test.Name, sweptCase(test))
		}
	}
	suite.tally()
	return suite
}

func findingCase(finding listed) junitCase {
	note := &junitNote{
		Message: join(": ", finding.list+" ("+reason(finding.Finding)+")", line(finding.Why)),
		Text:    artifacts.Message(finding.Message),
	}
	if finding.Reproduce != "" {
		note.Text = join("\n\n", note.Text, "reproduce: "+artifacts.Plain(finding.Reproduce))
	}
	if len(finding.Commits) > 0 {
		note.Text += "\nsuspect: " + strings.Join(capped(finding.Commits, shortLimits.commits, describeCommit), "\nsuspect: ")
	}
	kind := line(string(finding.Reason))
	switch finding.list {
	case "introduced":
		note.Type = kind
		return junitCase{Failure: note}
	case "unmeasured":
		note.Type = kind
		return junitCase{Error: note}
	case "flaky":
		return junitCase{Flaky: &junitFlake{note.Message, kind, note.Text}}
	case "fixed":
		return junitCase{}
	default:
		return junitCase{Skipped: note}
	}
}

func sweptCase(test artifacts.Test) junitCase {
	message := artifacts.Message(test.Message)
	switch {
	case test.Status == artifacts.Passed && test.Retried:
		return junitCase{Flaky: &junitFlake{"passed on the runner's own retry", "retried", message}}
	case test.Status == artifacts.Passed:
		return junitCase{}
	case test.Status == artifacts.Failed:
		return junitCase{Skipped: &junitNote{Message: "failed, but is not judged apart from its file", Text: message}}
	default:
		return junitCase{Skipped: &junitNote{Message: line(message)}}
	}
}

func (s *junitSuite) tally() {
	s.Tests = len(s.Cases)
	for _, c := range s.Cases {
		switch {
		case c.Failure != nil:
			s.Failures++
		case c.Error != nil:
			s.Errors++
		case c.Skipped != nil:
			s.Skipped++
		}
	}
}

func junitTime(seconds float64) string { return strconv.FormatFloat(seconds, 'f', 3, 64) }
