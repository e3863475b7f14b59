package shell

import (
	"os/exec"
	"strings"
	"testing"
)

var awkward = []string{"", "plain", "a b", "it's", `"`, "$(id)", "`id`", "a\nb\n", `\`, "*", "~", "a=b", "-n", "é\xff", "!x", "{a,b}", "#", "\t"}

func bash(t *testing.T, script string) string {
	t.Helper()
	cmd := exec.Command("bash", "-s")
	cmd.Stdin = strings.NewReader(script)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s\n%s", err, out, script)
	}
	return string(out)
}

func TestWordsStayWords(t *testing.T) {
	want := strings.Join(awkward, "|") + "|"
	line := Line(append([]string{"printf", "%s|"}, awkward...)...)
	if strings.Count(line, "\n") != 1 {
		t.Errorf("not one line: %q", line)
	}
	for _, script := range []string{line, Call(`printf '%s|' "$@"`, awkward...)} {
		if got := bash(t, script); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestExports(t *testing.T) {
	for value, want := range map[string]string{
		"t_${SLOT}_$SLOT":  "t_3_3",
		"$Z/x":             "3 z/x",
		"$SECRET":          "$SLOT 's",
		"pa$word ${unset}": "pa$word ${unset}",
		"$(id) `id` $ $1":  "$(id) `id` $ $1",
		"${SLOT:-x} '\"\\": "${SLOT:-x} '\"\\",
		"$V:more":          "old:more",
	} {
		exports := Exports(map[string]string{"SECRET": "$SLOT 's"}, map[string]string{"V": value, "Z": "$SLOT z"})
		if got := bash(t, "SLOT=3 V=old\n"+exports+`printf %s "$V"`); got != want {
			t.Errorf("%q gives %q, want %q", value, got, want)
		}
	}
}
