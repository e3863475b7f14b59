package tasks

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

type files map[string]string

func (f files) Files() []string                  { return slices.Sorted(maps.Keys(f)) }
func (f files) Has(name string) bool             { _, has := f[name]; return has }
func (f files) Read(name string) ([]byte, error) { return []byte(f[name]), nil }

// Package runner tests what the steps of each kind of file come to.
func FuzzAnyFileGivesStepsWithWords(f *testing.F) {
	for _, seed := range []string{
		"A = $(foreach a,b c,$(call B,$a))\nifdef C\ntest: a %.o ; $(A)\nendif\n%.o: %.c\n\tcd $(shell pwd) && $(MAKE) -C a A=$(A)\ndefine B\n$(if $1,a)\nendef",
		"a := 'b'\ntest c='d': (e 1)\n  #!/bin/sh\n  {{a}} {{c}}",
		"tasks: {test: {cmds: [a, {task: b}], dir: c}}\njobs: {test: {steps: [{run: a}]}}",
		"[testenv]\ncommands = a {env:B:c} {posargs}",
		"[tool.poe.tasks]\ntest = [['a', {default = ['b']}], {ref = 'c'}]",
		"@task\ndef test(c):\n  c.run('a', f\"{b}\", *c, d=e)",
		"a=(b c); export d; f() { sh -c \"${a[0]:-x}\" <(b) {1..3}; }\ncase $1 in a) . $0 $@ $@ x;; esac\nfor ((;;)); do time -p; done || exit",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		tree := files{"e2e.sh": content, ".gitlab-ci.yml": content}
		for _, tool := range tools {
			tree[strings.Fields(tool.files)[0]] = content
		}
		for _, step := range append(Usual(tree, "."), Named(tree, ".")...) {
			if len(step.Words) == 0 || !tree.Has(step.File) {
				t.Errorf("%+v", step)
			}
		}
	})
}
