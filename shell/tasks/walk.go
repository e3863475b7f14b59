package tasks

import (
	"fmt"
	"maps"
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// These end tasks that call each other with ever new arguments. What lies beyond them stays a step.
const mostCalls, deepestCall, mostBytes = 5000, 100, 4 << 20

// walk collects steps, and follows those that call a task or a shell script.
type walk struct {
	tree  Tree
	steps []Step
	seen  map[string]bool
	// rounds counts those of all loops, which may be nested, and bytes what has been read, each time that it was.
	rounds, bytes int
	// books remembers what each call has read, since a large file's tasks may call it again and again.
	books map[string]book
	// setBy has the variables that each call of CI's shared steps leaves for the job.
	setBy map[string]map[string]string
}

func newWalk(tree Tree) *walk {
	return &walk{tree: tree, seen: map[string]bool{}, books: map[string]book{}, setBy: map[string]map[string]string{}}
}

// scope is where a command stands.
type scope struct {
	file, dir string
	decides   bool
	purpose   Purpose
	savedTo   string
	script    *Step
	// depth counts the scopes around it.
	depth int
	// variables are the shell's. Those of a task file are given on its command line, or inherited from the task that needs this one.
	variables, given, inherited map[string]string
	exported                    []string
	functions                   map[string]*syntax.Stmt
}

func (s scope) inner() *scope {
	s.depth++
	s.variables = merged(s.variables)
	s.exported = slices.Clip(s.exported)
	return &s
}

func (s *scope) export(variables map[string]string) {
	maps.Copy(s.variables, variables)
	s.exported = append(s.exported, slices.DeleteFunc(keys(variables), func(name string) bool { return name == "@" })...)
}

func (s scope) environment() map[string]string {
	all := map[string]string{}
	for _, name := range s.exported {
		all[name] = s.variables[name]
	}
	return all
}

func merged(all ...map[string]string) map[string]string {
	sum := map[string]string{}
	for _, part := range all {
		maps.Copy(sum, part)
	}
	return sum
}

func (s scope) step(words []string) Step {
	return Step{File: s.file, Dir: s.dir, Words: words, Env: slices.Clone(s.exported), Decides: s.decides, Purpose: s.purpose.Of(words), Script: s.script, SavedTo: s.savedTo}
}

func (w *walk) add(at scope, words ...string) { w.steps = append(w.steps, at.step(words)) }

// enters reports whether a task or script is yet to be read in that scope.
func (w *walk) enters(at scope, words ...string) bool {
	key := fmt.Sprint(at.file, at.dir, at.decides, at.purpose, at.given, at.inherited, at.environment(), words)
	if w.seen[key] {
		return false
	}
	if w.bytes += len(key); len(w.seen) >= mostCalls || at.depth > deepestCall || w.bytes > mostBytes {
		w.add(at, words...)
		return false
	}
	w.seen[key] = true
	return true
}

// run follows a call of a tool that names some of a book's tasks.
func (w *walk) run(program string, b book, names, arguments []string, caller scope) {
	if len(names) > 0 && len(b.loading) > 0 && w.enters(caller, program) {
		for _, script := range b.loading {
			w.script(script, caller.inner())
		}
	}
	w.tasks(program, b, names, arguments, caller)
}

// tasks follows those of a book. Their needs get none of the arguments.
func (w *walk) tasks(program string, b book, names, arguments []string, caller scope) {
	for _, name := range names {
		caller := caller
		if caller.purpose = caller.purpose.Calling(name); caller.purpose == OtherWork && checksStyle(name) {
			continue
		}
		if w.bytes > mostBytes {
			w.add(caller, program, name)
			continue
		}
		found, exists := b.find(name, arguments, caller.inherited)
		if w.bytes += len(fmt.Sprint(found)); !exists {
			w.add(caller, program, name)
		} else if len(found.needs)+len(found.scripts) > 0 && w.enters(caller, append([]string{program, name}, arguments...)...) {
			at := caller.inner()
			at.inherited = merged(at.inherited, found.bequeathed)
			at.export(found.env)
			w.tasks(program, b, found.needs, nil, *at)
			at.dir = resolve(at.dir, found.dir)
			for _, script := range found.scripts {
				w.script(script, at.inner())
			}
		}
	}
}
