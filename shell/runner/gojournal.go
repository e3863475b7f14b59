package runner

import (
	"cmp"
	"encoding/json"
	"path"
	"strconv"
	"strings"
	"time"

	"shardgate/artifacts"
)

// goJournal reads the report "go", to which three scripts and `go test` append in turn:
//
//	module PATH              a `go test` begins
//	package ARGUMENT\tFILE   one of its packages
//	{...}                    an event of `go test -json`, which sees no output of the tests
//	begin FILE               a test binary starts; up to exit, the lines are about it
//	deal NAMES               the tests from among which its part was chosen
//	run|pass|fail|skip NAME  a test starts or ends
//	summary PASS|FAIL        the testing package came to its end
//	output NAME, cause       the lines that follow, each after a "|", are a test's output or a panic
//	exit N                   the binary's status
//	seconds S, status N      the wall time and the status of `go test`
//	yield, done              the last line that counts
type goJournal struct {
	events []event
	log    []byte
	// packages are those of the current `go test`, by import path and by argument; waiting have not ended.
	packages map[string]string
	waiting  []string
	module   string
	builds   map[string]*strings.Builder
	binary   *goBinary
	// first is the first package to end, at firstEnd; lastEnd is when the latest did.
	first             string
	firstEnd, lastEnd time.Time
	firstSeconds      float64
	alone             bool
	// failed says that a `go test` failed with no package to show for it, and unread that our filter did.
	failed, unread bool
}

func readGoJournal(out Output, alone bool) goJournal {
	journal := goJournal{log: out.Log, alone: alone}
	for line := range strings.Lines(string(out.Reports["go"])) {
		line, whole := strings.CutSuffix(line, "\n")
		if !whole || !journal.read(line) {
			break
		}
	}
	if journal.binary != nil {
		journal.emit(journal.binary.events()...)
	} else if out.TimedOut && len(journal.waiting) == 1 && alone {
		journal.emit(event{Kind: eventLoad, File: journal.waiting[0]})
	}
	return journal
}

func (j *goJournal) emit(events ...event) { j.events = append(j.events, events...) }

func (j *goJournal) read(line string) (more bool) {
	switch word, rest, _ := strings.Cut(line, " "); {
	case strings.HasPrefix(line, "{"):
		j.readJSON(line)
	case word == "module":
		j.module, j.first, j.waiting = rest, "", nil
		j.packages, j.builds = map[string]string{}, map[string]*strings.Builder{}
	case word == "package" && j.packages != nil:
		argument, file, _ := strings.Cut(rest, "\t")
		j.packages[argument], j.packages[path.Join(j.module, argument)] = file, file
		j.waiting = append(j.waiting, file)
	case word == "begin":
		j.binary = &goBinary{file: rest, output: map[string]*strings.Builder{}}
	case word == "unread":
		j.binary, j.unread = nil, true
		return false
	case word == "exit" && j.binary != nil:
		status, err := strconv.Atoi(rest)
		if err != nil {
			return false
		}
		j.emit(append(j.binary.events(), j.binary.faults(status)...)...)
		j.end(j.binary.file)
		j.binary = nil
	case word == "seconds":
		total, _ := strconv.ParseFloat(strings.Replace(rest, ",", ".", 1), 64)
		j.emit(event{File: j.first, Seconds: total - j.lastEnd.Sub(j.firstEnd).Seconds() - j.firstSeconds})
	case word == "status" && j.binary != nil:
		return false
	case word == "status":
		j.readStatus(rest)
	case word == "yield" || word == "done":
		j.emit(event{Kind: eventDone, Yielded: word == "yield"})
		return false
	case j.binary != nil:
		j.binary.read(line)
	}
	return true
}

// end closes a package's turn, and says whether it was still waiting for that.
func (j *goJournal) end(file string) bool {
	for i, waiting := range j.waiting {
		if waiting == file {
			j.waiting = append(j.waiting[:i], j.waiting[i+1:]...)
			j.emit(event{Kind: eventEnd, File: file})
			return true
		}
	}
	return false
}

// readJSON takes the packages that start no binary, and the time of all.
func (j *goJournal) readJSON(line string) {
	var step struct {
		Time                                                   time.Time
		Action, Package, Test, ImportPath, FailedBuild, Output string
		Elapsed                                                float64
	}
	if json.Unmarshal([]byte(line), &step) != nil || j.packages == nil {
		return
	}
	if step.Action == "build-output" {
		appendTo(j.builds, step.ImportPath, step.Output)
	}
	file := j.packages[step.Package]
	if file == "" || step.Test != "" || step.Action != "pass" && step.Action != "fail" && step.Action != "skip" {
		return
	}
	if j.binary == nil && j.end(file) {
		j.emit(event{Kind: eventStart, File: file})
		if step.Action == "fail" {
			j.emit(event{Kind: eventFault, File: file, Reason: artifacts.ReasonLoadError, Message: cmp.Or(textOf(j.builds[step.FailedBuild]), logEnd(j.log))})
		}
	}
	if j.first == "" {
		j.first, j.firstEnd, j.firstSeconds = file, step.Time, step.Elapsed
	} else {
		// A package's build lies between the end of the one before and its own start.
		step.Elapsed = step.Time.Sub(j.lastEnd).Seconds()
	}
	j.lastEnd = step.Time
	j.emit(event{File: file, Seconds: step.Elapsed})
}

// readStatus covers a `go test` that gave up before it reported on its packages, as it does on a
// broken go.mod, and before Go 1.24 on a missing import.
func (j *goJournal) readStatus(status string) {
	if status != "1" {
		return
	}
	j.failed = true
	if len(j.waiting) == 1 && (j.alone || j.first != "") {
		file := j.waiting[0]
		j.emit(event{Kind: eventStart, File: file}, event{Kind: eventFault, File: file, Reason: artifacts.ReasonLoadError, Message: logEnd(j.log)})
		j.end(file)
	}
}

func appendTo(texts map[string]*strings.Builder, key, text string) {
	if texts[key] == nil {
		texts[key] = &strings.Builder{}
	}
	texts[key].WriteString(text)
}

func textOf(text *strings.Builder) string {
	if text == nil {
		return ""
	}
	return text.String()
}
