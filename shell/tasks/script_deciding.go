package tasks

import (
	"regexp"
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// Deciding reports for each side of `&&`, `||` or `|` whether it is a check that can fail the script.
func Deciding(both *syntax.BinaryCmd) (left, right bool) {
	switch {
	case both.Op == syntax.AndStmt:
		return true, true
	case both.Op != syntax.OrStmt:
		return false, true
	case seeksTool(both.X):
		return false, false
	}
	exits := endsInExit(both.Y)
	return exits, !exits
}

// endsInExit tells the second half of `A || exit 1`, also with a message before the exit.
func endsInExit(statement *syntax.Stmt) bool {
	last := ""
	syntax.Walk(statement, func(node syntax.Node) bool {
		if statement, is := node.(*syntax.Stmt); is {
			last = program(statement)
		}
		return true
	})
	return last == "exit"
}

// seeksTool tells a condition that asks whether a program is installed, which no commit changes.
func seeksTool(condition ...*syntax.Stmt) bool {
	if len(condition) != 1 {
		return false
	}
	call, is := condition[0].Cmd.(*syntax.CallExpr)
	return is && len(call.Args) > 1 && (slices.Contains([]string{"which", "type", "hash"}, call.Args[0].Lit()) || call.Args[0].Lit() == "command" && call.Args[1].Lit() == "-v")
}

var asksForNoOutput = regexp.MustCompile(`^(-[a-zA-Z]*q[a-zA-Z]*|--quiet|--silent)$`)

// isQuiet tells a command that is run for its status alone, such as `grep -q`.
func isQuiet(statement *syntax.Stmt) bool {
	call, is := statement.Cmd.(*syntax.CallExpr)
	return is && slices.ContainsFunc(call.Args, func(word *syntax.Word) bool { return asksForNoOutput.MatchString(word.Lit()) })
}

// program is the first word of a simple command, as it is written.
func program(statement *syntax.Stmt) string {
	if call, is := statement.Cmd.(*syntax.CallExpr); is && len(call.Args) > 0 {
		return call.Args[0].Lit()
	}
	return ""
}
