package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"shardgate/shell"
	"shardgate/shell/runner"
)

// follow fills in a suite that has detect = true. Among several of its runner, its name tells which it is.
// detected keeps what each folder has, since a workspace's many suites share one.
func (s suite) follow(tree runner.Tree, detected map[string][]shell.Suite) ([]suite, error) {
	if err := runner.CheckManifest(tree, s.Dir); err != nil && s.Runner != "go" && s.Runner != "pytest" {
		return nil, s.from.place("detect").errorf("%v\nhint: mend it, or write the suite's command in place of detect", err)
	}
	if detected[s.Dir] == nil {
		detected[s.Dir] = runner.Detect(tree, s.Dir)
	}
	s.Name = s.Label()
	found := slices.DeleteFunc(slices.Clone(detected[s.Dir]), func(other shell.Suite) bool { return other.Runner != s.Runner })
	at := slices.IndexFunc(found, func(other shell.Suite) bool {
		return s.isNamed(other.Label()) || len(found) == 1 && other.Label() == other.Runner
	})
	if at < 0 {
		var names []string
		for _, other := range detected[s.Dir] {
			names = append(names, other.Label())
		}
		return nil, s.from.place("detect").errorf("the suite %s is not detected in this commit, which has there: %s\n"+
			"hint: give it one of those names, or write its command in place of detect; or delete it if its tests are gone", s.Name, cmp.Or(strings.Join(names, ", "), "none"))
	}
	filled := s.fill(found[at], false)
	// Whoever has deleted the install that init wrote wants none.
	filled.Deps, filled.Detected.Install = s.Deps, !s.from.has("deps") && found[at].Deps.Install == ""
	if filled.Detected.Setup = !s.from.has("setup"); filled.Detected.Setup {
		filled.Setup = found[at].Setup
	}
	return []suite{filled}, nil
}

// firstFollowing is where a message about what the config lacks points to.
func (c *Config) firstFollowing() (place, bool) {
	at := slices.IndexFunc(c.suites, func(s suite) bool { return s.follows })
	return c.suites[max(at, 0)].from.place(""), at >= 0
}

var numbered = regexp.MustCompile(`-\d+$`)

// checkNewSuites keeps a config that follows the project from falling behind it.
func (c *Config) checkNewSuites(tree runner.Tree, suites []shell.Suite) error {
	where, follows := c.firstFollowing()
	if !follows {
		return nil
	}
	var missing []string
	for _, found := range runner.Uncovered(runner.DetectAll(tree, "."), suites) {
		name := found.Label()
		// A number is only a place in the test script, which another call can take.
		if numbered.MatchString(name) && found.Command != "" {
			name = found.Command
		}
		missing = append(missing, name)
	}
	return c.refuseUnlisted(where, "the commit has tests that no suite of the config runs", missing)
}

// checkNewSteps goes by what the test command has gained since the base, since its older steps were settled with init.
func (c *Config) checkNewSteps(base, cut runner.Tree) error {
	where, follows := c.firstFollowing()
	if !follows {
		return nil
	}
	var missing []string
	for _, step := range runner.GainedSteps(base, cut) {
		if !slices.ContainsFunc(c.suites, func(s suite) bool { return s.isNamed(step.Suite.Name) }) {
			missing = append(missing, step.Tool)
		}
	}
	return c.refuseUnlisted(where, "the project's test command has a new step that no suite of the config is known to run", missing)
}

func (c *Config) refuseUnlisted(where place, problem string, missing []string) error {
	var quoted []string
	for _, name := range missing {
		if !slices.Contains(c.unneededSuites, name) {
			quoted = append(quoted, fmt.Sprintf("%q", name))
		}
	}
	if quoted == nil {
		return nil
	}
	list := strings.Join(quoted, ", ")
	return where.errorf("%s: %s\nhint: take the [[suite]] from a new `shardgate init --config FILE`. If none is wanted, have unneeded_suites = [%s] at the top of the config", problem, list, list)
}
