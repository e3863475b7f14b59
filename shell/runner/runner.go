// Package runner has one adapter for each test runner: a bash script that lists or runs files on a
// host, and a pure decoder of what that leaves behind.
//
// The host sources assets/NAME.sh in a subshell, in the suite's folder, with $1 set to "list" or
// "run", no stdin, and both outputs appended to the log. The script's status is the runner's. It sees:
//
//	SHARDGATE_ASSETS    the folder that holds Assets
//	SHARDGATE_CACHE     a path for a cache that lasts as long as the tree holds this commit
//	SHARDGATE_STORE     a folder that all the project's commits share, for files named by their content
//	SHARDGATE_COMMAND   Runner.Command, to be started by eval with our arguments after it
//	SHARDGATE_FILES     a file of paths to run, one a line, relative to the suite's folder
//	SHARDGATE_OUT       an empty folder; the regular files in it come back as Output.Reports
//	SHARDGATE_PROGRESS  a file to which lines are appended at once, each in one write
//	SHARDGATE_YIELD     a path; once it exists, a runner that Yields starts no further file
//	SHARDGATE_PART      optional, "I/N" from 1: a runner that Splits runs the I-th of N disjoint parts of a file
//
// The lines of progress, with paths as in SHARDGATE_FILES:
//
//	version TEXT   the runner's name and version, first
//	load PATH      the file is being imported or built, ahead of its turn
//	start PATH     the file's turn begins; the one before it is over
//	fail PATH      the file has a failure
//	failed         some file has; needed only of a script that will exit with 0 all the same
//
// The host kills the whole process tree when no load or start line has come for the file timeout.
package runner

import (
	"embed"
	"regexp"

	"shardgate/artifacts"
	"shardgate/shell/tasks"
)

// Assets are the scripts and reporters that adapters need on a host, all in the folder "assets".
//
//go:embed assets
var Assets embed.FS

// Limits on what comes back from one attempt.
const (
	// MaxLogEnd is how much of the start, and of the end, of a log is kept.
	MaxLogEnd = 1 << 20
	// MaxReports is the most that SHARDGATE_OUT may hold. Past it, nothing there is used.
	MaxReports = 32 << 20
)

// Output is what a script left behind.
type Output struct {
	Reports  map[string][]byte
	Progress []byte
	Log      []byte
	// Exit is the script's status as bash gives it: 128+n after signal n.
	Exit int
	// TimedOut says that the host killed it for making no progress.
	TimedOut bool
	// Stopped says that the controller had it killed, so that the running file is not at fault.
	Stopped bool
}

// Decoded is what an Output proves. A file that it does not list was not measured.
type Decoded struct {
	// Results are in the order run, with paths relative to the repository. They include the file
	// that was seen to crash, hang or exit early, with that fault.
	Results []artifacts.FileResult
	// Stray is a failure of the process that no file can be blamed for. With one file asked for and
	// seen to start, that file has the fault instead. Files that passed but may have caused it are
	// left out of Results.
	Stray *artifacts.Trouble
	// Lacks, if set, says that the host is without something that the files need, so that nothing was measured.
	Lacks *artifacts.Fault
	// Log is the log as people should read it, if that is not Output.Log.
	Log []byte
}

// Runner adapts one test runner to one suite. Paths in and out are relative to the repository.
type Runner interface {
	// Command is the suite's command, or the runner's usual one.
	Command() string
	// Listed reads what "list" left. tracked is every file of the commit.
	Listed(out Output, tracked []string) ([]string, error)
	// Decode reads what "run" left.
	Decode(files []string, out Output) Decoded
	// Reproduce returns a command that runs files, in that order, when pasted in the suite's folder.
	// test may name one test of the last file.
	Reproduce(files []string, test string) string
	// Traits says how to schedule it.
	Traits() Traits
}

// Traits are what the pool needs to know of a runner.
type Traits struct {
	// StartSeconds is about what one more process costs.
	StartSeconds float64
	// Yields says that it runs files in the order given, and honours SHARDGATE_YIELD.
	Yields bool
	// Splits says that it honours SHARDGATE_PART.
	Splits bool
	// Together, if set, matches files that cost as much one by one as all at once, and so share a shard.
	Together *regexp.Regexp
	// Blind says that it cannot tell which file is running, so that its files share their timeouts.
	Blind bool
	// SharesTree says that its files are written to run side by side in one folder, and that its build
	// cache is bound to that folder's path. The slots of a host then sweep in one copy of the tree.
	SharesTree bool
	// ListsOnHost says that Listed needs what "list" leaves. Otherwise an empty Output will do.
	ListsOnHost bool
	// Relates says that its script also has the mode "related", in which SHARDGATE_FILES holds changed
	// files. Listed then returns the test files that they reach, or an error if it cannot place one.
	Relates bool
	// Program is what the usual command needs on the PATH, and Tools are what no install brings.
	Program string
	Tools   []string
}

// Tree is a commit's files, for telling which runner a project uses.
type Tree interface {
	tasks.Tree
	Submodules() []string
	MayMention(word string, extensions []string) bool
}
