package tasks

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// The keys that are read, or that change nothing of what runs.
const (
	githubJobKeys = `name needs if strategy runs-on (cancel-)?timeout-minutes continue-on-error container services env environment permissions ` +
		`concurrency outputs defaults steps snapshot cache-mode uses with secrets`
	githubStepKeys = `name id if timeout-minutes continue-on-error env run shell working-directory uses with background wait(-all)? cancel parallel`
)

var (
	// chosenText is how GitHub's expressions say "if". Another || outside of brackets would be a further choice.
	chosenText = regexp.MustCompile(`^(?:[^{}|()]|\((?:[^()]|\([^()]*\))*\))*&& *'([^']*)' *\|\| *''$`)
)

// github follows GitHub Actions.
type github struct {
	*walk
	// root is the project's folder, and checkout where below the workspace the job has put it.
	root, checkout string
	// context has the values of the matrix and the inputs, as expressions name them.
	context map[string]string
	// defaults are the shell and the folder of steps that name none.
	defaults  table
	onWindows bool
}

// file takes a workflow or an action.
func (g github) file(root table, here *scope) {
	inputs := map[string]string{}
	for _, declared := range []table{at(root, "inputs"), at(root, "true.workflow_call.inputs")} {
		for name := range declared {
			key, manual := "inputs."+name, at(root, "true.workflow_dispatch.inputs."+name)
			if inputs[key] = scalar(at(declared, name)["default"]); manual["options"] != nil || manual != nil && scalar(manual["default"]) != inputs[key] {
				inputs[key] = Unknown
			}
		}
	}
	g.context = merged(inputs, g.context)
	if runs := at(root, "runs"); runs != nil {
		here.variables["GITHUB_ACTION_PATH"], g.context["github.action_path"] = path.Dir("/"+here.file), path.Dir("/"+here.file)
		g.otherKeys(runs, "using steps", here)
		g.steps(runs["steps"], here)
		return
	}
	here = here.named(cmp.Or(scalar(root["name"]), path.Base(here.file)))
	here.export(g.texts(root["env"], here))
	for _, id := range keys(at(root, "jobs")) {
		job, _ := at(root, "jobs")[id].(table)
		for _, row := range matrixRows(at(job, "strategy")["matrix"], fmt.Sprint(job["runs-on"])) {
			inRow := g
			inRow.context, inRow.defaults = merged(g.context, row), table{}
			maps.Copy(inRow.defaults, at(root, "defaults.run"))
			maps.Copy(inRow.defaults, at(job, "defaults.run"))
			here.variables["GITHUB_JOB"] = id
			inRow.job(job, here.named(id, inRow.name(job, here)))
		}
	}
}

// matrixRows has every combination, or if those are too many each value at least once. A key that an added row lacks has the first row's value.
func matrixRows(value any, runsOn string) []map[string]string {
	matrix, _ := value.(table)
	rows, isKnown := []map[string]string{{}}, true
	for _, key := range keys(matrix) {
		_, isList := matrix[key].([]any)
		if isKnown = isKnown && isList; isList && key != "include" && key != "exclude" {
			// Steps on Windows are passed over, and the values beside it must not be.
			elsewhere := slices.DeleteFunc(slices.Clone(list(matrix[key])), func(item any) bool {
				return strings.Contains(runsOn, "matrix."+key) && namesWindows.MatchString(fmt.Sprint(item))
			})
			rows = withValues(rows, "matrix."+key, elsewhere, mostRounds-len(list(matrix["include"])))
		}
	}
	optional := map[string]string{}
	for _, added := range list(matrix["include"]) {
		rows = append(rows, flattened("matrix", added))
		for name := range rows[len(rows)-1] {
			optional[name] = ""
		}
	}
	if len(rows) > mostRounds || !isKnown {
		return []map[string]string{nil}
	}
	first := merged(rows[0])
	if len(first) == 0 && len(rows) > 1 {
		rows = rows[1:]
	}
	for i := range rows {
		rows[i] = merged(optional, first, rows[i])
	}
	return rows
}

func withValues(rows []map[string]string, name string, values []any, most int) (all []map[string]string) {
	count := len(rows) * len(values)
	row := func(i int) int { return i / len(values) }
	if count > most {
		count, row = max(len(rows), len(values)), func(i int) int { return i % len(rows) }
	} else if count == 0 {
		return rows
	}
	for i := range count {
		all = append(all, merged(rows[row(i)], flattened(name, values[i%len(values)])))
	}
	return all
}

func flattened(name string, value any) map[string]string {
	all := map[string]string{name: scalar(value)}
	inner, _ := value.(table)
	for key, item := range inner {
		maps.Copy(all, flattened(name+"."+key, item))
	}
	return all
}

