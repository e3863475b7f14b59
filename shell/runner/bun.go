package runner

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"shardgate/artifacts"
	"shardgate/artifacts/junit"
	"shardgate/shell"
)

// bun has no reporter API. Its events are rebuilt from its JUnit report or, since a process that
// dies writes none, from its log.
type bun struct{ javaScript }

func newBun(suite shell.Suite) (Runner, error) {
	return bun{javaScript{base{suite, jsUsual["bun"]}, Traits{StartSeconds: 0.05, Yields: true, Program: "bun"}, bunSelection}}, nil
}

// bunHiding are options that hide files or results, and that no later option takes back.
var bunHiding = regexp.MustCompile(`\s(-u|--update-snapshots|--watch|--only|--only-failures|--dots|--changed(=\S*)?|--shard[= ]\S+)(\s|$)`)

func (b bun) Command() string {
	command := b.javaScript.Command()
	before, options, _ := strings.Cut(command, "bun ")
	for bunHiding.MatchString(options) {
		options = bunHiding.ReplaceAllString(options, "$3")
		command = before + "bun " + options
	}
	return command
}

func bunSelection(_ string, paths []string, test string) []string {
	words := namePattern(test)
	if words != nil {
		words[0] = strings.Replace(words[0], "testNamePattern", "test-name-pattern", 1)
	}
	return append(words, paths...)
}

func (b bun) Decode(files []string, out Output) Decoded {
	var started []string
	for line := range strings.Lines(string(out.Progress)) {
		if file, found := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "start "); found {
			started = append(started, file)
		}
	}
	started = slices.Compact(started)
	report, err := junit.Parse(out.Reports["bun.xml"])
	// Version 1.3 writes no report of a run without tests.
	finished := err == nil || out.Exit == 0 && bunNoTests.Match(out.Log[max(0, len(out.Log)-100):])
	byFile := bunFiles(report.Cases, started, strings.TrimSuffix(string(out.Reports["cwd"]), "\n"), string(out.Reports["entered"]))
	logs := bunLogs(out.Log)

	var events []event
	if unplaced := byFile[""]; len(unplaced) > 0 {
		events = append(events, event{Kind: eventFault, Message: "Bun reports tests in " + unplaced[0].File + ", which was not seen to start\n" + logEnd(out.Log)})
	}
	for index, file := range started {
		var own []event
		switch {
		case finished:
			own = bunReported(byFile[file], logs[file], out.Exit)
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
	return b.decode(files, append(events, readEvents(out)...), out)
}

// bunFiles finds the file of each case, or "". Bun names a file relative to the working folder of
// the moment. That is entered at first, but after a test has changed it, only the name's end is known.
func bunFiles(cases []junit.Case, started []string, cwd, entered string) map[string][]junit.Case {
	byFile := map[string][]junit.Case{}
	file := ""
	for i, found := range cases {
		if i == 0 || found.File != cases[i-1].File {
			at := slices.Index(started, path.Join(entered, found.File))
			if at < 0 {
				at = slices.IndexFunc(started, func(file string) bool {
					return len(started) == 1 || strings.HasSuffix(path.Join(cwd, file), path.Join("/", found.File))
				})
			}
			if file = ""; at >= 0 {
				file, started = started[at], started[at:]
			}
		}
		byFile[file] = append(byFile[file], found)
	}
	return byFile
}

const bunUnhandled = "# Unhandled error between tests"

// bunReported returns a file's whole turn from the report. In version 1.3, that leaves out failures'
// messages and every error outside a test, so only the log or a clean exit can clear a file without cases.
func bunReported(cases []junit.Case, log string, exit int) []event {
	logged := bunLoggedTests(log)
	if len(cases) == 0 && (log == "" && exit != 0 || len(logged) > 0) {
		return nil
	}
	messages, retried := map[string]string{}, map[string]bool{}
	for _, e := range logged {
		retried[e.Name] = retried[e.Name] || e.Retried
		if e.Status == artifacts.Failed || isFault(e) {
			messages[e.Name] = cmp.Or(messages[e.Name], e.Message)
		}
	}
	var found []event
	for _, c := range cases {
		name := strings.Join(append(slices.Clone(c.Suites[min(1, len(c.Suites)):]), c.Name), " > ")
		if _, failed := messages[name]; c.Status == artifacts.Failed && retried[name] && !failed {
			continue // Version 1.3 reports each try as a case.
		}
		found = append(found, bunCase(event{Kind: eventTest, Name: name, Status: c.Status, Retried: c.Retried || retried[name], Message: cmp.Or(c.Message, messages[name])}))
	}
	if _, text, unhandled := strings.Cut(log, bunUnhandled); unhandled && exit != 0 && !slices.ContainsFunc(found, isFault) {
		found = append(found, event{Kind: eventFault, Reason: artifacts.ReasonLoadError, Message: text})
	}
	if slices.ContainsFunc(found, func(e event) bool { return !isFault(e) }) {
		for i := range found {
			found[i].Reason = ""
		}
	}
	return bunTurn(found)
}

func isFault(e event) bool { return e.Kind == eventFault }

func bunTurn(events []event) []event {
	return slices.Concat([]event{{Kind: eventStart}}, events, []event{{Kind: eventEnd}})
}

// bunCase turns the cases that Bun makes up for a hook or a stray error into faults of the file.
func bunCase(test event) event {
	switch {
	case test.Status != artifacts.Failed:
	case test.Name == "(unhandled error)":
		return event{Kind: eventFault, Reason: artifacts.ReasonLoadError, Message: test.Message}
	case strings.HasSuffix(test.Name, "(unnamed)"):
		return event{Kind: eventFault, Name: test.Name, Message: test.Message}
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
		logs[file] += "\n" + bunRecap.Split(text, 2)[0]
	}
	return logs
}

var (
	bunNoTests  = regexp.MustCompile(`\nRan 0 tests across .*\n$`)
	bunRecap    = regexp.MustCompile(`(?m)^\d+ tests? (failed|skipped|todo):$`)
	bunResult   = regexp.MustCompile(`(?m)\((pass|fail|skip|todo)\) (.*?)( \(attempt \d+\))?(?: \[[\d.]+m?s\])?$(\n  \^ .*)?`)
	bunStatuses = map[string]artifacts.Status{"pass": artifacts.Passed, "fail": artifacts.Failed, "skip": artifacts.Skipped, "todo": artifacts.Skipped}
)

// bunLogged returns a file's whole turn from the log, or nothing if the log may be hiding tests.
func bunLogged(log string) []event {
	tests := bunLoggedTests(log)
	if strings.Contains(log, bunUnhandled) || !slices.ContainsFunc(tests, func(e event) bool { return e.Status == artifacts.Passed }) {
		return nil
	}
	return bunTurn(tests)
}

func bunLoggedTests(log string) []event {
	var events []event
	for rest := log; ; {
		at := bunResult.FindStringSubmatchIndex(rest)
		if at == nil {
			return events
		}
		group := func(n int) string { return rest[max(at[2*n], 0):max(at[2*n+1], 0)] }
		events = append(events, bunCase(event{
			Kind: eventTest, Name: group(2), Status: bunStatuses[group(1)], Retried: group(3) != "",
			Message: rest[:at[0]] + group(4),
		}))
		rest = rest[at[1]:]
	}
}
