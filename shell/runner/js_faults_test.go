package runner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"shardgate/shell"
)

// jsFault is a test file and its outcome: by runner, or under "" for the rest. "-" leaves a runner out.
type jsFault struct {
	name, body string
	want       map[string]string
	// says is in the message of the fault or of a failed test.
	says string
}

func (f jsFault) outcome(runner string) string { return cmp.Or(f.want[runner], f.want[""]) }

// jsContained are the faults after which the other files still run, so one process tries them all.
var jsContained = []jsFault{
	{"plain", `describe('o', () => { describe('i', () => { test('t', () => { throw Error('boom') }) }) }); test('u', () => {})`,
		map[string]string{"": "[o > i > t=failed u=passed]"}, "boom"},
	{"twins", `test('t', () => { throw Error('boom') }); test('t', () => {})`, map[string]string{"": "[t=failed t #2=passed]"}, "boom"},
	{"skipped", `test.skip('t', () => {}); test.todo('u')`, map[string]string{"": "[t=skipped u=skipped]"}, ""},
	{"syntax", `let (`, map[string]string{"": "[]!load-error"}, "syntax"},
	{"import", `require('./nowhere'); test('t', () => {})`, map[string]string{"": "[]!load-error"}, "nowhere"},
	{"empty", ``, map[string]string{"": "[]!load-error", "bun": "[]", "node": "[]"}, ""},
	{"timeout", `test('t', () => sleep(200), 5)`, map[string]string{"": "[t=failed]", "node": "-"}, "time"},
	{"timeout-option", `test('t', {timeout: 5}, () => sleep(200))`, map[string]string{"": "-", "node": "[t=failed]"}, "timed out"},
	{"overrun", `test('t', () => { for (const end = Date.now() + 60; Date.now() < end;); }, 5)`,
		map[string]string{"": "[t=failed]", "jest": "[t=passed]", "node": "[t=passed]"}, ""},
	{"rejection", `test('t', async () => { Promise.reject(Error('boom')); await sleep(30) })`,
		map[string]string{"": "[t=failed]", "vitest": "[t=passed]!failed"}, "boom"},
	{"before", `describe('o', () => { beforeAll(() => { throw Error('boom') }); test('t', () => {}) })`,
		map[string]string{"bun": "[]!failed", "vitest": "[o > t=skipped]!failed", "jest": "[o > t=failed]", "node": "[o > t=failed]!failed"}, "boom"},
	{"after", `afterAll(() => { throw Error('boom') }); test('t', () => {})`, map[string]string{"": "[t=passed]!failed"}, "boom"},
	{"inner-after", `describe('o', () => { afterAll(() => { throw Error('boom') }); test('t', () => {}) })`,
		map[string]string{"": "[o > t=passed]!failed"}, "boom"},
	{"only", `test.only('t', () => {}); test('u', () => { throw Error('boom') })`,
		map[string]string{"": "[t=passed u=failed]"}, "boom"},
	{"only-within", `describe.only('o', () => { test.concurrent.only.each([1])('t', () => { throw Error('boom') }); test.skip('s', () => {}) }); test('u', () => {})`,
		map[string]string{"": "[o > t=failed o > s=skipped u=passed]", "node": "-"}, "boom"},
	{"retry", `let n = 0; test('t', {retry: 1}, () => { if (!n++) throw Error('boom') })`,
		map[string]string{"": "[t=passed+retried]", "jest": "-", "node": "-"}, ""},
	{"retry-times", `jest.retryTimes(1); let n = 0; test('t', () => { if (!n++) throw Error('boom') })`,
		map[string]string{"": "-", "jest": "[t=passed+retried]"}, ""},
	{"snapshot", `test('t', () => { expect(1).toMatchSnapshot() })`, map[string]string{"": "[t=failed]", "node": "-"}, "snapshot"},
	{"bytes", `test('t\x07', () => { throw Error('bo\x1b[1m\x00om') })`, map[string]string{"": "[t=failed]"}, "om"},
	{"subtests", `test('t', async t => { await t.test('u', () => { throw Error('boom') }) }); test.todo('v', () => { throw Error('later') })`,
		map[string]string{"": "-", "node": "[t > u=failed t=failed v=skipped]"}, "boom"},
	{"parent", `test('t', async t => { await t.test('u', () => { throw Error('old') }); throw Error('boom') }); test('v', () => { throw 1 })`,
		map[string]string{"": "-", "node": "[t > u=failed t=failed t > (itself)=failed v=failed]"}, "boom"},
	{"late-timer", `test('t', () => { setTimeout(() => { throw Error('boom') }, 100) })`, map[string]string{"": "-", "node": "[t=passed]!failed"}, "boom"},
	{"exit", `test('t', () => process.exit(0))`, map[string]string{"": "-", "vitest": "[t=failed]", "node": "[]!early-exit"}, "process.exit"},
	{"killed", `test('t', () => { process.kill(process.pid, 'SIGKILL'); return sleep(9000) })`, map[string]string{"": "-", "vitest": "[]!crash", "node": "[]!crash"}, "died"},
	{"exit-code", `test('t', () => { process.exitCode = 3 })`, map[string]string{"": "-", "vitest": "[t=passed]", "node": "[t=passed]!exit-code"}, ""},
	{"arguments", `test('t', () => { if (process.argv.length > 2) throw Error(process.argv) })`, map[string]string{"": "[t=passed]"}, ""},
	{"last", `test('t', () => {})`, map[string]string{"": "[t=passed]"}, ""},
}

