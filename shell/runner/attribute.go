package runner

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"shardgate/artifacts/junit"
)

// owners maps each way in which a report may name a file to that file, or to "" if it fits several.
type owners map[string]string

func newOwners(files []string, cwd string) owners {
	known := owners{}
	for _, file := range files {
		for tail, more := file, true; more; _, tail, more = strings.Cut(tail, "/") {
			for _, name := range []string{tail, strings.ReplaceAll(strings.TrimSuffix(tail, path.Ext(tail)), "/", ".")} {
				if owner, taken := known[name]; taken && owner != file {
					known[name] = ""
				} else {
					known[name] = file
				}
			}
		}
	}
	for _, file := range files {
		known[path.Join(cwd, file)] = file
	}
	return known
}

// of returns the file that a case's file, class and suites agree on, or "".
func (o owners) of(c junit.Case) string {
	// A class is "package.module.Class".
	class := c.Class
	for ; ; class = class[:strings.LastIndex(class, ".")] {
		if _, known := o[class]; known || !strings.Contains(class, ".") {
			break
		}
	}
	found := ""
	for _, name := range append([]string{c.File, class}, c.Suites...) {
		owner := o[path.Clean(name)]
		if owner != "" && found != "" && owner != found {
			return ""
		}
		found = cmp.Or(found, owner)
	}
	return found
}

// attribute gives each case to a file. Of several files, each must get some, and each case exactly one.
func attribute(cases []junit.Case, files []string, cwd string) ([]event, error) {
	known, covered := newOwners(files, cwd), map[string]bool{}
	events := make([]event, len(cases))
	for i, c := range cases {
		file, seconds := files[0], 0.0
		if len(files) > 1 {
			file, seconds = known.of(c), c.Seconds
		}
		if file == "" {
			return nil, fmt.Errorf("the report does not say which file holds the test %q", c.Name)
		}
		covered[file] = true
		events[i] = event{Kind: eventTest, File: file, Name: caseName(c, file), Status: c.Status, Message: c.Message, Retried: c.Retried, Seconds: seconds}
	}
	if index := slices.IndexFunc(files, func(file string) bool { return !covered[file] }); index >= 0 {
		return nil, fmt.Errorf("the report has no test case of %s", files[index])
	}
	return events, nil
}

// caseName leaves out the file's path, which tools shorten by what else is in the batch.
func caseName(c junit.Case, file string) string {
	groups := c.Suites
	// Node gives every case the class "test".
	if c.Class != "" && (c.Class != "test" || len(c.Suites) == 0) {
		groups = []string{c.Class}
	}
	groups = slices.DeleteFunc(slices.Clone(groups), func(group string) bool {
		return group == "" || group == c.Name || path.Base(group) == path.Base(file)
	})
	return strings.Join(append(groups, c.Name), " > ")
}
