package gate

import (
	"strings"
	"testing"
)

func TestWhatATextNamesOfTheWithheld(t *testing.T) {
	known := map[string]string{"A_KEY": "", shortName("a/db.txt"): "", shortName("a/my keys.txt"): "", shortName("a/secrets/config"): ""}
	for text, want := range map[string]string{
		"process.env.A_KEY": "A_KEY", "A_KEYS MY_A_KEY": "", `t.Setenv("A_KEY", "a")`: "", "cannot parse db.txt.": "db.txt", "mydb.txt": "",
		`open("my keys.txt")`: "my keys.txt", "the config parser": "", "../secrets/config": "secrets/config",
	} {
		if got := strings.Join(namesIn(text, known), ","); got != want {
			t.Errorf("%s names %q, want %q", text, got, want)
		}
	}
}
