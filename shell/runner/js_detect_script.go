package runner

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// jsRole is what a step of a script is for. Chores and plain builds are no calls, and have none.
type jsRole int

const (
	runnerStep jsRole = iota
	// membersStep runs scripts in a workspace's members. Its command holds only the variables.
	membersStep
	// packageStep asks a package manager for what is no script of this package.
	packageStep
	// buildStep is also among the builds, on the strength of its name.
	buildStep
	unknownStep
)

// jsCall is a step of a package.json script that starts tests, or may.
type jsCall struct {
	role jsRole
	// runner is empty if the command does not show it.
	runner, command string
	// words are the step as written, without its variables. A runnerStep has none.
	words []string
	// exports are the commands before it that set its variables.
	exports []string
	// builds are the scripts and commands that come before it and make what its tests need.
	builds []string
	// makes is the build that a buildStep is.
	makes string
	// within are the scripts that lead to it, the outermost first.
	within []string
	// folder is where the script has gone by then, relative to its package.
	folder string
}

func (c jsCall) hasRunner() bool { return c.runner != "" }

// startsTests tells a runner, and a tool or script that is named as if it hid one.
func (c jsCall) startsTests() bool {
	return c.hasRunner() || (c.role == unknownStep || c.role == packageStep) && mayStartTests.MatchString(strings.Join(c.words, " ")) && mayWrap(c.words)
}

// leadsToTests also tells a step that hands over to other packages.
func (c jsCall) leadsToTests() bool {
	return c.startsTests() || c.foreignRunner() != "" || c.role == membersStep || c.role == packageStep && c.folder != "." && !installs.MatchString(strings.Join(c.words, " "))
}

func (c jsCall) foreignRunner() string {
	if match := foreignStep.FindStringSubmatch(strings.Join(c.words, " ")); match != nil {
		return match[1]
	}
	return ""
}

func (c jsCall) equals(other jsCall) bool {
	return c.line() == other.line() && c.folder == other.folder && slices.Equal(c.words, other.words)
}

func (c jsCall) line() string { return inTurn(append(slices.Clone(c.exports), c.command)...) }

var (
	assignment = regexp.MustCompile(`^\w+=`)
	scriptCall = regexp.MustCompile(`^((?:(?:npm|pnpm|yarn|bun|node) (?:-s |--silent |--bun )?(?:run |run-script |--run )|(?:npm|pnpm|yarn|bun) )(?:(?:-s|--silent|--if-present|--bun) )*)('[^']*'|"[^"]*"|\S+)(?: --if-present)?(?: --)?( .*)?$`)
	// setsShell changes what the commands after it see.
	setsShell   = regexp.MustCompile(`^(export|unset|source|\.|ulimit|umask) |^set [-+]a$`)
	startsShell = regexp.MustCompile(`^((ba)?sh -c|cross-env-shell) \S`)
)

// jsCalls finds the steps of a script, and of the scripts that it calls. Chores, such as linters, are left out.
func jsCalls(scripts map[string]string, name, arguments string) (calls []jsCall, builds []string) {
	r := scriptReader{scripts: maps.Clone(scripts)}
	// Without it, a script that calls itself ends.
	delete(r.scripts, name)
	for _, text := range []string{scripts["pre"+name], scripts[name] + arguments, scripts["post"+name]} {
		r.read(text)
	}
	return r.calls, r.builds
}

// scriptReader collects the steps of scripts as they are written, since a suite runs them so.
type scriptReader struct {
	scripts map[string]string
	calls   []jsCall
	builds  []string
}

// command takes a simple command, with the variables in front of it.
func (r *scriptReader) command(words []string, in *subshell, how standing) {
	var env []string
	for ; len(words) > 0 && (assignment.MatchString(words[0]) || words[0] == "env" || words[0] == "cross-env"); words = words[1:] {
		if assignment.MatchString(words[0]) {
			env = append(env, words[0])
		}
	}
	words = withoutCoverage(words)
	step := strings.Join(words, " ")
	var found []jsCall
	var made []string
	switch {
	case len(words) == 0 && len(env) > 0, setsShell.MatchString(step):
		export := strings.Join(append(env, words...), " ")
		if in.exports = append(in.exports, export); substitution.MatchString(export) {
			found = []jsCall{{role: buildStep, words: []string{export}, makes: ownStep + export}}
		}
	case len(words) == 0:
	case len(words) > 1 && words[0] == "cd":
		in.folder = path.Join(in.folder, unquoted(words[1]))
	case in.folder != ".":
		found, made = callsIn(in.folder, words)
	default:
		found, made = stepCalls(r.scripts, words)
	}
	// What is left running, such as a server, would keep a setup from ending. Nor can a setup take a build
	// out of its pipeline, or from under its condition. A script may end on `exit 1` only to say that it has no tests.
	isStep := how.background && keepsRunning.MatchString(step) || len(made) > 0 && (how.piped || how.conditional) ||
		how.saved && writesText.MatchString(step+" > file") ||
		how.decides && compares.MatchString(step) && !isChoreLine(step) && (how.conditional || words[0] != "exit")
	if isStep && !slices.ContainsFunc(found, jsCall.hasRunner) {
		found, made = []jsCall{{role: unknownStep, words: words, command: step}}, nil
	}
	for _, call := range found {
		call = call.under(in.exports, env)
		call.builds, call.folder = slices.Compact(slices.Concat(r.builds, buildsUnder(in.exports, env, call.builds))), path.Join(".", call.folder)
		r.calls = append(r.calls, call)
	}
	r.builds = slices.Compact(append(r.builds, buildsUnder(in.exports, env, made)...))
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
