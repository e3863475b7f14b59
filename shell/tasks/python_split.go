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
