package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"

	"shardgate/artifacts"
	"shardgate/cmd/board"
	"shardgate/verdict/report"
)

// outputs are the forms in which a verdict is wanted.
type outputs struct {
	jsonFlag
	JUnit    string `name:"junit" placeholder:"FILE" complete:"files" help:"Write JUnit XML; - is stdout."`
	HTML     string `placeholder:"FILE" complete:"files" help:"Write a page with the evidence and a timeline."`
	Markdown string `placeholder:"FILE" complete:"files" help:"Write a summary for a pull request or a job."`
	All      bool   `help:"Print every finding in full, however many there are."`
	Quiet    bool   `short:"q" help:"Print no progress, and no text if the outcome is ok."`
}

const toStdout = "-"

type reportFile struct {
	path  string
	write func(io.Writer, report.Run) error
	shows depth
}

func (o outputs) files() []reportFile {
	files := []reportFile{
		{expandHome(o.JUnit), report.JUnit, everyTest},
		{expandHome(o.HTML), report.HTML, everyAttempt},
		{expandHome(o.Markdown), report.Markdown, verdictOnly},
	}
	return slices.DeleteFunc(files, func(file reportFile) bool { return file.path == "" })
}

func (o outputs) check() error {
	taken := map[string]bool{toStdout: o.JSON}
	for _, file := range o.files() {
		if taken[filepath.Clean(file.path)] {
			return fmt.Errorf("two outputs go to %q\nhint: give each its own file; --json takes stdout", file.path)
		}
		taken[filepath.Clean(file.path)] = true
	}
	return nil
}

// isStream tells a pipe or a device, /dev/stdout too, which must be neither replaced nor emptied.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return path == toStdout || err == nil && (!info.Mode().IsRegular() || descriptorPath.MatchString(path))
}

var descriptorPath = regexp.MustCompile(`^/(dev/std|dev/fd/|proc/\w+/fd/)`)

// removeStale comes before the run, which may be killed with no chance to write its own reports.
// A file that stays is reported when it cannot be written.
func (o outputs) removeStale() {
	for _, file := range o.files() {
		if target, err := filepath.EvalSymlinks(file.path); err == nil && !isStream(file.path) && os.Remove(target) != nil {
			_ = os.Truncate(target, 0)
		}
	}
}

func (a *app) writeReport(file reportFile, run report.Run) error {
	var content bytes.Buffer
	if err := file.write(&content, run); err != nil {
		return err
	}
	if file.path == toStdout {
		_, err := content.WriteTo(a.stdout)
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file.path), 0o777); err != nil {
		return err
	}
	if _, err := os.Lstat(file.path); err != nil {
		return renameio.WriteFile(file.path, content.Bytes(), 0o666)
	}
	// What is left after removeStale is a link, a stream, or a file that can only be written in place.
	mode := os.O_TRUNC
	if isStream(file.path) {
		mode = os.O_APPEND
	}
	out, err := os.OpenFile(file.path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return err
	}
	_, err = content.WriteTo(out)
	return cmp.Or(err, out.Close())
}

// deliver gives a verdict in every form that is wanted, and returns the exit status. An output that
// is lost leaves the verdict as it is, but must not pass for success.
func (a *app) deliver(wanted outputs, verdict artifacts.Verdict) exitStatus {
	status := exitFor(verdict.Outcome)
	if !a.emit(wanted, verdict) && status == exitOK {
		return exitNoVerdict
	}
	return status
}

func (a *app) emit(wanted outputs, verdict artifacts.Verdict) (complete bool) {
	if wanted.check() != nil {
		wanted.JUnit, wanted.HTML, wanted.Markdown = "", "", ""
	}
	failures := a.writeReports(wanted, verdict)
	// A reader that has seen enough is no failure, and the ledger has the verdict.
	if err := a.printVerdict(wanted, verdict); err != nil {
		a.say(report.Headline(verdict))
		if !errors.Is(err, syscall.EPIPE) {
			failures = append(failures, fmt.Errorf("print the verdict: %w\nhint: `shardgate report` prints it again", err))
		}
	}
	for _, err := range failures {
		a.complain(err)
	}
	return len(failures) == 0
}

func (a *app) writeReports(wanted outputs, verdict artifacts.Verdict) (failures []error) {
	wanted.removeStale()
	deepest := verdictOnly
	for _, file := range wanted.files() {
		deepest = max(deepest, file.shows)
	}
	run, err := a.evidenceFor(verdict, deepest)
	if err != nil {
		return []error{fmt.Errorf("no report was written: %w", err)}
	}
	for _, file := range wanted.files() {
		if err := a.writeReport(file, run); err != nil {
			failures = append(failures, fmt.Errorf("write %s: %w\nhint: `shardgate report` can write it elsewhere", file.path, err))
		}
	}
	return failures
}

func (a *app) printVerdict(wanted outputs, verdict artifacts.Verdict) error {
	silent := wanted.Quiet && verdict.Outcome == artifacts.OutcomeOK
	stdoutTaken := wanted.JSON || slices.ContainsFunc(wanted.files(), func(file reportFile) bool { return file.path == toStdout })
	switch {
	case verdict.Run == "":
		a.complain(errors.New(verdict.Error))
	case silent:
	case stdoutTaken:
		a.say(strings.TrimSpace(report.Headline(verdict) + "\n" + verdict.Error))
	default:
		return report.Text(a.stdout, verdict, report.TextOptions{Color: board.HasColor(a.stdout), All: wanted.All})
	}
	if wanted.JSON {
		return a.printJSON(verdict)
	}
	return nil
}
