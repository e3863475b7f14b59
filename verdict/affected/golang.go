package affected

import (
	"cmp"
	"context"
	"go/scanner"
	"go/token"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"

	"shardgate/artifacts/source"
)

// goGraph is the packages of a commit, by folder. It is read from the source, since the controller
// may have no Go. It takes files under any build tag, so it has every edge that a host could have.
type goGraph struct {
	packages map[string]*goPackage
	// modules has the folders that a module path can stand for, by a go.mod or a replace.
	modules map[string][]string
}

type goPackage struct {
	// code is what importers get too, and tests what only its own tests have.
	code, tests goFiles
}

// goFiles is what some Go files depend on.
type goFiles struct {
	imports []string
	// embeds are patterns and reads are prefixes of paths, both relative to the repository.
	embeds, reads []string
	testdata      bool
	// opaque files may depend on anything.
	opaque bool
}

func (c *Change) reachInGo(ctx context.Context) (reach, error) {
	graph := goGraph{packages: map[string]*goPackage{}, modules: map[string][]string{}}
	var sources []string
	exists := map[string]bool{}
	for _, name := range slices.Concat(c.cut.Files(), c.Paths) {
		for at := name; !exists[at]; at = path.Dir(at) {
			exists[at] = true
		}
	}
	for _, name := range c.cut.Files() {
		// A package that the go command passes over, as in testdata, can still be imported by name.
		base, vendored := path.Base(name), strings.Contains("/"+name, "/vendor/")
		if strings.HasSuffix(name, ".go") && !vendored || (base == "go.mod" || base == "go.work") && !ignoredByGo.MatchString(name) {
			sources = append(sources, name)
		}
	}
	var unread error
	err := c.cut.Each(ctx, sources, func(name string, content []byte) {
		if strings.HasSuffix(name, ".go") {
			graph.addSource(name, content, exists)
		} else {
			unread = cmp.Or(unread, graph.addModule(name, content))
		}
	})
	if unread != nil {
		return reach{blind: unread.Error()}, err
	}
	return graph.reach(c.Paths), err
}

var ignoredByGo = regexp.MustCompile(`(^|/)(testdata/|vendor/|[._])`)

func isGoSource(name string) bool {
	return strings.HasSuffix(name, ".go") && !ignoredByGo.MatchString(name)
}

func (g goGraph) addModule(name string, content []byte) error {
	dir := path.Dir(name)
	var replaces []*modfile.Replace
	if path.Base(name) == "go.work" {
		work, err := modfile.ParseWork(name, content, nil)
		if err != nil {
			return err
		}
		replaces = work.Replace
	} else {
		mod, err := modfile.Parse(name, content, nil)
		if err != nil {
			return err
		}
		module := modfile.ModulePath(content)
		g.modules[module], replaces = append(g.modules[module], dir), mod.Replace
	}
	for _, replace := range replaces {
		if modfile.IsDirectoryPath(replace.New.Path) {
			g.modules[replace.Old.Path] = append(g.modules[replace.Old.Path], path.Join(dir, replace.New.Path))
		}
	}
	return nil
}

var embedPattern = regexp.MustCompile("\"(?:[^\"\\\\]|\\\\.)*\"|`[^`]*`|\\S+")

// addSource needs only a file's tokens, which takes a fraction of the time of parsing it.
func (g goGraph) addSource(name string, content []byte, exists map[string]bool) {
	dir, isTest := path.Dir(name), strings.HasSuffix(name, "_test.go")
	if g.packages[dir] == nil {
		g.packages[dir] = &goPackage{}
	}
	files := &g.packages[dir].code
	if isTest {
		files = &g.packages[dir].tests
	}
	var tokens scanner.Scanner
	tokens.Init(token.NewFileSet().AddFile(name, -1, len(content)), content, nil, scanner.ScanComments)
	var section token.Token
	var does habits
	for _, kind, text := tokens.Scan(); kind != token.EOF; _, kind, text = tokens.Scan() {
		switch {
		case kind == token.COMMENT && section == token.ILLEGAL && strings.TrimSpace(text) == "//go:build ignore":
			// A generator is no part of the package, and often runs the go command.
			return
		case kind.IsKeyword():
			section = kind
		case kind == token.COMMENT && strings.HasPrefix(text, "//go:embed"):
			for _, pattern := range embedPattern.FindAllString(text, -1)[1:] {
				files.embeds = append(files.embeds, path.Join(source.EscapeMeta(dir), strings.TrimPrefix(unquote(pattern), "all:")))
			}
		case kind == token.STRING && section == token.IMPORT:
			imported := unquote(text)
			files.imports = append(files.imports, imported)
			does.noteImport(imported)
		case kind == token.IDENT:
			does.noteName(text)
		case kind == token.STRING:
			text = unquote(text)
			does.noteString(text)
			files.testdata = files.testdata || strings.Contains(text, "testdata")
			// Outside tests, strings such as "." are too common to stand for a whole folder.
			if prefix, is := pathIn(text, dir, exists); is && (isTest || prefix != "" && (climbs(text) || prefix != dir)) {
				files.reads = append(files.reads, prefix)
			}
		}
	}
	files.opaque = files.opaque || does.reachAnywhere(isTest) || section == token.ILLEGAL || tokens.ErrorCount > 0
}

