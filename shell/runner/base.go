package runner

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"shardgate/artifacts"
	"shardgate/shell"
)

// base is what every adapter embeds: its suite, and the rules for paths and listings.
type base struct {
	suite shell.Suite
	// usual is the command of a suite that names none.
	usual string
}

func (b base) Command() string { return cmp.Or(strings.TrimSpace(b.suite.Command), b.usual) }

// local makes a path in the repository relative to the suite's folder.
func (b base) local(file string) string {
	relative, err := filepath.Rel(cmp.Or(b.suite.Dir, "."), file)
	if err != nil {
		return file
	}
	return filepath.ToSlash(relative)
}

// arguments returns files as a runner takes them: "./" keeps a name from being read as an option or a filter.
func (b base) arguments(files []string) []string {
	words := make([]string, len(files))
	for i, file := range files {
		if words[i] = b.local(file); words[i] != "." {
			words[i] = "./" + words[i]
		}
	}
	return words
}

// listsOnHost is Traits.ListsOnHost for a runner whose unit is a file.
func (b base) listsOnHost() bool { return len(b.suite.Include) == 0 }

// listed is Listed for a runner whose unit is a file. parse reads the paths that "list" found.
func (b base) listed(out Output, tracked []string, parse func(Output) ([]string, error)) ([]string, error) {
	if !b.listsOnHost() {
		return b.selected(tracked)
	}
	return b.listedOnHost(out, parse)
}

// listedOnHost checks and filters the paths that parse reads. They are relative to the suite's
// folder, or absolute if the report "cwd" holds that folder's physical path.
func (b base) listedOnHost(out Output, parse func(Output) ([]string, error)) ([]string, error) {
	found, err := parse(out)
	if out.TimedOut || out.Exit != 0 {
		err = fmt.Errorf("%s %s", b.suite.Runner, ending(out))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot list the test files: %w\n%s\nhint: check that the suite's command works on that host; "+
			"only PATH comes from the login's profile, so set other variables in `env`", err, logEnd(out.Log))
	}
	cwd := strings.TrimSuffix(string(out.Reports["cwd"]), "\n")
	files := make([]string, len(found))
	for i, file := range found {
		if relative, err := filepath.Rel(cwd, file); err == nil && path.IsAbs(file) {
			file = relative
		}
		if files[i] = path.Join(b.suite.Dir, file); path.IsAbs(file) || !filepath.IsLocal(files[i]) {
			return nil, fmt.Errorf("%s lists %q, which is outside the repository\nhint: narrow the runner's own config, or set `include`", b.suite.Runner, found[i])
		}
	}
	return b.selected(files)
}

// selected applies the suite's patterns, and sorts.
func (b base) selected(files []string) ([]string, error) {
	kept := []string{}
	for _, file := range files {
		if matchesAny(b.suite.Exclude, file) || len(b.suite.Include) > 0 && !matchesAny(b.suite.Include, file) {
			continue
		}
		if strings.ContainsAny(file, "\n\r\x00") {
			return nil, fmt.Errorf("the test file %q has a line break in its name\nhint: rename it, or `exclude` it", file)
		}
		kept = append(kept, file)
	}
	slices.Sort(kept)
	return slices.Compact(kept), nil
}

func matchesAny(patterns []string, file string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, file) })
}

// listReport reads the report "list", in which each path ends in a NUL.
func listReport(out Output) ([]string, error) {
	list, written := out.Reports["list"]
	if !written {
		return nil, fmt.Errorf("the runner ended without a list; a script that starts it must pass its arguments on, as with \"$@\"")
	}
	return strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 }), nil
}

// logEnd is as much of a log's end, in whole lines, as leaves room in a message for a heading.
func logEnd(log []byte) string {
	const most = artifacts.MaxMessage - 512
	end := string(log[max(0, len(log)-most):])
	if _, whole, cut := strings.Cut(end, "\n"); cut && len(log) > most && strings.TrimSpace(whole) != "" {
		end = whole
	}
	return artifacts.Message(end)
}
