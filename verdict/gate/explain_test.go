package gate

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"shardgate/artifacts"
	"shardgate/shell"
)

func TestAPastedCommandHasTheSlotsVariables(t *testing.T) {
	const check = `test -f "$SHARDGATE_TREE/api/check.sh" && test -d "$SHARDGATE_SLOT_DIR" && test "$SHARDGATE_SLOT" = 1 && echo set`
	root := t.TempDir()
	if err := os.Mkdir(filepath.Join(root, "api"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(root, "api/check.sh"), []byte(check), 0o600); err != nil {
		t.Fatal(err)
	}
	env := map[string]string{"A": "$SHARDGATE_TREE", "B": "${SHARDGATE_SLOT_DIR}/data", "C": "t_$SHARDGATE_SLOT"}
	for _, command := range []string{
		reproduce(shell.Suite{Dir: "api", SlotSetup: "sh check.sh # reads them"}, artifacts.Finding{Reason: artifacts.ReasonSetup}),
		reproduce(shell.Suite{Dir: "api", Runner: "command", Command: "sh {file}", Include: []string{"**"}, Env: env}, artifacts.Finding{File: "api/check.sh"}),
	} {
		paste := exec.Command("bash", "-c", command)
		paste.Dir, paste.Env = root, []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + root}
		if out, err := paste.CombinedOutput(); string(out) != "set\n" {
			t.Errorf("%s gave %q, %v", command, out, err)
		}
	}
}
