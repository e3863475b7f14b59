package tasks

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// makefile is what can be read of one without running it. Both branches of a conditional count.
type makefile struct {
	source
	// variables are ready to be expanded, and exported has the names of those that commands see.
	variables, exported map[string]string
	exportsAll          bool
	// rules go by target or pattern. Their scripts are as written.
	rules           map[string]task
	patterns, first []string
	// hasFirst says that a target outside any condition is among the first.
	hasFirst bool
	// missing are the included files that the commit lacks. For a required one it is true.
	missing map[string]bool
	// parsed counts how often each file has been read, and open has those that are being read.
	parsed map[string]int
	open   []string
	// simple are the variables that are expanded as they are set, and overridden those that only an override may change.
	simple, overridden map[string]bool
	// leading has the first prerequisite of the rule with each target's recipe.
	leading map[string]string
	effects
	// matches are the files of each wildcard so far.
	matches map[string][]string
	// contested are the variables that a condition gives a second value, and choice says which of the two counts.
	contested map[string]bool
	choice    int
	// conditions are those that are open at the line being read, and evaluations counts the calls of $(eval).
	conditions  []string
	evaluations int
}

const makeModifiers = `((?:(?:export|unexport|override|private)\s+)*)`

var (
	makeVariable    = regexp.MustCompile(`^\s*(?:([^:=]+):\s*)??` + makeModifiers + `([^\s:=$]+?|[^\s:=$]*\$[^:=]*?)\s*(:*|\?|\+|!)=\s*(.*)`)
	makeDefine      = regexp.MustCompile(`^\s*` + makeModifiers + `define\s+([^\s=].*?)\s*(?:(:*|\?|\+|!)=)?\s*$`)
	makeConditional = regexp.MustCompile(`^\s*(ifn?(eq|def)|else|endif)(\s|\(|$)`)
	makeInclude     = regexp.MustCompile(`^\s*([-s]?)include\s+(.*)`)
	makeExport      = regexp.MustCompile(`^\s*(?:export(\s.*)?|\.EXPORT_ALL_VARIABLES *:.*)$`)
	makeComment     = regexp.MustCompile(`(^|\s)#.*`)
)

// readMakefile reads it twice if a condition chooses between two values, once with each.
func readMakefile(s source) book {
	first := newMakefile(s, 0)
	b := first.book()
	if len(first.contested) == 0 {
		return b
	}
	other := newMakefile(s, 1).book()
	b.find = func(target string, _ []string, inherited map[string]string) (task, bool) {
		one, exists := first.find(target, nil, inherited)
		two, existsToo := other.find(target, nil, inherited)
		two.scripts = slices.DeleteFunc(two.scripts, func(script string) bool { return slices.Contains(one.scripts, script) })
		for name, value := range one.bequeathed {
			two.bequeathed[name] = either(value, two.bequeathed[name])
		}
		return one.with(two), exists || existsToo
	}
	b.all, b.usual = slices.Compact(slices.Sorted(slices.Values(slices.Concat(b.all, other.all)))), slices.Concat(b.usual, other.usual)
	b.unnamed, b.loading = slices.Concat(b.unnamed, other.unnamed), slices.Concat(b.loading, other.loading)
	return b
}

func newMakefile(s source, choice int) *makefile {
	m := &makefile{
		choice: choice, contested: map[string]bool{},
		source: s, exported: map[string]string{}, rules: map[string]task{}, missing: map[string]bool{}, parsed: map[string]int{}, matches: map[string][]string{},
		simple: map[string]bool{}, overridden: map[string]bool{}, leading: map[string]string{}, effects: effects{computed: map[string]string{}},
		variables: merged(map[string]string{"MAKE": "make", "SHELL": "sh", "RM": "rm", "MAKECMDGOALS": Unknown}, s.environment, map[string]string{"CURDIR": s.here(), "PWD": s.here()}),
	}
	m.include(s.file)
	m.finishLoading()
	return m
}

