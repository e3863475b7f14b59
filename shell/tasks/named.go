package tasks

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// scriptsFolder is where a project keeps the scripts that people and CI start.
	scriptsFolder = regexp.MustCompile(`^((scripts?|hack|\.?ci|bin|tools|\.github/scripts)/|(tests?|e2e|integration)/run)?[^/]*$`)
	workflow      = regexp.MustCompile(`^(\.(github|gitea|forgejo)/(workflows/[^/]+|actions/.+/action)|\.gitlab-ci|\.circleci/config)\.ya?ml$`)
	// servesTests names what is done for tests, or with their results.
	servesTests = regexp.MustCompile(`(?i)(^|[^a-z])(install|set.?up|prepare|upload|report|publish|download|generate|gen|update|helpers?|lib|common|env|` +
		`dependencies|deps|build|compile|results?|summary|start|stop|strip|clean(up)?)($|[^a-z])`)
	windowsShell = regexp.MustCompile(`^(pwsh|powershell|cmd|windows)`)
	alsoTests    = regexp.MustCompile(`(?i)(and|&|\+)[ _-]*(run[ _-])?test|tests?[ _-]*(and|&|\+|with)`)
)

func namedForTests(name string) bool {
	return testWord.MatchString(name) && (!servesTests.MatchString(name) || alsoTests.MatchString(name))
}

// Named are the steps of the shell scripts and the steps of CI that are named for tests, such as e2e.sh.
func Named(tree Tree, dir string) []Step {
	w := newWalk(tree)
	for _, file := range tree.Files() {
		name, inside := strings.CutPrefix(file, dir+"/")
		here := scope{file: file, dir: dir, decides: true}
		switch extension := path.Ext(name); {
		case !inside && dir != ".":
		case (extension == "" || extension == ".sh" || extension == ".bash") && scriptsFolder.MatchString(name) && namedForTests(name) && isShell(tree, file):
			w.file(file, nil, 0, here.inner())
		case strings.HasPrefix(name, ".") && workflow.MatchString(name):
			// A workflow that cannot be read runs nothing.
			root, _ := readYAML(tree, file)
			w.workflow(root, "", here)
		}
	}
	return w.steps
}

// workflow takes the commands in a part of one. A step without a name goes by its job's.
func (w *walk) workflow(part any, name string, here scope) {
	switch part := part.(type) {
	case []any:
		for _, item := range part {
			w.workflow(item, name, here)
		}
	case table:
		if shell, is := part["shell"].(string); is && windowsShell.MatchString(shell) || windowsShell.MatchString(fmt.Sprint(part["runs-on"])) {
			return
		}
		if own, isNamed := part["name"].(string); isNamed && part["steps"] == nil {
			name = own
		}
		for _, folder := range []any{at(part, "defaults.run")["working-directory"], part["working-directory"]} {
			if folder, is := folder.(string); is && !template.MatchString(folder) {
				here.dir = path.Clean(folder)
			}
		}
		for _, key := range []string{"env", "variables", "environment"} {
			here.exported = slices.Concat(here.exported, slices.Sorted(maps.Keys(at(part, key))))
		}
		for _, key := range slices.Sorted(maps.Keys(part)) {
			_, isTable := part[key].(table)
			switch {
			case key == "with" || key == "env" || key == "strategy" || key == "defaults":
			case key == "steps" || key == "run" && isTable:
				w.workflow(part[key], name, here)
			case key != "run" && key != "script" && key != "command":
				w.workflow(part[key], key, here)
			default:
				for _, script := range tableTask(part[key]).scripts {
					if namedForTests(name) || name == "" {
						w.script(filled(script, nil), here.inner())
					}
				}
			}
		}
	}
}
