package tasks

import (
	"path"
	"regexp"
	"strings"
)

var (
	// scriptsFolder is where a project keeps the scripts that people and CI start.
	scriptsFolder = regexp.MustCompile(`^((scripts?|hack|\.?ci|bin|tools|\.github/scripts|(\.config/)?\.?mise.tasks|tests?|e2e|integration)/([^/]+/)?)?[^/]*$`)
	// inTestFolder takes more than its folder to be a script of tests, since most such files are helpers or data.
	inTestFolder   = regexp.MustCompile(`^tests?/`)
	foundByRunner  = regexp.MustCompile(`^test_.*\.py$|^tests?\.py$|[._](test|spec)\.\w+$`)
	namedAsProgram = regexp.MustCompile(`(^|/)(run([_-]?tests?)?|e2e|smoke)\.\w+$`)
	holdsOthers    = regexp.MustCompile(`(?i)(^|/)_?(examples?|samples?|templates?|vendor|node_modules|third.?party|externals?|deps)/`)
	holdsData      = regexp.MustCompile(`(?i)(fixtures?|data|stubs?|mocks?|libexec|support)/`)
)

func namesTestScript(name string) bool {
	if !scriptsFolder.MatchString(name) {
		return path.Ext(name) == ".sh" && NamedForTests(path.Base(name)) && !holdsData.MatchString(name) && !holdsOthers.MatchString(name)
	} else if !isListed(path.Ext(name), ` \.(sh|bash|py|[cm]?js|ts|rb|pl)`) {
		return false
	}
	own := inTestFolder.ReplaceAllString(name, "")
	return !holdsData.MatchString(name) && (NamedForTests(own) || own != name && strings.HasPrefix(path.Base(own), "run"))
}

// isProgram tells a script from a module, and from a file that a runner finds by its name.
func isProgram(name, content string) bool {
	return !foundByRunner.MatchString(path.Base(name)) && (strings.HasPrefix(content, "#!") || strings.Contains(content, "__main__") || namedAsProgram.MatchString(name))
}

// Named are the steps of the scripts that are named for tests, such as e2e.sh, and those of CI.
func Named(tree Tree, dir string) []Step {
	w := newWalk(tree)
	for _, file := range tree.Files() {
		name, inside := strings.CutPrefix(file, dir+"/")
		if !inside && dir != "." {
			continue
		}
		here := scope{file: file, dir: dir, decides: true}
		switch isNamed := namesTestScript(name); {
		case isNamed && isShell(tree, file):
			w.file(file, nil, 0, here.inner())
		case isNamed && isProgram(name, text(tree, file)):
			here.script = &Step{File: file, Dir: dir}
			w.add(here, "./"+name)
		case strings.HasPrefix(name, "."):
			w.pipeline(name, here)
		}
	}
	return w.steps
}
