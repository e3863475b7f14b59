package runner

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// projectWith has Go and Python tests, a script that tests its program, and then files by name and content.
func projectWith(files ...string) mapTree {
	tree := mapTree{"go.mod": "", "pytest.ini": "", "test_a.py": "unittest.main()", "test_b.py": "environ['DB']", "drive.sh": "./cli", "ci/run.py": "", "ci/lint.sh": "styler . | grep a || exit 1", "a.go": "//go:generate a"}
	for pair := range slices.Chunk(files, 2) {
		tree[pair[0]] = pair[1]
	}
	return tree
}

func wantLeftOut(t *testing.T, tree mapTree, want string) {
	t.Helper()
	saved := maps.Clone(tree)
	for name, content := range tree {
		saved[name] = "\ufeff" + strings.ReplaceAll(content, "\n", "\r\n")
	}
	if got, asSaved := passedOver(tree), passedOver(saved); got != want || asSaved != want {
		t.Errorf("%q\ngives %q, and with a BOM and CRLF %q; want %q", tree, got, asSaved, want)
	}
}

func TestEveryTaskFileShowsAScriptThatNoSuiteRuns(t *testing.T) {
	for _, c := range [][2]string{
		{"Makefile", "test:\n\tgo test ./...\n\n# more\n\t@STEP # all\n"},
		{"Makefile", "check: unit \\\n e2e ## all: of them\nunit:\ne2e: ; STEP"},
		{"Makefile", "RUN = $(LATER)\ntests:\n\t$(RUN)\nLATER := STEP\nLATER ?= true"},
		{"Makefile", "test:\n\t$(MAKE) -s more\nmore:\n\tSTEP"},
		{"Makefile", "test:\n\t$(MAKE) more V='STEP'\nmore:\n\t$(V)"},
		{"Makefile", "test: RUN = STEP\ntest: more\nmore:\n\t$(RUN)"},
		{"Makefile", "test: run-a\nrun-%:\n\tSTEP"},
		{"Makefile", "test: a\n%: common-%\ncommon-a:\n\tSTEP"},
		{"Makefile", "define run\n@echo $(1)\n@$(2)\nendef\ntest:\n\t$(call run,a,STEP)"},
		{"Makefile", "test:\n\t$(foreach d,a b,STEP;) true"},
		{"Makefile", "test:\n\t$(if $(SKIP),,STEP)"},
		{"Makefile", "ifndef SKIP\nMORE = more\nelse\nMORE =\nendif\ntest: $(MORE)\nmore:\n\tSTEP"},
		{"Makefile", "test: test-format\ntest-format:\n\ttimeout 60s uv run STEP"},
		{"Makefile", "test:\n\techo $(shell STEP)"},
		{"justfile", "test *args: && more\n    go test {{args}}\n\n[private]\nmore:\n    @STEP"},
		{"Justfile", "run := 'STEP'\nalias test := all\nall:\n  #!/bin/bash\n  if true; then\n    {{ run }}\n  fi"},
		{"Taskfile.yml", "vars: {RUN: STEP}\ntasks:\n  test:\n    cmds: ['go test {{.CLI_ARGS}}', {task: more}]\n  more: '{{.RUN}}'"},
		{"tox.ini", "[testenv]\ncommands =\n  {envpython} -m pytest \\\n   {posargs}\n\n# more\n  py3: STEP\n  lint: other"},
		{"tox.ini", "[tox]\nenvlist = py3,more,docs\n[testenv:more]\ncommands = STEP\n[testenv:docs]\ncommands = other\n[testenv:dev]\ncommands = other"},
		{"tox.toml", "[env_run_base]\ndeps = ['a']\ncommands = [['pytest', {replace = 'posargs', default = []}], ['STEP']]"},
		{"pyproject.toml", "[tool.tox]\nlegacy_tox_ini = '''\n[testenv]\ncommands = STEP'''"},
		{"pyproject.toml", "[tool.poe.tasks]\nmore = 'STEP'\ntest = ['more', {cmd = 'pytest'}]"},
		{"pyproject.toml", "[tool.pdm.scripts]\ntest = {composite = ['pytest {args}', 'STEP']}"},
		{"pyproject.toml", "[tool.hatch.envs.default.scripts]\ntest = ['pytest {args:.}', 'STEP']"},
		{"mise.toml", "[tasks.test]\ndepends = ['more']\n[tasks.more]\nrun = 'STEP'"},
		{"noxfile.py", "@nox.session\ndef tests(s):\n  s.run('pytest', *s.posargs, silent=True)\n  more(s)\ndef more(s):\n  s.run(\n\"STEP\", external=True,\n)"},
		{"justfile", "test:\n  just run\nrun:\n  STEP"},
		{".gitlab-ci.yml", "---\nspec: {inputs: {}}\n---\ntest: {script: STEP}"},
		{"hatch.toml", "[envs.test.scripts]\ntest = 'STEP'"},
		{"noxfile.py", "nox.options.sessions = ['a', 'docs']\n@nox.session\ndef a(s):\n  s.run('STEP')\n@nox.session\ndef docs(s):\n  s.run('b')"},
		{"tasks.py", "@task\ndef test(c):\n  c.run('pytest -q && STEP')"},
		{".github/workflows/a.yml", "jobs:\n  a:\n    steps:\n    - {name: Deploy, run: other}\n    - {name: Run tests, run: go test && STEP}"},
		{".github/workflows/a.yml", "jobs:\n  e2e:\n    steps:\n    - run: apt-get install a\n    - run: STEP"},
		{".github/workflows/a.yml", "jobs:\n  pg:\n    name: Testing\n    steps: [{name: Run, run: STEP}]"},
		{".github/workflows/a.yml", "jobs:\n  a:\n    steps: [{name: 'Run tests, upload coverage', run: $V, env: {V: STEP}}]"},
		{".github/actions/a/action.yml", "runs:\n  steps: [{name: Test, run: STEP}]"},
		{".gitlab-ci.yml", ".base: {script: STEP}\na: {stage: test, extends: .base}"},
		{"tox.ini", "[tox]\nenvlist = py{311,312}-{unit,cli}\n[testenv:py312-cli]\ncommands = STEP"},
		{"tox.ini", "[tox]\nenvlist = doctest\n[testenv:doctest]\ncommands = STEP"},
		{"tasks.py", "@task\ndef more(c):\n  run('STEP')\n@task(\n  pre=[more],\n)\ndef test(c): pass"},
		{"noxfile.py", "@nox.session(name='tests')\ndef all(s):\n  s.run('STEP')"},
		{"Taskfile.yml", "tasks:\n  all: {aliases: [test], cmd: STEP}"},
		{"justfile", "test a=('./' + '...'):\n  STEP"},
		{"Makefile", "test:\n\trun() { \"$$@\"; }; run echo; run STEP"},
		{".github/workflows/a.yml", "name: Tests\njobs:\n  build:\n    steps: [{name: Headers, run: docker run a}, {name: With races, run: STEP}, {name: Upload, run: ./up}]"},
		{".github/workflows/a.yml", "jobs:\n  test:\n    steps: [{uses: a/retry@v1, with: {command: STEP}}]"},
		{"Makefile", "ifdef B\nA ?= go test\nelse\nA ?= STEP\nendif\ntest:\n\t$(A)"},
		{"Makefile", "A = STEP\nifdef B\nA = go test\nendif\ntest:\n\t$(A)"},
		{".github/workflows/a.yml", "jobs:\n  test:\n    strategy: {matrix: {os: [ubuntu-latest, windows-latest], a: [go test, STEP]}}\n    runs-on: ${{ matrix.os }}\n    steps: [{run: '${{ matrix.a }}'}]"},
		{".github/workflows/e2e.yml", "jobs:\n  api:\n    steps: [{name: Run against release build, run: STEP}]"},
		{".github/workflows/a.yml", "jobs:\n  test:\n    steps: [{run: \"cmd=1\\nSTEP\"}]"},
		{".gitlab-ci.yml", "package: {stage: test, script: [pytest, STEP]}\npytest: {script: [go test]}\npages: {script: ./site}"},
		{"justfile", "test a=env('A', 'b') c = 'd' e=`pwd`:\n  STEP"},
		{"tox.ini", "[tox]\nenvlist = perf\n[testenv:perf]\ncommands = STEP"},
		{".github/workflows/a.yml", "jobs:\n  build-test:\n    steps: [{run: STEP}]"},
		{".github/workflows/a.yml", "jobs:\n  test:\n    steps: [{name: Build and run, run: STEP}]"},
		{".config/mise/mise.toml", "[tasks.test]\nrun = 'STEP'"},
		{"Makefile", "ifeq ($(OS),Windows_NT)\nSHELL := pwsh.exe\n.SHELLFLAGS := -Command\nendif\nB := $(shell git branch --show-current)\ntest:\n\tSTEP"},
		{"justfile", "v := `jq -r .version a.json`\ndefault:\n  just --list --unsorted -f a\ntest:\n  STEP"},
		{".gitlab-ci.yml", "test: {inherit: {default: false}, script: STEP}\nimage: a\nb: {stage: build, script: /kaniko/executor}"},
		{"tox.ini", "[testenv:py311]\ncommands = STEP"},
		{"Makefile", "all:\ntest:\n\t$(MAKE) -- more\nmore:\n\tSTEP"},
		{".gitlab-ci.yml", "unit-tests:\n  script: [go test, STEP]\ndeploy:\n  script: other"},
		{".circleci/config.yml", "jobs:\n  a:\n    steps:\n    - run: {name: Test, command: STEP}"},
	} {
		if got := passedOver(projectWith(c[0], strings.ReplaceAll(c[1], "STEP", "./drive.sh"))); strings.TrimPrefix(got, "needed ") != "./drive.sh "+c[0] {
			t.Errorf("%q gives %q", c, got)
		}
		wantLeftOut(t, projectWith(c[0], strings.ReplaceAll(c[1], "STEP", "pytest")), "")
	}
}

