package tasks

import (
	"cmp"
	"path"
	"regexp"
	"strings"
)

// justToken is a string, a variable of the environment with its default, a function without arguments, a name or a mark.
var justToken = regexp.MustCompile(`'([^']*)'|"([^"\\]*)"|env(?:_var_or_default)?\( *["'](\w+)["'], *["']([^"']*)["'] *\)|(\w+)\(\)|[\w-]+|\S`)

// value evaluates an expression that only joins text. Any other is Unknown.
func (j *justfile) value(expression string, parameters map[string]string) string {
	var all strings.Builder
	for _, token := range justToken.FindAllStringSubmatch(expression, -1) {
		_, isVariable := j.variables[token[0]]
		parameter, isParameter := parameters[token[0]]
		switch {
		case len(token[0]) > 1 && strings.ContainsAny(token[0][:1], `'"`):
			all.WriteString(token[1] + token[2])
		case token[3] != "":
			all.WriteString(cmp.Or(j.environment[token[3]], token[4]))
		case isListed(token[5], `(justfile|invocation)_dir(ectory)?(_native)?`):
			all.WriteString(path.Dir(j.root()))
		case token[5] == "just_executable":
			all.WriteString("just")
		case token[5] == "justfile":
			all.WriteString(j.root())
		case token[0] == "/":
			all.WriteString("/")
		case isParameter:
			all.WriteString(parameter)
		case isVariable:
			all.WriteString(j.variable(token[0]))
		case !strings.Contains("+()", token[0]):
			return Unknown
		}
	}
	return bounded(all.String())
}

func (j *justfile) variable(name string) string {
	if _, isKnown := j.values[name]; !isKnown {
		// It keeps this value if it is made of itself.
		j.values[name] = Unknown
		j.values[name] = j.value(j.variables[name], nil)
	}
	return j.values[name]
}

func (j *justfile) root() string { return cmp.Or(j.given[rootJustfile], "/"+j.file) }
