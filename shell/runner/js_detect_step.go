package runner

import (
	"slices"
	"strings"
)

// stepCalls is jsCalls for one command of a script.
func stepCalls(scripts map[string]string, words []string) (calls []jsCall, builds []string) {
	step := strings.Join(words, " ")
	name, arguments, isScript := scriptIn(scripts, step)
	ownOptions, _, _ := strings.Cut(step, " -- ")
	switch {
	case launcher.MatchString(step):
		return inlineCalls(scripts, launched(scripts, words))
	case startsShell.MatchString(step):
		return inlineCalls(scripts, shellText(words))
	case startsCompiler.MatchString(step) && !strings.Contains(step, "--noEmit"):
		return nil, []string{step}
	case startsManager.MatchString(step) && entersPackage.MatchString(ownOptions):
		return directCall(words), nil
	case isScript && buildName.MatchString(name):
		return nil, []string{name}
	case isScript:
		if calls, builds = jsCalls(scripts, name, arguments); checkName.MatchString(name) {
			builds = nil
		}
		return calls, builds
	}
	if calls = directCall(words); calls != nil {
		return calls, nil
	}
	switch {
	case startsManager.MatchString(step) && forMembers.MatchString(ownOptions):
		if testLike.MatchString(step) || !slices.ContainsFunc(words, buildName.MatchString) {
			return []jsCall{{ofMembers: strings.FieldsFunc(ownOptions, func(r rune) bool { return strings.ContainsRune(` ,='"`, r) })[1:]}}, nil
		}
		return nil, []string{ownStep + step}
	case words[0] == "mkdir":
		// The folder may be tracked, and removed by a step that is left out.
		return nil, []string{ownStep + strings.Replace(strings.Replace(step, " -p", "", 1), "mkdir", "mkdir -p", 1)}
	case copiesFiles.MatchString(step):
		return nil, []string{ownStep + step}
	}
	for at := 1; at < len(words) && mayWrap(words[:at]); at++ {
		if name, arguments, isScript := scriptIn(scripts, strings.Join(words[at:], " ")); isScript {
			calls, builds = jsCalls(scripts, name, arguments)
			return wrapped(words[:at], calls), builds
		}
	}
	switch {
	case makesFiles.MatchString(step) && !onlyChecks.MatchString(step) && !foreignRunner.MatchString(words[0]):
		return nil, []string{ownStep + step}
	case mayStartTests.MatchString(step) && mayWrap(words):
		return []jsCall{{command: step}}, nil
	}
	return nil, nil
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
