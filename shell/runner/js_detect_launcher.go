package runner

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"shardgate/shell"
)

var (
	launcher = regexp.MustCompile(`^(?:(?:npx|pnpm|yarn) )?(run-[sp]|npm-run-all2?|concurrently|conc) |^pnpm (?:run )?(?:--(?:stream|sequential|color) )*['"]?/`)
	// launcherValue is an option that takes one. So are those of concurrentlysValue, unlike their namesakes of npm-run-all.
	launcherValue      = regexp.MustCompile(`^--(names|prefix(-colors)?|success|max-p\w+|kill-signal|restart-tries|hide|npm-path)$`)
	concurrentlysValue = regexp.MustCompile(`^-[ncspm]$`)
)

// launched spells out what a tool that starts several scripts would start, one after another.
func launched(scripts map[string]string, words []string) string {
	tool := launcher.FindStringSubmatch(strings.Join(words, " "))[1]
	takesCommands := strings.HasPrefix(tool, "conc")
	words = withoutFinder(words)
	var steps []string
	for i, word := range words {
		isValue := i > 0 && (launcherValue.MatchString(words[i-1]) || takesCommands && concurrentlysValue.MatchString(words[i-1]))
		if i == 0 && (tool != "" || word == "run") || isValue || word[0] == '-' {
			continue
		}
		word = strings.Trim(word, `'"`)
		name, arguments, _ := strings.Cut(word, " ")
		pattern := "^" + strings.NewReplacer(`\*\*`, ".*", `\*`, "[^:]*").Replace(regexp.QuoteMeta(name)) + "$"
		if tool == "" && strings.HasPrefix(name, "/") {
			pattern = strings.Trim(name, "/")
		} else if takesCommands {
			_, short, isShort := strings.Cut(name, ":")
			if !isShort {
				steps = append(steps, "( "+word+" )")
				continue
			}
			pattern = "^" + strings.ReplaceAll(regexp.QuoteMeta(short), `\*`, ".*") + "$"
		}
		matcher, err := regexp.Compile(pattern)
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(scripts)), func(script string) bool {
			return err != nil || script == "" || script == "test" || !matcher.MatchString(script)
		})
		if len(names) == 0 {
			// The tool may read the pattern otherwise, so it stays as a call that nothing answers.
			names = []string{shell.Quote(name)}
		}
		for _, script := range names {
			steps = append(steps, strings.TrimSpace("npm run "+script+" "+arguments))
		}
	}
	return inTurn(steps...)
}
