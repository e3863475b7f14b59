package runner

import (
	"os"
	"path/filepath"
	"testing"

	"shardgate/shell"
)

func TestVitestPlacesTypeErrors(t *testing.T) {
	t.Parallel()
	typeTest := func(value string) string {
		return "import {n} from './lib'; declare function test(name: string, body: () => void): void;\n" +
			"test('types', () => { const x: number = " + value + " })"
	}
	p := newJSProject(t, shell.Suite{Runner: "vitest", Command: "vitest run --typecheck"}, mapTree{
		"tsconfig.json": `{"compilerOptions": {"types": [], "lib": ["es5"], "skipLibCheck": true}, "include": ["*.ts"]}`,
		"lib.ts":        "export const n = 1",
		"a.test-d.ts":   typeTest("n"),
		"b.test-d.ts":   typeTest("n"),
		"bad.test-d.ts": typeTest("`${n}`"),
		"run.test.js":   jsPasses,
	})
	cache := t.TempDir()
	p.env = append(p.env, "SHARDGATE_CACHE="+cache)
	expect := func(want string, files ...string) Decoded {
		t.Helper()
		decoded, out := p.run(files...)
		if got := sortedSummary(decoded); got != want {
			t.Fatalf("got  %s\nwant %s\n%s", got, want, logEnd(out.Log))
		}
		return decoded
	}
	expect("a.test-d.ts[types=passed] b.test-d.ts[types=passed] run.test.js[ok=passed]", "a.test-d.ts", "b.test-d.ts", "run.test.js")

	must(t, os.WriteFile(filepath.Join(p.root, "lib.ts"), []byte("export const n = 1, s: string = 2"), 0o644))
	decoded := expect("a.test-d.ts[(types in lib.ts)=failed types=passed] bad.test-d.ts[types=failed] run.test.js[ok=passed]",
		"run.test.js", "a.test-d.ts", "bad.test-d.ts")
	wantText(t, messages(decoded), "lib.ts:1:21: Type 'number' is not assignable")

	// A recheck starts from what tsc has kept, and must hear of the same errors.
	root, err := filepath.EvalSymlinks(p.root)
	must(t, err)
	wantText(t, string(p.read(filepath.Join(cache, "tsc", root, "dist", "tsbuildinfo"))), "is not assignable")
	expect("bad.test-d.ts[(types in lib.ts)=failed types=failed]", "bad.test-d.ts")

	must(t, os.Remove(filepath.Join(p.root, "tsconfig.json")))
	if decoded, out := p.run("a.test-d.ts"); len(decoded.Results) != 1 || !decoded.Results[0].Failing() {
		t.Errorf("with a checker that cannot start: %s\n%s", summary(decoded), logEnd(out.Log))
	}
}
