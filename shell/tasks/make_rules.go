package tasks

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// rule takes a line such as `a b: c`, or `a b: %.x: %.y`, and returns its targets.
func (m *makefile) rule(head, recipe string) (targets []string) {
	head = substitution.ReplaceAllString(listsFiles.ReplaceAllString(m.expand(head, nil), ""), Unknown)
	parts := strings.Split(strings.NewReplacer("::", ":", "&:", ":", "|", " ").Replace(head), ":")
	for _, target := range m.names(parts[0]) {
		target = path.Clean(target)
		own := task{needs: m.names(parts[len(parts)-1]), scripts: []string{recipe}}
		if len(parts) > 2 {
			stem, fits := stemOf(strings.TrimSpace(parts[1]), target)
			own = own.withStem(map[bool]string{true: stem, false: Unknown}[fits])
		}
		if !m.rules[target].hasRecipe() {
			m.leading[target] = append(own.needs, "")[0]
		}
		m.extend([]string{target}, own)
		targets = append(targets, target)
	}
	if goal := slices.IndexFunc(targets, mayBeGoal); goal >= 0 && !m.hasFirst {
		m.first, m.hasFirst = append(m.first, targets[goal]), len(m.conditions) == 0
	}
	return targets
}

func mayBeGoal(target string) bool {
	return (target[0] != '.' || strings.Contains(target, "/")) && !strings.Contains(target, "%")
}

// names are the targets or prerequisites of a rule, with their wildcards filled in.
func (m *makefile) names(list string) (names []string) {
	for _, name := range strings.Fields(list) {
		if strings.ContainsAny(name, "*?[") && m.wildcard(name) != nil {
			names = append(names, m.wildcard(name)...)
		} else if name != ".WAIT" {
			names = append(names, name)
		}
	}
	return names
}

func (m *makefile) extend(targets []string, more task) {
	for _, target := range targets {
		if _, isKnown := m.rules[target]; !isKnown && strings.ContainsAny(target, "%"+Unknown) {
			m.patterns = append(m.patterns, target)
		}
		m.rules[target] = m.rules[target].with(more)
	}
}

// stemOf is what a pattern's % stands for in a word.
func stemOf(pattern, word string) (stem string, fits bool) {
	before, after, isPattern := strings.Cut(pattern, "%")
	stem = strings.TrimSuffix(strings.TrimPrefix(word, before), after)
	return stem, before+stem+after == word && (isPattern || stem == "")
}

func (t task) withStem(stem string) task {
	t = t.with(task{bequeathed: map[string]string{"*": stem}})
	for i, need := range t.needs {
		t.needs[i] = strings.Replace(need, "%", stem, 1)
	}
	return t
}

func (t task) hasRecipe() bool { return strings.TrimSpace(strings.Join(t.scripts, "")) != "" }

// applies keeps a rule such as `%: common-%` from applying to its own prerequisite, and one for anything from applying to a file.
func (m *makefile) applies(pattern, target string) bool {
	if strings.Contains(pattern, Unknown) {
		return !slices.Contains(m.rules[".PHONY"].needs, target)
	}
	return pattern != "%" || !m.tree.Has(resolve(m.dir, target)) && !slices.ContainsFunc(m.rules[pattern].withStem(target).needs, func(need string) bool {
		_, hasRule := m.rules[need]
		return !hasRule && !m.tree.Has(resolve(m.dir, need))
	})
}

// ruleFor gives a target its own rule and those of the patterns that it fits. A name that only a run would show counts as a pattern.
func (m *makefile) ruleFor(target string) (task, bool) {
	rule, exists := m.rules[target]
	hasRecipe := rule.hasRecipe()
	for _, pattern := range m.patterns {
		stem, fits := stemOf(strings.Replace(pattern, Unknown, "%", 1), target)
		if folder, name := path.Split(target); !fits && !strings.ContainsAny(pattern, "/"+Unknown) && !hasRecipe && m.rules[pattern].hasRecipe() {
			if _, fitsName := stemOf(pattern, name); fitsName {
				exists, rule = true, rule.with(unread(pattern, "in", folder))
			}
		} else if more := m.rules[pattern]; fits && len(more.scripts) == 0 {
			rule = more.with(rule)
		} else if fits && !hasRecipe && pattern != target && m.applies(pattern, target) {
			exists, rule = true, more.withStem(stem).with(rule)
		}
	}
	for _, suffix := range slices.Concat(m.rules[".SUFFIXES"].needs, []string{".c", ".sh"}) {
		from := strings.TrimSuffix(target, path.Ext(target)) + suffix
		if _, isMade := m.rules[from]; !hasRecipe && m.rules[suffix+path.Ext(target)].hasRecipe() && (isMade || m.tree.Has(resolve(m.dir, from))) {
			exists, rule = true, rule.with(unread(suffix+path.Ext(target), target))
		}
	}
	if !exists && m.tree.Has(resolve(m.dir, target)) {
		return task{}, true
	} else if last := m.rules[".DEFAULT"]; !exists && last.hasRecipe() {
		return last, true
	}
	return rule, exists
}

func (m *makefile) find(target string, _ []string, inherited map[string]string) (task, bool) {
	target = path.Clean(target)
	rule, exists := m.ruleFor(target)
	exported := merged(m.exported)
	if m.exportsAll {
		exported = merged(exported, m.variables, rule.bequeathed)
		delete(exported, "*")
	}
	rule = rule.with(task{env: exported})
	for name, value := range rule.bequeathed {
		rule.bequeathed[name] = bounded(strings.Replace(value, inheritedValue, cmp.Or(inherited[name], m.variables[name]), 1))
	}
	first := append(rule.needs, "")[0]
	if m.rules[target].hasRecipe() {
		first = cmp.Or(m.leading[target], first)
	}
	variables := merged(inherited, rule.bequeathed, map[string]string{
		"@": target, "*": cmp.Or(rule.bequeathed["*"], Unknown), "<": first, "^": strings.Join(rule.needs, " "), "@D": path.Dir(target), "@F": path.Base(target),
	})
	// What the recipe's own text runs is for this target alone.
	defer func(loaded []string) { m.loading = loaded }(m.loading)
	m.loading = nil
	for name := range rule.env {
		rule.env[name] = m.expand("$("+name+")", variables)
	}
	for i, line := range rule.scripts {
		rule.scripts[i] = recipePrefix.ReplaceAllString(m.expand(line, variables), "")
	}
	if _, isOneShell := m.rules[".ONESHELL"]; isOneShell {
		rule.scripts = []string{strings.Join(rule.scripts, "\n")}
	} else {
		rule.scripts = strings.FieldsFunc(strings.Join(rule.scripts, "\n"), func(letter rune) bool { return letter == '\n' })
	}
	if starter := m.expand("$(SHELL) $(.SHELLFLAGS)", variables); rule.hasRecipe() && !isPlainShell(besideShell.ReplaceAllString(starter, "$1")) {
		rule = rule.with(unread("SHELL", starter))
	}
	rule.scripts = slices.Concat(m.loading, rule.scripts)
	rule.needs = append(rule.needs, strings.Fields(m.expand("$(.EXTRA_PREREQS)", variables))...)
	// make first brings its own files up to date.
	for _, file := range keys(m.parsed) {
		if own := strings.TrimPrefix(file, m.dir+"/"); own != target && (m.rules[own].hasRecipe() || len(m.rules[own].needs) > 0) {
			rule.needs = append(rule.needs, own)
		}
	}
	for _, file := range m.lacks() {
		rule = rule.with(unread("include", file))
	}
	return rule, exists
}
