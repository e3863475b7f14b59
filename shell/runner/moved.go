package runner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"shardgate/artifacts/source"
	"shardgate/shell"
)

// Relocate returns a detected suite with the folder that its project had at another commit, if it has moved since.
// Any other suite stays as it is: a written command or setup may name the folder, fail at the base for that, and
// so excuse a regression.
func Relocate(ctx context.Context, repo *source.Repo, suite shell.Suite, commit string) shell.Suite {
	if cut := suite.Detected.Commit; !suite.Detected.Setup || !suite.Detected.Install || suite.Dir == "." || cut == "" || cut == commit ||
		strings.Contains(fmt.Sprint(slices.Collect(maps.Values(suite.Env)), suite.SlotSetup), suite.Dir) {
		return suite
	}
	// A commit that cannot be read fails when it is prepared.
	tree, err := repo.Tree(ctx, commit)
	if err != nil || slices.ContainsFunc(tree.Files(), func(name string) bool { return strings.HasPrefix(name, suite.Dir+"/") }) {
		return suite
	}
	diff, err := repo.Diff(ctx, commit, suite.Detected.Commit)
	former := formerFolder(suite.Dir, diff.Renamed)
	if err != nil || former == "" || leavesTests(former, tree.Files(), diff.Changed) {
		return suite
	}
	follow := func(patterns []string) (followed []string) {
		for _, pattern := range patterns {
			if rest, inside := strings.CutPrefix(pattern, source.EscapeMeta(suite.Dir)+"/"); inside {
				pattern = path.Join(source.EscapeMeta(former), rest)
			}
			followed = append(followed, pattern)
		}
		return followed
	}
	suite.Include, suite.Exclude = follow(suite.Include), follow(suite.Exclude)
	suite.Dir = former
	return suite
}

// formerFolder is the one that most of the files in dir came from, with their places in it unchanged.
func formerFolder(dir string, renamed map[string]string) string {
	votes := map[string]int{}
	for now, before := range renamed {
		if rest, inside := strings.CutPrefix(now, dir+"/"); inside {
			if folder, kept := strings.CutSuffix("./"+before, "/"+rest); kept {
				votes[path.Clean(folder)]++
			}
		}
	}
	if len(votes) == 0 {
		return ""
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(votes)), func(a, b string) int { return cmp.Compare(votes[a], votes[b]) })
}

var mayBeTest = regexp.MustCompile(`(?i)(test|spec).*\.(py|[cm]?[jt]sx?|go)$|\.bats$`)

// leavesTests reports whether tests have stayed behind in a folder. They are another suite's, and
// would seem to have vanished from this one.
func leavesTests(folder string, files, changed []string) bool {
	moved := map[string]bool{}
	for _, name := range changed {
		moved[name] = true
	}
	return slices.ContainsFunc(files, func(name string) bool {
		rest, inside := strings.CutPrefix(name, folder+"/")
		return (inside || folder == ".") && !moved[name] && mayBeTest.MatchString(rest) && !othersFiles.MatchString(rest)
	})
}
