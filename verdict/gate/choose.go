package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
	"shardgate/pool"
	"shardgate/shell"
)

// choose settles the cut and the base, says them, and returns the header of a run that compares them.
// The suites of o become that run's.
func choose(ctx context.Context, o *Options) (ledger.Header, error) {
	header := ledger.Header{Scope: artifacts.Scope{Dirty: o.Dirty, OnlySuites: o.OnlySuites}}
	if o.Dirty && o.Commit != "" {
		return header, errors.New("--dirty gates the working tree, so it takes no COMMIT\nhint: leave out one of them")
	}
	var (
		work    errgroup.Group
		cutName string
	)
	work.Go(func() error { return refuseUncommitted(ctx, *o) })
	var err error
	if header.Commit, cutName, err = chooseCut(ctx, *o); err == nil {
		header.Base, header.BaseName, err = chooseBase(ctx, *o, header.Commit)
	}
	if refusal := work.Wait(); err == nil {
		err = refusal
	}
	if err == nil {
		o.Pool.Suites, err = against(ctx, o.Pool, header.Base)
	}
	if err == nil {
		err = vet(ctx, *o, header)
	}
	if err != nil {
		return header, err
	}
	header.Recipes = recipes(o.Pool.Suites)
	header.Key = keyOf(header, o.Pool.Rules, o.Affected)
	o.Say(describeChoice(*o, header, cutName) + hintAtBase(ctx, *o, header))
	return header, nil
}

func keyOf(header ledger.Header, rules []pool.Rule, affected bool) string {
	return shell.Digest(header.Commit, header.Base, header.Recipes, rules, affected)
}

func vet(ctx context.Context, o Options, header ledger.Header) error {
	if o.Vet == nil || header.Base == "" {
		return nil
	}
	base, err := o.Pool.Repo.Tree(ctx, header.Base)
	if err != nil {
		return err
	}
	cut, err := o.Pool.Repo.Tree(ctx, header.Commit)
	if err != nil {
		return err
	}
	return o.Vet(base, cut)
}

// against returns the suites with the unneeded submodules that only the base goes without as part of
// their recipes, so that what was measured there is not reused once the clone has them.
func against(ctx context.Context, o pool.Options, base string) ([]shell.Suite, error) {
	suites := slices.Clone(o.Suites)
	if base == "" {
		return suites, nil
	}
	tree, err := o.Repo.Tree(ctx, base)
	if err != nil {
		return nil, err
	}
	for _, folder := range tree.AbsentSubmodules() {
		for i, suite := range suites {
			if !tree.Hides(folder) && !slices.Contains(suite.EmptySubmodules, folder) {
				suites[i].EmptySubmodules = append(slices.Clone(suite.EmptySubmodules), base+":"+folder)
			}
		}
	}
	return suites, nil
}

func recipes(suites []shell.Suite) map[string]string {
	recipes := map[string]string{}
	for _, suite := range suites {
		recipes[suite.Name] = suite.Recipe()
	}
	return recipes
}

func refuseUncommitted(ctx context.Context, o Options) error {
	if o.Dirty || o.Commit != "" {
		return nil
	}
	paths, err := o.Pool.Repo.Uncommitted(ctx)
	if err != nil || len(paths) == 0 {
		return err
	}
	return fmt.Errorf("uncommitted changes in %s would not be tested\nhint: commit them, pass --dirty to gate the working tree, or name HEAD to gate the last commit", some(paths))
}

func chooseCut(ctx context.Context, o Options) (commit, name string, err error) {
	if o.Dirty {
		// Without an answer the snapshot fails too.
		if untracked, _ := o.Pool.Repo.Untracked(ctx); len(untracked) > 0 {
			o.Say(fmt.Sprintf("hosts get %s too: %.300s", count(len(untracked), "untracked file"), artifacts.PlainLine(strings.Join(untracked, ", "))))
		}
		commit, err = o.Pool.Repo.Snapshot(ctx)
		return commit, "the working tree", err
	}
	if name = o.Commit; name == "" {
		name = "HEAD"
	}
	commit, err = o.Pool.Repo.Resolve(ctx, name)
	return commit, name, err
}

func chooseBase(ctx context.Context, o Options, cut string) (commit, name string, err error) {
	if o.Base != "" {
		commit, err = o.Pool.Repo.Resolve(ctx, o.Base)
		return commit, o.Base, err
	}
	tag, err := o.Pool.Repo.LastRelease(ctx, cut, o.BaseMatch)
	return tag.Commit, tag.Name, err
}

func describeChoice(o Options, header ledger.Header, cutName string) string {
	line := "gating " + named(cutName, header.Commit)
	switch {
	case header.Base == header.Commit:
		return line + " against itself (" + header.BaseName + "), so no failure can count as introduced"
	case o.Base != "":
		return line + " against " + named(header.BaseName, header.Base)
	case header.Base != "":
		return line + " against " + named(header.BaseName, header.Base) + ", the last release"
	}
	wanted := "a release tag such as v1.2.3"
	if o.BaseMatch != "" {
		wanted = "a tag that matches " + o.BaseMatch
	}
	return line + " with no base: no earlier commit has " + wanted + ", so every test counts as new"
}

// hintAtBase says how to get a better base, where there is none or a later release may have been passed over.
func hintAtBase(ctx context.Context, o Options, header ledger.Header) string {
	if o.Base == "" && o.BaseMatch == "" {
		// Without an answer there is only one hint fewer.
		if tag, match, _ := o.Pool.Repo.NamedRelease(ctx, header.Commit, header.Base); tag != "" {
			return fmt.Sprintf("\nhint: if %s is the last release, put base_match = %q at the top of the config", artifacts.PlainLine(tag), match)
		}
	}
	switch {
	case header.Base != "":
		return ""
	case o.Pool.Repo.Shallow():
		return "\nhint: this clone is shallow and may hide the last release; run `git fetch --unshallow --tags`, or pass --base"
	}
	return "\nhint: pass --base, or set base_match if your releases are tagged otherwise"
}

func named(name, commit string) string {
	if strings.HasPrefix(commit, name) {
		return artifacts.ShortHash(commit)
	}
	return name + " (" + artifacts.ShortHash(commit) + ")"
}

// some names the first few of a list.
func some(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// SuitesOf returns the suites of a run from among the configured ones, which must not have changed.
func SuitesOf(ctx context.Context, run *ledger.Run, configured pool.Options) ([]shell.Suite, error) {
	suites, err := against(ctx, configured, run.Base)
	if err != nil {
		return nil, err
	}
	suites = slices.DeleteFunc(suites, func(suite shell.Suite) bool {
		return run.Recipes[suite.Name] != suite.Recipe()
	})
	for name := range run.Recipes {
		if !slices.ContainsFunc(suites, func(suite shell.Suite) bool { return suite.Name == name }) {
			return nil, fmt.Errorf("suite %q is not configured as it was in run %s, so new results could not stand beside that run's\nhint: restore its settings and the submodules that were checked out, or start a new run with `shardgate run`", name, run.ID)
		}
	}
	return suites, nil
}
