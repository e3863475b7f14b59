package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"shardgate/artifacts"
	"shardgate/cmd/config"
)

// duration is a flag that is written like a time in the config.
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := config.ParseDuration(string(text))
	*d = duration(parsed)
	return err
}

// count is a flag that is written like a count in the config.
type count int

func (c *count) UnmarshalText(text []byte) error {
	parsed, err := config.ParseCount(string(text))
	*c = count(parsed)
	return err
}

// parse also refuses the lines that kong accepts, but that could exit 0 on another question than was meant.
func parse(parser *kong.Kong, args []string) (*kong.Context, error) {
	for i, arg := range args {
		_, value, joined := strings.Cut(arg, "=")
		switch {
		case arg == "" || strings.HasPrefix(arg, "--") && joined && value == "":
			return nil, fmt.Errorf("argument %d is empty, as if a variable were not set; leave it out to get the default", i+1)
		case arg == "-h" && i > 0 && i+1 < len(args):
			return nil, errors.New("-h takes no value: it is short for --help, not for --hosts")
		}
	}
	return parser.Parse(args)
}

func (a *app) misused(root *kong.Node, args []string, err error) exitStatus {
	command := cursorAfter(root, args).command
	for command.Depth() > 0 {
		command = command.Parent
	}
	err = fmt.Errorf("%w\nhint: see `%s --help`", err, command.FullPath())
	if !slices.Contains([]string{"run", "reroute", "report"}, command.Name) {
		a.fail(args, err)
		return exitNoVerdict
	}
	// Whatever reads the outputs next must not find an earlier run's verdict there.
	if command.Name == "run" {
		a.globals.Ledger = cmp.Or(valueIn(args, "--ledger"), os.Getenv("SHARDGATE_LEDGER"))
		a.keepRefusal(artifacts.NoVerdict(err))
	}
	return a.deliver(outputsIn(args), artifacts.NoVerdict(err))
}

// outputsIn picks the outputs from a command line that may not parse.
func outputsIn(args []string) (wanted outputs) {
	wanted.JSON = slices.Contains(args, "--json") || slices.Contains(args, "--json=true")
	paths := map[string]*string{"--junit": &wanted.JUnit, "--html": &wanted.HTML, "--markdown": &wanted.Markdown}
	for flag, path := range paths {
		// With the line in doubt, only a file that is there to mislead is written.
		if _, err := os.Stat(expandHome(valueIn(args, flag))); err == nil {
			*path = valueIn(args, flag)
		}
	}
	return wanted
}

// valueIn returns the last value that such a line gives a flag.
func valueIn(args []string, flag string) (last string) {
	for i, arg := range args {
		if name, value, joined := strings.Cut(arg, "="); name == flag && joined {
			last = value
		} else if name == flag && i+1 < len(args) {
			last = args[i+1]
		}
	}
	return last
}
