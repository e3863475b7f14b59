package tasks

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"shardgate/shell"
)

const taskfileNames = "Taskfile.yml taskfile.yml Taskfile.yaml taskfile.yaml Taskfile.dist.yml taskfile.dist.yml Taskfile.dist.yaml taskfile.dist.yaml"

// taskExpression is a variable of Task, perhaps with a default.
var taskExpression = regexp.MustCompile(`^(?:default "([^"]*)" )?\.(\w+)(?: *\| *default "([^"]*)")?$`)

// These mark a variable in the commands by which tasks call each other here. One is from a file that
// includes this one, and the other is for the called task alone.
const fromIncluder, forCall = "includer.", "call."

type taskfile struct {
	source
	root table
	// tasks has the name of each task under its aliases too, and foreign the command for each that is included.
	tasks, foreign map[string]string
	env            map[string]string
	// globals are its variables. Those of an included file replace them.
	globals table
}

func readTaskfile(s source) book { return readWithGlobals(s, table{}) }

// readWithGlobals adds the file's variables to those of its includer.
func readWithGlobals(s source, includers table) book {
	root, err := readTable(s.tree, s.file)
	if err != nil {
		return sealed()
	}
	f, included := taskfile{s, root, map[string]string{}, map[string]string{}, map[string]string{}, table{}}, table{}
	maps.Copy(f.globals, at(root, "vars"))
	for name, value := range at(root, "tasks") {
		settings, _ := value.(table)
		for _, alias := range append(scalars(settings["aliases"]), name) {
			f.tasks[alias] = name
		}
	}
	var lost []string
	for _, namespace := range keys(at(root, "includes")) {
		if !f.include(namespace, at(root, "includes")[namespace], included) {
			lost = append(lost, namespace+":test")
		}
	}
	maps.Copy(f.globals, included)
	maps.Copy(includers, f.globals)
	b := newBook(merged(f.tasks, f.foreign), f.find)
	if !b.has("test") && slices.ContainsFunc(b.all, func(name string) bool { return matches(name, "test") }) {
		b.usual = append(b.usual, "test")
	}
	b.all, b.unnamed, b.shared = append(b.all, lost...), []string{"default"}, merged(texts(root["env"]), f.env)
	return b
}

func (s source) taskCommand(variables map[string]string) string {
	return shell.Quote(append([]string{"task", "-t", "/" + s.file, "-d", s.here()}, assignments(variables)...)...)
}

func assignments(variables map[string]string) (words []string) {
	for _, name := range keys(variables) {
		words = append(words, name+"="+variables[name])
	}
	return words
}

// include reports whether the file's tasks are known, or need not be.
func (f taskfile) include(namespace string, value any, globals table) bool {
	outer := f.variables("", nil)
	settings, isTable := rewritten(value, f.filler(outer)).(table)
	if !isTable {
		settings = table{"taskfile": f.filler(outer)(scalar(value))}
	}
	names := []string{resolve(path.Dir(f.file), scalar(settings["taskfile"]))}
	for _, name := range strings.Fields(taskfileNames) {
		names = append(names, path.Join(names[0], name))
	}
	inner := f.included(names...)
	if isTable {
		inner.dir = resolve(path.Dir(f.file), scalar(settings["dir"]))
	}
	if inner.file == "" {
		return settings["optional"] == true && !isComputed(names[0]) && !strings.Contains(names[0], ":")
	}
	b, given := readWithGlobals(inner, globals), merged(f.given)
	outer = f.laidOver(outer, at(settings, "vars"))
	for _, name := range slices.Concat(keys(f.globals), keys(at(settings, "vars")), []string{"ROOT_DIR", "USER_WORKING_DIR"}) {
		given[fromIncluder+name] = outer[name]
	}
	command := strings.Join(append(besideCommands(value, f.filler(outer)), inner.taskCommand(given)), "\n")
	for name, value := range b.shared {
		f.env[name] = value
	}
	for _, name := range slices.Concat(b.all, b.usual) {
		for _, prefix := range append(scalars(settings["aliases"]), namespace) {
			called := strings.TrimSuffix(prefix+":"+name, ":default")
			if settings["flatten"] == true {
				called = name
			}
			f.foreign[called] = command + " " + shell.Quote(name)
		}
	}
	return true
}

