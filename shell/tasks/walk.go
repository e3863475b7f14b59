package tasks

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// These end tasks that call each other with ever new arguments.
const mostCalls, deepestCall = 5000, 100

// walk collects steps, and follows those that call a task or a shell script.
type walk struct {
	tree  Tree
	steps []Step
	seen  map[string]bool
}

func newWalk(tree Tree) *walk { return &walk{tree: tree, seen: map[string]bool{}} }

// scope is where a command stands.
type scope struct {
	file, dir      string
	decides, aside bool
	script         *Step
	// depth counts the scopes around it.
	depth int
	// variables are the shell's, and overrides those that a task's caller has set.
	variables, overrides map[string]string
	exported             []string
	functions            map[string]*syntax.Stmt
}

func (s scope) inner() *scope {
	s.depth++
	s.variables, s.overrides = merged(s.variables), merged(s.overrides)
	s.exported = slices.Clip(s.exported)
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
	return Step{File: s.file, Dir: s.dir, Words: words, Env: slices.Clone(s.exported), Decides: s.decides, Aside: s.aside, Script: s.script}
}

func (w *walk) add(at scope, words ...string) { w.steps = append(w.steps, at.step(words)) }

// enters reports whether a task or script is yet to be read in that scope.
func (w *walk) enters(at scope, words ...string) bool {
	key := fmt.Sprint(at.file, at.dir, at.decides, at.aside, at.overrides, slices.Compact(slices.Sorted(slices.Values(at.exported))), words)
	if w.seen[key] {
		return false
	}
	if len(w.seen) >= mostCalls || at.depth > deepestCall {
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
	// quietOption changes nothing of what a task runs.
	quietOption   = regexp.MustCompile(`^(-[skrvqB]+|-j\d*|\d+|--(no-print-directory|silent|verbose|quiet|skip-(missing-interpreters|pkg-install)\S*)|-[es]|--session)$`)
	hasRunCommand = regexp.MustCompile(`^(tox|pdm|hatch|pixi|mise)$`)
	namesFolder   = regexp.MustCompile(`^(-C|--directory|--dir|-d)$`)
)

// call follows a command such as `make -C api test`. One with an option that is not known here stays a step.
func (w *walk) call(words []string, caller scope) bool {
	known := slices.IndexFunc(tools, func(t tool) bool { return t.program == words[0] })
	if known < 0 {
		return false
	}
	t, at := tools[known], caller.inner()
	for _, name := range at.exported {
		if value := cmp.Or(at.overrides[name], at.variables[name]); value != "" {
			at.overrides[name] = value
		}
	}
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
		case quietOption.MatchString(words[i]), words[i] == "run" && hasRunCommand.MatchString(t.program):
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
