// Shardgate answers whether a commit broke anything that worked in the last release, by spreading
// its tests over hosts. This package parses the command line, wires the other packages, and prints.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/alecthomas/kong"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
)

type commandLine struct {
	globals

	Run     runCommand     `cmd:"" group:"Gate a commit" help:"Test a commit, and compare it with the last release."`
	Reroute rerouteCommand `cmd:"" group:"Gate a commit" help:"Measure one shard again elsewhere, and judge again."`
	Plan    planCommand    `cmd:"" group:"Gate a commit" help:"Show the shards and the expected time, without running a test."`
	Cancel  cancelCommand  `cmd:"" group:"Gate a commit" help:"Stop a live run."`
	Bisect  bisectCommand  `cmd:"" group:"Gate a commit" help:"Find the commit that brought each regression."`

	Status  statusCommand  `cmd:"" group:"Read the ledger" help:"Show what a run is doing, or did."`
	Logs    logsCommand    `cmd:"" group:"Read the ledger" help:"Print the output of a shard or a file."`
	Report  reportCommand  `cmd:"" group:"Read the ledger" help:"Print a run's verdict, or write it as JUnit, HTML or Markdown."`
	History historyCommand `cmd:"" group:"Read the ledger" help:"List past runs, and the files that break, flake or take longest."`

	Init       initCommand       `cmd:"" group:"Set up and tidy" help:"Write a first config."`
	Hosts      hostsCommand      `cmd:"" group:"Set up and tidy" help:"Check every host, and say how to mend what fails."`
	GC         gcCommand         `cmd:"" group:"Set up and tidy" name:"gc" help:"Remove old runs from the ledger, and old files from the hosts."`
	Completion completionCommand `cmd:"" group:"Set up and tidy" help:"Print the completion script for bash, zsh or fish."`
	Version    versionCommand    `cmd:"" group:"Set up and tidy" help:"Print the version."`
}

type globals struct {
	Config string `placeholder:"FILE" env:"SHARDGATE_CONFIG" complete:"files" help:"The config; default: shardgate.toml at the repository's root."`
	Pool   string `placeholder:"FILE" env:"SHARDGATE_POOL" complete:"files" help:"Take the hosts from this file."`
	Ledger string `placeholder:"DIR" env:"SHARDGATE_LEDGER" complete:"files" help:"Where runs are kept; default: one folder for each repository, under the XDG state folder."`
}

const description = `Did this commit break anything that worked in the last release?

    shardgate run                  gate HEAD; with no config, on this machine
    shardgate init ci-1 ci-2       write a config with two SSH hosts
    shardgate hosts                check them
    shardgate run --base main      compare with main

Exit status: 0 ok, 1 regression, 2 no verdict or bad usage, 130 interrupted.`

// exitStatus is the error of a command that has already said all there is to say.
type exitStatus int

const (
	exitOK          exitStatus = 0
	exitRegression  exitStatus = 1
	exitNoVerdict   exitStatus = 2
	exitInterrupted exitStatus = 130
)

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func exitFor(outcome artifacts.Outcome) exitStatus {
	switch outcome {
	case artifacts.OutcomeOK:
		return exitOK
	case artifacts.OutcomeRegression:
		return exitRegression
	}
	return exitNoVerdict
}

func main() {
	go limitMemory()
	os.Exit(int(execute(os.Args[1:])))
}

func newParser(line *commandLine) *kong.Kong {
	return kong.Must(line, kong.Name("shardgate"), kong.Description(description),
		kong.Vars{"keptRuns": strconv.Itoa(ledger.DefaultLimits.Runs)},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true, WrapUpperBound: 100}))
}

func execute(args []string) exitStatus {
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	var line commandLine
	parser := newParser(&line)
	a := &app{ctx: ctx, globals: &line.globals, stdout: os.Stdout, stderr: os.Stderr}

	switch {
	case len(args) == 0:
		parser.Stdout, parser.Exit = a.stderr, func(int) { os.Exit(int(exitNoVerdict)) }
		args = []string{"--help"}
	case args[0] == "help":
		args = slices.Concat(args[1:], []string{"--help"})
	case args[0] == "--version":
		// As a flag of every command, it would make `run --version 1.2` exit 0 with nothing tested.
		args = slices.Concat([]string{"version"}, args[1:])
	case args[0] == completeWord:
		a.complete(parser.Model.Node, args[1:])
		return exitOK
	}
	command, err := parse(parser, args)
	if err != nil {
		return a.misused(parser.Model.Node, args, err)
	}
	a.onSignal(interrupt)
	err = command.Run(a)
	a.release()
	if status, said := errors.AsType[exitStatus](err); said || err == nil {
		return status
	}
	if ctx.Err() != nil {
		a.fail(args, errors.New("interrupted"))
		return exitInterrupted
	}
	a.fail(args, err)
	return exitNoVerdict
}

func (a *app) fail(args []string, err error) {
	a.complain(err)
	if outputsIn(args).JSON {
		_ = a.printJSON(map[string]any{"outcome": artifacts.OutcomeError, "error": err.Error()})
	}
}
