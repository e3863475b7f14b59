package config

import (
	"strings"
	"testing"
)

func TestAConfigThatFollowsLeavesNothingOutUnasked(t *testing.T) {
	const test = "require('node:test')"
	follows := func(name string) string { return "[[suite]]\nname = '" + name + "'\nrunner = 'node'\ndetect = true\n" }
	twoCalls := func(script string) tree {
		return tree{"package.json": `{"scripts": {"test": "` + script + `"}}`, "a.test.js": test, "b.test.js": test}
	}
	member := `{"scripts": {"test": "node --test"}}`
	workspace := tree{
		"package.json": `{"workspaces": ["a", "b"], "scripts": {"test": "node --test r.test.js && npm test --workspaces"}}`, "r.test.js": test,
		"a/package.json": member, "a/a.test.js": test, "b/package.json": member, "b/b.test.js": test,
	}
	withoutB := "unneeded_suites = ['node --test b.test.js']\n" + follows("node-1")
	for name, c := range map[string]struct {
		tree         tree
		config, want string
	}{
		"a call left out":       {twoCalls("node --test a.test.js && node --test b.test.js"), withoutB, ""},
		"calls swapped":         {twoCalls("node --test b.test.js && node --test a.test.js"), withoutB, `runs: "node --test a.test.js"`},
		"the only one, renamed": {twoCalls("node --test"), follows("mine"), ""},
		"a member renamed":      {workspace, follows("node") + follows("api") + follows("b"), "which has there: node, a, b"},
		"a command for one":     {workspace, follows("node") + "[[suite]]\nname = 'a'\nrunner = 'node'\ncommand = 'cd a && node --test'", `runs: "b"`},
		"a member by its dir":   {workspace, follows("node") + follows("b") + follows("mine") + "dir = 'a'", ""},
	} {
		config := load(t, c.config)
		suites, _, err := config.Suites(c.tree, nil)
		if err == nil {
			err = config.CheckPassedOver(c.tree, suites)
		}
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
