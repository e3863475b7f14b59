package shell

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestCredentialsAreWhatAHostDrops(t *testing.T) {
	environment := []string{"A_TOKEN=a", "my_key=a", "KEYS=a", "SSH_AUTH_SOCK=a", "GIT_ASKPASS=a", "TOKENIZERS_A=a", "DB=pg://a:b@c", "SITE=https://a:1/", "PLAIN=a"}
	script := exec.Command("bash", "-c", ". host/environment.sh; fix_environment keep ''; exported_names")
	script.Env = append([]string{"PATH=/usr/bin:/bin"}, environment...)
	kept, err := script.Output()
	if err != nil {
		t.Fatal(err)
	}
	var dropped []string
	for _, variable := range environment {
		if name, _, _ := strings.Cut(variable, "="); !slices.Contains(strings.Fields(string(kept)), name) {
			dropped = append(dropped, name)
		}
	}
	if got := Credentials(environment); !slices.Equal(got, dropped) || len(got) != 5 {
		t.Errorf("got %q, and a host drops %q", got, dropped)
	}
}