func (g github) job(job table, here *scope) {
	// Its steps are in PowerShell, unless they say otherwise.
	if namesWindows.MatchString(g.text(job["runs-on"], here)) && g.defaults["shell"] == nil {
		g.defaults["shell"] = "pwsh"
	}
	host := g.text(fmt.Sprint(job["runs-on"]), here)
	g.onWindows = namesWindows.MatchString(host) || host == Unknown && namesWindows.MatchString(fmt.Sprint(job["strategy"]))
	g.otherKeys(job, githubJobKeys, here)
	here.export(g.texts(at(job, "container")["env"], here))
	if slices.ContainsFunc(strings.Fields(g.text(at(job, "container")["options"], here)), func(word string) bool { return isListed(word, `(-e|--env).*`) }) {
		here.export(fromFile)
	}
	here.export(g.texts(job["env"], here))
	g.uses(job, here, here)
	g.steps(job["steps"], here)
}

// name has its expressions filled in only if it then speaks of tests. A value such as "debug" does not say that other work is done.
func (g github) name(part table, here *scope) string {
	if name := g.text(part["name"], here); NamedForTests(name) {
		return name
	}
	return scalar(part["name"])
}

func (g github) steps(all any, job *scope) {
	for _, step := range list(all) {
		step, _ := step.(table)
		g.steps(step["parallel"], job)
		if with := at(step, "with"); strings.HasPrefix(scalar(step["uses"]), "actions/checkout") && with["repository"] == nil {
			g.checkout = g.text(with["path"], job)
		}
		here := job.named(g.name(step, job))
		g.otherKeys(step, githubStepKeys, here)
		here.export(g.texts(step["env"], here))
		g.uses(step, here, job)
		settings := table{}
		maps.Copy(settings, g.defaults)
		maps.Copy(settings, step)
		folder := strings.TrimPrefix(path.Join("/", g.text(settings["working-directory"], here)), path.Join("/", g.checkout))
		here.dir, here.variables["GITHUB_WORKSPACE"] = path.Join(g.root, folder), path.Join("/", g.root)
		shell := g.text(settings["shell"], here)
		// Steps on Windows are passed over, but pwsh runs elsewhere too.
		if step["run"] != nil && strings.HasPrefix(shell, "pwsh") && !g.onWindows && !namesWindows.MatchString(scalar(step["if"])) {
			g.add(*here, Unknown, shell)
		}
		g.runStep(shell, g.text(step["run"], here), here, job)
	}
}

// uses follows an action or a workflow of the project. Another's is a step if the name of what uses it says that it runs tests.
func (g github) uses(user table, here, job *scope) {
	used, with := scalar(user["uses"]), at(user, "with")
	local := path.Join(g.root, strings.TrimPrefix(strings.TrimPrefix(used, "./"+path.Clean(g.checkout)+"/"), "$"))
	inner := source{tree: g.tree}.included(local, path.Join(local, "action.yml"), path.Join(local, "action.yaml"))
	if !isListed(used, `[.$]/.*`) || inner.file == "" {
		// Those that retry a command, or run it on another system, take it as an input.
		if command := with["run"]; command != nil || with["command"] != nil && strings.Contains(used, "retry") {
			g.runStep("", g.text(cmp.Or(command, with["command"]), here), here.inner(), job)
		} else if strings.HasPrefix(used, "docker://") || with["entrypoint"] != nil {
			g.add(*here, strings.Fields(fmt.Sprintln("docker run", used, g.text(with["entrypoint"], here), g.text(with["args"], here)))...)
		} else if used != "" && (NamedForTests(g.name(user, here)) || here == job) {
			g.add(*here, "uses", used)
		}
		return
	}
	inputs := map[string]string{}
	for name, value := range g.texts(user["with"], here) {
		// GitHub takes the names of inputs in lower case, and act as they are written.
		inputs["inputs."+strings.ToLower(name)] = Unknown
		inputs["inputs."+name] = value
	}
	within := here.inner()
	within.file = inner.file
	g.context, g.defaults = inputs, nil
	g.onWindows = g.onWindows || namesWindows.MatchString(scalar(user["if"]))
	g.sharedSteps(within, job, func() { g.file(g.table(within), within) }, "uses", used, fmt.Sprint(inputs))
}

func (g github) text(value any, here *scope) string {
	return filled(strings.ReplaceAll(scalar(value), "${{", "{{"), func(expression string) string {
		if chosen := chosenText.FindStringSubmatch(expression); chosen != nil {
			return perhaps(chosen[1])
		} else if name, is := strings.CutPrefix(expression, "env."); is {
			return known(here.variables)(name)
		} else if expression == "github.workspace" {
			return path.Join("/", g.root)
		}
		return known(g.context)(expression)
	})
}

func (g github) texts(value any, here *scope) map[string]string {
	return texts(rewritten(value, func(text string) string { return g.text(text, here) }))
}
