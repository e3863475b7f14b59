package runner

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"shardgate/shell"
)

var (
	interpreter   = regexp.MustCompile(`^(\S*/)?((ba|da|z)?sh|python[\d.]*|node|perl|ruby)$`)
	startsService = regexp.MustCompile(`^(docker|podman)[- ]compose\b.* up\b`)
	// handsOn is a program that starts the rest of its command, or such a program's argument.
	handsOn   = regexp.MustCompile(`^(timeout|nice|nohup|sudo|exec|env|xvfb-run|uv|poetry|pipenv|pdm|run|\d+[smh]?|\w+=.*)$`)
	styleWord = regexp.MustCompile(`(?i)(^|[^a-z])([a-z]*(lint|fmt)|format|style|licen[cs]es?|copyright|spell(ing|check)?|vet)($|[^a-z])`)
	// mentionsRunner tells a script that wraps a runner.
	mentionsRunner = map[string]*regexp.Regexp{
		"go": regexp.MustCompile(`(?i)\bgo\b[}"')]* test\b|gotestsum|ginkgo`), "pytest": regexp.MustCompile(`py\.?test|unittest`),
		"jest": regexp.MustCompile(`\bjest\b`), "vitest": regexp.MustCompile(`\bvitest\b`), "node": regexp.MustCompile(`node .*--test\b`),
		"bun": regexp.MustCompile(`\bbun test\b`), "command": regexp.MustCompile(`\bbats\b`),
	}
)

// leftOutOfMake finds what `make test` runs and no suite would: another runner, services, or a script
// of the project's own. Other commands pass, since most are a detected runner behind make's functions.
func (f folder) leftOutOfMake(suites []shell.Suite) (found []Undetected) {
	names := []string{"GNUmakefile", "makefile", "Makefile"}
	at := slices.IndexFunc(names, f.has)
	if at < 0 {
		return nil
	}
	for _, step := range f.readMakefile(names[at]).steps([]string{"test", "tests", "check"}, map[string]bool{}) {
		text := strings.Join(step.words, " ")
		tests := Undetected{Tool: step.foreignRunner(), File: path.Join(f.dir, names[at])}
		isService := startsService.MatchString(text)
		if tests.Tool == "" && (isService || step.role == unknownStep && f.runsOwnTests(step, suites)) {
			tests.Tool, tests.IsStep, tests.Needed = inFolder(step.folder, text), true, isService
		}
		if tests.Tool != "" {
			found = append(found, tests)
		}
	}
	return found
}

// steps are those of the targets, and of the targets that they need or make.
func (m makefile) steps(targets []string, seen map[string]bool) (all []jsCall) {
	for _, target := range targets {
		if seen[target] || checksStyle(target) {
			continue
		}
		seen[target] = true
		all = append(all, m.steps(m.prerequisites[target], seen)...)
		for _, line := range m.recipes[target] {
			calls, _ := inlineCalls(nil, m.command(line))
			for _, step := range calls {
				if len(step.words) > 1 && step.words[0] == "make" && step.folder == "." && !slices.Contains(step.words, "-C") {
					all = append(all, m.steps(step.words[1:], seen)...)
				} else {
					all = append(all, step)
				}
			}
		}
	}
	return all
}

// runsOwnTests reports whether a step starts a file of the project that no suite stands for.
func (f folder) runsOwnTests(step jsCall, suites []shell.Suite) bool {
	words := slices.DeleteFunc(slices.Clone(step.words), func(word string) bool { return word[0] == '-' })
	for len(words) > 1 && handsOn.MatchString(words[0]) {
		words = words[1:]
	}
	if len(words) > 1 && interpreter.MatchString(words[0]) {
		words = words[1:]
	} else if len(words) == 0 || !strings.Contains(words[0], "/") {
		return false
	}
	script := path.Join(step.folder, unquoted(words[0]))
	if !f.has(script) || checksStyle(path.Base(script)) || script == "setup.py" {
		return false
	}
	content := f.read(script)
	return !slices.ContainsFunc(reaches(suites), func(r reach) bool {
		return r.covers(path.Join(f.dir, script)) || mentionsRunner[r.runner].Match(content)
	})
}

// checksStyle tells a target or a script that only reads the source. One such as test-format may test a formatter.
func checksStyle(name string) bool {
	return styleWord.MatchString(name) && !strings.Contains(strings.ToLower(name), "test")
}
