package runner

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// wrapper only finds the next word.
	wrapper = regexp.MustCompile(`^(npx|bunx|cross-env|pnpm|yarn|exec)$`)
	// needless options are for people at a terminal, or are the gate's to set.
	needless          = regexp.MustCompile(`^(--(watch|watchAll|ui|bail|coverage(\.[\w.]+)?|collectCoverage|experimental-test-coverage|runInBand|run|passWithNoTests)|-i|-b)(=|$)`)
	needlessWithValue = regexp.MustCompile(`^--(reporters?|outputFile(\.\w+)?|test-reporter(-destination)?|reporter-outfile|testResultsProcessor|testSequencer|maxWorkers|max-workers|shard)(=|$)`)
	runnerWords       = []struct {
		runner  string
		pattern *regexp.Regexp
	}{
		{"bun", regexp.MustCompile(`^bun (--\S+ )*test( |$)`)},
		{"vitest", regexp.MustCompile(`^((bun (--bun |run |x )*)?vitest|node (\S+ )*\S*node_modules/\S*/vitest(\.mjs)?)( |$)`)},
		{"jest", regexp.MustCompile(`^(jest|react-scripts test|node (\S+ )*\S*node_modules/\S*/jest(\.js)?)( |$)`)},
		{"node", regexp.MustCompile(`^(node|tsx) (\S+ )*--test( |$)`)},
	}
	plainValue = regexp.MustCompile(`^(\d+|true|false)$`)
	// coverageSwitch is one of Vitest's options for coverage that take no value.
	coverageSwitch = regexp.MustCompile(`\.(enabled|all|clean\w*|reportOnFailure|allowExternal|skipFull|100|perFile|autoUpdate|excludeAfterRemap)$`)
	// wrapsNothing are programs to which a runner's name, or the word "test", is mere text, or that would never end.
	wrapsNothing = regexp.MustCompile(`^(npx )?(\S*(lint|hint)|prettier|biome|xo|standard|tsc|tsd|rm|rimraf|del|echo|printf|test|\[\[?|if|for|docker\S*|git|grep|find|ls|cat|` +
		`nodemon|playwright|cypress)( |$)|^(npm|pnpm|yarn|bun) (i|install|add|ci|ls|link|audit)( |$)|^npm (run|test)`)
	vitestMode = regexp.MustCompile(`^vitest(?: (?:run|watch|dev)|((?: (?:--[\w.=-]+|-[^t]|[\w./][^\s'"]*))+?) (?:run|watch))?( |$)`)
)

// directCall returns the start of a runner that words are, if they are one. A program in front of the
// runner stays there, since it may give the tests their variables or a display.
func directCall(words []string) []jsCall {
	for at := 0; at < len(words) && mayWrap(words[:at]); at++ {
		if calls := bareCall(words[at:]); calls != nil {
			return wrapped(words[:at], calls)
		}
	}
	return nil
}

func mayWrap(words []string) bool {
	text := strings.Join(words, " ")
	leaves := startsManager.MatchString(text) && (forMembers.MatchString(text) || entersPackage.MatchString(text))
	return !leaves && !wrapsNothing.MatchString(text) && !foreignRunner.MatchString(text)
}

func wrapped(words []string, calls []jsCall) []jsCall {
	for i, call := range calls {
		if len(words) > 0 && call.ofMembers == nil {
			if assignment.MatchString(call.command) {
				call.command = "env " + call.command
			}
			calls[i].command = strings.Join(words, " ") + " " + call.command
		}
	}
	return calls
}

func bareCall(words []string) []jsCall {
	for launched := false; len(words) > 0 && (wrapper.MatchString(words[0]) || launched && words[0][0] == '-' && !callsMembers.MatchString(" "+words[0])); launched = true {
		words = words[1:]
	}
	if len(words) > 0 && strings.HasPrefix(path.Clean(words[0]), "node_modules/.bin/") {
		words = append([]string{path.Base(words[0])}, words[1:]...)
	}
	command := vitestMode.ReplaceAllString(strings.Join(withoutNeedless(words), " "), "vitest run$1$2")
	for _, known := range runnerWords {
		if known.pattern.MatchString(command) {
			return []jsCall{{runner: known.runner, command: command}}
		}
	}
	return nil
}

// withoutNeedless drops options with their values. A value that stayed would be taken for a path, and narrow the suite.
func withoutNeedless(words []string) (kept []string) {
	if end := slices.IndexFunc(words, func(word string) bool { return strings.ContainsAny(word[:1], "<>") || strings.HasPrefix(word, "2>") }); end >= 0 {
		words = words[:end]
	}
	for i := 0; i < len(words); i++ {
		option := words[i]
		follows := func() bool { return i+1 < len(words) && words[i+1][0] != '-' }
		takesValue := needlessWithValue.MatchString(option) || strings.HasPrefix(option, "--coverage.") && !coverageSwitch.MatchString(option)
		switch {
		case option == "--reporters" || strings.HasPrefix(option, "--reporters="):
			for follows() {
				i++
			}
		case !takesValue && !needless.MatchString(option):
			kept = append(kept, option)
		case !strings.Contains(option, "=") && follows() && (takesValue || plainValue.MatchString(words[i+1])):
			i++
		}
	}
	return kept
}
