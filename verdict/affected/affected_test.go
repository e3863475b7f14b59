package affected_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shardgate/pool"
	"shardgate/shell"
	"shardgate/verdict/affected"
	"shardgate/verdict/internal/fixture"
)

// reached makes a change on top of the release, and returns the files that are not safe from it.
func reached(t *testing.T, p *fixture.Project, suite shell.Suite, rules []pool.Rule, all string, edit func()) string {
	t.Helper()
	p.Git("reset", "-q", "--hard", "v1.0.0")
	edit()
	change, err := affected.Between(t.Context(), p.Repo(), "v1.0.0", p.Commit())
	fixture.Must(t, err)
	change.Related = func(_ string, changed []string) ([]string, error) {
		if slices.Contains(changed, "unused.js") {
			return nil, nil
		}
		return []string{"a.test.js"}, nil
	}
	files := strings.Fields(all)
	safe, err := change.Unaffected(t.Context(), []shell.Suite{suite}, rules, map[string][]string{suite.Name: files})
	fixture.Must(t, err)
	for _, id := range safe.Files {
		files = slices.DeleteFunc(files, func(file string) bool { return file == id.Path })
	}
	return strings.Join(files, " ")
}

func TestGo(t *testing.T) {
	p := fixture.New(t)
	p.Write("linked/data.go", "package linked")
	fixture.Must(t, os.Symlink("linked", filepath.Join(p.Dir(), "link")))
	p.Release(
		"go.mod", "module example.com/m\r\n",
		"leaf/leaf.go", "\uFEFFpackage leaf\nimport _ \"embed\"\n//go:embed \"two words.txt\" all:static\nvar s string",
		"leaf/gone.go", "package leaf",
		"leaf/leaf_test.go", "package leaf",
		"mid/mid_darwin.go", "package mid\nimport (\n\t\"fmt\"\n\tx `example.com/m/leaf`\n)\nvar s = \"example.com/m/alone\"",
		"top/top.go", `package top; import "example.com/m/mid"`,
		"tester/x_test.go", `package tester_test; import "example.com/m/leaf"`,
		"far/far.go", `package far; import "example.com/m/tester"`,
		"alone/alone.go", "package alone",
		"alone/gen.go", "//go:build ignore\n\npackage main; import `os/exec`; var c = exec.Command(`go`)",
		"reader/r_test.go", `package reader; var golden = "../alone/testdata/%s.txt"`,
		"e2e/e_test.go", `package e2e; import "os/exec"; var build = exec.Command("go", "build")`,
		"other/go.mod", "module other\nreplace example.com/fork => ../alone",
		"other/o.go", `package other; import "example.com/fork"`,
	)
	const all = "alone e2e far leaf mid other reader tester top"
	suite := shell.Suite{Name: "go", Runner: "go", Dir: "."}
	for changed, want := range map[string]string{
		"top/top.go":              "e2e top",
		"leaf/leaf.go":            "e2e leaf mid tester top",
		"leaf/leaf_test.go":       "e2e leaf",
		"leaf/two words.txt":      "e2e leaf mid tester top",
		"leaf/static/css/new.css": "e2e leaf mid tester top",
		"leaf/testdata/x/y.go":    "e2e leaf",
		"alone/alone.go":          "alone e2e other",
		"alone/testdata/a.txt":    "alone e2e reader",
		"testdata/shared.txt":     all,
		"leaf/notes.txt":          all,
		"leaf/impl.c":             all,
		"go.sum":                  all,
		"vendor/x/x.go":           all,
		"linked/data.go":          all,
	} {
		if got := reached(t, p, suite, nil, all, func() { p.Write(changed, "package changed") }); got != want {
			t.Errorf("%s reaches %q, want %q", changed, got, want)
		}
	}
	fixture.Equal(t, reached(t, p, suite, nil, all, func() { p.Git("rm", "-q", "leaf/gone.go") }), "e2e leaf mid tester top")
	fixture.Equal(t, reached(t, p, suite, nil, all, func() {}), "")
	suite.Setup = "go generate ./..."
	fixture.Equal(t, reached(t, p, suite, nil, all, func() { p.Write("top/top.go", "package changed") }), all)
}

func TestAGoPackageMayReadWhatAnotherEmbeds(t *testing.T) {
	p := fixture.New(t)
	p.Release(
		"go.mod", "module m",
		"db/db.go", "package db\n//go:embed store/schema.sql calm/notes\nvar s string",
		"db/store/store.go", `package store; var schema = "schema.sql"`,
		"db/calm/calm.go", `package calm; var dot = "."`,
	)
	suite := shell.Suite{Name: "go", Runner: "go", Dir: "."}
	for changed, want := range map[string]string{"db/store/schema.sql": "db db/store", "db/calm/notes": "db"} {
		fixture.Equal(t, reached(t, p, suite, nil, "db db/calm db/store", func() { p.Write(changed, "changed") }), want)
	}
}

