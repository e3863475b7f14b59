package gate

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
	"shardgate/artifacts/source"
	"shardgate/pool"
	"shardgate/shell"
	"shardgate/shell/runner"
	"shardgate/verdict"
)

// briefing is what git and the ledger say before a run. Its parts are read side by side, and each
// is waited for only by who needs it.
type briefing struct {
	o      Options
	header ledger.Header
	work   sync.WaitGroup

	diff          func() (source.Diff, error)
	files         func() []ledger.FileRecord
	baseline      func() verdict.Baseline
	atCut, atBase func() (func(artifacts.FileID) bool, error)
}

func prepare(ctx context.Context, o Options, header ledger.Header) *briefing {
	b := &briefing{o: o, header: header, files: sync.OnceValue(o.Ledger.Files)}
	b.baseline = sync.OnceValue(func() verdict.Baseline { return b.readBaseline(ctx) })
	b.diff = sync.OnceValues(func() (source.Diff, error) {
		if header.Base == "" {
			return source.Diff{}, nil
		}
		return o.Pool.Repo.Diff(ctx, header.Base, header.Commit)
	})
	existsAt := func(commit string) func() (func(artifacts.FileID) bool, error) {
		return sync.OnceValues(func() (func(artifacts.FileID) bool, error) {
			if commit == "" {
				return nil, nil
			}
			return ExistsAt(ctx, o.Pool.Repo, o.Pool.Suites, commit)
		})
	}
	b.atCut, b.atBase = existsAt(header.Commit), existsAt(header.Base)
	b.work.Go(func() { _, _ = b.diff() })
	b.work.Go(func() { _, _ = b.atCut() })
	b.work.Go(func() { _, _ = b.atBase() })
	b.work.Go(func() { b.files(); b.baseline() })
	return b
}

func (b *briefing) wait() { b.work.Wait() }

// ExistsAt returns a test of whether a commit has a file, or for Go a package. What
// would lie in a submodule that the clone lacks is not known to be new, and so counts.
func ExistsAt(ctx context.Context, repo *source.Repo, suites []shell.Suite, commit string) (func(artifacts.FileID) bool, error) {
	tree, err := repo.Tree(ctx, commit)
	if err != nil {
		return nil, err
	}
	packages := goPackages(tree.Files())
	return func(id artifacts.FileID) bool {
		return tree.Has(id.Path) || tree.Hides(id.Path) || packages[id.Path] && suiteNamed(suites, id.Suite).Runner == "go"
	}, nil
}

func goPackages(files []string) map[string]bool {
	packages := map[string]bool{}
	for _, file := range files {
		if strings.HasSuffix(file, ".go") {
			packages[path.Dir(file)] = true
		}
	}
	return packages
}

func suiteNamed(suites []shell.Suite, name string) shell.Suite {
	if i := slices.IndexFunc(suites, func(suite shell.Suite) bool { return suite.Name == name }); i >= 0 {
		return suites[i]
	}
	return shell.Suite{}
}

// testless returns the Go packages of a commit that have no test files.
func testless(suites []shell.Suite, files []string) map[artifacts.FileID]bool {
	packages, ids := goPackages(files), map[artifacts.FileID]bool{}
	for _, file := range files {
		if strings.HasSuffix(file, "_test.go") {
			delete(packages, path.Dir(file))
		}
	}
	for _, suite := range suites {
		for folder := range packages {
			if suite.Runner == "go" {
				ids[artifacts.FileID{Suite: suite.Name, Path: folder}] = true
			}
		}
	}
	return ids
}

