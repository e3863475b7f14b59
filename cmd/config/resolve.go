package config

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"shardgate/artifacts"
	"shardgate/shell"
	"shardgate/shell/runner"
)

// Remarks are sentences for people: what was detected, and what looks like a mistake.
type Remarks struct{ Detected, Warnings []string }

// Suites returns the named suites, or with no names all, for a commit's tree. What the config leaves
// out is detected from the tree.
func (c *Config) Suites(tree runner.Tree, names []string) (suites []shell.Suite, told Remarks, err error) {
	var all []suite
	byFolder := map[string][]shell.Suite{}
	for _, written := range c.suites {
		// A suite that is not wanted need not exist at this commit.
		if len(c.suites) > 1 && len(names) > 0 && !slices.ContainsFunc(names, written.isNamed) {
			all = append(all, written)
			continue
		}
		found, err := written.resolve(tree, byFolder)
		if err != nil {
			return nil, told, err
		}
		all = append(all, found...)
	}
	if err := c.checkNames(all); err != nil {
		return nil, told, err
	}
	chosen, err := choose("suite", all, names, func(s suite) string { return s.Name })
	for _, s := range chosen {
		suites = append(suites, s.Suite)
		if !s.from.has("runner") || s.follows && s.Command != "" {
			told.Detected = append(told.Detected, "detected "+describe(s.Suite))
		}
		told.Warnings = append(told.Warnings, s.idleIncludes(tree.Files())...)
	}
	return suites, told, err
}

// CheckPassedOver fails if the config leaves it to detection which tests there are, and detection
// sees some that it has no suite for.
func (c *Config) CheckPassedOver(tree runner.Tree, suites []shell.Suite) error {
	if c.namesItsTests() {
		return c.checkNewSuites(tree, suites)
	}
	for _, s := range c.suites {
		var found []runner.Undetected
		// A suite that is written down is detected in its own folder alone.
		if !s.implied {
			found = runner.ProjectsLeftOut(tree, s.Dir, suites)
		}
		if found = append(found, runner.PassedOver(tree, s.Dir, suites)...); len(found) > 0 {
			var names []string
			for _, detected := range suites {
				names = append(names, detected.Name)
			}
			return fmt.Errorf("%w.\nFor a verdict on the detected tests alone, add --suite %s", s.passedOver("", found[0]), strings.Join(names, ","))
		}
	}
	return nil
}

func (c *Config) namesItsTests() bool {
	return slices.ContainsFunc(c.suites, func(s suite) bool { return s.Runner != "" || s.Command != "" || s.from.has("include") })
}

func (s suite) passedOver(where string, tests runner.Undetected) error {
	advice := "with one for these tests that you can complete or delete"
	if tests.IsStep {
		advice = "and asks what the step is for. If tests need it, it belongs in their setup or slot_setup"
	}
	if tests.Fault != "" {
		advice += "; or mend that file"
	}
	return s.from.place("").errorf("%s%s, which no detected suite would run\nhint: name each suite's runner in %s. `shardgate init` writes them, %s",
		where, evidence(tests), FileName, advice)
}

func evidence(tests runner.Undetected) string {
	if tests.IsStep {
		return fmt.Sprintf("%s has the step `%s`", artifacts.PlainLine(tests.File), artifacts.PlainLine(tests.Tool))
	}
	if tests.Fault != "" {
		return fmt.Sprintf("%s cannot be read (%s), and may start tests", artifacts.PlainLine(tests.File), artifacts.PlainLine(tests.Fault))
	}
	if tests.Tool == tests.File {
		return artifacts.PlainLine(tests.File) + " is a script of tests"
	}
	return artifacts.PlainLine(tests.File) + " shows tests for " + artifacts.PlainLine(tests.Tool)
}