func TestWhatCannotBeFollowedIsLeftOut(t *testing.T) {
	for _, c := range [][3]string{
		{"Makefile", "test: more", "make more"},
		{"Makefile", "test: $(patsubst %.t,%.ok,$(shell ls *.t))", "make …"},
		{"Makefile", "test:\n\t$(MAKE) -C ci", "make -C ci"},
		{"Makefile", "A = true\nifdef B\nA = ./cli\nelse\nA = true a\nendif\ntest:\n\t$(A)", "…"},
		{"Makefile", "A = $(A)$(B)$(B)\nB = $(A)\ntest:\n\t$(B)", "…"},
		{"Makefile", "test:\n\t$(MAKE) test V=$(V)x", "make test"},
		{"Makefile", "test:\n\tif true", "… if true"},
		{"justfile", "test:\n  #!/usr/bin/env python\n  pass", "… #!/usr/bin/env python"},
		{"Taskfile.yml", "dotenv: [go.mod]\ntasks: {test: pytest}", "…=… pytest"},
		{"tox.ini", "[testenv]\nsetenv = file|.env\ncommands = pytest", "…=… pytest"},
		{"Makefile", "include fetched.mk", "make test"},
		{"Makefile", "test:\n\twhile read t; do go test -tags=$$t; done", "go test -tags=…"},
		{"justfile", "test a=((('b'))+'c' + ':'):\n  pytest", "… test a=((('b'))+'c' + ':'):"},
		{".github/workflows/a.yml", "jobs:\n  e2e:\n    steps: [{name: Scenarios, run: python -m a.drive}]", "a.drive"},
		{"justfile", "mod test", "… mod test"},
		{"Taskfile.yml", "includes: {test: other.yml}", "task test:test"},
		{"Taskfile.yml", "tasks: [", "task test"},
		{"tox.ini", "[testenv]\ncommands = {[base]commands}", "…"},
		{"noxfile.py", "@nox.session\ndef test(s):\n  s.run(*command)", "…"},
		{"noxfile.py", "@nox.session\ndef test(s):\n  assert a.b() == 1", "test …"},
		{"Makefile", "test:\n\t$(MAKE) -f a -f Makefile b\nb:", "make -f a -f Makefile b"},
		{".github/workflows/a.yml", "name: Tests\njobs:\n  a:\n    steps: [{run: mise run test}, {run: docker compose exec a b}, {run: terraform apply}]", "mise run test, docker compose exec a b, terraform apply"},
		{"magefile.go", "func Test() {}", "mage test"},
		{"Rakefile", "task :test do", "rake test"},
	} {
		wantLeftOut(t, projectWith(c[0], c[1]), c[2]+" "+c[0])
	}
}

