package runner

import (
	"maps"
	"strings"
	"testing"
)

func TestDetect(t *testing.T) {
	for want, tree := range map[string]mapTree{
		"":             {"d/testdata/test_a.py": "", "d/testdata/go.mod": "", "go.mod": "", "test_a.py": ""},
		"command:":     {"d/test/a.bats": ""},
		"go:; pytest:": {"d/go.mod": "", "d/e2e/a.bats": "", "d/tools/test_a.py": ""},
		"pytest:; go:": {"d/pytest.ini": "", "d/x/go.mod": "", "d/x/a_test.go": ""},
		"pytest:UV_PROJECT_ENVIRONMENT=.venv uv sync --frozen --extra t":                          {"d/uv.lock": "", "d/pyproject.toml": "[project.optional-dependencies]\ndocs = ['x']\nt = ['pytest>7']"},
		"pytest:python3 -m venv .venv && . .venv/bin/activate && poetry install --no-interaction": {"d/poetry.lock": "", "d/conftest.py": ""},
		"pytest:python3 -m venv .venv && . .venv/bin/activate && poetry install --no-interaction --with t": {
			"d/poetry.lock": "", "d/pyproject.toml": "[tool.poetry.group.t.dependencies]\npytest = '*'",
		},
		"pytest:python3 -m venv .venv && .venv/bin/python -m pip install --quiet pytest -r requirements-dev.txt -e .": {
			"d/requirements-dev.txt": "", "d/requirements-docs.txt": "", "d/setup.py": "", "d/t/a_test.py": "",
		},
	} {
		var found []string
		for _, suite := range Detect(tree, "d") {
			found = append(found, suite.Runner+":"+suite.Deps.Install)
		}
		if got := strings.Join(found, "; "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDetectLeavesSubmodulesAlone(t *testing.T) {
	for _, c := range []struct{ own, dir, want string }{
		{"test_a.py", ".", "pytest"},
		{"test/a.bats", ".", "command test/lib/**"},
		{"README", ".", "go"},
		{"test_a.py", "test/lib", "go"},
	} {
		tree := mapTree{c.own: "", "test/lib/.git": "", "test/lib/go.mod": "", "test/lib/a_test.go": "", "test/lib/a.bats": ""}
		var found []string
		for _, suite := range Detect(tree, c.dir) {
			found = append(append(found, suite.Runner), suite.Exclude...)
		}
		if got := strings.Join(found, " "); got != c.want {
			t.Errorf("with %s, in %s: got %q, want %q", c.own, c.dir, got, c.want)
		}
	}
}

func TestDetectAllLeavesNoProjectOut(t *testing.T) {
	script := func(text string) string { return `{"scripts": {"test": "` + text + `"}}` }
	web := mapTree{"web/package.json": script("jest"), "web/a.test.js": ""}
	api := mapTree{"api/pyproject.toml": "", "api/tests/test_a.py": ""}
	for name, c := range map[string]struct {
		inner, outer mapTree
		want         string
	}{
		"beside Go":             {web, mapTree{"go.mod": ""}, "go@. jest@web"},
		"under the same runner": {web, mapTree{"package.json": script("jest")}, "jest@."},
		"with its own lockfile": {web, mapTree{"package.json": script("jest"), "web/yarn.lock": ""}, "jest@. jest@web"},
		"entered":               {web, mapTree{"package.json": script("jest && npm test --prefix ./web")}, "jest@. jest@web"},
		"only entered":          {web, mapTree{"package.json": script("cd web && jest")}, "jest@web"},
		"on the root's install": {web, mapTree{"package.json": `{"devDependencies": {"jest": "30"}}`}, "jest@."},
		"a member":              {web, mapTree{"package.json": `{"workspaces": ["*"]}`}, "jest@."},
		"unlike members":        {web, mapTree{"package.json": `{"workspaces": ["*"]}`, "a/package.json": script("node --test"), "a/a.test.js": "node:test"}, "node@. jest@."},
		"members by a script":   {web, mapTree{"package.json": `{"workspaces": ["*"], "scripts": {"test": "bun test && npm run test:all", "test:all": "npm test --ws"}}`}, "bun@. jest@."},
		"after the test":        {nil, mapTree{"package.json": `{"scripts": {"test": "jest", "posttest": "node --test"}}`}, "jest@. node@."},
		"products with a sample's word": {nil, mapTree{
			"go.mod": "", "templates/package.json": script("jest"), "templates/a.test.js": "", "sample-tracker/package.json": script("jest"), "sample-tracker/a.test.js": "",
			"code-samples/a/package.json": script("jest"), "code-samples/a/a.test.js": "", "cli/templates/a/package.json": script("jest"), "cli/templates/a/a.test.js": "",
		}, "go@. jest@sample-tracker jest@templates"},
		"samples and stubs": {nil, mapTree{"go.mod": "", "examples/a/package.json": script("jest"), "examples/a/a.test.js": "", "site/package.json": script("jest")}, "go@."},
		"a submodule":       {web, mapTree{"go.mod": "", "web/.git": ""}, "go@."},
		"Python":            {api, mapTree{"go.mod": ""}, "go@. pytest@api"},
		"Python and loose":  {api, mapTree{"tests/test_b.py": ""}, "pytest@.--ignore=api pytest@api"},
		"only tests below":  {nil, mapTree{"app.py": "", "e2e/requirements.txt": "", "e2e/test_a.py": ""}, "pytest@."},
		"Python in Python":  {api, mapTree{"pytest.ini": ""}, "pytest@."},
	} {
		maps.Copy(c.outer, c.inner)
		var found []string
		for _, suite := range DetectAll(c.outer, ".") {
			found = append(found, suite.Runner+"@"+suite.Dir+strings.Trim(suite.Env["PYTEST_ADDOPTS"], "'"))
		}
		if got := strings.Join(found, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
