package main

import (
	"cmp"

	"github.com/dustin/go-humanize/english"

	"shardgate/cmd/board"
	"shardgate/verdict/gate"
)

type planCommand struct {
	question
	jsonFlag
}

func (*planCommand) Help() string {
	return `If the ledger has no list of the commit's files, a host is set up and asked for one.

    shardgate plan --hosts big,mac`
}

func (c *planCommand) Run(a *app) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	commit, err := a.cut(c.question)
	if err != nil {
		return err
	}
	options, err := a.gateOptions(cfg, commit, c.question)
	if err != nil {
		return err
	}
	// Only an install for the listing may want them, and that says so itself if it does.
	options.Pool.Secrets, _ = takeSecrets(cfg, options.Pool.Suites)
	forecast, err := gate.Plan(a.ctx, options)
	if err != nil {
		return err
	}
	return a.show(c.JSON, forecast, func(p *page) {
		var rows [][]string
		for _, shard := range forecast.Shards {
			rows = append(rows, []string{shard.ID, shard.Suite, cmp.Or(shard.Host, "-"), board.Span(shard.Seconds), someFiles(shard.Files)})
		}
		p.line("%s in %s on %s: about %s, plus setup", english.Plural(forecast.Files, "file", ""), english.Plural(len(rows), "shard", ""),
			english.Plural(forecast.Slots, "slot", ""), board.Span(forecast.Seconds))
		if forecast.Carried > 0 {
			p.line("%s carried over from an earlier run", english.Plural(forecast.Carried, "file is", "files are"))
		}
		if guessed := forecast.Files - forecast.Timed; guessed > 0 {
			p.line("%s never been timed, so that is a guess", english.Plural(guessed, "file has", "files have"))
		}
		p.table([]string{"SHARD", "SUITE", "HOST", "TIME", "FILES"}, rows)
	})
}
