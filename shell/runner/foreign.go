package runner

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// foreignTool has no adapter. It is told by a test file with a manifest beside or above it.
type foreignTool struct {
	name string
	// tests and manifests are globs for the end of a path, each with a plain extension.
	tests, manifests string
	// content is what the test file must hold, where its name says too little.
	content *regexp.Regexp
}

var foreignTools = []foreignTool{
	{"bats", "*.bats", "*.bats", nil},
	{"cargo", "*.rs", "Cargo.toml", regexp.MustCompile(`(?m)^\s*#\[(\w+::)?(rs)?test\b`)},
	{"junit", "src/test/**/*.java src/test/**/*.kt src/test/**/*.scala src/test/**/*.groovy", "pom.xml build.gradle build.gradle.kts build.sbt", nil},
	{"ruby", "*_{spec,test}.rb test_*.rb", "Gemfile *.gemspec", nil},
	{"phpunit", "*Test.php", "composer.json", nil},
	{"dotnet", "*Test{,s}.csproj *Test{,s}.fsproj", "*.csproj *.fsproj", nil},
	{"mix", "*_test.exs", "mix.exs", nil},
	{"ctest", "CMakeLists.txt", "CMakeLists.txt", regexp.MustCompile(`(?im)^\s*(add_test|\w+_discover_tests|gtest_add_tests)\s*\(`)},
	{"meson", "meson.build", "meson.build", regexp.MustCompile(`(?m)^\s*test\(`)},
	{"swift", "*Tests.swift", "Package.swift", nil},
	{"dart", "*_test.dart", "pubspec.yaml", nil},
	{"deno", "*[._]test.ts *[._]test.js", "deno.json deno.jsonc", regexp.MustCompile(`\bDeno\.test\b`)},
	{"prove", "t/**/*.t", "*.PL cpanfile dist.ini", nil},
	{"zig", "*.zig", "build.zig", regexp.MustCompile(`(?m)^test ["{\w]`)},
	{"cabal", "*.cabal", "*.cabal", regexp.MustCompile(`(?im)^test-suite `)},
	{"busted", "*_spec.lua", "*.rockspec .busted", nil},
	{"testthat", "testthat/test*.R", "DESCRIPTION", nil},
	{"rebar", "*_{tests,SUITE}.erl", "rebar.config", nil},
	{"julia", "test/runtests.jl", "Project.toml", nil},
	{"clojure", "*_test.clj *_test.cljc", "project.clj deps.edn", nil},
	{"terraform", "*.tftest.hcl", "*.tf", nil},
	{"shellspec", "*_spec.sh", ".shellspec", nil},
	{"shell", "test{,s}/**/{test_*,*_test,*.test}.sh", "*.sh", nil},
	{"robot", "*.robot", "*.robot", regexp.MustCompile(`(?im)^\*+ *Test Cases?`)},
}

// mereData is a folder of files that tests read, a copy of another's library, or the stub that Android's template leaves in every app.
var mereData = regexp.MustCompile(`(?i)(^|/)_*(tests?|spec)_*[/_-](data|resources|assets|corpus)/|^(deps|external|extern|third-party|3rdparty)/[^/]+/|/ExampleUnitTest\.\w+$`)

// foreignTests has a test file for each such tool that the folder uses.
func (f folder) foreignTests() (found []Undetected) {
	byExtension := map[string][]string{}
	for _, file := range f.files {
		byExtension[path.Ext(file)] = append(byExtension[path.Ext(file)], file)
	}
	matching := func(globs string) (files []string) {
		for _, glob := range strings.Fields(globs) {
			for _, file := range byExtension[path.Ext(glob)] {
				if doublestar.MatchUnvalidated("**/"+glob, file) {
					files = append(files, file)
				}
			}
		}
		return files
	}
	for _, tool := range foreignTools {
		homes := map[string]bool{}
		for _, manifest := range matching(tool.manifests) {
			homes[path.Dir(manifest)] = true
		}
		if len(homes) == 0 {
			continue
		}
		tests := matching(tool.tests)
		if at := slices.IndexFunc(tests, func(file string) bool {
			return isProjectsTest(file, homes) && (tool.content == nil || tool.content.Match(f.read(file)))
		}); at >= 0 {
			found = append(found, Undetected{Tool: tool.name, File: path.Join(f.dir, tests[at])})
		}
	}
	return found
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
