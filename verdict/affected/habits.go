package affected

import (
	"path"
	"slices"
	"strings"
)

// habits are the signs in one file that it uses files of the repository which it does not name.
type habits struct {
	tests, execs, loadsPackages bool
	// locates is asking where it runs or lies, and takesParent going up from a path.
	locates, takesParent       bool
	namesGo, namesRoot, climbs bool
}

func (h *habits) noteImport(path string) {
	h.tests, h.execs = h.tests || path == "testing", h.execs || path == "os/exec"
	h.loadsPackages = h.loadsPackages || slices.Contains([]string{"golang.org/x/tools/go/packages", "go/build", "go/importer"}, path)
}

func (h *habits) noteName(name string) {
	h.locates = h.locates || name == "Getwd" || name == "Caller" || name == "Abs"
	h.takesParent = h.takesParent || name == "Dir"
}

func (h *habits) noteString(text string) {
	h.namesGo = h.namesGo || text == "go" || strings.HasPrefix(text, "go ")
	h.namesRoot = h.namesRoot || text == "go.mod" || text == ".git" || text == "--show-toplevel"
	h.climbs = h.climbs || climbs(text)
}

// reachAnywhere is stricter with tests and their helpers, which know that they run in the repository.
// A helper's relative paths start at whichever package uses it.
func (h *habits) reachAnywhere(isTest bool) bool {
	if (isTest || h.tests) && (h.execs || h.locates && h.takesParent || !isTest && h.climbs) {
		return true
	}
	return h.loadsPackages || h.execs && (h.namesGo || h.namesRoot) || h.locates && (h.namesRoot || h.climbs)
}

func climbs(text string) bool {
	return strings.Contains(text, "..") && strings.HasPrefix(path.Clean(text)+"/", "../")
}
