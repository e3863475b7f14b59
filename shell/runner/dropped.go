package runner

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"shardgate/shell"
)

// reach is a detected runner and the folder in which it looks for tests.
type reach struct{ runner, home string }

var (
	usualJSTest = regexp.MustCompile(jsTestFile.String() + `|(^|/)(__tests__|test)/.*\.[cm]?[jt]sx?$`)
	usualTests  = map[string]*regexp.Regexp{
		"go": goTestFile, "pytest": pythonTestFile, "command": batsFile,
		"jest": usualJSTest, "vitest": usualJSTest, "node": usualJSTest, "bun": usualJSTest,
	}
	importsRunner = regexp.MustCompile(`["'](?:(node|bun):test|(vitest)|@(jest)/globals)["']`)
)

// Dropped returns a runner that is detected in dir at the base and not at the cut, and a test file
// that it leaves with none. Both are empty if there is no such file.
func Dropped(detect func(Tree, string) []shell.Suite, base, cut Tree, dir string) (runner, file string) {
	before, after := reaches(detect(base, dir)), reaches(detect(cut, dir))
	for _, gone := range before {
		if slices.Contains(after, gone) {
			continue
		}
		wasThere := map[string]bool{}
		for _, name := range base.Files() {
			wasThere[name] = true
		}
		for _, name := range cut.Files() {
			takes := func(other reach) bool {
				return other.covers(name) && (!slices.Contains(before, other) || other.had(name, gone, cut))
			}
			if wasThere[name] && gone.covers(name) && !othersFiles.MatchString(name) && !slices.ContainsFunc(after, takes) {
				return gone.runner, name
			}
		}
	}
	return "", ""
}

func reaches(suites []shell.Suite) (all []reach) {
	for _, suite := range suites {
		folder, _ := splitCd(suite.Command)
		all = append(all, reach{suite.Runner, path.Join(suite.Dir, folder)})
	}
	return all
}

func (r reach) covers(name string) bool {
	return (r.home == "." || strings.HasPrefix(name, r.home+"/")) && usualTests[r.runner].MatchString(name)
}

// had reports whether a file that two runners covered was this one's, and not the other's.
func (r reach) had(name string, other reach, tree Tree) bool {
	if r.home != other.home {
		return other.home == "." || strings.HasPrefix(r.home, other.home+"/")
	}
	content, _ := tree.Read(name)
	if match := importsRunner.FindStringSubmatch(string(content)); match != nil {
		return strings.Join(match[1:], "") == r.runner
	}
	// The others also offer their functions as globals.
	return r.runner != "node"
}

// Lookalikes are those of a commit's files, or for Go its packages, that a suite would run if it went by their names.
func Lookalikes(suite shell.Suite, tracked []string) (files []string) {
	own := reaches([]shell.Suite{suite})[0]
	for _, name := range tracked {
		// A folder for tests also holds their helpers.
		isHelper := usualTests[own.runner] == usualJSTest && !jsTestFile.MatchString(name)
		if !own.covers(name) || isHelper || othersFiles.MatchString(name) || isSample(name) {
			continue
		}
		if own.runner == "go" {
			name = path.Dir(name)
		}
		files = append(files, name)
	}
	// A name that cannot be selected could not have run at the base.
	files, _ = base{suite: suite}.selected(files)
	return files
}
