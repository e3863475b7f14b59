package verdict

import (
	"path"
	"strings"

	"shardgate/artifacts"
)

// findNamesakes pairs the Python files that the cut has newly given one top-level module name, in two
// folders. Pytest refuses them, but only in one process, which a sweep gives them only by chance.
func (s *suite) findNamesakes() (pairs []Pollution) {
	brief := &s.judge.brief
	type claim struct {
		file, root string
		old        bool
	}
	claims, paired := map[string][]claim{}, map[string]bool{}
	for _, f := range s.listed {
		if !strings.HasSuffix(f.Path, ".py") {
			continue
		}
		top := s.topModule(brief.ExistsAtCut, f.Path)
		name, own := path.Base(top), claim{file: f.Path, root: path.Dir(top)}
		own.old = brief.Base != "" && exists(brief.ExistsAtBase, f.FileID) && s.topModule(brief.ExistsAtBase, f.Path) == top
		for _, other := range claims[name] {
			if !paired[name] && other.root != own.root && (!other.old || !own.old) && (brief.Apart == nil || !brief.Apart(other.file, own.file)) {
				pairs, paired[name] = append(pairs, Pollution{FileID: f.FileID, Order: []string{other.file, own.file}}), true
			}
		}
		// A package's files follow each other, and one old and one new stand for them all.
		if earlier := claims[name]; len(earlier) == 0 || earlier[len(earlier)-1].root != own.root || earlier[len(earlier)-1].old && !own.old {
			claims[name] = append(earlier, own)
		}
	}
	return pairs
}

// topModule is the outermost package that holds a file, or else the file.
func (s *suite) topModule(has func(artifacts.FileID) bool, file string) string {
	for folder := path.Dir(file); folder != "." && exists(has, artifacts.FileID{Suite: s.name, Path: folder + "/__init__.py"}); folder = path.Dir(folder) {
		file = folder
	}
	return file
}
