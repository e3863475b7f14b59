package tasks

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	// handsOn starts the rest of its command.
	handsOn = regexp.MustCompile(`^((timeout|nice|perflock|nohup|sudo|exec|env|time|xargs|xvfb-run|uvx|npx|bunx|(uv|poetry|pipenv|pipx) run|(npm|pnpm|yarn) exec|` +
		`(python[\d.]* (-\w+ )*-I?m )?coverage run|python[\d.]*( -[A-Zb]\S*| dev| error)* -I?m)` +
		`( --(with|group|only-group|extra|python|source|rcfile) \S+| -p \d\S*| -\S*| \d+[smh]?)*) `)
	// isInstalled is a tool, where another path would be a program that the project has built.
	isInstalled = regexp.MustCompile(`(bin|\.tools?)/[^/]+$`)
	fetchesTool = regexp.MustCompile(`^go run \S+/([\w-]+)@`)
	variable    = regexp.MustCompile(`(?s)^([A-Za-z_][\w.-]*)=(.*)`)
	startsShell = regexp.MustCompile(`^((ba|da|z)?sh|source|\.)$`)
	// hasMiseHeader is a script that mise gives other tasks, variables or a folder.
	hasMiseHeader = regexp.MustCompile(`(?mi)^# ?\[?MISE\]? +(depends|env|dir)`)
	shellScript   = regexp.MustCompile(`^#!.*\b(ba|da|z)?sh\b`)
)

// command adds a simple command, or the steps of what it calls.
func (w *walk) command(words []string, at *scope) {
	if len(words) == 0 {
		return
	}
	if set := variable.FindStringSubmatch(words[0]); set != nil {
		at = at.inner()
		at.variables[set[1]], at.exported = set[2], append(at.exported, set[1])
		w.command(words[1:], at)
		return
	}
	file := resolve(at.dir, words[0])
	isOwn := strings.Contains(words[0], "/") && w.tree.Has(file)
	if words = slices.Clone(words); isOwn {
		relative, _ := filepath.Rel(at.dir, file)
		words[0] = "./" + relative
	} else if isInstalled.MatchString(words[0]) {
		words[0] = path.Base(words[0])
	}
	switch starter := handsOn.FindString(strings.Join(words, " ")); {
	case starter != "" && strings.Count(starter, " ") < len(words):
		w.command(words[strings.Count(starter, " "):], at)
	case at.functions[words[0]] != nil:
		w.function(words, at)
	case fetchesTool.MatchString(strings.Join(words, " ")):
		w.command(append([]string{fetchesTool.FindStringSubmatch(strings.Join(words, " "))[1]}, words[min(3, len(words)):]...), at)
	case (words[0] == "cd" || words[0] == "pushd") && len(words) > 1:
		at.dir = resolve(at.dir, words[len(words)-1])
	case words[0] == "read":
		for _, name := range words[1:] {
			at.variables[name] = Unknown
		}
	case words[0] == "trap" && len(words) > 2:
		w.script(words[1], at.inner())
	case isOwn && isShell(w.tree, file):
		w.file(file, words, 0, at.inner())
	case startsShell.MatchString(words[0]) && w.shell(words, at):
	case w.call(words, at.inner()):
	default:
		w.add(*at, words...)
	}
}

func isShell(tree Tree, file string) bool {
	content := text(tree, file)
	return shellScript.MatchString(content) || path.Ext(file) == ".sh" && !strings.HasPrefix(content, "#!")
}

// shell follows `sh FILE`, `sh -c TEXT` and `source FILE`.
func (w *walk) shell(words []string, at *scope) bool {
	first := 1 + slices.IndexFunc(words[1:], func(word string) bool { return !strings.HasPrefix(word, "-") && word != "pipefail" })
	if strings.HasSuffix(words[0], "sh") {
		at = at.inner()
	}
	switch file := resolve(at.dir, words[first]); {
	case first == 0:
		return false
	case strings.HasPrefix(words[first-1], "-") && strings.HasSuffix(words[first-1], "c"):
		w.script(words[first], at)
	case w.tree.Has(file):
		w.file(file, words, first, at)
	default:
		return path.Base(file) == "activate"
	}
	return true
}

// file follows a script, which stands at that place in a call's words.
func (w *walk) file(name string, words []string, place int, at *scope) {
	arguments := words[min(place+1, len(words)):]
	if !w.enters(*at, append([]string{name}, arguments...)...) {
		return
	}
	caller, purpose := at.step(words), at.purpose
	at.purpose = purpose.starting(name)
	if hasMiseHeader.MatchString(text(w.tree, name)) {
		w.add(*at, "mise", "run", path.Base(name))
	}
	at.file, at.script = name, cmp.Or(at.script, &caller)
	at.variables["0"], at.variables["BASH_SOURCE"] = "/"+name, "/"+name
	at.withArguments(arguments, func() { w.script(text(w.tree, name), at) })
	at.file, at.script, at.purpose = caller.File, caller.Script, purpose
}
