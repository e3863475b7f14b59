package tasks

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"shardgate/shell"
)

var (
	toxCondition = regexp.MustCompile(`^\s*(?:([\w.!{}-]+(?:, *[\w.!{}-]+)*): )?\s*(?:[-!] *)?`)
	toxComment   = regexp.MustCompile(`(?m)(^|\s)#.*`)
	toxSpace     = regexp.MustCompile(`\{[^{}]*\}`)
	// toxOnlyConditions is a value that an environment may get no line of.
	toxOnlyConditions = regexp.MustCompile(`^(\s*[\w.!{}, -]+: .*\n?)+$`)
)

// toxFile has each section's keys, without their underscores.
type toxFile struct {
	source
	sections map[string]map[string]string
}

func readTox(s source) book {
	sections, err := toxSections(s)
	if err != nil {
		return sealed()
	}
	f, environments := toxFile{s, sections}, map[string]bool{}
	for section := range sections {
		if name, is := strings.CutPrefix(section, "testenv"); is {
			environments[strings.TrimPrefix(name, ":")] = true
		}
	}
	if len(environments) == 0 {
		return book{}
	}
	b := newBook(environments, func(name string, arguments []string) (task, bool) {
		// `tox exec` runs its arguments.
		return f.find(name, arguments, keys(environments)), environments[name] || !isListed(name, "exec e")
	})
	// The nameless environment stands for all that have no section of their own.
	b.usual = []string{""}
	written := f.fill(sections["tox"]["envlist"]+sections["tox:tox"]["envlist"]+","+sections["gh"]["python"], nil, nil, true)
	listed := toxNames(written)
	written = strings.ReplaceAll(strings.Join(listed, ","), "env:", Unknown)
	for _, name := range b.all {
		if name != "" && mayTest(name) && (slices.Contains(listed, name) || isListed(name, `py[\d.]*`) || strings.Contains(written, Unknown)) {
			b.usual = append(b.usual, name)
		}
	}
	b.usual = append(b.usual, slices.DeleteFunc(listed, func(name string) bool { return !checksStyle(name) })...)
	if b.unnamed = b.usual; s.environment["TOXENV"] != "" {
		b.unnamed = toxNames(s.environment["TOXENV"])
	}
	return b
}

// toxNames expands a list such as `py{311,312}-cli, docs`, as a shell would.
func toxNames(text string) (names []string) {
	text = toxSpace.ReplaceAllStringFunc(text, func(choice string) string {
		items := strings.Split(strings.Join(strings.Fields(strings.Trim(choice, "{}")), ""), ",")
		for i, item := range items {
			if isListed(item, `\d+-\d+`) {
				items[i] = "{" + strings.Replace(item, "-", "..", 1) + "}"
			} else if isListed(item, `\d+- -\d+`) {
				// The open end depends on tox's version.
				items[i] = Unknown
			}
		}
		if len(items) == 1 {
			return items[0]
		}
		return "{" + strings.Join(items, "|") + "}"
	})
	for _, name := range strings.Fields(strings.ReplaceAll(text, ",", " ")) {
		word := &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: strings.ReplaceAll(name, "|", ",")}}}
		expanded, _ := expand.Fields(nil, word)
		names = append(names, expanded...)
	}
	return names
}

// find takes a name that is partly unknown for all that it could be.
func (f toxFile) find(name string, arguments, all []string) (t task) {
	if strings.ContainsAny(name, "{}") {
		name = "ALL"
	}
	if name == "ALL" || strings.Contains(name, Unknown) && f.sections["testenv:"+name] == nil {
		pattern := strings.NewReplacer(Unknown, "*", "ALL", "*").Replace(name)
		for _, other := range all {
			if other == "" || matches(pattern, other) && mayTest(other) && MayGate(other) {
				t = t.with(f.find(other, arguments, nil).settled())
			}
		}
		return t
	}
	settings := f.settings(name)
	lines := func(key string) (kept []string) {
		for line := range strings.SplitSeq(f.fill(settings[key], nil, nil, true), "\n") {
			condition := toxCondition.FindStringSubmatch(line)
			mayApply := slices.ContainsFunc(strings.Split(condition[1], ","), func(factor string) bool {
				return strings.Contains(factor, "!") || mayTest(factor) || slices.Contains(strings.Split(name, "-"), factor)
			})
			if line = strings.TrimSpace(line[len(condition[0]):]); line != "" && mayApply {
				kept = append(kept, line)
			}
		}
		return kept
	}
	t.env = map[string]string{}
	for _, line := range lines("setenv") {
		if name, value, isSet := strings.Cut(line, "="); isSet {
			name = strings.TrimSpace(name)
			t.env[name] = either(t.env[name], value)
		} else {
			t.env[Unknown] = Unknown
		}
	}
	env := merged(f.environment, t.env)
	for _, name := range keys(t.env) {
		// A value sees the others, and under its own name the caller's.
		env[name] = f.environment[name]
		env[name] = bounded(f.fill(t.env[name], env, arguments, false))
		t.env[name] = env[name]
	}
	for _, line := range lines("changedir") {
		t.dir = either(t.dir, f.fill(toxComment.ReplaceAllString(line, ""), env, arguments, false))
	}
	for _, line := range slices.Concat(lines("extrasetupcommands"), lines("commandspre"), lines("commands"), lines("commandspost")) {
		t.scripts = append(t.scripts, withoutShell(f.fill(strings.ReplaceAll(line, " []", " {posargs}"), env, arguments, false), `\$`))
	}
	for _, line := range slices.Concat(lines("installcommand"), lines("listdependenciescommand")) {
		t.scripts = append(t.scripts, "cd "+shell.Quote(f.here())+"\n"+withoutShell(f.fill(line, env, arguments, false), `\$`))
	}
	return t.with(f.unreadSettings(settings))
}

// fill makes tox's substitutions, or only those that take in another key's lines.
func (f toxFile) fill(text string, env map[string]string, arguments []string, onlyKeys bool) string {
	return substituted(text, func(kind, rest string) string {
		if kind == "[]" {
			section, key, _ := strings.Cut(rest[1:], "]")
			return known(f.sections[section])(strings.ReplaceAll(key, "_", ""))
		} else if onlyKeys {
			return "{" + strings.TrimSuffix(kind+":"+rest, ":") + "}"
		}
		switch kind = strings.ReplaceAll(kind, "_", ""); kind {
		case "posargs":
			return cmp.Or(shell.Quote(arguments...), rest)
		case "tty":
			atTerminal, otherwise, _ := strings.Cut(rest, ":")
			return cmp.Or(otherwise, atTerminal)
		case "env":
			name, otherwise, _ := strings.Cut(rest, ":")
			return cmp.Or(env[name], otherwise)
		}
		return known(map[string]string{"envpython": "python", "envbindir": "bin", "toxinidir": f.here(), "toxroot": f.here(), "/": "/"})(kind)
	})
}
