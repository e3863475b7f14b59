package tasks

import (
	"encoding/json"
	"path"
	"regexp"
	"strings"
)

var runsScript = regexp.MustCompile(`^(?:(?:npm|pnpm|yarn|bun) run|pnpm|yarn) ([\w:.-]+)(?: --if-present)?(?: --)?( .*)?$`)

// packageScript follows a call such as `npm run e2e`. The test script stays a step, since detection reads it.
func (w *walk) packageScript(words []string, at *scope) bool {
	call := runsScript.FindStringSubmatch(strings.Join(words, " "))
	if call == nil || call[1] == "test" {
		return false
	}
	var manifest struct{ Scripts map[string]string }
	name, file := call[1], path.Join(at.dir, "package.json")
	if json.Unmarshal([]byte(text(w.tree, file)), &manifest) != nil || manifest.Scripts[name] == "" {
		return false
	}
	if caller := at.step(words); !checksStyle(name) && w.enters(*at, words...) {
		if at.script == nil {
			at.script = &caller
		}
		// Before tests, a build may be needed, and its name says more than its commands.
		if buildScript.MatchString(name) && !testWord.MatchString(name) {
			w.add(*at, "npm", "run", "build")
			return true
		}
		w.script(strings.Join([]string{manifest.Scripts["pre"+name], manifest.Scripts[name] + call[2], manifest.Scripts["post"+name]}, "\n"), at)
	}
	return true
}

var buildScript = regexp.MustCompile(`^(build|compile|bundle)\b`)
