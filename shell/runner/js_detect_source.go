package runner

import (
	"bytes"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"shardgate/artifacts/source"
)

var (
	// choreStep sets up git hooks or applies patches, which no change to the source calls for again.
	choreStep      = regexp.MustCompile(`^\s*((npx|bunx|pnpm|yarn|exec) )*((husky|lefthook|simple-git-hooks|patch-package|is-ci|true|exit)\b|$)`)
	stepEnd        = regexp.MustCompile(`[;&|]+`)
	buildsTree     = regexp.MustCompile(`\b(build|compile|tsc)\b`)
	ignoresScripts = regexp.MustCompile(`(?m)^\s*(ignore-scripts\s*=|ignoreScripts:)\s*true`)
	injectsMembers = regexp.MustCompile(`(?m)^\s*(inject-workspace-packages\s*=|injectWorkspacePackages:)\s*true`)
)

// followSource keeps what an install makes of the project's own source, such as a generated client
// or a copied package, from being tested in place of a later commit's. The root's install scripts
// run again for each commit, and the other folders that the install reads become its inputs.
func (p jsProject) followSource(manager *jsManager) {
	settings := slices.Concat(p.read(".npmrc"), []byte("\n"), p.read("pnpm-workspace.yaml"))
	scriptsRun, injectsAll := !ignoresScripts.Match(settings), injectsMembers.Match(settings)
	members := p.members()
	var read []string
	injected := map[string]bool{}
	for _, user := range append(members, p) {
		for name, version := range user.dependencies() {
			injected[name] = injected[name] || injectsAll || user.DependenciesMeta[name].Injected
			// npm links a folder, where the others copy it.
			if local, found := strings.CutPrefix(version, "file:"); found && (manager.name != "npm" || strings.HasSuffix(local, "gz")) {
				read = append(read, path.Join(user.dir, local))
			}
		}
	}
	for _, member := range members {
		if injected[member.Name] || scriptsRun && len(member.installScripts(manager.name)) > 0 {
			read = append(read, member.dir)
		}
	}
	slices.Sort(read)
	for _, name := range slices.Compact(read) {
		if input := p.relative(name); input == "." {
			manager.deps.Inputs = append(manager.deps.Inputs, "**")
		} else if !strings.HasPrefix(name, "..") {
			manager.deps.Inputs = append(manager.deps.Inputs, source.EscapeMeta(input))
		}
	}
	if scriptsRun {
		p.repeatInstallScripts(manager)
	}
}

// repeatInstallScripts takes a build out of the install where it can. A host that finds one there
// installs anew for each commit, which is right but slow, and needs no second build.
func (p jsProject) repeatInstallScripts(manager *jsManager) {
	// `npm rebuild` runs the scripts of dependencies, but does not prepare one that comes from git.
	separable := strings.HasPrefix(manager.deps.Install, "npm ci") && !bytes.Contains(p.read("package-lock.json"), []byte(`"git+`))
	separate := false
	for _, script := range p.installScripts(manager.name) {
		prepares := strings.HasPrefix(script, "pre")
		separate = separate || prepares && separable
		if separable || !prepares || !buildsTree.MatchString(p.Scripts[script]) {
			manager.repeated = append(manager.repeated, script)
		}
	}
	if separate {
		manager.deps.Install += " --ignore-scripts && npm rebuild"
	}
}

// installScripts names the package's own scripts that an install runs, and that may read its source.
func (p jsProject) installScripts(manager string) []string {
	scripts := []string{"install", "postinstall", "prepare"}
	if manager == "npm" {
		scripts = slices.Insert(scripts, 2, "prepublish")
	}
	return slices.DeleteFunc(scripts, func(script string) bool {
		return !slices.ContainsFunc(stepEnd.Split(p.Scripts[script], -1), func(step string) bool { return !choreStep.MatchString(step) })
	})
}

// dependencies has the version that the package asks for, by name.
func (m manifest) dependencies() map[string]string {
	all := map[string]string{}
	for _, some := range []map[string]string{m.PeerDependencies, m.DevDependencies, m.Dependencies} {
		maps.Copy(all, some)
	}
	return all
}
