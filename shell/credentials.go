package shell

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// credentialCase is where environment.sh lists the names that it drops, so that the list stands once.
	credentialCase = regexp.MustCompile(`([\w*|\\\s]+)\) drop_credential`)
	passwordInURL  = regexp.MustCompile(`://.*:.*@`)
)

// Credentials names the variables of an environment that tests do not inherit, since they look like credentials.
func Credentials(environment []string) (names []string) {
	script, _ := HostScripts.ReadFile("host/environment.sh")
	patterns := strings.Fields(strings.NewReplacer("|", " ", `\`, " ").Replace(string(credentialCase.FindSubmatch(script)[1])))
	for _, variable := range environment {
		name, value, _ := strings.Cut(variable, "=")
		if passwordInURL.MatchString(value) || slices.ContainsFunc(patterns, func(pattern string) bool {
			fits, _ := path.Match(pattern, strings.ToUpper(name))
			return fits && !strings.HasPrefix(name, "TOKENIZERS_")
		}) {
			names = append(names, name)
		}
	}
	return names
}
