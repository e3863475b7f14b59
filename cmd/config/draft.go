package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/BurntSushi/toml"

	"shardgate/shell"
)

type draftSuite struct {
	Name    string            `toml:"name"`
	Runner  string            `toml:"runner"`
	Dir     string            `toml:"dir,omitempty"`
	Command string            `toml:"command,omitempty"`
	Include []string          `toml:"include,omitempty"`
	Exclude []string          `toml:"exclude,omitempty"`
	Deps    draftDeps         `toml:"deps,omitempty"`
	Setup   string            `toml:"setup,omitempty"`
	Env     map[string]string `toml:"env,omitempty"`
}

type draftDeps struct {
	Install string   `toml:"install"`
	Inputs  []string `toml:"inputs,omitempty"`
	Paths   []string `toml:"paths,omitempty"`
}

type draftHost struct {
	Name  string   `toml:"name"`
	SSH   string   `toml:"ssh,omitempty"`
	Via   []string `toml:"via,omitempty"`
	Local bool     `toml:"local,omitempty"`
}

const noHostsYet = `
# With no hosts, tests run on this machine. To spread them:
# [[host]]
# name = "ci-1"
# ssh = "ci@ci-1.example.com"   # or an alias of ~/.ssh/config
`

// Draft writes a first config for detected suites, and for hosts that are aliases, addresses or "local".
func Draft(suites []shell.Suite, targets, via []string) (string, error) {
	var draft struct {
		Suites []draftSuite `toml:"suite"`
		Hosts  []draftHost  `toml:"host,omitempty"`
	}
	for _, s := range suites {
		if s.Dir == "." {
			s.Dir = ""
		}
		draft.Suites = append(draft.Suites, draftSuite{s.Name, s.Runner, s.Dir, s.Command, s.Include, s.Exclude, draftDeps(s.Deps), s.Setup, s.Env})
	}
	if len(via) > 0 && len(targets) == 0 {
		return "", errors.New("there is a bastion but no host\nhint: name the hosts behind it")
	}
	for _, target := range append(via[:len(via):len(via)], targets...) {
		if _, err := parseTarget(target); err != nil {
			return "", fmt.Errorf("%q is not a host\nhint: %w", target, err)
		}
	}
	given, taken := map[string]bool{}, map[string]bool{}
	for _, target := range targets {
		if given[target] {
			continue
		}
		host := draftHost{Name: nameOf(target), Local: target == "local"}
		for n := 2; taken[strings.ToLower(host.Name)]; n++ {
			host.Name = fmt.Sprintf("%.56s-%d", nameOf(target), n)
		}
		given[target], taken[strings.ToLower(host.Name)] = true, true
		if !host.Local {
			host.Via = via
		}
		if !host.Local && host.Name != target {
			host.SSH = target
		}
		draft.Hosts = append(draft.Hosts, host)
	}
	var text strings.Builder
	encoder := toml.NewEncoder(&text)
	encoder.Indent = ""
	err := encoder.Encode(draft)
	if len(targets) == 0 {
		text.WriteString(noHostsYet)
	}
	return text.String(), err
}