func TestStepsOfATestTask(t *testing.T) {
	for step, want := range map[string]string{
		"go test -v -count 1 -race -coverprofile=a $$(go list ./... | grep -v a) || exit 1":       "",
		"mkdir -p out; go vet ./... && go build ./... && go install a.example/b@v1 && ci/lint.sh": "",
		"if grep -q a b; then echo a; fi; grep -v a b > c; CGO_ENABLED=0 gotestsum -- ./a/...":    "",
		"python -m coverage run -m pytest -q -m 'not slow' --cov=a tests; python test_a.py":       "",
		"go test -tags db ./...": "go test -tags db ./...",
		"go test . -integration": "go test . -integration",
		"go test ./testdata/a":   "go test ./testdata/a",
		"go test $$(cat flags)":  "go test …",
		"export DB=1; go test":   "DB=… go test",
		"pytest -p no:randomly; go run a.example/staticcheck@v1; test -z \"$$(gofmt -l .)\"; VERSION=1 go test":   "",
		"go test -tags db -run '^$$' -bench .; go test -tags '' ./...; sphinx-build -b html a b; python -m build": "",
		"go test -list Fuzz ./a; go test -test.timeout 1m; tox run --notest; diff-cover a.xml":                    "",
		"sphinx-build -b doctest a b": "sphinx-build -b doctest a b",
		"test -n \"$(A)\" || { echo usage; exit 1; }; echo a > out; go test | grep -v b; go tool cover -func c | grep total": "",
		"sort a | grep b; git status | grep c":        "grep b, grep c",
		"echo a > DB; go test":                        "needed echo a",
		"cat a | grep b; awk -f check.awk; sort -c c": "grep b, awk -f check.awk, sort -c c",
		"go env -w GOFLAGS=-tags=db":                  "go env -w GOFLAGS=-tags=db",
		"diff a b | tee log":                          "diff a b",
		"grep -Fq a b > log":                          "grep -Fq a b",
		"python test_b.py":                            "python test_b.py",
		"pytest --doctest-modules":                    "pytest --doctest-modules",
		"pytest -m slow":                              "",
		"pytest checks.py":                            "pytest checks.py",
		"jest":                                        "jest",
		"npm test":                                    "npm test",
		"npx mocha":                                   "mocha",
		"cd ci && python3 run.py":                     "cd ci && python3 run.py",
		"go run . | grep -q a":                        "go run ., grep -q a",
		"bin/cli --check; out/cat":                    "cli --check, out/cat",
		"find . -name '*.t' -exec sh {} +":            "find . -name *.t -exec sh {} +",
		"docker compose up -d; go test; ./cli":        "needed docker compose up -d, ./cli",
		"go build -o cli . && go generate; go test":   "needed go build -o cli ., go generate",
	} {
		if want != "" {
			want += " Makefile"
		}
		wantLeftOut(t, projectWith("Makefile", "test: vet go.mod\n\t"+step+"\nvet:\n\tstyler\nrelease:\n\t./cli"), want)
	}
}

