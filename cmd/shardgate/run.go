package main

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
	"shardgate/cmd/config"
	"shardgate/shell/runner"
	"shardgate/verdict/gate"
	"shardgate/verdict/notify"
)

// question is what run answers and plan forecasts.
type question struct {
	Commit string `arg:"" optional:"" complete:"revisions" help:"The commit to test; default: HEAD, if tracked files are unchanged."`
	Base   string `placeholder:"REV" complete:"revisions" help:"Compare with this; default: the highest release tag among the commit's ancestors."`
	selection
	Dirty    bool `help:"Test a snapshot of the working tree."`
	Affected bool `help:"Measure only the files that a change can reach, and carry the others over from an earlier run."`
}

// cut finds the commit whose files say which runners there are. The gate makes the binding choice.
func (a *app) cut(q question) (string, error) {
	repo, err := a.repo()
	switch {
	case err != nil:
		return "", err
	case q.Dirty && q.Commit == "":
		return repo.Snapshot(a.ctx)
	}
	return repo.Resolve(a.ctx, cmp.Or(q.Commit, "HEAD"))
}

func (a *app) gateOptions(cfg *config.Config, commit string, q question) (gate.Options, error) {
	options := gate.Options{
		Commit: q.Commit, Base: q.Base, BaseMatch: cfg.BaseMatch, Dirty: q.Dirty, Affected: q.Affected,
		Known: cfg.Known, MaxForgiven: cfg.MaxForgiven, Say: a.say,
	}
	var err error
	if options.Ledger, err = a.ledger(); err == nil {
		options.Pool, err = a.poolFor(cfg, commit, q.selection)
	}
	if err == nil {
		// On a host this would pass for a setup that the cut has broken.
		err = options.Pool.Repo.Complete(a.ctx, commit)
	}
	var passedOver error
	if err == nil {
		var tree runner.Tree
		if tree, err = options.Pool.Repo.Tree(a.ctx, commit); err == nil {
			passedOver = cfg.CheckPassedOver(tree, options.Pool.Suites)
		}
	}
	if len(q.Suite) == 0 {
		options.Vet = cfg.CheckDropped
		return options, cmp.Or(err, passedOver)
	}
	// A verdict on some of the tests must not pass for one on all.
	if all, _, _ := a.suitesAt(cfg, commit, nil); len(all) == len(options.Pool.Suites) && passedOver == nil {
		options.Vet = cfg.CheckDropped
	} else {
		for _, suite := range options.Pool.Suites {
			options.OnlySuites = append(options.OnlySuites, suite.Name)
		}
	}
	return options, err
}

type runCommand struct {
	question
	Fresh bool `help:"Start over, where an interrupted run would be continued."`
	gateFlags
}

type gateFlags struct {
	FailFast bool     `help:"Stop at the first confirmed regression."`
	Deadline duration `placeholder:"TIME" help:"Give up after this long; default: 4h."`
	outputs
}

func (*runCommand) Help() string {
	return `A test that fails is run again at both commits, and blocks only if it is worse than at the base.

    shardgate run
    shardgate run release/2.4 --base v2.3.1
    shardgate run --dirty --base HEAD --fail-fast
    shardgate run --hosts big,mac --suite api --junit gate.xml --quiet`
}

func (c *runCommand) Run(a *app) error {
	g, err := a.beginGating(c.gateFlags)
	g.subject.Dirty = c.Dirty
	if err == nil {
		g.subject.Commit, err = a.cut(c.question)
	}
	var options gate.Options
	if err == nil {
		options, err = g.options(c.question)
	}
	if err != nil {
		return g.finish(artifacts.NoVerdict(err), err)
	}
	options.Fresh = c.Fresh
	return g.finish(gate.Run(a.ctx, options))
}

type rerouteCommand struct {
	Shard string `arg:"" complete:"shards+auto" help:"A shard, or auto for each one with an unmeasured file."`
	To    string `placeholder:"HOST" complete:"hosts" help:"Use this host, even if it is busy or its breaker is open."`
	RunID string `name:"run" placeholder:"ID" complete:"runs" help:"The run; default: the latest."`
	gateFlags
}

