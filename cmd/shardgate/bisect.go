package main

import (
	"slices"
	"strings"

	"shardgate/artifacts"
	"shardgate/verdict/bisect"
)

type bisectCommand struct {
	runArgument
	Hosts []string `placeholder:"HOST" complete:"hosts" help:"Use only these hosts."`
	jsonFlag
}

func (*bisectCommand) Help() string {
	return `Searches the first parents between the run's base and its commit, with as many probes at once as there are slots. The exit status is 2 if a file's first bad commit is not certain.

    shardgate run || shardgate bisect`
}

func (c *bisectCommand) Run(a *app) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	run, err := a.findRun(c.RunID)
	if err != nil {
		return err
	}
	options, err := a.gateOptions(cfg, run.Commit, question{selection: selection{Hosts: c.Hosts, Suite: suitesOf(run)}})
	if err != nil {
		return err
	}
	if options.Pool.Secrets, err = takeSecrets(cfg, options.Pool.Suites); err != nil {
		return err
	}
	result, err := bisect.Run(a.ctx, bisect.Options{Ledger: options.Ledger, Pool: options.Pool, Run: run.ID, Say: a.say})
	if err != nil {
		return err
	}
	err = a.show(c.JSON, result, func(p *page) {
		for _, culprit := range result.Culprits {
			p.culprit(culprit)
		}
		if len(result.Culprits) == 0 {
			p.line("run %s has no regression to bisect", result.Run)
		}
	})
	if err == nil && slices.ContainsFunc(result.Culprits, func(culprit bisect.Culprit) bool { return !culprit.Sure }) {
		return exitNoVerdict
	}
	return err
}

func (p *page) culprit(culprit bisect.Culprit) {
	commit := func(label string, c artifacts.Commit) {
		p.line("  %s %s %s (%s)", label, artifacts.ShortHash(c.Hash), artifacts.PlainLine(c.Subject), artifacts.PlainLine(c.Author))
	}
	name := strings.TrimSpace(culprit.Path + " " + someFiles(culprit.Tests))
	if name == "" {
		name = culprit.Suite
	}
	p.line("%s", artifacts.PlainLine(name))
	if culprit.Sure && culprit.FirstBad != nil {
		commit("first bad commit:", *culprit.FirstBad)
		return
	}
	p.line("  not certain: %s", artifacts.PlainLine(culprit.Why))
	if culprit.FirstBad != nil && len(culprit.Candidates) == 0 {
		commit("first seen to fail at", *culprit.FirstBad)
	}
	for _, candidate := range culprit.Candidates {
		commit("could be", candidate)
	}
}
