package tasks

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// grammar is a tool's command line. Each text lists expressions for words, with spaces between them.
type grammar struct {
	// verb may come first, and after programVerb a name may be any program's. quiet changes nothing of what runs.
	verb, programVerb, quiet string
	// These options take a value: one that does not matter, the task file, the folder, a task, or part of a task's name.
	ignored, file, folder, name, part string
	// takesOne says that what follows a task's name is its arguments.
	takesOne bool
}

var compiledLists sync.Map

func isListed(word, list string) bool {
	compiled, isKnown := compiledLists.Load(list)
	if !isKnown {
		compiled = regexp.MustCompile(`^(` + strings.ReplaceAll(list, " ", "|") + `)$`)
		compiledLists.Store(list, compiled)
	}
	return list != "" && compiled.(*regexp.Regexp).MatchString(word)
}

// request is what a command line asks of a tool.
type request struct {
	file, folder     string
	names, arguments []string
	given            map[string]string
	mayNameProgram   bool
}

// parse fails on an option that is not known here.
func (g grammar) parse(words []string) (r request, isKnown bool) {
	r.given = map[string]string{}
	valued := strings.Join(strings.Fields(strings.Join([]string{g.ignored, g.file, g.folder, g.name, g.part}, " ")), " ")
	for i := 0; i < len(words); i++ {
		word := words[i]
		option, value, hasValue := strings.Cut(word, "=")
		if !isListed(option, valued) && len(word) > 2 && isListed(word[:2], valued) {
			option, value, hasValue = word[:2], word[2:], true
		}
		if isListed(option, valued) && !hasValue && i+1 < len(words) {
			i++
			value = words[i]
		}
		switch {
		case word == "--" && !isListed(word, g.quiet):
			r.arguments = words[i+1:]
			return r, true
		case r.names == nil && (isListed(word, g.verb) || isListed(word, g.programVerb)):
			r.mayNameProgram = isListed(word, g.programVerb)
		case isListed(word, g.quiet), isListed(option, g.ignored):
		case isListed(option, g.file) && r.file == "":
			r.file = value
		case isListed(option, g.folder):
			r.folder = resolve(r.folder, value)
			if path.IsAbs(value) {
				r.folder = value
			}
		case isListed(option, g.name):
			r.names = append(r.names, strings.Split(value, ",")...)
		case isListed(option, g.part):
			r.names = append(r.names, Unknown+value+Unknown)
		case strings.HasPrefix(word, "-"):
			return r, false
		case variable.MatchString(word):
			r.given[option] = value
		case g.takesOne && slices.Contains(words, ":::"):
			// With that mark mise takes several.
			return r, false
		case g.takesOne:
			r.names, r.arguments = []string{word}, slices.DeleteFunc(slices.Clone(words[i+1:]), func(word string) bool { return word == "--" })
			return r, true
		default:
			r.names = append(r.names, word)
		}
	}
	return r, true
}

// call follows a command such as `make -C api test`. One that cannot be followed stays a step.
func (w *walk) call(words []string, caller *scope) bool {
	return slices.ContainsFunc(tools, func(t tool) bool {
		if t.program != words[0] && (words[0] != "inv" || t.program != "invoke") {
			return false
		}
		r, isKnown := t.parse(words[1:])
		return isKnown && w.answer(t, r, caller)
	})
}

func (w *walk) answer(t tool, r request, caller *scope) bool {
	at := caller.inner()
	at.dir, at.inherited = resolve(at.dir, r.folder), nil
	// Only make hands its command line's variables on, and stays where it is for another file.
	if t.program == "make" {
		at.given = merged(at.given, r.given)
		at.export(r.given)
		t.files = cmp.Or(r.file, t.files)
	} else if at.given = r.given; r.file != "" {
		if t.files = path.Join("/", resolve(caller.dir, r.file)); r.folder == "" {
			at.dir = resolve(".", path.Dir(t.files))
		}
	}
	b, names := w.open(t, at), r.names
	if names == nil {
		names = b.unnamed
	}
	if r.mayNameProgram && r.names != nil && !b.has(names[0]) {
		at.export(b.shared)
		at.file = caller.file
		w.command(append(names, r.arguments...), at)
		return true
	}
	if b.find == nil || names == nil {
		return false
	}
	w.run(t.program, b, names, r.arguments, *at)
	return true
}
