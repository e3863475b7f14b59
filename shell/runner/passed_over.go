package runner

import (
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

// foreignTests tell the tools that have no adapter by a test file, and by a manifest anywhere in the folder.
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
)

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
			suite.Name = jsSuiteName(tool)
			found = append(found, Undetected{tool, path.Join(dir, file), suite})
		}
	}
	// A suite that is written down is detected in its own folder alone.
	for _, inner := range DetectAll(tree, dir) {
		if !slices.ContainsFunc(detected, func(s shell.Suite) bool { return s.Dir == inner.Dir }) {
			found = append(found, Undetected{inner.Runner, inner.Dir, inner})
		}
	}
	for _, kind := range foreignTests {
		runs := kind.tool == "bats" && slices.ContainsFunc(detected, func(s shell.Suite) bool { return s.Runner == "command" })
		if runs || !f.hasAny(kind.manifest) {
			continue
		}
		if at := slices.IndexFunc(f.files, func(file string) bool {
			return kind.test.MatchString(file) && !isSample(file) && (kind.tool != "cargo" || rustTest.Match(f.read(file)))
		}); at >= 0 {
			note(kind.tool, f.files[at])
		}
	}
	for _, home := range append([]string{"."}, f.homes(func(name string) bool { return name == "package.json" })...) {
		if showPiece.MatchString(home) {
			continue
		}
		p, _ := readJSProject(tree, nil, path.Join(dir, home))
		for _, step := range stepsOfTest(p.Scripts) {
			if match := foreignStep.FindStringSubmatch(step); match != nil && !checksOnly.MatchString(step) && directCall(strings.Fields(step)) == nil {
				note(match[1], path.Join(home, "package.json"))
			}
		}
	}
	return found
}

// stepsOfTest are those of the test script, and of every script that one of them names.
func stepsOfTest(scripts map[string]string) (steps []string) {
	names := slices.Sorted(maps.Keys(scripts))
	reached := []string{"test"}
	for i := 0; i < len(reached); i++ {
		script := strings.Join([]string{scripts["pre"+reached[i]], scripts[reached[i]], scripts["post"+reached[i]]}, ";")
		steps = append(steps, stepEnd.Split(script, -1)...)
		for _, word := range strings.Fields(stepEnd.ReplaceAllString(script, " ")) {
			pattern := strings.TrimPrefix(strings.Trim(word, `'"()`), "npm:")
			for _, name := range names {
				if fits, _ := path.Match(pattern, name); fits && pattern[0] != '*' && !slices.Contains(reached, name) {
					reached = append(reached, name)
				}
			}
		}
	}
	return steps
}
