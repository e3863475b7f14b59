package runner

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shardgate/artifacts"
	"shardgate/scripts/testenv"
	"shardgate/shell"
)

var jsRunners = []string{"bun", "vitest", "jest", "node"}

// jsImports give a test file the same names under every runner.
var jsImports = map[string]string{
	"bun":    `import {test, describe, beforeAll, afterAll, expect} from 'bun:test'; const fs = require('fs'), cp = require('child_process');`,
	"vitest": `import {test, describe, beforeAll, afterAll, expect} from 'vitest'; import fs from 'node:fs'; import cp from 'node:child_process';`,
	"jest":   `const fs = require('fs'), cp = require('child_process');`,
	"node":   `const {test, describe, before: beforeAll, after: afterAll} = require('node:test'), fs = require('fs'), cp = require('child_process');`,
}

const jsPasses = `$ test('ok', () => {})`

// newJSProject installs the pinned runners, or those in $SHARDGATE_JSTOOLS, at a project's root.
// A file that begins with "$ " gets the runner's imports there.
func newJSProject(t *testing.T, suite shell.Suite, tree mapTree) *project {
	t.Helper()
	testenv.Need(t, "node")
	modules, err := filepath.Abs(cmp.Or(os.Getenv("SHARDGATE_JSTOOLS"), "../../scripts/jstools") + "/node_modules")
	must(t, err)
	if _, err := os.Stat(modules + "/.bin"); err != nil {
		testenv.Missing(t, "the JavaScript runners (npm ci in scripts/jstools)")
	}
	files := mapTree{filepath.Join(suite.Dir, "package.json"): `{}`}
	maps.Copy(files, tree)
	for name, content := range files {
		if body, found := strings.CutPrefix(content, "$ "); found {
			files[name] = jsImports[suite.Runner] + "\nconst sleep = ms => new Promise(r => setTimeout(r, ms));\n" + body
		}
	}
	p := newProject(t, suite, files)
	// Vite writes caches in node_modules, so that is the project's own, and only its entries are shared.
	entries, err := os.ReadDir(modules)
	must(t, err)
	must(t, os.Mkdir(filepath.Join(p.root, "node_modules"), 0o755))
	for _, entry := range entries {
		must(t, os.Symlink(filepath.Join(modules, entry.Name()), filepath.Join(p.root, "node_modules", entry.Name())))
	}
	return p
}

func forJSRunners(t *testing.T, test func(t *testing.T, runner string)) {
	t.Parallel()
	for _, runner := range jsRunners {
		t.Run(runner, func(t *testing.T) {
			t.Parallel()
			test(t, runner)
		})
	}
}

func (p *project) expectList(want ...string) {
	p.t.Helper()
	got, err := p.list()
	must(p.t, err)
	if slices.Sort(want); !slices.Equal(got, want) {
		p.t.Fatalf("listed %q, want %q", got, want)
	}
}

func sortedSummary(decoded Decoded) string {
	slices.SortFunc(decoded.Results, func(a, b artifacts.FileResult) int { return strings.Compare(a.Path, b.Path) })
	return summary(decoded)
}

func allPass(files ...string) string { return strings.Join(files, "[ok=passed] ") + "[ok=passed]" }

func TestJSRunsExactlyTheFilesInOrder(t *testing.T) {
	forJSRunners(t, func(t *testing.T, runner string) {
		asked := []string{"web/z z.test.js", "web/[id]/é{a,b}.test.js", "web/a.test.js", "web/-x.test.js"}
		others := []string{"web/aa.test.js", "web/sub/a.test.js", "web/i/éa.test.js"}
		tree := mapTree{"web/lib.js": ""}
		for _, file := range asked {
			tree[file] = jsPasses
		}
		for _, file := range others {
			tree[file] = `$ fs.writeFileSync(process.env.MARK, ''); test('no', () => {})`
		}
		p := newJSProject(t, shell.Suite{Runner: runner, Dir: "web"}, tree)
		mark := filepath.Join(p.root, "mark")
		p.env = []string{"MARK=" + mark, "NODE_TEST_CONTEXT=child-v8", "AGENT=1", "FORCE_COLOR=1"}
		p.expectList(slices.Concat(asked, others)...)
		decoded, out := p.expect(allPass(asked...), append(asked, "web/gone.test.js")...)
		if _, err := os.Stat(mark); err == nil {
			t.Error("a file that was not asked for was loaded")
		}
		version, turns, _ := strings.Cut(string(out.Progress), "\n")
		if !strings.HasPrefix(version, "version "+runner+" ") || !strings.Contains(version, ".") ||
			turns != "start z z.test.js\nstart [id]/é{a,b}.test.js\nstart a.test.js\nstart -x.test.js\n" {
			t.Errorf("progress:\n%s", out.Progress)
		}
		if decoded.Results[0].Seconds <= 0 {
			t.Error("the first file took no time")
		}
	})
}

