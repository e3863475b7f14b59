package runner

import (
	"bytes"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"shardgate/artifacts/source"
	"shardgate/shell"
)

// Detect returns a suite for each runner that the project in dir uses, the likeliest first.
func Detect(tree Tree, dir string) []shell.Suite {
	dir = path.Clean(dir)
	// A submodule's tests are those of another project, unless there are no others.
	submodules := submodulesIn(tree, dir)
	found := newFolder(tree, dir, submodules).detect()
	if len(found) == 0 && len(submodules) > 0 {
		return newFolder(tree, dir, nil).detect()
	}
	return found
}

func submodulesIn(tree Tree, dir string) []string {
	return slices.DeleteFunc(tree.Submodules(), func(folder string) bool { return dir != "." && !strings.HasPrefix(folder, dir+"/") })
}

// Redetect returns a suite as another commit has it, given what Detect finds in its folder there. Under
// the cut's test script, what that script has broken would fail at the base too, and be forgiven.
func Redetect(suite shell.Suite, detected []shell.Suite) shell.Suite {
	found := slices.DeleteFunc(slices.Clone(detected), func(other shell.Suite) bool { return other.Runner != suite.Runner })
	// The steps of a script are named by their places, which can change.
	at := slices.IndexFunc(found, func(other shell.Suite) bool { return other.Command == suite.Command })
	if at < 0 {
		at = slices.IndexFunc(found, func(other shell.Suite) bool { return other.Name == suite.Detected.Name })
	}
	if at < 0 || !suite.Detected.Command {
		return suite
	}
	suite.Command = found[at].Command
	if suite.Detected.Setup {
		suite.Setup = found[at].Setup
	}
	// A commit that declares no dependencies still needs its runner.
	if suite.Detected.Install && found[at].Deps.Install != "" {
		suite.Deps = found[at].Deps
	}
	return suite
}

func (f folder) detect() []shell.Suite {
	dir := f.dir
	var declared, inferred []shell.Suite
	if f.hasAny(goTestFile) && f.hasAny(goManifest) || f.has("go.mod") {
		if suites := f.withRaceDetector(shell.Suite{Runner: "go", Dir: dir}); f.has("go.mod") || f.has("go.work") {
			declared = append(declared, suites...)
		} else {
			inferred = append(inferred, suites...)
		}
	}
	if suite := (shell.Suite{Runner: "pytest", Dir: dir, Deps: f.pythonDeps()}); f.namesPytest() {
		declared = append(declared, suite)
	} else if f.hasAny(pythonTestFile) {
		inferred = append(inferred, suite)
	}
	found := slices.Concat(declared, detectJS(f.tree, dir), inferred)
	// Beside another runner, such files mostly test a built program, and need a setup that we cannot guess.
	if len(found) == 0 && f.hasAny(batsFile) {
		return []shell.Suite{f.batsSuite()}
	}
	return found
}

func (f folder) batsSuite() shell.Suite {
	suite := shell.Suite{
		Runner: "command", Dir: f.dir, Command: "bats --formatter junit {files} > {report}",
		Include: []string{path.Join(source.EscapeMeta(f.dir), "**/*.bats")},
	}
	for _, submodule := range f.without {
		suite.Exclude = append(suite.Exclude, source.EscapeMeta(submodule)+"/**")
	}
	return suite
}

var (
	goTestFile     = regexp.MustCompile(`_test\.go$`)
	batsFile       = regexp.MustCompile(`\.bats$`)
	goManifest     = regexp.MustCompile(`(^|/)go\.mod$`)
	pythonTestFile = regexp.MustCompile(`(^|/)test_[^/]*\.py$|_test\.py$`)
	// othersFiles are those that no runner looks at by itself.
	othersFiles  = regexp.MustCompile(`(^|/)(testdata|vendor|node_modules|third_party|\.[^/]+)/`)
	requirements = regexp.MustCompile(`^(requirements|((dev|tests?|testing)[-_]requirements)|requirements[-_/](base|dev|tests?|testing)|tests?/requirements)\.txt$`)
)

// folder is the part of a tree under dir, with paths relative to it.
type folder struct {
	tree  Tree
	dir   string
	files []string
	// without are the folders that were left out, relative to the repository.
	without []string
}

