// Package tasks reads which commands a project tests itself with, from its task files, scripts and
// CI workflows. It runs nothing. What it cannot follow stays a step, so that callers can refuse it.
package tasks

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Tree is a commit's files. One that cannot be read counts as missing.
type Tree interface {
	// Files are sorted, and must not be changed.
	Files() []string
	Has(name string) bool
	Read(name string) ([]byte, error)
}

// Step is a simple command. The tasks and shell scripts that a command calls are replaced by their steps.
type Step struct {
	// File is where it is written, and Dir where it runs. Both are relative to the repository.
	File, Dir string
	// Words leave out what only starts the program, such as `timeout 5m` or `uv run`.
	Words []string
	// Env names the variables that it is given.
	Env []string
	// SavedTo is the file that gets its output, if any.
	SavedTo string
	// Decides says that the task fails with it. A condition or a filter does not decide.
	Decides bool
	Purpose Purpose
	// Fault says why its file cannot be read. It then stands for all of that.
	Fault string
	// Script is the call of the outermost shell script that it stands in, if any. That has no words if nothing calls the script.
	Script *Step
}

// Unknown stands for text that only running the task would show.
const Unknown = "…"

// longestValue keeps variables that are made of each other from growing without bound.
const longestValue = 8192

func bounded(value string) string {
	if len(value) > longestValue {
		return Unknown
	}
	return value
}

// either is a value that depends on a condition. An empty one would run nothing that the other lacks.
func either(one, other string) string {
	if one, other = strings.TrimSpace(one), strings.TrimSpace(other); one != "" && other != "" && one != other {
		return Unknown
	}
	return perhaps(cmp.Or(one, other))
}

// extends reports whether a value has all the words of an older one, side by side.
func extends(value, old string) bool {
	return strings.TrimSpace(old) == "" || strings.Contains(" "+value+" ", " "+strings.TrimSpace(old)+" ")
}

// perhaps marks the race detector in text that depends on a condition, since the tests may also run without it.
func perhaps(text string) string { return raceOption.ReplaceAllString(text, "-race="+Unknown+"$2") }

var raceOption = regexp.MustCompile(`-race(=true)?(\s|$)`)

// Path is the file that a word names, relative to the repository.
func (s Step) Path(word string) string { return resolve(s.Dir, word) }

// resolve takes the repository for the root of the file system, as $PWD does here.
func resolve(dir, name string) string {
	if path.IsAbs(name) {
		return path.Join(".", name)
	}
	return path.Join(dir, name)
}

// matching finds the files that fit a pattern, and if it has a wildcard the folders too.
func matching(tree Tree, pattern string) (found []string) {
	if tree.Has(pattern) {
		return []string{pattern}
	} else if !strings.ContainsAny(pattern, "*?[") {
		return nil
	}
	fixed, depth := pattern[:strings.IndexAny(pattern, "*?[")], strings.Count(pattern, "/")+1
	for _, file := range tree.Files() {
		if strings.HasPrefix(file, fixed) {
			parts := strings.Split(file, "/")
			if name := path.Join(parts[:min(depth, len(parts))]...); matches(pattern, name) {
				found = append(found, name)
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func matches(pattern, name string) bool {
	fits, _ := path.Match(pattern, name)
	return fits
}

var asSaved = strings.NewReplacer("\ufeff", "", "\r", "")

func text(tree Tree, file string) string {
	content, _ := tree.Read(file)
	return asSaved.Replace(string(content))
}

// Of are the steps of shell text that a step stands for.
func Of(tree Tree, script string, caller Step) []Step {
	w := newWalk(tree)
	at := scope{file: caller.File, dir: caller.Dir, decides: caller.Decides, purpose: caller.Purpose, script: caller.Script, exported: caller.Env}
	w.script(script, at.inner())
	return w.steps
}
