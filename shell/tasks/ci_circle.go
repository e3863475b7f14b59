package tasks

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// The keys and steps that are read, or that change nothing of what runs.
const (
	circleJobKeys = `type docker machine macos executor shell parameters steps working_directory parallelism environment branches resource_class ` +
		`retention circleci_ip_ranges description plan_name validation`
	circleRunKeys   = `command name shell environment background working_directory no_output_timeout when max_auto_reruns auto_rerun_delay teardown`
	circleStepKinds = `checkout setup_remote_docker (save|restore)_cache store_(artifacts|test_results) (persist_to|attach)_workspace add_ssh_keys ` +
		`install_signing_bundle when unless with_tool_cache steps`
)

var (
	circleParameter = regexp.MustCompile(`<<[#/^]?[ (]*(not )?(parameters|pipeline|matrix)\..*?>>`)
	// circleHome is where a job usually has the project.
	circleHome = regexp.MustCompile(`^(~|/home/\w+|/root)/[^/]+`)
)

// circle follows the jobs of CircleCI, and what its workflows add to them.
func (w *walk) circle(root table, here *scope) {
	root, _ = rewritten(root, func(text string) string { return circleParameter.ReplaceAllString(text, Unknown) }).(table)
	// It hands over to a config that is generated, or that has a name by which it is not found.
	if root["setup"] == true && len(matching(w.tree, path.Join(path.Dir(here.file), "*config.y*ml"))) < 2 {
		w.add(*here.named("tests"), Unknown, "setup")
	}
	follow := func(workflow, id string, use table) {
		job, isOwn := at(root, "jobs")[id].(table)
		inJob := here.named(workflow).named(id, use["name"])
		w.otherKeys(job, circleJobKeys, inJob)
		if !isOwn && use["type"] == nil && at(root, "job-groups")[id] == nil || use["override-with"] != nil {
			w.add(*inJob, "job", cmp.Or(scalar(use["override-with"]), id))
		}
		name, _ := oneKey(job["executor"], "name")
		executor, _ := at(root, "executors")[name].(table)
		if name == Unknown && strings.Contains(fmt.Sprint(root["executors"]), "environment:") {
			inJob.export(fromFile)
		}
		for _, part := range []table{executor, job} {
			if images := list(part["docker"]); len(images) > 0 {
				primary, _ := images[0].(table)
				inJob.export(texts(primary["environment"]))
			}
			inJob.export(texts(part["environment"]))
		}
		job = deepMerged(executor, job)
		if shell := scalar(job["shell"]); shell != "" && !isPlainShell(shell) && !windowsShell.MatchString(shell) {
			w.add(*inJob, Unknown, shell)
		}
		inJob.dir = path.Join(here.dir, belowCheckout(job))
		inJob.variables["CIRCLE_WORKING_DIRECTORY"], inJob.variables["CIRCLE_JOB"] = path.Join("/", inJob.dir), cmp.Or(scalar(use["name"]), id)
		w.circleSteps(root, slices.Concat(list(use["pre-steps"]), withGiven(job, use), list(use["post-steps"])), inJob)
	}
	for _, id := range keys(at(root, "jobs")) {
		follow("", id, nil)
	}
	for _, all := range []table{at(root, "workflows"), at(root, "job-groups")} {
		for _, name := range keys(all) {
			workflow, _ := all[name].(table)
			for _, use := range list(workflow["jobs"]) {
				id, settings := oneKey(use, "")
				follow(name, id, settings)
			}
		}
	}
}

// belowCheckout is a job's folder within the project, which is checked out into it unless it is told where.
func belowCheckout(job table) string {
	for _, step := range list(job["steps"]) {
		if kind, settings := oneKey(step, ""); kind == "checkout" {
			folder := path.Join("/", scalar(job["working_directory"]))
			below, _ := filepath.Rel(path.Join("/", resolve(folder, strings.Replace(scalar(settings["path"]), "~", "/~", 1))), folder)
			return below
		}
	}
	return "."
}

func (w *walk) circleSteps(root table, steps any, job *scope) {
	for _, step := range list(steps) {
		kind, settings := oneKey(step, "")
		command, isOwn := at(root, "commands")[kind].(table)
		if outer, _ := step.(table); len(outer) > 1 {
			w.add(*job, append([]string{Unknown}, keys(outer)...)...)
		}
		switch orb, _, inOrb := strings.Cut(kind, "/"); {
		case isOwn:
			inner := job.named(kind)
			w.sharedSteps(inner, job, func() { w.circleSteps(root, withGiven(command, settings), inner) }, kind, fmt.Sprint(settings))
		case kind == "run", kind == "deploy":
			here := job.named(settings["name"])
			w.otherKeys(settings, circleRunKeys, here)
			here.export(texts(settings["environment"]))
			here.dir = resolve(here.dir, circleHome.ReplaceAllString(scalar(settings["working_directory"]), "/"))
			w.runStep(scalar(settings["shell"]), scalar(settings["command"]), here, job)
			w.circleSteps(root, settings["teardown"], job)
		case !inOrb && !isListed(kind, circleStepKinds) && at(root, "functions")[kind] == nil:
			w.add(*job, Unknown, kind)
		case inOrb && (NamedForTests(path.Base(kind)) || at(root, "orbs."+orb) != nil):
			w.add(*job.named(kind), "orb", kind)
			fallthrough
		default:
			w.circleSteps(root, givenSteps(nil, settings), job)
		}
	}
}

// withGiven puts the steps that a job or command is given both before and after its own, since either may set variables for the other.
func withGiven(called, arguments table) []any {
	return slices.Concat(givenSteps(called, arguments), list(called["steps"]), givenSteps(called, arguments))
}

// givenSteps are among the arguments, or the defaults of parameters.
func givenSteps(called, arguments table) (steps []any) {
	for _, key := range keys(deepMerged(at(called, "parameters"), arguments)) {
		items, _ := cmp.Or(arguments[key], at(called, "parameters."+key)["default"]).([]any)
		if !isListed(key, "requires context keys paths fingerprints (pre|post)-steps") {
			steps = append(steps, items...)
		}
	}
	return steps
}
