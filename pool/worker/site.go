// Package worker is one host's life: it connects and stays connected, ships commits, sets trees up,
// launches attempts, finds them again after a lost link, and collects what they leave.
package worker

import (
	"context"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"shardgate/artifacts"
	"shardgate/artifacts/outbox"
	"shardgate/artifacts/source"
	"shardgate/pool/health"
	"shardgate/shell"
	"shardgate/shell/runner"
)

// Site is a member of the pool as the pool sees it: a machine, or a cluster whose slots are Pods.
// Its methods block, and are called from many goroutines.
type Site interface {
	// Serve connects, reconnects, and reports each change, until ctx ends or a fault is final.
	Serve(ctx context.Context, report func(Status))
	// Prepare makes a tree ready for attempts. It waits out lost links. Its errors are faults, of
	// the kind FaultSetup if one of the suite's commands failed.
	Prepare(ctx context.Context, tree Tree) error
	// Run sees a job through. It waits out lost links. When ctx ends it stops the job, and returns
	// what had finished if the host can still be asked.
	Run(ctx context.Context, job Job) Outcome
	// Tail returns a running attempt's log from an offset, in whole lines.
	Tail(ctx context.Context, attempt string, offset int64) ([]byte, error)
	// Close ends the run's work and lease there. It is called while Serve still runs.
	// finished also drops the outboxes.
	Close(ctx context.Context, finished bool)
}

// Status is news of a site. One of Facts, Fault, Vitals, TopUsers and Room is set.
type Status struct {
	// Facts says that it is connected.
	Facts *health.Facts
	// Fault says that it is not, and Final that it will not be.
	Fault *artifacts.Fault
	Final bool

	Vitals   *health.Vitals
	TopUsers string
	// Room is how many attempts a cluster can take at once for now.
	Room int
}

// Tree is a suite at a commit.
type Tree struct{ Suite, Commit string }

// Job is one attempt to run.
type Job struct {
	// Attempt is filled in as far as it is known at the start.
	Attempt artifacts.Attempt
	// Reattach says that an earlier controller launched it, so that it is only to be collected.
	Reattach bool
	// Timeout is for one file, and Expected what all of them should take.
	Timeout, Expected time.Duration
	// Memory is what it is expected to need, or 0. Hungry says that it has been killed for memory.
	Memory int64
	Hungry bool
	// MachineSlots is how many slots all controllers share on that machine. Exclusive takes them all.
	MachineSlots int
	Exclusive    bool
	// Yield is closed to make the runner start no further file.
	Yield <-chan struct{}
	Watch func(Progress)
}

// Progress is news of a running job. Each field is set only if it is the news.
type Progress struct {
	// Started counts the files begun, of which File is the last. With Yielding, the count is final.
	Started  int
	File     string
	Yielding bool

	Runner  string
	Failing string
	// Queued says that it waits for a slot that another controller has, and Admitted that it got one.
	Queued, Admitted bool
	// Freed says that the slot can be used again, although the outbox is still on its way.
	Freed bool
}

// Outcome is a job's end: its attempt with the results, the ending and the times.
type Outcome struct {
	Attempt  artifacts.Attempt
	Evidence artifacts.Evidence
}

// Suite is a suite with what is derived from it.
type Suite struct {
	shell.Suite
	Adapter runner.Runner
	exports string
	// telltales, one to a line, let a host see whether an outbox holds one of the suite's secrets.
	telltales string
}

// Shared is what all the sites of one pool have in common.
type Shared struct {
	Run     string
	Repo    *source.Repo
	Project string
	Suites  map[string]Suite
	// Note appends to the journal.
	Note func(artifacts.Event)

	secrets map[string]string
	mask    outbox.Mask
	// inMemory bounds the bytes of the outboxes that are being fetched and decoded.
	inMemory *semaphore.Weighted
	// decoding bounds the bytes of those that are being decoded, which takes ten times their size.
	decoding *semaphore.Weighted
	// detected holds, by commit and folder, a function that returns the suites that are found there.
	detected *sync.Map
	// relocated holds, by Tree, a function that returns the suite with the folder that it has there.
	relocated *sync.Map
}

// SuiteAt is a tree's suite, with what was detected of it taken from that tree's own commit.
func (s *Shared) SuiteAt(tree Tree) Suite {
	suite := s.Suites[tree.Suite]
	if !suite.Detected.Command {
		return suite
	}
	relocate, _ := s.relocated.LoadOrStore(tree, sync.OnceValue(func() shell.Suite {
		return runner.Relocate(context.Background(), s.Repo, s.Suites[tree.Suite].Suite, tree.Commit)
	}))
	suite.Suite = relocate.(func() shell.Suite)()
	// A workspace's many suites have one folder, so they share the detection.
	detect, _ := s.detected.LoadOrStore([2]string{tree.Commit, suite.Dir}, sync.OnceValue(func() []shell.Suite {
		// The answer is kept for every caller. A commit that cannot be read fails when it is prepared.
		files, err := s.Repo.Tree(context.Background(), tree.Commit)
		if err != nil {
			return nil
		}
		return runner.Detect(files, suite.Dir)
	}))
	own := runner.Redetect(suite.Suite, detect.(func() []shell.Suite)())
	if adapter, err := runner.New(own); err == nil {
		suite.Suite, suite.Adapter = own, adapter
	}
	return suite
}

// Hide masks a machine's own secrets too. It is for one Worker's copy, before that has connected.
func (s *Shared) Hide(values []string) {
	all := map[string]string{}
	maps.Copy(all, s.secrets)
	for i, value := range values {
		all[strconv.Itoa(i)] = value
	}
	s.mask = outbox.NewMask(all)
}

// NewShared fails if a suite's runner cannot work with its settings.
func NewShared(ctx context.Context, run string, repo *source.Repo, suites []shell.Suite, secrets map[string]string) (*Shared, error) {
	shared := &Shared{
		Run: run, Repo: repo, Project: repo.SharedName(ctx), Suites: map[string]Suite{}, Note: func(artifacts.Event) {},
		secrets: secrets, mask: outbox.NewMask(secrets), inMemory: semaphore.NewWeighted(mostInMemory), decoding: semaphore.NewWeighted(mostDecoding),
		detected: &sync.Map{}, relocated: &sync.Map{},
	}
	for _, suite := range suites {
		adapter, err := runner.New(suite)
		if err != nil {
			return nil, err
		}
		own := map[string]string{}
		for _, name := range suite.Secrets {
			own[name] = secrets[name]
		}
		shared.Suites[suite.Name] = Suite{
			Suite: suite, Adapter: adapter, exports: shell.Exports(own, suite.Env), telltales: strings.Join(outbox.NewMask(own).Telltales(), "\n"),
		}
	}
	return shared, nil
}
