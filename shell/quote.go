// Package shell is what runs on a host: the embedded bash, and the quoting that keeps users' text
// from being read as code.
package shell

import (
	"regexp"
	"strings"
)

var needsNoQuotes = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// Quote makes each word one word of a POSIX shell's command, and joins them with spaces.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !needsNoQuotes.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// Call returns a script that runs an embedded script with arguments.
func Call(script string, args ...string) string {
	return "set -- " + Quote(args...) + "\n" + script
}
