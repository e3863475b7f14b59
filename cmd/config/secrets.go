package config

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"shardgate/shell"
)

// Secrets reads the secrets of some suites from the environment. Beside an error for one that is
// missing, it returns the others.
func (c *Config) Secrets(suites []shell.Suite) (secrets map[string]string, err error) {
	secrets = map[string]string{}
	for _, s := range suites {
		for _, name := range s.Secrets {
			// A shell that reads a file of variables with CRLF line ends leaves the CR in each value.
			if value := strings.TrimSuffix(os.Getenv(name), "\r"); value != "" {
				secrets[name] = value
				continue
			}
			var where place
			if index := slices.IndexFunc(c.suites, func(written suite) bool { return slices.Equal(written.Secrets, s.Secrets) }); index >= 0 {
				where = c.suites[index].from.place("secrets")
			}
			err = cmp.Or(err, where.errorf("the secret %s is empty or not set\nhint: export it where shardgate is started, or take it out of secrets", name))
		}
	}
	return secrets, err
}

// NotifyVariables names the variables that hold the addresses and keys for notifications.
func (c *Config) NotifyVariables() (names []string) {
	for _, target := range c.Notify {
		names = append(names, target.Variables()...)
	}
	return names
}
