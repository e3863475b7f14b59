package sshlink

import (
	_ "embed"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"
)

// maxInline keeps a command within the 9,000 bytes that Dropbear takes.
const maxInline = 8000

var (
	//go:embed bootstrap.sh
	bootstrapFile string
	bootstrap     = strings.Join(regexp.MustCompile(`(?m)^[^#\n].*`).FindAllString(bootstrapFile, -1), ";")
)

// openBash opens a channel on which bash waits for a script.
func (l *link) openBash() (*channel, error) {
	opened, err := l.openChannel()
	if err != nil {
		return nil, err
	}
	opened.waiting = true
	return opened, opened.startBash("")
}

func (c *channel) startBash(escapedScript string) error {
	// In two halves, the marker cannot be taken from a wrapper's echo of the command.
	command := fmt.Sprintf("exec /usr/bin/env bash --norc -c '%s' bash %s %s '%s'", bootstrap, c.marker[:8], c.marker[8:], escapedScript)
	_, err := c.SendRequest("exec", false, ssh.Marshal(struct{ Command string }{command}))
	return err
}

// deliver has bash run a script. sshd takes no input before it has answered the exec request, so a
// script starts a round trip sooner if bash already waits, or if it may go in the request itself.
func (c *channel) deliver(script string, public bool) error {
	// The line feed gives even an empty script a byte to wait for.
	script += "\n"
	if !c.waiting {
		if public {
			if escaped := escape(script); len(escaped) <= maxInline {
				return c.startBash(escaped)
			}
		}
		if err := c.startBash(""); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintf(c, "%d\n%s", len(script), script)
	return err
}

// escape writes a script for printf's %b, in a form that every login shell leaves alone between single quotes.
func escape(script string) string {
	var escaped strings.Builder
	for _, b := range []byte(script) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' || b == '!' {
			fmt.Fprintf(&escaped, `\x%02x`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}
