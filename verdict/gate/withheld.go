package gate

import (
	"context"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"shardgate/artifacts"
	"shardgate/artifacts/source"
	"shardgate/shell"
)

// withheld returns the judge's test of whether a failure may come from what this machine has and hosts do not get.
// It reads nothing until some failure is about to be forgiven.
func withheld(ctx context.Context, o Options, tree *source.Tree) func(id artifacts.FileID, message string) string {
	remedies := sync.OnceValue(func() map[string]string {
		all := map[string]string{}
		// If git cannot tell, the run has failed on other calls.
		filtered, _ := o.Pool.Repo.Filtered(ctx)
		for _, file := range filtered {
			all[shortName(file)] = file + ", which hosts get without the work of its git filter. Do that work in `setup`"
		}
		for _, name := range shell.Credentials(os.Environ()) {
			all[name] = name + ", which is set here but looks like a credential, so tests do not get it. Name it in the suite's `secrets`"
		}
		return all
	})
	named := map[artifacts.FileID][]string{}
	return func(id artifacts.FileID, message string) string {
		if len(remedies()) == 0 {
			return ""
		}
		if _, isRead := named[id]; !isRead {
			named[id] = namesIn(sourceOf(tree, id.Path), remedies())
		}
		suite := suiteNamed(o.Pool.Suites, id.Suite)
		for _, name := range append(namesIn(message, remedies()), named[id]...) {
			if _, isSet := suite.Env[name]; !isSet && !slices.Contains(suite.Secrets, name) {
				return remedies()[name]
			}
		}
		return ""
	}
}

// shortName is how a test would name a file. One such as config is an ordinary word without its folder.
func shortName(file string) string {
	if path.Ext(file) == "" {
		return path.Join(path.Base(path.Dir(file)), path.Base(file))
	}
	return path.Base(file)
}

var (
	plainName = regexp.MustCompile(`[\w.-]*\w`)
	// setsOwn is a test that gives a variable a value of its own.
	setsOwn = regexp.MustCompile(`(?i)(set|stub|del)env\(\s*["']\w+`)
)

// namesIn finds the keys that stand in a text as a file's name, or as a part of one such as process.env.NAME.
func namesIn(text string, known map[string]string) []string {
	text = setsOwn.ReplaceAllString(text, "")
	words := map[string]bool{}
	for _, word := range plainName.FindAllString(text, -1) {
		for _, part := range append(strings.FieldsFunc(word, func(mark rune) bool { return mark == '.' || mark == '-' }), word) {
			words[part] = true
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(known)), func(name string) bool {
		return !words[name] && (plainName.FindString(name) == name || !strings.Contains(text, name))
	})
}

// sourceOf is a test file's text, or that of a Go package's test files.
func sourceOf(tree *source.Tree, unit string) string {
	if content, err := tree.Read(unit); err == nil {
		return string(content)
	}
	var all strings.Builder
	for _, file := range tree.Files() {
		if strings.HasSuffix(file, "_test.go") && path.Dir(file) == unit {
			content, _ := tree.Read(file)
			all.Write(content)
		}
	}
	return all.String()
}
