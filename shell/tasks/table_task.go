package tasks

import (
	"cmp"
	"regexp"
	"strings"

	"shardgate/shell"
)

// tableReader reads a task of YAML or TOML. The tools that keep their tasks so use much the same keys.
type tableReader struct {
	// invoke is the command that runs another task of the file.
	invoke string
	// isTask tells a name that, as a script's first word, means a task.
	isTask func(name string) bool
	// lacksShell says that only the key shell gets one.
	lacksShell bool
}

// harmlessKeys change nothing of which commands a task may run. Any other that is not read makes it unread.
const harmlessKeys = `desc(ription)? help summary label prefix prompt msg alias(es)? internal hide silent quiet raw interactive watch ` +
	`sources generates inputs outputs method status preconditions requires if case platforms run_windows tools timeout confirm wait_for failfast ` +
	`ignore_(error|fail) keep_going use_(exec|vars) site_packages verbosity default_item_type executor empty_glob ` +
	`set shopt for vars args environment default-environment clean-env output(_mode)? prefix_(max|template) ` +
	`tags optional raw_args retry lock shard enable_tools use_gitignore (deny|allow)_\w+ pass_through_env`

func (r tableReader) task(value any) (t task) {
	switch value := value.(type) {
	case nil:
	case table:
		if kind := value["default_item_type"]; kind != nil && kind != "ref" {
			r.isTask, r.lacksShell = nil, kind != "shell"
		}
		for _, key := range keys(value) {
			t = t.with(r.entry(value, key))
		}
	case []any, []table:
		for _, item := range list(value) {
			t = t.with(r.task(item).settled())
		}
	default:
		// Hatch marks with a dash what may fail.
		script := strings.TrimPrefix(scalar(value), "- ")
		if r.lacksShell {
			script = withoutShell(script, "$")
		}
		if first, _, _ := strings.Cut(script, " "); r.isTask != nil && r.isTask(first) {
			script = r.invoke + " " + script
		}
		t.scripts = []string{script}
	}
	return t
}

var quotedWithoutSpace = regexp.MustCompile(`'([^'\s]+)'|('[^']*')`)

func (r tableReader) entry(all table, key string) (t task) {
	switch value := all[key]; key {
	case "cmd", "shell":
		if _, isWords := value.([]any); isWords && r.lacksShell {
			return task{scripts: []string{shell.Quote(scalars(value)...)}}
		} else if isWords {
			// pixi hands the words to its shell, and quotes only those with a space.
			return task{scripts: []string{quotedWithoutSpace.ReplaceAllString(shell.Quote(scalars(value)...), "$1$2")}}
		} else if key == "cmd" && r.lacksShell {
			return task{scripts: []string{withoutShell(scalar(value), "$")}}
		} else if key == "shell" && all["run"] != nil && isPlainShell(scalar(value)) {
			return t
		}
		return task{scripts: scalars(value)}
	case "run":
		// To Task it says how often.
		if !isListed(scalar(value), "always once when_changed") {
			return r.task(value)
		}
	case "cmds", "composite", "sequence", "parallel", "switch", "file", "defer", "pre-install-commands", "post-install-commands":
		return r.task(value)
	case "deps", "depends", "depends-on", "depends_on", "depends_post", "tasks", "task", "ref":
		for _, need := range list(value) {
			t = t.with(r.need(need, all, key))
		}
	case "dir", "cwd", "working_dir":
		t.dir = scalar(value)
	case "env", "env-vars":
		t.env = texts(value)
		// All but two of mise's directives take in variables.
		for _, item := range list(value) {
			if entries, _ := item.(table); !isListed(strings.Join(keys(at(entries, "_")), ""), `(path)?(python)?`) {
				t.env = merged(t.env, fromFile)
			}
		}
	case "dotenv", "envfile", "env_file":
		t.env = fromFile
	case "interpreter":
		if !isPlainShell(scalar(value)) {
			return unread(key)
		}
	default:
		if !isListed(key, harmlessKeys) {
			return unread(key, scalar(value))
		}
	}
	return t
}

// need is a call of the tool wherever it is more than a name. beside is the table that holds it.
func (r tableReader) need(need any, beside table, key string) task {
	name, isName := need.(string)
	if _, isWords := need.([]any); isWords {
		name = shell.Quote(scalars(need)...)
	} else if !isName {
		return r.task(need)
	}
	var more []string
	if key == "task" {
		more = append(assignments(texts(beside["vars"])), scalars(beside["args"])...)
	}
	if more == nil && key != "ref" && !strings.Contains(name, " ") {
		return task{needs: []string{name}}
	}
	return task{scripts: []string{r.invoke + " " + cmp.Or(name, Unknown) + " " + shell.Quote(more...)}}
}