func TestJSProjectCommands(t *testing.T) {
	// Each script names a folder, and has options that clash with ours or would hide results.
	scripts := map[string]string{
		"bun":    "bun test --bail src",
		"vitest": "vitest --run --changed --shard=1/2 --bail=1 --maxWorkers=2 --reporter=dot --watch src",
		"jest":   "NODE_OPTIONS=--no-warnings jest --bail --changedSince=main --shard=1/2 --maxWorkers=2 --coverage --watchAll src",
		"node":   "node --import tsx --test --test-reporter tap --test-only src/*.test.ts",
	}
	forJSRunners(t, func(t *testing.T, runner string) {
		typed := `$ enum E { A }; const n: number = E.A; test('ok', () => {})`
		p := newJSProject(t, shell.Suite{Runner: runner, Command: "npm test"}, mapTree{
			"package.json":    `{"scripts": {"test": "` + scripts[runner] + `"}, "babel": {"presets": ["@babel/preset-typescript"]}}`,
			"src/a.test.ts":   `$ test('bad', () => { throw Error('no') }); test('ok', () => {})`,
			"src/b.test.ts":   typed,
			"src/c.test.ts":   typed,
			"other/d.test.ts": typed,
		})
		p.expectList("src/a.test.ts", "src/b.test.ts", "src/c.test.ts")
		// With a folder in its command, Bun keeps an order of its own.
		decoded, out := p.run("src/a.test.ts", "src/c.test.ts")
		if got := sortedSummary(decoded); got != "src/a.test.ts[bad=failed ok=passed] "+allPass("src/c.test.ts") {
			t.Errorf("%s\n%s", got, logEnd(out.Log))
		}
	})
}

func TestJSCommandEndsWhereArgumentsReachTheRunner(t *testing.T) {
	for command, want := range map[string]string{
		"npm test":                 "npm test --",
		"npm test --":              "npm test --",
		"A=1 npm run unit -- --ci": "A=1 npm run unit -- --ci",
		"npm exec jest":            "npm exec jest --",
		"npm run build && jest":    "npm run build && jest",
		"pnpm test --":             "pnpm test",
		"pnpm exec jest":           "pnpm exec jest",
		"yarn test --":             "yarn test",
		"npx jest":                 "npx jest",
	} {
		adapter, err := New(shell.Suite{Runner: "jest", Command: command})
		must(t, err)
		if got := adapter.Command(); got != want {
			t.Errorf("%q became %q, want %q", command, got, want)
		}
	}
}

func TestJSProjectsRunAFileOnceEach(t *testing.T) {
	t.Parallel()
	body := `$ test('t', () => { if (globalThis.side === 'two') throw Error('no') })`
	for runner, config := range map[string]mapTree{
		"jest":   {"jest.config.js": `module.exports = {projects: ['one', 'two'].map(n => ({displayName: n, setupFiles: ['./' + n + '.js']}))}`},
		"vitest": {"vitest.config.mjs": `export default {test: {projects: ['one', 'two'].map(n => ({test: {name: n, setupFiles: ['./' + n + '.js']}}))}}`},
	} {
		maps.Copy(config, mapTree{"a.test.js": body, "b.test.js": jsPasses, "one.js": `globalThis.side = 'one'`, "two.js": `globalThis.side = 'two'`})
		p := newJSProject(t, shell.Suite{Runner: runner}, config)
		p.expect("b.test.js[[one] ok=passed [two] ok=passed] a.test.js[[one] t=passed [two] t=failed]", "b.test.js", "a.test.js")
	}
}

func TestJSYields(t *testing.T) {
	forJSRunners(t, func(t *testing.T, runner string) {
		p := newJSProject(t, shell.Suite{Runner: runner}, mapTree{
			"a.test.js": `$ test('ok', () => fs.writeFileSync(process.env.SHARDGATE_YIELD, ''))`,
			"b.test.js": jsPasses,
		})
		want := allPass("a.test.js", "b.test.js")
		if p.runner.Traits().Yields {
			want = allPass("a.test.js")
		}
		p.expect(want, "a.test.js", "b.test.js")
	})
}

