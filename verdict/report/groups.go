package report

import (
	"cmp"
	"slices"

	"shardgate/artifacts"
)

// list is one of the verdict's lists, as people are told of it.
type list struct {
	Key, Title, Meaning string
	Blocks              bool
	// Explained lists are shown with their messages even where space is short.
	Explained bool
	Findings  []artifacts.Finding
}

// lists returns the lists that are not empty, the gravest first.
func lists(verdict artifacts.Verdict) []list {
	// With nothing else to blame for the lack of a verdict, there may be too many of these to forgive.
	unforgiven := verdict.Outcome == artifacts.OutcomeError && len(verdict.Unmeasured) == 0
	all := []list{
		{"introduced", "Introduced", "broken by this commit", true, true, verdict.Introduced},
		{"unmeasured", "Unmeasured", "no result that can be trusted", true, true, verdict.Unmeasured},
		{"flaky", "Flaky", "both passed and failed", false, false, verdict.Flaky},
		{"preexisting", "Preexisting", "failing at the base too", false, unforgiven, verdict.Preexisting},
		{"known", "Known", "listed as known failures", false, false, verdict.Known},
		{"fixed", "Fixed", "failed at the base, passing now", false, false, verdict.Fixed},
		{"removed", "Removed", "ran at the base, now absent or skipped", false, false, verdict.Removed},
	}
	return slices.DeleteFunc(all, func(l list) bool { return len(l.Findings) == 0 })
}

// group is one finding, or a crowd of them that have one cause.
type group []artifacts.Finding

// smallestCrowd keeps a few findings apart although their messages agree, as "assert False" often does.
const smallestCrowd = 4

type cause struct{ reason, why, message string }

func causeOf(finding artifacts.Finding) cause {
	return cause{reason(finding), finding.Why, finding.Message}
}

func groupByCause(findings []artifacts.Finding) []group {
	sizes := map[cause]int{}
	for _, finding := range findings {
		sizes[causeOf(finding)]++
	}
	var groups []group
	crowds := map[cause]int{}
	for _, finding := range findings {
		key := causeOf(finding)
		if index, seen := crowds[key]; seen {
			groups[index] = append(groups[index], finding)
			continue
		}
		if sizes[key] >= smallestCrowd {
			crowds[key] = len(groups)
		}
		groups = append(groups, group{finding})
	}
	return groups
}

// choose picks at most limit groups to explain, and returns the findings of the others. Every
// file's first group comes before any file's second, so that one file cannot crowd out the rest.
func choose(findings []artifacts.Finding, limit int) (chosen []group, others []artifacts.Finding) {
	groups := groupByCause(findings)
	turns, order := make([]int, len(groups)), make([]int, len(groups))
	seen := map[artifacts.FileID]int{}
	for i, g := range groups {
		file := artifacts.FileID{Suite: g[0].Suite, Path: g[0].File}
		turns[i], order[i] = seen[file], i
		seen[file]++
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(turns[a], turns[b]), cmp.Compare(len(groups[b]), len(groups[a])))
	})
	picked := make([]bool, len(groups))
	for _, i := range order[:min(limit, len(order))] {
		picked[i] = true
	}
	for i, g := range groups {
		if picked[i] {
			chosen = append(chosen, g)
		} else {
			others = append(others, g...)
		}
	}
	return chosen, others
}

func (g group) title(names namer) string {
	if len(g) == 1 {
		return names.name(g[0])
	}
	files := map[artifacts.FileID]bool{}
	for _, finding := range g {
		files[artifacts.FileID{Suite: finding.Suite, Path: finding.File}] = true
	}
	if len(files) == len(g) && !slices.ContainsFunc(g, func(f artifacts.Finding) bool { return f.Test != "" }) {
		return count(len(files), "file") + " alike"
	}
	return count(len(g), "test") + " alike in " + count(len(files), "file")
}

// suspects returns each commit that any of the findings lists, once.
func (g group) suspects() []artifacts.Commit {
	var commits []artifacts.Commit
	seen := map[string]bool{}
	for _, finding := range g {
		for _, commit := range finding.Commits {
			if !seen[commit.Hash] {
				seen[commit.Hash] = true
				commits = append(commits, commit)
			}
		}
	}
	return commits
}
