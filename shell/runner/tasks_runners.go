package runner

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"shardgate/shell"
	"shardgate/shell/tasks"
)

// taskRunner is a way to start a runner. Its options are those that select no test that the detected
// suite lacks: switches, and options with a value.
type taskRunner struct {
	runner                  string
	start, switches, valued *regexp.Regexp
}

func options(names string) *regexp.Regexp { return regexp.MustCompile(`^(` + names + `)$`) }

var (
	goSwitches = options(`--?(v|x|a|race|short|failfast|json|cover|benchmem|trimpath|fullpath|test\.v)|--`)
	goValued   = options(`--?(test\.)?(count|timeout|p|parallel|cpu|cover(mode|pkg)|(cover|cpu|mem|block|mutex)profile|no-summary|hide-summary|run|skip|trace|shuffle|vet|mod|(bench|fuzz)(time)?|buildvcs|gcflags|ldflags|` +
		`format|f|junitfile|jsonfile|packages|rerun-fails)`)
	pytestSwitches = options(`-[vqxsl]+|-r\w+|-n\w+|-W.+|--(verbose|quiet|exitfirst|showlocals|cov|cov-(branch|append)|no-cov\S*|strict\S*|disable-warnings|ff|cache-clear)`)
	pytestValued   = options(`-[nkW]|--(cov(-\w+|-fail-under)?|tb|color|capture|durations|maxfail|junit-?xml|basetemp|timeout|numprocesses|dist|ignore|deselect|log-\S+)`)
	jsSwitches     = options(`run|-u|--(run|ci|coverage|verbose|silent|runInBand|(no-)?colors?|update(Snapshot)?|clearCache|no-cache|forceExit|detectOpenHandles|onlyChanged|changed|findRelatedTests|logHeapUsage|isolate)`)
	jsValued       = options(`-t|--(collectCoverageFrom|coverage\w+|reporters?|maxWorkers|(testT|t)imeout|testNamePattern|test-name-pattern)`)

	taskRunners = []taskRunner{
		{"go", regexp.MustCompile(`^((rich)?go test|gotestsum|gotest|go (run|tool) \S*gotestsum)( |$)`), goSwitches, goValued},
		{"pytest", regexp.MustCompile(`^py\.?test(-3)?( |$)`), pytestSwitches, pytestValued},
		{"pytest", regexp.MustCompile(`^unittest( discover)?( |$)`), options(`-[vqbfs]|--verbose`), options(`-t`)},
		{"pytest", regexp.MustCompile(`^python[\d.]* `), options(``), options(``)},
		{"jest", regexp.MustCompile(`^jest( |$)`), jsSwitches, jsValued},
		{"vitest", regexp.MustCompile(`^vitest( |$)`), jsSwitches, jsValued},
		{"node", regexp.MustCompile(`^node --test( |$)`), jsSwitches, jsValued},
		{"bun", regexp.MustCompile(`^bun test( |$)`), jsSwitches, jsValued},
		{"command", regexp.MustCompile(`^bats( |$)`), options(`-[rtp]|--(tap|recursive|pretty)`), options(`-j|--jobs`)},
	}
	testPaths      = regexp.MustCompile(`(?m)^testpaths *=(.*(?:\n[ \t]+.*)*)`)
	marksByDefault = regexp.MustCompile(`(?m)^addopts *=(.*\n[ \t]+)*.*-m\b`)
	startsOwnTests = regexp.MustCompile(`(unittest|pytest)\.main\(`)
	listedPath     = regexp.MustCompile(`[\w./-]+`)
)

// splitRunner returns the runner that a step starts, and its arguments.
func splitRunner(step tasks.Step) (known taskRunner, arguments []string) {
	line := strings.Join(step.Words, " ")
	for _, known := range taskRunners {
		if start := strings.Fields(known.start.FindString(line)); len(start) > 0 && len(start) <= len(step.Words) {
			if strings.HasPrefix(start[0], "python") && !pythonTestFile.MatchString(step.Words[len(step.Words)-1]) {
				break
			}
			return known, step.Words[len(start):]
		}
	}
	return known, nil
}

func runnerOf(step tasks.Step) string {
	known, _ := splitRunner(step)
	return known.runner
}

func detectsRaces(step tasks.Step) bool {
	return surelyDetectsRaces(step) || slices.Contains(step.Words, "-race="+tasks.Unknown)
}

func surelyDetectsRaces(step tasks.Step) bool {
	return slices.Contains(step.Words, "-race") || slices.Contains(step.Words, "-race=true")
}

// withRaceDetector makes a Go suite run as the project's usual test command does. If that may go
// both with and without the detector, each way may have tests of its own.
func (f folder) withRaceDetector(plain shell.Suite) []shell.Suite {
	steps := slices.DeleteFunc(tasks.Usual(f.tree, f.dir), func(step tasks.Step) bool { return runnerOf(step) != "go" })
	if !slices.ContainsFunc(steps, detectsRaces) {
		return []shell.Suite{plain}
	}
	racing := plain
	if racing.Command = "go test -race"; len(slices.DeleteFunc(steps, surelyDetectsRaces)) == 0 {
		return []shell.Suite{racing}
	}
	racing.Name = "go-race"
	return []shell.Suite{plain, racing}
}