func unquote(literal string) string {
	if text, err := strconv.Unquote(literal); err == nil {
		return text
	}
	return literal
}

// pathIn returns the prefix of all the paths that a string in a test may name.
func pathIn(text, dir string, exists map[string]bool) (string, bool) {
	if text == "" || strings.Contains(text, "\n") || path.IsAbs(text) {
		return "", false
	}
	if strings.HasPrefix(text, "*/") || strings.HasPrefix(text, "**/") {
		text = "."
	} else if pattern := strings.IndexAny(text, "%*?["); pattern >= 0 {
		text = text[:pattern]
	}
	full := path.Join(dir, text)
	switch {
	case climbs(text) && path.Base(text) == "..":
		// It may be one step of several, as in filepath.Join("..", "..", name).
		return "", true
	case climbs(text) || text != "" && exists[full]:
		return strings.TrimSuffix(full, "."), true
	}
	return "", false
}

// folders returns where in the repository an imported package may be.
func (g goGraph) folders(imported string) (folders []string) {
	for module := imported; module != "." && module != "/"; module = path.Dir(module) {
		for _, dir := range g.modules[module] {
			folders = append(folders, path.Join(dir, imported[len(module):]))
		}
	}
	return folders
}

func (g goGraph) inModule(name string) bool {
	for _, dirs := range g.modules {
		if slices.ContainsFunc(dirs, func(dir string) bool { return under(name, dir) }) {
			return true
		}
	}
	return false
}

// reach follows changes from the packages that hold them to all that import those.
func (g goGraph) reach(changes []string) reach {
	r := reach{placed: map[string]bool{}, files: map[string]bool{}}
	// altered are the folders whose code may behave differently for an importer.
	var altered []string
	anyTestdata := false
	for _, name := range changes {
		if owner, _, isTestdata := strings.Cut("/"+name, "/testdata/"); isTestdata {
			owner = path.Join(".", owner)
			anyTestdata, r.files[owner], r.placed[name] = true, true, g.packages[owner] != nil
		} else if isGoSource(name) && g.inModule(name) {
			r.placed[name], r.files[path.Dir(name)] = true, true
		}
		if strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			altered = append(altered, path.Dir(name))
		}
	}
	hit := func(files goFiles) bool {
		hit := files.opaque
		for _, name := range changes {
			if slices.ContainsFunc(files.embeds, func(pattern string) bool { return embeds(pattern, name) }) {
				// A go.mod or a C file means more than its bytes, even if it is embedded too.
				hit, r.placed[name] = true, r.placed[name] || !builds.MatchString(name)
			}
			hit = hit || slices.ContainsFunc(files.reads, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		}
		return hit
	}
	importers, testers := map[string][]string{}, map[string][]string{}
	for dir, pkg := range g.packages {
		// A helper that names testdata may read any package's, on behalf of its importers.
		if hit(pkg.code) || pkg.code.testdata && anyTestdata {
			altered = append(altered, dir)
		}
		if hit(pkg.tests) {
			r.files[dir] = true
		}
		g.link(importers, dir, pkg.code)
		g.link(testers, dir, pkg.tests)
	}
	for seen := map[string]bool{}; len(altered) > 0; altered = altered[1:] {
		if dir := altered[0]; !seen[dir] {
			seen[dir], r.files[dir], altered = true, true, append(altered, importers[dir]...)
			for _, tester := range testers[dir] {
				r.files[tester] = true
			}
		}
	}
	return r
}

func (g goGraph) link(users map[string][]string, dir string, files goFiles) {
	for _, imported := range slices.Compact(slices.Sorted(slices.Values(files.imports))) {
		for _, folder := range g.folders(imported) {
			users[folder] = append(users[folder], dir)
		}
	}
}

var builds = regexp.MustCompile(`(^|/)(go\.(mod|sum|work|work\.sum)$|vendor/)|\.(c|cc|cpp|h|hpp|m|s|S|syso)$`)

// embeds reports whether a pattern matches a file, or a folder that holds it.
func embeds(pattern, name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if matches, _ := path.Match(pattern, name); matches {
			return true
		}
	}
	return false
}