func newFolder(tree Tree, dir string, without []string) folder {
	f := folder{tree: tree, dir: dir, without: without}
	files := tree.Files()
	if dir != "." {
		// The mark after the slash ends the folder's part of the list.
		first, _ := slices.BinarySearch(files, dir+"/")
		end, _ := slices.BinarySearch(files, dir+"0")
		files = files[first:end]
	}
	for _, file := range files {
		if slices.ContainsFunc(without, func(folder string) bool { return strings.HasPrefix(file, folder+"/") }) {
			continue
		}
		if relative := strings.TrimPrefix(file, dir+"/"); !othersFiles.MatchString(relative) {
			f.files = append(f.files, relative)
		}
	}
	return f
}

func (f folder) has(name string) bool { return slices.Contains(f.files, name) }

func (f folder) hasAny(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(f.files, pattern.MatchString)
}

// read returns nothing for a file that is missing or cannot be read: it is then no evidence.
func (f folder) read(name string) []byte {
	if !f.has(name) {
		return nil
	}
	content, _ := f.tree.Read(path.Join(f.dir, name))
	return content
}

// The files that hold pytest's config: its own, and those that it shares with other tools.
var (
	pytestsOwnConfigs    = []string{"pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"}
	pytestsSharedConfigs = []string{"pyproject.toml", "tox.ini", "setup.cfg"}
)

func (f folder) namesPytest() bool {
	return slices.ContainsFunc(pytestsOwnConfigs, f.has) || f.has("conftest.py") ||
		slices.ContainsFunc(pytestsSharedConfigs, func(name string) bool { return bytes.Contains(f.read(name), []byte("pytest")) })
}

// pythonDeps installs into .venv, whatever environment is active.
func (f folder) pythonDeps() shell.Deps {
	deps := shell.Deps{Paths: []string{".venv"}}
	switch {
	case f.has("uv.lock"):
		deps.Install = "UV_PROJECT_ENVIRONMENT=.venv uv sync --frozen" + f.pytestOption("--group", "--extra")
		deps.Inputs = []string{"uv.lock", "pyproject.toml"}
	case f.has("poetry.lock"):
		deps.Install = "python3 -m venv .venv && . .venv/bin/activate && poetry install --no-interaction" + f.pytestOption("--with", "--extras")
		deps.Inputs = []string{"poetry.lock", "pyproject.toml"}
	case f.hasAny(requirements):
		deps.Install = "python3 -m venv .venv && .venv/bin/python -m pip install --quiet pytest"
		for _, file := range f.files {
			if requirements.MatchString(file) {
				deps.Install += " -r " + shell.Quote(file)
			}
		}
		deps.Inputs = []string{"*requirements*.txt", "requirements/*.txt", "test*/requirements.txt"}
		if f.has("setup.py") || bytes.Contains(f.read("pyproject.toml"), []byte("[build-system]")) {
			deps.Install += " -e ."
			deps.Inputs = append(deps.Inputs, "pyproject.toml", "setup.py", "setup.cfg")
		}
	default:
		return shell.Deps{}
	}
	return deps
}

// pytestOption is the installer's option for the dependency group, or else the extra, that holds pytest.
func (f folder) pytestOption(groupOption, extraOption string) string {
	var manifest struct {
		Groups  map[string][]any `toml:"dependency-groups"`
		Project struct {
			Extras map[string][]any `toml:"optional-dependencies"`
		}
		Tool struct {
			Poetry struct {
				Group  map[string]struct{ Dependencies map[string]any }
				Extras map[string][]any
			}
		}
	}
	if toml.Unmarshal(f.read("pyproject.toml"), &manifest) != nil {
		return ""
	}
	poetrys := map[string][]any{}
	for name, group := range manifest.Tool.Poetry.Group {
		for dependency := range group.Dependencies {
			poetrys[name] = append(poetrys[name], dependency)
		}
	}
	kinds := []map[string][]any{manifest.Groups, manifest.Project.Extras}
	if groupOption == "--with" {
		kinds = append(kinds, poetrys, manifest.Tool.Poetry.Extras)
	}
	for i, lists := range kinds {
		for _, name := range slices.Sorted(maps.Keys(lists)) {
			if slices.ContainsFunc(lists[name], func(entry any) bool { text, _ := entry.(string); return strings.HasPrefix(text, "pytest") }) {
				return " " + shell.Quote([]string{groupOption, extraOption}[i%2], name)
			}
		}
	}
	return ""
}
