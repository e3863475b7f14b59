// Package config reads shardgate.toml into the options of the packages that do the work. Each
// mistake is reported with its file, its line and what to do about it.
package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"shardgate/pool"
	"shardgate/remote/sshlink"
	"shardgate/verdict"
	"shardgate/verdict/notify"
)

// FileName is the config that is looked for at the repository's root.
const FileName = "shardgate.toml"

var nearlyFileName = regexp.MustCompile(`(?i)^\.?shardgate\.toml(\.txt)?$`)

// Mislaid is for a config that is not at path. It is an error if one seems to lie beside that path or
// in the working folder, since a run without it would test something else.
func Mislaid(path, workingDir string) error {
	for _, dir := range []string{filepath.Dir(path), workingDir} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if nearlyFileName.MatchString(entry.Name()) {
				return fmt.Errorf("%s would not be used, because the config is %s at the repository's root\nhint: move it there, or name it with --config",
					filepath.Join(dir, entry.Name()), FileName)
			}
		}
	}
	return nil
}

// Config is a config file's content, with defaults filled in and paths made absolute.
type Config struct {
	BaseMatch string
	// MaxForgiven is nil for the judge's default.
	MaxForgiven *int
	// UnneededLFS are patterns for the files and folders that stay LFS pointers on hosts.
	UnneededLFS []string
	Rules       []pool.Rule
	Known       []verdict.Known
	SSH         sshlink.Options
	// Hosts is never empty. It includes those that are switched off.
	Hosts  []Host
	Notify []notify.Options

	suites                             []suite
	unneededSubmodules, unneededSuites []string
	// knownAt is where each of Known names its suite.
	knownAt []place
}

// Load reads a config and a pool file, whose hosts and [ssh] replace the config's. Either path may
// be empty. Beside an error it returns what it could read, so that the failure can be notified.
func Load(path, poolPath string) (*Config, error) {
	config := &Config{}
	main := open(path)
	top := main.top()
	config.readGate(top)

	hosts := main
	if poolPath != "" {
		hosts = open(poolPath)
		poolTop := hosts.top()
		config.Hosts = readHosts(poolTop)
		if len(config.Hosts) == 0 && len(hosts.problems) == 0 {
			hosts.report(0, "it has no hosts", "add a [[host]], or leave out --pool")
		}
		if poolTop.has("ssh") {
			top = poolTop
		}
	} else {
		config.Hosts = readHosts(top)
	}
	config.SSH = readSSH(top.table("ssh"))
	if len(config.Hosts) == 0 {
		config.Hosts = []Host{thisMachine()}
	}
	if hosts == main {
		return config, main.err()
	}
	return config, errors.Join(main.err(), hosts.err())
}

func (c *Config) readGate(top table) {
	c.BaseMatch = top.text("base_match")
	if _, err := filepath.Match(c.BaseMatch, ""); err != nil {
		top.fail("base_match", fmt.Sprintf("base_match %q is not a valid pattern", c.BaseMatch), `write a glob for the tags that count, such as "release-*"`)
	}
	if top.has("max_forgiven") {
		c.MaxForgiven = new(top.count("max_forgiven"))
	}
	c.unneededSubmodules, c.UnneededLFS = top.globs("unneeded_submodules", "."), top.globs("unneeded_lfs", ".")
	c.suites, c.unneededSuites = readSuites(top), convertEach(top, "unneeded_suites", func(text string) (string, error) { return text, nil })
	for _, rule := range top.tables("rule") {
		c.Rules = append(c.Rules, readRule(rule))
	}
	for _, known := range top.tables("known") {
		c.Known, c.knownAt = append(c.Known, readKnown(known)), append(c.knownAt, known.place("suite"))
	}
	for _, target := range top.tables("notify") {
		if options, ok := readNotify(target); ok {
			c.Notify = append(c.Notify, options)
		}
	}
}

func readRule(t table) pool.Rule {
	t.require("match", `give the files that it is for, such as match = "tests/slow/**"`)
	return pool.Rule{
		Match:     t.glob("match"),
		Needs:     t.labels("needs"),
		Alone:     t.flag("alone"),
		Exclusive: t.flag("exclusive"),
		Timeout:   t.duration("timeout", 0),
		Memory:    t.size("memory"),
		Split:     t.flag("split"),
		Inputs:    t.globs("inputs", "."),
	}
}

func readKnown(t table) verdict.Known {
	t.require("file", `name the file that fails, such as file = "tests/test_man.py"`)
	// An empty name would forgive the whole file, which takes leaving the key out.
	if t.has("test") {
		t.require("test", "name the test, or remove the key to mean the whole file")
	}
	return verdict.Known{
		Suite: t.text("suite"),
		File:  t.glob("file"),
		Test:  t.text("test"),
		Why:   t.text("why"),
		Until: t.endOfDay("until"),
	}
}

func readNotify(t table) (notify.Options, bool) {
	options := notify.Options{
		Kind:      t.label("kind"),
		URL:       t.text("url"),
		URLEnv:    t.text("url_env"),
		On:        t.labels("on"),
		Partial:   t.flag("partial"),
		SecretEnv: t.text("secret_env"),
		Repo:      t.text("repo"),
		TokenEnv:  t.text("token_env"),
		Context:   t.text("context"),
	}
	err := options.Validate()
	if err != nil && !t.misspelt {
		t.file.report(t.line, err.Error(), "")
	}
	return options, err == nil
}
