package tasks

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"sigs.k8s.io/yaml"
)

// table is one of YAML or TOML.
type table = map[string]any

var startsDocument = regexp.MustCompile(`(?m)^---[ \t]*$`)

// referenceTag is GitLab's. The parser drops tags, so it is made the first item of its list.
const referenceTag = "!reference"

// readTable joins the documents of YAML, since GitLab's jobs may come after a header.
func readTable(tree Tree, file string) (table, error) {
	root := table{}
	if path.Ext(file) == ".toml" {
		_, err := toml.Decode(text(tree, file), &root)
		return root, err
	}
	for _, document := range startsDocument.Split(strings.ReplaceAll(text(tree, file), referenceTag+" [", "['"+referenceTag+"', "), -1) {
		var part table
		if err := yaml.Unmarshal([]byte(document), &part); err != nil {
			return nil, err
		}
		maps.Copy(root, part)
	}
	return root, nil
}

// at is the table at a path such as tool.tox, or the root for an empty one.
func at(root table, dotted string) table {
	for _, key := range strings.FieldsFunc(dotted, func(letter rune) bool { return letter == '.' }) {
		root, _ = root[key].(table)
	}
	return root
}

func keys[T any](all map[string]T) []string { return slices.Sorted(maps.Keys(all)) }

// list has a value's items, or the value itself.
func list(value any) (items []any) {
	switch value := value.(type) {
	case nil:
	case []any:
		return value
	case []table:
		for _, item := range value {
			items = append(items, item)
		}
	default:
		return []any{value}
	}
	return items
}

// scalar is Unknown for a table or a list.
func scalar(value any) string {
	switch value.(type) {
	case nil:
		return ""
	case table, []any, []table:
		return Unknown
	}
	return fmt.Sprint(value)
}

func scalars(value any) (all []string) {
	for _, item := range list(value) {
		all = append(all, scalar(item))
	}
	return all
}

// texts are the variables of a table, or of a list of tables.
func texts(value any) map[string]string {
	all := map[string]string{}
	for _, item := range list(value) {
		entries, isTable := item.(table)
		if !isTable {
			maps.Copy(all, fromFile)
		}
		for name, entry := range entries {
			all[name] = scalar(entry)
		}
	}
	return all
}

// rewritten is a copy with each string changed.
func rewritten(value any, change func(string) string) any {
	switch value := value.(type) {
	case string:
		return change(value)
	case table:
		all := table{}
		for key, item := range value {
			all[key] = rewritten(item, change)
		}
		return all
	case []any, []table:
		all := []any{}
		for _, item := range list(value) {
			all = append(all, rewritten(item, change))
		}
		return all
	}
	return value
}

var template = regexp.MustCompile(`\{\{.*?\}\}`)

// filled replaces each {{expression}}, as just, Task, mise and GitHub write it.
func filled(text string, value func(expression string) string) string {
	return template.ReplaceAllStringFunc(text, func(reference string) string { return bounded(value(strings.Trim(reference, "{} "))) })
}

// known gives Unknown for a name that has no value.
func known(values map[string]string) func(string) string {
	return func(name string) string {
		if value, isSet := values[name]; isSet {
			return value
		}
		return Unknown
	}
}

var placeholder = regexp.MustCompile(`\$?\{([\w/\[][^{}]*)\}`)

// substituted replaces each {kind:rest}, as tox, PDM and Hatch write it, the inner ones first. Values may hold more.
func substituted(text string, value func(kind, rest string) string) string {
	for range deepestInclude * 2 {
		text = placeholder.ReplaceAllStringFunc(text, func(reference string) string {
			if reference[0] == '$' {
				return reference
			}
			kind, rest, _ := strings.Cut(strings.Trim(reference, "{}"), ":")
			if strings.HasPrefix(kind, "[") {
				kind, rest = "[]", strings.Trim(reference, "{}")
			}
			return value(kind, rest)
		})
		if len(text) > 8*longestValue {
			return Unknown
		}
	}
	return text
}

// deepMerged joins tables at every level. Any other value replaces the one below it.
func deepMerged(below, above table) table {
	all := table{}
	maps.Copy(all, below)
	for key, value := range above {
		lower, _ := all[key].(table)
		if upper, isTable := value.(table); isTable {
			all[key] = deepMerged(lower, upper)
		} else {
			all[key] = value
		}
	}
	return all
}

// oneKey takes a name that stands alone, or as the only key over its settings, or under the key given.
func oneKey(value any, key string) (name string, settings table) {
	outer, isTable := value.(table)
	switch {
	case !isTable || len(outer) == 0:
		return scalar(value), nil
	case key != "":
		return scalar(outer[key]), outer
	}
	name = keys(outer)[0]
	if settings, isTable = outer[name].(table); !isTable {
		settings = table{"command": outer[name]}
	}
	return name, settings
}
