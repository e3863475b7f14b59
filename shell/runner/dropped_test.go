package runner

import (
	"maps"
	"strings"
	"testing"
)

func TestDropped(t *testing.T) {
	script := func(text string) string { return `{"scripts": {"test": "` + text + `"}}` }
	const gone, onNode = "gone", "require('node:test')"
	two := mapTree{"package.json": script("jest && node --test"), "a.test.js": "", "b.test.js": onNode}
	workspace := mapTree{
		"package.json":     `{"workspaces": ["p/*"], "scripts": {"test": "npm test --workspaces"}}`,
		"p/a/package.json": script("jest"), "p/a/a.test.js": "", "p/b/package.json": script("jest"), "p/b/b.test.js": "",
	}
	for name, c := range map[string]struct {
		base, change mapTree
		want         string
	}{
		"a mistyped script":       {mapTree{"package.json": script("node --test"), "test/a.js": "", "test_a.py": ""}, mapTree{"package.json": script("nodee --test")}, "node test/a.js"},
		"another runner":          {mapTree{"package.json": script("jest"), "a.test.js": ""}, mapTree{"package.json": script("vitest")}, ""},
		"a lost go.mod":           {mapTree{"go.mod": "", "a_test.go": "", "test_a.py": ""}, mapTree{"go.mod": gone}, "go a_test.go"},
		"bats beside a newcomer":  {mapTree{"a.bats": ""}, mapTree{"go.mod": ""}, "command a.bats"},
		"one step of two":         {two, mapTree{"package.json": script("jest")}, "node b.test.js"},
		"the other step":          {two, mapTree{"package.json": script("node --test")}, "jest a.test.js"},
		"a step with its tests":   {two, mapTree{"package.json": script("jest"), "b.test.js": gone}, ""},
		"a member's script":       {workspace, mapTree{"p/b/package.json": script("jets")}, "jest p/b/b.test.js"},
		"a member with its tests": {workspace, mapTree{"p/b/package.json": gone, "p/b/b.test.js": gone}, ""},
		"a package below":         {mapTree{"go.mod": "", "w/package.json": script("jest"), "w/a.test.js": ""}, mapTree{"w/package.json": "{"}, "jest w/a.test.js"},
		"members run as one":      {workspace, mapTree{"package.json": script("vitest")}, ""},
	} {
		cut := maps.Clone(c.base)
		maps.Copy(cut, c.change)
		maps.DeleteFunc(cut, func(_, content string) bool { return content == gone })
		if runner, file := Dropped(DetectAll, c.base, cut, "."); strings.TrimSpace(runner+" "+file) != c.want {
			t.Errorf("%s: got %q and %q, want %q", name, runner, file, c.want)
		}
	}
}
