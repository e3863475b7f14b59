package tasks

import (
	"regexp"
	"slices"
	"strings"
)

var (
	githubWorkflow = regexp.MustCompile(`^\.(github|gitea|forgejo)/(workflows/[^/]+|actions/.+/action)\.ya?ml$`)
	// namesNothing leaves it to the name above it to say what is done.
	namesNothing = regexp.MustCompile(`(?i)^((run|execute)( (it|all|them|(the )?(suite|script)))?)?$`)
	// namesAnyJob are the words that templates use for all of CI.
	namesAnyJob = words(`build|package|push`)
	alsoRuns    = regexp.MustCompile(`(?i)(\band|&) (run|check|verify)`)
	joinsNames  = regexp.MustCompile(`(?i)\band\b|[&+,]`)
	firstWord   = regexp.MustCompile(`(?i)^(set )?\S*`)
	// setsForLater is a script that gives variables to the steps after it.
	setsForLater = regexp.MustCompile(`(>>|tee -a) *"?\$\{?(GITHUB|BASH)_ENV`)
	echoedName   = regexp.MustCompile(`(?:echo|printf) +["']?(?:export )?([A-Za-z_]\w*)(?:=|<<)`)
	// findsTools is Hermit, whose script in the project only fetches tools, and whose variables only find them.
	findsTools   = regexp.MustCompile(`(?m)^[ \t]*(\S*bin/)?hermit (env|install)[^;&|\n]*$`)
	windowsShell = regexp.MustCompile(`^(pwsh|powershell|cmd|msys2)\b`)
	powerShell   = regexp.MustCompile(`\$[eE]nv:\w`)
)

// pipeline follows a file of CI, if its name within the project is one.
func (w *walk) pipeline(name string, here scope) {
	var follow func(table, *scope)
	switch {
	case githubWorkflow.MatchString(name):
		follow = github{walk: w, root: here.dir}.file
	case isListed(name, `\.gitlab-ci\.ya?ml`):
		follow = w.gitlab
	case isListed(name, `\.circleci/[^/]*config\.ya?ml`):
		follow = w.circle
	default:
		return
	}
	at := here.inner()
	at.purpose = Unclear
	follow(w.table(at), at)
}

// table reads a scope's file. If that fails it leaves a step, since CI may be less strict.
func (w *walk) table(at *scope) table {
	root, err := readTable(w.tree, at.file)
	if err != nil {
		w.steps = append(w.steps, Step{File: at.file, Dir: at.dir, Words: []string{Unknown}, Fault: err.Error()})
	}
	return root
}

// named is the scope of a workflow, job or step.
func (s scope) named(names ...any) *scope {
	inner := s.inner()
	all := slices.DeleteFunc(scalars(names), namesNothing.MatchString)
	switch {
	case slices.ContainsFunc(all, NamedForTests):
		inner.purpose = ForTests
	case s.purpose < Unclear && slices.ContainsFunc(all, namesOtherWork), s.purpose >= Unclear && slices.ContainsFunc(all, namesOnlyChores):
		inner.purpose = OtherWork
	case len(all) > 0:
		inner.purpose = max(s.purpose, AmongTests)
	}
	return inner
}

// namesOtherWork goes by the first word, which is mostly a verb. A plain "build" is what templates call any job.
func namesOtherWork(name string) bool {
	first := firstWord.FindString(name)
	return !MayGate(name) || name != "build" && !alsoRuns.MatchString(name) && (!mayTest(first) || servesTests.MatchString(first))
}

// namesOnlyChores goes by any word, which is enough where nothing around speaks of tests.
func namesOnlyChores(name string) bool {
	return !slices.ContainsFunc(joinsNames.Split(namesAnyJob.ReplaceAllString(name, " "), -1), func(part string) bool { return !doesOtherWork(part) })
}

// runStep follows a step's script, and gives the job the variables that it sets for later steps.
func (w *walk) runStep(shell, script string, step, job *scope) {
	if script == "" || windowsShell.MatchString(shell) || powerShell.MatchString(script) {
		return
	} else if shell != "" && shell != Unknown && !isPlainShell(shell) {
		w.add(*step, Unknown, shell)
		return
	}
	script = findsTools.ReplaceAllString(script, ":")
	w.script(script, step)
	if !setsForLater.MatchString(script) {
		return
	}
	set := map[string]string{}
	for _, name := range echoedName.FindAllStringSubmatch(script, -1) {
		set[name[1]] = Unknown
	}
	if len(set) == 0 || strings.Contains(script, "cat ") {
		set[Unknown] = Unknown
	}
	job.export(set)
}
