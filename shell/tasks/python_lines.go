package tasks

import (
	"regexp"
	"slices"
	"strings"
)

// pythonToken is a string, a comment, a line's end with the next one's indent, a word or a mark.
var pythonToken = regexp.MustCompile(`(?s)[rbfRBF]{0,2}(?:""".*?"""|'''.*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|#[^\n]*|\\\n|\n[ \t]*|\w+|[=!<>]=|\S`)

// pythonLine is a statement, however many lines it takes.
type pythonLine struct {
	indent int
	tokens []string
}

func nesting(token string) int {
	return map[string]int{"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}[token]
}

func pythonLines(source string) []pythonLine {
	lines, depth := []pythonLine{{}}, 0
	for _, token := range pythonToken.FindAllString(source, -1) {
		switch last := &lines[len(lines)-1]; {
		case token[0] == '\n' && depth <= 0:
			lines = append(lines, pythonLine{indent: len(token) - 1})
		case !strings.ContainsAny(token[:1], "\n#\\"):
			last.tokens, depth = append(last.tokens, token), depth+nesting(token)
		}
	}
	return slices.DeleteFunc(lines, func(line pythonLine) bool { return line.tokens == nil })
}

// items are the tokens between the commas of the bracket that tokens begin with.
func items(tokens []string) (all [][]string) {
	depth, start := 0, 1
	for i, token := range tokens {
		if depth += nesting(token); depth == 0 || depth == 1 && token == "," {
			if i > start {
				all = append(all, tokens[start:i])
			}
			if start = i + 1; depth == 0 {
				break
			}
		}
	}
	return all
}

// isOneList tells tokens that are all within one bracket.
func isOneList(tokens []string) bool {
	depth := 0
	return len(tokens) > 1 && slices.IndexFunc(tokens, func(token string) bool { depth += nesting(token); return depth == 0 }) == len(tokens)-1
}

var (
	pythonString = regexp.MustCompile(`(?s)^([rbfRBF]*)(?:"""(.*)"""|'''(.*)'''|"(.*)"|'(.*)')$`)
	pythonField  = regexp.MustCompile(`\{[^{}]*\}`)
	unescaped    = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, "\\\n", "", `\n`, "\n")
)

// pythonText is the value of strings that stand side by side. Any other expression is Unknown.
func pythonText(tokens ...string) (text string) {
	for _, token := range tokens {
		quoted := pythonString.FindStringSubmatch(token)
		if quoted == nil {
			return Unknown
		}
		part := unescaped.Replace(strings.Join(quoted[2:], ""))
		if strings.ContainsAny(quoted[1], "fF") {
			part = pythonField.ReplaceAllString(part, Unknown)
		}
		text += part
	}
	return text
}

// stringsIn are the values of the strings among tokens.
func stringsIn(tokens []string) (all []string) {
	for _, token := range tokens {
		if pythonString.MatchString(token) {
			all = append(all, pythonText(token))
		}
	}
	return all
}