func (f taskfile) find(name string, arguments []string) (task, bool) {
	own, exists := f.tasks[name]
	fill := f.filler(f.variables(own, arguments))
	settings := table{"env": rewritten(f.root["env"], fill)}
	if slices.ContainsFunc(scalars(rewritten(f.root["dotenv"], fill)), func(file string) bool {
		return strings.Contains(file, Unknown) || f.tree.Has(resolve(f.dir, file))
	}) {
		settings["dotenv"] = true
	}
	lasting := merged(f.given)
	if maps.DeleteFunc(lasting, func(name, _ string) bool { return strings.HasPrefix(name, forCall) }); len(arguments) > 0 {
		lasting["CLI_ARGS"] = shell.Quote(arguments...)
	}
	r := tableReader{invoke: f.taskCommand(lasting)}
	global := table{"vars": f.globals, "env": f.root["env"], "set": f.root["set"]}
	t := task{env: f.env, dir: f.here(), scripts: besideCommands(global, fill)}.settled().with(r.task(settings))
	if !exists {
		return t.with(task{scripts: []string{f.foreign[name] + " -- " + shell.Quote(arguments...)}}), f.foreign[name] != ""
	}
	written := at(f.root, "tasks")[own]
	t = t.with(task{scripts: besideCommands(written, fill)}).with(r.task(markCalls(rewritten(written, fill))))
	// A need would see the same variables as this task, and no arguments.
	for ; !maps.Equal(lasting, f.given) && len(t.needs) > 0; t.needs = t.needs[:len(t.needs)-1] {
		t.scripts = slices.Insert(t.scripts, 0, r.invoke+" "+shell.Quote(t.needs[len(t.needs)-1]))
	}
	return t, true
}

// variables are those of a task. Each set is laid over those before it.
func (f taskfile) variables(name string, arguments []string) map[string]string {
	all := merged(f.environment, texts(f.root["env"]), map[string]string{
		"CLI_ARGS": shell.Quote(arguments...), "TASK": name, "ROOT_DIR": f.here(), "USER_WORKING_DIR": f.here(), "TASKFILE_DIR": path.Dir("/" + f.file),
	})
	own, _ := at(f.root, "tasks")[name].(table)
	all = f.laidOver(merged(all, f.marked(fromIncluder)), f.globals)
	all = f.laidOver(merged(all, f.given, f.marked(forCall)), at(own, "vars"))
	for _, part := range innerParts(own) {
		if part, _ := part.(table); part["for"] != nil {
			all[cmp.Or(scalar(at(part, "for")["as"]), "ITEM")] = Unknown
		}
	}
	return all
}

func (f taskfile) marked(mark string) map[string]string {
	all := map[string]string{}
	for name, value := range f.given {
		if name, is := strings.CutPrefix(name, mark); is {
			all[name] = value
		}
	}
	return all
}

// laidOver fills variables in several times, since the order in which they are written is lost.
func (f taskfile) laidOver(outer map[string]string, written table) map[string]string {
	all := merged(outer)
	for range deepestInclude {
		for _, name := range keys(written) {
			value := scalar(written[name])
			if command := scalar(at(written, name)["sh"]); command != "" {
				value = "$(" + command + ")"
			}
			all[name] = outer[name]
			all[name] = bounded(f.filler(all)(value))
		}
	}
	return all
}

func (taskfile) filler(variables map[string]string) func(string) string {
	return func(text string) string {
		return filled(text, func(expression string) string {
			match := taskExpression.FindStringSubmatch(expression)
			if match == nil {
				return Unknown
			} else if strings.Contains(expression, "default ") {
				return cmp.Or(variables[match[2]], match[1]+match[3])
			}
			return known(variables)(match[2])
		})
	}
}

// comparison is a condition that becomes `true` or `false`.
var comparison = regexp.MustCompile(`^\{\{ *(eq|ne|[lg][te]|not|and|or|empty|\.\w+ *\}\}$)[^{}]*(\}\})?$`)

// besideCommands are what Task runs before or between a task's commands. It computes each variable, even one that nothing uses.
func besideCommands(written any, fill func(string) string) (scripts []string) {
	for _, item := range list(written) {
		settings, _ := item.(table)
		checks := slices.Clone(list(settings["preconditions"]))
		for _, variables := range []table{at(settings, "vars"), at(settings, "env")} {
			for _, name := range keys(variables) {
				checks = append(checks, at(variables, name))
			}
		}
		for _, check := range checks {
			if long, is := check.(table); is {
				check = long["sh"]
			}
			if check != nil && settings["task"] != nil {
				scripts = append(scripts, fill("cd '{{.ROOT_DIR}}'\n"+scalar(check)))
			} else if check != nil {
				scripts = append(scripts, fill(scalar(check)))
			}
		}
		for _, condition := range append(scalars(settings["status"]), scalars(settings["if"])...) {
			if !comparison.MatchString(condition) {
				scripts = append(scripts, undeciding(fill(condition)))
			}
		}
		if slices.ContainsFunc(scalars(settings["set"]), func(option string) bool { return isListed(option, "a allexport") }) {
			scripts = append(scripts, unread("set", "allexport").scripts...)
		}
		scripts = append(scripts, besideCommands(innerParts(settings), fill)...)
	}
	return scripts
}

func innerParts(settings table) []any {
	return slices.Concat(list(settings["deps"]), list(settings["cmds"]), list(settings["cmd"]), list(settings["defer"]))
}

func markCalls(written any) any {
	for _, item := range list(written) {
		if settings, is := item.(table); is && settings["task"] != nil {
			marked := table{}
			for name, value := range at(settings, "vars") {
				marked[forCall+name] = value
			}
			settings["vars"] = marked
		} else if is {
			markCalls(innerParts(settings))
		}
	}
	return written
}
