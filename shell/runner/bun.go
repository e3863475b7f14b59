package runner

import (
	"cmp"
	"encoding/xml"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"shardgate/artifacts"
	"shardgate/shell"
)

// bun has no reporter API. Its events are rebuilt from its JUnit report or, since a process that
// dies writes none, from its log.
type bun struct{ javaScript }

func newBun(suite shell.Suite) (Runner, error) {
	return bun{javaScript{base{suite, jsUsual["bun"]}, Traits{StartSeconds: 0.05, Yields: true}, bunSelection}}, nil
}

func bunSelection(_ string, paths []string, test string) []string {
	words := namePattern(test)
	if words != nil {
		words[0] = strings.Replace(words[0], "testNamePattern", "test-name-pattern", 1)
	}
	return append(words, paths...)
}

// bunElement is an element of Bun's report.
type bunElement struct {
	XMLName  xml.Name
	Name     string       `xml:"name,attr"`
	Type     string       `xml:"type,attr"`
	Message  string       `xml:"message,attr"`
	Seconds  float64      `xml:"time,attr"`
	Text     string       `xml:",chardata"`
	Children []bunElement `xml:",any"`
}

func (b bun) Decode(files []string, out Output) Decoded {
	var started []string
	for line := range strings.Lines(string(out.Progress)) {
		if file, found := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "start "); found {
			started = append(started, file)
		}
	}
	started = slices.Compact(started)
	var report bunElement
	finished := xml.Unmarshal(out.Reports["bun.xml"], &report) == nil
	suites := bunSuites(report, started, strings.TrimSuffix(string(out.Reports["cwd"]), "\n"))
	logs := bunLogs(out.Log)

	var events []event
	if unplaced := suites[""]; finished && len(unplaced) > 0 {
		events = append(events, event{Kind: eventFault, Message: "Bun reports tests in " + unplaced[0].Name + ", which was not seen to start\n" + logEnd(out.Log)})
	}
	for index, file := range started {
		var own []event
		switch {
		case finished:
			own = bunReported(suites[file], logs[file], out.Exit)
		case index < len(started)-1:
			own = bunLogged(logs[file])
		default:
			own = append([]event{{Kind: eventStart}}, bunLoggedTests(logs[file])...)
		}
		for _, e := range own {
			e.File = file
			events = append(events, e)
		}
	}
	if finished {
		events = append(events, event{Kind: eventDone})
	}
	return b.decode(files, events, out)
}

// bunSuites finds the file of each suite that has tests, or "". Bun names a suite relative to the
// working folder of the moment, so after a test has changed that, only the name's end is known.
func bunSuites(report bunElement, started []string, cwd string) map[string][]bunElement {
	suites := map[string][]bunElement{}
	for _, suite := range report.Children {
		at := slices.Index(started, suite.Name)
		if at < 0 && len(suite.Children) == 0 {
			continue
		}
		if at < 0 {
			at = slices.IndexFunc(started, func(file string) bool {
				return len(started) == 1 || strings.HasSuffix(path.Join(cwd, file), path.Join("/", suite.Name))
			})
		}
		file := ""
		if at >= 0 {
			file, started = started[at], started[at:]
		}
		suites[file] = append(suites[file], suite)
	}
	return suites
}

const bunUnhandled = "# Unhandled error between tests"

// bunReported returns a file's whole turn from the report. In version 1.3, that leaves out a
// file without tests and every error outside a test, so only the log or a clean exit can clear one.
func bunReported(suites []bunElement, log string, exit int) []event {
	if len(suites) == 0 && (log == "" && exit != 0 || bunResult.MatchString(log)) {
		return nil
	}
	var found []event
	seconds := 0.0
	for _, suite := range suites {
		found = append(found, suite.events("")...)
		seconds += suite.Seconds
	}
	if _, text, unhandled := strings.Cut(log, bunUnhandled); unhandled && exit != 0 && !slices.ContainsFunc(found, isFault) {
		found = append(found, event{Kind: eventFault, Reason: artifacts.ReasonLoadError, Message: text})
	}
	if slices.ContainsFunc(found, func(e event) bool { return !isFault(e) }) {
		for i := range found {
			found[i].Reason = ""
		}
	}
	return bunTurn(found, seconds)
}