func TestJSReproduceRunsTheOneTest(t *testing.T) {
	forJSRunners(t, func(t *testing.T, runner string) {
		p := newJSProject(t, shell.Suite{Runner: runner, Command: jsUsual[runner] + " z.test.js *s.test.js"}, mapTree{
			"it's.test.js": `$ describe('a (b)', () => { test('$c > d', () => { fs.appendFileSync('ran', 'wanted'); throw Error('no') }) });
				test('other', () => fs.appendFileSync('ran', 'other'))`,
			"z.test.js": `$ fs.appendFileSync('ran', 'z')`,
		})
		cmd := exec.Command("bash", "-c", p.runner.Reproduce([]string{"it's.test.js"}, "a (b) > $c > d #2"))
		cmd.Dir = p.root
		if runner == "bun" {
			cmd.Env = append(cmd.Environ(), "PATH="+p.root+"/node_modules/.bin:"+os.Getenv("PATH"))
		}
		output, err := cmd.CombinedOutput()
		if ran, _ := os.ReadFile(p.root + "/ran"); err == nil || string(ran) != "wanted" {
			t.Errorf("%s ran %q, error %v:\n%s", cmd, ran, err, output)
		}
	})
}

func TestJSReproduceDropsOnlyPaths(t *testing.T) {
	for command, want := range map[string]string{
		`cd "a b" && node --import tsx --test './t/**' u`: `cd "a b" && node --import tsx --test`,
		"node --test --import tsx t/*.ts":                 "node --test --import tsx",
		"node --test --test-timeout 5":                    "",
		"jest --selectProjects a b":                       "",
		"vitest run --config=e2e.ts src":                  "vitest run --config=e2e.ts",
		"npm run jest && bun test":                        "",
	} {
		if got := withoutPaths(command); got != cmp.Or(want, command) {
			t.Errorf("%s became %s", command, got)
		}
	}
}

func TestBunInAMemberTellsItsFilesApart(t *testing.T) {
	t.Parallel()
	p := newJSProject(t, shell.Suite{Runner: "bun", Command: `cd "m n" && bun test`}, mapTree{
		"m n/bunfig.toml":   jsHidingConfigs["bunfig.toml"],
		"m n/sub/a.test.js": `$ const unused = globalThis.f = () => {}; test('ok', () => {})`,
		"m n/a.test.js":     `$ test('other', () => {})`,
	})
	p.expect(allPass("m n/sub/a.test.js")+" m n/a.test.js[other=passed]", "m n/sub/a.test.js", "m n/a.test.js")
}

func TestBunOptionsHideNothing(t *testing.T) {
	t.Parallel()
	for _, options := range []string{"-u --only --changed --shard 1/2 --watch --dots", "--isolate", "--parallel", "--randomize", "--reporter-junit-suites=flat"} {
		p := newJSProject(t, shell.Suite{Runner: "bun", Command: "bun test " + options}, mapTree{
			"a.test.js": `$ describe('o', () => { test('t', () => { expect(1).toMatchSnapshot() }) })`, "b.test.js": jsPasses, "c.test.js": jsPasses,
		})
		p.expectList("a.test.js", "b.test.js", "c.test.js")
		decoded, out := p.run("a.test.js", "b.test.js")
		if got := sortedSummary(decoded); got != "a.test.js[o > t=failed] "+allPass("b.test.js") {
			t.Errorf("%s: %s\n%s", options, got, logEnd(out.Log))
		}
	}
}

func TestBunsConfigDoesNotDivertTheReport(t *testing.T) {
	t.Parallel()
	for _, config := range []string{"[test.reporter]\njunit = 'own.xml'\ndots = true", "[test]\nreporter = { dots = true, junit = 'own.xml' }"} {
		p := newJSProject(t, shell.Suite{Runner: "bun"}, mapTree{"bunfig.toml": config, "a.test.js": jsPasses})
		p.expect(allPass("a.test.js"), "a.test.js")
	}
}

func TestBunRefusesAScriptThatHidesFailures(t *testing.T) {
	t.Parallel()
	p := newJSProject(t, shell.Suite{Runner: "bun", Command: "bun run unit"}, mapTree{
		"package.json": `{"scripts": {"unit": "bun test -u"}}`, "a.test.js": jsPasses,
	})
	if decoded, _ := p.run("a.test.js"); len(decoded.Results) > 0 || !strings.Contains(decoded.Stray.Message, "gives Bun -u") {
		t.Errorf("%s: %+v", summary(decoded), decoded.Stray)
	}
}

