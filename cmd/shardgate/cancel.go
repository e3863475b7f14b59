package main

import "shardgate/verdict/gate"

type cancelCommand struct {
	RunID string `arg:"" name:"run" optional:"" complete:"runs" help:"The run; default: the live one."`
}

func (c *cancelCommand) Run(a *app) error {
	book, err := a.ledger()
	if err != nil {
		return err
	}
	id, err := gate.Cancel(a.ctx, book, c.RunID)
	if err != nil {
		return err
	}
	return a.show(false, nil, func(p *page) { p.line("run %s has stopped; `shardgate run` continues it", id) })
}
