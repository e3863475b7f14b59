package main

import (
	"cmp"
	"strconv"
	"time"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
	"shardgate/cmd/board"
	"shardgate/verdict/gate"
	"shardgate/verdict/report"
)

type historyCommand struct {
	Runs  count `short:"n" default:"20" placeholder:"N" help:"How many runs to list; default: ${default}."`
	Files count `default:"10" placeholder:"N" help:"How many files to list of each kind; default: ${default}."`
	jsonFlag
}

func (c *historyCommand) Run(a *app) error {
	book, err := a.ledger()
	if err != nil {
		return err
	}
	past := gate.History(book, int(c.Runs), int(c.Files))
	return a.show(c.JSON, past, func(p *page) {
		var rows [][]string
		for _, run := range past.Runs {
			rows = append(rows, runRow(run))
		}
		p.table([]string{"RUN", "STARTED", "COMMIT", "BASE", "OUTCOME", "INTRODUCED", "FLAKY", "TIME"}, rows)
		p.files("BREAKS", past.Breaking, func(file gate.FileHistory) string { return strconv.Itoa(file.Breaks) })
		p.files("FLAKES", past.Flaking, func(file gate.FileHistory) string { return strconv.Itoa(file.Flakes) })
		p.files("SLOWEST", past.Slowest, func(file gate.FileHistory) string { return board.Span(file.Seconds) })
		if len(book.IDs()) == 0 {
			p.line("%v", ledger.ErrNoRuns)
		}
	})
}

func runRow(run ledger.Header) []string {
	row := []string{run.ID, run.Started.Local().Format(time.DateTime), artifacts.ShortHash(run.Commit), cmp.Or(run.BaseName, artifacts.ShortHash(run.Base), "-")}
	if run.State == ledger.StateRunning || run.State == ledger.StateDead {
		return append(row, string(run.State), "-", "-", "-")
	}
	outcome := string(run.Outcome)
	if run.State == ledger.StateStopped {
		outcome += ", stopped"
	}
	if scope := report.Scope(run.Scope); scope != "" {
		outcome += " (" + scope + ")"
	}
	return append(row, outcome, strconv.Itoa(run.Introduced), strconv.Itoa(run.Flaky), board.Span(run.Seconds))
}

func (p *page) files(title string, files []gate.FileHistory, figure func(gate.FileHistory) string) {
	var rows [][]string
	for _, file := range files {
		rows = append(rows, []string{figure(file), file.Suite, file.Path})
	}
	p.table([]string{title, "SUITE", "FILE"}, rows)
}
