package runner

import (
	"regexp"
	"slices"
	"strings"

	"shardgate/shell"
)

type pytest struct{ base }

func newPytest(suite shell.Suite) (Runner, error) {
	return pytest{base{suite: suite, usual: "pytest"}}, nil
}

func (p pytest) Traits() Traits {
	return Traits{StartSeconds: 0.3, Yields: true, Splits: true, ListsOnHost: p.listsOnHost(), Program: "pytest"}
}

func (p pytest) Listed(out Output, tracked []string) ([]string, error) {
	return p.listed(out, tracked, listReport)
}

// ownFrames are the parts of a dumped stack that lie in pytest, and would crowd the test's out of a message.
var ownFrames = regexp.MustCompile(`(?m)^  File ".*(/_pytest/|/pluggy/|/pytest/|/bin/pytest|/shardgate_pytest\.py|<frozen ).*", line \d+ in .*\n`)

var sessionHeader = regexp.MustCompile(`(?m)\A=+ test session starts =+\n(?:.*\n){0,12}?.*collected \d+ items?.*\n+`)

func (p pytest) Decode(files []string, out Output) Decoded {
	if out.TimedOut || signalled(out.Exit) {
		out.Log = sessionHeader.ReplaceAll(ownFrames.ReplaceAll(out.Log, nil), nil)
	}
	return p.decode(files, readEvents(out), out)
}

var (
	// pytestPart is what our plugin adds to a name, and pytest cannot select.
	pytestPart        = regexp.MustCompile(`^\((module|teardown)\)$| > (\(.*\)|\[.*[\])])$`)
	pytestFromPath    = regexp.MustCompile(`^(python[0-9.]* -m )?pytest( |$)`)
	numberedParameter = regexp.MustCompile(`[\[-][A-Za-z_]\w*\d[\]-]`)
)

const threadWarning = "PytestUnhandledThreadExceptionWarning"

// OptionsToShow are those without which a suite's runner would only warn of a failure with that message.
func OptionsToShow(suite shell.Suite, message string) string {
	if suite.Runner != "pytest" || !strings.Contains(message, threadWarning) {
		return ""
	}
	return " -W error::pytest." + threadWarning
}

func (p pytest) Reproduce(files []string, test string) string {
	command := p.Command()
	if start := pytestFromPath.FindString(command); start != "" && slices.Contains(p.suite.Deps.Paths, ".venv") {
		command = ".venv/bin/python -m pytest" + command[len(strings.TrimSpace(start)):]
	} else if command == p.usual {
		command = "PYTHONPATH=.:src pytest"
	}
	words := p.arguments(files)
	test = pytestPart.ReplaceAllString(withoutOccurrence(test), "")
	if len(words) > 0 && test != "" {
		words[len(words)-1] += "::" + test
	}
	if _, own := p.suite.Env["PYTHONHASHSEED"]; !own && numberedParameter.MatchString(test) {
		command = "PYTHONHASHSEED=0 " + command
	}
	return command + " " + shell.Quote(words...)
}
