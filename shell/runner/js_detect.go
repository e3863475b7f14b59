package runner

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"shardgate/shell"
)

// manifest is what detection reads of a package.json.
type manifest struct {
	Name             string                             `json:"name"`
	Scripts          map[string]string                  `json:"scripts"`
	Dependencies     map[string]string                  `json:"dependencies"`
	DevDependencies  map[string]string                  `json:"devDependencies"`
	PeerDependencies map[string]string                  `json:"peerDependencies"`
	DependenciesMeta map[string]struct{ Injected bool } `json:"dependenciesMeta"`
	PackageManager   string                             `json:"packageManager"`
	Jest             json.RawMessage                    `json:"jest"`
	Workspaces       json.RawMessage                    `json:"workspaces"`
}

// jsProject is a folder with a package.json.
type jsProject struct {
	manifest
	tree Tree
	dir  string
	// files is the tree's, sorted.
	files []string
	// entry is what its workspace's root runs in it, if that is known. Otherwise that is its test script.
	entry string
	// members is readMembers, which each of them may ask for.
	members func() []jsProject
}

// detectJS returns the suites of the package in dir. A workspace whose root calls its members'
// scripts gets one for each member, run from the root, since they share one install.
func detectJS(tree Tree, dir string) []shell.Suite {
	root, found := readJSProject(tree, tree.Files(), dir)
	if !found {
		return nil
	}
	return root.allSuites()
}

func (p jsProject) allSuites() []shell.Suite {
	manager := p.manager()
	suites := p.suites(manager)
	if manager.workspace && (len(suites) == 0 || p.alsoTestsMembers() || p.leavesTestsToMembers()) {
		suites = append(suites, p.workspaceSuites(manager)...)
	}
	for i := range suites {
		suites[i].Dir, suites[i].Deps = p.dir, manager.deps
		suites[i].Setup = inTurn(manager.run(manager.repeated), suites[i].Setup)
	}
	return suites
}

func readJSProject(tree Tree, files []string, dir string) (jsProject, bool) {
	project := jsProject{tree: tree, dir: dir, files: files}
	text, err := tree.Read(path.Join(dir, "package.json"))
	found := err == nil && json.Unmarshal(withoutMark(text), &project.manifest) == nil
	project.members = sync.OnceValue(project.readMembers)
	return project, found
}

func withoutMark(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\uFEFF")) }

// CheckManifest fails if dir has a package.json that is no JSON. Detection would leave its tests
// out, and the project's other suites could pass without them.
func CheckManifest(tree Tree, dir string) error {
	name := path.Join(dir, "package.json")
	if text, err := tree.Read(name); err == nil {
		if err := json.Unmarshal(withoutMark(text), new(any)); err != nil {
			return fmt.Errorf("%s is not valid JSON, so its tests cannot be detected: %w", name, err)
		}
	}
	return nil
}

func (p jsProject) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, found := slices.BinarySearch(p.files, path.Join(p.dir, name))
		return found
	})
}

// read returns nothing for a file that is missing or cannot be read: it is then no evidence.
func (p jsProject) read(name string) []byte {
	content, _ := p.tree.Read(path.Join(p.dir, name))
	return content
}

func (p jsProject) relative(name string) string {
	return base{suite: shell.Suite{Dir: p.dir}}.local(name)
}

func (p jsProject) hasConfig(stem string) bool {
	return p.has(stem+".js", stem+".cjs", stem+".mjs", stem+".ts", stem+".cts", stem+".mts", stem+".json")
}

func (p jsProject) needs(name string) bool {
	return p.Dependencies[name] != "" || p.DevDependencies[name] != "" || p.PeerDependencies[name] != ""
}

func (p jsProject) withEntry(entry string) jsProject {
	p.entry = entry
	return p
}

// steps is jsCalls for all that testing the package runs.
func (p jsProject) steps() (calls []jsCall, builds []string) {
	if p.entry != "" {
		return inlineCalls(p.Scripts, p.entry)
	}
	return jsCalls(p.Scripts, "test", "")
}

// calls are the test script's runners, but for those in another package, which has an install of its own.
func (p jsProject) calls() (calls []jsCall, builds []string) {
	calls, builds = p.steps()
	return slices.DeleteFunc(calls, func(call jsCall) bool {
		return !call.hasRunner() || call.folder != "." && p.has(path.Join(call.folder, "package.json"))
	}), builds
}

