// Package report shows a verdict to people and to CI servers: as text, JUnit XML, Markdown and one
// HTML page. It decides nothing, and whatever came from a test or a host stays text in every format.
package report

import (
	"cmp"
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

// swept returns the newest result of each file in the cut's sweep, by suite and path. Where the
// cut has none, one that was carried over stands in.
func (r Run) swept() []sweptFile {
	commits := []string{r.Verdict.Commit}
	if carried := r.Verdict.Carried; carried != nil {
		commits = []string{carried.Commit, r.Verdict.Commit}
	}
	newest := map[artifacts.FileID]sweptFile{}
	for _, commit := range commits {
		for _, attempt := range r.Attempts {
			if attempt.Purpose != artifacts.PurposeSweep || attempt.Commit != commit {
				continue
			}
			for _, result := range attempt.Results {
				newest[artifacts.FileID{Suite: attempt.Suite, Path: result.Path}] = sweptFile{result, attempt.Suite, attempt.Host}
			}
		}
	}
	files := make([]sweptFile, 0, len(newest))
	for _, file := range newest {
		files = append(files, file)
	}
	slices.SortFunc(files, func(a, b sweptFile) int {
		return cmp.Or(cmp.Compare(a.Suite, b.Suite), cmp.Compare(a.Path, b.Path))
	})
	return files
}
