package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A ledger that any version wrote must open, whole, in every later one. A fixture is never changed
// or made again: a new format adds its own, made by two runs that show the same things.
func TestOldLedgersOpenWhole(t *testing.T) {
	fixtures, _ := filepath.Glob("testdata/ledger-*")
	if len(fixtures) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, fixture := range fixtures {
		dir := filepath.Join(t.TempDir(), "ledger")
		if err := os.CopyFS(dir, os.DirFS(fixture)); err != nil {
			t.Fatal(err)
		}
		for command, wants := range map[string][]string{
			"report":              {"1 failure introduced", "against base v1.0.0", "new.t", "newly broken", "Preexisting (1)", "old.t"},
			"report --junit -":    {`tests="3"`, `failures="1"`, "fine.t"},
			"report --html -":     {"Where the time went", "newly broken"},
			"status":              {"s1", "here"},
			"history":             {"regression", "ok", "new.t"},
			"logs old.t":          {"always", "sweep s1 at the cut", "at the base"},
			"logs fine.t --patch": {"+litter"},
		} {
			out, err := exec.Command("shardgate", append(strings.Fields(command), "--ledger", dir)...).CombinedOutput()
			for _, want := range wants {
				if err != nil || !strings.Contains(string(out), want) {
					t.Errorf("%s: %s lacks %q: %v\n%.2000s", fixture, command, want, err, out)
				}
			}
		}
	}
}
