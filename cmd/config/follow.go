package config

import (
	"cmp"
	"slices"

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
	found := slices.DeleteFunc(slices.Clone(detected[s.Dir]), func(other shell.Suite) bool { return other.Runner != s.Runner })
	at := slices.IndexFunc(found, func(other shell.Suite) bool { return s.isNamed(other.Name) })
	if at < 0 {
		at = slices.IndexFunc(found, func(other shell.Suite) bool { return other.Name == "" || other.Name == other.Runner })
	}
	if at < 0 {
		return nil, s.from.place("detect").errorf("the suite %s is not detected in this commit\n"+
			"hint: compare the config with a new `shardgate init --config FILE`, or write the suite's command in place of detect", cmp.Or(s.Name, s.Runner))
	}
	filled := s.fill(found[at], false)
	// Whoever has deleted the install or the setup that init wrote wants none.
	filled.Detected.Setup = filled.Detected.Setup && filled.Deps.Install == "" && filled.Setup == ""
	filled.Deps, filled.Setup = s.Deps, s.Setup
	return []suite{filled}, nil
}

// checkNewSuites keeps a config that follows the project from falling behind it.
func (c *Config) checkNewSuites(tree runner.Tree, suites []shell.Suite) error {
	at := slices.IndexFunc(c.suites, func(s suite) bool { return s.follows })
	if at < 0 {
		return nil
	}
	for _, found := range runner.DetectAll(tree, ".") {
		name := cmp.Or(found.Name, found.Runner)
		if !slices.Contains(c.unneededSuites, name) && !slices.ContainsFunc(suites, func(s shell.Suite) bool { return standsFor(s, found) }) {
			return c.suites[at].from.place("").errorf("the commit has tests that no suite of the config runs: %s\n"+
				"hint: copy their [[suite]] from a new `shardgate init --config FILE`, or have unneeded_suites = [%q] at the top of the config", describe(found), name)
		}
	}
	return nil
}

// standsFor trusts a command that the user has written to run what they want of that runner's tests.
func standsFor(s, found shell.Suite) bool {
	return s.Name == cmp.Or(found.Name, found.Runner) && !s.Detected.Command ||
		s.Runner == found.Runner && s.Dir == found.Dir && (!s.Detected.Command || s.Command == found.Command)
}
