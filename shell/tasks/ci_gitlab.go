package tasks

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

const (
	gitlabKeywords = `default include stages variables workflow image services cache before_script after_script \$schema \..*`
	// gitlabJobKeys are read, or change nothing of what runs.
	gitlabJobKeys = `(before_|after_)?script variables secrets id_tokens parallel rules extends trigger stage inputs image services cache artifacts identity ` +
		`only except needs dependencies tags allow_failure timeout when start_in manual_confirmation environment release coverage retry interruptible ` +
		`resource_group publish pages inherit hooks`
)

var gitlabInput = regexp.MustCompile(`\$\[\[.*?\]\]`)

// gitlab follows a pipeline of GitLab CI, with the project's files that it includes.
func (w *walk) gitlab(root table, here *scope) {
	root = w.withIncludes(root, here)
	reported := gitlabReported(root)
	for _, id := range keys(root) {
		job, isJob := root[id].(table)
		if isListed(id, gitlabKeywords) || id == "spec" && job["script"] == nil && job["extends"] == nil {
			continue
		}
		job, lost := w.extended(root, job, nil)
		if isComputed(scalar(job["stage"])) {
			delete(job, "stage")
		}
		defaults := inheritedBy(job, "default", deepMerged(table{"before_script": root["before_script"], "after_script": root["after_script"]}, at(root, "default")))
		around := *here
		// A job without a stage is in the one for tests, unless another's template says otherwise.
		if job["stage"] == nil && lost == nil && !checksStyle(id) {
			around.purpose = ForTests
		}
		inJob := around.named(id, job["stage"])
		inJob.purpose = inJob.purpose.Calling(id)
		inJob.variables["CI_PROJECT_DIR"] = path.Join("/", here.dir)
		if inJob.variables["CI_JOB_NAME"] = id; job["parallel"] != nil {
			inJob.variables["CI_JOB_NAME"] = Unknown
		}
		for _, part := range []any{table{"variables": inheritedBy(job, "variables", at(root, "variables"))}, defaults, root["workflow"], job} {
			inJob.export(w.gitlabVariables(root, part))
		}
		// What a parent pipeline or an earlier job hands down replaces a job's own.
		inJob.export(merged(here.environment(), reported))
		w.otherKeys(job, gitlabJobKeys, inJob)
		w.otherKeys(at(root, "default"), gitlabJobKeys, inJob)
		for _, template := range lost {
			w.add(*inJob, "extends", template)
		}
		// A script or a pipeline from elsewhere stays a step. The stage is not enough for a script, since scans such as sast are in it too.
		children := list(at(job, "trigger")["include"])
		if !isJob || job["script"] == nil && children == nil && lost == nil && (NamedForTests(id) || job["trigger"] != nil) ||
			slices.ContainsFunc(children, func(child any) bool { name, _ := oneKey(child, "local"); return name == "" }) {
			w.add(*inJob, "job", id)
		}
		if children != nil && w.enters(*inJob, "trigger", fmt.Sprint(children)) {
			w.gitlab(table{"include": children}, inJob.inner())
		}
		// The last of them has a shell of its own.
		for _, together := range [][]string{{"before_script", "script"}, {"after_script"}} {
			shell := inJob.inner()
			for _, key := range together {
				for _, line := range scalars(w.gitlabItems(root, cmp.Or(job[key], defaults[key]), deepestInclude)) {
					w.runStep("", gitlabInput.ReplaceAllString(line, Unknown), shell, shell)
				}
			}
		}
	}
}

// inheritedBy is what a job takes of the pipeline's defaults or variables: all, none, or those that it lists.
func inheritedBy(job table, kind string, all table) table {
	choice, taken := at(job, "inherit")[kind], maps.Clone(all)
	maps.DeleteFunc(taken, func(key string, _ any) bool {
		return choice != nil && choice != true && !slices.Contains(scalars(choice), key)
	})
	return taken
}

