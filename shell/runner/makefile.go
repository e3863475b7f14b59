package runner

import (
	"regexp"
	"strings"
)

// makefile is what can be read of one without running it. Both branches of a conditional count,
// and functions stay as they are written.
type makefile struct {
	variables map[string]string
	// prerequisites and recipes go by target.
	prerequisites, recipes map[string][]string
}

var (
	makeVariable    = regexp.MustCompile(`^\s*(?:(?:export|override) +)?([\w.-]+)\s*(:*|\?|\+)=\s*(.*)`)
	makeRule        = regexp.MustCompile(`^([^:=]+)::?([^=;]*)(?:;(.*))?$`)
	makeConditional = regexp.MustCompile(`^\s*(ifn?(eq|def)|else|endif)\b|^\s*$`)
	makeInclude     = regexp.MustCompile(`^[-s]?include\s+(.*)`)
	makeReference   = regexp.MustCompile(`\$\$|\$\([\w.-]+\)|\$\{[\w.-]+\}`)
	makeComment     = regexp.MustCompile(`(^|\s)#.*`)
	makeLineEnds    = strings.NewReplacer("\ufeff", "", "\\\r\n", " ", "\\\n", " ", "\r", "")
)

// longestValue keeps variables that are made of each other from growing without bound.
const longestValue = 4096

func (f folder) readMakefile(name string) makefile {
	m := makefile{
		variables:     map[string]string{"MAKE": "make", "CURDIR": ".", "PWD": ".", "SHELL": "sh"},
		prerequisites: map[string][]string{}, recipes: map[string][]string{},
	}
	m.parse(f, name, map[string]bool{})
	return m
}

func (m makefile) parse(f folder, name string, parsed map[string]bool) {
	if parsed[name] {
		return
	}
	parsed[name] = true
	var targets []string
	addToRecipes := func(line string) {
		for _, target := range targets {
			m.recipes[target] = append(m.recipes[target], line)
		}
	}
	for line := range strings.SplitSeq(makeLineEnds.Replace(string(f.read(name))), "\n") {
		if line = makeComment.ReplaceAllString(line, ""); strings.HasPrefix(line, "\t") && targets != nil {
			addToRecipes(line)
			continue
		}
		if makeConditional.MatchString(line) {
			continue
		}
		targets = nil
		if set := makeVariable.FindStringSubmatch(line); set != nil {
			value := m.expand(set[3])
			if set[2] == "+" {
				value = m.variables[set[1]] + " " + value
			}
			m.variables[set[1]] = value[:min(len(value), longestValue)]
		} else if include := makeInclude.FindStringSubmatch(line); include != nil {
			for _, other := range strings.Fields(m.expand(include[1])) {
				m.parse(f, strings.TrimPrefix(other, "./"), parsed)
			}
		} else if rule := makeRule.FindStringSubmatch(m.expand(line)); rule != nil {
			targets = strings.Fields(rule[1])
			for _, target := range targets {
				m.prerequisites[target] = append(m.prerequisites[target], strings.Fields(rule[2])...)
			}
			addToRecipes(rule[3])
		}
	}
}

// expand leaves a variable that is not set yet, since a recipe sees those that are set after it.
func (m makefile) expand(text string) string {
	return makeReference.ReplaceAllStringFunc(text, func(reference string) string {
		if value, isSet := m.variables[strings.Trim(reference, "$(){}")]; isSet {
			return value
		}
		return reference
	})
}

// command is a line of a recipe as the shell gets it.
func (m makefile) command(line string) string {
	line = makeReference.ReplaceAllStringFunc(m.expand(m.expand(line)), func(unset string) string {
		if unset == "$$" {
			return "$"
		}
		return ""
	})
	return strings.TrimLeft(line, "@+- \t")
}
