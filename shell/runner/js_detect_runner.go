package runner

import (
	"regexp"
	"slices"
	"strings"
)

var (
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
	vitestMode     = regexp.MustCompile(`^vitest(?: (?:run|watch|dev)|((?: (?:--[\w.=-]+|-[^t]|[\w./][^\s'"]*))+?) (?:run|watch))?( |$)`)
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

func wrapped(words []string, calls []jsCall) []jsCall {
	for i, call := range calls {
		if len(words) > 0 && call.role != membersStep {
			if assignment.MatchString(call.command) {
				call.command = "env " + call.command
			}
			calls[i].command = strings.Join(words, " ") + " " + call.command
		}
	}
	return calls
}

func bareCall(words []string) []jsCall {
	command := vitestMode.ReplaceAllString(strings.Join(withoutNeedless(withoutFinder(words)), " "), "vitest run$1$2")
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
