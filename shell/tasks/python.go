package tasks

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	pythonTask     = regexp.MustCompile(`(?m)^@(nox\w*\.|invoke\.)?(session|task)\b`)
	pythonFunction = regexp.MustCompile(`(?m)^(?:async )?def (\w+)\(`)
	// pythonRun is a call that starts a command, with its arguments.
	pythonRun = regexp.MustCompile(`\.(run|run_always|run_install|check_call|check_output|call|system|Popen|notify|chdir|cd)\(` +
		`((?:"[^"]*"|'[^']*'|\([^()]*\)|[^()"'])*)(\))?`)
	pythonArgument = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\([^()]*\)|\{[^{}]*\}|[^,\[\]\s]| +[^,\[\]\s"'])+`)
	pythonString   = regexp.MustCompile(`^f?(?:"([^"]*)"|'([^']*)')$`)
	pythonName     = regexp.MustCompile(`\w+`)
	pythonComment  = regexp.MustCompile(`(?m)(^|\s)# .*`)
)

// readPython reads the sessions of nox and the tasks of Invoke. A function needs each other one that it names.
func readPython(tree Tree, file, _ string) book {
	source := pythonComment.ReplaceAllString(text(tree, file), "")
	if !pythonTask.MatchString(source) {
		return book{}
	}
	bodies := map[string]string{}
	headings := pythonFunction.FindAllStringSubmatch(source, -1)
	for i, body := range pythonFunction.Split(source, -1)[1:] {
		bodies[headings[i][1]] = body
	}
	tasks := map[string]task{}
	for name, body := range bodies {
		var t task
		for _, other := range slices.Sorted(maps.Keys(bodies)) {
			if strings.Contains(body, " "+other+"(") {
				t.needs = append(t.needs, other)
			}
		}
		var lines []string
		for _, call := range pythonRun.FindAllStringSubmatch(body, -1) {
			switch command := pythonCommand(call[2]); {
			case call[3] == "":
				lines = append(lines, Unknown)
			case call[1] == "notify":
				t.needs = append(t.needs, pythonName.FindString(command))
			case call[1] == "chdir" || call[1] == "cd":
				lines = append(lines, "cd "+command)
			default:
				lines = append(lines, command)
			}
		}
		t.scripts = []string{strings.Join(lines, "\n")}
		tasks[name] = t
	}
	return bookOf(tasks, present(tasks)...)
}

// pythonCommand is shell text for a call's arguments. A single one is that already.
func pythonCommand(arguments string) string {
	var words []any
	for _, argument := range pythonArgument.FindAllString(arguments, -1) {
		argument = strings.TrimSpace(argument)
		if quoted := pythonString.FindStringSubmatch(argument); quoted != nil {
			words = append(words, toxReference.ReplaceAllString(quoted[1]+quoted[2], Unknown))
		} else if argument == "sys.executable" {
			words = append(words, "python")
		} else if !strings.HasSuffix(argument, ".posargs") && !variable.MatchString(argument) {
			words = append(words, Unknown)
		}
	}
	if len(words) == 1 {
		return words[0].(string)
	}
	return commandOf(words)
}
