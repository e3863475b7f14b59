package runner

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"shardgate/shell"
)

// jsCall is one start of a runner in a package.json script.
type jsCall struct {
	runner, command string
	// builds are the scripts and commands that come before it and make what its tests need.
	builds []string
	// folder is where the script has gone by then, relative to its package.
	folder string
}

// run is the command for builds, one after another.
func (m jsManager) run(builds []string) string {
	steps := make([]string, len(builds))
	for i, build := range builds {
		if step, isOwn := strings.CutPrefix(build, ownStep); isOwn {
			steps[i] = m.asScript(step)
			continue
		}
		verb := " run "
		if startsCompiler.MatchString(build) {
			verb = cmp.Or(map[string]string{"npm": " exec --no -- ", "pnpm": " exec "}[m.name], verb)
		}
		steps[i] = m.name + verb + build
	}
	return inTurn(steps...)
}

// ownStep begins a build that is a command, and not the name of a script.
const ownStep = "\x00"

// asScript runs a command with the programs of the project's dependencies on its PATH.
func (m jsManager) asScript(step string) string {
	switch {
	case m.name == "npm":
		return "npm exec -c " + shell.Quote(step)
	case m.name == "pnpm":
		return "pnpm exec sh -c " + shell.Quote(step)
	case m.exec != "":
		return m.exec + " exec " + shell.Quote(step)
	}
	return `PATH="$PWD/node_modules/.bin:$PATH" ` + step
}

// inTurn joins the commands that are not empty.
func inTurn(commands ...string) string {
	return strings.Join(slices.DeleteFunc(commands, func(command string) bool { return command == "" }), " && ")
}