// jsHidingConfigs have every setting that would hide a result or fail a shard.
var jsHidingConfigs = mapTree{
	"bunfig.toml": "[test]\ncoverage = true\ncoverageThreshold = 1.0\ncoverageSkipTestFiles = false\nonlyFailures = true\n",
	"jest.config.js": `module.exports = {bail: 1, testFailureExitCode: 0, maxWorkers: 4, workerIdleMemoryLimit: '1GB',
		collectCoverage: true, coverageThreshold: {global: {lines: -0.5}, './none.js': {lines: 100}}, reporters: []}`,
	"vitest.config.mjs": `export default {test: {bail: 1, allowOnly: true, dangerouslyIgnoreUnhandledErrors: true, watch: true, update: true,
		maxWorkers: 4, coverage: {enabled: true, thresholds: {lines: 100}}}}`,
}

func withHidingConfigs(tree mapTree) mapTree {
	for name, content := range jsHidingConfigs {
		tree[name] = content
	}
	return tree
}

func TestJSContainedFaults(t *testing.T) {
	forJSRunners(t, func(t *testing.T, runner string) {
		faults := slices.DeleteFunc(slices.Clone(jsContained), func(f jsFault) bool { return f.outcome(runner) == "-" })
		tree := mapTree{}
		var files []string
		for _, fault := range faults {
			files = append(files, fault.name+".test.js")
			tree[fault.name+".test.js"] = "$ " + fault.body
		}
		decoded, out := newJSProject(t, shell.Suite{Runner: runner}, withHidingConfigs(tree)).run(files...)
		if decoded.Stray != nil || len(decoded.Results) != len(files) {
			t.Fatalf("%s\n%+v\n%s", summary(decoded), decoded.Stray, logEnd(out.Log))
		}
		for i, fault := range faults {
			if got, want := summary(Decoded{Results: decoded.Results[i : i+1]}), files[i]+fault.outcome(runner); got != want {
				t.Errorf("got %s, want %s\n%+v", got, want, decoded.Results[i])
			}
			messages := decoded.Results[i].Message
			for _, test := range decoded.Results[i].Tests {
				messages += test.Message
			}
			if !strings.Contains(strings.ToLower(messages), fault.says) {
				t.Errorf("%s does not say %q: %s", files[i], fault.says, messages)
			}
		}
	})
}

// jsFatal are the faults that reach beyond their file. Each is tried as b, between a and c.
var jsFatal = []jsFault{
	{name: "exit", body: `test('t', () => { throw Error('boom') }); test('u', () => process.exit(0))`,
		want: map[string]string{"": "A B[t=failed]!early-exit", "vitest": "-", "node": "-"}},
	{name: "killed", body: `test('t', () => { process.kill(process.pid, 'SIGKILL'); return sleep(9000) })`,
		want: map[string]string{"": "A B[]!crash", "vitest": "-", "node": "-"}},
	{name: "hang", body: `test('t', () => { fs.writeFileSync('hangs', ''); for (;;); })`, want: map[string]string{"": "A B[]!hang"}},
	{name: "hang-in-load", body: `fs.writeFileSync('hangs', ''); for (;;);`, want: map[string]string{"": "A B[]!hang"}},
	{name: "exit-code", body: `test('t', () => { process.exitCode = 3 })`, want: map[string]string{"": "stray!exit-code", "vitest": "-", "node": "-"}},
	{name: "late-timer", body: `test('t', () => { const wait = setInterval(() => { if (fs.existsSync('in-c')) { clearInterval(wait); throw Error('boom') } }, 1) })`,
		want: map[string]string{"": "A B[t=passed] c.test.js[ok=failed]", "jest": "A B[t=passed] C!failed", "vitest": "A B[t=passed] C", "node": "-"}},
	{name: "patches", body: `test('t', () => {
			JSON.stringify = () => '{}'; Date.now = () => 0; process.hrtime.bigint = () => 0n; process.stdout.write = () => true; process.chdir('/');
			process.env.SHARDGATE_OUT = '/nowhere';
		}); test('u', () => { throw Error('boom') })`,
		want: map[string]string{"": "A B[t=passed u=failed] C"}},
	{name: "leaked-handle", body: `test('t', () => { cp.spawn('sleep', ['600'], {stdio: 'inherit'}); setInterval(() => {}, 1000) })`,
		want: map[string]string{"": "A B[t=passed] C", "node": "-"}},
	{name: "leaked-child", body: `test('t', () => { cp.spawn('sleep', ['600'], {stdio: 'inherit'}).unref() })`,
		want: map[string]string{"": "-", "node": "A B[t=passed] C"}},
}

