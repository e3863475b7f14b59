package runner

import (
	"slices"
	"strings"

	"shardgate/shell"
)

// Uncovered are the detected suites that none of a config's stands for. A written command is trusted
// with the tests of its runner and folder, unless several suites are detected there.
func Uncovered(detected, configured []shell.Suite) (missing []shell.Suite) {
	found, written := reaches(detected), reaches(configured)
	sharers, there := map[reach]int{}, map[reach][]shell.Suite{}
	for _, r := range found {
		sharers[r]++
	}
	named := map[string]bool{}
	for i, suite := range configured {
		there[written[i]], named[suite.Name] = append(there[written[i]], suite), !suite.Detected.Command
	}
	for i, suite := range detected {
		if !named[suite.Label()] && !slices.ContainsFunc(there[found[i]], func(other shell.Suite) bool {
			return sharers[found[i]] == 1 || other.Command == suite.Command
		}) {
			missing = append(missing, suite)
		}
	}
	return missing
}

// GainedSteps are those of the usual test commands that no detected suite runs, and that the base lacks.
// A step that has only other options is no new one.
func GainedSteps(base, cut Tree) []Undetected {
	gained := usualSteps(cut, ".", DetectAll(cut, "."))
	if len(gained) == 0 {
		return nil
	}
	had := map[string]bool{}
	for _, step := range usualSteps(base, ".", DetectAll(base, ".")) {
		had[startOf(step)] = true
	}
	for i := range gained {
		gained[i].Suite.Name = stepName(gained[i])
	}
	return slices.DeleteFunc(gained, func(step Undetected) bool {
		isOld := had[startOf(step)]
		had[startOf(step)] = true
		return isOld
	})
}

func startOf(step Undetected) string {
	folder, command := splitCd(step.Tool)
	words := slices.DeleteFunc(strings.Fields(command), func(word string) bool { return word[0] == '-' || assignment.MatchString(word) })
	return strings.Join(append([]string{folder}, words[:min(2, len(words))]...), " ")
}
