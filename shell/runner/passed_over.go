package runner

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"shardgate/shell"
)

// Undetected are tests that detection sees and makes no suite of. The other suites could pass without them.
type Undetected struct {
	// Tool runs them, and File is one of them, their folder or the manifest that starts the tool.
	Tool, File string
	// Suite is as much of a suite for them as can be told.
	Suite shell.Suite
}

// foreignTests tell the tools that have no adapter by a test file, and by a manifest beside or above it.
var foreignTests = []struct {
	tool           string
	test, manifest *regexp.Regexp
}{
	{"bats", batsFile, batsFile},
	{"cargo", regexp.MustCompile(`\.rs$`), regexp.MustCompile(`(^|/)Cargo\.toml$`)},
	{"junit", regexp.MustCompile(`(^|/)src/test/.*\.(java|kt|scala|groovy)$`), regexp.MustCompile(`(^|/)(pom\.xml|build\.(gradle(\.kts)?|sbt))$`)},
	{"ruby", regexp.MustCompile(`_(spec|test)\.rb$|(^|/)test_[^/]*\.rb$`), regexp.MustCompile(`(^|/)Gemfile$|\.gemspec$`)},
	{"phpunit", regexp.MustCompile(`Test\.php$`), regexp.MustCompile(`(^|/)composer\.json$`)},
	{"dotnet", regexp.MustCompile(`Tests?\.[cf]sproj$`), regexp.MustCompile(`\.[cf]sproj$`)},
	{"mix", regexp.MustCompile(`_test\.exs$`), regexp.MustCompile(`(^|/)mix\.exs$`)},
}

const foreignRunners = "mocha|ava|tap|tape|jasmine|karma|uvu|ng test"

var (
	rustTest = regexp.MustCompile(`(?m)^\s*#\[(\w+::)?(rs)?test\b`)
	// foreignStep is a step of a script that starts a runner without an adapter, and not one that only names it in an option.
	foreignStep = regexp.MustCompile(`(?:^|[\s/_'"]|\bts-)(` + foreignRunners +
		`|playwright test|cypress run|wtr|web-test-runner|qunit|borp|cucumber-js|deno test)(?:[\s'"]|\.js|$)`)
	checksOnly = regexp.MustCompile(`^\s*(npx )?(\w*lint|standard|semistandard|xo|tsc|echo)\b`)
	// standsApart is a step whose tests are detected by themselves, or that checks, compiles or tidies up around them.
	standsApart = regexp.MustCompile(`\b(go test|py\.?test|bats|tsd|tstyche|[\w-]*tsc|babel|swc|c?spell|check|coverage|clean(up)?|stop|teardown)\b`)
	// optionsOn is the end of a step, where such a word says nothing of the program: ./run-tests --coverage.
	optionsOn = regexp.MustCompile(` --.*`)
	// mereData is a folder of files that tests read, or the stub that Android's template leaves in every app.
	mereData = regexp.MustCompile(`(?i)(^|/)_*(tests?|spec)_*[/_-](data|resources|assets|corpus)/|/ExampleUnitTest\.\w+$`)
)

// ProjectsLeftOut finds those below dir that have none of the detected suites.
func ProjectsLeftOut(tree Tree, dir string, detected []shell.Suite) (found []Undetected) {
	for _, inner := range DetectAll(tree, dir) {
		if !slices.ContainsFunc(detected, func(s shell.Suite) bool { return s.Dir == inner.Dir }) {
			found = append(found, Undetected{inner.Runner, inner.Dir, inner})
		}
	}
	return found
}

