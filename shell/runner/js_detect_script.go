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

// jsCall is one start of tests in a package.json script.
type jsCall struct {
	// runner is empty if the command does not show it.
	runner, command string
	// exports are the commands before it that set its variables.
	exports []string
	// ofMembers are the words of a command that runs scripts in a workspace's members, of which
	// command then holds only the variables.
	ofMembers []string
	// builds are the scripts and commands that come before it and make what its tests need.
	builds []string
	// folder is where the script has gone by then, relative to its package.
	folder string
}

func (c jsCall) hasRunner() bool { return c.runner != "" }

func (c jsCall) line() string { return inTurn(append(slices.Clone(c.exports), c.command)...) }

// run is the command for builds, one after another.
func (m jsManager) run(builds []string) string {
	steps := make([]string, len(builds))
	for i, build := range builds {
		if step, isOwn := strings.CutPrefix(build, ownStep); isOwn {
			steps[i] = m.asScript(strings.Replace(step, runScript, m.name+" run ", 1))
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

// runScript stands in such a command for the package manager, before the name of a script.
const runScript = "\x01"

// asScript runs a command with the programs of the project's dependencies on its PATH.
func (m jsManager) asScript(step string) string {
	switch {
	case m.name == "npm":
		return "npm exec -c " + shell.Quote(step)
	case m.name == "pnpm":
		return "pnpm exec sh -c " + shell.Quote(step)
	case m.exec != "":
		return m.exec + " exec " + shell.Quote(step)
	case strings.Contains(step, " && "):
		step = "sh -c " + shell.Quote(step)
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
	scriptCall = regexp.MustCompile(`^((?:(?:npm|pnpm|yarn|bun|node) (?:-s |--silent |--bun )?(?:run |run-script |--run )|(?:npm|pnpm|yarn|bun) )(?:(?:-s|--silent|--if-present|--bun) )*)('[^']*'|"[^"]*"|\S+)(?: --)?( .*)?$`)
	checkName  = regexp.MustCompile(`lint|check|format|type`)
	buildName  = regexp.MustCompile(`^(build|compile|generate|codegen|prepare)\b`)
	// startsCompiler may also be a check of types, which only --noEmit gives away.
	startsCompiler = regexp.MustCompile(`^tsc( |$)`)
	// makesFiles is a bundler or a generator. Tests that lacked its output would fail at both commits.
	makesFiles = regexp.MustCompile(`^(npx )?(tsup|tsdown|rollup|webpack|esbuild|unbuild|babel|swc|make|node-gyp)( |$)|` +
		`^(npx )?[\w./-]+( [\w./-]*)?\b(build|compile|gen|generate|codegen|setup|prepare|sync|seed|migrate|fixtures?|copy|download)\b`)
	onlyChecks   = regexp.MustCompile(`lint|check|\btests?(\.\w+)?( |$)|prettier|format|^(npm|pnpm|yarn|turbo|nx|lerna|docker\S*|tsc|rm|rimraf|del|mkdir|echo|test) `)
	copiesFiles  = regexp.MustCompile(`^(npx )?((shx )?(cp|ln|touch)|shx mkdir|mkdirp|cpy|cpx|ncp|copyfiles) `)
	keepsRunning = regexp.MustCompile(`serve|watch|start`)
	joinsStreams = regexp.MustCompile(`\d?>&\d`)
	// leadsIn are words that change nothing of the command behind them.
	leadsIn = regexp.MustCompile(`^(cross-env|env|then|else|do|time|\{)$`)
	// setsShell changes what the commands after it see.
	setsShell     = regexp.MustCompile(`^(export|unset|source|\.|ulimit|umask) |^set [-+]a$`)
	startsShell   = regexp.MustCompile(`^((ba)?sh -c|cross-env-shell) \S`)
	startsManager = regexp.MustCompile(`^(npx )?(npm|pnpm|yarn|bun|turbo|nx|lerna) `)
	forMembers    = regexp.MustCompile(`(^|\s)(turbo|nx|lerna|(--)?workspaces?|-r|--recursive|--?ws|--filter|-F)([ =]|$)|^npm( .*)? -w[ =]`)
	// mayStartTests is a tool or a script of the project's own that is named for tests, or is handed a runner.
	mayStartTests = regexp.MustCompile(`^(npx )?(\S+ )?\S*\b(tests?|jest|vitest)\b|['"](jest|vitest)\b`)
)

// jsCalls finds the runners that a script starts, itself or through other scripts. Its other steps,
// such as linters, are left out, but for builds and those that set variables.
func jsCalls(scripts map[string]string, name, arguments string) (calls []jsCall, builds []string) {
	script := "( " + scripts["pre"+name] + " ) && ( " + scripts[name] + arguments + " ) && " + scripts["post"+name]
	// Without it, a script that calls itself ends.
	scripts = maps.Clone(scripts)
	delete(scripts, name)
	var env, words []string
	type subshell struct {
		folder  string
		exports []string
	}
	shells := []subshell{{folder: "."}}
	for _, word := range append(scriptWord.FindAllString(joinsStreams.ReplaceAllString(script, ""), -1), ";") {
		here := &shells[len(shells)-1]
		switch {
		case word == "(":
			shells = append(shells, subshell{here.folder, slices.Clone(here.exports)})
			continue
		case len(words) == 0 && assignment.MatchString(word):
			env = append(env, word)
			continue
		case len(words) == 0 && leadsIn.MatchString(word):
			continue
		case !strings.ContainsAny(word[:1], ";&|)"):
			words = append(words, word)
			continue
		}
		var found []jsCall
		var made []string
		switch words = withoutCoverage(words); {
		case len(words) == 0 && len(env) > 0, len(words) > 1 && setsShell.MatchString(words[0]+" "+words[1]):
			here.exports = append(here.exports, strings.Join(append(env, words...), " "))
		case len(words) == 0:
		case len(words) > 1 && words[0] == "cd":
			here.folder = path.Join(here.folder, unquoted(words[1]))
		case here.folder != ".":
			// The scripts there are another package's, which is detected by itself.
			found = directCall(words)
		default:
			found, made = stepCalls(scripts, words)
		}
		for _, call := range found {
			call = call.under(here.exports, env)
			call.builds, call.folder = slices.Concat(builds, buildsUnder(here.exports, env, call.builds)), path.Join(here.folder, call.folder)
			calls = append(calls, call)
		}
		// What is left running, such as a server, would keep a setup from ending.
		if serves := word == "&" && keepsRunning.MatchString(strings.Join(words, " ")); !serves && !slices.ContainsFunc(found, jsCall.hasRunner) {
			builds = append(builds, buildsUnder(here.exports, env, made)...)
		}
		if word == ")" && len(shells) > 1 {
			shells = shells[:len(shells)-1]
		}
		env, words = nil, nil
	}
	return calls, builds
}

// inlineCalls is jsCalls for a script that has no name.
func inlineCalls(scripts map[string]string, text string) (calls []jsCall, builds []string) {
	with := map[string]string{"": text}
	maps.Copy(with, scripts)
	return jsCalls(with, "", "")
}

// under is the call as a script makes it after exports, and with variables in front of it.
func (c jsCall) under(exports, env []string) jsCall {
	if len(c.exports) > 0 && len(env) > 0 {
		exports, env = append(slices.Clone(exports), "export "+strings.Join(env, " ")), nil
	}
	c.exports, c.command = slices.Concat(exports, c.exports), strings.Join(append(slices.Clone(env), c.command), " ")
	return c
}

func buildsUnder(exports, env, builds []string) []string {
	if len(exports)+len(env) == 0 {
		return builds
	}
	builds = slices.Clone(builds)
	for i, build := range builds {
		step, isOwn := strings.CutPrefix(build, ownStep)
		if !isOwn && !startsCompiler.MatchString(build) {
			step = runScript + build
		}
		call := jsCall{command: step}
		// Variables in front of it would reach only the first of several commands.
		if before, last, isChain := strings.Cut(step, " && "); isChain {
			call = jsCall{exports: []string{before}, command: last}
		}
		builds[i] = ownStep + call.under(exports, env).line()
	}
	return builds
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
