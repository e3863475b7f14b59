package tasks

import (
	"regexp"
	"slices"
	"strings"

	"shardgate/shell"
)

// justPiece is a string, a command, a comment, a name or a mark. A string that is never closed takes the rest.
var justPiece = regexp.MustCompile(`(?s)\x60{3}.*?\x60{3}|'''.*?'''|""".*?"""|\x60[^\x60]*\x60|'[^']*'|"(?:\\.|[^"\\])*"|["'\x60].*|#[^\n]*|[\w-]+\(?|.`)

// plainShellCall does what backticks do.
var plainShellCall = regexp.MustCompile(`\bshell\( *(?:'([^'\x60]*)'|"([^"\x60\\]*)") *\)`)

// cutJustLine takes a recipe's line as it is. Any other loses its comments, and goes on while a bracket or a string is open.
func cutJustLine(text string) (line, rest string) {
	if text[0] == ' ' || text[0] == '\t' {
		line, rest, _ = strings.Cut(text, "\n")
		return line, rest
	}
	var kept strings.Builder
	for depth := 0; text != "" && (text[0] != '\n' || depth > 0); {
		piece := justPiece.FindString(text)
		switch text = text[len(piece):]; {
		case piece == "\n", piece[0] == '#':
			piece = " "
		case strings.Contains("([{", piece[len(piece)-1:]):
			depth++
		case strings.Contains(")]}", piece):
			depth--
		}
		kept.WriteString(piece)
	}
	return kept.String(), strings.TrimPrefix(text, "\n")
}

// loading are the commands that just runs for any recipe.
func (j *justfile) loading() []string {
	computed := slices.Concat(j.eager, j.exported)
	if !j.isOn("lazy") || j.isOn("export") {
		computed = keys(j.variables)
	}
	scripts := j.commandsIn(computed)
	for _, line := range j.lost {
		scripts = append(scripts, unread(line).scripts...)
	}
	return append(scripts, j.ofModules...)
}

// commandsIn are those that computing some expressions would run. Each of them can fail the run.
func (j *justfile) commandsIn(pending []string) (scripts []string) {
	enter, seen := "cd "+shell.Quote("/"+resolve(j.dir, j.value(j.settings["working-directory"], nil)))+"\n", map[string]bool{}
	for i := 0; i < len(pending); i++ {
		for _, piece := range justPiece.FindAllString(plainShellCall.ReplaceAllString(pending[i], "`$1$2`"), -1) {
			if expression, isVariable := j.variables[piece]; isVariable && !seen[piece] {
				seen[piece] = true
				pending = append(pending, expression)
			} else if piece[0] == '`' {
				scripts = append(scripts, enter+strings.Trim(piece, "`"))
			} else if piece == "shell(" || piece == "assert(" {
				scripts = append(scripts, unread(pending[i]).scripts...)
			}
		}
	}
	return scripts
}
