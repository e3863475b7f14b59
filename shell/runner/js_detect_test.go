package runner

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"shardgate/shell"
)

func describeSuites(suites []shell.Suite) string {
	lines := make([]string, len(suites))
	for i, suite := range suites {
		lines[i] = strings.Trim(fmt.Sprintf("%s|%s|%s|%s", suite.Name, suite.Runner, suite.Command, suite.Setup), "|")
	}
	return strings.Join(lines, "; ")
}

func TestDetectJSReadsTheTestScript(t *testing.T) {
	for script, want := range map[string]string{
		"jest":                                      "jest",
		"vitest":                                    "vitest",
		"vitest watch --ui":                         "vitest",
		"bun test --bail 3 src":                     "bun|bun test src",
		"c8 --reporter=lcov node --test":            "node",
		"eslint . && npx jest --coverage":           "jest",
		"tsx --test 'src/**/*.test.ts'":             "node|tsx --test 'src/**/*.test.ts'",
		"vitest --reporter dot -c e2e.ts":           "vitest|vitest run -c e2e.ts",
		`cross-env TZ="a b" jest -i | cat`:          `jest|TZ="a b" jest`,
		"node --test > out.tap":                     "node",
		"npm run build && npm run unit -- --silent": "jest|A=1 jest --ci --silent|npm run build",
		"node --experimental-vm-modules node_modules/jest/bin/jest.js": "jest|node --experimental-vm-modules node_modules/jest/bin/jest.js",
		"yarn unit && node --test":                                     "jest-1|jest|A=1 jest --ci; node-2|node",
		"npm test":                                                     "",
		"bun test && bun run test/x.ts":                                "bun",
		"npm run unit -- -t x":                                         "jest|A=1 jest --ci -t x",
		"c8 --src ./src -r html npm run unit":                          "jest|A=1 jest --ci",
		"npx nyc -r lcov node --test t":                                "node|node --test t",
		"tsc -p . && tsc --noEmit && node --test dist":                 "node|node --test dist|npm exec --no -- tsc -p .",
		"node scripts/gen.js && eslint build && rm -rf build && jest":  "jest||npm exec -c 'node scripts/gen.js'",
		"npm run ready && jest":                                        "jest||npm run build && npm exec -c 'prisma generate'",
		"npm test --prefix other && vitest":                            "vitest",
		"tsc && jest":                                                  "jest||npm exec --no -- tsc",
		"mocha":                                                        "",
		"cd elsewhere && jest":                                         "jest|cd elsewhere && jest",
		"cd elsewhere && npm run unit && cd .. && node --test":         "node",
		"(cd elsewhere && npm test) && (npm run --if-present unit)":    "jest|A=1 jest --ci",
		"run-s build 'un*'":                                            "jest|A=1 jest --ci|npm run build",
		"npm-run-all -p lint build && vitest":                          "vitest||npm run build",
		`concurrently -n a,b "npm:un*" "node --test"`:                  "jest-1|jest|A=1 jest --ci; node-2|node",
		"export A=1 && . ./env.sh && vitest":                           "vitest|export A=1 && . ./env.sh && vitest run",
		"(export B=1) && C=2 && npm run unit":                          "jest|C=2 && A=1 jest --ci",
		"B=2 sh -c 'export C=3; jest'":                                 "jest|export B=2 && export C=3 && jest",
		`cross-env-shell B=2 "jest && node --test"`:                    "jest-1|jest|export B=2 && jest; node-2|node|export B=2 && node --test",
		"xvfb-run -a jest --coverage":                                  "jest|xvfb-run -a jest",
		"dotenv -e .env.test -- npm run unit":                          "jest|dotenv -e .env.test -- env A=1 jest --ci",
		"eslint --plugin jest . && echo jest && vitest":                "vitest",
		"if true; then bun unit; fi":                                   "jest|A=1 jest --ci",
		`npm run "unit" -- -w 2`:                                       "jest|A=1 jest --ci -w 2",
		"vitest --coverage.reporter text --coverage.all a":             "vitest|vitest run a",
		"vitest -c a.ts run":                                           "vitest|vitest run -c a.ts",
		"vitest -t run --mode dev":                                     "vitest|vitest run -t run --mode dev",
		"jest --watchAll false --reporters a b --ci":                   "jest|jest --ci",
		"node -r a node_modules/.bin/vitest":                           "vitest|node -r a node_modules/.bin/vitest",
		"cp .env.test .env && mkdir t && jest":                         "jest||npm exec -c 'cp .env.test .env' && npm exec -c 'mkdir -p t'",
		"node setup-server.js & jest":                                  "jest",
		"B=2 npm run build && jest":                                    "jest||npm exec -c 'B=2 npm run build'",
		"node gen.js 2>&1 && pnpm -C a exec jest && vitest":            "jest-1|jest|cd a && jest|npm exec -c 'node gen.js'; vitest-2|vitest||npm exec -c 'node gen.js'",
		"yarn tsc && yarn prisma generate && jest":                     "jest||npm exec --no -- tsc && npm exec -c 'yarn prisma generate'",
		"npm run gen:types && npm run typecheck && jest":               "jest||npm exec -c 'node gen.js'",
		"(cd native && make) && echo {} > a.json && jest":              "jest||npm exec -c 'cd native && make' && npm exec -c 'echo {} > a.json'",
		"dotenv -- npm run build && jest":                              "jest||npm exec -c 'dotenv -- env npm run build'",
		"sh -c 'tsc && jest' && vitest":                                "jest-1|jest||npm exec --no -- tsc; vitest-2|vitest||npm exec --no -- tsc",
		"pnpm run /^un/":                                               "jest|A=1 jest --ci",
		"env B=2 ./node_modules/.bin/jest":                             "jest|B=2 jest",
		"dotenv -e .env.test -- vitest":                                "vitest|dotenv -e .env.test -- vitest run",
		"node --test $(ls t) t/@(a|b).js":                              "node|node --test $(ls t) t/@(a|b).js",
	} {
		text, err := json.Marshal(map[string]any{"scripts": map[string]string{"test": script, "unit": "A=1 jest --ci", "build": "tsc", "ready": "npm run build && prisma generate",
			"gen:types": "node gen.js", "typecheck": "tsc"}})
		must(t, err)
		if got := describeSuites(detectJS(mapTree{"web/package.json": string(text)}, "web")); strings.ReplaceAll(got, "web-", "") != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestDetectJSWithoutAScript(t *testing.T) {
	for want, tree := range map[string]mapTree{
		"vitest": {"package.json": "\uFEFF{}\r\n", "vitest.config.mts": ""},
		"jest":   {"package.json": `{"devDependencies": {"jest": "30"}}`, "a.test.js": ""},
		"bun":    {"package.json": `{}`, "bun.lock": "", "a.test.ts": ""},
		"node":   {"package.json": `{}`, "a.test.js": "require('node:test')"},
		"":       {"package.json": `{"devDependencies": {"jest": "30"}}`},
	} {
		if got := describeSuites(detectJS(tree, ".")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDetectJSKeepsAToolThatHidesTheRunner(t *testing.T) {
	for script, want := range map[string]string{
		"A=1 craco test": "jest|A=1 craco test", "node scripts/test.js": "jest|node scripts/test.js",
		"eslint test": "jest", `echo 'no test' && exit 1`: "jest",
	} {
		if got := describeSuites(detectJS(mapTree{"package.json": `{"jest": {}, "scripts": {"test": "` + script + `"}}`}, ".")); got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestDetectJSFollowsTheRootIntoItsMembers(t *testing.T) {
	for script, want := range map[string]string{
		"A=1 pnpm -r unit && lerna run lint e2e": "m-jest-1|jest|cd m && A=1 jest u; m-vitest-2|vitest|cd m && vitest run",
		"node --test && npm run unit -w m":       "node; m|jest|cd m && jest u",
		"pnpm -r build && pnpm -r test":          "m|jest|cd m && jest|npm exec -c 'pnpm -r build'",
		"turbo run build test":                   "m|jest|cd m && jest|cd m && npm run build",
		"turbo run e2e":                          "m|vitest|cd m && vitest run|cd m && npm run build",
		"npm run unit --prefix m":                "m|jest|cd m && jest u",
		"pnpm -r lint":                           "m|jest|cd m && jest",
	} {
		got := describeSuites(detectJS(mapTree{
			"package.json":   `{"workspaces": ["m"], "scripts": {"test": "` + script + `"}}`,
			"m/package.json": `{"scripts": {"test": "jest", "unit": "jest u", "e2e": "vitest", "lint": "eslint", "build": "tsc"}}`, "m/a.test.js": "",
			"turbo.json": `{"tasks": {/* a comment */ "e2e": {"dependsOn": ["^build", "build"]}}}`,
		}, "."))
		if got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestDetectJSRunsAllThatATaskDependsOn(t *testing.T) {
	const lib, own = "cd p/app && npm exec -c 'cd ../../p/lib && npm run generate'", "cd p/app && npm run codegen && npm run build"
	for settings, want := range map[[2]string]string{
		{"turbo.json", `{"tasks": {"test": {"dependsOn": ["build"]}, "build": {"dependsOn": ["codegen", "test"]}}}`}:  own,
		{"turbo.json", `{"pipeline": {"app#test": {"dependsOn": ["codegen", "build"]}}}`}:                             own,
		{"p/app/turbo.json", `{"tasks": {"test": {"dependsOn": ["codegen", "build"]}}}`}:                              own,
		{"turbo.json", `{"tasks": {"test": {"dependsOn": ["^generate"]}}}`}:                                           lib,
		{"turbo.json", `{"tasks": {"test": {"dependsOn": ["lib#generate"]}}}`}:                                        lib,
		{"turbo.json", `{"tasks": {"test": {"dependsOn": ["//#compile"]}}}`}:                                          "cd p/app && npm exec -c 'cd ../.. && npm run compile'",
		{"nx.json", `{"targetDefaults": {"test": {"dependsOn": [{"target": "generate", "dependencies": true}]}}}`}:    lib,
		{"p/app/project.json", `{"targets": {"test": {"dependsOn": [{"target": "generate", "projects": ["lib"]}]}}}`}: lib,
	} {
		tool := map[bool]string{true: "turbo", false: "nx run-many -t"}[strings.HasSuffix(settings[0], "turbo.json")]
		tree := mapTree{
			"package.json":       `{"workspaces": ["p/*"], "scripts": {"test": "` + tool + ` test", "compile": "x"}}`,
			"p/app/package.json": `{"name": "app", "dependencies": {"lib": "*"}, "scripts": {"test": "jest", "build": "tsc", "codegen": "x"}}`,
			"p/lib/package.json": `{"name": "lib", "scripts": {"generate": "x"}}`, settings[0]: settings[1],
		}
		suites := detectJS(tree, ".")
		if got, left := describeSuites(suites), PassedOver(tree, ".", suites); got != "p-app|jest|cd p/app && jest|"+want || left != nil {
			t.Errorf("%s: got %q, without %v", settings[1], got, left)
		}
	}
}

func TestDetectedJSTestsSeeWhatNpmGivesThem(t *testing.T) {
	forJSRunners(t, func(t *testing.T, runner string) {
		tree := mapTree{
			"package.json": `{"name": "p", "scripts": {"version": "x", "test": "export A=a && ./wrap npm run t/1", "t/1": "C=c ` + jsUsual[runner] + `"}, "version": "1.2.3"}`,
			"wrap":         "#!/bin/sh\nB=b exec \"$@\"",
			"a.test.js":    `$ const e = process.env; test([e.A, e.B, e.C, e.npm_package_name, e.npm_package_version].join(), () => {})`,
		}
		newJSProject(t, detectJS(tree, ".")[0], tree).expect("a.test.js[a,b,c,p,1.2.3=passed]", "a.test.js")
	})
}

func TestDetectJSInstalls(t *testing.T) {
	const plain = `{"scripts": {"test": "jest"}, "devDependencies": {"jest": "30"}}`
	deps := func(install, inputs, paths string) shell.Deps {
		return shell.Deps{Install: install, Inputs: strings.Fields(inputs), Paths: strings.Fields(paths)}
	}
	for _, c := range []struct {
		tree    mapTree
		want    shell.Deps
		command string
	}{
		{mapTree{"package.json": plain, "package-lock.json": "", ".npmrc": "", "patches/a.patch": ""},
			deps("npm ci --no-audit --no-fund", "package-lock.json .npmrc package.json patches/**", "node_modules"), ""},
		{mapTree{"package.json": plain}, deps("npm install --no-audit --no-fund --no-package-lock", "package.json", "node_modules"), ""},
		{mapTree{"package.json": plain, "package-lock.json": "", "pnpm-lock.yaml": "", "pnpm-workspace.yaml": "packages: [a/*]"},
			deps("pnpm install --frozen-lockfile", "pnpm-lock.yaml pnpm-workspace.yaml **/package.json", "**/node_modules"), ""},
		{mapTree{"package.json": `{"packageManager": "yarn@1.22.22", "workspaces": {"packages": ["a"]}, "jest": {}}`, "yarn.lock": "", "bun.lock": ""},
			deps("yarn install --frozen-lockfile", "yarn.lock **/package.json", "**/node_modules"), ""},
		{mapTree{"package.json": plain, "yarn.lock": "__metadata:"},
			deps("yarn install --immutable", "yarn.lock package.json", ".pnp.cjs .pnp.loader.mjs .yarn/cache .yarn/unplugged .yarn/install-state.gz"), "yarn jest"},
		{mapTree{"package.json": `{"scripts": {"test": "node --test"}}`}, shell.Deps{}, ""},
	} {
		suites := detectJS(c.tree, ".")
		if len(suites) != 1 || !cmp.Equal(suites[0].Deps, c.want) || suites[0].Command != c.command {
			t.Errorf("%v: got %+v, want %+v", c.tree.Files(), suites, c.want)
		}
	}
}

func TestDetectJSWorkspaceBuilds(t *testing.T) {
	for scripts, want := range map[string]string{
		`"test": "npm test --ws"`:                                               "app|node|cd app && node --test; lib|node|cd lib && node --test",
		`"test": "jest && npm test --ws"`:                                       "jest; app|node|cd app && node --test; lib|node|cd lib && node --test",
		`"test": "node -r x --test"`:                                            "node|node -r x --test",
		`"test": "turbo test", "build": "tsc -b"`:                               "app|node|cd app && node --test|npm run build; lib|node|cd lib && node --test|npm run build",
		`"test": "pnpm -r test", "pretest": "pnpm run compile", "compile": "x"`: "app|node|cd app && node --test|npm run compile; lib|node|cd lib && node --test|npm run compile",
	} {
		got := describeSuites(detectJS(mapTree{
			"package.json":     `{"workspaces": ["*"], "scripts": {` + scripts + `}}`,
			"app/package.json": `{"scripts": {"test": "node --test"}, "dependencies": {"lib": "*"}}`,
			"lib/package.json": `{"name": "lib", "scripts": {"test": "node --test", "build": "tsc"}}`,
			"app/test/a.js":    "",
			"lib/a.test.js":    "require('node:test')",
		}, "."))
		if got != want {
			t.Errorf("%s: got %q, want %q", scripts, got, want)
		}
	}
}

func TestDetectJSLeavesOutOnlyMembersWithoutTests(t *testing.T) {
	for script, want := range map[string]int{
		"jest": 0, `node --test './test/**/*.spec.ts'`: 0,
		"node --test check.js": 1, "node --test ../test": 1, "vitest -c ../all.ts": 1,
	} {
		tree := mapTree{"package.json": `{"workspaces": ["*"]}`, "a/package.json": `{"scripts": {"test": "` + script + `"}}`, "a/check.js": ""}
		if got := detectJS(tree, "."); len(got) != want {
			t.Errorf("%s: got %+v", script, got)
		}
	}
}

func TestDetectJSWorkspaceMembersRun(t *testing.T) {
	forJSRunners(t, func(t *testing.T, runner string) {
		member := `{"scripts": {"test": "` + jsUsual[runner] + `"}}`
		tree := mapTree{
			"package.json":          `{"workspaces": ["pkgs/*", "!pkgs/old"], "scripts": {"test": "npm test --workspaces"}}`,
			"pkgs/a b/package.json": member, "pkgs/a b/a.test.js": `$ test('ok', () => { fs.statSync('a.test.js') })`,
			"pkgs/old/package.json": member, "pkgs/old/a.test.js": jsPasses,
		}
		suites := detectJS(tree, ".")
		if len(suites) != 1 || suites[0].Name != "pkgs-a-b" {
			t.Fatalf("%+v", suites)
		}
		p := newJSProject(t, suites[0], tree)
		p.expectList("pkgs/a b/a.test.js")
		p.expect(allPass("pkgs/a b/a.test.js"), "pkgs/a b/a.test.js")
		if got := p.runner.Reproduce([]string{"pkgs/a b/a.test.js"}, ""); !strings.HasSuffix(got, " ./a.test.js)") {
			t.Error(got)
		}
	})
}

func TestAMemberStartsItsOwnRunner(t *testing.T) {
	forJSRunners(t, func(t *testing.T, runner string) {
		tree := mapTree{"a/package.json": "{}", "a/a.test.js": jsPasses, "a/node_modules/.bin/own": "#!/bin/sh\nexec " + jsUsual[runner] + ` "$@"`}
		suite := shell.Suite{Runner: runner, Dir: ".", Command: "cd a && chmod +x node_modules/.bin/own && own"}
		newJSProject(t, suite, tree).expect(allPass("a/a.test.js"), "a/a.test.js")
	})
}

func TestDetectJSKeepsNothingMadeOfAnotherCommitsSource(t *testing.T) {
	const ci, frozen = "npm ci --no-audit --no-fund", "pnpm install --frozen-lockfile"
	const members = `"workspaces": ["*"], "dependencies": {"lib": "*"}`
	for _, c := range []struct {
		fields string
		tree   mapTree
		// want is the install, the last input and the setup.
		want string
	}{
		{`"scripts": {"prepare": "husky || true", "postinstall": "npx patch-package"}`, mapTree{"package-lock.json": ""}, ci + "|package.json|"},
		{`"scripts": {"prepare": "husky && tsc"}`, mapTree{"package-lock.json": ""}, ci + " --ignore-scripts && npm rebuild|package.json|npm run prepare"},
		{`"scripts": {"prepare": "tsc"}`, mapTree{"package-lock.json": `"git+ssh://a"`}, ci + "|package.json|"},
		{`"scripts": {"prepare": "tsc"}`, mapTree{"package-lock.json": "", ".npmrc": "ignore-scripts = true\r\n"}, ci + "|package.json|"},
		{`"scripts": {"postinstall": "orm generate"}`, mapTree{"package-lock.json": ""}, ci + "|package.json|npm run postinstall"},
		{`"scripts": {"prepare": "orm generate"}`, mapTree{"pnpm-lock.yaml": ""}, frozen + "|package.json|pnpm run prepare"},
		{`"dependencies": {"a": "file:../[a]"}`, mapTree{"pnpm-lock.yaml": ""}, frozen + `|../\[a]|`},
		{`"dependencies": {"a": "file:a"}`, mapTree{"package-lock.json": ""}, ci + "|package.json|"},
		{`"dependencies": {"a": "file:a.tgz"}`, mapTree{"package-lock.json": ""}, ci + "|a.tgz|"},
		{members, mapTree{"pnpm-lock.yaml": "", "lib/package.json": `{"name": "lib"}`}, frozen + "|**/package.json|"},
		{members, mapTree{"pnpm-lock.yaml": "", "lib/package.json": `{"scripts": {"postinstall": "orm generate"}}`}, frozen + "|lib|"},
		{members + `, "dependenciesMeta": {"lib": {"injected": true}}`, mapTree{"pnpm-lock.yaml": "", "lib/package.json": `{"name": "lib"}`}, frozen + "|lib|"},
	} {
		tree := mapTree{"web/package.json": `{"jest": {}, ` + c.fields + `}`}
		for name, content := range c.tree {
			tree["web/"+name] = content
		}
		suite := detectJS(tree, "web")[0]
		if got := suite.Deps.Install + "|" + suite.Deps.Inputs[len(suite.Deps.Inputs)-1] + "|" + suite.Setup; got != c.want {
			t.Errorf("%s beside %v:\ngot  %s\nwant %s", c.fields, c.tree, got, c.want)
		}
	}
}
