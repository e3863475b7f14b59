package main

import (
	"cmp"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"shardgate/artifacts/ledger"
	"shardgate/cmd/board"
	"shardgate/pool"
	"shardgate/verdict/gate"
)

// keepOnHosts is long enough for a weekly gate to find its hosts warm.
const keepOnHosts = 14 * 24 * time.Hour

type gcCommand struct {
	OlderThan  duration `placeholder:"TIME" help:"Remove what was last used before this; default: 180d in the ledger, 14d on hosts."`
	Keep       count    `default:"${keptRuns}" placeholder:"N" help:"Keep at most this many runs; default: ${default}."`
	Hosts      []string `xor:"hosts" placeholder:"HOST" complete:"hosts" help:"Visit only these hosts."`
	LedgerOnly bool     `xor:"hosts" help:"Visit no host."`
	jsonFlag
}

func (*gcCommand) Help() string {
	return `A live run and the latest one always stay. The exit status is 2 if a host could not be tidied.

    shardgate gc
    shardgate gc --older-than 7d --keep 50`
}

func (c *gcCommand) Run(a *app) error {
	book, err := a.ledger()
	if err != nil {
		return err
	}
	repo, err := a.repo()
	if err != nil {
		return err
	}
	var options pool.Options
	if !c.LedgerOnly {
		if options, err = a.poolToVisit(c.Hosts); err != nil {
			return err
		}
	}
	limits := ledger.DefaultLimits
	limits.Age, limits.Runs = cmp.Or(time.Duration(c.OlderThan), limits.Age), int(c.Keep)
	collected, err := gate.Collect(a.ctx, book, repo, limits)
	if err != nil {
		return err
	}
	var reports []pool.HostReport
	if !c.LedgerOnly {
		reports = pool.Collect(a.ctx, options, cmp.Or(time.Duration(c.OlderThan), keepOnHosts))
	}
	if a.ctx.Err() != nil {
		return a.ctx.Err()
	}
	hosts, ok := summarize(reports)
	err = a.show(c.JSON, map[string]any{"ok": ok, "ledger": collected, "hosts": hosts}, func(p *page) {
		p.line("%s: removed %s (%s), kept %d", book.Dir, english.Plural(collected.Runs, "run", ""), humanize.IBytes(uint64(collected.Bytes)), collected.RunsKept)
		p.hosts(hosts, false, board.HasColor(a.stdout))
	})
	if err == nil && !ok {
		return exitNoVerdict
	}
	return err
}
