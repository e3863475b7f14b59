package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// schema lists the keys of each table. The top of the file has the empty name.
var schema = map[string][]string{
	"": {"base_match", "max_forgiven", "unneeded_submodules", "unneeded_lfs", "unneeded_suites", "suite", "rule", "known", "ssh", "host", "notify"},
	"suite": {"name", "runner", "detect", "command", "dir", "include", "exclude", "deps", "setup", "slot_setup", "slot_teardown",
		"timeout", "setup_timeout", "env", "secrets", "private_home"},
	"suite.deps": {"install", "inputs", "paths"},
	"rule":       {"match", "needs", "alone", "exclusive", "timeout", "memory", "split", "inputs"},
	"known":      {"suite", "file", "test", "why", "until"},
	"ssh":        {"config", "identity", "known_hosts"},
	"host":       {"name", "ssh", "local", "via", "slots", "tags", "max_load", "workdir", "path", "kube"},
	"host.kube":  {"context", "namespace", "image", "cpu", "memory", "cpu_limit", "memory_limit", "template", "kubectl", "kubeconfig"},
	"notify":     {"kind", "url", "url_env", "on", "partial", "secret_env", "repo", "token_env", "context"},
}

// table is a table whose keys have been matched against the schema.
type table struct {
	file   *file
	name   string
	line   int
	values map[string]*node
	// misspelt says that it has an unknown key, which is probably the one that seems to be missing.
	misspelt bool
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// fold makes max_load, Max-Load and maxLoad one key.
func fold(key string) string { return separators.Replace(strings.ToLower(key)) }

func (f *file) top() table { return f.table("", f.root) }

func (f *file) table(name string, from *node) table {
	t := table{file: f, name: name, line: from.line, values: map[string]*node{}}
	for _, entry := range from.items {
		key, known := lookUp(name, entry.key)
		switch earlier := t.values[key]; {
		case !known:
			t.misspelt = true
			f.report(entry.line, fmt.Sprintf("unknown key %q %s", entry.key, within(name)), keyHint(name, entry))
		case earlier != nil:
			f.report(entry.line, fmt.Sprintf("%q and %q on line %d are two spellings of one key", entry.key, earlier.key, earlier.line),
				"keep one, or spell both "+key)
		default:
			t.values[key] = entry
		}
	}
	return t
}

func lookUp(table, written string) (string, bool) {
	for _, key := range schema[table] {
		if fold(key) == fold(written) {
			return key, true
		}
	}
	return "", false
}

func header(table string) string {
	if table == "ssh" || strings.Contains(table, ".") {
		return "[" + table + "]"
	}
	return "[[" + table + "]]"
}

func within(table string) string {
	if table == "" {
		return "at the top of the file, before the first table"
	}
	return "in " + header(table)
}

func keyHint(table string, entry *node) string {
	var homes []string
	for _, other := range slices.Sorted(maps.Keys(schema)) {
		if _, known := lookUp(other, entry.key); known {
			homes = append(homes, within(other))
		}
	}
	if len(homes) > 0 {
		return "it belongs " + strings.Join(homes, ", or ")
	}
	if _, near := nearest(entry.key, schema[table]); !near && entry.kind == kindTable && (table == "host" || table == "suite") {
		return fmt.Sprintf("write %s, and name = %q below it", header(table), entry.key)
	}
	return Suggest(entry.key, schema[table])
}

// Suggest is the hint for a word that is none of the choices.
func Suggest(word string, choices []string) string {
	if choice, near := nearest(word, choices); near {
		return fmt.Sprintf("did you mean %q?", choice)
	}
	return "use one of: " + strings.Join(choices, ", ")
}

func nearest(word string, choices []string) (string, bool) {
	word = fold(word)
	best, least := "", min(3, len(word)/2)+1
	for _, choice := range choices {
		if distance := levenshtein.ComputeDistance(word, fold(choice)); distance < least {
			best, least = choice, distance
		}
	}
	return best, best != ""
}

func (t table) has(key string) bool { return t.values[key] != nil }

// place is where a key is, or else its table.
func (t table) place(key string) place {
	if value := t.values[key]; value != nil {
		return place{t.file.path, value.line}
	}
	return place{t.file.path, t.line}
}

func (t table) fail(key, message, hint string) { t.file.report(t.place(key).line, message, hint) }

func (t table) require(key, hint string) {
	if t.text(key) == "" && !t.misspelt {
		t.fail(key, fmt.Sprintf("%s has no %s", header(t.name), key), hint)
	}
}

// tables reads a list of tables, for which one table may stand.
func (t table) tables(key string) []table {
	name := strings.TrimPrefix(t.name+"."+key, ".")
	var tables []table
	for _, element := range t.elements(key) {
		if element.kind != kindTable {
			t.file.report(element.line, key+" must be a table",
				fmt.Sprintf("write %s, and below it its keys: %s", header(name), strings.Join(schema[name], ", ")))
			continue
		}
		tables = append(tables, t.file.table(name, element))
	}
	return tables
}

// table reads a table that comes once. One that is absent is empty.
func (t table) table(key string) table {
	tables := t.tables(key)
	if len(tables) == 0 {
		return table{file: t.file, line: t.line, misspelt: true}
	}
	if len(tables) > 1 {
		t.file.report(tables[1].line, header(tables[1].name)+" comes twice", "keep one")
	}
	return tables[0]
}

// elements reads a list, for which one element may stand.
func (t table) elements(key string) []*node {
	switch value := t.values[key]; {
	case value == nil:
		return nil
	case value.kind == kindArray:
		return value.items
	default:
		return []*node{value}
	}
}
