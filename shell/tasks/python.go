package tasks

import (
	"regexp"
	"slices"
	"strings"

	"shardgate/shell"
)

var (
	usesTaskLibrary = regexp.MustCompile(`\b(nox|invoke)\w*\b|(?m)^@task\b`)
	// takesInTests brings a task for tests from another file, or names one anew.
	takesInTests = regexp.MustCompile(`(?m)^(from \S+ )?import (\([^)]*|.*)\b(tests?|e2e)\b|add_(task|collection)\(.*\b(tests?|e2e)\b["']|from_module\(.*test|` +
		`Collection\([^)]*\b(tests?|e2e) ?["'=]`)
	// hidesTasks declares them in a block or by a call, where they are not read.
	hidesTasks = regexp.MustCompile(`(?m)^[ \t]+@((nox\.)?session\b|task\b.*\s+def \w*test)|^[^@#\n]*\bnox\.session\(`)
	// pythonVariant is what nox adds to the name of a session that runs in several ways.
	pythonVariant = regexp.MustCompile(`(-(pypy-?)?[\d.t` + Unknown + `]+|-\{python\})?(\(.*\))?$`)
)

// literalNames is an expression for strings in any brackets, with nothing to compute.
const literalNames = `([][(),]|"[^"]*"|'[^']*')*`

// pythonFile is a file of nox or Invoke.
type pythonFile struct {
	// functions has each one's lines, the first being its def. The name "" has those outside any.
	functions map[string][]pythonLine
	// tasks gives each name its function, as the script, and the tasks that it needs.
	tasks map[string]task
	// byDefault are those that a call without a name runs.
	byDefault []string
	// marked is Invoke's default task, which runs whatever its name.
	marked []string
}

func readPython(s source) book {
	if !usesTaskLibrary.MatchString(s.text()) && (s.dir != "." || !takesInTests.MatchString(s.text())) {
		return book{}
	}
	isNox := !strings.HasSuffix(s.file, "tasks.py") && !strings.HasSuffix(s.file, "__init__.py")
	f := newPythonFile(pythonLines(s.text()), isNox)
	b := newBook(f.tasks, func(name string, arguments []string) (task, bool) {
		found, exists := f.tasks[name]
		if !exists {
			found, exists = f.tasks[strings.ReplaceAll(pythonVariant.ReplaceAllString(name, ""), "-", "_")]
		}
		if !isNox && slices.ContainsFunc([]string{"yaml", "yml", "json", "py"}, func(kind string) bool { return strings.Contains(text(s.tree, resolve(s.dir, "invoke."+kind)), "env") }) {
			found.env = fromFile
		}
		found.scripts = []string{"POSARGS=" + shell.Quote(strings.Join(arguments, " ")) + "\n" + f.asShell(strings.Join(found.scripts, ""))}
		return found, exists
	})
	if b.unnamed = slices.DeleteFunc(f.byDefault, func(name string) bool { return !mayTest(name) && !checksStyle(name) }); isNox {
		b.usual = append(b.usual, b.unnamed...)
	}
	if chosen := s.environment["NOXSESSION"]; !isNox {
		b.unnamed = f.marked
	} else if chosen != "" {
		b.unnamed = strings.Split(chosen, ",")
	}
	if hidesTasks.MatchString(s.text()) || isNox && strings.Contains(s.text(), " import *") {
		b.usual = append(b.usual, Unknown)
	}
	if takesInTests.MatchString(s.text()) && !b.has("test") {
		b.usual = append(b.usual, "test")
	}
	return b
}

func newPythonFile(lines []pythonLine, isNox bool) *pythonFile {
	f := &pythonFile{functions: map[string][]pythonLine{}, tasks: map[string]task{}}
	var decorators [][]string
	var listed []string
	function, isComputed := "", false
	for _, line := range lines {
		if line.indent == 0 {
			switch at := slices.Index(line.tokens, "def"); {
			case line.tokens[0] == "@":
				decorators = append(decorators, line.tokens)
				continue
			case at >= 0 && at+1 < len(line.tokens):
				function = line.tokens[at+1]
				f.declare(function, decorators, isNox)
			default:
				function = ""
			}
			decorators = nil
		}
		if _, option, is := strings.Cut(strings.Join(line.tokens, ""), "options."); is && isListed(option, `(sessions|keywords|tags)\b(?s:.*)`) {
			listed = append(append(listed, stringsIn(line.tokens)...), "")
			isComputed = isComputed || !isListed(option, `sessions(\+?=|\.append|\.extend)`+literalNames)
		}
		f.functions[function] = append(f.functions[function], line)
	}
	if isComputed {
		listed = append(listed, slices.DeleteFunc(keys(f.tasks), func(name string) bool { return !MayGate(name) })...)
	}
	if listed != nil {
		f.byDefault = slices.DeleteFunc(listed, func(name string) bool { return name == "" })
	}
	return f
}

// declare takes any function with a decorator for a task, but for one that only caches or wraps it.
func (f *pythonFile) declare(function string, decorators [][]string, isNox bool) {
	t, names, isDefault := task{scripts: []string{function}}, []string{function}, isNox
	isTask := false
	for _, decorator := range decorators {
		call := slices.Index(append(slices.Clone(decorator), "("), "(")
		if isListed(decorator[call-1], `parametrize (lru_)?cache (async)?contextmanager wraps`) {
			continue
		}
		isTask = true
		for _, argument := range items(decorator[call:]) {
			switch value := argument[min(2, len(argument)):]; argument[0] {
			case "name":
				names[0] = pythonText(value...)
			case "aliases":
				names = append(names, stringsIn(value)...)
			case "default":
				isDefault = strings.Join(value, "") != "False"
			case "requires", "pre", "post":
				for _, need := range items(value) {
					t.needs = append(t.needs, calledTask(need))
				}
				if !isOneList(value) {
					t.needs = append(t.needs, strings.Join(value, ""))
				}
			default:
				if !slices.Contains(argument, "=") || argument[0] == "call" {
					t.needs = append(t.needs, calledTask(argument))
				}
			}
		}
	}
	if !isTask {
		return
	}
	for _, name := range names {
		f.tasks[name] = t
	}
	if isDefault {
		f.marked = names[:1]
	}
	if isDefault && (MayGate(names[0]) || checksStyle(names[0])) {
		f.byDefault = append(f.byDefault, names[0])
	}
}

// calledTask is the name in `name`, in `"name"` or in Invoke's `call(name, ...)`.
func calledTask(tokens []string) string {
	if len(tokens) > 2 && tokens[0] == "call" {
		return tokens[2]
	} else if name := pythonText(tokens...); name != Unknown {
		return name
	}
	return strings.Join(tokens, "")
}