func (m *makefile) book() book {
	if goal := m.variables[".DEFAULT_GOAL"]; goal != "" {
		m.first = strings.Fields(m.expand(goal, nil))
	}
	// The others are files, or make's own.
	all := slices.DeleteFunc(keys(m.rules), func(target string) bool {
		return strings.ContainsAny(target, "/%"+Unknown) || isListed(target, `\.[A-Z_]+`)
	})
	usual := usualAmong(all)
	if _, isCaught := m.find("test", nil, nil); len(usual) == 0 && (isCaught && !m.tree.Has(path.Join(m.dir, "test")) || m.lacks() != nil) {
		usual = []string{"test"}
	}
	return book{all: all, usual: usual, unnamed: m.first, find: m.find, loading: m.loading}
}

// lacks names the included files that make would have to fetch or write. They may add to any target.
func (m *makefile) lacks() (files []string) {
	for _, file := range keys(m.missing) {
		if _, hasRule := m.rules[file]; hasRule || m.missing[file] || slices.ContainsFunc(m.patterns, func(pattern string) bool {
			_, fits := stemOf(pattern, file)
			return fits && pattern != "%" && m.rules[pattern].hasRecipe()
		}) {
			files = append(files, file)
		}
	}
	return files
}

func (m *makefile) include(file string) {
	if slices.Contains(m.open, file) {
		return
	} else if m.parsed[file]++; m.parsed[file] > mostRounds {
		m.missing[file] = true
		return
	}
	m.variables["MAKEFILE_LIST"] = bounded(m.variables["MAKEFILE_LIST"] + " /" + file)
	m.open = append(m.open, file)
	m.parse(continuedComment.ReplaceAllStringFunc(text(m.tree, file), func(comment string) string {
		// In a recipe it is the shell's comment.
		return map[bool]string{true: comment[:len(comment)-1], false: comment}[comment[0] == '\t']
	}))
	m.open = m.open[:len(m.open)-1]
}

func (m *makefile) parse(source string) {
	var targets []string
	lines := strings.Split(strings.ReplaceAll(source, "\\\n", " "), "\n")
	for i := 0; i < len(lines); i++ {
		if recipe, is := strings.CutPrefix(lines[i], (m.variables[".RECIPEPREFIX"] + "\t")[:1]); is && targets != nil {
			m.guard(recipe, m.conditions...)
			m.extend(targets, task{scripts: []string{m.conditional(recipe)}})
			continue
		}
		line := makeComment.ReplaceAllString(lines[i], "")
		switch keyword, define := strings.TrimSpace(makeConditional.FindString(line)), makeDefine.FindStringSubmatch(line); {
		case define != nil:
			length := defineLength(lines[i:])
			m.set(nil, define[1], define[2], define[3], strings.Join(lines[i+1:i+length], "\n"))
			i += length
		case strings.HasPrefix(keyword, "if"):
			m.conditions = append(m.conditions, m.expand(keepingCommands(line), nil))
		case keyword == "else" && len(m.conditions) > 0:
			m.conditions[len(m.conditions)-1] = bounded(m.conditions[len(m.conditions)-1] + m.expand(keepingCommands(line), nil))
		case keyword == "endif" && len(m.conditions) > 0:
			m.conditions = m.conditions[:len(m.conditions)-1]
		case keyword == "" && strings.TrimSpace(line) != "":
			m.guard(line, m.conditions...)
			targets = m.declare(line)
		}
	}
}

// defineLength counts the lines before the endef of the first, since definitions may be nested.
func defineLength(lines []string) int {
	depth := 0
	for i, line := range lines {
		if i == 0 || makeDefine.MatchString(line) && line[0] != '\t' {
			depth++
		} else if strings.HasPrefix(strings.TrimSpace(line), "endef") {
			depth--
		}
		if depth == 0 {
			return i
		}
	}
	return len(lines)
}

