// Package report shows a verdict to people and to CI servers: as text, JUnit XML, Markdown and one
// HTML page. It decides nothing, and whatever came from a test or a host stays text in every format.
package report

import (
	"cmp"
	"maps"
	"slices"

	"shardgate/artifacts"
)

// Run is what the ledger holds of one run. A run that failed before its first test has only a Verdict.
type Run struct {
	Verdict artifacts.Verdict
	// Attempts are all that the verdict rests on, reused and carried ones too, oldest first.
	Attempts []artifacts.Attempt
	Events   []artifacts.Event
}

// sweptFile is a file's result in the cut's sweep.
type sweptFile struct {
	artifacts.FileResult
	Suite, Host string
}

// swept returns the newest result of each file in the cut's sweep, by suite and path.
func (r Run) swept() []sweptFile {
	newest := r.sweepAt(r.Verdict.Commit)
	if carried := r.Verdict.Carried; carried != nil {
		// The earlier sweep also has files that were deleted or changed since; only the shards tell.
		earlier := r.sweepAt(carried.Commit)
		for _, shard := range r.Verdict.Shards {
			for _, path := range shard.Files {
				id := artifacts.FileID{Suite: shard.Suite, Path: path}
				if file, measured := earlier[id]; measured && shard.Reused && newest[id].Path == "" {
					newest[id] = file
				}
			}
		}
	}
	return slices.SortedFunc(maps.Values(newest), func(a, b sweptFile) int {
		return cmp.Or(cmp.Compare(a.Suite, b.Suite), cmp.Compare(a.Path, b.Path))
	})
}

func (r Run) sweepAt(commit string) map[artifacts.FileID]sweptFile {
	newest := map[artifacts.FileID]sweptFile{}
	for _, attempt := range r.Attempts {
		if attempt.Purpose == artifacts.PurposeSweep && attempt.Commit == commit {
			for _, result := range attempt.Results {
				newest[artifacts.FileID{Suite: attempt.Suite, Path: result.Path}] = sweptFile{result, attempt.Suite, attempt.Host}
			}
		}
	}
	return newest
}
