package junit

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"shardgate/artifacts"
)

var (
	declared  = regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([\w.:-]+)`)
	declaring = regexp.MustCompile(`<\?xml\s+version[^<>]*\?>`)
	reference = regexp.MustCompile(`&#(x[0-9a-fA-F]+|[0-9]+);`)
	// colour is matched on its own, since a general stripper would swallow markup after a broken escape.
	colour = regexp.MustCompile(`(\x1b|&#0*27;|&#x0*1[bB];)\[[0-9;]*[a-zA-Z]`)
)

// normalize returns a report as UTF-8, without the characters that XML forbids and tools write anyway.
func normalize(report []byte) (string, error) {
	encoding := unicode.UTF8
	// A declaration that can be read byte by byte is not in UTF-16, whatever it says.
	if match := declared.FindSubmatch(report); match != nil && !strings.HasPrefix(strings.ToLower(string(match[1])), "utf") {
		var err error
		if encoding, err = htmlindex.Get(string(match[1])); err != nil {
			return "", fmt.Errorf("the report's encoding, %s, is unknown\nhint: have the tool write UTF-8", artifacts.PlainLine(string(match[1])))
		}
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(encoding.NewDecoder()), report)
	if err != nil {
		return "", fmt.Errorf("decode the report: %w", err)
	}
	text := string(decoded)
	// Most reports have neither, and the search would take longer than parsing them.
	if strings.Contains(text, "\x1b") || strings.Contains(text, "&#") {
		text = reference.ReplaceAllStringFunc(colour.ReplaceAllString(text, ""), dropForbidden)
	}
	text = strings.Map(func(r rune) rune {
		if !allowed(int64(r)) {
			return -1
		}
		return r
	}, text)
	// encoding/xml would refuse another version or encoding.
	return declaring.ReplaceAllString(text, `<?xml version="1.0"?>`), nil
}

// dropForbidden keeps a reference to a character only if XML allows that.
func dropForbidden(reference string) string {
	digits, radix := reference[2:len(reference)-1], 10
	if digits[0] == 'x' {
		digits, radix = digits[1:], 16
	}
	if code, err := strconv.ParseInt(digits, radix, 64); err != nil || !allowed(code) {
		return ""
	}
	return reference
}

func allowed(code int64) bool {
	return code == '\t' || code == '\n' || code == '\r' || code >= 0x20 && code < 0xD800 || code >= 0xE000 && code < 0xFFFE || code >= 0x10000 && code <= 0x10FFFF
}
