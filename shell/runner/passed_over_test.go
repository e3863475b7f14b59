package runner

import (
	"strings"
	"testing"
)

func passedOver(tree mapTree) string {
	var all []string
	for _, tests := range PassedOver(tree, ".", DetectAll(tree, ".")) {
		steps := strings.Join(append([]string{tests.Tool}, tests.MoreSteps...), ", ")
		all = append(all, map[bool]string{true: "needed "}[tests.Needed]+steps+" "+tests.File)
	}
	return strings.Join(all, "; ")
}

func TestPassedOver(t *testing.T) {
	scripts := func(text string) mapTree { return mapTree{"package.json": `{"scripts": {` + text + `}}`} }
	withMember := func(test string) mapTree {
		tree := scripts(`"unit": "jest", "test": "` + test + `"`)
		tree["p/package.json"] = `{"scripts": {"unit": "mocha"}}`
		return tree
	}
	withClient := func(test string) mapTree {
		tree := scripts(`"test": "` + test + `"`)
		tree["c/package.json"], tree["c/a.test.js"] = `{"scripts": {"test": "jest unit", "serve": "./cli"}}`, ""
		return tree
	}
	withNx := func(options, targets string) mapTree {
		return mapTree{
			"package.json":   `{"workspaces": ["*"], "scripts": {"test": "nx run-many ` + options + `"}}`,
			"a/package.json": `{"scripts": {"test": "jest"}}`, "a/a.test.js": "", "b/project.json": `{"targets": ` + targets + `}`,
		}
	}
	for name, c := range map[string]struct {
		tree mapTree
		want string
	}{
		"bats beside go":                {mapTree{"go.mod": "", "test/a.bats": ""}, "bats test/a.bats"},
		"bats alone":                    {mapTree{"a.bats": ""}, ""},
		"bats of a sample":              {mapTree{"go.mod": "", "examples/a.bats": "", "vendor/a.bats": ""}, ""},
		"shell tests":                   {mapTree{"go.mod": "", "tests/test_cli.sh": ""}, "shell tests/test_cli.sh"},
		"shell helpers":                 {mapTree{"go.mod": "", "scripts/unit_test.sh": "go test", "tests/setup.sh": "", "tests/fixtures/test_a.sh": ""}, ""},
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
		"tests behind lint":             {scripts(`"test": "npm run lint && jest", "lint": "node test/rules.js"`), "needed node test/rules.js package.json"},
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
		"a hidden runner below":         {mapTree{"go.mod": "", "w/package.json": `{"jest": {}, "scripts": {"test": "craco test"}}`}, "cd w && craco test w/package.json"},
		"a package's test script":       {withClient("cd c && npm ci && npm test"), ""},
		"another of its scripts":        {withClient("npm --prefix c run serve"), "cd c && ./cli c/package.json"},
		"a runner in it":                {withClient("cd c && npx jest other"), "cd c && jest other package.json"},
		"members without a script":      {withClient("pnpm -r lint && jest && pnpm -r exec node check.js"), "pnpm -r exec node check.js package.json"},
		"packages that call each other": {mapTree{"package.json": `{"scripts": {"test": "jest && npm test --prefix c"}}`, "c/package.json": `{"scripts": {"test": "cd .. && npm test"}}`}, ""},
		"a compiler after the tests":    {scripts(`"test": "jest && npm run build", "build": "tsc && cp a b"`), ""},
		"tests named as a build":        {scripts(`"test": "jest && npm run build:e2e && npm run build:test", "build:test": "node e2e.js", "build:e2e": "mocha"`), "mocha package.json; npm run build:test package.json"},
		"a build for another package":   {withClient("tsc && cd c && npm test"), "needed tsc package.json"},
		"a service for another package": {withClient("./start-test-db.sh && cd c && npm test"), "needed ./start-test-db.sh package.json"},
		"a build in a pipeline":         {scripts(`"pretest": "node gen.js | tee a.json", "test": "jest"`), "needed node gen.js package.json"},
		"a build on a condition":        {scripts(`"test": "([ -f a ] || cp b a) && ([ -f c ] && mv c d); if true; then touch e; fi; tsc; jest"`), "needed cp b a package.json; needed [ -f c ] package.json; needed mv c d package.json; needed touch e package.json"},
		"a comparison":                  {scripts(`"test": "jest && grep -q a b && git diff --exit-code && git diff && (grep a c || true) && [[ -f d ]] || exit 1"`), "grep -q a b package.json; git diff --exit-code package.json; [[ -f d ]] package.json"},
		"a grep behind a runner":        {scripts(`"test": "jest && pytest | grep passed"`), "grep passed package.json"},
		"an exit on a condition":        {scripts(`"test": "jest; if grep -q a b; then exit 1; fi"`), "exit 1 package.json"},
		"a file from a pipeline":        {scripts(`"test": "cat a | sort > b && sed s/a/b/ -i c && jest"`), "needed sort > b package.json; needed sed s/a/b/ -i c package.json"},
		"a file by tee":                 {scripts(`"test": "sed s/a/b/ c | tee d && jest || { echo e; exit 1; }"`), "needed sed s/a/b/ c package.json"},
		"a task's generator":            {mapTree{"go.mod": "", "Makefile": "test:\n\tnpm run generate\n\tgo test", "package.json": `{"scripts": {"generate": "node a.js"}}`}, "needed npm run generate package.json"},
		"no shell's syntax":             {scripts(`"test": "jest && (a"`), "jest && (a package.json"},
		"a build behind a pardon":       {scripts(`"test": "eslint . || true && tsc || exit 1 && cp a b && jest"`), ""},
		"a step in a substitution":      {scripts(`"test": "export A=$(pwd) && jest && [ $(./cli) = ok ] && b=$(./e2e)"`), "[ $(./cli) = ok ] package.json; b=$(./e2e) package.json"},
		"verbose tests":                 {scripts(`"test": "node -v && jest && ./e2e.sh -v && git submodule foreach make"`), "./e2e.sh -v package.json; git submodule foreach make package.json"},
		"type tests":                    {scripts(`"test": "jest && tsd"`), "tsd package.json"},
		"a linter by its path":          {scripts(`"test": "node node_modules/eslint/bin/eslint.js . && jest"`), ""},
		"another's library":             {mapTree{"go.mod": "", "CMakeLists.txt": "", "deps/z/CMakeLists.txt": "add_test(a a)"}, ""},
		"Nx's scripts":                  {withNx("-t lint test", `{}`), ""},
		"a target of a plugin":          {withNx("-t test e2e", `{}`), "nx run-many -t test e2e package.json"},
		"a target of a project":         {withNx("--target=test", `{"test": {"command": "./e2e"}}`), "nx run-many --target=test package.json"},
		"a build before a linter":       {withClient("jest && make e2e && pnpm -r lint"), "needed make e2e package.json"},
		"a build before mocha":          {scripts(`"test": "make && mocha"`), "mocha package.json"},
		"another package's build":       {mapTree{"package.json": `{"scripts": {"test": "npm run bundle --prefix l && jest"}}`, "l/package.json": `{"scripts": {"bundle": "tsup"}}`}, "needed tsup l/package.json"},
		"cmake":                         {mapTree{"go.mod": "", "CMakeLists.txt": "project(a)", "t/CMakeLists.txt": "  ADD_TEST (a a)"}, "ctest t/CMakeLists.txt"},
		"dotnet and perl":               {mapTree{"go.mod": "", "a/A.Tests.csproj": "", "cpanfile": "", "t/a.t": ""}, "dotnet a/A.Tests.csproj; prove t/a.t"},
		"a package for JSR":             {mapTree{"go.mod": "", "deno.json": "", "a.test.ts": "test()"}, ""},
		"a chore's word as an option":   {scripts(`"test": "jest a && ./run-tests --coverage"`), "./run-tests --coverage package.json"},
		"a script apart":                {scripts(`"test": "jest *", "e2e": "playwright test"`), "playwright test package.json"},
		"only named":                    {scripts(`"test": "eslint --env mocha . && node --test --test-reporter tap | tap-spec"`), ""},
		"an ignored folder":             {scripts(`"test": "eslint e2e && jest --testPathIgnorePatterns e2e"`), ""},
		"a nameless script":             {scripts(`"": "", "test": "( jest '' )"`), ""},
		"pnpm's expression":             {scripts(`"test": "pnpm run '/^test:/'", "test:a": "jest", "test:b": "ava"`), "ava package.json"},
		"members' own name":             {withMember("jest && npm run unit --workspaces"), "mocha p/package.json"},
		"after a cd":                    {withMember("jest && (cd p && npm run unit)"), "mocha p/package.json"},
		"the root's namesake":           {withMember("npm run unit"), "mocha p/package.json"},
		"com.example":                   {mapTree{"go.mod": "", "pom.xml": "", "src/test/java/com/example/A.java": ""}, "junit src/test/java/com/example/A.java"},
		"java of a sample":              {mapTree{"go.mod": "", "pom.xml": "", "examples/src/test/java/A.java": ""}, ""},
		"android's stub":                {mapTree{"go.mod": "", "app/build.gradle": "", "app/src/test/java/ExampleUnitTest.java": ""}, ""},
		"the docs' Gemfile":             {mapTree{"go.mod": "", "docs/Gemfile": "", "lexers/a_spec.rb": ""}, ""},
		"a crate as data":               {mapTree{"go.mod": "", "tests/data/Cargo.toml": "", "tests/data/a.rs": "#[test]"}, ""},
		"a copied package":              {mapTree{"go.mod": "", "static/js/a/package.json": `{"scripts": {"test": "grunt ci"}}`, "static/js/a/a.js": ""}, ""},
		"assets with tests":             {mapTree{"go.mod": "", "static/a/package.json": `{"scripts": {"test": "grunt ci"}}`, "static/a/spec/a.js": ""}, "cd static/a && grunt ci static/a/package.json"},
		"a member":                      {mapTree{"go.mod": "", "web/package.json": `{"scripts": {"test": "karma start"}}`}, "karma web/package.json"},
	} {
		if got := passedOver(c.tree); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
