package runner

import (
	"strings"
	"testing"
)

// wantWithStep puts each step in the place of STEP in each file, and expects it to be left out or not.
func wantWithStep(t *testing.T, files [][2]string, isLeftOut map[string]bool) {
	t.Helper()
	for _, file := range files {
		for step, want := range isLeftOut {
			tree := projectWith(file[0], strings.ReplaceAll(file[1], "STEP", step), "tools/gen-docs.sh", "./cli", "tools/style.py", "")
			if got := passedOver(tree); (got != "") != want {
				t.Errorf("%q with %s gives %q", file, step, got)
			}
		}
	}
}

func TestATaskWhoseNameTellsNothingMayTest(t *testing.T) {
	wantWithStep(t, [][2]string{
		{"Makefile", ".PHONY: drive watch\ndrive:\n\tSTEP\nwatch:\n\t./cli"},
		{"Makefile", "all: docs more\ndocs:\n\t./cli\nmore:\n\tSTEP"},
		{"Makefile", "build-and-verify:\n\tSTEP"},
		{"Makefile", "test-install:\n\tSTEP"},
		{"Makefile", ".drive:\n\tSTEP"},
		{"package.json", `{"scripts": {"test": "jest", "all": "npm run docs && STEP", "docs": "./cli"}}`},
		{".github/workflows/a.yml", "name: Python package\njobs:\n  build-linux:\n    steps: [{run: STEP}]"},
		{".github/workflows/a.yml", "name: Build and deploy\njobs:\n  a:\n    steps: [{run: STEP}]\n  deploy:\n    steps: [{run: ./cli}]"},
		{"justfile", "verify:\n  STEP"},
		{"package.json", `{"scripts": {"test": "jest", "drive": "STEP"}}`},
		{"tox.ini", "[tox]\nenvlist = py\n[testenv:cli]\ncommands = STEP"},
		{".github/workflows/a.yml", "name: Build\njobs:\n  build:\n    steps: [{run: STEP}, {name: Bump the version, run: ./cli}]"},
		{".gitlab-ci.yml", "a: {stage: verify, script: STEP}"},
	}, map[string]bool{
		"sh drive.sh": true, "./cli": true, "python -m a.drive": true, "go run . build": true, "hurl docs/a.hurl": true, "docker run a ./drive.sh": true,
		"python check_server.py": true, "docker run a pytest": true, "docker-compose run --rm app": true, "grep -q ok out": true, "diff want got": true, "python -c 'import a'": true,
		"curl -O https://a.example/get.sh": false, "python -c 'print(1)'": false,
		"pytest": false, "sh tools/gen-docs.sh": false, "node post-comment.js": false, "mkdocs build": false, "gh issue close 1": false, "python tools/style.py": false,
	})
}

func TestANameForStyleExcusesOnlyLinters(t *testing.T) {
	wantWithStep(t, [][2]string{
		{"Makefile", "test: lint\n\tgo test\nlint: vet\nvet:\n\tSTEP"},
		{"tox.ini", "[tox]\nenvlist = py,lint\n[testenv:lint]\ncommands = STEP"},
		{"tox.ini", "[tox]\nenvlist = py,lint\n[testenv]\ncommands =\n  lint: STEP"},
		{"noxfile.py", "@nox.session\ndef lint(s):\n  s.run('STEP')"},
		{"Makefile", "ci: lint\nlint:\n\tSTEP"},
	}, map[string]bool{
		"sh drive.sh": true, "./cli": true, "python ci/run.py": true, "go test -tags db": true,
		"styler tests": false, "python tools/style.py": false, "ci/lint.sh": false, "bin/styler": false,
	})
	wantLeftOut(t, projectWith("Makefile", "test:\n\tsh ci/lint.sh", "ci/lint.sh", "styler; sh drive.sh"), "sh ci/lint.sh Makefile")
	wantLeftOut(t, projectWith("package.json", `{"scripts": {"test": "jest && npm run lint", "lint": "styler && sh drive.sh"}}`), "sh drive.sh package.json")
}

func TestOtherWorkMayStartAProgramThatIsNamedForTests(t *testing.T) {
	wantWithStep(t, [][2]string{
		{"Makefile", "release:\n\tSTEP"},
		{"package.json", `{"scripts": {"test": "jest", "build": "tsc && STEP"}}`},
	}, map[string]bool{"node test/api.js": true, "./build/smoke": true, "python manage.py test": true, "node test/gen-fixtures.js": false, "./cli": false, "styler tests": false, "vite build --mode test": false})
}
