// Package junit reads JUnit XML as test tools really write it. Only test cases are results, never the
// totals in a header, and a report that is not whole is an error.
package junit

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"shardgate/artifacts"
)

// Case is one test case, or a failure that a suite reports outside any, which is named "(suite)".
// Its text is as the tool wrote it.
type Case struct {
	Name, Class string
	// File is the case's own, or else that of the nearest suite that has one.
	File string
	// Suites are the names of the suites around it, outermost first.
	Suites  []string
	Status  artifacts.Status
	Message string
	// Retried marks a pass after a failed try.
	Retried bool
	Seconds float64
}

// maxDepth bounds the cost of keeping each case's suites.
const maxDepth = 100

// Report is what one or more documents hold.
type Report struct {
	Cases []Case
	// CountsFailure says that a suite's header does, whether or not a case shows it.
	CountsFailure bool
}

// Parse reads one or more documents, and keeps their cases in order.
func Parse(report []byte) (Report, error) {
	text, err := normalize(report)
	if err != nil {
		return Report{}, err
	}
	if strings.TrimSpace(text) == "" {
		return Report{}, errors.New("the report is empty")
	}
	reader := reader{decoder: xml.NewDecoder(strings.NewReader(text))}
	reader.decoder.Entity = xml.HTMLEntity
	if err := reader.documents(); err != nil {
		return Report{}, fmt.Errorf("the report is cut off or is not JUnit XML: %w", err)
	}
	return reader.Report, nil
}

type reader struct {
	Report
	decoder *xml.Decoder
	// sawSuite says that the current document has a suite or a case.
	sawSuite bool
}

func (r *reader) documents() error {
	for {
		token, err := r.decoder.Token()
		if errors.Is(err, io.EOF) && r.sawSuite {
			return nil
		} else if errors.Is(err, io.EOF) {
			return errors.New("it ends before a <testsuite>")
		} else if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.ProcInst:
			r.sawSuite = r.sawSuite && token.Target != "xml"
		case xml.StartElement:
			if err := r.element(token, Case{}, 0); err != nil {
				return err
			}
		}
	}
}

// children calls visit for each element in the current one, which visit must read to its end.
func (r *reader) children(visit func(xml.StartElement) error) error {
	for {
		token, err := r.decoder.Token()
		if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.EndElement:
			return nil
		case xml.StartElement:
			if err := visit(token); err != nil {
				return err
			}
		}
	}
}

// element reads an element outside any case. within holds what its cases inherit.
func (r *reader) element(start xml.StartElement, within Case, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("elements are nested more than %d deep", maxDepth)
	}
	switch kind(start) {
	case "testcase":
		return r.testCase(start, within, depth)
	case "failure", "error":
		within.Name = "(suite)"
		err := r.outcome(start, &within)
		r.Cases = append(r.Cases, within)
		return err
	case "system-out", "system-err", "properties":
		return r.decoder.Skip()
	case "testsuite":
		within.File = cmp.Or(attribute(start, "file"), attribute(start, "filepath"), within.File)
		within.Suites = append(within.Suites[:len(within.Suites):len(within.Suites)], attribute(start, "name"))
		fallthrough
	case "testsuites":
		r.sawSuite = true
		r.CountsFailure = r.CountsFailure || strings.ContainsAny(attribute(start, "errors")+attribute(start, "failures"), "123456789")
	}
	return r.children(func(child xml.StartElement) error { return r.element(child, within, depth+1) })
}

// statuses are the values of a case's status or result attribute that say it did not pass.
var statuses = map[string]artifacts.Status{
	"fail": artifacts.Failed, "failed": artifacts.Failed, "failure": artifacts.Failed, "error": artifacts.Failed,
	"notrun": artifacts.Skipped, "disabled": artifacts.Skipped, "skipped": artifacts.Skipped, "ignored": artifacts.Skipped,
}

func (r *reader) testCase(start xml.StartElement, within Case, depth int) error {
	r.sawSuite = true
	found := within
	found.Name, found.Class = attribute(start, "name"), attribute(start, "classname")
	found.File = cmp.Or(attribute(start, "file"), within.File)
	found.Status = cmp.Or(statuses[strings.ToLower(cmp.Or(attribute(start, "status"), attribute(start, "result")))], artifacts.Passed)
	if seconds, err := strconv.ParseFloat(attribute(start, "time"), 64); err == nil && seconds > 0 && seconds < 1e9 {
		found.Seconds = seconds
	}
	err := r.children(func(child xml.StartElement) error {
		if kind(child) == "testcase" || kind(child) == "testsuite" {
			return r.element(child, within, depth+1)
		}
		return r.outcome(child, &found)
	})
	found.Retried = found.Retried && found.Status == artifacts.Passed
	r.Cases = append(r.Cases, found)
	return err
}

// outcome reads one child of a case.
func (r *reader) outcome(start xml.StartElement, found *Case) error {
	switch kind(start) {
	case "failure", "error", "rerunfailure", "rerunerror":
		var body struct {
			Text string `xml:",chardata"`
		}
		err := r.decoder.DecodeElement(&body, &start)
		message := strings.TrimSpace(body.Text)
		if heading := attribute(start, "message"); !strings.Contains(message, heading) {
			message = heading + "\n" + message
		}
		if found.Status = artifacts.Failed; len(found.Message) < artifacts.MaxMessage {
			found.Message = strings.TrimSpace(found.Message + "\n\n" + message)
		}
		return err
	case "skipped":
		if found.Status != artifacts.Failed {
			found.Status = artifacts.Skipped
		}
	case "flakyfailure", "flakyerror", "rerun":
		found.Retried = true
	}
	return r.decoder.Skip()
}

func kind(start xml.StartElement) string { return strings.ToLower(start.Name.Local) }

func attribute(start xml.StartElement, name string) string {
	for _, candidate := range start.Attr {
		if strings.EqualFold(candidate.Name.Local, name) {
			return strings.TrimSpace(candidate.Value)
		}
	}
	return ""
}
