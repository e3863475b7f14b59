package runner

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"shardgate/shell"
)

// javaScript adapts a JavaScript runner whose reporter writes events.
type javaScript struct {
	base
	traits Traits
	// selection returns the arguments with which a person runs paths, or one test in them.
	selection func(command string, paths []string, test string) []string
}

// jsUsual are the commands of suites that name none.
var jsUsual = map[string]string{"bun": "bun test", "vitest": "vitest run", "jest": "jest", "node": "node --test"}

// An install brings the runner, but not what runs it.
var needsNode = []string{"node"}

func newJest(suite shell.Suite) (Runner, error) {
	return javaScript{base{suite, jsUsual["jest"]}, Traits{StartSeconds: 0.6, Yields: true, Relates: true, Tools: needsNode}, jestSelection}, nil
}

func newVitest(suite shell.Suite) (Runner, error) {
	traits := Traits{StartSeconds: 0.7, Relates: true, Tools: needsNode, Together: typeTest}
	return javaScript{base{suite, jsUsual["vitest"]}, traits, vitestSelection}, nil
}

// typeTest is a file for which Vitest checks the types of the whole project.
var typeTest = regexp.MustCompile(`\.(test|spec)-d\.[cm]?[jt]sx?$`)

func newNode(suite shell.Suite) (Runner, error) {
	return javaScript{base{suite, jsUsual["node"]}, Traits{StartSeconds: 0.1, Yields: true, Tools: needsNode}, nodeSelection}, nil
}

var (
	npmScript   = regexp.MustCompile(`(^|\s)npm\s[^;&|]*$`)
	otherScript = regexp.MustCompile(`((?:^|\s)(?:pnpm|yarn)\s[^;&|]*)\s--$`)
	endOfFlags  = regexp.MustCompile(`\s--(\s|$)`)
)

// Command ends where arguments reach the runner: npm keeps them unless they follow "--", and pnpm
// and Yarn pass that "--" on, which turns them into paths.
func (j javaScript) Command() string {
	command := j.base.Command()
	if npm := npmScript.FindString(command); npm != "" && !endOfFlags.MatchString(npm) {
		return command + " --"
	}
	return otherScript.ReplaceAllString(command, "$1")
}

func (j javaScript) Traits() Traits {
	j.traits.ListsOnHost = j.listsOnHost()
	return j.traits
}

func (j javaScript) Listed(out Output, tracked []string) ([]string, error) {
	unplaced, related := out.Reports["related"]
	switch {
	case len(unplaced) > 0:
		return nil, fmt.Errorf("no test file imports %q, so its change may reach any of them", unplaced)
	case related:
		return j.listedOnHost(out, listReport)
	}
	return j.listed(out, tracked, listReport)
}

func (j javaScript) Decode(files []string, out Output) Decoded {
	return j.decode(files, readEvents(out), out)
}

// localTool finds a program that only a script's PATH holds.
var localTool = regexp.MustCompile(`^((?:(?:cd|export|unset|source|\.|set) [^&]* && )*(?:\w+=(?:'[^']*'|"[^"]*"|\S)*\s+)*)((?:jest|vitest|tsx|cross-env|react-scripts)(?:\s|$))`)

var leadingCd = regexp.MustCompile(`^cd ((?:'[^']*'|"[^"]*"|\S)+?) && `)

// splitCd returns the folder that a command enters first, or ".", and what it does there.
func splitCd(command string) (folder, rest string) {
	match := leadingCd.FindStringSubmatch(command)
	if match == nil {
		return ".", command
	}
	return unquoted(match[1]), command[len(match[0]):]
}

var quoting = regexp.MustCompile(`'([^']*)'|"([^"]*)"|\\(.)`)

// unquoted is a shell word as its program gets it, but for variables.
func unquoted(word string) string { return quoting.ReplaceAllString(word, "$1$2$3") }

// inFolder is a command that enters a folder first.
func inFolder(folder, command string) string {
	if folder == "" || folder == "." {
		return command
	}
	return "cd " + shell.Quote(folder) + " && " + command
}

// ownPaths are the words at a command's end that follow the runner's name, or an option that has its
// value or takes none. After Node's options that take one, the first word is that value.
var ownPaths = regexp.MustCompile(`((?:^|\s)(?:jest|vitest run|bun test|--test|--test-force-exit|--ci|--no-[\w-]+|--experimental-[\w-]+-(?:types|mocks|modules)|` +
	`--[\w-]+=\S+|(?:--import|--require|-r|--loader|--config|-c|--preload) \S+))(?: +(?:'[^']*'|"[^"]*"|[^\s'"&|;<>-][^\s'"&|;<>]*))+$`)

// withoutPaths drops the paths that narrow a suite. They would run beside the files in question, and
// Node takes no option after them.
func withoutPaths(command string) string { return ownPaths.ReplaceAllString(command, "$1") }

func (j javaScript) Reproduce(files []string, test string) string {
	command := localTool.ReplaceAllString(j.Command(), "${1}npx --no -- $2")
	if len(files) > 1 {
		// A name would filter the earlier files too, and they are there for their side effects.
		test = ""
	}
	command = withoutPaths(command)
	format := "%s %s"
	if folder, rest := splitCd(command); rest != command {
		format, j.suite.Dir = "(%s %s)", path.Join(j.suite.Dir, folder)
	}
	return fmt.Sprintf(format, command, shell.Quote(j.selection(command, j.arguments(files), withoutOccurrence(test))...))
}

var projectPrefix = regexp.MustCompile(`^\[[^\]]*\] `)

// namePattern matches a test's full name, in which the runners join titles with a space. Its start
// is open, since what looks like a project's name may be part of the title.
func namePattern(test string) []string {
	if test == "" {
		return nil
	}
	titles := regexp.QuoteMeta(projectPrefix.ReplaceAllString(test, ""))
	return []string{"--testNamePattern=" + strings.ReplaceAll(titles, " > ", " (> )?") + "$"}
}

var workerOption = regexp.MustCompile(`\s(-w|--max-?[wW]orkers)`)

func jestSelection(command string, paths []string, test string) []string {
	words := namePattern(test)
	if len(paths) > 1 && !workerOption.MatchString(command) {
		words = append(words, "--runInBand")
	}
	return append(append(words, "--runTestsByPath"), paths...)
}

func vitestSelection(_ string, paths []string, test string) []string {
	return append(append(namePattern(test), "--watch=false"), paths...)
}

// nodeSelection names the outermost title, since a subtest exists only while its parent runs.
func nodeSelection(_ string, paths []string, test string) []string {
	if test == "" {
		return paths
	}
	outermost, _, _ := strings.Cut(test, " > ")
	return append([]string{"--test-name-pattern=^" + regexp.QuoteMeta(outermost) + "( > .*)?$"}, paths...)
}