func TestJSFatalFaults(t *testing.T) {
	spell := strings.NewReplacer("A", allPass("a.test.js"), "B", "b.test.js", "C", allPass("c.test.js"))
	forJSRunners(t, func(t *testing.T, runner string) {
		for _, fault := range jsFatal {
			if fault.outcome(runner) == "-" {
				continue
			}
			t.Run(fault.name, func(t *testing.T) {
				t.Parallel()
				p := newJSProject(t, shell.Suite{Runner: runner}, withHidingConfigs(mapTree{
					"a.test.js": jsPasses, "b.test.js": "$ " + fault.body,
					"c.test.js": `$ test('ok', () => { fs.writeFileSync(process.env.SHARDGATE_ROOT + '/in-c', ''); return sleep(100) })`,
				}))
				p.hangsOnce = "hangs"
				p.expect(spell.Replace(fault.outcome(runner)), "a.test.js", "b.test.js", "c.test.js")
			})
		}
	})
}

func TestJSAloneAFileOwnsTheFailure(t *testing.T) {
	t.Parallel()
	for _, runner := range []string{"bun", "jest"} {
		p := newJSProject(t, shell.Suite{Runner: runner}, mapTree{"a.test.js": `$ test('t', () => { process.exitCode = 3 })`})
		p.expect("a.test.js[t=passed]!exit-code", "a.test.js")
	}
}

func TestJSRunnerThatCannotStart(t *testing.T) {
	forJSRunners(t, func(t *testing.T, runner string) {
		broken := `throw Error('bad ' + 'config')`
		commands := map[string]string{"bun": "bun test --preload ./broken.js", "node": "node --no-such-option --test"}
		p := newJSProject(t, shell.Suite{Runner: runner, Command: commands[runner]},
			mapTree{"a.test.js": jsPasses, "jest.config.js": broken, "vitest.config.mjs": broken, "broken.js": broken})
		decoded, _ := p.run("a.test.js")
		if len(decoded.Results) > 0 || decoded.Stray == nil || !strings.Contains(decoded.Stray.Message, "bad ") {
			t.Errorf("%s: %+v", summary(decoded), decoded.Stray)
		}
	})
}

func TestJSGlobalSetupIsNoFilesFault(t *testing.T) {
	t.Parallel()
	for _, runner := range []string{"jest", "vitest"} {
		p := newJSProject(t, shell.Suite{Runner: runner}, mapTree{
			"a.test.js": jsPasses, "up.cjs": `module.exports = () => { throw Error('no ' + 'database') }`,
			"jest.config.js":    `module.exports = {globalSetup: './up.cjs'}`,
			"vitest.config.mjs": `export default {test: {globalSetup: './up.cjs'}}`,
		})
		decoded, _ := p.expect("stray!setup", "a.test.js")
		wantText(t, decoded.Stray.Message, "no database")
	}
}

func TestJSFileThatTheConfigExcludesIsAbsent(t *testing.T) {
	t.Parallel()
	for _, runner := range []string{"bun", "vitest", "jest"} {
		p := newJSProject(t, shell.Suite{Runner: runner}, mapTree{
			"a.test.js": jsPasses, "b.test.js": jsPasses,
			"bunfig.toml":       "[test]\npathIgnorePatterns = ['b.test.js']\n",
			"jest.config.js":    `module.exports = {testPathIgnorePatterns: ['b.test.js']}`,
			"vitest.config.mjs": `export default {test: {exclude: ['b.test.js', 'node_modules']}}`,
		})
		p.expect(allPass("a.test.js"), "a.test.js", "b.test.js")
	}
}

func TestNodeForcedExitIsNoEarlyExit(t *testing.T) {
	t.Parallel()
	p := newJSProject(t, shell.Suite{Runner: "node", Command: "tsx --test --test-force-exit"},
		mapTree{"a.test.ts": `$ test('ok', (): void => { setInterval(() => {}, 1000) })`})
	p.expect(allPass("a.test.ts"), "a.test.ts")
}

func TestBunLogWithoutItsMiddleProvesNothingAcrossTheGap(t *testing.T) {
	adapter, err := New(shell.Suite{Runner: "bun"})
	must(t, err)
	filler := strings.Repeat("noise\n", MaxLogEnd/2)
	log := fmt.Sprintf("shardgate: starting a\n(pass) ok\nshardgate: starting b\n(pass) ok\n%s\nshardgate: starting c\n", filler)
	decoded := adapter.Decode([]string{"a", "b", "c"}, Output{Progress: []byte("start a\nstart b\nstart c\n"), Log: []byte(log), Exit: 139})
	if got := summary(decoded); got != "a[ok=passed] c[]!crash" {
		t.Error(got)
	}
}
