package tasks

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"shardgate/shell"
)

// settingsTool keeps its tasks among other settings, in one file or several. Each text lists expressions for paths within them.
// Tasks of one name are joined and all get all variables, whichever feature, platform or environment they are for.
type settingsTool struct {
	name, invoke string
	// files may be patterns. A pyproject.toml has the tool's settings under tool.NAME.
	files string
	// tasks are tables of tasks, and shared holds keys of a task that apply to all. unread changes them in other ways.
	tasks, shared, unread string
	// bare says that a script's first word may name a task.
	bare bool
}

// settings are what a tool's files say.
type settings struct {
	settingsTool
	source
	// written has each task's definitions, and common the keys that all share.
	written map[string][]definition
	common  []any
	// templates has the environment of Hatch that another inherits from.
	templates map[string]string
	// lost names the settings that are unread.
	lost []string
}

// definition is a task as it is written, with its environment if that is Hatch's.
type definition struct {
	value       any
	environment string
}

func (t settingsTool) read(s source) book {
	all := &settings{settingsTool: t, source: s, written: map[string][]definition{}, templates: map[string]string{}}
	for _, pattern := range strings.Fields(t.files) {
		for _, file := range matching(s.tree, path.Join(s.dir, pattern)) {
			// The runner complains of a broken pyproject.toml, if it matters.
			root, err := readTable(s.tree, file)
			if path.Base(file) == "pyproject.toml" {
				root = at(root, "tool."+t.name)
			} else if err != nil {
				return sealed()
			}
			all.collect("", root)
		}
	}
	if t.name == "mise" {
		all.defineFiles()
	}
	if len(all.written)+len(all.lost)+len(all.common) == 0 {
		return book{}
	}
	b := newBook(all.written, all.find)
	shared := (tableReader{}).task(all.common)
	if b.shared = shared.env; len(all.lost)+len(shared.scripts)+len(all.written["pre_run"])+len(all.written["post_run"]) > 0 {
		// A program that is started without a task has only its variables to show that more may run.
		b.shared = fromFile
	}
	if len(b.usual) == 0 && slices.ContainsFunc(all.lost, func(key string) bool { return strings.Contains(key, "include") }) {
		b.usual = []string{"test"}
	}
	return b
}

func (s *settings) collect(prefix string, part table) {
	for _, key := range keys(part) {
		inner, _ := part[key].(table)
		switch place := prefix + key; {
		case isListed(place, s.unread):
			s.lost = append(s.lost, place)
		case isListed(place, s.shared) && strings.HasPrefix(key, "shell"):
			s.common = append(s.common, table{"interpreter": part[key]})
		case isListed(place, s.shared):
			s.common = append(s.common, table{key: part[key]})
		case isListed(place, `envs\..+\.template`):
			s.templates[strings.TrimSuffix(prefix[len("envs."):], ".")] = scalar(part[key])
		case isListed(place, s.tasks):
			s.define(prefix, inner)
		case s.name == "hatch" && strings.HasPrefix(place, "envs.hatch-test.") && isListed(key, "(default|extra)-args"):
			s.written["hatch-test:arguments"] = append(s.written["hatch-test:arguments"], definition{value: "pytest " + shell.Quote(scalars(part[key])...)})
		}
		s.collect(prefix+key+".", inner)
	}
}

// define takes a table of tasks. Hatch calls one by its environment's name too.
func (s *settings) define(prefix string, tasks table) {
	for _, name := range keys(tasks) {
		written := definition{value: tasks[name]}
		// A text is no call of a task to Poe and PDM.
		if _, isText := written.value.(string); isText && s.lacksShell() {
			written.value = table{"cmd": written.value}
		}
		own, _ := tasks[name].(table)
		names := append(scalars(own["alias"]), name)
		if environment, is := strings.CutPrefix(prefix, "envs."); is {
			written.environment = strings.TrimSuffix(environment, ".")
			names = append(names, written.environment+":"+name)
		}
		for _, alias := range names {
			if name != "_" {
				s.written[alias] = append(s.written[alias], written)
			}
		}
	}
}

// rootVariables are how the tools tell a task where the project is.
var rootVariables = regexp.MustCompile(`\$\{?(POE_(ROOT|PWD|CONF_DIR)|(PDM|PIXI|MISE)_(PROJECT|CONFIG|WORKSPACE)_ROOT|(PDM_RUN|INIT|MISE_ORIGINAL)_CWD)\b\}?|\{\{ *(config_root|cwd) *\}\}`)

var poeArguments = regexp.MustCompile(`\$\{?POE_EXTRA_ARGS\b\}?`)

func (s *settings) find(name string, arguments []string) (found task, exists bool) {
	if strings.Contains(name, "*") {
		found.needs = slices.DeleteFunc(keys(s.written), func(other string) bool { return !matches(name, other) })
		return found, len(found.needs) > 0
	}
	isPlaced := false
	fill := func(text string) string {
		text = filled(rootVariables.ReplaceAllLiteralString(text, s.here()), templateValue)
		return substituted(poeArguments.ReplaceAllString(text, "{args}"), func(kind, rest string) string {
			if s.name == "taskipy" || kind == "root" && rest != "" {
				// To taskipy each is a variable, and Hatch can go from the root to its parents.
				return Unknown
			} else if kind == "args" {
				isPlaced = true
				return cmp.Or(shell.Quote(arguments...), rest)
			}
			return known(map[string]string{"pdm": "pdm", "root": s.here(), "run_cwd": s.here()})(kind)
		})
	}
	for _, written := range s.written[name] {
		r := tableReader{invoke: s.invoke, lacksShell: s.lacksShell(), isTask: func(other string) bool { return s.bare && other != name && s.sees(written, other) }}
		var own task
		for _, part := range append(slices.Clone(s.common), written.value) {
			own = own.with(r.task(rewritten(part, fill)))
		}
		for i := range own.scripts {
			if len(arguments) > 0 && strings.HasPrefix(own.scripts[i], "#!") {
				own.scripts[i] = unread(arguments...).scripts[0]
			} else if !isPlaced && arguments != nil {
				own.scripts[i] = strings.TrimSpace(own.scripts[i]) + " " + shell.Quote(arguments...)
			}
		}
		found = found.with(own.withParameters(written.value).settled())
	}
	hooks, installs := []string{"pre_" + name, "post_" + name, "pre_run", "post_run", "pre_script", "post_script"}, s.name == "pdm" && isListed(name, "install sync")
	if installs {
		hooks = append(hooks, "pre_install", "post_install", "pre_lock", "post_lock")
	}
	for _, hook := range hooks {
		if s.written[hook] != nil {
			found.needs = append(found.needs, hook)
		}
	}
	for _, key := range s.lost {
		found = found.with(unread(key))
	}
	return found, s.written[name] != nil || installs && found.needs != nil
}
