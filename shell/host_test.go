package shell

import (
	"strings"
	"testing"

	"shardgate/scripts/testenv"
)

// withVitals runs a script in a new folder, and returns what it would tell the controller.
func withVitals(t *testing.T, script string) string {
	t.Helper()
	return bash(t, "root="+Quote(t.TempDir())+`; . host/vitals.sh; say() { echo "$*"; }; cd "$root"`+"\n"+script)
}

func TestPytestIsFoundAsAModule(t *testing.T) {
	// Its first line names the Python that has it.
	said := withVitals(t, `read -r line <`+Quote(testenv.Need(t, "pytest"))+`; printf '#!/bin/sh\nPATH=%q exec %s "$@"' "$PATH" "${line:2}" >python3; chmod +x python3
PATH=$root; find_tools pytest absent; PATH=$root/none; find_tools pytest`)
	if said != "missing answer absent\nmissing answer pytest\n" {
		t.Errorf("got %q", said)
	}
}

func TestOurJobsAreNotNamedAsOthersLoad(t *testing.T) {
	// Each spins in a process group of its own, under the name of its link. Both have used CPU when they say so.
	said := withVitals(t, `mkdir slots && set -m
for name in our-job their-job; do
  ln -s "$BASH" "$name" && mkfifo "$name.warm"
  "./$name" -c 'for ((i = 0; i < 50000; i++)); do :; done; echo >"$0.warm"; while :; do :; done' "$name" &
  read -r <"$name.warm"
  groups+=($!)
done
echo "1 born ${groups[0]}" >slots/1
# Other tests may be busier than these two.
ps() { command ps "$@" | grep -e -job; }
top_users
disown -a && kill "${groups[@]}"`)
	if !strings.Contains(said, "their-job") || strings.Contains(said, "our-job") {
		t.Errorf("got %q", said)
	}
}
