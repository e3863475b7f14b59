package tasks

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// mostCalls ends tasks that call each other with ever new arguments.
const mostCalls = 500

// walk collects steps, and follows those that call a task or a shell script.
type walk struct {
	tree  Tree
	steps []Step
	seen  map[string]bool
}

func newWalk(tree Tree) *walk { return &walk{tree: tree, seen: map[string]bool{}} }

// scope is where a command stands.
type scope struct {
	file, dir string
	decides   bool
	script    *Step
	// variables are the shell's, and overrides those that a task's caller has set.
	variables, overrides map[string]string
	exported, functions  []string
}

func (s scope) inner() *scope {
	s.variables, s.overrides = merged(s.variables), merged(s.overrides)
	s.exported, s.functions = slices.Clip(s.exported), slices.Clip(s.functions)
	return &s
}

func merged(all ...map[string]string) map[string]string {
	sum := map[string]string{}
	for _, part := range all {
		maps.Copy(sum, part)
	}
	return sum
}

func (s scope) step(words []string) Step {
	return Step{File: s.file, Dir: s.dir, Words: words, Env: slices.Clone(s.exported), Decides: s.decides, Script: s.script}
}

func (w *walk) add(at scope, words ...string) { w.steps = append(w.steps, at.step(words)) }

// enters reports whether a task or script is yet to be read in that scope.
func (w *walk) enters(at scope, words ...string) bool {
	key := fmt.Sprint(at.file, at.dir, at.decides, at.overrides, slices.Compact(slices.Sorted(slices.Values(at.exported))), words)
	if w.seen[key] {
		return false
	}
	if len(w.seen) >= mostCalls {
		w.add(at, words...)
		return false
	}
	w.seen[key] = true
	return true
}

func (w *walk) tasks(program string, b book, names []string, caller scope) {
	for _, name := range names {
		found, exists := b.find(name, caller.overrides)
		switch {
		case checksStyle(name):
		case !exists:
			w.add(caller, program, name)
		case len(found.needs)+len(found.scripts) > 0 && w.enters(caller, program, name):
			at := caller.inner()
			maps.Copy(at.overrides, found.overrides)
			maps.Copy(at.variables, found.env)
			at.exported = append(at.exported, slices.Sorted(maps.Keys(found.env))...)
			w.tasks(program, b, found.needs, *at)
			at.dir = resolve(at.dir, found.dir)
			for _, script := range found.scripts {
				w.script(script, at.inner())
			}
		}
	}
}

var (
	// handsOn starts the rest of its command.
	handsOn = regexp.MustCompile(`^((timeout|nice|nohup|sudo|exec|env|time|xargs|xvfb-run|uvx|npx|bunx|(uv|poetry|pipenv|pipx|pnpm) (run|exec)|` +
		`(python[\d.]* (-\w+ )*-I?m )?coverage run|python[\d.]*( -[A-Zb]\S*| dev| error)* -I?m)` +
		`( --(with|group|only-group|extra|python|source|rcfile) \S+| -\S*| \d+[smh]?)*) `)
	// isInstalled is a tool, where another path would be a program that the project has built.
	isInstalled = regexp.MustCompile(`(bin|\.tools?)/[^/]+$`)
	variable    = regexp.MustCompile(`(?s)^([A-Za-z_][\w.-]*)=(.*)`)
	startsShell = regexp.MustCompile(`^((ba|da|z)?sh|source|\.)$`)
	shellScript = regexp.MustCompile(`^#!.*\b(ba|da|z)?sh\b`)
)

