package tasks

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

const gitlabKeywords = `default include stages variables workflow spec image services cache before_script after_script \..*`

var gitlabInput = regexp.MustCompile(`\$\[\[.*?\]\]`)

// gitlab follows a pipeline of GitLab CI, with the project's files that it includes.
func (w *walk) gitlab(root table, here *scope) {
	root = w.withIncludes(root, here)
	for _, id := range keys(root) {
		job, isJob := root[id].(table)
		if !isJob || isListed(id, gitlabKeywords) {
			continue
		}
		job, lost := extended(root, job, nil)
		around := *here
		// A job without a stage is in the one for tests, unless another's template says otherwise.
		if job["stage"] == nil && lost == nil && !checksStyle(id) {
			around.purpose = ForTests
		}
		inJob := around.named(id, job["stage"])
		inJob.purpose = inJob.purpose.calling(id)
		inJob.variables["CI_PROJECT_DIR"] = path.Join("/", here.dir)
		for _, part := range []any{root, root["workflow"], job} {
			inJob.export(gitlabVariables(part))
		}
		for _, template := range lost {
			w.add(*inJob, "extends", template)
		}
		if trigger, is := job["trigger"].(table); is && w.enters(*here, "trigger", fmt.Sprint(trigger)) {
			w.gitlab(table{"include": trigger["include"]}, here.inner())
		}
		// The last of them has a shell of its own.
		for _, together := range [][]string{{"before_script", "script"}, {"after_script"}} {
			shell := inJob.inner()
			for _, key := range together {
				lines := deepMerged(deepMerged(table{key: root[key]}, table{key: at(root, "default")[key]}), job)[key]
				for _, line := range gitlabLines(root, lines, deepestInclude) {
					w.runStep("", gitlabInput.ReplaceAllString(line, Unknown), shell, shell)
				}
			}
		}
	}
}

// withIncludes leaves a step for another's file only if that is named for tests.
func (w *walk) withIncludes(root table, here *scope) table {
	all := table{}
	for _, include := range list(root["include"]) {
		name := scalar(include)
		if settings, is := include.(table); is {
			if name = scalar(settings["local"]); name == "" {
				name = "://" + strings.Join(scalars([]any{settings["file"], settings["remote"], settings["template"], settings["component"]}), " ")
			}
		}
		files := matching(w.tree, path.Join(here.dir, strings.ReplaceAll(name, "**", "*")))
		if files == nil && (NamedForTests(name) || !strings.Contains(name, "://")) {
			named := *here
			named.purpose = ForTests
			w.add(named, "include", strings.TrimSpace(strings.TrimPrefix(name, "://")))
		}
		for _, file := range files {
			inner := here.inner()
			if inner.file = file; w.enters(*inner, "include") {
				all = deepMerged(all, w.withIncludes(w.table(inner), inner))
			}
		}
	}
	return deepMerged(all, root)
}

// extended lays a job over its templates. lost are those that the project's files lack.
func extended(root, job table, chain []string) (all table, lost []string) {
	for _, name := range scalars(job["extends"]) {
		template, exists := root[name].(table)
		if !exists || slices.Contains(chain, name) || len(chain) > 2*deepestInclude {
			lost = append(lost, name)
			continue
		}
		template, more := extended(root, template, append(slices.Clip(chain), name))
		all, lost = deepMerged(all, template), append(lost, more...)
	}
	return deepMerged(all, job), lost
}

// deepMerged joins tables at every level. Any other value replaces the one below it.
func deepMerged(below, above table) table {
	all := table{}
	maps.Copy(all, below)
	for key, value := range above {
		lower, _ := all[key].(table)
		if upper, isTable := value.(table); isTable {
			all[key] = deepMerged(lower, upper)
		} else if value != nil {
			all[key] = value
		}
	}
	return all
}

// gitlabVariables are a part's own, and those that its rules or its matrix may set.
func gitlabVariables(value any) map[string]string {
	part, _ := value.(table)
	all := map[string]string{}
	for name, value := range at(part, "variables") {
		if described, is := value.(table); is {
			value = described["value"]
		}
		if all[name] = scalar(value); isComputed(all[name]) {
			all[name] = Unknown
		}
	}
	chosen := texts(at(part, "parallel")["matrix"])
	for _, rule := range list(part["rules"]) {
		maps.Copy(chosen, gitlabVariables(rule))
	}
	for name := range chosen {
		all[name] = Unknown
	}
	return all
}

// gitlabLines flattens a script.
func gitlabLines(root table, script any, depth int) (lines []string) {
	items, isList := script.([]any)
	if !isList || depth == 0 {
		return scalars(script)
	}
	if names := scalars(items); len(names) == 2 && names[0] == referenceTag {
		return gitlabLines(root, root[names[1]], depth-1)
	} else if len(names) > 2 && names[0] == referenceTag {
		referred, exists := root[names[1]].(table)
		if !exists {
			return unread(names...).scripts
		}
		return gitlabLines(root, at(referred, strings.Join(names[2:len(names)-1], "."))[names[len(names)-1]], depth-1)
	}
	for _, item := range items {
		lines = append(lines, gitlabLines(root, item, depth-1)...)
	}
	return lines
}