func TestAScriptPassesOnlyIfItDoesNothingButStartARunner(t *testing.T) {
	const wrapper = "#!/usr/bin/env bash\nset -eu\ncd \"$(dirname \"$0\")/..\"\nsay() { echo \"$1\"; }\nGO=${GO:-go}\nsay a\n$GO test \"$@\" ./...\n"
	for more, isLeftOut := range map[string]bool{
		"": false, "cat <<END\n./cli\nEND": false, "for p in $(go list ./...); do go test $p; done": false,
		"./cli": true, "grep -q sound word": true, "[[ $(cat word) = sound ]]": true, "if [ -f a ]; then exit 1; fi": true,
		"for t in cases/*; do $t; done": true, ". ./drive.sh": true, "a=$(./cli)": true, "trap ./cli EXIT": true, "sh -ec ./cli": true,
		"t() { go test $1; }; t -tags=db": true, "command -v go || { say a; exit 1; }; : \"${P:=./...}\"; go test $P": false,
		"cat <(./cli)": true, "run=./cli; [ -f a ] && run=true; $run": true, "eval \"$1\"": true,
	} {
		called, named := "", ""
		if isLeftOut {
			called, named = "./ci/all -v Makefile", "scripts/e2e.sh scripts/e2e.sh"
		}
		wantLeftOut(t, projectWith("ci/all", wrapper+more, "Makefile", "test:\n\tci/all -v"), called)
		wantLeftOut(t, projectWith("scripts/e2e.sh", wrapper+more), named)
	}
}

