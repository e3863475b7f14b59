package runner

import (
	"fmt"
	"strings"

	"shardgate/shell"
)

// Names are the runners that a suite can name.
var Names = []string{"go", "pytest", "bun", "vitest", "jest", "node", "command"}

// New returns the adapter for a suite.
func New(suite shell.Suite) (Runner, error) {
	adapt, known := map[string]func(shell.Suite) (Runner, error){
		"go":      newGo,
		"command": newCommand,
		"pytest":  newPytest,
		"bun":     newBun,
		"vitest":  newVitest,
		"jest":    newJest,
		"node":    newNode,
	}[suite.Runner]
	if !known {
		return nil, fmt.Errorf("unknown runner %q\nhint: use one of %s", suite.Runner, strings.Join(Names, ", "))
	}
	return adapt(suite)
}
