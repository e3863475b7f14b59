package tasks

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// tool runs tasks. Of its files, the first one that has some counts.
type tool struct {
	program, files string
	read           func(source) book
	grammar
}

var tools = []tool{
	{"make", "GNUmakefile makefile Makefile", readMakefile, grammar{
		quiet: `-- -[skrwB]+ -j\d* \d+ --(jobs|no-print-directory|silent|quiet|keep-going|always-make|output-sync)\S*`, file: `-f --(make)?file`, folder: `-C --directory`,
	}},
	{"just", "justfile Justfile JustFile JUSTFILE .justfile .Justfile", readJustfile, grammar{
		quiet: `-[qv]+ --(quiet|verbose|unstable|yes)`, file: `-f --justfile`, folder: `-d --working-directory`, takesOne: true,
	}},
	{"task", taskfileNames, readTaskfile, grammar{quiet: `-[svfpy]+ --(silent|verbose|force|parallel|yes)`, file: `-t --taskfile`, folder: `-d --dir`}},
	{"tox", "tox.ini setup.cfg pyproject.toml tox.toml", readTox, grammar{
		verb: `run r run-parallel p`, quiet: `-[vqrso]+ -p auto all \d+ --(verbose|quiet|recreate|parallel|develop|skip-(missing-interpreters|pkg-install))\S*`,
		ignored: `--(installpkg|colored|workdir|result-json|discover)`, file: `-c --conf`, name: `-e`, part: `-f`,
	}},
	{"nox", "noxfile.py", readPython, grammar{
		quiet: `-[vrRx]+ --(verbose|reuse-existing-virtualenvs|(no-)?error-on-\S+|force-?color|non-interactive|no-venv)`, ignored: `-p -db --(force-)?python`,
		file: `-f --noxfile`, name: `-[se] --sessions?`,
	}},
	{"invoke", "tasks.py tasks/__init__.py", readPython, grammar{quiet: `-[ep]+ --(echo|pty)`}},
	{"poe", "pyproject.toml poe_tasks.toml poe_tasks.yaml poe_tasks.yml poe_tasks.json", poe.read, grammar{quiet: `-[qv]+`, takesOne: true}},
	{"pdm", "pyproject.toml", pdm.read, grammar{programVerb: `run`, quiet: `-[qv]+`, takesOne: true}},
	{"task", "pyproject.toml", taskipy.read, grammar{takesOne: true}},
	{"hatch", "pyproject.toml hatch.toml", hatch.read, grammar{programVerb: `run`, quiet: `-[qv]+ [+-]\w+=\S+`, takesOne: true}},
	{"pixi", "pixi.toml pyproject.toml", pixi.read, grammar{programVerb: `run r`, quiet: `--(frozen|locked|as-is)`, ignored: `-e --environment`, takesOne: true}},
	{"mise", "mise.toml .mise.toml mise/config.toml .mise/config.toml .config/mise.toml .config/mise/config.toml .config/mise/mise.toml", mise.read, grammar{verb: `run r`, programVerb: `exec x`, quiet: `--`, takesOne: true}},
	{"mage", "magefile.go Magefile.go magefiles/magefile.go", sealedIf(`(?m)^(func Tests?\(|type Tests? mg\.)`), grammar{}},
	{"rake", "Rakefile", sealedIf(`(?m)^\s*task[ (]+[:'"]?tests?\b`), grammar{}},
	{"earthly", "Earthfile", sealedIf(`(?m)^tests?:`), grammar{}},
}

// sealedIf is for tasks that are written in a language of their own.
func sealedIf(hasTestTask string) func(source) book {
	return func(s source) book {
		if regexp.MustCompile(hasTestTask).MatchString(s.text()) {
			return sealed()
		}
		return book{}
	}
}

// mostTasks bounds a file, since each of its tasks may take as long to read as the whole.
const mostTasks = 1000

// open reads the tool's file in a scope's folder, and moves the scope into that file.
func (w *walk) open(t tool, at *scope) book {
	for _, name := range strings.Fields(t.files) {
		s := source{tree: w.tree, file: resolve(at.dir, name), dir: at.dir}
		if !w.tree.Has(s.file) {
			continue
		}
		s.given, s.environment = at.given, at.environment()
		key := fmt.Sprint(t.program, t.files, s.file, s.dir, s.given, s.environment)
		if _, isRead := w.books[key]; !isRead && w.bytes > mostBytes {
			at.file = s.file
			return sealed()
		} else if !isRead {
			w.books[key], w.bytes = t.read(s), w.bytes+len(s.text())
		}
		if b := w.books[key]; b.find != nil {
			if at.file = s.file; len(b.all) > mostTasks {
				return sealed()
			}
			return b
		}
	}
	return book{}
}

// IsTaskFile goes by a file's base name.
func IsTaskFile(name string) bool {
	return slices.ContainsFunc(tools, func(t tool) bool { return strings.Contains(" "+t.files+" ", " "+name+" ") })
}

// Usual are the steps of the usual test commands in a folder: `make test`, `just test`, `tox` and their like.
func Usual(tree Tree, dir string) []Step {
	w := newWalk(tree)
	for _, t := range tools {
		at := scope{dir: dir, decides: true}
		b := w.open(t, &at)
		w.run(t.program, b, b.usual, nil, at)
	}
	return w.steps
}

// Offered are the steps of every task in a folder that MayGate, whether or not something calls it.
func Offered(tree Tree, dir string) []Step {
	// With a walk for each purpose, the other tasks cannot use up the calls of those for tests.
	walks := map[Purpose]*walk{ForTests: newWalk(tree), Unclear: newWalk(tree), OtherWork: newWalk(tree)}
	for _, t := range tools {
		at := scope{dir: dir, decides: true}
		b := walks[ForTests].open(t, &at)
		for _, name := range slices.Concat(b.usual, b.all) {
			at.purpose = OfTask(name)
			if slices.Contains(b.usual, name) || NamedForTests(path.Base(dir)) && slices.Contains(b.unnamed, name) {
				at.purpose = ForTests
			}
			if w := walks[at.purpose]; MayGate(name) {
				w.run(t.program, b, []string{name}, nil, at)
			}
		}
	}
	return slices.Concat(walks[ForTests].steps, walks[Unclear].steps, walks[OtherWork].steps)
}
