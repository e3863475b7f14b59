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

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"shardgate/artifacts"
)

const (
	maxFileBytes = 1 << 20
	maxProblems  = 10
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

// node is a table, an array or a single value, as written.
type node struct {
	kind unstable.Kind
	line int
	// key is its name in the table above.
	key  string
	text string
	// items are an array's elements or a table's entries, in the order written.
	items []*node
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
	notifyHeader = regexp.MustCompile(`(?mi)^[ \t]*\[\[?[ \t]*notify[ \t]*\]`)
)

// open reads a file. The empty path is an empty file.
func open(path string) *file {
	f := &file{path: path, root: &node{kind: unstable.Table}}
	if path == "" {
		return f
	}
	text, err := readText(path)
	if err != nil {
		f.report(0, err.Error(), "check the path; `shardgate init` writes a config")
		return f
	}
	f.root.parse(text)
	if err := toml.Unmarshal(text, new(map[string]any)); err != nil {
		f.reportSyntax(text, err)
		f.broken = true
		// The failure can still be notified if the [[notify]] tables are whole.
		if at := notifyHeader.FindIndex(text); at != nil {
			f.root.items = slices.DeleteFunc(f.root.items, func(n *node) bool { return fold(n.key) == "notify" })
			f.root.parse(text[at[0]:])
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
	number, line := 0, ""
	if failure, ok := errors.AsType[*toml.DecodeError](err); ok {
		number, _ = failure.Position()
		if lines := bytes.Split(text, []byte("\n")); number >= 1 && number <= len(lines) {
			line = string(lines[number-1])
		}
	}
	message := strings.TrimPrefix(err.Error(), "toml: ")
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

// parse adds a document to a table, as far as it is TOML.
func (root *node) parse(text []byte) {
	var parser unstable.Parser
	parser.Reset(text)
	builder, current := builder{text: text, line: 1}, root
	for parser.NextExpression() {
		expression := parser.Expression()
		if expression.Kind == unstable.KeyValue {
			builder.assign(current, expression)
			continue
		}
		current = builder.descend(root, expression.Key())
		if expression.Kind == unstable.ArrayTable {
			element := &node{kind: unstable.Table, line: builder.line}
			current.kind, current.items = unstable.Array, append(current.items, element)
			current = element
		}
	}
}

// builder counts lines as it passes through the text.
type builder struct {
	text         []byte
	offset, line int
}

func (b *builder) reach(at *unstable.Node) int {
	if offset := int(at.Raw.Offset); offset > b.offset {
		b.line += bytes.Count(b.text[b.offset:offset], []byte("\n"))
		b.offset = offset
	}
	return b.line
}

// descend follows a dotted key, and makes the tables that are missing.
func (b *builder) descend(at *node, keys unstable.Iterator) *node {
	for keys.Next() {
		if at.kind == unstable.Array && len(at.items) > 0 {
			at = at.items[len(at.items)-1]
		}
		key, line := string(keys.Node().Data), b.reach(keys.Node())
		// A step on the way, as in [Host.kube], may be spelt another way than its table was.
		index := slices.IndexFunc(at.items, func(item *node) bool { return item.key == key || !keys.IsLast() && fold(item.key) == fold(key) })
		if index < 0 {
			index = len(at.items)
			at.items = append(at.items, &node{kind: unstable.Table, line: line, key: key})
		}
		at = at.items[index]
	}
	return at
}

func (b *builder) assign(table *node, pair *unstable.Node) {
	b.fill(b.descend(table, pair.Key()), pair.Value())
}

func (b *builder) fill(into *node, value *unstable.Node) {
	children := value.Children()
	switch value.Kind {
	case unstable.InlineTable:
		into.kind = unstable.Table
		for children.Next() {
			b.assign(into, children.Node())
		}
	case unstable.Array:
		into.kind = unstable.Array
		for children.Next() {
			element := &node{line: b.reach(children.Node())}
			b.fill(element, children.Node())
			into.items = append(into.items, element)
		}
	default:
		into.kind, into.text = value.Kind, string(value.Data)
	}
}
