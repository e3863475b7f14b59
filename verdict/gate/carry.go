package gate

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
	"shardgate/pool"
	"shardgate/shell"
	"shardgate/verdict"
	"shardgate/verdict/affected"
)

// relatedPrefix starts the key of a listing that names only the tests related to some files.
const relatedPrefix = "related/"

func isRelatedListing(attempt artifacts.Attempt) bool {
	return strings.HasPrefix(attempt.Request, relatedPrefix)
}

// conditions names the settings that can change a result, and are in no recipe and no environment.
// They may come from outside the repository, where no diff shows a change.
func conditions(o pool.Options) string {
	paths := map[string]bool{}
	for _, host := range o.Hosts {
		paths[strings.Join(host.Path, ":")] = true
	}
	return shell.Digest(o.Rules, paths)
}

// conditions is empty, and so matches no later run's, if a reroute has added to the run under other
// rules or host settings than it began with.
func (c *controller) conditions() string {
	sameRules := c.run.Key == keyOf(c.run.Header, c.Pool.Rules, false) || c.run.Key == keyOf(c.run.Header, c.Pool.Rules, true)
	if !sameRules || !maps.Equal(c.amendments.Settings, hostSettings(c.Pool.Hosts)) {
		return ""
	}
	return conditions(c.Pool)
}

// nearestMeasured returns the commit with full results that differs least from the cut, if any.
func nearestMeasured(ctx context.Context, o Options, header ledger.Header) (nearest string) {
	const candidates = 8
	tried, least, now := 0, 0, conditions(o.Pool)
	for _, commit := range o.Ledger.Commits() {
		full := true
		for _, recipe := range header.Recipes {
			full = full && o.Ledger.HasFullResults(commit, recipe) && o.Ledger.Conditions(commit, recipe) == now
		}
		if !full {
			continue
		}
		// A commit that git has since pruned cannot be compared, and is passed over.
		diff, err := o.Pool.Repo.Diff(ctx, commit, header.Commit)
		if err == nil && (nearest == "" || len(diff.Changed) < least) {
			nearest, least = commit, len(diff.Changed)
		}
		if tried++; tried == candidates {
			break
		}
	}
	if nearest == "" {
		o.Say("measuring every file: --affected needs an earlier commit with full results in the ledger, under the same settings")
	}
	return nearest
}

// carry returns the passing results at header.CarriedFrom that no change since then can reach.
func carry(ctx context.Context, o Options, header ledger.Header, hosts *asker) (map[artifacts.FileID]verdict.Measured, artifacts.Carried, error) {
	from := artifacts.Carried{Commit: header.CarriedFrom}
	change, err := affected.Between(ctx, o.Pool.Repo, from.Commit, header.Commit)
	if err != nil {
		if ctx.Err() == nil {
			o.Say("--affected: measuring every file: " + err.Error())
		}
		return nil, from, ctx.Err()
	}
	change.Related = func(suite string, changed []string) ([]string, error) {
		answers, err := hosts.ask(ctx, []artifacts.Request{{
			Key: relatedPrefix + suite, Purpose: artifacts.PurposeList, Suite: suite, Commit: header.Commit, Files: changed,
		}})
		if err != nil {
			return nil, err
		}
		return answers[0].Listed, nil
	}
	results, files := map[string]ledger.Results{}, map[string][]string{}
	for suite, recipe := range header.Recipes {
		if results[suite] = o.Ledger.Results(from.Commit, recipe); results[suite].Full {
			from.Run, files[suite] = results[suite].Run, sortedKeys(results[suite].Files)
		}
	}
	safe, err := change.Unaffected(ctx, o.Pool.Suites, o.Pool.Rules, files)
	if err != nil {
		return nil, from, err
	}
	tree, err := o.Pool.Repo.Tree(ctx, header.Commit)
	if err != nil {
		return nil, from, err
	}
	onlyBuilt := testless(o.Pool.Suites, tree.Files())
	carried := map[artifacts.FileID]verdict.Measured{}
	for _, id := range safe.Files {
		if measured := results[id.Suite].Files[id.Path]; !measured.Result.Failing() && (verdict.HasPass(&measured.Result) || onlyBuilt[id]) {
			carried[id] = verdict.Measured(measured)
		}
	}
	for _, why := range safe.Doubts {
		o.Say("--affected: " + why)
	}
	if len(carried) > 0 {
		o.Say(fmt.Sprintf("carrying over %s from %s (run %s), which the %s since then cannot reach",
			count(len(carried), "passing file"), artifacts.ShortHash(from.Commit), from.Run, count(len(change.Paths), "changed file")))
	}
	return carried, from, nil
}
