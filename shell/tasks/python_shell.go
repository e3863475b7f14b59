package tasks

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"shardgate/shell"
)

const (
	pythonRuns = `run run_always run_install check_call check_output call system Popen sudo`
	// pythonStarts run a program or a module, with arguments that are not read.
	pythonStarts = `install_and_run_script main popen get(status)?output (exec|spawn)[lv]p?e? create_subprocess_\w+ run_(path|module)`
)

// pythonVariable finds, among tokens with a space between them, a name that is put into an environment.
var pythonVariable = regexp.MustCompile(`["']([A-Z][A-Z\d_]+)["'] (?::|\] = )|setdefault \( ["']([A-Z][A-Z\d_]+)|[(,] ([A-Z][A-Z\d_]+) = `)

func shellName(function string) string { return "python_" + function }

// asShell turns a function and those that it names into a shell's, with only their commands, folders and variables, and calls it.
func (f *pythonFile) asShell(function string) string {
	var program strings.Builder
	for _, line := range f.functions[""] {
		program.WriteString(exportsIn(line.tokens))
	}
	reached := []string{function}
	for i := 0; i < len(reached) && function != ""; i++ {
		lines := f.functions[reached[i]]
		program.WriteString(shellName(reached[i]) + "() {\ntrue\n" + f.body(lines) + "}\n")
		for _, line := range lines {
			for _, token := range line.tokens {
				if f.functions[token] != nil && !slices.Contains(reached, token) {
					reached = append(reached, token)
				}
			}
		}
	}
	return program.String() + shellName(function)
}

func (f *pythonFile) body(lines []pythonLine) string {
	var body strings.Builder
	runner := ""
	if parameters := items(lines[0].tokens[max(0, slices.Index(lines[0].tokens, "(")):]); parameters != nil {
		runner = parameters[0][0]
	}
	// blocks has the indent of each open `with`, whose folder ends with it.
	var blocks []int
	for _, line := range append(slices.Concat([]pythonLine{{tokens: afterHeading(lines[0].tokens)}}, lines[1:]), pythonLine{tokens: []string{""}}) {
		for ; len(blocks) > 0 && line.indent <= blocks[len(blocks)-1]; blocks = blocks[:len(blocks)-1] {
			body.WriteString(")\n")
		}
		if line.tokens[0] == "with" {
			blocks = append(blocks, line.indent)
			body.WriteString("( true\n")
		}
		body.WriteString(f.commands(line.tokens, runner))
	}
	return body.String()
}

// afterHeading is what follows a def on its own line.
func afterHeading(tokens []string) []string {
	depth := 0
	for i, token := range tokens {
		if depth += nesting(token); depth == 0 && token == ":" {
			return tokens[i:]
		}
	}
	return tokens[:1]
}

func exportsIn(tokens []string) (exports string) {
	for _, set := range pythonVariable.FindAllStringSubmatch(strings.Join(tokens, " "), -1) {
		exports += "export " + strings.Join(set[1:], "") + "=" + Unknown + "\n"
	}
	return exports
}

// commands are those of a line's calls. A function of another file that is handed the runner may run anything.
func (f *pythonFile) commands(tokens []string, runner string) (commands string) {
	exports, isRun := exportsIn(tokens), false
	if tokens[0] == "assert" && !strings.HasSuffix(strings.Join(tokens, " "), " is not None") {
		commands = "test " + Unknown + "\n"
	}
	for i := 1; i < len(tokens); i++ {
		if tokens[i] != "(" {
			continue
		}
		name, arguments := tokens[i-1], items(tokens[i:])
		isMethod := i > 1 && tokens[i-2] == "."
		switch first := slices.Concat(arguments[:min(1, len(arguments))]...); {
		case !isMethod && f.functions[name] != nil:
			commands += shellName(name) + "\n"
		case isListed(name, pythonRuns):
			commands, isRun = commands+"(\n"+exports+pythonCommand(arguments)+"\n)\n", true
		case name == "notify":
			posargs := "$POSARGS"
			if len(arguments) > 1 && !isListed(strings.Join(arguments[1], ""), `(posargs=)?\w+\.posargs`) {
				posargs = Unknown
			}
			commands += "nox -s " + shell.Quote(pythonText(first...)) + " -- " + posargs + "\n"
		case name == "chdir" || name == "cd":
			commands += "cd " + shell.Quote(pythonText(first...)) + "\n"
		case name == "prefix" || isListed(name, pythonStarts):
			commands += unread(name, pythonText(first...)).scripts[0] + "\n"
		case isListed(name, `\w+`) && slices.ContainsFunc(arguments, func(argument []string) bool {
			return argument[len(argument)-1] == runner && (len(argument) == 1 || argument[len(argument)-2] == "=")
		}):
			commands += unread(name).scripts[0] + "\n"
		}
	}
	if isRun {
		return commands
	}
	return exports + commands
}

// pythonCommand is shell text for a call's arguments. A single string is that already.
func pythonCommand(arguments [][]string) (command string) {
	var plain [][]string
	for _, argument := range arguments {
		switch isKeyword := len(argument) > 2 && argument[1] == "="; {
		case !isKeyword:
			plain = append(plain, argument)
		case argument[0] == "command" || argument[0] == "args":
			plain = append(plain, argument[2:])
		case argument[0] == "cwd":
			command = "cd " + shell.Quote(pythonText(argument[2:]...)) + "\n"
		}
	}
	switch {
	case len(plain) == 0:
		return Unknown
	case len(plain) == 1 && plain[0][0] == "[" && plain[0][len(plain[0])-1] == "]" && !slices.Contains(plain[0], "+"):
		plain = items(plain[0])
	case len(plain) == 1:
		return command + "sh -c " + shell.Quote(pythonText(plain[0]...))
	}
	return command + cmp.Or(pythonWords(plain), Unknown)
}

func pythonWords(arguments [][]string) string {
	var all []string
	for _, argument := range arguments {
		switch text, or := strings.Join(argument, ""), slices.Index(argument, "or"); {
		case text == "sys.executable":
			all = append(all, "python")
		case isListed(text, `\*\w+\.posargs`):
			all = append(all, "$POSARGS")
		case isListed(text, `\*\(\w+\.posargsor[\[(].*`):
			all = append(all, "${POSARGS:-"+pythonWords(items(argument[or+1:]))+"}")
		default:
			all = append(all, shell.Quote(pythonText(argument...)))
		}
	}
	return strings.Join(all, " ")
}
