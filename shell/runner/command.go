package runner

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"shardgate/artifacts"
	"shardgate/artifacts/junit"
	"shardgate/shell"
)

// command adapts any tool. Its script starts one process a turn, and leaves the N-th turn's JUnit XML in
// the reports "N.xml" or "N.xml.*". In the report "journal", NULs separate the words of these lines:
//
//	start FILE...
//	end SECONDS STATUS
//	yield, or done
type command struct {
	base
	batches, reports bool
}

var (
	placeholder = regexp.MustCompile(`\$\{\w+\}|'\{\w+\}'|"\{\w+\}"|\{\w+\}`)
	quotedText  = regexp.MustCompile(`\\.|'[^']*'|"(?:[^"\\]|\\.)*"`)
)

func newCommand(suite shell.Suite) (Runner, error) {
	holds := map[string]bool{}
	for _, match := range placeholder.FindAllString(suite.Command, -1) {
		holds[strings.Trim(match, `'"`)] = true
	}
	switch {
	case holds["{file}"] == holds["{files}"]:
		return nil, errors.New("runner \"command\" needs a command with either {file} or {files}\nhint: as in command = \"bash {file}\"")
	case len(suite.Include) == 0:
		return nil, errors.New("runner \"command\" cannot tell which files are tests\nhint: set include, as in include = [\"tests/*.sh\"]")
	}
	for _, quoted := range quotedText.FindAllString(suite.Command, -1) {
		if len(quoted) > len(`"{files}"`) && strings.Contains(strings.ReplaceAll(quoted, "${", ""), "{files}") {
			return nil, fmt.Errorf("{files} is a list, and cannot be part of the quoted text %s\nhint: move it out of the quotes, or use {file}", quoted)
		}
	}
	return command{base: base{suite: suite}, batches: holds["{files}"], reports: holds["{report}"]}, nil
}

func (c command) Traits() Traits {
	if c.batches {
		return Traits{StartSeconds: 0.5, Blind: true}
	}
	return Traits{StartSeconds: 0.01, Yields: true}
}

// ownProgram finds a command's first word, if that is a path in the project.
var ownProgram = regexp.MustCompile(`^(?:\w+=\S*\s+)*([\w.+-]+/[\w./+-]+)\s`)

// Listed fails without the command's program, if only the commit could have brought it. Left to the
// run, that would look like a tool that the host lacks.
func (c command) Listed(_ Output, tracked []string) ([]string, error) {
	if match := ownProgram.FindStringSubmatch(c.Command()); match != nil && c.suite.Deps.Install+c.suite.Setup+c.suite.SlotSetup == "" && len(c.suite.Deps.Paths) == 0 {
		program := path.Join(c.suite.Dir, match[1])
		// A folder on the way may be a link.
		if filepath.IsLocal(program) && !slices.ContainsFunc(tracked, func(file string) bool { return file == program || strings.HasPrefix(program, file+"/") }) {
			return nil, fmt.Errorf("the suite's command starts %s, which the commit does not have\nhint: commit it, or make it in `setup`", program)
		}
	}
	return c.selected(tracked)
}

func (c command) Decode(files []string, out Output) Decoded {
	var events []event
	var current turn
	reports, logs := reportsByTurn(out), logsByTurn(out.Log)
	for line := range strings.Lines(string(out.Reports["journal"])) {
		line, whole := strings.CutSuffix(line, "\n")
		switch words := strings.Split(line, "\x00"); {
		case !whole:
		case words[0] == "start" && len(words) > 1:
			number := current.number + 1
			current = turn{number: number, files: words[1:], reports: reports[number], log: logs[number]}
			for _, file := range current.files {
				events = append(events, event{Kind: eventStart, File: file})
			}
		case words[0] == "end" && len(words) == 3 && current.files != nil:
			current.seconds, _ = strconv.ParseFloat(strings.Replace(words[1], ",", ".", 1), 64)
			status, err := strconv.Atoi(words[2])
			// The host's own signal may have ended the last turn.
			if err != nil || signalled(status) && (out.TimedOut || out.Stopped) && logs[current.number+1] == nil {
				continue
			}
			current.status = status
			events = append(events, c.results(current, strings.TrimSuffix(string(out.Reports["cwd"]), "\n"))...)
		case line == "yield" || line == "done":
			events = append(events, event{Kind: eventDone, Yielded: line == "yield"})
		}
	}
	return c.decode(files, events, out)
}

// turn is one process of the command.
type turn struct {
	number, status int
	files          []string
	reports        [][]byte
	log            []byte
	seconds        float64
}

