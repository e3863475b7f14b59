package tasks

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"sigs.k8s.io/yaml"

	"shardgate/shell"
)

// table is one of YAML or TOML. The tools that keep their tasks in one use much the same keys.
type table = map[string]any

func at(root table, dotted string) table {
	for key := range strings.SplitSeq(dotted, ".") {
		root, _ = root[key].(table)
	}
	return root
}

var startsDocument = regexp.MustCompile(`(?m)^---[ \t]*$`)

// readYAML joins a file's documents, since GitLab's jobs may come after a header.
func readYAML(tree Tree, file string) (table, error) {
	root := table{}
	for _, document := range startsDocument.Split(text(tree, file), -1) {
		var part table
		if err := yaml.Unmarshal([]byte(document), &part); err != nil {
			return nil, err
		}
		maps.Copy(root, part)
	}
	return root, nil
}

// readTOML returns nothing for a broken file, which the runner will complain of if it matters.
func readTOML(tree Tree, file string) (root table) {
	_, _ = toml.Decode(text(tree, file), &root)
	return root
}

func readTaskfile(tree Tree, file, _ string) book {
	root, err := readYAML(tree, file)
	if err != nil {
		return bookOf(nil, "test")
	}
	tasks := tableTasks(at(root, "tasks"))
	for name, t := range tasks {
		values := merged(texts(root["vars"]), texts(at(at(root, "tasks"), name)["vars"]), map[string]string{"CLI_ARGS": ""})
		for i := range t.scripts {
			t.scripts[i] = filled(filled(t.scripts[i], values), values)
		}
		tasks[name] = tableTask(table{"env": root["env"], "dotenv": root["dotenv"]}).with(t)
	}
	for name := range at(root, "tasks") {
		for _, alias := range tableTask(at(at(root, "tasks"), name)["aliases"]).scripts {
			tasks[alias] = task{needs: []string{name}}
		}
	}
	// Its tasks are in another file.
	b := bookOf(tasks, append(present(tasks), present(at(root, "includes"))...)...)
	b.unnamed = []string{"default"}
	return b
}

func tomlTasks(places ...string) func(Tree, string, string) book {
	return func(tree Tree, file, _ string) book {
		root, tasks := readTOML(tree, file), map[string]task{}
		for _, place := range places {
			maps.Copy(tasks, tableTasks(at(root, place)))
		}
		if len(tasks) == 0 {
			return book{}
		}
		return bookOf(tasks, present(tasks)...)
	}
}

// argumentsHere is where PDM and Hatch put the user's arguments.
var argumentsHere = regexp.MustCompile(`\{(?:pos)?args(?::([^{}]*))?\}`)

func tableTasks(all table) map[string]task {
	tasks := map[string]task{}
	for name, value := range all {
		t := tableTask(value)
		var scripts []string
		for _, script := range t.scripts {
			if _, isTask := all[script]; isTask && script != name {
				t.needs = append(t.needs, script)
			} else {
				scripts = append(scripts, argumentsHere.ReplaceAllString(script, "$1"))
			}
		}
		if t.scripts = scripts; len(t.scripts)+len(t.needs) > 0 {
			tasks[name] = t
		}
	}
	return tasks
}

func tableTask(value any) (t task) {
	switch value := value.(type) {
	case string:
		t.scripts = []string{value}
	case []any:
		for _, item := range value {
			if words, isCommand := item.([]any); isCommand {
				item = commandOf(words)
			}
			t = t.with(tableTask(item))
		}
	case []table:
		for _, item := range value {
			t = t.with(tableTask(item))
		}
	case table:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			switch key {
			case "cmd", "cmds", "command", "commands", "commands_pre", "commands_post", "composite", "sequence", "shell", "script", "run", "call", "file", "defer":
				t = t.with(tableTask(value[key]))
			case "deps", "depends", "depends-on", "depends_post", "task", "ref":
				inner := tableTask(value[key])
				t.needs = slices.Concat(t.needs, inner.needs, inner.scripts)
			case "dir", "cwd", "working-directory", "change_dir":
				t.dir = fmt.Sprint(value[key])
			case "env", "set_env":
				t.env = merged(t.env, texts(value[key]))
			case "dotenv", "envfile", "env_file":
				if value[key] != nil {
					t.env = merged(t.env, fromFile)
				}
			}
		}
	}
	return t
}

// commandOf joins a command that is written as a list of words. In tox, a table among them is the user's arguments.
func commandOf(words []any) string {
	var all []string
	for _, word := range words {
		if replaced, isTable := word.(table); !isTable {
			all = append(all, shell.Quote(fmt.Sprint(word)))
		} else if defaults, isList := replaced["default"].([]any); isList {
			all = append(all, commandOf(defaults))
		}
	}
	return strings.Join(all, " ")
}

func texts(value any) map[string]string {
	all := map[string]string{}
	entries, _ := value.(table)
	for name, entry := range entries {
		if _, isTable := entry.(table); isTable {
			entry = Unknown
		}
		all[name] = fmt.Sprint(entry)
	}
	return all
}
