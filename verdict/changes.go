package verdict

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"shardgate/artifacts"
)

// changes is git's account of the commits, in terms of the runners' units. A Go package changes
// and moves with its test files.
type changes struct {
	touched map[string]bool
	// folders maps a folder at the cut to the one that most of its moved test files came from.
	folders map[string]string
}

func newChanges(brief Brief) changes {
	c := changes{touched: map[string]bool{}, folders: map[string]string{}}
	touch := func(name string) {
		if c.touched[name] = true; isGoTest(name) {
			c.touched[path.Dir(name)] = true
		}
	}
	for _, name := range brief.Changed {
		touch(name)
	}
	votes := map[string]map[string]int{}
	for now, before := range brief.Renamed {
		touch(now)
		touch(before)
		if folder := path.Dir(now); isGoTest(now) && folder != path.Dir(before) {
			if votes[folder] == nil {
				votes[folder] = map[string]int{}
			}
			votes[folder][path.Dir(before)]++
		}
	}
	for folder, sources := range votes {
		c.folders[folder] = slices.MaxFunc(slices.Sorted(maps.Keys(sources)), func(a, b string) int {
			return cmp.Compare(sources[a], sources[b])
		})
	}
	return c
}

func isGoTest(name string) bool { return strings.HasSuffix(name, "_test.go") }

func exists(at func(artifacts.FileID) bool, id artifacts.FileID) bool { return at == nil || at(id) }

// atBase returns the path that a file had at the base, and whether it was a test file there.
func (j *Judge) atBase(id artifacts.FileID) (string, bool) {
	listed := j.suites[id.Suite].atBase
	has := func(name string) bool {
		if listed != nil {
			return listed[name]
		}
		return j.brief.Base != "" && exists(j.brief.ExistsAtBase, artifacts.FileID{Suite: id.Suite, Path: name})
	}
	if before, ok := j.brief.Renamed[id.Path]; ok {
		return before, has(before)
	}
	if before, ok := j.changes.folders[id.Path]; ok && !has(id.Path) {
		return before, has(before)
	}
	return id.Path, has(id.Path)
}

// basePaths is those of the files that the base has, under their names there.
func (j *Judge) basePaths(suite string, paths []string) []string {
	var found []string
	seen := map[string]bool{}
	for _, name := range paths {
		if before, ok := j.atBase(artifacts.FileID{Suite: suite, Path: name}); ok && !seen[before] {
			found, seen[before] = append(found, before), true
		}
	}
	return found
}
