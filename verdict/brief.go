// Package verdict is the judge. It is told of attempts, says which further ones it wants, and gives
// the verdict that they support. It does no I/O and reads no clock.
//
// Its driver loops: Add or Suspect what the pool reports, pass on what Wants returns, and stop when
// Done and every attempt of the sweep has been added. A resumed run is New, then Add of the attempts
// that still count, then the same loop.
package verdict

import (
	"time"

	"shardgate/artifacts"
)

// Brief is all that the judge knows before the first attempt. Nothing in it is changed.
type Brief struct {
	// Cut and Base are commit hashes. With no Base, every test is new.
	Cut, Base string
	Suites    []string
	// Runners has each suite's runner.
	Runners map[string]string
	// Now decides which Known entries have expired.
	Now   time.Time
	Known []Known
	// MaxForgiven is how many tests may be preexisting; nil means 20 or 5%, whichever is more.
	MaxForgiven *int
	// FailFast makes the judge Done as soon as one finding is confirmed as introduced.
	FailFast bool

	// Changed are the paths that git says differ between the base and the cut, deleted ones too.
	Changed []string
	// Renamed maps a path at the cut to its path at the base. Folders' renames are derived from it.
	Renamed map[string]string
	// ExistsAtCut and ExistsAtBase say whether a commit has that file, or for Go that package.
	// Nil means that it has every one.
	ExistsAtCut, ExistsAtBase func(artifacts.FileID) bool
	// Lookalikes are the cut's files that a suite would run if it went by their names. Nil means none.
	Lookalikes func(suite string) []string
	// Withheld names something that a failure's message or its file speaks of, and that tests were not given, with
	// the remedy. Nil means that there is no such thing.
	Withheld func(id artifacts.FileID, message string) string
	// Testless are the Go packages that have no test files at the cut.
	Testless map[artifacts.FileID]bool

	// Baseline is what the ledger knows of the base.
	Baseline Baseline
	// Flaked are the tests that were flaky in earlier runs.
	Flaked map[TestID]bool
	// PassedLast are the files that passed when they were last measured, at whatever commit.
	PassedLast map[artifacts.FileID]bool
	// Pollutions are those that earlier runs found.
	Pollutions []Pollution
	// Apart says that the rules give two files different processes. Nil means that they part none.
	Apart func(a, b string) bool
	// Carried are passing results that stand for their files, if the cut lists them in the same environment.
	Carried map[artifacts.FileID]Measured
}

// TestID names a test. Test is empty when the whole file is meant.
type TestID struct {
	artifacts.FileID
	Test string
}

// Known is a failure that the environment causes.
type Known struct {
	// Suite is empty to match any.
	Suite string
	// File is a path or a doublestar pattern, relative to the repository.
	File string
	// Test matches that test with its subtests and parameters. Empty matches all of the file.
	Test string
	Why  string
	// Until is the first instant at which the entry no longer applies; zero means never.
	Until time.Time
}

// Measured is a file's result, with the environment that gave it.
type Measured struct {
	Env    artifacts.Environment
	Result artifacts.FileResult
}

// Baseline is what earlier runs with the same recipe saw at this run's base.
type Baseline struct {
	Files map[artifacts.FileID]Measured
	// Passes has tests that have passed there too, whatever Files says of them.
	Passes map[artifacts.FileID][]Measured
	// Full names the suites of which Files has every file.
	Full map[string]bool
	// Listed has the base's files, for the suites in which they are known without asking a host.
	Listed map[string][]string
	// WasSetUp names the suites that an earlier run has set up there, so that hosts will have them still.
	WasSetUp map[string]bool
}

// Wants is how the judge's wishes have changed since it was last asked.
type Wants struct {
	// Ask are requests that were not handed out before, and are not answered.
	Ask []artifacts.Request
	// Withdraw are the keys of requests that were handed out and no longer matter. An answer that
	// comes all the same should be added. A withdrawn key may be asked for again later.
	Withdraw []string
}
