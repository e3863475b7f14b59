// Package affected works out which test files a change cannot reach, so that their earlier results
// can stand. It errs one way only: what it cannot place reaches everything.
package affected

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"shardgate/artifacts"
	"shardgate/artifacts/source"
	"shardgate/pool"
	"shardgate/shell"
	"shardgate/shell/runner"
)

// Change is how the cut differs from an earlier commit.
type Change struct {
	// Paths were added, edited or removed.
	Paths []string
	// Related asks a suite's runner for the test files that import any of the changed files. It
	// returns nil unless each of them is imported by some test.
	Related func(suite string, changed []string) ([]string, error)

	cut *source.Tree
	// linked are the paths that the cut's symbolic links lead to.
	linked []string
}

// Between compares two commits.
func Between(ctx context.Context, repo *source.Repo, earlier, cut string) (*Change, error) {
	diff, err := repo.Diff(ctx, earlier, cut)
	if err != nil {
		return nil, err
	}
	change := &Change{Paths: diff.Changed}
	if change.cut, err = repo.Tree(ctx, cut); err != nil {
		return nil, err
	}
	entries, err := repo.Git(ctx, "ls-tree", "-r", "-z", "--full-tree", cut)
	if err != nil {
		return nil, err
	}
	var links []string
	for entry := range strings.SplitSeq(entries, "\x00") {
		if info, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(info, "120000 ") {
			links = append(links, name)
		}
	}
	return change, change.cut.Each(ctx, links, func(name string, target []byte) {
		change.linked = append(change.linked, path.Join(path.Dir(name), string(target)))
	})
}

// Safe is what a change cannot reach.
type Safe struct {
	Files []artifacts.FileID
	// Doubts say why all of a suite, or all of the run, has to be measured.
	Doubts []string
}

// reach is what a runner's import graph says of a change.
type reach struct {
	// placed are the changed paths whose effect it knows, and files the tests that they affect.
	placed, files map[string]bool
	// blind says why there is no graph.
	blind string
}

// Unaffected picks, of each suite's files, those that the change cannot reach.
//
// A file with a rule's inputs is safe if none of them changed. Any other is safe if its runner's
// graph places every change, and none leads to it: a rule's inputs do not say that nothing else needs
// them. A change that no graph or rule can place leaves nothing safe.
func (c *Change) Unaffected(ctx context.Context, suites []shell.Suite, rules []pool.Rule, files map[string][]string) (Safe, error) {
	var safe Safe
	placed := map[string]bool{}
	for _, suite := range suites {
		declared := c.declared(rules, files[suite.Name])
		graph, err := c.reach(ctx, suite)
		if err != nil {
			return Safe{}, err
		}
		doubt := graph.blind
		for _, changed := range c.Paths {
			placed[changed] = placed[changed] || declared.placed[changed] || graph.placed[changed]
			if !graph.placed[changed] && doubt == "" {
				doubt = "what " + changed + " reaches there cannot be told"
			}
		}
		if changed, found := firstMatch(c.Paths, within(suite.Dir, suite.Deps.Inputs)); found {
			safe.Doubts = append(safe.Doubts, fmt.Sprintf("measuring all of suite %q: its dependencies changed with %s", suite.Name, changed))
			continue
		}
		doubted := false
		for _, file := range files[suite.Name] {
			hit, hasInputs := declared.files[file]
			switch {
			case hit || graph.files[file]:
			case hasInputs || doubt == "" || len(c.Paths) == 0:
				safe.Files = append(safe.Files, artifacts.FileID{Suite: suite.Name, Path: file})
			default:
				doubted = true
			}
		}
		if doubted {
			safe.Doubts = append(safe.Doubts, fmt.Sprintf("measuring every file of suite %q that has no rule with inputs: %s", suite.Name, doubt))
		}
	}
	for _, changed := range c.Paths {
		if !placed[changed] || slices.ContainsFunc(c.linked, func(target string) bool { return under(changed, target) }) {
			return Safe{Doubts: []string{"measuring every file: what " + changed + " reaches cannot be told"}}, nil
		}
	}
	return safe, nil
}

// declared is the reach by rules. Its files has an entry for each file that has inputs.
func (c *Change) declared(rules []pool.Rule, files []string) reach {
	r := reach{placed: map[string]bool{}, files: map[string]bool{}}
	changed := map[string]bool{}
	for _, path := range c.Paths {
		changed[path] = true
	}
	for _, rule := range rules {
		if len(rule.Inputs) == 0 {
			continue
		}
		patterns := within(".", rule.Inputs)
		_, hit := firstMatch(c.Paths, patterns)
		applies := false
		for _, file := range files {
			if rule.Matches(file) {
				applies, r.files[file] = true, r.files[file] || hit || changed[file]
				r.placed[file] = true
			}
		}
		for _, path := range c.Paths {
			if _, isInput := firstMatch([]string{path}, patterns); applies && isInput {
				r.placed[path] = true
			}
		}
	}
	return r
}

func (c *Change) reach(ctx context.Context, suite shell.Suite) (reach, error) {
	if len(c.Paths) == 0 {
		return reach{}, nil
	}
	adapter, err := runner.New(suite)
	var r reach
	switch {
	case err != nil:
	case suite.Runner == "go":
		r, err = c.reachInGo(ctx)
	case adapter.Traits().Relates:
		r, err = c.reachByRunner(suite)
	default:
		r.blind = "its runner has no import graph"
	}
	if r.blind == "" && suite.Setup+suite.SlotSetup != "" {
		r.blind = "its setup can build anything from any file"
	}
	return r, err
}

var (
	script = regexp.MustCompile(`\.([cm]?[jt]sx?|vue|svelte)$`)
	// A config and a manual mock act without being imported, even if some test imports them too.
	implicit = regexp.MustCompile(`(^|/)(__mocks__/|\.[^/]*$|[^/]*\.(config|workspace)\.[^/]*$)`)
)

func (c *Change) reachByRunner(suite shell.Suite) (reach, error) {
	r := reach{placed: map[string]bool{}, files: map[string]bool{}}
	scripts := slices.DeleteFunc(slices.Clone(c.Paths), func(path string) bool {
		return !script.MatchString(path) || implicit.MatchString(path)
	})
	if len(scripts) == 0 {
		return r, nil
	}
	related, err := c.Related(suite.Name, scripts)
	if related == nil {
		return reach{blind: "its runner finds no test that imports one of the changed files"}, err
	}
	for _, file := range related {
		r.files[file] = true
	}
	for _, path := range scripts {
		r.placed[path] = true
	}
	return r, err
}

// within makes patterns relative to the repository, and lets one that names a folder match all in it.
func within(dir string, patterns []string) (full []string) {
	for _, pattern := range patterns {
		pattern = path.Join(source.EscapeMeta(dir), pattern)
		full = append(full, pattern, path.Join(pattern, "**"))
	}
	return full
}

func firstMatch(paths, patterns []string) (string, bool) {
	for _, path := range paths {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, path) }) {
			return path, true
		}
	}
	return "", false
}

// under reports whether name is dir or lies in it.
func under(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}
