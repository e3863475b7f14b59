package worker

import (
	"strings"
	"testing"

	"shardgate/scripts/testenv"
	"shardgate/shell"
	"shardgate/shell/runner"
)

func TestAHostIsAskedOnlyForToolsThatNoInstallBrings(t *testing.T) {
	for want, suite := range map[string]shell.Suite{
		"awk fold tr go": {Runner: "go"},
		"pytest":         {Runner: "pytest"},
		"uv":             {Runner: "pytest", Command: "uv run pytest"},
		"node pnpm":      {Runner: "vitest", Command: "vitest run", Deps: shell.Deps{Install: "pnpm install"}},
		"bun":            {Runner: "bun"},
		"poetry":         {Runner: "pytest", Deps: shell.Deps{Install: "A=.venv B=1 poetry install"}},
		"node":           {Runner: "jest", Deps: shell.Deps{Install: "PATH=/opt/bin yarn"}},
		"":               {Runner: "jest", Env: map[string]string{"PATH": "tools:$PATH"}},
	} {
		adapter, err := runner.New(suite)
		if err != nil {
			t.Fatal(err)
		}
		testenv.Equal(t, strings.Join(Suite{Suite: suite, Adapter: adapter}.tools(), " "), want)
	}
}