func TestJSRelated(t *testing.T) {
	t.Parallel()
	for runner, tree := range map[string]mapTree{
		"jest": {
			"jest.config.js": `require('./unseen.js'); module.exports = {setupFiles: ['./setup.js']}`, "setup.js": `require('./shared.js')`,
			"mid.js": `require('./leaf.js')`, "a.test.js": `require('./mid.js'); require('./shared.js'); require('./unseen.js')`,
		},
		"vitest": {
			"vitest.config.mjs": `export default {test: {setupFiles: ['./setup.js']}}`, "setup.js": `import './shared.js'`,
			"mid.js": `import './leaf.js'`, "a.test.js": `import './mid.js'; import './shared.js'; import './unseen.js'`,
			"b.test.js": `require('./unseen.js')`,
		},
	} {
		t.Run(runner, func(t *testing.T) {
			t.Parallel()
			maps.Copy(tree, mapTree{
				"leaf.js": "", "shared.js": "", "unseen.js": "module.exports = 1", "data.txt": "", "b.test.js": tree["b.test.js"], "c.test.js": "",
			})
			p := newJSProject(t, shell.Suite{Runner: runner, Include: []string{"*.test.js"}}, tree)
			related := func(changed ...string) (string, error) {
				files, err := p.runner.Listed(p.script("related", changed), p.tree.Files())
				return strings.Join(files, " "), err
			}
			if got, err := related("leaf.js", "c.test.js"); got != "a.test.js c.test.js" {
				t.Errorf("an import and a test reach %q: %v", got, err)
			}
			if got, err := related("shared.js"); got != "a.test.js b.test.js c.test.js" {
				t.Errorf("what the setup imports reaches %q: %v", got, err)
			}
			if got, err := related("unseen.js"); got != "a.test.js b.test.js c.test.js" {
				t.Errorf("what is loaded past the runner's graph reaches %q: %v", got, err)
			}
			if got, err := related("leaf.js", "data.txt"); err == nil || !strings.Contains(err.Error(), "data.txt") {
				t.Errorf("a file that nothing imports reaches %q: %v", got, err)
			}
		})
	}
}

func TestJSListsNothingWhereAMemberIsNotYetAdded(t *testing.T) {
	forJSRunners(t, func(t *testing.T, runner string) {
		suite := shell.Suite{Runner: runner, Command: "cd later && " + jsUsual[runner]}
		newJSProject(t, suite, mapTree{"a.test.js": jsPasses}).expectList()
	})
}

func TestVitestChargesNoFileForWhatEveryShardLoads(t *testing.T) {
	t.Parallel()
	for command, files := range map[string][]string{
		"vitest run":              {"imports.test.js", "slow.test.js"},
		"vitest run --no-isolate": {"slow.test.js", "imports.test.js"},
	} {
		p := newJSProject(t, shell.Suite{Runner: "vitest", Command: command}, mapTree{
			"shared.js":       "await new Promise(r => setTimeout(r, 2000))",
			"imports.test.js": "$ import './shared.js'; test('ok', () => {})",
			"slow.test.js":    "$ test('ok', () => sleep(600))",
		})
		decoded, _ := p.expect(files[0]+"[ok=passed] "+files[1]+"[ok=passed]", files...)
		for _, result := range decoded.Results {
			if slow := result.Path == "slow.test.js"; slow && result.Seconds < 0.5 || !slow && result.Seconds >= 2 {
				t.Errorf("%s: charged %g s to %s", command, result.Seconds, result.Path)
			}
		}
	}
}

func TestThePackagesNameAndVersionAreItsOwn(t *testing.T) {
	const nested = `"author": {"name": "Ada"}, "about": "a \"name\": { and \\", "files": [{"version": "0"}, "name"], "private": true`
	for manifest, want := range map[string]string{
		`{` + nested + `, "name" : "@a/p", "version":"1.2.3", "volta": {"name": "x"}}`: "@a/p,1.2.3",
		`{` + nested + `}`: ",",
	} {
		t.Run(want, func(t *testing.T) {
			newJSProject(t, shell.Suite{Runner: "node", Dir: "."}, mapTree{
				"package.json": manifest,
				"a.test.js":    `$ test([process.env.npm_package_name, process.env.npm_package_version].join(), () => {})`,
			}).expect("a.test.js["+want+"=passed]", "a.test.js")
		})
	}
}