func (b *briefing) readBaseline(ctx context.Context) verdict.Baseline {
	baseline := verdict.Baseline{
		Files: map[artifacts.FileID]verdict.Measured{}, Full: map[string]bool{}, Listed: map[string][]string{}, WasSetUp: map[string]bool{},
		Passes: map[artifacts.FileID][]verdict.Measured{},
	}
	if b.header.Base == "" || b.header.Base == b.header.Commit {
		return baseline
	}
	for suite, recipe := range b.header.Recipes {
		results := b.o.Ledger.Results(b.header.Base, recipe)
		baseline.Full[suite] = results.Full
		for file, measured := range results.Files {
			baseline.Files[artifacts.FileID{Suite: suite, Path: file}] = verdict.Measured(measured)
		}
		for _, measured := range b.o.Ledger.Passes(b.header.Base, recipe) {
			id := artifacts.FileID{Suite: suite, Path: measured.Result.Path}
			baseline.Passes[id] = append(baseline.Passes[id], verdict.Measured(measured))
		}
		if listed, known := b.o.Ledger.Listing(b.header.Base, recipe); known {
			baseline.Listed[suite], baseline.WasSetUp[suite] = listed, true
		} else if results.Full {
			continue
		} else if listed, known := b.listBaseByGit(ctx, suiteNamed(b.o.Pool.Suites, suite)); known {
			baseline.Listed[suite] = listed
		}
	}
	return baseline
}

// listBaseByGit returns the base's files if git can tell them. Else a host has to.
func (b *briefing) listBaseByGit(ctx context.Context, suite shell.Suite) ([]string, bool) {
	adapter, err := runner.New(runner.Relocate(ctx, b.o.Pool.Repo, suite, b.header.Base))
	if err != nil || adapter.Traits().ListsOnHost {
		return nil, false
	}
	tree, err := b.o.Pool.Repo.Tree(ctx, b.header.Base)
	if err != nil || slices.ContainsFunc(tree.AbsentSubmodules(), tree.Hides) {
		return nil, false
	}
	listed, err := adapter.Listed(runner.Output{}, tree.Files())
	return listed, err == nil
}

// poolOptions are the caller's, with what the ledger remembers.
func (b *briefing) poolOptions() (pool.Options, error) {
	options := b.o.Pool
	options.Records, options.Overheads = b.o.Ledger.Hosts(), b.o.Ledger.Overheads()
	diff, err := b.diff()
	options.Timings = timings(b.files(), diff.Renamed, options.Suites)
	options.First = likelyToFail(b.files(), diff.Changed, options.Suites, time.Now())
	return options, err
}

func (b *briefing) brief(ctx context.Context) (brief verdict.Brief, err error) {
	brief = verdict.Brief{
		Cut: b.header.Commit, Base: b.header.Base, Now: time.Now(), Runners: map[string]string{},
		Known: b.o.Known, MaxForgiven: b.o.MaxForgiven, FailFast: b.o.FailFast,
		Baseline: b.baseline(), Flaked: map[verdict.TestID]bool{},
		PassedLast: map[artifacts.FileID]bool{}, Pollutions: pollutions(b.files(), b.o.Pool.Rules, b.header.Started),
		Apart: func(one, other string) bool { return keptApart(b.o.Pool.Rules, one, other) },
	}
	for _, suite := range b.o.Pool.Suites {
		brief.Suites, brief.Runners[suite.Name] = append(brief.Suites, suite.Name), suite.Runner
	}
	for _, record := range b.files() {
		if !record.Failing && record.Seconds > 0 {
			brief.PassedLast[record.FileID] = true
		}
		for _, flake := range record.Flakes {
			// What this very run learned must not change how its own evidence is read.
			if flake.Run != b.header.ID {
				brief.Flaked[verdict.TestID{FileID: record.FileID, Test: flake.Test}] = true
			}
		}
	}
	diff, err := b.diff()
	if brief.Changed, brief.Renamed = diff.Changed, diff.Renamed; err != nil {
		return brief, err
	}
	if brief.ExistsAtCut, err = b.atCut(); err != nil {
		return brief, err
	}
	tree, err := b.o.Pool.Repo.Tree(ctx, b.header.Commit)
	if err != nil {
		return brief, err
	}
	brief.Testless = testless(b.o.Pool.Suites, tree.Files())
	brief.Withheld = withheld(ctx, b.o, tree)
	brief.Lookalikes = func(suite string) []string {
		return runner.Lookalikes(suiteNamed(b.o.Pool.Suites, suite), tree.Files())
	}
	brief.ExistsAtBase, err = b.atBase()
	return brief, err
}
