package runner

import (
	"strings"
	"testing"
)

func TestPassedOver(t *testing.T) {
	scripts := func(text string) mapTree { return mapTree{"package.json": `{"scripts": {` + text + `}}`} }
	withMember := func(test string) mapTree {
		tree := scripts(`"unit": "jest", "test": "` + test + `"`)
		tree["p/package.json"] = `{"scripts": {"unit": "mocha"}}`
		return tree
	}
	for name, c := range map[string]struct {
		tree mapTree
		want string
	}{
		"bats beside go":              {mapTree{"go.mod": "", "test/a.bats": ""}, "bats test/a.bats"},
		"bats alone":                  {mapTree{"a.bats": ""}, ""},
		"bats of a sample":            {mapTree{"go.mod": "", "examples/a.bats": "", "vendor/a.bats": ""}, ""},
		"rust":                        {mapTree{"pytest.ini": "", "Cargo.toml": "", "src/a.rs": "", "src/b.rs": "  #[tokio::test]\n"}, "cargo src/b.rs"},
		"rust without a test":         {mapTree{"pytest.ini": "", "Cargo.toml": "", "src/a.rs": "fn test() {}"}, ""},
		"java":                        {mapTree{"go.mod": "", "sdk/pom.xml": "", "sdk/src/test/java/ATest.java": ""}, "junit sdk/src/test/java/ATest.java"},
		"ruby as mere data":           {mapTree{"go.mod": "", "lexers/a_spec.rb": ""}, ""},
		"a second step":               {scripts(`"test": "jest && nyc --all mocha"`), "mocha package.json"},
		"another script":              {scripts(`"test": "jest && npm run e2e", "e2e": "playwright test"`), "playwright test package.json"},
		"scripts by pattern":          {scripts(`"test": "run-s test:*", "test:a": "jest", "test:b": "ava"`), "ava package.json"},
		"posttest":                    {scripts(`"test": "jest", "posttest": "node_modules/.bin/_mocha"`), "mocha package.json"},
		"a step of its own":           {scripts(`"test": "jest a && ./run-tests"`), "./run-tests package.json"},
		"such a step alone":           {mapTree{"go.mod": "", "package.json": `{"scripts": {"test": "node test.js"}}`}, "node test.js package.json"},
		"one that is the suite":       {mapTree{"jest.config.js": "", "package.json": `{"scripts": {"test": "craco test"}}`}, ""},
		"npm's placeholder":           {scripts(`"test": "echo \"Error: no test specified\" && exit 1"`), ""},
		"steps seen to":               {scripts(`"test": "jest && go test ./... && tsc --noEmit -p test && prettier -c test && rimraf test/out"`), ""},
		"chores":                      {scripts(`"test": "cspell test && babel test -d out && jest && ./stop-test-db.sh && node check-test-coverage.js"`), ""},
		"a chore's word as an option": {scripts(`"test": "jest a && ./run-tests --coverage"`), "./run-tests --coverage package.json"},
		"a script apart":              {scripts(`"test": "jest *", "e2e": "playwright test"`), ""},
		"only named":                  {scripts(`"test": "eslint --env mocha . && node --test --test-reporter tap | tap-spec"`), ""},
		"an ignored folder":           {scripts(`"test": "eslint e2e && jest --testPathIgnorePatterns e2e", "e2e": "playwright test"`), ""},
		"a nameless script":           {scripts(`"": "", "test": "( node run.js '' )"`), ""},
		"pnpm's expression":           {scripts(`"test": "pnpm run '/^test:/'", "test:a": "jest", "test:b": "ava"`), "ava package.json"},
		"members' own name":           {withMember("jest && npm run unit --workspaces"), "mocha p/package.json"},
		"after a cd":                  {withMember("jest && (cd p && npm run unit)"), "mocha p/package.json"},
		"the root's namesake":         {withMember("npm run unit"), ""},
		"com.example":                 {mapTree{"go.mod": "", "pom.xml": "", "src/test/java/com/example/A.java": ""}, "junit src/test/java/com/example/A.java"},
		"java of a sample":            {mapTree{"go.mod": "", "pom.xml": "", "examples/src/test/java/A.java": ""}, ""},
		"android's stub":              {mapTree{"go.mod": "", "app/build.gradle": "", "app/src/test/java/ExampleUnitTest.java": ""}, ""},
		"the docs' Gemfile":           {mapTree{"go.mod": "", "docs/Gemfile": "", "lexers/a_spec.rb": ""}, ""},
		"a crate as data":             {mapTree{"go.mod": "", "tests/data/Cargo.toml": "", "tests/data/a.rs": "#[test]"}, ""},
		"a member":                    {mapTree{"go.mod": "", "web/package.json": `{"scripts": {"test": "karma start"}}`}, "karma web/package.json"},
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
