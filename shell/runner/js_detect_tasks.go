package runner

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"shardgate/shell"
)

// taskTable is what the settings of Turborepo or Nx say of each task.
type taskTable map[string]struct {
	DependsOn []any
	Executor  string
}

func readTasks(content []byte) taskTable {
	var settings struct{ Tasks, Pipeline, TargetDefaults, Targets taskTable }
	// Standardize writes into what it is given, which is the tree's own copy.
	if text, err := hujson.Standardize(slices.Clone(withoutMark(content))); err == nil {
		_ = json.Unmarshal(text, &settings)
	}
	for _, table := range []taskTable{settings.Tasks, settings.Pipeline, settings.TargetDefaults} {
		if table != nil {
			return table
		}
	}
	return settings.Targets
}

// task is a script of a package.
type task struct {
	owner jsProject
	name  string
}

// taskGraph orders the tasks of a workspace as the tool that its root calls would.
type taskGraph struct {
	root jsProject
	// shared is the root's table, and ownFile the name of a member's.
	shared  taskTable
	ownFile string
	// rootBuilds says that the root's build script precedes all tests, and so has built every dependency.
	rootBuilds bool
	seen       map[[2]string]bool
	order      []task
}

func newTaskGraph(root jsProject, call jsCall) *taskGraph {
	g := &taskGraph{root: root, seen: map[[2]string]bool{}}
	for tool, ownFile := range map[string]string{"turbo": "turbo.json", "nx": "project.json"} {
		if slices.Contains(call.words, tool) {
			g.shared, g.ownFile = readTasks(root.read(tool+".json")), ownFile
		}
	}
	g.rootBuilds = root.Scripts["build"] != "" && (len(call.builds) == 0 || slices.Contains(call.builds, "build"))
	return g
}

// add puts a task in the order, after all that it depends on.
func (g *taskGraph) add(t task) {
	if g.seen[[2]string{t.owner.dir, t.name}] {
		return
	}
	g.seen[[2]string{t.owner.dir, t.name}] = true
	if g.ownFile != "" {
		own := readTasks(t.owner.read(g.ownFile))
		for _, entry := range slices.Concat(g.shared[t.name].DependsOn, g.shared[t.owner.Name+"#"+t.name].DependsOn, own[t.name].DependsOn) {
			for _, first := range g.meantBy(t.owner, entry) {
				g.add(first)
			}
		}
	}
	if t.owner.Scripts[t.name] != "" {
		g.order = append(g.order, t)
	}
}

// meantBy reads an entry of a member's dependsOn.
func (g *taskGraph) meantBy(member jsProject, entry any) (tasks []task) {
	name, _ := entry.(string)
	name, upstream := strings.CutPrefix(name, "^")
	var owners []any
	if owner, script, found := strings.Cut(name, "#"); found {
		owners, name = []any{owner}, script
	}
	if fields, isObject := entry.(map[string]any); isObject {
		name, _ = fields["target"].(string)
		upstream = fields["dependencies"] == true || fields["projects"] == "dependencies"
		if owners, _ = fields["projects"].([]any); !upstream && owners == nil && fields["projects"] != nil && fields["projects"] != "self" {
			owners = []any{fields["projects"]}
		}
	}
	switch {
	case upstream && name == "build" && g.rootBuilds:
		return nil
	case slices.Contains(owners, "//"):
		return []task{{g.root, name}}
	case !upstream && owners == nil:
		return []task{{member, name}}
	}
	for _, other := range g.root.members() {
		if upstream && member.needs(other.Name) || slices.Contains(owners, any(other.Name)) || slices.Contains(owners, "*") {
			tasks = append(tasks, task{other, name})
		}
	}
	return tasks
}

// stepIn is the command that runs the task from a member's folder.
func (t task) stepIn(member jsProject, exports []string, variables string) string {
	up := strings.Repeat("../", strings.Count(member.dir, "/")+1)
	folder := "."
	if t.owner.dir != member.dir {
		folder = path.Join(up, t.owner.dir)
	}
	return "( " + inFolder(folder, jsCall{exports: exports, command: variables + "npm run " + shell.Quote(t.name)}.line()) + " )"
}

var (
	nxTargets = regexp.MustCompile(`\bnx .*?(?:-t|--targets?)[ =]((?:[\w:,][\w:,-]* ?)+)`)
	// adaptedExecutor starts a runner that is detected by its config.
	adaptedExecutor = regexp.MustCompile(`jest|vite`)
)

// hasUnscriptedTarget reports whether a step asks Nx for what is no script. Nx also takes targets from
// project.json, and from plugins that leave no sign at all.
func (p jsProject) hasUnscriptedTarget(step jsCall, packages []jsProject) bool {
	match := nxTargets.FindStringSubmatch(strings.Join(step.words, " "))
	if match == nil {
		return false
	}
	return slices.ContainsFunc(strings.Fields(strings.ReplaceAll(match[1], ",", " ")), func(target string) bool {
		if checkTarget.MatchString(target) {
			return false
		}
		scripted := map[string]bool{}
		for _, inner := range packages {
			if inner.dir != p.dir && inner.Scripts[target] != "" {
				scripted[inner.dir] = true
			}
		}
		return len(scripted) == 0 && target != "test" || slices.ContainsFunc(p.files, func(file string) bool {
			if path.Base(file) != "project.json" || !isBelow(file, p.dir) || scripted[path.Dir(file)] {
				return false
			}
			settings, found := readTasks(p.read(p.relative(file)))[target]
			return found && (len(scripted) > 0 || !adaptedExecutor.MatchString(settings.Executor))
		})
	})
}
