package runner

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// jsCall is one start of a runner in a package.json script.
type jsCall struct {
	runner, command string
	// builds are the scripts, or the starts of tsc, that come before it and make what its tests need.
	builds []string
}

// run is the command for builds, one after another.
func (m jsManager) run(builds []string) string {
	steps := make([]string, len(builds))
	for i, build := range builds {
		verb := " run "
		if startsCompiler.MatchString(build) {
			verb = cmp.Or(map[string]string{"npm": " exec --no -- ", "pnpm": " exec "}[m.name], verb)
		}
		steps[i] = m.name + verb + build
	}
	return inTurn(steps...)
}

// inTurn joins the commands that are not empty.
func inTurn(commands ...string) string {
	return strings.Join(slices.DeleteFunc(commands, func(command string) bool { return command == "" }), " && ")
}

var (
	scriptWord = regexp.MustCompile(`(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\;&|])+|&&|\|\||[;&|]`)
	assignment = regexp.MustCompile(`^\w+=`)
	scriptCall = regexp.MustCompile(`^(?:(?:npm|pnpm|yarn|bun|node) (?:run |run-script |--run )|(?:npm|pnpm|yarn) )(?:-s |--silent )?([\w:.-]+)(?: --)?( .*)?$`)
	buildName  = regexp.MustCompile(`^(build|compile|generate|codegen|prepare)\b`)
	// startsCompiler may also be a check of types, which only --noEmit gives away.
	startsCompiler = regexp.MustCompile(`^tsc( |$)`)
	// wrapper only finds the next word.
	wrapper = regexp.MustCompile(`^(npx|bunx|cross-env|pnpm|yarn|exec)$`)
	// needless options are for people at a terminal, or are the gate's to set.
	needless          = regexp.MustCompile(`^(--(watch|watchAll|ui|bail|coverage(\.[\w.]+)?|collectCoverage|experimental-test-coverage|runInBand|run|passWithNoTests)|-i|-b)(=|$)`)
	needlessWithValue = regexp.MustCompile(`^--(reporters?|outputFile(\.\w+)?|test-reporter(-destination)?|reporter-outfile|testResultsProcessor|testSequencer|maxWorkers|max-workers|shard)(=|$)`)
	number            = regexp.MustCompile(`^\d+$`)
	runnerWords       = []struct {
		runner  string
		pattern *regexp.Regexp
	}{
		{"bun", regexp.MustCompile(`^bun (--\S+ )*test( |$)`)},
		{"vitest", regexp.MustCompile(`^(bun (--bun |run |x )*)?vitest( |$)`)},
		{"jest", regexp.MustCompile(`^(jest|react-scripts test|node (\S+ )*\S*node_modules/\S*/jest(\.js)?)( |$)`)},
		{"node", regexp.MustCompile(`^(node|tsx) (\S+ )*--test( |$)`)},
	}
)

// jsCalls finds the runners that a script starts, itself or through other scripts. Its other steps,
// such as linters, are left out, but for the builds that it calls itself.
func jsCalls(scripts map[string]string, name, arguments string, depth int) (calls []jsCall, builds []string) {
	script := scripts["pre"+name] + " && " + scripts[name] + arguments
	const deepest = 4
	var env, words, compiles []string
	for _, word := range append(scriptWord.FindAllString(script, -1), ";") {
		switch {
		case len(words) == 0 && assignment.MatchString(word):
			env = append(env, word)
			continue
		case len(words) == 0 && word == "cross-env":
			continue
		case !strings.ContainsAny(word[:1], ";&|"):
			words = append(words, word)
			continue
		case len(words) > 0 && words[0] == "cd":
			// What follows runs in another folder, which is detected by itself.
			return calls, builds
		}
		var found []jsCall
		words = withoutCoverage(words)
		step := strings.Join(words, " ")
		other := scriptCall.FindStringSubmatch(step)
		switch {
		case startsCompiler.MatchString(step) && !strings.Contains(step, "--noEmit"):
			compiles = append(compiles, step)
		case other == nil || scripts[other[1]] == "":
			found = directCall(words)
		case buildName.MatchString(other[1]):
			builds = append(builds, other[1])
		case depth < deepest && !callsMembers.MatchString(other[2]):
			found, _ = jsCalls(scripts, other[1], other[2], depth+1)
		}
		for _, call := range found {
			if call.runner == "node" {
				// The other runners compile what they load.
				call.builds = slices.Concat(compiles, call.builds)
			}
			calls = append(calls, jsCall{call.runner, strings.Join(append(slices.Clone(env), call.command), " "), slices.Concat(builds, call.builds)})
		}
		env, words = nil, nil
	}
	return calls, builds
}

var (
	coverageTool = regexp.MustCompile(`^(npx )?(c8|nyc) `)
	program      = regexp.MustCompile(`^(npm|npx|pnpm|yarn|bunx?|node|tsx|jest|vitest|react-scripts)$`)
)

// withoutCoverage drops a tool that measures coverage, which a shard cannot do, with its options.
func withoutCoverage(words []string) []string {
	if !coverageTool.MatchString(strings.Join(words, " ")) {
		return words
	}
	if at := slices.IndexFunc(words[1:], program.MatchString); at >= 0 {
		return words[1+at:]
	}
	return words
}

// directCall returns the start of a runner that words are, if they are one.
func directCall(words []string) []jsCall {
	for len(words) > 0 && (wrapper.MatchString(words[0]) || strings.HasPrefix(words[0], "-") && !callsMembers.MatchString(" "+words[0])) {
		words = words[1:]
	}
	var kept []string
	for i, word := range words {
		isValue := i > 0 && !strings.Contains(words[i-1], "=") &&
			(needlessWithValue.MatchString(words[i-1]) || needless.MatchString(words[i-1]) && number.MatchString(word))
		if strings.ContainsAny(word[:1], "<>") || strings.HasPrefix(word, "2>") {
			break
		}
		if !isValue && !needless.MatchString(word) && !needlessWithValue.MatchString(word) {
			kept = append(kept, word)
		}
	}
	command := vitestMode.ReplaceAllString(strings.Join(kept, " "), "vitest run$2")
	for _, known := range runnerWords {
		if known.pattern.MatchString(command) {
			return []jsCall{{runner: known.runner, command: command}}
		}
	}
	return nil
}

var vitestMode = regexp.MustCompile(`^vitest( run| watch| dev)?( |$)`)
