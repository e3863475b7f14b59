// Package testenv is what tests in several packages need of the machine.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Need returns the path of a program. Without it the test is skipped, or fails in CI.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(t, program)
	}
	return path
}

// Missing skips a test that cannot run here. In CI nothing may be skipped, so there it fails.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI lacks %s; scripts/test should have installed it", what)
	}
	t.Skipf("this machine lacks %s; scripts/test installs what it can", what)
}
