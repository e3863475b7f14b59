package runner

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"shardgate/shell"
	"shardgate/shell/tasks"
)

// offeredScripts calls each script of a package.json that may hold tests, whether or not something else does.
func (a taskAudit) offeredScripts() (steps []tasks.Step) {
	for _, p := range a.audited {
		for _, name := range slices.Sorted(maps.Keys(p.Scripts)) {
			if tasks.MayGate(name) && p.Scripts[name] != "" && name != "test" {
				steps = append(steps, tasks.Step{File: path.Join(p.dir, "package.json"), Dir: p.dir, Words: []string{"npm", "run", name}, Decides: true, Purpose: tasks.OfTask(name)})
			}
		}
	}
	return steps
}

// throughScripts replaces each call of a package's script by that script's steps. One that is already open stays.
func (a taskAudit) throughScripts(steps []tasks.Step, open map[string]bool) (all []tasks.Step) {
	for _, step := range steps {
		at := -1
		if line := strings.Join(step.Words, " "); startsManager.MatchString(line) || launcher.MatchString(line) {
			at = slices.IndexFunc(a.packages, func(p jsProject) bool { return p.dir == step.Dir && p.has("package.json") })
		}
		key := fmt.Sprint(step.Dir, step.Words)
		if at < 0 || open[key] {
			all = append(all, step)
			continue
		}
		open[key] = true
		all = append(all, a.throughScripts(a.stepsOf(a.packages[at].withEntry(shell.Quote(step.Words...)), step, open), open)...)
		delete(open, key)
	}
	return all
}

// stepsOf leaves out those that the package's test script has too, unless the caller's variables could change them.
func (a taskAudit) stepsOf(p jsProject, caller tasks.Step, open map[string]bool) (steps []tasks.Step) {
	key := p.dir + "\n" + p.entry
	if open[key] {
		return nil
	}
	open[key] = true
	defer delete(open, key)
	// With arguments or variables of the caller's, the steps are no longer those that the package has written.
	hasVariables := len(a.oddVariables(caller.Env)) > 0
	if caller.Dir = p.dir; !hasVariables && !strings.Contains(p.entry, " -- ") {
		caller.File = path.Join(p.dir, "package.json")
	}
	calls, builds := p.steps()
	for _, build := range builds {
		if !setsUp(a.suites, build) {
			steps = append(steps, tasks.Of(a.tree, shownBuild(build), caller)...)
		}
	}
	var own []jsCall
	if slices.ContainsFunc(a.audited, func(other jsProject) bool { return other.dir == p.dir }) && !hasVariables {
		own, _ = p.withEntry("").steps()
	}
	for _, call := range calls {
		caller := caller
		for _, name := range call.within {
			caller.Purpose = caller.Purpose.Calling(name)
		}
		if slices.ContainsFunc(own, call.equals) {
			continue
		} else if call.role == buildStep && buildName.MatchString(call.makes) && !tasks.NamedForTests(call.makes) {
			caller.Purpose = tasks.OtherWork
			steps = append(steps, tasks.Of(a.tree, inFolder(call.folder, p.Scripts[call.makes]), caller)...)
			continue
		}
		isAnswered := call.role != unknownStep && slices.Contains(call.words, "--if-present")
		for _, inner := range a.packages {
			if entry := inner.askedBy(p, call); entry != "" && !p.hasUnscriptedTarget(call, a.packages) {
				isAnswered, steps = true, append(steps, a.stepsOf(inner.withEntry(entry), caller, open)...)
			}
		}
		if call.role == membersStep {
			call.command += strings.Join(call.words, " ")
		}
		if !isAnswered {
			steps = append(steps, tasks.Of(a.tree, inFolder(call.folder, call.line()), caller)...)
		}
	}
	return steps
}
