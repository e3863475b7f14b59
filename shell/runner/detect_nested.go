package runner

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"shardgate/shell"
)

var (
	// showPiece is a folder whose projects are samples, or the data of tests. One such as email-templates or sample-tracker is a product.
	showPiece = regexp.MustCompile(`(?i)((^|[/_-])(examples|samples|demos|fixtures)|(^|/)[_-]*((example|sample|demo)([_-](app|site|project))?|fixture|template|playgrounds?|benchmarks?))_*(/|$)|` +
		`(^|/)templates/.|(^|/)(__)?tests?(__)?/`)
	// holdsOnlyTests is a folder whose tests import the code above it, whatever manifest it has.
	holdsOnlyTests = regexp.MustCompile(`(?i)(^|[/_-])(e2e|integration|functional|acceptance|testing|tests?|specs?)$`)
	pythonProject  = regexp.MustCompile(`^(pyproject\.toml|setup\.py|setup\.cfg|tox\.ini|\.?pytest\.(ini|toml))$`)
)

// isSample tells a test file that lies in a show piece, other than by lying in a folder for tests.
func isSample(file string) bool {
	return showPiece.MatchString(strings.ReplaceAll(strings.ToLower(file), "test", ""))
}

// DetectAll is Detect, with the suites of the projects in folders below, such as a web client beside
// a server. Those have their own Dir, and as Detected.Name what Detect calls them there.
func DetectAll(tree Tree, dir string) []shell.Suite {
	dir = path.Clean(dir)
	suites := Detect(tree, dir)
	top := newFolder(tree, dir, submodulesIn(tree, dir))
	python, rest := top.nestedPython()
	if at := slices.IndexFunc(suites, func(s shell.Suite) bool { return s.Runner == "pytest" }); at >= 0 && len(python) > 0 {
		// With Exclude, the listing would still import their conftest.py files.
		var ignored []string
		for _, inner := range python {
			ignored = append(ignored, "--ignore="+base{suite: suites[at]}.local(inner.Dir))
		}
		suites[at].Env = map[string]string{"PYTEST_ADDOPTS": shell.Quote(ignored...)}
		if !rest {
			suites = slices.Delete(suites, at, at+1)
		}
	}
	for i := range suites {
		suites[i].Detected.Name = suites[i].Name
	}
	for _, inner := range slices.Concat(python, top.nestedJS(suites)) {
		inner.Detected.Name = inner.Name
		inner.Name = freeName(cmp.Or(inner.Name, jsSuiteName(inner.Dir+" "+inner.Runner)), suites)
		suites = append(suites, inner)
	}
	return suites
}

// freeName is needed since texts that differ only in marks, or in letters beyond ASCII, get one name.
func freeName(name string, taken []shell.Suite) string {
	for slices.ContainsFunc(taken, func(s shell.Suite) bool { return strings.EqualFold(s.Label(), name) }) {
		name += "_"
	}
	return name
}

// homes are the folders below that hold a manifest, each before those inside it.
func (f folder) homes(isManifest func(name string) bool) (homes []string) {
	for _, file := range f.files {
		if home, name := path.Split(file); home != "" && isManifest(name) {
			homes = append(homes, path.Clean(home))
		}
	}
	slices.Sort(homes)
	return slices.Compact(homes)
}

// nestedPython has a suite for each Python project below a folder that is none itself: from above, its
// tests would lack their install and config, and fail at both commits. rest says that other tests remain.
func (f folder) nestedPython() (suites []shell.Suite, rest bool) {
	if f.namesPytest() || f.hasAny(pythonProject) || f.hasAny(requirements) {
		return nil, true
	}
	inside := map[string]*folder{}
	homes := f.homes(func(name string) bool { return pythonProject.MatchString(name) || name == "requirements.txt" })
	for _, home := range homes {
		if !showPiece.MatchString(home+"/") && !holdsOnlyTests.MatchString(home) {
			inside[home] = &folder{tree: f.tree, dir: path.Join(f.dir, home)}
		}
	}
	for _, file := range f.files {
		outermost := ""
		for home := path.Dir(file); home != "."; home = path.Dir(home) {
			if inside[home] != nil {
				outermost = home
			}
		}
		if inner := inside[outermost]; inner != nil {
			inner.files = append(inner.files, file[len(outermost)+1:])
		} else {
			rest = rest || pythonTestFile.MatchString(file) && !isSample(file)
		}
	}
	for _, home := range homes {
		if inner := inside[home]; inner != nil && inner.hasAny(pythonTestFile) {
			suites = append(suites, shell.Suite{Runner: "pytest", Dir: inner.dir, Deps: inner.pythonDeps()})
		}
	}
	return suites, rest
}

// nestedJS has the suites of the packages below that no workspace holds. One without a lockfile is
// left to a suite above it that has the same runner, unless a script up there enters it.
func (f folder) nestedJS(outer []shell.Suite) (suites []shell.Suite) {
	files := f.tree.Files()
	held, entered := map[string]bool{}, map[string]bool{}
	runners := map[reach]bool{}
	note := func(p jsProject, found []shell.Suite) {
		if len(p.memberPatterns()) > 0 {
			for _, member := range p.members() {
				held[member.dir] = true
			}
		}
		for _, dir := range p.entered() {
			entered[dir] = true
		}
		for _, r := range reaches(found) {
			runners[r] = true
		}
	}
	root, _ := readJSProject(f.tree, files, f.dir)
	note(root, outer)
	for _, home := range f.homes(func(name string) bool { return name == "package.json" }) {
		dir := path.Join(f.dir, home)
		if held[dir] || showPiece.MatchString(home) && !entered[dir] {
			continue
		}
		p, readable := readJSProject(f.tree, files, dir)
		if !readable || !entered[dir] && !p.startsRunner() && len(p.memberPatterns()) == 0 {
			continue
		}
		apart := entered[dir] || p.hasLockfile()
		found := slices.DeleteFunc(p.allSuites(), func(suite shell.Suite) bool {
			for above := dir; !apart && above != f.dir; {
				if above = path.Dir(above); runners[reach{suite.Runner, above}] {
					return true
				}
			}
			return p.surelyEmpty(suite)
		})
		note(p, found)
		suites = append(suites, found...)
	}
	return suites
}