func TestTasksInOtherFiles(t *testing.T) {
	const drives = "test:\n\t./cli"
	wantLeftOut(t, projectWith("Makefile", "-include $(wildcard ci/*.mk)", "ci/a.mk", "include Makefile\n"+drives), "./cli Makefile")
	wantLeftOut(t, projectWith("Makefile", "test:\n\t$(MAKE) -C ci", "ci/Makefile", drives), "cd ci && ./cli ci/Makefile")
	wantLeftOut(t, projectWith("Makefile", "test:\n\ttox -e a", "tox.ini", "[testenv:a]\ncommands = ./cli"), "./cli tox.ini")
	wantLeftOut(t, projectWith("justfile", "import 'a.just'", "a.just", drives), "./cli justfile")
	wantLeftOut(t, projectWith(".github/workflows/a.yml", "jobs: {test: {steps: [{uses: ./}]}}", "action.yml", "runs: {steps: [{run: ./cli}]}"), "./cli action.yml")
	wantLeftOut(t, projectWith("api/go.mod", "", "api/Makefile", drives), "cd api && ./cli api/Makefile")
	wantLeftOut(t, projectWith("examples/go.mod", "", "examples/Makefile", drives, "scripts/setup-tests.sh", "./cli"), "")
	wantLeftOut(t, projectWith("Makefile", "test:\n\tsh e2e.sh", "e2e.sh", "./cli"), "sh e2e.sh Makefile")
	wantLeftOut(t, projectWith(".github/workflows/a.yml", "jobs:\n  test:\n    env: {DB: a, RESULTS: b}\n    steps: [{run: go test -race}]", "a_test.go", `os.Getenv("DB")`), "DB=… go test -race .github/workflows/a.yml")
}