// PassedOver finds the tests in dir that none of the detected suites would run, once for each tool.
func PassedOver(tree Tree, dir string, detected []shell.Suite) (found []Undetected) {
	dir = path.Clean(dir)
	f := newFolder(tree, dir, submodulesIn(tree, dir))
	note := func(tool, file string) {
		if !slices.ContainsFunc(found, func(other Undetected) bool { return other.Tool == tool }) {
			suite := shell.Suite{Runner: "command", Dir: dir}
			if tool == "bats" {
				suite = f.batsSuite()
			}
			suite.Name = jsSuiteName(fmt.Sprintf("%.40s", tool))
			found = append(found, Undetected{tool, path.Join(dir, file), suite})
		}
	}
	for _, kind := range foreignTests {
		runs := kind.tool == "bats" && slices.ContainsFunc(detected, func(s shell.Suite) bool { return s.Runner == "command" })
		homes := f.foldersWith(kind.manifest)
		if runs || len(homes) == 0 {
			continue
		}
		if at := slices.IndexFunc(f.files, func(file string) bool {
			return kind.test.MatchString(file) && isProjectsTest(file, homes) && (kind.tool != "cargo" || rustTest.Match(f.read(file)))
		}); at >= 0 {
			note(kind.tool, f.files[at])
		}
	}
	files := slices.Sorted(slices.Values(tree.Files()))
	root, _ := readJSProject(tree, files, dir)
	called := append(callsInOtherPackages(stepsOf(root.Scripts, "test")), "test")
	for _, home := range append([]string{"."}, f.homes(func(name string) bool { return name == "package.json" })...) {
		if showPiece.MatchString(home) {
			continue
		}
		p, _ := readJSProject(tree, files, path.Join(dir, home))
		calls := called
		if home == "." {
			calls = []string{"test"}
		}
		for _, step := range slices.Concat(stepsOf(p.Scripts, calls...)...) {
			if match := foreignStep.FindStringSubmatch(step); match != nil && mayStartOthers(step) {
				note(match[1], path.Join(home, "package.json"))
			}
		}
		if step := p.opaqueStep(); step != "" && len(found) == 0 {
			note(step, path.Join(home, "package.json"))
		}
	}
	return found
}

// opaqueStep is a step of the test script that looks as if it starts tests, and that no suite stands for.
func (p jsProject) opaqueStep() string {
	steps, _ := p.steps()
	for _, step := range steps {
		if !step.hasRunner() && step.ofMembers == nil && !standsApart.MatchString(optionsOn.ReplaceAllString(step.command, "")) &&
			(p.startsRunner() || p.configuredRunner(p.manager()) == "") {
			return step.command
		}
	}
	return ""
}

func (f folder) foldersWith(manifest *regexp.Regexp) map[string]bool {
	folders := map[string]bool{}
	for _, file := range f.files {
		if manifest.MatchString(file) {
			folders[path.Dir(file)] = true
		}
	}
	return folders
}

// isProjectsTest reports whether a file lies in one of those folders, and is neither a sample nor data.
func isProjectsTest(file string, homes map[string]bool) bool {
	// What follows is a package's name, such as com.example.demo.
	project, _, _ := strings.Cut("/"+file, "/src/test/")
	if isSample(project) || mereData.MatchString(file) {
		return false
	}
	for home := file; home != "."; {
		if home = path.Dir(home); homes[home] {
			return true
		}
	}
	return false
}

// mayStartOthers is false for a linter or a runner of ours, to which a word is only a folder or a value.
func mayStartOthers(step string) bool {
	return !checksOnly.MatchString(step) && directCall(strings.Fields(step)) == nil
}

// stepsOf lists, script by script, the steps of those that are called and of every script that one of them calls.
func stepsOf(scripts map[string]string, calls ...string) (steps [][]string) {
	names, reached := slices.Sorted(maps.Keys(scripts)), map[string]bool{}
	for calls = slices.Clone(calls); len(calls) > 0; calls = calls[1:] {
		for _, name := range names {
			if reached[name] || !callsScript(calls[0], name) {
				continue
			}
			reached[name] = true
			own := stepEnd.Split(strings.Join([]string{scripts["pre"+name], scripts[name], scripts["post"+name]}, ";"), -1)
			steps = append(steps, own)
			for _, step := range own {
				calls = append(calls, possibleCalls(step)...)
			}
		}
	}
	return steps
}

// callsInOtherPackages are the words that may name a script of a member, or of a folder that a script enters.
func callsInOtherPackages(scripts [][]string) (calls []string) {
	for _, steps := range scripts {
		entered := false
		for _, step := range steps {
			step = strings.Trim(step, " ()")
			entered = entered || strings.HasPrefix(step, "cd ")
			if entered || forMembers.MatchString(step) || entersPackage.MatchString(step) {
				calls = append(calls, possibleCalls(step)...)
			}
		}
	}
	return calls
}

func possibleCalls(step string) (calls []string) {
	if mayStartOthers(step) {
		for _, word := range strings.Fields(step) {
			calls = append(calls, strings.TrimPrefix(strings.Trim(word, `'"()`), "npm:"))
		}
	}
	return calls
}

// callsScript reports whether a word is the script's name, a glob for it, or an expression as pnpm takes it.
func callsScript(word, name string) bool {
	if len(word) > 2 && word[0] == '/' && word[len(word)-1] == '/' {
		fits, _ := regexp.MatchString(word[1:len(word)-1], name)
		return fits
	}
	fits, _ := path.Match(word, name)
	return fits && word != "" && word[0] != '*'
}
