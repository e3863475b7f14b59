package runner

import (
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
