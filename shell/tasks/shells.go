package tasks

import (
	"regexp"
	"strings"
)

// shellSyntax is an escape, a quotation, a comment, or a mark that only a shell gives a meaning.
var shellSyntax = regexp.MustCompile(`\\.|'[^']*'|"(\\.|[^"\\])*"|(^|\s)#.*|[<>|&;()$\n` + "`]")

// withoutShell is shell text for a command that is only split into words. dollar is what each $ becomes: `\$` where no variable is expanded.
func withoutShell(command, dollar string) string {
	return shellSyntax.ReplaceAllStringFunc(command, func(part string) string {
		switch {
		case part == "\n" || strings.HasPrefix(strings.TrimSpace(part), "#"):
			return " "
		case part[0] == '"':
			return strings.NewReplacer(`\\`, `\\`, `\$`, `\\\$`, "`", "\\`", "$", dollar).Replace(part)
		case part == "$":
			return dollar
		case len(part) == 1:
			return `\` + part
		}
		return part
	})
}

var (
	// continuedComment ends with its line, despite the backslash.
	continuedComment = regexp.MustCompile(`(?m)^([ \t@]*#.*)\\$`)
	// recipePrefix tells make or just how to run a line.
	recipePrefix = regexp.MustCompile(`(?m)^[@+\- \t]+`)
	windowsShell = regexp.MustCompile(`^(pwsh|powershell|cmd|msys2)\b`)
)

// isPlainShell tells a command that only starts a shell, with its options.
func isPlainShell(command string) bool {
	return isListed(strings.Join(strings.Fields(command), ","), `((/usr/bin/env,)?(\S*/)?(ba|z|da)?sh|posix)(,(-\S+|pipefail|errexit|nounset|\{0\}))*`)
}

// undeciding is a script whose failure does not fail the task.
func undeciding(script string) string { return "true $(\n" + script + "\n)" }

var namesWindows = regexp.MustCompile(`(?i)^[^!]*\bwin`)