func TestWaysToGiveARunnerAVariable(t *testing.T) {
	for _, c := range [][2]string{
		{"Makefile", "DB = 1\nexport\ntest:\n\tpytest"},
		{"Makefile", "test: export DB = 1\ntest:\n\tpytest"},
		{"justfile", "set export\nDB := '1'\ntest:\n  pytest"},
		{"justfile", "test $DB='1':\n  pytest"},
		{"noxfile.py", "@nox.session\ndef test(s):\n  s.run('pytest', env={'DB': '1'})"},
		{".github/workflows/a.yml", "jobs:\n  build:\n    steps:\n    - run: echo DB=1 >> $GITHUB_ENV\n    - run: git status; pytest"},
	} {
		wantLeftOut(t, projectWith(c[0], c[1]), "DB=… pytest "+c[0])
	}
	wantLeftOut(t, projectWith("Makefile", "test:\n\tmise exec -- pytest", "mise.toml", "[env]\nDB = '1'"), "DB=… pytest Makefile")
	wantLeftOut(t, projectWith("Makefile", "test:\n\tmise exec -- pytest", "mise.toml", "[tools]\ngo = '1'"), "")
	wantLeftOut(t, projectWith("Makefile", "T ?=\ntest:\n\tgo test -tags=$(T)", ".gitlab-ci.yml", "a: {script: T=db make test}"), "go test -tags=db Makefile")
}

func TestScriptsThatAreNamedForTests(t *testing.T) {
	for _, name := range []string{"test.sh", "test/e2e.sh", "tests/run.sh", "test/e2e/run.sh", "scripts/ci/test.sh", "mise-tasks/test", "deploy/a/smoke-test.sh"} {
		wantLeftOut(t, projectWith(name, "#!/bin/sh\n./cli"), name+" "+name)
	}
	wantLeftOut(t, projectWith("scripts/e2e.py", "#!/usr/bin/env python"), "scripts/e2e.py scripts/e2e.py")
	wantLeftOut(t, projectWith("tests/run.py", ""), "tests/run.py tests/run.py")
	wantLeftOut(t, projectWith("scripts/test_a.py", "#!/usr/bin/env python", "testing.py", ""), "")
	wantLeftOut(t, projectWith("scripts/test.js", "#!/usr/bin/env node", "package.json", `{"jest": {}, "scripts": {"test": "node scripts/test.js"}}`), "")
	for _, name := range []string{"tests/wait.sh", "tests/data/test.sh", "scripts/latest.sh", "examples/a/test.sh"} {
		wantLeftOut(t, projectWith(name, "#!/bin/sh\n./cli"), "")
	}
}

func TestScriptsOfAPackageThatCICalls(t *testing.T) {
	for step, want := range map[string]string{
		"corepack enable; yarn --frozen-lockfile; npm run build --if-present; npm run lint; yarn cover; npm test -- --coverage": "",
		"pnpm run serve": "./cli package.json", "DB=1 npm test": "DB=… jest .gitlab-ci.yml", "npm run test --if-present -- -c other": "jest -c other .gitlab-ci.yml",
		"npm run serve --if-present": "./cli package.json", "npm run missing --if-present": "",
		"npx run-s lint serve": "./cli package.json", "npm run dev": "./cli package.json", "npm run missing": "npm run missing package.json",
	} {
		manifest := `{"scripts": {"test": "jest", "cover": "jest --coverage", "build": "./b", "lint": "styler", "serve": "./cli", "dev": "make start"}}`
		wantLeftOut(t, projectWith("package.json", manifest, "Makefile", "start:\n\tnpm run serve", ".gitlab-ci.yml", "test: {script: "+step+"}"), want)
	}
}

