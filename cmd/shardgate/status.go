package main

import (
	"cmp"
	"time"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
	"shardgate/cmd/board"
	"shardgate/verdict/gate"
	"shardgate/verdict/report"
)

type statusCommand struct {
	runArgument
	Watch bool `short:"w" help:"Show the live board until the run ends."`
	jsonFlag
}

func (*statusCommand) Help() string {
	return `For a live run it shows each slot's file, with its elapsed and its usual time.

    shardgate status --watch
    shardgate status --json | jq .shards`
}

func (c *statusCommand) Run(a *app) error {
	run, err := a.findRun(c.RunID)
	if err != nil {
		return err
	}
	if c.Watch {
		a.openBoard(false)
		err := gate.Watch(a.ctx, run, a.watch)
		if a.closeBoard(); err != nil {
			return err
		}
	}
	status, err := run.Status()
	if err != nil {
		return err
	}
	verdict, err := verdictSoFar(run)
	if err != nil {
		return err
	}
	return a.show(c.JSON, status, func(p *page) {
		p.line("run %s: %s, started %s", status.ID, status.State, status.Started.Local().Format(time.DateTime))
		p.line("%s", report.Comparison(verdict))
		if scope := report.Scope(verdict.Scope); scope != "" {
			p.line("a partial run: %s", scope)
		}
		if status.State == ledger.StateRunning {
			p.WriteString(board.Describe(boardState(status), time.Now(), board.HasColor(a.stdout)))
		} else {
			p.line("%s", report.Headline(verdict))
			if verdict.Error != "" {
				p.line("%s", verdict.Error)
			}
			for _, blocker := range report.Blockers(verdict, 10) {
				p.line("  %s", blocker)
			}
		}
		p.table([]string{"SHARD", "SUITE", "HOST", "STATE", "FILES"}, shardRows(status.Shards))
	})
}

func shardRows(shards []artifacts.Shard) (rows [][]string) {
	for _, shard := range shards {
		if shard.Reused {
			shard.State += ", reused"
		}
		rows = append(rows, []string{shard.ID, shard.Suite, cmp.Or(shard.Host, "-"), shard.State, someFiles(shard.Files)})
	}
	return rows
}
