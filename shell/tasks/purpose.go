package tasks

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// Purpose is what the names around a step say that it is for.
type Purpose int

const (
	ForTests Purpose = iota
	// AmongTests has a name of its own, in a part of CI that is named for tests.
	AmongTests
	// Unclear has no name that tells, and so may be a test.
	Unclear
	// ForStyle is believed of another's tool, but not of the project's own program.
	ForStyle
	OtherWork
)

// OfTask is the purpose of a task that nothing need call.
func OfTask(name string) Purpose {
	if NamedForTests(name) {
		return ForTests
	}
	return Unclear.Calling(name)
}

// Calling is the purpose of a task or a script that is called for p. What tests call they may need, whatever its name.
func (p Purpose) Calling(name string) Purpose {
	switch {
	case checksStyle(name):
		return max(p, ForStyle)
	case p >= Unclear && doesOtherWork(name):
		return OtherWork
	}
	return p
}

// starting is the purpose of a program of the project's own that is started for p.
func (p Purpose) starting(file string) Purpose {
	name := path.Base(file)
	switch {
	case p <= AmongTests, doesOtherWork(name):
	case NamedForTests(name), NamedForTests(file):
		return ForTests
	case p == ForStyle:
		return Unclear
	}
	return p.Calling(name)
}

var (
	// verbs begin a command. The words after them are mostly paths.
	verbs = regexp.MustCompile(`^\S+( run)?( [\w:-]+($| ))?`)
	// testVerb is no option's value, as in `--mode test`.
	testVerb    = regexp.MustCompile(`(^([^- ]\S* )+test|(^| )(py|unit|doc|go )test)( |$)`)
	interpreter = regexp.MustCompile(`^((ba|da|z)?sh|python[\d.]*|node|tsx|ts-node|jiti|zx|bun|ruby|perl|php|lua|expect|(go|cargo|deno|bun) run) `)
)

// Of is the purpose of a command that is run for p.
func (p Purpose) Of(words []string) Purpose {
	if p <= AmongTests {
		return p
	}
	plain := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return strings.HasPrefix(word, "-") })
	starter := len(strings.Fields(interpreter.FindString(strings.Join(plain, " "))))
	switch {
	case p == OtherWork && testVerb.MatchString(strings.Join(words, " ")):
		return Unclear
	case starter < len(plain) && (starter > 0 || strings.ContainsAny(plain[0], "/.")) && !strings.Contains(plain[starter], "node_modules/"):
		p = p.starting(plain[starter])
	case p == Unclear:
		p = p.Calling(verbs.FindString(strings.Join(plain, " ")))
	}
	if p == ForStyle {
		return OtherWork
	}
	return p
}