func isFault(e event) bool { return e.Kind == eventFault }

func bunTurn(events []event, seconds float64) []event {
	return slices.Concat([]event{{Kind: eventStart}}, events, []event{{Kind: eventEnd, Seconds: seconds}})
}

func (suite bunElement) events(prefix string) []event {
	var events []event
	for _, child := range suite.Children {
		switch child.XMLName.Local {
		case "testsuite":
			events = append(events, child.events(prefix+child.Name+" > ")...)
		case "testcase":
			test := event{Kind: eventTest, Name: prefix + child.Name, Status: artifacts.Passed}
			for _, detail := range child.Children {
				switch detail.XMLName.Local {
				case "failure", "error":
					test.Status, test.Message = artifacts.Failed, cmp.Or(detail.Text, detail.Message, detail.Type)
				case "skipped":
					if test.Status != artifacts.Failed {
						test.Status = artifacts.Skipped
					}
				case "flakyFailure", "flakyError":
					test.Retried = true
				}
			}
			events = append(events, bunCase(test))
		}
	}
	return events
}

// bunCase turns the cases that Bun makes up for a hook or a stray error into faults of the file.
func bunCase(test event) event {
	switch {
	case test.Status != artifacts.Failed:
	case test.Name == "(unhandled error)":
		return event{Kind: eventFault, Reason: artifacts.ReasonLoadError, Message: test.Message}
	case strings.HasSuffix(test.Name, "(unnamed)"):
		return event{Kind: eventFault, Message: "in a hook: " + test.Message}
	}
	return test
}

// bunLogs cuts a log into each file's part. A long log has lost its middle, so its end is not trusted.
func bunLogs(log []byte) map[string]string {
	cut := len(log) >= 2*MaxLogEnd
	if cut {
		log = log[:MaxLogEnd]
	}
	parts := strings.Split(string(log), "shardgate: starting ")
	if cut {
		parts = parts[:len(parts)-1]
	}
	logs := map[string]string{}
	for _, part := range parts[min(1, len(parts)):] {
		file, text, _ := strings.Cut(part, "\n")
		logs[file] += "\n" + text
	}
	return logs
}

var (
	bunResult   = regexp.MustCompile(`(?m)\((pass|fail|skip|todo)\) (.*?)( \(attempt \d+\))?(?: \[([\d.]+m?s)\])?$(\n  \^ .*)?`)
	bunStatuses = map[string]artifacts.Status{"pass": artifacts.Passed, "fail": artifacts.Failed, "skip": artifacts.Skipped, "todo": artifacts.Skipped}
)

// bunLogged returns a file's whole turn from the log, or nothing if the log may be hiding tests.
func bunLogged(log string) []event {
	tests := bunLoggedTests(log)
	if strings.Contains(log, bunUnhandled) || !slices.ContainsFunc(tests, func(e event) bool { return e.Status == artifacts.Passed }) {
		return nil
	}
	return bunTurn(tests, 0)
}

func bunLoggedTests(log string) []event {
	var events []event
	for rest := log; ; {
		at := bunResult.FindStringSubmatchIndex(rest)
		if at == nil {
			return events
		}
		group := func(n int) string { return rest[max(at[2*n], 0):max(at[2*n+1], 0)] }
		took, _ := time.ParseDuration(group(4))
		events = append(events, bunCase(event{
			Kind: eventTest, Name: group(2), Status: bunStatuses[group(1)], Retried: group(3) != "",
			Message: rest[:at[0]] + group(5), Seconds: took.Seconds(),
		}))
		rest = rest[at[1]:]
	}
}
