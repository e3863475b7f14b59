package tasks

import (
	"regexp"
	"slices"
	"strings"
)

// effects are what make runs outside recipes. A command whose output is only a value is left to the
// recipe that uses it, since make ignores its failure.
type effects struct {
	// loading are the scripts that run for any target.
	loading []string
	// computed has the variables that were expanded as they were set, and lastShell the command that .SHELLSTATUS is about.
	computed  map[string]string
	lastShell string
}

var (
	unfollowed = regexp.MustCompile(`^\s*(override\s+)?(undefine|-?load)\s`)
	// changesReading is an option in MAKEFLAGS that sets a variable, or has make read more.
	changesReading = regexp.MustCompile(`(^|\s)(\w\S*=|-?[a-z]*e[a-z]*(\s|$)|-[EI]|--(eval|environment-overrides|include-dir))`)
	picksText      = regexp.MustCompile(`\$\((findstring|(first|last)?words?|(pat)?subst) `)
	// besideShell is what finds a shell, or changes only how it matches files.
	besideShell = regexp.MustCompile(`\$\( (?:which|command -v) (\w+)[^)]*\)|(?:\S*env )?PATH=\S*|-O \w+`)
)

func commandsIn(expanded string) (commands []string) {
	for _, rest, found := strings.Cut(expanded, "$( "); found; _, rest, found = strings.Cut(rest, "$( ") {
		var command string
		command, rest, _ = splitOutside(rest, ")")
		commands = append(commands, command)
	}
	return commands
}

func (e *effects) note(scripts ...string) {
	for _, script := range scripts {
		if len(e.loading) < mostCalls && !slices.Contains(e.loading, script) {
			e.loading = append(e.loading, script)
		}
	}
}

// runs notes the commands of text that is expanded only for what they do.
func (e *effects) runs(expanded string) {
	for _, command := range commandsIn(expanded) {
		e.note(undeciding(command))
	}
}

// guard notes the commands of the conditions around an $(error), which turns their output into a failure.
func (e *effects) guard(text string, conditions ...string) {
	if stops(text) {
		e.note(commandsIn(strings.Join(conditions, " "))...)
	}
}

func stops(text string) bool {
	return strings.Contains(text, "$(error") || strings.Contains(text, "${error")
}

// keepingCommands is a condition without the functions that would make a command's output Unknown.
func keepingCommands(condition string) string {
	return picksText.ReplaceAllString(condition, "$$(strip ")
}

func (e *effects) cannotFollow(what ...string) { e.note(unread(what...).scripts...) }

func (m *makefile) finishLoading() {
	var all strings.Builder
	for _, file := range keys(m.parsed) {
		all.WriteString(strings.ReplaceAll(text(m.tree, file), "${", "$("))
	}
	for _, name := range keys(m.computed) {
		if _, isExported := m.exported[name]; !isExported && strings.Contains(m.computed[name], "$( ") && !strings.Contains(all.String(), "$("+name) {
			m.runs(m.computed[name])
		}
	}
	if flags := m.expand("$(MAKEFLAGS) $(GNUMAKEFLAGS)", nil); changesReading.MatchString(substitution.ReplaceAllString(flags, "")) {
		m.cannotFollow("MAKEFLAGS", flags)
	}
	if files := m.expand("$(MAKEFILES)", nil); files != "" && slices.Contains(keys(merged(m.exported, m.environment)), "MAKEFILES") {
		m.cannotFollow("MAKEFILES", files)
	}
}
