package tasks

import (
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// makeText expands make's variables and functions. What only a run would show becomes Unknown,
// and $(shell) a substitution for the shell.
type makeText struct {
	*makefile
	// own are the variables of a target or a function.
	own map[string]string
	// references counts down, so that variables which are made of each other come to an end.
	references *int
}

func (m *makefile) expand(line string, own map[string]string) string {
	references := 1000
	return makeText{m, own, &references}.expand(line)
}

// splitOutside is strings.Cut for a separator that stands in no brackets.
func splitOutside(text, separators string) (before, after string, found bool) {
	depth := 0
	for i, letter := range text {
		switch {
		case depth == 0 && strings.ContainsRune(separators, letter):
			return text[:i], text[i+1:], true
		case letter == '(' || letter == '{':
			depth++
		case letter == ')' || letter == '}':
			depth--
		}
	}
	return text, "", false
}

func (t makeText) expand(text string) string {
	var done strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "$")
		if done.WriteString(before); rest == "" {
			return done.String()
		}
		if *t.references--; *t.references < 0 || done.Len() > longestValue {
			return Unknown
		}
		name := rest[:1]
		if text = rest[1:]; name == "(" || name == "{" {
			name, text, _ = splitOutside(text, ")}")
		}
		done.WriteString(t.reference(name))
	}
}

// listsFiles is a command whose output, among a target's prerequisites, needs no rule.
var listsFiles = regexp.MustCompile(`\$\( (find|ls|git ls-files) [^$]*\)`)

func (t makeText) reference(name string) string {
	function, rest, isFunction := splitOutside(name, " \t")
	if !isFunction {
		return t.variable(name)
	}
	var arguments []string
	for more, list := true, rest; more; {
		var argument string
		argument, list, more = splitOutside(list, ",")
		arguments = append(arguments, argument)
	}
	switch function {
	case "shell":
		t.lastShell = t.output(strings.TrimSpace(t.expand(rest)))
		return t.lastShell
	case "":
		// $(eval) reads a command's substitution a second time.
		return "$(" + name + ")"
	case "eval":
		t.evaluate(t.expand(rest))
		return ""
	case "info", "warning":
		t.runs(t.expand(rest))
		return ""
	case "error":
		return ""
	case "wildcard":
		if rest = t.expand(rest); isComputed(rest) {
			return Unknown
		}
		return strings.Join(t.wildcard(rest), " ")
	case "abspath", "realpath":
		return t.absolute(t.expand(rest))
	case "if", "or":
		value := ""
		if stops(rest) {
			t.guard(rest, t.expand(keepingCommands(arguments[0])))
		}
		for _, branch := range arguments[map[string]int{"if": 1}[function]:] {
			value = either(value, t.expand(branch))
		}
		return value
	case "call":
		if called := strings.TrimSpace(t.expand(arguments[0])); isListed(called, makeFunctions) {
			return t.reference(called + " " + strings.Join(arguments[1:], ","))
		}
		values := map[string]string{}
		for i, argument := range arguments {
			values[string(rune('0'+i))] = t.expand(argument)
		}
		return t.with(values).variable(strings.TrimSpace(arguments[0]))
	case "foreach":
		var all []string
		for _, item := range strings.Fields(substitution.ReplaceAllString(t.expand(arguments[min(1, len(arguments)-1)]), Unknown)) {
			all = append(all, t.with(map[string]string{strings.TrimSpace(arguments[0]): item}).expand(strings.Join(arguments[min(2, len(arguments)):], ",")))
		}
		return strings.Join(all, " ")
	}
	for i := range arguments {
		arguments[i] = t.expand(arguments[i])
	}
	return wordFunction(function, arguments)
}

func (m *makefile) absolute(list string) string {
	names := strings.Fields(list)
	for i, name := range names {
		if !isComputed(list) {
			names[i] = path.Join("/", resolve(m.dir, name))
		}
	}
	return strings.Join(names, " ")
}

// output knows the commands by which a Makefile finds its folder. Any other becomes a substitution for the shell.
func (m *makefile) output(command string) string {
	switch folder, isDirname := strings.CutPrefix(command, "dirname "); {
	case command == "pwd":
		return m.here()
	case command == findsRoot:
		return "/"
	case isDirname && !isComputed(folder):
		return path.Dir(folder)
	}
	return "$( " + command + ")"
}

func isComputed(text string) bool { return strings.ContainsAny(text, "$`"+Unknown) }

var substitution = regexp.MustCompile(`\$\( .*\)`)

func (t makeText) with(values map[string]string) makeText {
	t.own = merged(t.own, values)
	return t
}

func (t makeText) variable(name string) string {
	if name == "$" {
		return name
	} else if whole, change, isChanged := splitOutside(name, ":"); isChanged {
		from, to, _ := strings.Cut(t.expand(change), "=")
		if !strings.Contains(from, "%") {
			from, to = "%"+from, "%"+to
		}
		return wordFunction("patsubst", []string{from, to, t.variable(whole)})
	} else if name = t.expand(name); isComputed(name) {
		return Unknown
	} else if value, isSet := t.given[name]; isSet {
		return value
	} else if value, isSet := t.own[name]; isSet {
		return t.expand(value)
	} else if name == ".SHELLSTATUS" {
		return t.lastShell
	} else if isListed(name, `[?+|%] [*<^+?%][DF]`) {
		return Unknown
	}
	return t.expand(t.variables[name])
}

// wildcard finds files and folders, and spells them as the pattern does.
func (m *makefile) wildcard(patterns string) (files []string) {
	for _, pattern := range strings.Fields(patterns) {
		if _, isKnown := m.matches[pattern]; !isKnown {
			m.matches[pattern] = nil
			for _, file := range matching(m.tree, resolve(m.dir, pattern)) {
				if relative, _ := filepath.Rel(m.dir, file); path.IsAbs(pattern) {
					m.matches[pattern] = append(m.matches[pattern], "/"+file)
				} else {
					m.matches[pattern] = append(m.matches[pattern], relative)
				}
			}
		}
		files = append(files, m.matches[pattern]...)
	}
	return files
}
