package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
	"shardgate/cmd/board"
)

type jsonFlag struct {
	JSON bool `help:"Print one JSON object."`
}

// show prints a result as JSON, or else as the text that describe writes.
func (a *app) show(asJSON bool, result any, describe func(*page)) error {
	if asJSON {
		return a.printJSON(result)
	}
	var text page
	describe(&text)
	_, err := io.WriteString(a.stdout, text.String())
	return err
}

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// page is text for people. Whatever is put on it stays text.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) {
	p.WriteString(strings.TrimRight(artifacts.Plain(fmt.Sprintf(format, args...)), " ") + "\n")
}

// table aligns rows, after an empty line unless the page is empty. With no rows it writes nothing.
func (p *page) table(heading []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	if p.Len() > 0 {
		p.line("")
	}
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{heading}, rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = artifacts.PlainLine(cell)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush()
	for line := range strings.Lines(aligned.String()) {
		p.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
}

// someFiles names the first file of a list, and counts the others.
func someFiles(files []string) string {
	if len(files) <= 1 {
		return strings.Join(files, "")
	}
	return fmt.Sprintf("%s and %d more", files[0], len(files)-1)
}

func (a *app) complain(err error) {
	fmt.Fprintln(a.stderr, "shardgate:", artifacts.Plain(err.Error()))
}

// warn is heard even with --quiet, where a nightly run could otherwise test less for months.
func (a *app) warn(message string) {
	if live := a.board.Load(); live != nil {
		resume := live.Pause()
		defer resume()
	}
	fmt.Fprintln(a.stderr, artifacts.Plain(message))
}

// say tells of progress, above the board if there is one.
func (a *app) say(message string) {
	if live := a.board.Load(); live != nil {
		live.Say(message)
		return
	}
	fmt.Fprintln(a.stderr, artifacts.Plain(message))
}

func (a *app) openBoard(quiet bool) {
	out := a.stderr
	if quiet {
		out = io.Discard
	}
	a.board.Store(board.New(out))
}

func (a *app) closeBoard() {
	if live := a.board.Swap(nil); live != nil {
		live.Close()
	}
}

func (a *app) watch(status ledger.Status) {
	if live := a.board.Load(); live != nil {
		live.Show(boardState(status))
	}
}

func boardState(status ledger.Status) board.State {
	return board.State{Started: status.Started, Snapshot: status.Pool, Introduced: status.Regressions}
}
