package tasks

import (
	"io"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// script adds the commands of shell text: those of every branch, and of every function.
func (w *walk) script(source string, at *scope) {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(source), "")
	if err != nil {
		first, _, _ := strings.Cut(strings.TrimSpace(source), "\n")
		w.add(*at, Unknown, first)
		return
	}
	syntax.Walk(parsed, func(node syntax.Node) bool {
		if function, is := node.(*syntax.FuncDecl); is && function.Name != nil {
			at.functions = append(at.functions, function.Name.Value)
		}
		return true
	})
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
			at.branch(func() { w.statements(node.Then, at, at.decides) })
			if node.Else != nil {
				w.node(node.Else, at)
			}
		case *syntax.CaseItem:
			at.branch(func() { w.statements(node.Stmts, at, at.decides) })
		case *syntax.Stmt:
			// What writes its output to a file is a filter.
			if at.decides && slices.ContainsFunc(node.Redirs, savesOutput) {
				w.statements([]*syntax.Stmt{node}, at, false)
				return false
			}
			return true
		case *syntax.BinaryCmd:
			w.pair(node, at)
		case *syntax.WordIter:
			at.variables[node.Name.Value] = Unknown
			if items := at.fields(node.Items...); len(items) == 1 && items[0] == "./..." {
				at.variables[node.Name.Value] = items[0]
			}
			return true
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

func savesOutput(redirect *syntax.Redirect) bool {
	return (redirect.Op == syntax.RdrOut || redirect.Op == syntax.AppOut) && redirect.N == nil && path.Base(redirect.Word.Lit()) != "null"
}

// branch reads what may not run. A variable that it changes may have kept its value.
func (s *scope) branch(read func()) {
	before := merged(s.variables)
	read()
	for name, old := range before {
		if !strings.Contains(s.variables[name], old) {
			s.variables[name] = either(old, s.variables[name])
		}
	}
}

func (w *walk) pair(both *syntax.BinaryCmd, at *scope) {
	// `A || exit 1` only passes A's failure on.
	if call, is := both.Y.Cmd.(*syntax.CallExpr); is && both.Op == syntax.OrStmt && len(call.Args) > 0 && call.Args[0].Lit() == "exit" {
		w.node(both.X, at)
		return
	}
	w.statements([]*syntax.Stmt{both.X}, at, at.decides && both.Op == syntax.AndStmt)
	at.branch(func() { w.node(both.Y, at) })
}

func (w *walk) assign(all []*syntax.Assign, at *scope, exports bool) {
	for _, set := range all {
		if w.node(set, at); set.Name == nil {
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
		if at.variables[set.Name.Value] = value[:min(len(value), longestValue)]; exports {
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

// fields expands words. A variable that nothing sets is empty, as for a user who has not set it.
func (s *scope) fields(words ...*syntax.Word) []string {
	variables := expand.FuncEnviron(func(name string) string {
		if name == "PWD" {
			return path.Join("/", s.dir)
		}
		return s.variables[name]
	})
	fields, err := expand.Fields(&expand.Config{Env: variables, CmdSubst: s.output, ProcSubst: someFile}, slices.DeleteFunc(slices.Clone(words), isNil)...)
	if err != nil {
		return []string{Unknown}
	}
	return slices.DeleteFunc(fields, func(field string) bool { return field == "" })
}

func isNil(word *syntax.Word) bool { return word == nil }

func someFile(*syntax.ProcSubst) (string, error) { return Unknown, nil }

// output knows the substitutions by which scripts find their folder and their packages.
func (s *scope) output(to io.Writer, substitution *syntax.CmdSubst) error {
	var words []string
	syntax.Walk(substitution, func(node syntax.Node) bool {
		call, is := node.(*syntax.CallExpr)
		if is && words == nil {
			words = s.fields(call.Args...)
		}
		return !is
	})
	value := Unknown
	switch line := strings.Join(words, " "); {
	case line == "pwd":
		value = path.Join("/", s.dir)
	case line == "git rev-parse --show-toplevel":
		value = "/"
	case strings.HasPrefix(line, "go list "):
		value = "./..."
	case strings.HasPrefix(line, "dirname "):
		value = path.Dir(words[len(words)-1])
	case strings.HasPrefix(line, "cd "), strings.HasPrefix(line, "realpath "), strings.HasPrefix(line, "readlink "),
		strings.HasPrefix(line, "which "), strings.HasPrefix(line, "command -v "):
		value = words[len(words)-1]
	}
	_, err := io.WriteString(to, value)
	return err
}
