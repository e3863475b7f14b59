package runner

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"shardgate/shell"
)

// Undetected are tests that detection sees and makes no suite of. The other suites could pass without them.
type Undetected struct {
	// Tool runs them, and File is one of them, their folder or the manifest that starts the tool. A script of tests is both.
	Tool, File string
	// IsStep says that Tool is a command of a test script, which may instead start what other tests
	// need. Needed says that some come after it.
	IsStep, Needed bool
	// MoreSteps are other such commands of that file.
	MoreSteps []string
	// Fault says why File, which may start tests, cannot be read.
	Fault string
	// Suite is as much of a suite for them as can be told.
	Suite shell.Suite
}

// ProjectsLeftOut finds those below dir that have none of the detected suites.
func ProjectsLeftOut(tree Tree, dir string, detected []shell.Suite) (found []Undetected) {
	for _, inner := range DetectAll(tree, dir) {
		if !slices.ContainsFunc(detected, func(s shell.Suite) bool { return s.Dir == inner.Dir }) {
			found = append(found, Undetected{Tool: inner.Runner, File: inner.Dir, Suite: inner})
		}
	}
	return found
}

// PassedOver finds the tests and steps in dir that none of the detected suites would run, once for each tool.
func PassedOver(tree Tree, dir string, detected []shell.Suite) (found []Undetected) {
	dir = path.Clean(dir)
	f := newFolder(tree, dir, submodulesIn(tree, dir))
	taken, audit := slices.Clone(detected), f.newTaskAudit(detected)
	told := map[string]bool{"bats": slices.ContainsFunc(detected, func(s shell.Suite) bool { return s.Runner == "command" })}
	for _, tests := range slices.Concat(f.foreignTests(), audit.leftOutSteps(), f.leftOutOfTasks(audit)) {
		if told[tests.Tool] {
			continue
		}
		tests.Suite = shell.Suite{Runner: "command", Dir: dir}
		if tests.Tool == "bats" {
			tests.Suite = f.batsSuite()
		}
		tests.Suite.Name = freeName(stepName(tests), taken)
		told[tests.Tool], taken, found = true, append(taken, tests.Suite), append(found, tests)
	}
	return found
}

func stepName(step Undetected) string {
	return cmp.Or(jsSuiteName(fmt.Sprintf("%.40s", step.Tool)), "step")
}

// NeededSteps are the steps in dir that no detected suite would run and that tests may need. Only a usual test command has such steps.
func NeededSteps(tree Tree, dir string, detected []shell.Suite) []Undetected {
	return slices.DeleteFunc(usualSteps(tree, path.Clean(dir), detected), func(step Undetected) bool { return !step.Needed })
}

// usualSteps is PassedOver for the usual test commands, and so reads neither CI nor other tools' tests.
func usualSteps(tree Tree, dir string, detected []shell.Suite) []Undetected {
	f := newFolder(tree, dir, submodulesIn(tree, dir))
	audit := f.newTaskAudit(detected)
	return append(audit.leftOutSteps(), f.leftOutOfUsual(audit)...)
}
