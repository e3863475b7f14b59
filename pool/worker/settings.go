package worker

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"shardgate/artifacts/source"
	"shardgate/shell"
	"shardgate/shell/runner"
)

// treeSettings returns the name of a tree's state, and the variables by which the host's scripts make it.
func treeSettings(project string, hostPath []string, suite Suite, manifest *source.Manifest, files *source.Tree) (key string, settings []string) {
	inputs := manifest.Name
	if len(suite.Deps.Inputs) > 0 && len(suite.Deps.Paths) > 0 {
		inputs = files.Digest(suite.Dir, suite.Deps.Inputs)
	}
	deps := shell.Digest(suite.Dir, suite.Deps, suite.Env, inputs, pinnedVersions(files, suite.Dir), hostPath)
	key = shell.Digest(suite.Groundwork(), manifest.Name, deps)
	var patterns []string
	for _, pattern := range suite.Deps.Paths {
		patterns = append(patterns, path.Join("/", strings.NewReplacer("[", `\[`, "*", `\*`, "?", `\?`).Replace(suite.Dir), pattern))
	}
	if patterns != nil {
		// Installers leave these beside the source, and they hold none of it.
		patterns = append(patterns, "*.egg-info/", "**/.husky/_/")
	}
	for name, value := range map[string]string{
		"PROJECT": project, "MANIFEST": manifest.Name, "OBJECT_FORMAT": manifest.ObjectFormat(), "KEY": key,
		"SUITE": suite.Groundwork()[:8], "DIR": suite.Dir, "ENV": suite.exports, "TELLTALES": suite.telltales, "VARIABLES": suite.variables(),
		"DEPS": deps, "DEPS_PATHS": strings.Join(patterns, "\n"), "INSTALL": suite.Deps.Install, "SETUP": suite.Setup,
		"SLOT_SETUP": suite.SlotSetup, "SLOT_TEARDOWN": suite.SlotTeardown, "SETUP_TIMEOUT": seconds(suite.SetupTimeout),
		"LOG_END": strconv.Itoa(runner.MaxLogEnd), "REPORTS": strconv.Itoa(runner.MaxReports),
	} {
		settings = append(settings, "SG_"+name+"="+value)
	}
	return key, settings
}

var expansion = regexp.MustCompile(`\$\{?(\w+)`)

// variables are the names that the suite's env, install and setup expand.
func (s Suite) variables() string {
	var names []string
	for _, text := range append(slices.Sorted(maps.Values(s.Env)), s.Deps.Install, s.Setup) {
		for _, match := range expansion.FindAllStringSubmatch(text, -1) {
			names = append(names, match[1])
		}
	}
	return strings.Join(names, " ")
}

// pinnedVersions names the files by which version managers choose a toolchain in dir. They decide an
// install as its lockfile does.
func pinnedVersions(files *source.Tree, dir string) string {
	var found []string
	for inside := true; inside; dir, inside = path.Dir(dir), dir != path.Dir(dir) {
		for _, name := range []string{
			".tool-versions", "mise.toml", ".mise.toml", ".nvmrc", ".node-version", ".python-version", ".ruby-version",
			".go-version", ".java-version", "rust-toolchain", "rust-toolchain.toml", ".bun-version", ".php-version", ".sdkmanrc",
			"global.json", ".config/mise.toml", ".config/mise/config.toml", ".mise/config.toml", "mise/config.toml", "mise.lock",
		} {
			if file := path.Join(dir, name); files.Has(file) {
				found = append(found, source.EscapeMeta(file))
			}
		}
	}
	return files.Digest(".", found)
}

// flag is a truth value as the host's scripts take it.
func flag(set bool) string {
	if set {
		return "1"
	}
	return ""
}

func seconds(d time.Duration) string { return strconv.Itoa(int((d + time.Second - 1) / time.Second)) }
