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
	withClient := func(test string) mapTree {
		tree := scripts(`"test": "` + test + `"`)
		tree["c/package.json"], tree["c/a.test.js"] = `{"scripts": {"test": "jest unit", "e2e": "jest e2e"}}`, ""
		return tree
	}
	for name, c := range map[string]struct {
		tree mapTree
		want string
	}{
		"bats beside go":                {mapTree{"go.mod": "", "test/a.bats": ""}, "bats test/a.bats"},
		"bats alone":                    {mapTree{"a.bats": ""}, ""},
		"bats of a sample":              {mapTree{"go.mod": "", "examples/a.bats": "", "vendor/a.bats": ""}, ""},
		"rust":                          {mapTree{"pytest.ini": "", "Cargo.toml": "", "src/a.rs": "", "src/b.rs": "  #[tokio::test]\n"}, "cargo src/b.rs"},
		"rust without a test":           {mapTree{"pytest.ini": "", "Cargo.toml": "", "src/a.rs": "fn test() {}"}, ""},
		"java":                          {mapTree{"go.mod": "", "sdk/pom.xml": "", "sdk/src/test/java/ATest.java": ""}, "junit sdk/src/test/java/ATest.java"},
		"ruby as mere data":             {mapTree{"go.mod": "", "lexers/a_spec.rb": ""}, ""},
		"a second step":                 {scripts(`"test": "jest && nyc --all mocha"`), "mocha package.json"},
		"another script":                {scripts(`"test": "jest && npm run e2e", "e2e": "playwright test"`), "playwright test package.json"},
		"scripts by pattern":            {scripts(`"test": "run-s test:*", "test:a": "jest", "test:b": "ava"`), "ava package.json"},
		"posttest":                      {scripts(`"test": "jest", "posttest": "node_modules/.bin/_mocha"`), "mocha package.json"},
		"a step of its own":             {scripts(`"test": "jest a && ./run-tests"`), "./run-tests package.json"},
		"such a step alone":             {mapTree{"go.mod": "", "package.json": `{"scripts": {"test": "node test.js"}}`}, "node test.js package.json"},
		"one that is the suite":         {mapTree{"jest.config.js": "", "package.json": `{"scripts": {"test": "craco test"}}`}, ""},
		"npm's placeholder":             {scripts(`"test": "echo \"Error: no test specified\" && exit 1"`), ""},
		"steps seen to":                 {scripts(`"test": "jest && go test ./... && tsc --noEmit -p test && prettier -c test && rimraf test/out"`), ""},
		"chores":                        {scripts(`"test": "npm ci && cspell test && babel test -d out && npx eslint . && jest | tee log && nyc report"`), ""},
		"tests named like a chore":      {scripts(`"test": "jest && ./check-api.sh && npm run clean", "clean": "node clean.js"`), "./check-api.sh package.json; node clean.js package.json"},
		"a linter of its own":           {scripts(`"test": "npm run lint && jest", "lint": "node tools/style.js"`), ""},
		"tests behind lint":             {scripts(`"test": "npm run lint && jest", "lint": "node test/rules.js"`), "node test/rules.js package.json"},
		"a service":                     {scripts(`"pretest": "docker compose up -d", "test": "jest"`), "needed docker compose up -d package.json"},
		"a server":                      {scripts(`"test": "node setup-server.js & jest"`), "needed node setup-server.js package.json"},
		"one beside the runner":         {scripts(`"test": "concurrently -k -n a,b vite vitest"`), "needed vite package.json"},
		"a runner in a container":       {scripts(`"test": "docker compose run app jest"`), "docker compose run app jest package.json"},
		"one more package":              {scripts(`"test": "npm i --no-save x && jest"`), "needed npm i --no-save x package.json"},
		"a fixture's install":           {scripts(`"test": "npm ci --prefix fixture && jest"`), "needed cd fixture && npm ci package.json"},
		"a build before the tests":      {scripts(`"test": "make all && node gen.js 'a b' && jest"`), ""},
		"make after them":               {scripts(`"test": "jest && make integration"`), "make integration package.json"},
		"a script that is missing":      {scripts(`"test": "jest && npm run a && npm run b --if-present"`), "npm run a package.json"},
		"a guessed runner":              {mapTree{"a.test.js": "'node:test'", "package.json": `{"scripts": {"test": "./run-tests"}}`}, "./run-tests package.json"},
		"a hidden runner below":         {mapTree{"go.mod": "", "w/package.json": `{"jest": {}, "scripts": {"test": "craco test"}}`}, "craco test w/package.json"},
		"a package's test script":       {withClient("cd c && npm ci && npm test"), ""},
		"another of its scripts":        {withClient("npm --prefix c run e2e"), "jest e2e c/package.json"},
		"a runner in it":                {withClient("cd c && npx jest other"), "cd c && jest other package.json"},
		"members without a script":      {withClient("pnpm -r lint && jest && pnpm -r exec node check.js"), "pnpm -r exec node check.js package.json"},
		"packages that call each other": {mapTree{"package.json": `{"scripts": {"test": "jest && npm test --prefix c"}}`, "c/package.json": `{"scripts": {"test": "cd .. && npm test"}}`}, ""},
		"cmake":                         {mapTree{"go.mod": "", "CMakeLists.txt": "project(a)", "t/CMakeLists.txt": "  ADD_TEST (a a)"}, "ctest t/CMakeLists.txt"},
		"dotnet and perl":               {mapTree{"go.mod": "", "a/A.Tests.csproj": "", "cpanfile": "", "t/a.t": ""}, "dotnet a/A.Tests.csproj; prove t/a.t"},
		"a package for JSR":             {mapTree{"go.mod": "", "deno.json": "", "a.test.ts": "test()"}, ""},
		"a chore's word as an option":   {scripts(`"test": "jest a && ./run-tests --coverage"`), "./run-tests --coverage package.json"},
		"a script apart":                {scripts(`"test": "jest *", "e2e": "playwright test"`), ""},
		"only named":                    {scripts(`"test": "eslint --env mocha . && node --test --test-reporter tap | tap-spec"`), ""},
		"an ignored folder":             {scripts(`"test": "eslint e2e && jest --testPathIgnorePatterns e2e", "e2e": "playwright test"`), ""},
		"a nameless script":             {scripts(`"": "", "test": "( jest '' )"`), ""},
		"pnpm's expression":             {scripts(`"test": "pnpm run '/^test:/'", "test:a": "jest", "test:b": "ava"`), "ava package.json"},
		"members' own name":             {withMember("jest && npm run unit --workspaces"), "mocha p/package.json"},
		"after a cd":                    {withMember("jest && (cd p && npm run unit)"), "mocha p/package.json"},
		"the root's namesake":           {withMember("npm run unit"), ""},
		"com.example":                   {mapTree{"go.mod": "", "pom.xml": "", "src/test/java/com/example/A.java": ""}, "junit src/test/java/com/example/A.java"},
		"java of a sample":              {mapTree{"go.mod": "", "pom.xml": "", "examples/src/test/java/A.java": ""}, ""},
		"android's stub":                {mapTree{"go.mod": "", "app/build.gradle": "", "app/src/test/java/ExampleUnitTest.java": ""}, ""},
		"the docs' Gemfile":             {mapTree{"go.mod": "", "docs/Gemfile": "", "lexers/a_spec.rb": ""}, ""},
		"a crate as data":               {mapTree{"go.mod": "", "tests/data/Cargo.toml": "", "tests/data/a.rs": "#[test]"}, ""},
		"a member":                      {mapTree{"go.mod": "", "web/package.json": `{"scripts": {"test": "karma start"}}`}, "karma web/package.json"},
	} {
		var got []string
		for _, tests := range PassedOver(c.tree, ".", DetectAll(c.tree, ".")) {
			got = append(got, map[bool]string{true: "needed "}[tests.Needed]+tests.Tool+" "+tests.File)
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