// standsFor reports whether a suite runs every test that the step does.
func (a taskAudit) standsFor(step tasks.Step, isUsual bool) bool {
	known, arguments := splitRunner(step)
	if jsUsual[known.runner] != "" {
		return len(step.Env) == 0 && slices.ContainsFunc(a.suites, func(s shell.Suite) bool { return s.Runner == known.runner && a.narrows(step, s) })
	}
	all := reaches(a.suites)
	at := slices.IndexFunc(all, func(r reach) bool {
		return r.runner == known.runner && (r.home == step.Dir || isBelow(step.Dir, r.home))
	})
	if at < 0 || len(step.Env) > 0 {
		return false
	}
	if isUsual && detectsRaces(step) && !slices.ContainsFunc(a.suites, func(s shell.Suite) bool { return strings.Contains(s.Command, " -race") }) {
		return false
	}
	r := all[at]
	paths, others := known.paths(arguments, slices.Contains(arguments, "-m") && a.takesAllMarks(r))
	if len(paths) == 0 && step.Dir != r.home {
		paths = []string{"."}
	}
	return len(others) == 0 && !slices.ContainsFunc(paths, func(name string) bool {
		return !a.collects(r, step.Path(name)) || strings.HasPrefix(step.Words[0], "python") && !a.handsToRunner(step.Path(name))
	})
}

// narrows reports whether a step starts a suite's JavaScript runner as the suite does, on the same tests or fewer.
func (a taskAudit) narrows(step tasks.Step, suite shell.Suite) bool {
	known, arguments := splitRunner(step)
	paths, options := known.paths(arguments, false)
	command := withoutYarn.Replace(" " + cmp.Or(suite.Command, jsUsual[suite.Runner]))
	return slices.ContainsFunc(tasks.Of(a.tree, command, tasks.Step{Dir: suite.Dir}), func(own tasks.Step) bool {
		_, arguments := splitRunner(own)
		ownPaths, ownOptions := known.paths(arguments, false)
		if !slices.Contains(options, "--typecheck") {
			ownOptions = slices.DeleteFunc(ownOptions, func(option string) bool { return option == "--typecheck" })
		}
		isTaken := func(name string) bool {
			if len(ownPaths) > 0 {
				return slices.ContainsFunc(ownPaths, func(root string) bool {
					return step.Path(name) == own.Path(root) || isBelow(step.Path(name), own.Path(root))
				})
			}
			// To Jest and Vitest a path is only a filter, where the others run whatever file it names.
			return !strings.Contains(name, tasks.Unknown) && (known.runner == "jest" || known.runner == "vitest" || reach{known.runner, own.Dir}.covers(step.Path(name)))
		}
		return runnerOf(own) == known.runner && own.Dir == step.Dir && slices.Equal(options, ownOptions) &&
			(len(paths) > 0 || len(ownPaths) == 0) && !slices.ContainsFunc(paths, func(name string) bool { return !isTaken(name) })
	})
}

// takesAllMarks is false if pytest's config or a hook of the project may leave marked tests out unless -m asks for them.
func (a taskAudit) takesAllMarks(r reach) bool {
	return !marksByDefault.MatchString(a.pytestConfig(r)) && !slices.ContainsFunc([]string{"markexpr", `option("-m"`, `option('-m'`}, a.mentions)
}

// handsToRunner is false for a file that, run by Python itself, may hold other tests than those that pytest finds.
func (a taskAudit) handsToRunner(file string) bool {
	content, _ := a.tree.Read(file)
	return startsOwnTests.Match(content)
}

// paths are the arguments that are no options. others are the options that could select more tests, each with the word after it.
func (t taskRunner) paths(arguments []string, takesAllMarks bool) (paths, others []string) {
	for i := 0; i < len(arguments); i++ {
		name, value, hasValue := strings.Cut(arguments[i], "=")
		next := strings.Join(arguments[i+1:min(i+2, len(arguments))], "")
		switch {
		case name == "--cov" && !hasValue && !strings.HasPrefix(next, "-"),
			name == "-m" && takesAllMarks, name == "-p" && strings.HasPrefix(next, "no:"),
			name == "-tags" && !hasValue && next == "":
			i++
		case t.switches.MatchString(name), name == "-tags" && hasValue && value == "":
		case t.valued.MatchString(name):
			if !hasValue {
				i++
			}
		case strings.HasPrefix(name, "-"):
			if others = append(others, arguments[i]); !hasValue && next != "" && next[0] != '-' {
				others, i = append(others, next), i+1
			}
		default:
			paths = append(paths, arguments[i])
		}
	}
	return paths, others
}

func (a taskAudit) pytestConfig(r reach) (all string) {
	for _, name := range slices.Concat(pytestsOwnConfigs, pytestsSharedConfigs) {
		content, _ := a.tree.Read(path.Join(r.home, name))
		all += string(content) + "\n"
	}
	return all
}

// collects reports whether a suite finds by itself the tests that a path names.
func (a taskAudit) collects(r reach, name string) bool {
	switch {
	case r.runner == "go":
		return path.Base(name) != tasks.Unknown && !othersFiles.MatchString(strings.TrimSuffix(name+"/", ".../")) && !strings.Contains("/"+name, "/_")
	case strings.Contains(name, tasks.Unknown), path.Ext(name) != "" && name != "." && !r.covers(name):
		return false
	case r.runner != "pytest":
		return true
	}
	listed := testPaths.FindStringSubmatch(a.pytestConfig(r))
	return listed == nil || slices.ContainsFunc(listedPath.FindAllString(listed[1], -1), func(root string) bool {
		return name == path.Join(r.home, root) || isBelow(name, path.Join(r.home, root))
	})
}
