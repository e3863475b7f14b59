package tasks

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// script adds the commands of shell text: those of every branch, and of the functions that it calls.
func (w *walk) script(source string, at *scope) {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(source), "")
	if err != nil {
		first, _, _ := strings.Cut(strings.TrimSpace(source), "\n")
		w.add(*at, Unknown, first)
		return
	}
	w.statements(parsed.Stmts, at, at.decides)
}

func (w *walk) statements(all []*syntax.Stmt, at *scope, decides bool) {
	before := at.decides
	at.decides = decides
	for _, statement := range all {
		w.node(statement, at)
	}
	at.decides = before
}

func (w *walk) node(root syntax.Node, at *scope) {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst:
			w.statements(node.Stmts, at.inner(), false)
		case *syntax.Subshell:
			w.statements(node.Stmts, at.inner(), at.decides)
		case *syntax.IfClause:
			w.statements(node.Cond, at, false)
			at.branch(func() { w.statements(node.Then, at, at.decides && !seeksTool(node.Cond...)) })
			if node.Else != nil {
				w.node(node.Else, at)
			}
		case *syntax.FuncDecl:
			// The scopes around this one share the map.
			if at.functions = maps.Collect(maps.All(at.functions)); node.Name != nil {
				at.functions[node.Name.Value] = node.Body
			}
		case *syntax.CaseItem:
			at.branch(func() { w.statements(node.Stmts, at, at.decides) })
		case *syntax.Stmt:
			saved := slices.IndexFunc(node.Redirs, savesOutput)
			if saved < 0 {
				return true
			}
			plain, before := *node, at.savedTo
			plain.Redirs, at.savedTo = slices.Delete(slices.Clone(node.Redirs), saved, saved+1), strings.Join(at.fields(node.Redirs[saved].Word), "")
			// What writes its output to a file is a filter.
			w.statements([]*syntax.Stmt{&plain}, at, at.decides && isQuiet(node))
			at.savedTo = before
		case *syntax.BinaryCmd:
			w.pair(node, at)
		case *syntax.ForClause:
			w.loop(node, at)
		case *syntax.TestClause, *syntax.ArithmCmd:
			w.add(*at, "test", Unknown)
			return true
		case *syntax.DeclClause:
			w.assign(node.Args, at, node.Variant.Value == "export")
		case *syntax.CallExpr:
			w.simple(node, at)
		default:
			return true
		}
		return false
	})
}

// mostRounds is how many items of a loop, or rows of a matrix, are read one by one.
const mostRounds = 32

func (w *walk) loop(loop *syntax.ForClause, at *scope) {
	w.node(loop.Loop, at)
	name, items := "", []string{Unknown}
	if over, is := loop.Loop.(*syntax.WordIter); is {
		name = over.Name.Value
		if known := at.fields(over.Items...); len(known) > 0 && len(known) <= mostRounds && w.rounds < mostCalls && !strings.ContainsAny(strings.Join(known, ""), "*?") {
			items = known
		}
	}
	for _, item := range items {
		w.rounds++
		at.variables[name] = item
		w.statements(loop.Do, at, at.decides)
	}
}

func (w *walk) function(words []string, at *scope) {
	if body := at.functions[words[0]]; w.enters(*at, fmt.Sprint(words, at.variables)) {
		at.withArguments(words[1:], func() { w.node(body, at) })
	}
}

func (s *scope) withArguments(arguments []string, read func()) {
	names := strings.Fields("@ 1 2 3 4 5 6 7 8 9")
	before := merged(s.variables)
	for i, value := range slices.Concat([]string{strings.Join(arguments, " ")}, arguments, make([]string, len(names)))[:len(names)] {
		s.variables[names[i]] = bounded(value)
	}
	s.depth++
	read()
	s.depth--
	for _, name := range names {
		s.variables[name] = before[name]
	}
}

func savesOutput(redirect *syntax.Redirect) bool {
	return (redirect.Op == syntax.RdrOut || redirect.Op == syntax.AppOut) && redirect.N == nil && path.Base(redirect.Word.Lit()) != "null"
}

// branch reads what may not run. A variable that it changes may have kept its value.
func (s *scope) branch(read func()) {
	before := merged(s.variables)
	read()
	for name, old := range before {
		if !extends(s.variables[name], old) {
			s.variables[name] = either(old, s.variables[name])
		} else if s.variables[name] != old {
			s.variables[name] = perhaps(s.variables[name])
		}
	}
}

func (w *walk) pair(both *syntax.BinaryCmd, at *scope) {
	left, right := Deciding(both)
	// Behind any other program, a grep may be all that checks its output.
	filters := both.Op == syntax.Pipe && !isQuiet(both.Y) && isListed(program(both.X), "go gotestsum pytest coverage")
	before := at.savedTo
	if call, is := both.Y.Cmd.(*syntax.CallExpr); is && program(both.Y) == "tee" {
		at.savedTo = strings.Join(at.fields(call.Args[len(call.Args)-1]), "")
	}
	w.statements([]*syntax.Stmt{both.X}, at, at.decides && left)
	at.savedTo = before
	at.branch(func() { w.statements([]*syntax.Stmt{both.Y}, at, at.decides && right && !filters) })
}

// mostVariables bounds what each branch and call has to copy.
const mostVariables = 500

func (w *walk) assign(all []*syntax.Assign, at *scope, exports bool) {
	for _, set := range all {
		if w.node(set, at); set.Name == nil {
			continue
		} else if len(at.variables) > mostVariables {
			w.add(*at, Unknown)
			continue
		}
		var values []*syntax.Word
		if set.Value != nil {
			values = append(values, set.Value)
		} else if set.Array != nil {
			for _, element := range set.Array.Elems {
				values = append(values, element.Value)
			}
		}
		value := strings.Join(at.fields(values...), " ")
		if set.Append || set.Naked {
			value = strings.TrimSpace(at.variables[set.Name.Value] + " " + value)
		}
		if at.variables[set.Name.Value] = bounded(value); exports {
			at.exported = append(at.exported, set.Name.Value)
		}
	}
}

func (w *walk) simple(call *syntax.CallExpr, at *scope) {
	for _, word := range call.Args {
		w.node(word, at)
	}
	words := at.fields(call.Args...)
	if len(call.Args) > 0 && len(call.Assigns) > 0 {
		at = at.inner()
	}
	w.assign(call.Assigns, at, len(call.Args) > 0)
	if len(call.Args) > 0 && len(words) == 0 {
		w.add(*at, Unknown)
	}
	w.command(words, at)
}