// declare takes a line that is no recipe, and returns the targets whose recipe may follow.
func (m *makefile) declare(line string) (targets []string) {
	head, recipe, _ := splitOutside(line, ";")
	_, _, assigns := splitOutside(head, "=")
	if _, _, hasColon := splitOutside(head, ":"); !assigns && !hasColon && strings.HasPrefix(strings.TrimSpace(line), "$") {
		m.evaluate(m.expand(line, nil))
	} else if set := makeVariable.FindStringSubmatch(line); set != nil && assigns {
		m.set(strings.Fields(m.expand(set[1], nil)), set[2], set[3], set[4], set[5])
	} else if export := makeExport.FindStringSubmatch(line); export != nil {
		names := strings.TrimSpace(m.expand(export[1], nil))
		m.exportsAll = m.exportsAll || strings.TrimSpace(export[1]) == "" || isComputed(names)
		for _, name := range strings.Fields(names) {
			m.exported[name] = ""
		}
	} else if include := makeInclude.FindStringSubmatch(line); include != nil {
		for _, name := range strings.Fields(substitution.ReplaceAllString(m.expand(include[2], nil), Unknown)) {
			files := m.wildcard(name)
			if files == nil {
				m.missing[name] = include[1] == "" && len(m.conditions) == 0 || isComputed(name)
			}
			for _, file := range files {
				m.include(resolve(m.dir, file))
			}
		}
	} else if unfollowed.MatchString(line) {
		m.cannotFollow(strings.Fields(line)...)
	} else if strings.Contains(head, ":") {
		return m.rule(head, recipe)
	}
	return nil
}

// evaluate reads text that make has put together. What is unknown in it may add to any target.
func (m *makefile) evaluate(text string) {
	if m.evaluations++; m.evaluations > mostCalls || strings.TrimSpace(text) == Unknown {
		m.missing["$(eval)"] = true
	} else if strings.HasPrefix(strings.TrimSpace(text), "$( ") {
		m.runs(text)
	} else {
		m.parse(text)
	}
}

// inheritedValue stands for what a target's variable holds without that target's own assignments.
const inheritedValue = "$(" + Unknown + ")"

func (m *makefile) set(targets []string, modifiers, name, operator, value string) {
	name = strings.TrimSpace(m.expand(name, nil))
	overrides, isGlobal := strings.Contains(modifiers, "override"), len(targets) == 0
	if given, isGiven := m.given[name]; isGiven && overrides {
		m.variables[name], m.given = given, merged(m.given)
		delete(m.given, name)
	} else if m.overridden[name] && !overrides && isGlobal || isListed(name, `SHELL \.SHELLFLAGS`) && namesWindows.MatchString(strings.Join(m.conditions, " ")) && !isPlainShell(value) {
		return
	}
	if strings.Contains(modifiers, "private") {
		m.cannotFollow("private", name)
	}
	isSimple := strings.HasPrefix(operator, ":") || isGlobal && operator == "+" && m.simple[name]
	if isSimple {
		own := m.rules[append(targets, "")[0]].bequeathed
		value = m.expand(value, own)
		m.computed[name] = bounded(m.computed[name] + value)
		value = strings.ReplaceAll(value, "$", "$$")
	} else if operator == "!" {
		m.computed[name] = m.expand("$(shell "+value+")", nil)
	}
	if isGlobal {
		m.simple[name], m.overridden[name] = isSimple, overrides && len(m.conditions) == 0
	}
	if name == ".DEFAULT_GOAL" && value == "" {
		m.first, m.hasFirst = nil, false
	}
	value = m.conditional(value)
	exported := map[string]string{}
	if _, isInherited := m.environment[name]; isInherited || slices.Contains(strings.Fields(modifiers), "export") {
		exported[name] = ""
	}
	for _, target := range targets {
		old, isSet := m.rules[target].bequeathed[name]
		if !isSet && operator == "+" {
			old = inheritedValue
		} else if !isSet {
			old, isSet = m.variables[name]
		}
		m.extend([]string{target}, task{bequeathed: map[string]string{name: m.assigned(name, old, isSet, operator, value)}, env: exported})
	}
	if old, isSet := m.variables[name]; isGlobal {
		m.variables[name] = m.assigned(name, old, isSet, operator, value)
		maps.Copy(m.exported, exported)
	}
}

func (m *makefile) assigned(name, old string, isSet bool, operator, value string) string {
	switch {
	case operator == "+":
		value = old + " " + value
	case operator == "!":
		value = "$(shell " + value + ")"
	case len(m.conditions) > 0 && !extends(value, old):
		if agreed := either(old, value); agreed != Unknown || m.contested[name] {
			value = agreed
		} else {
			value = []string{old, value}[m.choice]
		}
		m.contested[name] = true
	case operator == "?" && isSet && len(m.conditions) == 0:
		value = old
	}
	return bounded(value)
}

func (m *makefile) conditional(text string) string {
	if len(m.conditions) > 0 {
		return perhaps(text)
	}
	return text
}
