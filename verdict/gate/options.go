// Package gate is a run's life: it chooses the cut and the base, takes hold of a run in the ledger,
// passes work between the judge and the pool, serves other commands, and writes the verdict.
//
// The commands' entry points are Run, Reroute, Cancel, Tail, Plan, History and Collect.
package gate

import (
	"errors"
	"time"

	"shardgate/artifacts/ledger"
	"shardgate/pool"
	"shardgate/shell/runner"
	"shardgate/verdict"
)

// DefaultDeadline is how long a run may take unless Options says otherwise.
const DefaultDeadline = 4 * time.Hour

// ErrInterrupted says that the caller's context ended, or that another command cancelled the run.
var ErrInterrupted = errors.New("interrupted")

// Options is what a command knows of the run that it wants.
type Options struct {
	Ledger *ledger.Ledger
	// Pool needs Hosts, Suites, Rules, Secrets and Repo. The gate fills in the rest.
	Pool pool.Options

	// Commit and Base are revisions. Empty means HEAD, and the last release that BaseMatch finds.
	Commit, Base, BaseMatch string
	// Dirty gates a snapshot of the working tree.
	Dirty bool
	// OnlySuites names the suites of Pool, if the project has others.
	OnlySuites []string
	// Vet, if set, may refuse the two commits once they are chosen.
	Vet func(base, cut runner.Tree) error

	Fresh, FailFast, Affected bool
	// Deadline is 0 for DefaultDeadline.
	Deadline    time.Duration
	Known       []verdict.Known
	MaxForgiven *int

	// The callbacks may be nil. They are never called at the same time as each other, nor after the
	// entry point has returned, and should return quickly.

	// Say is given each line for people: the choice of cut and base, what is reused, warnings.
	Say func(line string)
	// Watch is given the run's status as soon as there is a run, and then a few times a second.
	Watch func(ledger.Status)
}