func (*rerouteCommand) Help() string {
	return `The other shards keep their results. A live run does the work itself, and Ctrl-C then only stops the watching.

    shardgate reroute s7 --to big
    shardgate reroute auto`
}

func (c *rerouteCommand) Run(a *app) error {
	g, err := a.beginGating(c.gateFlags)
	g.rerouting = true
	var run *ledger.Run
	if err == nil {
		run, err = a.findRun(c.RunID)
	}
	var options gate.Options
	if err == nil {
		g.subject.Commit, g.subject.Dirty, g.guest = run.Commit, run.Dirty, run.Live()
		options, err = g.options(question{selection: selection{Suite: suitesOf(run)}})
	}
	if err == nil && c.To != "" {
		var to []config.Host
		if to, err = g.config.ChooseHosts([]string{c.To}); err == nil {
			c.To = to[0].Name
		}
	}
	if err != nil {
		return g.finish(artifacts.NoVerdict(err), err)
	}
	return g.finish(gate.Reroute(a.ctx, options, run.ID, c.Shard, c.To))
}

func suitesOf(run *ledger.Run) []string { return slices.Sorted(maps.Keys(run.Recipes)) }

// gating is what run and reroute do around the gate: the board, the notifications and the outputs.
type gating struct {
	*app
	flags    gateFlags
	config   *config.Config
	notifier *notify.Notifier
	subject  notify.Subject
	// rerouting says that a refusal, such as of a mistyped shard, is no news about the commit.
	rerouting bool
	// guest says that another controller has the run, with its secrets, and notifies of it.
	guest bool
}

// beginGating's result is usable beside an error, so that the error can be delivered.
func (a *app) beginGating(flags gateFlags) (*gating, error) {
	outliveTerminal()
	flags.removeStale()
	a.openBoard(flags.Quiet)
	g := &gating{app: a, flags: flags}
	var err error
	g.config, err = a.config()

	variables := map[string]string{}
	for _, name := range g.config.NotifyVariables() {
		variables[name] = os.Getenv(name)
	}
	g.notifier = notify.New(g.config.Notify, func(name string) string { return variables[name] })
	if repo, err := a.repo(); err == nil {
		g.subject.Project = filepath.Base(repo.Root)
	}
	return g, cmp.Or(err, flags.check())
}

func (g *gating) options(q question) (gate.Options, error) {
	options, err := g.gateOptions(g.config, g.subject.Commit, q)
	if err == nil && !g.guest {
		options.Pool.Secrets, err = takeSecrets(g.config, options.Pool.Suites)
	}
	g.subject.Suites = options.OnlySuites
	options.FailFast, options.Deadline = g.flags.FailFast, time.Duration(g.flags.Deadline)
	began := time.Now()
	options.Watch = func(status ledger.Status) {
		// A continued run may have started hours ago.
		if !g.guest {
			status.Started = began
		}
		g.watch(status)
		if g.subject.Run == "" && !g.rerouting {
			g.subject.Run, g.subject.Commit = status.ID, status.Commit
			g.notifier.Start(g.ctx, g.subject)
		}
	}
	return options, err
}

func (g *gating) finish(verdict artifacts.Verdict, err error) error {
	g.closeBoard()
	interrupted := errors.Is(err, gate.ErrInterrupted) || err != nil && g.ctx.Err() != nil
	if errors.Is(err, context.Canceled) && verdict.Run == "" {
		verdict.Error = gate.ErrInterrupted.Error()
	}
	status := g.deliver(g.flags.outputs, verdict)
	// The run that is live will give the real answer.
	_, live := errors.AsType[*ledger.LiveError](err)
	if verdict.Run == "" && !live && !g.rerouting {
		g.keepRefusal(verdict)
	}
	if refused := g.rerouting && verdict.Run == ""; !live && !g.guest && !refused {
		if err := g.notifier.Finish(g.ctx, g.subject, verdict); err != nil {
			g.complain(err)
		}
	}
	if interrupted {
		return exitInterrupted
	}
	return status
}

// keepRefusal is silent about a ledger that cannot be used: that is then the refusal itself, or the next one.
func (a *app) keepRefusal(verdict artifacts.Verdict) {
	if book, err := a.ledger(); err == nil {
		_ = book.KeepRefusal(verdict)
	}
}
