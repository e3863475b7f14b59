package tasks

import (
	"cmp"
	"path"
	"slices"

	"shardgate/shell"
)

type task struct {
	// needs are other tasks of the same file, and each of the scripts gets a shell of its own.
	needs, scripts []string
	dir            string
	// env is for its commands, with the name Unknown for those that a file holds.
	// bequeathed are variables of the task file, for this task and those that it needs.
	env, bequeathed map[string]string
}

var fromFile = map[string]string{Unknown: Unknown}

// unread is a task that does what cannot be followed.
func unread(what ...string) task {
	return task{scripts: []string{shell.Quote(append([]string{Unknown}, what...)...)}}
}

func (t task) with(more task) task {
	return task{
		needs: slices.Concat(t.needs, more.needs), scripts: slices.Concat(t.scripts, more.scripts), dir: cmp.Or(more.dir, t.dir),
		env: merged(t.env, more.env), bequeathed: merged(t.bequeathed, more.bequeathed),
	}
}

// settled has its folder in its scripts, so that it can be joined with one that runs elsewhere.
func (t task) settled() task {
	if t.dir != "" {
		t.scripts = slices.Clone(t.scripts)
		for i, script := range t.scripts {
			t.scripts[i] = "cd " + shell.Quote(t.dir) + "\n" + script
		}
	}
	t.dir = ""
	return t
}

// source is a task file as one call opens it.
type source struct {
	tree      Tree
	file, dir string
	// given are the variables of the command line.
	given, environment map[string]string
	// includers are the files that have led to it.
	includers []string
}

func (s source) text() string { return text(s.tree, s.file) }

// here is its folder, as $PWD would give it.
func (s source) here() string { return path.Join("/", s.dir) }

// included is the first of some files that the commit has, as this one takes it in. It has no file if there is none.
func (s source) included(names ...string) source {
	s.includers, s.file = append(slices.Clip(s.includers), s.file), ""
	for _, name := range names {
		if s.file == "" && s.tree.Has(name) && !slices.Contains(s.includers, name) && len(s.includers) <= deepestInclude {
			s.file = name
		}
	}
	return s
}

// deepestInclude keeps files that each take in the next one twice from being read for ever.
const deepestInclude = 4

// book is what a task file offers.
type book struct {
	// all are the tasks that people can call, usual those that run the tests, and unnamed those of a call that names none.
	all, usual, unnamed []string
	find                func(name string, arguments []string, inherited map[string]string) (task, bool)
	// loading are the scripts that run before any task.
	loading []string
	// shared are the variables of a program that the tool starts without a task.
	shared map[string]string
}

var usualNames = []string{"test", "tests", "unit", "check"}

// newBook is for a tool whose usual tasks go by their names.
func newBook[T any](tasks map[string]T, find func(name string, arguments []string) (task, bool)) book {
	all := keys(tasks)
	return book{all: all, usual: usualAmong(all), find: func(name string, arguments []string, _ map[string]string) (task, bool) {
		return find(name, arguments)
	}}
}

func usualAmong(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(usualNames, name) })
}

// sealed is a file that may have a test task, of which nothing can be read.
func sealed() book {
	return book{usual: []string{"test"}, find: func(string, []string, map[string]string) (task, bool) { return task{}, false }}
}

func (b book) has(name string) bool { return slices.Contains(b.all, name) }