func reportsByTurn(out Output) map[int][][]byte {
	reports := map[int][][]byte{}
	for _, name := range slices.Sorted(maps.Keys(out.Reports)) {
		prefix, _, _ := strings.Cut(name, ".xml")
		if number, err := strconv.Atoi(prefix); err == nil {
			reports[number] = append(reports[number], out.Reports[name])
		}
	}
	return reports
}

var turnHeading = regexp.MustCompile(`==> (\d+): .*\n`)

func logsByTurn(log []byte) map[int][]byte {
	logs, end := map[int][]byte{}, len(log)
	for _, match := range slices.Backward(turnHeading.FindAllSubmatchIndex(log, -1)) {
		number, _ := strconv.Atoi(string(log[match[2]:match[3]]))
		logs[number], end = log[match[1]:end], match[0]
	}
	return logs
}

// exitTest is the one test of a file that has no report.
const exitTest = "(exit status)"

// results ends a turn's files. What goes wrong with a batch is no one file's fault.
func (c command) results(t turn, cwd string) []event {
	var events []event
	var trouble *artifacts.Trouble
	out := Output{Exit: t.status, Log: t.log}
	switch {
	case signalled(t.status):
		trouble = death(out, false)
	case c.reports:
		events, trouble = reported(t, cwd)
	case t.status == 0:
		for _, file := range t.files {
			events = append(events, event{Kind: eventTest, File: file, Name: exitTest, Status: artifacts.Passed})
		}
	case len(t.files) == 1:
		events = []event{{Kind: eventTest, File: t.files[0], Name: exitTest, Status: artifacts.Failed, Message: "the process " + ending(out) + "\n" + logEnd(t.log)}}
	default:
		trouble = death(out, true)
	}
	if trouble != nil {
		fault := event{Kind: eventFault, Reason: trouble.Reason, Message: trouble.Message}
		if len(t.files) == 1 {
			fault.File = t.files[0]
		}
		events = append(events, fault)
	}
	// What the cases do not account for is shared evenly.
	for _, e := range events {
		t.seconds -= e.Seconds
	}
	for _, file := range t.files {
		events = append(events, event{Kind: eventEnd, File: file, Seconds: t.seconds / float64(len(t.files))})
	}
	return events
}

// reported turns a turn's JUnit XML into events, and says what is wrong if they do not prove it whole.
func reported(t turn, cwd string) ([]event, *artifacts.Trouble) {
	out := Output{Exit: t.status, Log: t.log}
	unproven := func(why string) *artifacts.Trouble {
		return &artifacts.Trouble{Reason: artifacts.ReasonEarlyExit, Message: why + "\nthe process " + ending(out) + "\n" + logEnd(t.log)}
	}
	var cases []junit.Case
	countsFailure := false
	for _, report := range t.reports {
		more, err := junit.Parse(report)
		if err != nil {
			return nil, unproven(err.Error())
		}
		cases, countsFailure = append(cases, more.Cases...), countsFailure || more.CountsFailure
	}
	if len(t.reports) == 0 {
		return nil, unproven("the command wrote no {report}")
	} else if len(cases) == 0 {
		return nil, unproven("the report has no test case")
	}
	events, err := attribute(cases, t.files, cwd)
	if err != nil {
		return nil, unproven(err.Error())
	}
	if t.status != 0 && !slices.ContainsFunc(cases, func(c junit.Case) bool { return c.Status == artifacts.Failed }) {
		return events, death(out, true)
	}
	explains := func(c junit.Case) bool { return c.Status == artifacts.Failed || c.Retried }
	if countsFailure && !slices.ContainsFunc(cases, explains) {
		return events, &artifacts.Trouble{Reason: artifacts.ReasonFailed, Message: "the report counts a failure that none of its cases shows\n" + logEnd(t.log)}
	}
	return events, nil
}

func (c command) Reproduce(files []string, _ string) string {
	fill := func(files []string) string {
		return placeholder.ReplaceAllStringFunc(c.Command(), func(match string) string {
			switch strings.Trim(match, `'"`) {
			case "{file}", "{files}":
				paths := make([]string, len(files))
				for i, file := range files {
					if paths[i] = c.local(file); strings.HasPrefix(paths[i], "-") || strings.HasPrefix(c.Command(), "{file}") {
						paths[i] = "./" + paths[i]
					}
				}
				return shell.Quote(paths...)
			case "{report}":
				if strings.Contains(c.Command(), "{report}/") {
					return "."
				}
				return "report.xml"
			}
			return match
		})
	}
	if c.batches {
		return fill(files)
	}
	commands := make([]string, len(files))
	for i := range files {
		commands[i] = fill(files[i : i+1])
	}
	return strings.Join(commands, "; ")
}
