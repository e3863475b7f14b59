package runner

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"shardgate/shell"
	"shardgate/shell/tasks"
)

var holdsDocs = regexp.MustCompile(`(^|/)docs?$`)

// leftOutOfTasks finds the steps of the project's own test commands that no suite stands for.
func (f folder) leftOutOfTasks(audit taskAudit) []Undetected {
	others := tasks.Named(f.tree, f.dir)
	for _, home := range f.ownHomes(tasks.IsTaskFile) {
		// Sphinx gives every project's docs a task for doctests.
		if !holdsDocs.MatchString(home) {
			others = append(others, tasks.Offered(f.tree, home)...)
		}
	}
	return byFile(append(f.leftOutOfUsual(audit), audit.leftOut(append(others, audit.offeredScripts()...), false)...))
}

func (f folder) leftOutOfUsual(audit taskAudit) (found []Undetected) {
	for _, home := range f.ownHomes(func(name string) bool {
		return name == "go.mod" || name == "package.json" || pythonProject.MatchString(name)
	}) {
		found = append(found, audit.leftOut(tasks.Usual(f.tree, home), true)...)
	}
	return found
}

// ownHomes are the folder itself, and those below it that hold such a file and are neither a sample nor data.
func (f folder) ownHomes(isManifest func(name string) bool) []string {
	homes := []string{f.dir}
	for _, home := range f.homes(isManifest) {
		if !isSample(home+"/") && !mereData.MatchString(home+"/") {
			homes = append(homes, path.Join(f.dir, home))
		}
	}
	return homes
}

// byFile leaves one thing to decide for each file, and none for a script that a step has named.
func byFile(all []Undetected) (found []Undetected) {
	told := map[string]bool{}
	for _, tests := range all {
		at := slices.IndexFunc(found, func(other Undetected) bool { return tests.IsStep && other.IsStep && other.File == tests.File })
		names := func(step Undetected) bool { return step.IsStep && strings.Contains(step.Tool, tests.File) }
		switch {
		case told[tests.Tool], tests.Tool == tests.File && slices.ContainsFunc(all, names):
		case at < 0:
			found = append(found, tests)
		case tests.Needed && !found[at].Needed:
			tests.MoreSteps = append(found[at].MoreSteps, found[at].Tool)
			found[at] = tests
		default:
			found[at].MoreSteps = append(found[at].MoreSteps, tests.Tool)
		}
		told[tests.Tool] = true
	}
	return found
}

type taskAudit struct {
	tree   Tree
	suites []shell.Suite
	// mentioned remembers which texts the project's code holds.
	mentioned map[string]bool
	// packages are all that have a package.json, and audited those whose test script has an audit of its own.
	packages, audited []jsProject
}

func (f folder) newTaskAudit(suites []shell.Suite) taskAudit {
	packages, audited := f.packages()
	return taskAudit{f.tree, suites, map[string]bool{}, packages, audited}
}

// leftOut holds the usual commands to more than the others. Those may run the same tests in another
// way, or prepare for tests that are left out anyway.
func (a taskAudit) leftOut(steps []tasks.Step, isUsual bool) (found []Undetected) {
	steps = a.throughScripts(steps, map[string]bool{})
	lastRunner := -1
	for i, step := range steps {
		if runnerOf(step) != "" {
			lastRunner = i
		}
	}
	for i, step := range steps {
		isRunner := runnerOf(step) != ""
		if (step.Purpose == tasks.OtherWork || step.Purpose != tasks.ForTests && isUpkeep(step)) && !isRunner && (jsCall{words: step.Words}).foreignRunner() == "" {
			continue
		}
		if a.isCommand(step) {
			continue
		} else if step.Fault != "" {
			found = append(found, Undetected{Tool: step.File, File: step.File, Fault: step.Fault})
			continue
		}
		isUsual := isUsual && step.Purpose == tasks.ForTests
		if !isRunner {
			step.Env = nil
		}
		step.Env = a.oddVariables(step.Env)
		isChore := isTaskChore(step) && (!isUsual || i > lastRunner || !a.feedsTests(step)) || a.generatesNothing(step)
		if !isChore && !a.standsFor(step, isUsual) && (isUsual || !prepares(strings.Join(step.Words, " "))) {
			shown := step
			if step.Script != nil {
				shown = tasks.Step{File: step.Script.File, Dir: step.Script.Dir, Words: step.Script.Words}
			}
			tests := undetectedStep(shown)
			tests.Needed = tests.IsStep && isUsual && i < lastRunner && !isRunner
			found = append(found, tests)
		}
	}
	return found
}

// isCommand tells a script that a suite starts, as one that hides its runner.
func (a taskAudit) isCommand(step tasks.Step) bool {
	return step.Script != nil && len(step.Script.Words) == 0 && slices.ContainsFunc(a.suites, func(s shell.Suite) bool {
		return slices.ContainsFunc(strings.Fields(s.Command), func(word string) bool { return path.Join(s.Dir, word) == step.Script.File })
	})
}

func undetectedStep(step tasks.Step) Undetected {
	if len(step.Words) == 0 {
		return Undetected{Tool: step.File, File: step.File}
	} else if tool := (jsCall{words: step.Words}).foreignRunner(); tool != "" {
		return Undetected{Tool: tool, File: step.File}
	}
	line := strings.Join(step.Words, " ")
	for _, name := range step.Env {
		line = name + "=" + tasks.Unknown + " " + line
	}
	return Undetected{Tool: inFolder(step.Dir, line), File: step.File, IsStep: true}
}
