package runner

import (
	"path"
	"slices"
	"strings"

	"shardgate/shell/tasks"
)

// stepCalls is jsCalls for one command of a script.
func stepCalls(scripts map[string]string, words []string) (calls []jsCall, builds []string) {
	step, bare := strings.Join(words, " "), strings.Join(withoutFinder(words), " ")
	name, arguments, isScript := scriptIn(scripts, step)
	ownOptions, _, _ := strings.Cut(step, " -- ")
	switch {
	case launcher.MatchString(step):
		return inlineCalls(scripts, launched(scripts, words))
	case startsShell.MatchString(step):
		return inlineCalls(scripts, shellText(words))
	case startsManager.MatchString(step) && entersPackage.MatchString(ownOptions):
		option := entersPackage.FindStringSubmatch(ownOptions)
		return inlineCalls(nil, "cd "+option[1]+" && "+strings.Replace(step, option[0], "", 1))
	case isScript && buildName.MatchString(name):
		return buildCalls(scripts, name, arguments, words)
	case isScript:
		return scriptCalls(scripts, name, arguments)
	case startsCompiler.MatchString(bare) && !isChore(words):
		return nil, []string{bare}
	}
	if calls = directCall(words); calls != nil {
		return calls, nil
	}
	for at := 1; at < len(words) && mayWrap(words[:at]); at++ {
		if _, _, isScript := scriptIn(scripts, strings.Join(words[at:], " ")); isScript {
			calls, builds = stepCalls(scripts, words[at:])
			return wrapped(words[:at], calls), buildsUnder(nil, append(slices.Clone(words[:at]), "env"), builds)
		}
	}
	return plainStep(words)
}

// scriptCalls is jsCalls, but for what the script's name gives away.
func scriptCalls(scripts map[string]string, name, arguments string) (calls []jsCall, builds []string) {
	calls, builds = jsCalls(scripts, name, arguments)
	for i := range calls {
		calls[i].within = append([]string{name}, calls[i].within...)
	}
	if checkName.MatchString(name) {
		builds = slices.DeleteFunc(builds, startsCompiler.MatchString)
	}
	if lintName.MatchString(name) {
		calls = slices.DeleteFunc(calls, func(call jsCall) bool {
			return !call.startsTests() && call.foreignRunner() == "" && tasks.ForStyle.Of(withoutFinder(call.words)) == tasks.OtherWork
		})
	}
	return calls, builds
}

// buildCalls is stepCalls for a script that is named as a build. It may run tests all the same.
func buildCalls(scripts map[string]string, name, arguments string, words []string) (calls []jsCall, builds []string) {
	calls, builds = jsCalls(scripts, name, arguments)
	switch {
	case slices.ContainsFunc(calls, func(call jsCall) bool { return call.hasRunner() || call.foreignRunner() != "" }):
		return calls, builds
	case len(calls) > 0:
		calls = []jsCall{{role: buildStep, words: words, command: strings.Join(words, " "), makes: name}}
	}
	return calls, []string{name}
}

// plainStep is stepCalls for a command that starts neither a runner of ours nor a script of this package.
// Only one that is known to be a chore goes unreported.
func plainStep(words []string) (calls []jsCall, builds []string) {
	step, bare := strings.Join(words, " "), strings.Join(withoutFinder(words), " ")
	ownOptions, _, _ := strings.Cut(step, " -- ")
	call := jsCall{role: unknownStep, words: words, command: step}
	byManager := startsManager.MatchString(step)
	onlyBuilds := !testLike.MatchString(step) && slices.ContainsFunc(words, buildName.MatchString)
	switch {
	case words[0] == "mkdir":
		// The folder may be tracked, and removed by a step that is left out.
		return nil, []string{ownStep + strings.Replace(strings.Replace(step, " -p", "", 1), "mkdir", "mkdir -p", 1)}
	case isChore(words) && !writesText.MatchString(step):
		return nil, nil
	case writesText.MatchString(step), makesFiles.MatchString(bare):
		return nil, []string{ownStep + step}
	case call.foreignRunner() != "", runsElsewhere.MatchString(bare):
	case byManager && forMembers.MatchString(ownOptions):
		if onlyBuilds {
			return nil, []string{ownStep + step}
		}
		call.role, call.command = membersStep, ""
	case byManager && onlyBuilds, namedForFiles.MatchString(bare) && !namedForTests.MatchString(bare):
		call.role, call.makes, builds = buildStep, ownStep+step, []string{ownStep + step}
	case byManager:
		call.role = packageStep
	}
	return []jsCall{call}, builds
}

// callsIn is stepCalls for a command in another folder, whose scripts are another package's.
func callsIn(folder string, words []string) (calls []jsCall, builds []string) {
	calls, builds = stepCalls(nil, words)
	for i := range calls {
		calls[i].folder = path.Join(folder, calls[i].folder)
	}
	for i, build := range builds {
		builds[i] = ownStep + inFolder(folder, strings.TrimPrefix(build, ownStep))
	}
	return calls, builds
}

// scriptIn returns the script of this package that a command runs, and what it passes on.
func scriptIn(scripts map[string]string, step string) (name, arguments string, found bool) {
	match := scriptCall.FindStringSubmatch(step)
	if match == nil {
		return "", "", false
	}
	name, arguments = unquoted(match[2]), match[3]
	ownOptions, _, _ := strings.Cut(step[len(match[1])+len(match[2]):], " -- ")
	// Bun's own commands come before scripts of the same name.
	isBuns := match[1] == "bun " && (name == "test" || name == "build")
	return name, arguments, scripts[name] != "" && !isBuns && !forMembers.MatchString(strings.Fields(step)[0]+ownOptions)
}

// shellText is the script that `sh -c` or cross-env-shell is given.
func shellText(words []string) string {
	if words[1] == "-c" {
		return unquoted(words[2])
	}
	at := max(1, slices.IndexFunc(words[1:], func(word string) bool { return !assignment.MatchString(word) })+1)
	text := unquoted(strings.Join(words[at:], " "))
	if at == 1 {
		return text
	}
	return "export " + strings.Join(words[1:at], " ") + " && " + text
}