// withIncludes leaves a step for another's file only if that is named for tests.
func (w *walk) withIncludes(root table, here *scope) table {
	all := table{}
	for _, include := range list(root["include"]) {
		name := scalar(include)
		settings, is := include.(table)
		if is {
			if name = scalar(settings["local"]); name == "" {
				name = "://" + strings.Join(scalars([]any{settings["file"], settings["remote"], settings["template"], settings["component"]}), " ")
			}
		}
		files := matching(w.tree, path.Join(here.dir, name))
		if strings.Contains(name, "**") {
			pattern := strings.NewReplacer(`\*\*`, `.*`, `\*`, `[^/]*`).Replace(regexp.QuoteMeta(path.Join(here.dir, name)))
			fits := regexp.MustCompile("^" + strings.ToValidUTF8(pattern, ".") + "$")
			files = slices.DeleteFunc(slices.Clone(w.tree.Files()), func(file string) bool { return !fits.MatchString(file) })
		}
		if len(files) == 0 && (NamedForTests(name) || !strings.Contains(name, "://") || strings.Contains(fmt.Sprint(include), "CI_PROJECT_PATH")) {
			named := *here
			named.purpose = ForTests
			w.add(named, "include", strings.TrimSpace(strings.TrimPrefix(name, "://")))
		}
		for _, file := range files {
			inner := here.named("tests")
			// A file counts each time that it is included, so only the limits apply.
			if inner.file, w.bytes = file, w.bytes+len(text(w.tree, file)); w.enters(*inner, "include", fmt.Sprint(len(w.seen))) {
				part := w.withIncludes(w.table(inner), inner)
				maps.DeleteFunc(part, func(key string, _ any) bool { return isListed(key, "include stages") })
				if settings["rules"] != nil && !reflect.DeepEqual(deepMerged(all, part), deepMerged(part, all)) {
					// Which of the two counts depends on the run.
					w.add(*inner, Unknown, "rules")
				}
				all = deepMerged(all, part)
			}
		}
	}
	return deepMerged(all, root)
}

// extended lays a job over its templates. lost are those that the project's files lack.
func (w *walk) extended(root, job table, chain []string) (all table, lost []string) {
	for _, name := range scalars(job["extends"]) {
		template, exists := root[name].(table)
		if !exists || slices.Contains(chain, name) || len(chain) > 2*deepestInclude || w.spendsTooMuch() {
			lost = append(lost, name)
			continue
		}
		template, more := w.extended(root, template, append(slices.Clip(chain), name))
		all, lost = deepMerged(all, template), append(lost, more...)
	}
	return deepMerged(all, job), slices.Compact(slices.Sorted(slices.Values(lost)))
}

// gitlabVariables are a part's own, its secrets, and those that its rules or its matrix may set.
func (w *walk) gitlabVariables(root table, value any) map[string]string {
	part, _ := value.(table)
	all := texts(part["variables"])
	for name, value := range at(part, "variables") {
		if described, is := value.(table); is {
			value = described["value"]
		}
		if all[name] = scalar(value); isComputed(all[name]) {
			all[name] = Unknown
		}
	}
	chosen := merged(texts(at(part, "parallel")["matrix"]), texts(part["secrets"]), texts(part["id_tokens"]))
	for _, rule := range w.gitlabItems(root, part["rules"], deepestInclude) {
		settings, _ := rule.(table)
		maps.Copy(chosen, texts(settings["variables"]))
	}
	for name := range chosen {
		all[name] = Unknown
	}
	return all
}

// gitlabReported are the variables that jobs hand on in dotenv reports. Every job is taken to get them.
func gitlabReported(root table) map[string]string {
	all := map[string]string{}
	for _, job := range root {
		if job, _ := job.(table); at(job, "artifacts.reports")["dotenv"] != nil {
			names := echoedName.FindAllStringSubmatch(fmt.Sprint(job), -1)
			if names == nil {
				return fromFile
			}
			for _, name := range names {
				all[name[1]] = Unknown
			}
		}
	}
	return all
}

// gitlabItems flattens a script or a list of rules. A !reference that leads nowhere is Unknown.
func (w *walk) gitlabItems(root table, value any, depth int) (all []any) {
	items, isList := value.([]any)
	if isList && w.spendsTooMuch() {
		return []any{Unknown}
	} else if !isList || depth == 0 {
		return list(value)
	}
	if names := scalars(items); len(names) > 1 && names[0] == referenceTag {
		found := any(root)
		for _, name := range names[1:] {
			outer, _ := found.(table)
			outer, _ = w.extended(root, outer, nil)
			found = outer[name]
		}
		return w.gitlabItems(root, cmp.Or(found, any(Unknown)), depth-1)
	}
	for _, item := range items {
		all = append(all, w.gitlabItems(root, item, depth-1)...)
	}
	return all
}

// spendsTooMuch counts a template or a list as some bytes, since a few lines can refer to each other in millions of ways.
func (w *walk) spendsTooMuch() bool {
	w.bytes += 64
	return w.bytes > mostBytes
}