// CheckDropped fails if a suite is detected only at the base while its tests are still there. The
// other suites could pass without it. It also fails if the base's tests may need a step that is left
// out, since they would fail there, and excuse the same failures at the cut.
func (c *Config) CheckDropped(base, cut runner.Tree) error {
	for _, s := range c.suites {
		if s.Runner != "" || s.Command != "" {
			continue
		}
		if name, file := runner.Dropped(s.detector(), base, cut, s.Dir); file != "" {
			return s.from.place("").errorf("%s is detected at the base but not in this commit, so %s would go untested\n"+
				"hint: mend the script or the manifest that starts it; or, if that is meant, name each suite's runner in %s, as `shardgate init` does",
				describe(shell.Suite{Runner: name, Dir: s.Dir}), artifacts.PlainLine(file), FileName)
		}
		if c.namesItsTests() {
			continue
		}
		if needed := runner.NeededSteps(base, s.Dir, s.detector()(base, s.Dir)); len(needed) > 0 {
			return s.passedOver("at the base, ", needed[0])
		}
	}
	return c.checkNewSteps(base, cut)
}

// SuiteNames lists the names that the config itself gives.
func (c *Config) SuiteNames() (names []string) {
	for _, s := range c.suites {
		if name := s.Label(); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// describe says in a few words how a suite is run.
func describe(s shell.Suite) string {
	text := s.Runner
	if s.Runner == "command" {
		text = "a tool of the project's own"
	}
	if s.Dir != "." {
		text += " in " + s.Dir
	}
	if s.Command != "" {
		text += fmt.Sprintf(", started by `%s`", s.Command)
	}
	if s.Deps.Install != "" {
		text += fmt.Sprintf(", installed by `%s`", s.Deps.Install)
	}
	if s.Setup != "" {
		text += fmt.Sprintf(", set up by `%s`", s.Setup)
	}
	return text
}

func (s suite) isNamed(name string) bool { return strings.EqualFold(s.Name, strings.TrimSpace(name)) }

func (c *Config) checkNames(all []suite) error {
	var have []string
	for _, s := range all {
		if slices.ContainsFunc(have, s.isNamed) {
			return s.from.place("name").errorf("two suites are named %s\nhint: give each [[suite]] its own name and runner", s.Name)
		}
		have = append(have, s.Name)
	}
	for i, known := range c.Known {
		if known.Suite != "" && !slices.Contains(have, known.Suite) {
			return c.knownAt[i].errorf("there is no suite %q\nhint: %s", known.Suite, Suggest(known.Suite, have))
		}
	}
	return nil
}

func (s suite) resolve(tree runner.Tree, byFolder map[string][]shell.Suite) ([]suite, error) {
	if s.Dir != "." && !slices.ContainsFunc(tree.Files(), func(name string) bool { return strings.HasPrefix(name, s.Dir+"/") }) {
		return nil, s.from.place("dir").errorf("the commit has no folder %s\nhint: dir is relative to the repository's root, and must be committed", s.Dir)
	}
	if len(s.Deps.Inputs) > 0 && !anyInput(tree.Files(), s.Dir, s.Deps.Inputs) {
		return nil, s.from.place("deps").errorf("deps.inputs match no file of the commit, so the install would never be renewed\n" +
			"hint: they are relative to the suite's dir; name a committed lockfile, or remove inputs")
	}
	if s.follows {
		return s.follow(tree, byFolder)
	} else if s.Runner != "" {
		s.Name = s.Label()
		return []suite{s}, nil
	}
	detected, err := s.detect(tree)
	var suites []suite
	for _, found := range detected {
		filled := s.fill(found, len(detected) > 1)
		if _, err := runner.New(filled.Suite); err != nil {
			return nil, s.from.place("command").errorf("%v", err)
		}
		suites = append(suites, filled)
	}
	return suites, err
}

// idleIncludes warns of patterns that select nothing: a mistyped one leaves tests out, and the others can still pass.
func (s suite) idleIncludes(files []string) (warnings []string) {
	for _, pattern := range s.Include {
		selects := func(name string) bool {
			if s.Runner == "go" {
				name = path.Dir(name)
			}
			return doublestar.MatchUnvalidated(pattern, name)
		}
		if !slices.ContainsFunc(files, selects) {
			warnings = append(warnings, s.from.place("include").errorf("include %q matches no file of the commit\n"+
				"hint: a pattern is relative to the repository's root, and one for a folder ends in /", pattern).Error())
		}
	}
	return warnings
}

func anyInput(files []string, dir string, patterns []string) bool {
	for _, pattern := range patterns {
		// The folder's own name is no pattern, so what is left of it after any ".." is cut off as text.
		base := dir
		for strings.HasPrefix(pattern, "../") {
			base, pattern = path.Dir(base), pattern[len("../"):]
		}
		for _, name := range files {
			name, inside := strings.CutPrefix(name, base+"/")
			if (inside || base == ".") && (doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(path.Join(pattern, "**"), name)) {
				return true
			}
		}
	}
	return false
}

// signs tell a runner from its command. The first that fits decides, so that the tools which only
// launch another (bun, node) come last.
var signs = []struct {
	runner string
	sign   *regexp.Regexp
}{
	{"command", regexp.MustCompile(`(^|[^$])\{files?\}`)},
	{"pytest", regexp.MustCompile(`\bpy\.?test(-3)?(\s|$)`)},
	{"vitest", regexp.MustCompile(`\bvitest(\.mjs)?(\s|$)`)},
	{"jest", regexp.MustCompile(`\bjest(\.js)?(\s|$)`)},
	{"go", regexp.MustCompile(`\bgo\s+test\b`)},
	{"bun", regexp.MustCompile(`\bbun\s+test\b`)},
	{"node", regexp.MustCompile(`\bnode\s.*--test\b`)},
}

// detector looks for projects in subfolders only if no suite is written: what one says is meant for its own folder.
func (s suite) detector() func(runner.Tree, string) []shell.Suite {
	if s.implied {
		return runner.DetectAll
	}
	return runner.Detect
}

func (s suite) detect(tree runner.Tree) ([]shell.Suite, error) {
	for _, known := range signs {
		if known.sign.MatchString(s.Command) {
			return []shell.Suite{{Runner: known.runner}}, nil
		}
	}
	if err := runner.CheckManifest(tree, s.Dir); err != nil {
		return nil, s.from.place("").errorf("%v\nhint: mend it, or name each suite's runner in %s", err, FileName)
	}
	detected := s.detector()(tree, s.Dir)
	hint := "name it in " + FileName + " (" + strings.Join(runner.Names, ", ") + "). Any tool works like this:\n" +
		"  [[suite]]\n  runner = \"command\"\n  command = \"sh {file}\"\n  include = [\"tests/*.sh\"]"
	switch {
	case len(detected) == 0 && s.Dir == ".":
		return nil, s.from.place("").errorf("no test runner was detected in the commit\nhint: %s", hint)
	case len(detected) == 0:
		return nil, s.from.place("dir").errorf("no test runner was detected in %s\nhint: %s", s.Dir, hint)
	case s.Command != "" && len(detected) > 1:
		return nil, s.from.place("command").errorf("several runners were detected, and the command does not say which it starts\nhint: %s", hint)
	}
	return detected, nil
}

// fill takes from a detected suite what was not written. A written command gets no install that it
// did not ask for.
func (s suite) fill(found shell.Suite, several bool) suite {
	name := found.Label()
	if several && s.Name != "" {
		s.Name += "-" + name
	}
	s.Name, s.Runner = cmp.Or(s.Name, name), found.Runner
	if s.Command != "" {
		return s
	}
	s.Command = found.Command
	isUnwritten := !s.from.has("deps") && !s.from.has("setup")
	if s.Detected = (shell.Detected{Name: found.Name, Command: true, Install: isUnwritten, Setup: isUnwritten}); isUnwritten {
		s.Deps, s.Setup = found.Deps, found.Setup
	}
	if s.implied {
		s.Dir, s.Env, s.Detected.Name = found.Dir, found.Env, found.Detected.Name
	}
	if !s.from.has("include") {
		s.Include, s.Exclude = found.Include, slices.Concat(s.Exclude, found.Exclude)
	}
	return s
}
