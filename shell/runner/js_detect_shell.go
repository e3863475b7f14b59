package runner

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"shardgate/shell/tasks"
)

// subshell is what the commands so far have done to those after them.
type subshell struct {
	folder  string
	exports []string
}

// standing is a command's place in its script. A conditional one may not run, and the script fails with one that decides.
// The output of one that is saved goes on to a file.
type standing struct{ conditional, piped, saved, background, decides bool }

// shellSource is a script's text, from which its words are cut.
type shellSource struct {
	*scriptReader
	text string
}

func (r *scriptReader) read(text string) {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		r.calls = append(r.calls, jsCall{role: unknownStep, words: strings.Fields(text), command: text, folder: ".", builds: r.builds})
		return
	}
	shellSource{r, text}.inside(parsed, &subshell{folder: "."}, standing{decides: true})
}

func (s shellSource) inside(compound syntax.Node, in *subshell, how standing) {
	var conditions []*syntax.Stmt
	syntax.Walk(compound, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.IfClause:
			conditions = append(conditions, node.Cond...)
		case *syntax.WhileClause:
			conditions = append(conditions, node.Cond...)
		case *syntax.Stmt:
			inner := how
			inner.decides = how.decides && !slices.Contains(conditions, node)
			s.statement(node, in, inner)
			return false
		}
		return true
	})
}

func (s shellSource) statement(statement *syntax.Stmt, in *subshell, how standing) {
	how.background = how.background || statement.Background
	switch command := statement.Cmd.(type) {
	case nil, *syntax.CallExpr, *syntax.DeclClause, *syntax.TestClause:
		s.command(s.words(statement), in, how)
	case *syntax.BinaryCmd:
		s.pair(command, in, how)
	case *syntax.Subshell:
		s.inside(command, &subshell{in.folder, slices.Clone(in.exports)}, how)
	case *syntax.Block, *syntax.TimeClause:
		s.inside(command, in, how)
	default:
		how.conditional = true
		s.inside(command, in, how)
	}
}

func (s shellSource) pair(both *syntax.BinaryCmd, in *subshell, how standing) {
	left, right := how, how
	leftDecides, rightDecides := tasks.Deciding(both)
	left.decides, right.decides = how.decides && leftDecides, how.decides && rightDecides
	switch both.Op {
	case syntax.AndStmt:
		right.conditional = how.conditional || s.isCondition(both.X)
	case syntax.OrStmt:
		right.conditional = true
	default:
		left.piped, right.piped = true, true
		left.saved = strings.HasPrefix(s.of(both.Y), "tee ")
	}
	s.statement(both.X, in, left)
	s.statement(both.Y, in, right)
}

func (s shellSource) isCondition(statement *syntax.Stmt) bool {
	if both, is := statement.Cmd.(*syntax.BinaryCmd); is {
		return both.Op != syntax.OrStmt && (s.isCondition(both.X) || s.isCondition(both.Y))
	}
	return compares.MatchString(s.of(statement)) || strings.HasPrefix(s.of(statement), "which ")
}

func (s shellSource) of(node syntax.Node) string {
	return s.text[node.Pos().Offset():node.End().Offset()]
}

// words has a redirection as one word, unless that only joins two streams.
func (s shellSource) words(statement *syntax.Stmt) (words []string) {
	if test, is := statement.Cmd.(*syntax.TestClause); is {
		return strings.Fields(s.of(test))
	}
	syntax.Walk(statement, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Assign, *syntax.Word, *syntax.Lit:
			words = append(words, s.of(node))
		case *syntax.DeclClause:
			words = append(words, node.Variant.Value)
			return true
		case *syntax.Redirect:
			if node.Op != syntax.DplOut {
				words = append(words, strings.TrimPrefix(s.of(node), "&"))
			}
		default:
			return true
		}
		return false
	})
	return words
}
