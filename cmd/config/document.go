package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"shardgate/artifacts"
)

const (
	maxFileBytes = 1 << 20
	maxProblems  = 10
	// maxStatementBytes bounds the search for the end of a list or a text that is never closed.
	maxStatementBytes = 128 << 10
)

// file is one TOML file as a tree, and what is wrong with it.
type file struct {
	path     string
	root     *node
	problems []problem
	// broken says that it is not TOML. The tree is then a part of it, and further problems would mislead.
	broken bool
}

type problem struct {
	line int
	err  error
}

// place is where something was written.
type place struct {
	path string
	line int
}

func (p place) errorf(format string, args ...any) error {
	where := p.path
	if p.line > 0 {
		where = fmt.Sprintf("%s:%d", p.path, p.line)
	}
	return errors.New(artifacts.Plain(strings.TrimPrefix(where+": ", ": ") + fmt.Sprintf(format, args...)))
}

func (f *file) report(line int, message, hint string) {
	if f.broken {
		return
	}
	if hint != "" {
		message += "\nhint: " + hint
	}
	f.problems = append(f.problems, problem{line, place{f.path, line}.errorf("%s", message)})
}

// err gives the first problem of each line, since the others follow from it.
func (f *file) err() error {
	slices.SortStableFunc(f.problems, func(a, b problem) int { return a.line - b.line })
	f.problems = slices.CompactFunc(f.problems, func(a, b problem) bool { return a.line == b.line })
	var errs []error
	for i, problem := range f.problems {
		if i == maxProblems {
			errs = append(errs, place{path: f.path}.errorf("and %d more", len(f.problems)-i))
			break
		}
		errs = append(errs, problem.err)
	}
	return errors.Join(errs...)
}

var (
	lineEnds     = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	quotedValue  = regexp.MustCompile(`(?s)^(expected value|[Ii]nvalid [a-z]+)(?: but found|:)? ".*`)
	notifyHeader = regexp.MustCompile(`(?mi)^[ \t]*\[\[?[ \t]*notify[ \t]*\]`)
)

// open reads a file. The empty path is an empty file.
func open(path string) *file {
	f := &file{path: path, root: &node{kind: kindTable}}
	if path == "" {
		return f
	}
	text, err := readText(path)
	if err != nil {
		f.report(0, err.Error(), "check the path; `shardgate init` writes a config")
		return f
	}
	stoppedAt := f.root.parse(string(text))
	err = toml.Unmarshal(text, new(map[string]any))
	if err == nil && stoppedAt > 0 {
		f.report(stoppedAt, "this value is longer than 128 KiB", "use patterns in place of a long list, and keep a long script in a file")
		f.broken = true
	} else if err != nil {
		f.reportSyntax(text, err)
		f.broken = true
		// The failure can still be notified if the [[notify]] tables are whole.
		if at := notifyHeader.FindIndex(text); at != nil {
			f.root.items = slices.DeleteFunc(f.root.items, func(n *node) bool { return fold(n.key) == "notify" })
			f.root.parse(string(text[at[0]:]))
		}
	}
	return f
}

func readText(path string) ([]byte, error) {
	source, err := os.Open(path)
	var text []byte
	if err == nil {
		defer source.Close()
		text, err = io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, failure.Err
	}
	if len(text) > maxFileBytes {
		return nil, errors.New("it is larger than 1 MiB")
	}
	return []byte(lineEnds.Replace(string(text))), err
}

// reportSyntax never quotes the line, which may hold a secret address.
func (f *file) reportSyntax(text []byte, err error) {
	number, line, message := 0, "", "it is not TOML"
	if failure, ok := errors.AsType[toml.ParseError](err); ok {
		number, message = failure.Position.Line, quotedValue.ReplaceAllString(failure.Message, "$1")
		if lines := bytes.Split(text, []byte("\n")); number >= 1 && number <= len(lines) {
			line = string(lines[number-1])
		}
	}
	f.report(number, message, syntaxHint(line, message))
}

func syntaxHint(line, message string) string {
	trimmed := strings.TrimSpace(line)
	switch {
	case !utf8.ValidString(line) || strings.ContainsRune(line, 0):
		return "the file is not UTF-8; save it as UTF-8"
	case strings.ContainsAny(line, "“”‘’„"):
		return `this line has typographic quotes; use straight ones (")`
	case strings.ContainsAny(line, "\u00a0\u200b\u202f\u3000\ufeff"):
		return "this line has a no-break or invisible space; type it again with plain spaces"
	case strings.Contains(message, "already") && strings.HasPrefix(trimmed, "["):
		return "a table that comes more than once has double brackets each time, such as [[host]]"
	case strings.Contains(message, "already"):
		return "keep one of the two"
	case strings.Contains(message, "escape"):
		return "write a backslash twice, or put the text in single quotes"
	case strings.HasPrefix(trimmed, "```"):
		return "remove the Markdown fence"
	case strings.HasPrefix(trimmed, ";") || strings.HasPrefix(trimmed, "//"):
		return "a comment begins with #"
	}
	return `TOML has one key = value on a line, with text in quotes: timeout = "10m", tags = ["a", "b"]`
}
