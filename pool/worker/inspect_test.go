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
		"":               {Runner: "jest", Env: map[string]string{"PATH": "tools:$PATH"}},
	} {
		adapter, err := runner.New(suite)
		if err != nil {
			t.Fatal(err)
		}
		testenv.Equal(t, strings.Join(Suite{Suite: suite, Adapter: adapter}.tools(), " "), want)
	}
}
