package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/BurntSushi/toml"
)

type kind uint8

const (
	kindValue kind = iota
	kindTable
	kindArray
)

// node is a table, an array or a single value.
type node struct {
	kind kind
	line int
	// key is its name in the table above.
	key  string
	text string
	// items are an array's elements or a table's entries.
	items []*node
}

var (
	mayEndStatement = regexp.MustCompile(`(\]|\}|"""|''')\s*(#.*)?\n?$`)
	fraction        = regexp.MustCompile(`[=\[,]\s*(-?\d+\.\d+)`)
)

// parse adds a document to a table, as far as it is TOML. The library knows one line for all the
// [[host]] tables together, so it is given one statement at a time: the fewest lines that it accepts.
// It returns the line of a statement that it could not read, or 0.
func (root *node) parse(text string) (stoppedAt int) {
	current, start, end, first, number := root, 0, 0, 1, 0
	for line := range strings.Lines(text) {
		end, number = end+len(line), number+1
		if number > first && !mayEndStatement.MatchString(line) {
			continue
		}
		var values map[string]any
		statement := strings.TrimSpace(text[start:end])
		meta, err := toml.Decode(statement, &values)
		if err != nil && end-start > maxStatementBytes {
			return first
		} else if err != nil {
			continue
		}
		switch keys := meta.Keys(); {
		case len(keys) == 0:
		case strings.HasPrefix(statement, "[["):
			array, element := root.descend(keys[0], first), &node{kind: kindTable, line: first}
			array.kind, array.items, current = kindArray, append(array.items, element), element
		case strings.HasPrefix(statement, "["):
			current = root.descend(keys[0], first)
		default:
			current.fill(values, first, statement)
		}
		start, first = end, number+1
	}
	if start < end {
		return first
	}
	return 0
}

// descend follows a dotted key, and makes the tables that are missing.
func (at *node) descend(keys []string, line int) *node {
	for i, key := range keys {
		if at.kind == kindArray && len(at.items) > 0 {
			at = at.items[len(at.items)-1]
		}
		// A step on the way, as in [Host.kube], may be spelt another way than its table was.
		index := slices.IndexFunc(at.items, func(item *node) bool { return item.key == key || i < len(keys)-1 && fold(item.key) == fold(key) })
		if index < 0 {
			index = len(at.items)
			at.items = append(at.items, &node{kind: kindTable, line: line, key: key})
		}
		at = at.items[index]
	}
	return at
}

func (at *node) fill(value any, line int, statement string) {
	switch value := value.(type) {
	case map[string]any:
		at.kind = kindTable
		for _, key := range slices.Sorted(maps.Keys(value)) {
			at.descend([]string{key}, line).fill(value[key], line, statement)
		}
	case []any:
		at.kind = kindArray
		for _, item := range value {
			element := &node{line: line}
			element.fill(item, line, statement)
			at.items = append(at.items, element)
		}
	case float64:
		at.kind, at.text = kindValue, strconv.FormatFloat(value, 'f', -1, 64)
		// In a version, such as 3.10, the zero matters.
		for _, written := range fraction.FindAllStringSubmatch(statement, -1) {
			if number, _ := strconv.ParseFloat(written[1], 64); number == value {
				at.text = written[1]
				break
			}
		}
	case time.Time:
		layout, local := map[string]string{"date-local": time.DateOnly, "time-local": time.TimeOnly, "datetime-local": "2006-01-02T15:04:05"}[value.Location().String()]
		if !local {
			layout = time.RFC3339
		}
		at.kind, at.text = kindValue, value.Format(layout)
	default:
		at.kind, at.text = kindValue, fmt.Sprint(value)
	}
}
