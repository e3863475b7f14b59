package artifacts

import (
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// MaxMessage is the most bytes that are kept of one failure's message.
const MaxMessage = 4096

// Plain makes text from a host safe to show: valid UTF-8 with no terminal escapes, and no control
// characters but line feeds and tabs.
func Plain(text string) string {
	// Nearly every test's name is plain already, and there may be a million of them.
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, ansi.Strip(strings.ToValidUTF8(text, "\uFFFD")))
}

// PlainLine is Plain for a name, which must stay on one line.
func PlainLine(text string) string {
	return oneLine.Replace(Plain(text))
}

var oneLine = strings.NewReplacer("\n", `\n`, "\t", " ")

// Message is Plain, cut to MaxMessage bytes by dropping its middle.
func Message(text string) string {
	const gap = "\n[…]\n"
	if text = strings.TrimSpace(Plain(text)); len(text) <= MaxMessage {
		return strings.Clone(text)
	}
	half := (MaxMessage - len(gap)) / 2
	return strings.ToValidUTF8(text[:half]+gap+text[len(text)-half:], "")
}

// ShortHash abbreviates a commit's hash for people.
func ShortHash(hash string) string { return hash[:min(len(hash), 10)] }