func TestGoPackagesThatReachFurtherThanTheirImports(t *testing.T) {
	p := fixture.New(t)
	p.Release(
		"go.mod", "module m",
		"leaf/leaf.go", "package leaf",
		"leaf/testdata/fake/fake.go", `package fake; import "m/leaf"`,
		"fakes/x_test.go", `package fakes; import "m/leaf/testdata/fake"`,
		"_kit/kit.go", `package kit; import "m/leaf"`,
		"kits/x_test.go", `package kits; import "m/_kit"`,
		"calm/calm.go", `package calm; import ("os"; "os/exec"; "path/filepath"); var _, _, _ = exec.Command("git"), os.Getwd, filepath.Dir`,
		"calm/x_test.go", `package calm; import ("os"; "testing"); var _, _ = os.Getwd()`,
		"makes/x_test.go", `package makes; import "os/exec"; var _ = exec.Command("make")`,
		"climbs/x_test.go", `package climbs; import ("runtime"; "path/filepath"); var _, file, _, _ = runtime.Caller(0); var _ = filepath.Dir(file)`,
		"root/root.go", `package root; import "os"; var _, _ = os.Getwd(); var _, _ = os.Stat("go.mod")`,
		"rooted/x_test.go", `package rooted; import "m/root"`,
		"helper/helper.go", `package helper; import "testing"; var _ = "../golden"`,
		"helped/x_test.go", `package helped; import "m/helper"`,
		"glob/x_test.go", `package glob; var _ = "*/*.go"`,
		"glob/sub/sub.go", "package sub",
		"lone/lone.go", "package lone",
	)
	const always = "climbs helped makes rooted"
	suite := shell.Suite{Name: "go", Runner: "go", Dir: "."}
	for changed, want := range map[string]string{
		"lone/lone.go":               always,
		"glob/sub/sub.go":            always + " glob",
		"leaf/leaf.go":               always + " fakes kits",
		"leaf/testdata/fake/fake.go": always + " fakes",
	} {
		if got := reached(t, p, suite, nil, always+" calm fakes glob kits", func() { p.Write(changed, "package changed") }); got != want {
			t.Errorf("%s reaches %q, want %q", changed, got, want)
		}
	}
}

func TestARulesInputsSpeakOnlyForItsOwnFiles(t *testing.T) {
	p := fixture.New(t)
	p.Release("go.mod", "module m", "e2e/x_test.go", "package e2e", "lib/x_test.go", "package lib")
	rules := []pool.Rule{{Match: "e2e", Inputs: []string{"go.mod"}}}
	fixture.Equal(t, reached(t, p, shell.Suite{Name: "go", Runner: "go", Dir: "."}, rules, "e2e lib", func() { p.Write("go.mod", "module m\ngo 1.22") }), "e2e lib")
}

func TestAModuleFileOfANewerGoLeavesNoGraph(t *testing.T) {
	p := fixture.New(t)
	p.Release("go.mod", "module m\nnovelty x\nreplace fork => ./lib", "a/x_test.go", `package a; import "fork"`, "lib/lib.go", "package lib")
	fixture.Equal(t, reached(t, p, shell.Suite{Name: "go", Runner: "go", Dir: "."}, nil, "a", func() { p.Write("lib/lib.go", "package changed") }), "a")
}

func TestRules(t *testing.T) {
	p := fixture.New(t)
	p.Release("README", "")
	const all = "api/a.py api/b.py free.py web/a.py"
	suite := shell.Suite{Name: "py", Runner: "pytest", Dir: ".", Deps: shell.Deps{Inputs: []string{"src/api/uv.lock"}}}
	rules := []pool.Rule{{Match: "api", Inputs: []string{"src/api"}}, {Match: "web/**", Inputs: []string{"src/**/*.html"}}, {Match: "none/**", Inputs: []string{"README"}}}
	for changed, want := range map[string]string{
		"src/api/x.py":    "api/a.py api/b.py free.py",
		"src/x.html":      "free.py web/a.py",
		"api/b.py":        "api/b.py free.py",
		"src/api/uv.lock": all,
		"README":          all,
	} {
		if got := reached(t, p, suite, rules, all, func() { p.Write(changed, "changed") }); got != want {
			t.Errorf("%s reaches %q, want %q", changed, got, want)
		}
	}
}

func TestRelatedFiles(t *testing.T) {
	p := fixture.New(t)
	p.Release("README", "")
	const all = "a.test.js b.test.js"
	for changed, want := range map[string]string{
		"src/a.tsx": "a.test.js", "unused.js": all, "package.json": all, "jest.config.js": all, "__mocks__/fs.js": all,
	} {
		if got := reached(t, p, shell.Suite{Name: "js", Runner: "jest", Dir: "."}, nil, all, func() { p.Write(changed, "changed") }); got != want {
			t.Errorf("%s reaches %q, want %q", changed, got, want)
		}
	}
}