func (p jsProject) startsRunner() bool {
	calls, _ := p.calls()
	return len(calls) > 0
}

// entered are the folders in which the package's test scripts start something.
func (p jsProject) entered() (folders []string) {
	for name, script := range p.Scripts {
		for _, match := range entersPackage.FindAllStringSubmatch(script, -1) {
			if strings.Contains(name, "test") {
				folders = append(folders, path.Join(p.dir, strings.Trim(match[1], `'"`)))
			}
		}
	}
	return folders
}

// suites takes the runners that the test script starts or, failing that, the one that is set up here.
func (p jsProject) suites(manager jsManager) []shell.Suite {
	calls, builds := p.calls()
	if len(calls) == 0 {
		runner := p.configuredRunner(manager)
		if runner == "" {
			return nil
		}
		calls = p.unnamedCalls(runner, builds)
	}
	suites := make([]shell.Suite, len(calls))
	for i, call := range calls {
		command := call.command
		if manager.exec != "" {
			command = localTool.ReplaceAllString(command, "${1}"+manager.exec+" $2")
		}
		call.command = command
		command = inFolder(call.folder, call.line())
		suites[i] = shell.Suite{Runner: call.runner, Setup: manager.run(call.builds)}
		if command != jsUsual[call.runner] {
			suites[i].Command = command
		}
		if len(calls) > 1 {
			suites[i].Name = jsSuiteName(fmt.Sprint(p.dir, " ", call.runner, " ", i+1))
		}
	}
	return suites
}

// unnamedCalls start a runner that the test script does not name. Run past a tool such as craco, or
// a script of the project's own, the tests would lack what that gives them. Either gets our options.
func (p jsProject) unnamedCalls(runner string, builds []string) (calls []jsCall) {
	steps, _ := p.steps()
	for _, call := range steps {
		if call.startsTests() && !call.hasRunner() && call.folder == "." && (runner == "jest" || runner == "vitest") {
			call.runner = runner
			calls = append(calls, call)
		}
	}
	if calls == nil {
		return []jsCall{{runner: runner, command: jsUsual[runner], builds: builds}}
	}
	return calls
}

// isAnothers tells a file of a package below that gets a suite of its own. scripted remembers folders.
func (p jsProject) isAnothers(file string, scripted map[string]bool) bool {
	for dir := path.Dir(file); dir != p.dir; dir = path.Dir(dir) {
		if _, known := scripted[dir]; !known && p.has(path.Join(p.relative(dir), "package.json")) {
			inner, _ := readJSProject(p.tree, p.files, dir)
			apart := inner.hasLockfile() || isMember(p.memberPatterns(), p.relative(dir))
			scripted[dir] = apart && inner.startsRunner() || slices.Contains(p.entered(), dir)
		}
		if scripted[dir] {
			return true
		}
	}
	return false
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9]+`)

func jsSuiteName(text string) string { return strings.Trim(notInName.ReplaceAllString(text, "-"), "-") }

var jsTestFile = regexp.MustCompile(`[._](test|spec)\.[cm]?[jt]sx?$`)

func (p jsProject) configuredRunner(manager jsManager) string {
	steps, _ := p.steps()
	switch {
	case p.hasConfig("vitest.workspace"):
		return "vitest"
	case manager.workspace && slices.ContainsFunc(steps, func(step jsCall) bool { return step.role == membersStep }):
		return ""
	case p.hasConfig("vitest.config"):
		return "vitest"
	case p.hasConfig("jest.config") || p.Jest != nil:
		return "jest"
	case slices.ContainsFunc(steps, func(step jsCall) bool { return step.foreignRunner() != "" }):
		return ""
	}
	scripted := map[string]bool{}
	at := slices.IndexFunc(p.files, func(file string) bool {
		return (p.dir == "." || strings.HasPrefix(file, p.dir+"/")) && jsTestFile.MatchString(file) && !p.isAnothers(file, scripted)
	})
	if at < 0 {
		return ""
	}
	sample := p.read(p.relative(p.files[at]))
	for _, runner := range []string{"bun", "node"} {
		if bytes.Contains(sample, []byte(runner+":test")) {
			return runner
		}
	}
	for _, runner := range []string{"vitest", "jest"} {
		if p.needs(runner) {
			return runner
		}
	}
	if manager.name == "bun" && !manager.workspace {
		return "bun"
	}
	return ""
}