// command adds a simple command, or the steps of what it calls.
func (w *walk) command(words []string, at *scope) {
	if len(words) == 0 {
		return
	}
	if set := variable.FindStringSubmatch(words[0]); set != nil {
		at = at.inner()
		at.variables[set[1]], at.exported = set[2], append(at.exported, set[1])
		w.command(words[1:], at)
		return
	}
	file := resolve(at.dir, words[0])
	isOwn := strings.Contains(words[0], "/") && w.tree.Has(file)
	if words = slices.Clone(words); isOwn {
		relative, _ := filepath.Rel(at.dir, file)
		words[0] = "./" + relative
	} else if isInstalled.MatchString(words[0]) {
		words[0] = path.Base(words[0])
	}
	switch starter := handsOn.FindString(strings.Join(words, " ")); {
	case starter != "" && strings.Count(starter, " ") < len(words):
		w.command(words[strings.Count(starter, " "):], at)
	case slices.Contains(at.functions, words[0]):
	case (words[0] == "cd" || words[0] == "pushd") && len(words) > 1:
		at.dir = resolve(at.dir, words[len(words)-1])
	case words[0] == "trap" && len(words) > 2:
		w.script(words[1], at.inner())
	case isOwn && isShell(w.tree, file):
		w.file(file, words, 0, at.inner())
	case startsShell.MatchString(words[0]) && w.shell(words, at):
	case w.call(words, *at):
	default:
		w.add(*at, words...)
	}
}

func isShell(tree Tree, file string) bool {
	content := text(tree, file)
	return shellScript.MatchString(content) || path.Ext(file) == ".sh" && !strings.HasPrefix(content, "#!")
}

// shell follows `sh FILE`, `sh -c TEXT` and `source FILE`.
func (w *walk) shell(words []string, at *scope) bool {
	first := 1 + slices.IndexFunc(words[1:], func(word string) bool { return !strings.HasPrefix(word, "-") && word != "pipefail" })
	if strings.HasSuffix(words[0], "sh") {
		at = at.inner()
	}
	switch file := resolve(at.dir, words[first]); {
	case first == 0:
		return false
	case strings.HasPrefix(words[first-1], "-") && strings.HasSuffix(words[first-1], "c"):
		w.script(words[first], at)
	case w.tree.Has(file):
		w.file(file, words, first, at)
	default:
		return path.Base(file) == "activate"
	}
	return true
}

// file follows a script, which stands at that place in a call's words.
func (w *walk) file(name string, words []string, place int, at *scope) {
	arguments := words[min(place+1, len(words)):]
	if checksStyle(path.Base(name)) || !w.enters(*at, append([]string{name}, arguments...)...) {
		return
	}
	caller := at.step(words)
	at.file, at.script = name, cmp.Or(at.script, &caller)
	at.variables["0"], at.variables["BASH_SOURCE"], at.variables["@"] = "/"+name, "/"+name, strings.Join(arguments, " ")
	for i, argument := range arguments {
		at.variables[fmt.Sprint(i+1)] = argument
	}
	w.script(text(w.tree, name), at)
	at.file, at.script = caller.File, caller.Script
}

var (
	// quietOption changes nothing of what a task runs.
	quietOption = regexp.MustCompile(`^(-[skrvqB]+|-j\d*|\d+|--(no-print-directory|silent|verbose|quiet|skip-(missing-interpreters|pkg-install)\S*)|run|-[es]|--session)$`)
	namesFolder = regexp.MustCompile(`^(-C|--directory|--dir|-d)$`)
)

// call follows a command such as `make -C api test`. One with an option that is not known here stays a step.
func (w *walk) call(words []string, caller scope) bool {
	known := slices.IndexFunc(tools, func(t tool) bool { return t.program == words[0] })
	if known < 0 {
		return false
	}
	t, at := tools[known], caller.inner()
	var names []string
	for i := 1; i < len(words); i++ {
		switch set := variable.FindStringSubmatch(words[i]); {
		case set != nil:
			at.overrides[set[1]], at.exported = set[2], append(at.exported, set[1])
		case namesFolder.MatchString(words[i]) && i+1 < len(words):
			i++
			at.dir = resolve(at.dir, words[i])
		case words[i] == "-f" && i+1 < len(words):
			i++
			t.files = words[i]
		case quietOption.MatchString(words[i]) && (words[i] != "run" || t.program != "make"):
		case strings.HasPrefix(words[i], "-"):
			return false
		default:
			names = append(names, strings.Split(words[i], ",")...)
		}
	}
	file, b := t.open(w.tree, at.dir)
	if names == nil {
		names = b.unnamed
	}
	if at.file = file; b.find == nil || names == nil {
		return false
	}
	w.tasks(t.program, b, names, *at)
	return true
}
