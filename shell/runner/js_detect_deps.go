package runner

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"sigs.k8s.io/yaml"

	"shardgate/shell"
)

// jsManager is a project's package manager.
type jsManager struct {
	name string
	deps shell.Deps
	// exec starts a package's program, where there is no node_modules/.bin to find it in.
	exec      string
	workspace bool
	// repeated names the scripts of the install that must run again for each commit.
	repeated []string
}

// jsInstalls are in order of precedence, since a stray package-lock.json is the commonest leftover.
var jsInstalls = []struct {
	name, install   string
	locks, settings []string
}{
	{"pnpm", "pnpm install --frozen-lockfile", []string{"pnpm-lock.yaml"}, []string{"pnpm-workspace.yaml", ".pnpmfile.cjs"}},
	{"bun", "bun install --frozen-lockfile", []string{"bun.lock", "bun.lockb"}, []string{"bunfig.toml"}},
	{"yarn", "yarn install --frozen-lockfile", []string{"yarn.lock"}, []string{".yarnrc", ".yarnrc.yml"}},
	{"npm", "npm ci --no-audit --no-fund", []string{"package-lock.json", "npm-shrinkwrap.json"}, nil},
}

var otherLinker = regexp.MustCompile(`(?m)^nodeLinker:\s*["']?(node-modules|pnpm)`)

func (p jsProject) manager() jsManager {
	manager := jsManager{name: "npm", workspace: len(p.memberPatterns()) > 0}
	var inputs []string
	declared, _, _ := strings.Cut(p.PackageManager, "@")
	for _, known := range jsInstalls {
		if p.has(known.locks...) && (inputs == nil || known.name == declared) {
			manager.name, manager.deps.Install = known.name, known.install
			inputs = slices.Concat(known.locks, known.settings)
		}
	}
	if inputs == nil {
		if len(p.Dependencies)+len(p.DevDependencies) == 0 && !manager.workspace {
			return manager
		}
		manager.deps.Install = "npm install --no-audit --no-fund --no-package-lock"
		if declared == "pnpm" || p.has("pnpm-workspace.yaml") {
			manager.name, manager.deps.Install = "pnpm", "pnpm install --no-lockfile"
		} else if declared == "bun" || strings.HasPrefix(p.Scripts["test"], "bun ") {
			manager.name, manager.deps.Install = "bun", "bun install --no-save"
		}
	}
	manager.deps.Inputs = append(slices.DeleteFunc(append(inputs, ".npmrc"), func(name string) bool { return !p.has(name) }), "package.json")
	manager.deps.Paths = []string{"node_modules"}
	if manager.workspace {
		manager.deps.Inputs[len(manager.deps.Inputs)-1], manager.deps.Paths[0] = "**/package.json", "**/node_modules"
	}
	for _, folder := range []string{"patches", ".yarn/patches"} {
		if slices.ContainsFunc(p.files, func(file string) bool { return strings.HasPrefix(file, path.Join(p.dir, folder)+"/") }) {
			manager.deps.Inputs = append(manager.deps.Inputs, folder+"/**")
		}
	}
	if manager.name == "yarn" && strings.Contains(string(p.read("yarn.lock")), "__metadata:") {
		manager.deps.Install = "yarn install --immutable"
		manager.deps.Paths = append(manager.deps.Paths, ".yarn/install-state.gz")
		if !otherLinker.Match(p.read(".yarnrc.yml")) {
			manager.exec = "yarn"
			manager.deps.Paths = []string{".pnp.cjs", ".pnp.loader.mjs", ".yarn/cache", ".yarn/unplugged", ".yarn/install-state.gz"}
		}
	}
	p.followSource(&manager)
	return manager
}

func (p jsProject) hasLockfile() bool {
	for _, known := range jsInstalls {
		if p.has(known.locks...) {
			return true
		}
	}
	return false
}

// memberPatterns are the workspace's folders: a list, bare or under "packages", in either of two files.
func (p jsProject) memberPatterns() []string {
	var bare []string
	if json.Unmarshal(p.Workspaces, &bare) == nil {
		return bare
	}
	text := p.read("pnpm-workspace.yaml")
	if text == nil {
		text = p.Workspaces
	}
	var nested struct {
		Packages []string `json:"packages"`
	}
	if yaml.Unmarshal(text, &nested) != nil {
		return nil
	}
	return nested.Packages
}

func isMember(patterns []string, folder string) bool {
	member := false
	for _, pattern := range patterns {
		pattern, excludes := strings.CutPrefix(pattern, "!")
		if doublestar.MatchUnvalidated(path.Clean(pattern), folder) {
			member = !excludes
		}
	}
	return member
}
