// Package pool measures files at a commit, on hosts. It plans shards, hands them out, and repeats
// work only to get a measurement. It knows nothing of cut and base.
package pool

import (
	"time"

	"shardgate/artifacts"
	"shardgate/artifacts/source"
	"shardgate/remote"
	"shardgate/remote/kube"
	"shardgate/shell"
)

// Host is one member of the pool.
type Host struct {
	Name  string
	Route remote.Route
	// Local says that Route leads to this machine, whose PATH is then the controller's.
	Local bool
	// Address is how the config reaches it. A change closes its breaker.
	Address string
	// Slots is 0 to derive it from the host's cores and memory.
	Slots int
	Tags  []string
	// MaxLoad is others' load per core above which new work waits; 0 turns admission off.
	MaxLoad float64
	// Workdir is where our files are kept; empty means shardgate under the host's XDG cache folder.
	Workdir string
	// Path is put before the login shell's PATH.
	Path []string
	// Kube, if set, makes each slot a Job, driven by kubectl at the end of Route.
	Kube *kube.Options
}

// Rule gives files a lane. All rules that match a file apply; for Timeout and Memory, the last.
type Rule struct {
	// Match is a doublestar pattern, relative to the repository.
	Match     string
	Needs     []string
	Alone     bool
	Exclusive bool
	Timeout   time.Duration
	Memory    int64
	// Split spreads one file's tests over slots.
	Split bool
	// Inputs are patterns of all that the files depend on, for --affected.
	Inputs []string
}

// Recorder keeps what the pool does. Calls come from several goroutines. An error ends the pool.
type Recorder interface {
	// Note appends to the journal.
	Note(artifacts.Event) error
	// Keep stores an attempt and its evidence, which may be nil, before the pool hands it over.
	Keep(artifacts.Attempt, artifacts.Evidence) error
	// Remember stores what later runs should know of a host.
	Remember(host string, record artifacts.HostRecord) error
}

// Options is all that a pool needs.
type Options struct {
	// Run names this run's folders and Jobs: at most 40 lower-case letters, digits and dashes.
	Run    string
	Hosts  []Host
	Suites []shell.Suite
	Rules  []Rule
	// Secrets holds the value of each name in the suites' Secrets.
	Secrets  map[string]string
	Repo     *source.Repo
	Recorder Recorder

	Timings map[artifacts.FileID]artifacts.Timing
	// Overheads is what a process of each suite usually spends on no file, in seconds.
	Overheads map[string]float64
	// First are files that are likely to fail, and go first.
	First   map[artifacts.FileID]bool
	Records map[string]artifacts.HostRecord
	// Eager interrupts shards for every recheck, to reach a first verdict sooner and the last later.
	Eager bool
	// Sweep, if set, is a commit at which every file is about to be asked for.
	Sweep string

	// Prior are the attempts that an earlier controller of this run finished, and that still count.
	// What they measured is not measured again, and their retry budgets carry over.
	Prior []artifacts.Attempt
	// Unfinished are its launches that have no receipt. They are collected where the host has them.
	Unfinished []artifacts.Attempt
	// Launched is every attempt that it launched or kept, so that no attempt's or shard's name is
	// used twice.
	Launched []artifacts.Attempt
}
