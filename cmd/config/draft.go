package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/BurntSushi/toml"

	"shardgate/artifacts"
	"shardgate/shell"
	"shardgate/shell/runner"
)

type draftSuite struct {
	Name    string            `toml:"name"`
	Runner  string            `toml:"runner"`
	Detect  bool              `toml:"detect,omitempty"`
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

const noHostsYet = `# With no hosts, tests run on this machine. To spread them:
# [[host]]
# name = "ci-1"
# ssh = "ci@ci-1.example.com"   # or an alias of ~/.ssh/config
`

const undetectedSuite = `# %s. Give this suite the command, include and setup that they need,
# or delete it to leave them out of the verdict.
`

const undetectedStep = `# To decide: %s.
# If it runs tests, give this suite their command and include.
# If not, delete the suite; and if other tests need the step, put it in their setup or slot_setup.
`

// writeSuite puts each in a document of its own, since the encoder writes no comments.
func writeSuite(text *strings.Builder, s shell.Suite) error {
	if s.Dir == "." {
		s.Dir = ""
	}
	// A command or a setup that is written down would not follow the project's test script.
	follows := s.Runner != "command"
	if follows && s.Command+s.Setup != "" {
		fmt.Fprintf(text, "# Detected at present: %s.\n", artifacts.PlainLine(describe(shell.Suite{Runner: s.Runner, Dir: ".", Command: s.Command, Setup: s.Setup})))
		s.Command, s.Setup = "", ""
	}
	suite := draftSuite{s.Name, s.Runner, follows, s.Dir, s.Command, s.Include, s.Exclude, draftDeps(s.Deps), s.Setup, s.Env}
	return writeTables(text, "suite", []draftSuite{suite})
}

func writeTables(text *strings.Builder, name string, tables any) error {
	encoder := toml.NewEncoder(text)
	encoder.Indent = ""
	err := encoder.Encode(map[string]any{name: tables})
	text.WriteString("\n")
	return err
}

// Draft writes a first config for a project's tests, and for hosts that are aliases, addresses or "local".
func Draft(suites []shell.Suite, undetected []runner.Undetected, targets, via []string) (string, error) {
	hosts, err := draftHosts(targets, via)
	var text strings.Builder
	for _, s := range suites {
		err = cmp.Or(err, writeSuite(&text, s))
	}
	for _, tests := range undetected {
		comment := undetectedSuite
		if tests.IsStep {
			comment = undetectedStep
		}
		fmt.Fprintf(&text, comment, evidence(tests))
		for _, step := range tests.MoreSteps {
			fmt.Fprintf(&text, "# The same goes for `%s`.\n", artifacts.PlainLine(step))
		}
		err = cmp.Or(err, writeSuite(&text, tests.Suite))
	}
	if len(hosts) == 0 {
		text.WriteString(noHostsYet)
	} else {
		err = cmp.Or(err, writeTables(&text, "host", hosts))
	}
	return strings.TrimSpace(text.String()) + "\n", err
}

func draftHosts(targets, via []string) (hosts []draftHost, err error) {
	if len(via) > 0 && len(targets) == 0 {
		return nil, errors.New("there is a bastion but no host\nhint: name the hosts behind it")
	}
	for _, target := range append(via[:len(via):len(via)], targets...) {
		if _, err := parseTarget(target); err != nil {
			return nil, fmt.Errorf("%q is not a host\nhint: %w", target, err)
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
		hosts = append(hosts, host)
	}
	return hosts, nil
}
