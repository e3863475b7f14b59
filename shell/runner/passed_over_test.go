package runner

import (
	"strings"
	"testing"
)

func TestPassedOver(t *testing.T) {
	scripts := func(text string) mapTree { return mapTree{"package.json": `{"scripts": {` + text + `}}`} }
	for name, c := range map[string]struct {
		tree mapTree
		want string
	}{
		"bats beside go":      {mapTree{"go.mod": "", "test/a.bats": ""}, "bats test/a.bats"},
		"bats alone":          {mapTree{"a.bats": ""}, ""},
		"bats of a sample":    {mapTree{"go.mod": "", "examples/a.bats": "", "vendor/a.bats": ""}, ""},
		"rust":                {mapTree{"pytest.ini": "", "Cargo.toml": "", "src/a.rs": "", "src/b.rs": "  #[tokio::test]\n"}, "cargo src/b.rs"},
		"rust without a test": {mapTree{"pytest.ini": "", "Cargo.toml": "", "src/a.rs": "fn test() {}"}, ""},
		"java":                {mapTree{"go.mod": "", "sdk/pom.xml": "", "sdk/src/test/java/ATest.java": ""}, "junit sdk/src/test/java/ATest.java"},
		"ruby as mere data":   {mapTree{"go.mod": "", "lexers/a_spec.rb": ""}, ""},
		"a second step":       {scripts(`"test": "jest && nyc --all mocha"`), "mocha package.json"},
		"another script":      {scripts(`"test": "jest && npm run e2e", "e2e": "playwright test"`), "playwright test package.json"},
		"scripts by pattern":  {scripts(`"test": "run-s test:*", "test:a": "jest", "test:b": "ava"`), "ava package.json"},
		"posttest":            {scripts(`"test": "jest", "posttest": "node_modules/.bin/_mocha"`), "mocha package.json"},
		"a script apart":      {scripts(`"test": "jest *", "e2e": "playwright test"`), ""},
		"only named":          {scripts(`"test": "eslint --env mocha . && node --test --test-reporter tap | tap-spec"`), ""},
		"a member":            {mapTree{"go.mod": "", "web/package.json": `{"scripts": {"test": "karma start"}}`}, "karma web/package.json"},
	} {
		var got []string
		for _, tests := range PassedOver(c.tree, ".", DetectAll(c.tree, ".")) {
			got = append(got, tests.Tool+" "+tests.File)
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