func TestTasksThatNothingCalls(t *testing.T) {
	for _, c := range [][3]string{
		{"Makefile", "test:\n\tgo test ./...\ne2e:\n\tsh drive.sh", "sh drive.sh"},
		{"Makefile", "release:\n\t./cli\n\tgo test -tags slow", "go test -tags slow"},
		{"Makefile", "test-race:\n\tgo build -o a .\n\tgo test -race\ntest-watch test-update setup-tests deploy tests/a.json:\n\t./cli\nbench:\n\tgo test -tags a", ""},
		{"e2e/Makefile", "all:\n\t./cli", "cd e2e && ./cli"},
		{"tools/Makefile", "all:\n\t./gen\ncheck:\n\t./cli", "cd tools && ./cli"},
		{"docs/Makefile", "doctest:\n\t./cli", ""},
		{"justfile", "test-cli:\n  ./cli", "./cli"},
		{"Taskfile.yml", "tasks: {'test:cli': ./cli}", "./cli"},
		{"tox.ini", "[tox]\nenvlist = py\n[testenv:integration]\ncommands = ./cli", "./cli"},
		{"noxfile.py", "@nox.session\ndef smoke(s):\n  s.run('./cli')\ndef test_helper(s):\n  s.run('./other')", "./cli"},
		{"package.json", `{"scripts": {"test": "jest -c a", "test:e2e": "sh drive.sh", "test:watch": "jest -c a --watch", "test:cover": "npm test -- --coverage"}}`, "sh drive.sh"},
		{"package.json", `{"scripts": {"test": "jest", "slow": "jest -c slow", "start": "./cli"}}`, "jest -c slow"},
		{"package.json", `{"scripts": {"test": "jest -c a unit", "test:one": "jest -c a unit/a -t b", "test:e2e": "jest -c a e2e", "test:all": "jest -c a"}}`, "jest -c a, jest -c a e2e"},
		{"package.json", `{"scripts": {"test": "node --test", "test:one": "node --test a.test.js", "test:e2e": "node --test drive.js"}}`, "node --test drive.js"},
		{"tests/e2e/package.json", `{"scripts": {"test": "playwright test"}}`, "playwright test"},
	} {
		if c[2] != "" {
			c[2] += " " + c[0]
		}
		wantLeftOut(t, projectWith(c[0], c[1]), c[2])
	}
}

func TestAWorkflowThatCannotBeReadIsLeftOut(t *testing.T) {
	tree := projectWith(".gitlab-ci.yml", "test: [")
	if got := PassedOver(tree, ".", DetectAll(tree, ".")); len(got) != 1 || got[0].IsStep || !strings.Contains(got[0].Fault, "line 1") {
		t.Errorf("got %+v", got)
	}
}

func TestGoGenerateIsNoStepWithoutADirective(t *testing.T) {
	wantLeftOut(t, projectWith("Makefile", "test:\n\tgo generate ./...\n\tgo test", "a.go", ""), "")
}

func TestAMarkCountsIfAHookMayAskForIt(t *testing.T) {
	wantLeftOut(t, projectWith("Makefile", "test:\n\tpytest -m slow", "conftest.py", "config.option.markexpr"), "pytest -m slow Makefile")
}

func TestPytestBeyondItsConfigIsLeftOut(t *testing.T) {
	for step, isLeftOut := range map[string]bool{
		"pytest --cov a tests/unit": false, "pytest tests": true, "pytest tests/db": true, "cd db && pytest": true, "pytest -m 'not a'": true,
	} {
		tree := projectWith("Makefile", "test:\n\t"+step, "pytest.ini", "[pytest]\naddopts = -q\n  -m 'not slow'\ntestpaths =\n  tests/unit\n")
		if got := passedOver(tree); (got != "") != isLeftOut {
			t.Errorf("%s gives %q", step, got)
		}
	}
}

func TestGoDetectsRacesAsTheUsualTestCommandDoes(t *testing.T) {
	for recipe, want := range map[string]string{
		"go test": "", "go test -race": "go test -race", "go test; go test -race": ",go test -race",
		"go test -race=true": "go test -race", "go test $(if $(RACE),-race)": ",go test -race", "go test $(F)\nifdef RACE\nF += -race\nendif": ",go test -race",
	} {
		var commands []string
		for _, suite := range Detect(mapTree{"go.mod": "", "Makefile": "test:\n\t" + recipe}, ".") {
			commands = append(commands, suite.Command)
		}
		if got := strings.Join(commands, ","); got != want {
			t.Errorf("%s gives %q, want %q", recipe, got, want)
		}
	}
	wantLeftOut(t, projectWith("api/go.mod", "", "api/Makefile", "test:\n\tgo test -race"), "cd api && go test -race api/Makefile")
}
