package config

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"shardgate/shell"
	"shardgate/shell/runner"
)

const (
	defaultTimeout      = 10 * time.Minute
	defaultSetupTimeout = 30 * time.Minute
	maxName             = 63
)

// suite is a [[suite]] as written, whose runner may be left to detection.
type suite struct {
	shell.Suite
	from table
	// implied marks the one that stands in where the config has none.
	implied bool
	// follows says that one with a runner takes its command and its setup from each commit.
	follows bool
}

var (
	plainName    = regexp.MustCompile(`^[\pL\d_][\pL\d_.-]*$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

func parseName(text string) (string, error) {
	if !plainName.MatchString(text) || len(text) > maxName {
		return "", fmt.Errorf("a name has up to %d letters, digits, dots, dashes and underscores", maxName)
	}
	return text, nil
}

// names holds the line on which each name was given.
type names map[string]int

func (n names) claim(t table, name string) {
	key := strings.ToLower(name)
	if line, taken := n[key]; taken && name != "" {
		t.fail("name", fmt.Sprintf("the %s on line %d is named %s too", t.name, line, name), "give each its own name")
	}
	n[key] = t.place("name").line
}

func readSuites(top table) []suite {
	tables := top.tables("suite")
	implied := len(tables) == 0
	if implied {
		tables = []table{{file: top.file}}
	}
	var suites []suite
	taken := names{}
	for _, t := range tables {
		if len(tables) > 1 {
			t.require("name", "with several suites, give each a name")
		}
		suites = append(suites, suite{readSuite(t), t, implied, t.flag("detect")})
		if s := suites[len(suites)-1]; s.follows && (s.Runner == "" || s.Command != "") {
			t.fail("detect", "detect is for a suite with a runner and no command", "remove detect, or write only the runner")
		}
		taken.claim(t, suites[len(suites)-1].Name)
	}
	return suites
}

func readSuite(t table) shell.Suite {
	s := shell.Suite{
		Name:         convert(t, "name", "", parseName),
		Runner:       convert(t, "runner", "", parseRunner),
		Command:      t.text("command"),
		Dir:          convert(t, "dir", ".", parseDir),
		Include:      t.globs("include", "."),
		Exclude:      t.globs("exclude", "."),
		Setup:        t.text("setup"),
		SlotSetup:    t.text("slot_setup"),
		SlotTeardown: t.text("slot_teardown"),
		Timeout:      t.duration("timeout", defaultTimeout),
		SetupTimeout: t.duration("setup_timeout", defaultSetupTimeout),
		Env:          readEnv(t),
		Secrets:      t.words("secrets"),
		PrivateHome:  t.flag("private_home"),
	}
	if t.has("deps") {
		s.Deps = readDeps(t.table("deps"), s.Dir)
	}
	for _, name := range s.Secrets {
		// What is no name may be the secret itself, so it is not repeated.
		if !variableName.MatchString(name) {
			t.fail("secrets", "secrets has an entry that is not a variable's name", "give the name alone, without $, and put the value in the environment")
		} else if _, both := s.Env[name]; both {
			t.fail("secrets", name+" is in both env and secrets", "keep one")
		}
	}
	if s.Runner != "" && !t.misspelt {
		if _, err := runner.New(s); err != nil {
			t.fail("command", err.Error(), "")
		}
	}
	return s
}

func parseRunner(text string) (string, error) {
	if name := strings.ToLower(text); slices.Contains(runner.Names, name) {
		return name, nil
	}
	return "", errors.New(Suggest(text, runner.Names))
}

func parseDir(text string) (string, error) {
	if text == "" {
		return ".", nil
	}
	return inRepository(".", text)
}

func readDeps(t table, dir string) shell.Deps {
	deps := shell.Deps{
		Install: t.text("install"),
		Inputs:  t.globs("inputs", dir),
		Paths: convertEach(t, "paths", func(text string) (string, error) {
			name, err := inRepository(dir, text)
			full := path.Join(dir, name)
			if err == nil && (full == "." || name == "." || slices.Contains(strings.Split(strings.ToLower(full), "/"), ".git")) {
				return "", errors.New(`name only what the install makes, such as ".venv" or "node_modules"`)
			}
			return name, err
		}),
	}
	if deps.Install == "" && len(deps.Inputs) > 0 {
		t.require("install", `give the command, such as install = "npm ci"`)
	}
	// An install can read any file, as `pip install ../lib` does, and a stale one would test old code.
	if deps.Install != "" && len(deps.Inputs) == 0 {
		// Both are relative to the repository, so this cannot fail.
		everything, _ := filepath.Rel(dir, "**")
		deps.Inputs = []string{everything}
	}
	return deps
}

func readEnv(t table) map[string]string {
	from := t.values["env"]
	if from == nil {
		return nil
	}
	if from.kind != kindTable {
		t.fail("env", "env must be a table", `write env = { NAME = "value" }`)
		return nil
	}
	env := map[string]string{}
	for _, entry := range from.items {
		value := t.scalar(entry.key, entry)
		if !variableName.MatchString(entry.key) {
			t.file.report(entry.line, fmt.Sprintf("%q cannot name a variable", entry.key), "use letters, digits and underscores, and no digit first")
		} else if strings.ContainsRune(value, 0) {
			t.file.report(entry.line, entry.key+" holds a NUL character", "remove it: no variable can hold one")
		}
		env[entry.key] = value
	}
	return env
}