var (
	scriptWord = regexp.MustCompile(`(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[$@+?*!=]\([^)]*\)|[^\s'"\\;&|()])+|&&|\|\||[;&|()]`)
	assignment = regexp.MustCompile(`^\w+=`)
	scriptCall = regexp.MustCompile(`^(?:(?:npm|pnpm|yarn|bun|node) (?:-s |--silent )?(?:run |run-script |--run )|(?:npm|pnpm|yarn) )(?:(?:-s|--silent|--if-present) )*([\w:.-]+)(?: --)?( .*)?$`)
	checkName  = regexp.MustCompile(`lint|check|format|type`)
	buildName  = regexp.MustCompile(`^(build|compile|generate|codegen|prepare)\b`)
	// startsCompiler may also be a check of types, which only --noEmit gives away.
	startsCompiler = regexp.MustCompile(`^tsc( |$)`)
	// makesFiles is a bundler or a generator. Tests that lacked its output would fail at both commits.
	makesFiles = regexp.MustCompile(`^(npx )?(tsup|tsdown|rollup|webpack|esbuild|unbuild|babel|swc)( |$)|^(npx )?[\w./-]+( [\w./-]*)?\b(build|compile|gen|generate|codegen)\b`)
	onlyChecks = regexp.MustCompile(`lint|check|\btests?(\.\w+)?( |$)|prettier|format|^(npm|pnpm|yarn|turbo|nx|lerna|docker\S*|tsc|rm|rimraf|del|mkdir|echo|test) `)
	// wrapper only finds the next word.
	wrapper = regexp.MustCompile(`^(npx|bunx|cross-env|pnpm|yarn|exec)$`)
	// setsVariables are tools that start what follows their "--".
	setsVariables = regexp.MustCompile(`^(dotenvx?|env-cmd)$`)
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
// such as linters, are left out, but for builds.
func jsCalls(scripts map[string]string, name, arguments string, depth int) (calls []jsCall, builds []string) {
	script := "( " + scripts["pre"+name] + " ) && ( " + scripts[name] + arguments + " ) && " + scripts["post"+name]
	const deepest = 4
	var env, words []string
	// folders has the working folder of each open subshell.
	folders := []string{"."}
	for _, word := range append(scriptWord.FindAllString(script, -1), ";") {
		switch {
		case word == "(":
			folders = append(folders, folders[len(folders)-1])
			continue
		case len(words) == 0 && assignment.MatchString(word):
			env = append(env, word)
			continue
		case len(words) == 0 && (word == "cross-env" || word == "env"):
			continue
		case !strings.ContainsAny(word[:1], ";&|)"):
			words = append(words, word)
			continue
		}
		folder := folders[len(folders)-1]
		var found []jsCall
		words = withoutCoverage(words)
		step := strings.Join(words, " ")
		other := scriptCall.FindStringSubmatch(step)
		switch {
		case len(words) > 1 && words[0] == "cd":
			folders[len(folders)-1] = path.Join(folder, unquoted(words[1]))
		case folder != ".":
			// The scripts there are another package's, which is detected by itself.
			found = directCall(words)
		case launcher.MatchString(step) && depth < deepest:
			launching := maps.Clone(scripts)
			launching[""] = launched(scripts, words)
			var made []string
			if found, made = jsCalls(launching, "", "", depth+1); len(found) == 0 {
				builds = append(builds, made...)
			}
		case startsCompiler.MatchString(step) && !strings.Contains(step, "--noEmit"):
			builds = append(builds, step)
		case other != nil && entersPackage.MatchString(other[2]) && !strings.Contains(step, " -- "):
		case other == nil || scripts[other[1]] == "":
			if found = directCall(words); found == nil && makesFiles.MatchString(step) && !onlyChecks.MatchString(step) {
				builds = append(builds, ownStep+strings.Join(append(env, step), " "))
			}
		case buildName.MatchString(other[1]):
			builds = append(builds, other[1])
		case depth < deepest && !callsMembers.MatchString(other[2]):
			var made []string
			if found, made = jsCalls(scripts, other[1], other[2], depth+1); len(found) == 0 && !checkName.MatchString(other[1]) {
				builds = append(builds, made...)
			}
		}
		for _, call := range found {
			command := strings.Join(append(slices.Clone(env), call.command), " ")
			calls = append(calls, jsCall{call.runner, command, slices.Concat(builds, call.builds), path.Join(folder, call.folder)})
		}
		if word == ")" && len(folders) > 1 {
			folders = folders[:len(folders)-1]
		}
		env, words = nil, nil
	}
	return calls, builds
}

var launcher = regexp.MustCompile(`^(?:(?:npx|pnpm|yarn) )?(run-[sp]|npm-run-all2?|concurrently|conc) |^pnpm (?:run )?['"]?/`)

// launched spells out what a tool that starts several scripts would start, one after another.
func launched(scripts map[string]string, words []string) string {
	tool := launcher.FindStringSubmatch(strings.Join(words, " "))[1]
	var steps []string
	for _, word := range words[1:] {
		word = strings.Trim(word, `'"`)
		name, arguments, _ := strings.Cut(word, " ")
		pattern := "^" + strings.NewReplacer(`\*\*`, ".*", `\*`, "[^:]*").Replace(regexp.QuoteMeta(name)) + "$"
		if tool == "" && strings.HasPrefix(name, "/") {
			pattern = strings.Trim(name, "/")
		} else if strings.HasPrefix(tool, "conc") {
			_, short, isShort := strings.Cut(name, ":")
			if !isShort {
				steps = append(steps, "( "+word+" )")
				continue
			}
			pattern = "^" + strings.ReplaceAll(regexp.QuoteMeta(short), `\*`, ".*") + "$"
		}
		matcher, err := regexp.Compile(pattern)
		for _, script := range slices.Sorted(maps.Keys(scripts)) {
			if err == nil && script != "" && script != "test" && matcher.MatchString(script) {
				steps = append(steps, strings.TrimSpace("npm run "+script+" "+arguments))
			}
		}
	}
	return inTurn(steps...)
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
	if len(words) > 0 && strings.HasPrefix(path.Clean(words[0]), "node_modules/.bin/") {
		words = append([]string{path.Base(words[0])}, words[1:]...)
	}
	if at := slices.Index(words, "--"); at > 0 && setsVariables.MatchString(words[0]) {
		calls := directCall(words[at+1:])
		for i := range calls {
			calls[i].command = strings.Join(words[:at+1], " ") + " " + calls[i].command
		}
		return calls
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
