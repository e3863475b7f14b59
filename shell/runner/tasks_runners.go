package runner

import (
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
	goValued   = options(`--?(count|timeout|p|parallel|cpu|cover(mode|pkg|profile)|run|skip|trace|shuffle|vet|mod|(bench|fuzz)(time)?|buildvcs|gcflags|ldflags|` +
		`format|f|junitfile|jsonfile|packages|rerun-fails)`)
	pytestSwitches = options(`-[vqxsl]+|-r\w+|-n\w+|-W.+|--(verbose|quiet|exitfirst|showlocals|cov|cov-(branch|append)|no-cov\S*|strict\S*|disable-warnings|ff|cache-clear)`)
	pytestValued   = options(`-[nkW]|--(cov(-\w+|-fail-under)?|tb|color|capture|durations|maxfail|junit-?xml|basetemp|timeout|numprocesses|dist|ignore|deselect|log-\S+)`)
	jsSwitches     = options(`run|--(run|ci|coverage|verbose|silent|runInBand|colors?)`)
	jsValued       = options(`--(reporters?|maxWorkers)`)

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
	// startsTestScript leads to a package.json, which has an audit of its own.
	startsTestScript = regexp.MustCompile(`^((npm|pnpm|yarn)( -r| --recursive)?( run)?|bun run) (test|t)( --(|coverage|ci|run|verbose|workspaces|if-present))*$`)
	testPaths        = regexp.MustCompile(`(?m)^testpaths *=(.*(?:\n[ \t]+.*)*)`)
	marksByDefault   = regexp.MustCompile(`(?m)^addopts *=(.*\n[ \t]+)*.*-m\b`)
	startsOwnTests   = regexp.MustCompile(`(unittest|pytest)\.main\(`)
	listedPath       = regexp.MustCompile(`[\w./-]+`)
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
	if startsTestScript.MatchString(strings.Join(step.Words, " ")) {
		return len(step.Env) == 0 && a.tree.Has(step.Path("package.json"))
	}
	known, arguments := splitRunner(step)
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
	paths, isPlain := known.paths(arguments, !marksByDefault.MatchString(a.pytestConfig(r)))
	if len(paths) == 0 && step.Dir != r.home {
		paths = []string{"."}
	}
	return isPlain && !slices.ContainsFunc(paths, func(name string) bool {
		return !a.collects(r, step.Path(name)) || strings.HasPrefix(step.Words[0], "python") && !a.handsToRunner(step.Path(name))
	})
}

// handsToRunner is false for a file that, run by Python itself, may hold other tests than those that pytest finds.
func (a taskAudit) handsToRunner(file string) bool {
	content, _ := a.tree.Read(file)
	return startsOwnTests.Match(content)
}

// paths are the arguments that are no options. isPlain is false if an option could select more tests.
func (t taskRunner) paths(arguments []string, mayDeselect bool) (paths []string, isPlain bool) {
	for i := 0; i < len(arguments); i++ {
		name, value, hasValue := strings.Cut(arguments[i], "=")
		next := strings.Join(arguments[i+1:min(i+2, len(arguments))], "")
		switch {
		case name == "--cov" && !hasValue && !strings.HasPrefix(next, "-"),
			name == "-m" && mayDeselect && strings.HasPrefix(next, "not "), name == "-p" && strings.HasPrefix(next, "no:"):
			i++
		case t.switches.MatchString(name), name == "-tags" && hasValue && value == "":
		case t.valued.MatchString(name):
			if !hasValue {
				i++
			}
		case strings.HasPrefix(name, "-"):
			return nil, false
		default:
			paths = append(paths, arguments[i])
		}
	}
	return paths, true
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
