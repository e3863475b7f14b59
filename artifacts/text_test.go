package artifacts

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestTextFromAHostIsMadePlain(t *testing.T) {
	for text, want := range map[string]string{
		"\x1b[31mred\x1b[0m":    "red",
		"\x1b]0;title\x07a\r\n": "a\n",
		"a\x00b\u202ec\td\xff":  "abc\td\uFFFD",
	} {
		if got := Plain(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
	long := Message("first" + strings.Repeat("é", MaxMessage) + "last")
	if len(long) > MaxMessage || !utf8.ValidString(long) || !strings.HasPrefix(long, "first") || !strings.HasSuffix(long, "last") {
		t.Errorf("%d bytes: %q", len(long), long)
	}
}
