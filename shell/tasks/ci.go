package tasks

import (
	"regexp"
	"strings"
)

var (
	githubWorkflow = regexp.MustCompile(`^\.(github|gitea|forgejo)/(workflows/[^/]+|actions/.+/action)\.ya?ml$`)
	// setsForLater is a script that gives variables to the steps after it.
	setsForLater = regexp.MustCompile(`(>>|tee -a) *"?\$\{?(GITHUB|BASH)_ENV`)
	echoedName   = regexp.MustCompile(`(?:echo|printf) +["']?(?:export )?([A-Za-z_]\w*)(?:=|<<)`)
	// findsTools is Hermit, whose script in the project only fetches tools, and whose variables only find them.
	findsTools = regexp.MustCompile(`(?m)^[ \t]*(\S*bin/)?hermit (env|install)[^;&|\n]*$`)
	powerShell = regexp.MustCompile(`\$[eE]nv:\w`)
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
