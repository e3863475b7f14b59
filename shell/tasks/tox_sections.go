package tasks

import (
	"path"
	"slices"
	"strings"

	"gopkg.in/ini.v1"

	"shardgate/shell"
)

// toxSections gives either of tox's formats the shape of its INI.
func toxSections(s source) (map[string]map[string]string, error) {
	if path.Ext(s.file) != ".toml" {
		return toxFromINI(s.text())
	}
	root, err := readTable(s.tree, s.file)
	if path.Base(s.file) == "pyproject.toml" {
		root, err = at(root, "tool.tox"), nil
	}
	if legacy, is := root["legacy_tox_ini"].(string); is {
		return toxFromINI(legacy)
	}
	return toxFromTOML(root), err
}

func toxFromINI(text string) (map[string]map[string]string, error) {
	if !strings.Contains(text, "[testenv") {
		return nil, nil
	}
	options := ini.LoadOptions{AllowPythonMultilineValues: true, IgnoreInlineComment: true, IgnoreContinuation: true, PreserveSurroundedQuote: true, ReaderBufferSize: len(text)}
	// The library ends a value at an empty line or a comment, and Python does not.
	lines := slices.DeleteFunc(strings.Split(strings.ReplaceAll(text, "\\\n", " "), "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.ContainsAny(strings.TrimSpace(line)[:1], "#;")
	})
	parsed, err := ini.LoadSources(options, []byte(strings.Join(lines, "\n")))
	if err != nil {
		return nil, err
	}
	sections := map[string]map[string]string{}
	for _, section := range parsed.Sections() {
		values := map[string]string{}
		for key, value := range section.KeysHash() {
			values[strings.ReplaceAll(key, "_", "")] = value
		}
		values["envlist"] = toxComment.ReplaceAllString(values["envlist"], "")
		for _, name := range toxNames(section.Name()) {
			sections[name] = merged(sections[name], values)
		}
	}
	return sections, nil
}

func toxFromTOML(root table) map[string]map[string]string {
	listed := slices.Concat(scalars(root["env_list"]), scalars(root["envlist"]), keys(at(root, "env_base")))
	for _, names := range at(root, "gh.python") {
		listed = append(listed, scalars(names)...)
	}
	sections := map[string]map[string]string{"tox": {}}
	for key, value := range root {
		if _, isSection := value.(table); !isSection {
			sections["tox"][strings.ReplaceAll(key, "_", "")] = scalar(value)
		}
	}
	sections["tox"]["envlist"] = strings.Join(listed, ",")
	environments := table{"testenv": root["env_run_base"]}
	for _, group := range []string{"env", "env_base"} {
		for name, environment := range at(root, group) {
			environments["testenv:"+name] = environment
		}
	}
	for name, environment := range environments {
		if settings, is := environment.(table); is {
			sections[name] = map[string]string{}
			for key, value := range settings {
				key = strings.ReplaceAll(key, "_", "")
				sections[name][key] = strings.Join(toxLines(key, value), "\n")
			}
		}
	}
	return sections
}

func toxLines(key string, value any) (lines []string) {
	if key == "setenv" {
		for name, value := range texts(value) {
			if name == "file" || name == "replace" {
				lines = append(lines, Unknown)
			} else {
				lines = append(lines, name+"="+value)
			}
		}
		return lines
	} else if strings.HasSuffix(key, "command") {
		return []string{toxWords(value)}
	}
	for _, item := range list(value) {
		if strings.Contains(key, "commands") {
			item = toxWords(item)
		}
		lines = append(lines, scalar(item))
	}
	return lines
}

// toxWords joins a command's words. A table among them stands for the user's arguments, or for what only tox can tell.
func toxWords(command any) string {
	var all []string
	for _, word := range list(command) {
		if replaced, _ := word.(table); replaced["replace"] == "posargs" {
			all = append(all, "{posargs:"+toxWords(replaced["default"])+"}")
		} else {
			all = append(all, shell.Quote(scalar(word)))
		}
	}
	return strings.Join(all, " ")
}
