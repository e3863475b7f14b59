package runner

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shardgate/scripts/testenv"
	"shardgate/shell"
)

const goPass = "func TestT(t *testing.T) {}\n"

// goFile is a test file that imports whichever of a few packages its body uses.
func goFile(body string) string {
	source := "package p\n"
	for _, name := range []string{"bytes", "fmt", "os", "os/exec", "syscall", "testing", "time"} {
		if strings.Contains(body, filepath.Base(name)+".") {
			source += `import "` + name + "\"\n"
		}
	}
	return source + body
}

func goProject(t *testing.T, suite shell.Suite, tree mapTree) *project {
	t.Helper()
	t.Parallel()
	testenv.Need(t, "go")
	suite.Runner = "go"
	tree[filepath.Join(suite.Dir, "go.mod")] = "// A comment.\r\nmodule \"example.com/m\"\r\n\r\ngo 1.22\r\n"
	p := newProject(t, suite, tree)
	track := exec.Command("sh", "-c", "git init -q && git add -A")
	track.Dir = p.root
	must(t, track.Run())
	return p
}

func TestGoBlamesTheHostForABrokenAwk(t *testing.T) {
	p := goProject(t, shell.Suite{}, mapTree{"a/a_test.go": goFile(goPass)})
	tools := t.TempDir()
	must(t, os.WriteFile(filepath.Join(tools, "awk"), []byte("#!/bin/sh\necho out of order >&2; exit 2"), 0o755))
	p.env = []string{"PATH=" + tools + ":" + os.Getenv("PATH")}
	if got, _ := p.run("a"); got.Lacks == nil || !strings.Contains(got.Lacks.Message, "out of order") || len(got.Results) > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestGoFaults(t *testing.T) {
	const fails = "func TestF(t *testing.T) { t.Error(\"wrong\") }\n"
	faults := map[string]struct{ body, want, message string }{
		"failure":   {fails + goPass, "[TestF=failed TestT=passed]", "wrong"},
		"syntax":    {"func (", "[]!load-error", "p_test.go"},
		"import":    {`import _ "example.com/m/nowhere"`, "[]!load-error", "nowhere"},
		"vet":       {`func TestV(t *testing.T) { fmt.Printf("%d", "") }`, "[]!load-error", "Printf"},
		"empty":     {"", "[]", ""},
		"skipped":   {"func TestS(t *testing.T) { t.Skip() }", "[TestS=skipped]", ""},
		"osexit":    {"func TestX(t *testing.T) { os.Exit(0) }", "[TestX=failed]!crash", "os.Exit(0)"},
		"sysexit":   {"func TestX(t *testing.T) { t.Log(`last words`); syscall.Exit(0) }", "[]!early-exit", "last words"},
		"killed":    {goPass + "func TestX(t *testing.T) { syscall.Kill(os.Getpid(), 9); time.Sleep(time.Hour) }", "[TestT=passed]!crash", "in TestX: the process died of SIGKILL"},
		"panic":     {"func TestX(t *testing.T) { panic(`boom`) }\n" + goPass, "[TestX=failed]!crash", "panic: boom"},
		"goroutine": {"func TestX(t *testing.T) { go panic(`boom`); time.Sleep(time.Hour) }", "[]!crash", "in TestX: panic: boom"},
		"cleanup":   {"func TestX(t *testing.T) { t.Cleanup(t.Fail) }", "[TestX=failed]", ""},
		"exit3":     {goPass + "func TestMain(m *testing.M) { m.Run(); os.Exit(3) }", "[TestT=passed]!exit-code", "status 3"},
		"exit0":     {fails + "func TestMain(m *testing.M) { m.Run(); os.Exit(0) }", "[TestF=failed]", ""},
		"norun":     {goPass + "func TestMain(m *testing.M) {}", "[]!early-exit", ""},
		"benchonly": {"func BenchmarkB(b *testing.B) {}\nfunc TestMain(m *testing.M) { fmt.Println(`no -bench`) }", "[]", ""},
		"noexample": {"func Example() {\n// Output: 2\n}\nfunc TestMain(m *testing.M) {}", "[]!early-exit", ""},
		"twice":     {fails, "[TestF=failed TestF #2=passed]", ""},
		"kinds": {"func TestP(t *testing.T) { for _, n := range []string{`a b`, `a b`} { t.Run(n, func(t *testing.T) { t.Log(`x`) }) }; t.Run(`f (1s)`, func(t *testing.T) { t.Parallel(); t.Error(`deep`) }) }\n" +
			"func FuzzF(f *testing.F) { f.Add(1); f.Fuzz(func(*testing.T, int) {}) }\nfunc Example() {\nfmt.Print(1)\n// Output: 2\n}",
			"[TestP/a_b=passed TestP/a_b#01=passed TestP/f_(1s)=failed TestP=failed FuzzF/seed#0=passed FuzzF=passed Example=failed]", "got:\n1"},
		"noise": {"func TestN(t *testing.T) { fmt.Print(\"--- FAIL: Fake (0s)\\nexit 1\\n\\x00\\xff\\n\"); os.Stdout.Write(bytes.Repeat([]byte{'x'}, 40e6-5)) }", "[TestN=passed]", ""},
		"child": {"func TestC(t *testing.T) { c := exec.Command(`sleep`, `999`); c.Stdout = os.Stdout; c.Start() }", "[TestC=passed]", ""},
	}
	tree := mapTree{"twice/x_test.go": "package p_test\nimport \"testing\"\nfunc TestF(t *testing.T) {}", "plain/p.go": "package p", "broken/p.go": "package p\nvar x int = ``"}
	for name, fault := range faults {
		tree[name+"/p_test.go"] = goFile(fault.body)
	}
	faults["plain"] = struct{ body, want, message string }{want: "[]"}
	faults["broken"] = struct{ body, want, message string }{want: "[]!load-error", message: "cannot use"}
	p := goProject(t, shell.Suite{}, tree)
	p.env = []string{"GOFLAGS=-failfast -skip=Test"}
	names := slices.Sorted(maps.Keys(faults))
	wantListed(t, p, names...)
	decoded, out := p.run(names...)
	if len(decoded.Results) != len(faults) || decoded.Stray != nil {
		t.Fatalf("got %s\n%s", summary(decoded), logEnd(out.Log))
	}
	for i, result := range decoded.Results {
		one := Decoded{Results: decoded.Results[i : i+1]}
		if got, want := summary(one), result.Path+faults[result.Path].want; got != want || result.Seconds <= 0 && result.Fault == "" {
			t.Errorf("got %s in %g s, want %s\n%s", got, result.Seconds, want, messages(one))
		}
		wantText(t, messages(one), faults[result.Path].message)
	}
	wantText(t, string(out.Progress), "version go1.", "start panic\nfail panic\n")
	if turns := strings.Count(string(out.Progress), "start "); turns != len(names) {
		t.Errorf("%d turns were announced, want %d", turns, len(names))
	}
}

func TestGoHangsAndYields(t *testing.T) {
	p := goProject(t, shell.Suite{}, mapTree{
		"p_test.go":       goFile(goPass),
		"hangs/p_test.go": goFile(goPass + "func TestH(t *testing.T) { t.Log(`waiting`); os.Create(`../hung`); time.Sleep(time.Hour) }"),
		"asks/p_test.go":  goFile("func TestY(t *testing.T) { os.Create(os.Getenv(`SHARDGATE_YIELD`)) }"),
	})
	p.hangsOnce = "hung"
	decoded, _ := p.expect(".[TestT=passed] hangs[TestT=passed]!hang", ".", "hangs", "asks")
	wantText(t, messages(decoded), "in TestH", "waiting")
	p.expect("asks[TestY=passed]", "asks", "hangs", ".")
	p.expect("stray!early-exit", "missing")

	p.runner, _ = New(shell.Suite{Runner: "go", Command: "go test -timeout 1s -run TestH"})
	p.hangsOnce = ""
	p.expect("hangs[]!hang", "hangs")
	p.runner, _ = New(shell.Suite{Runner: "go", Command: "/no/such/go test"})
	p.expect("stray!early-exit", ".")
}

func TestGoModulesTagsAndFlags(t *testing.T) {
	p := goProject(t, shell.Suite{Dir: "go dir", Command: "env A=1 go test -short -tags 'x y' -exec 'env B=2' ./... -count 1", Exclude: []string{"**/slow"}}, mapTree{
		"go dir/go.work": "go 1.22\nuse .\nuse ./in\nuse ./_used", "go dir/_used/go.mod": "module used", "go dir/_used/p_test.go": goFile(goPass),
		"go dir/tagged/p_test.go": "//go:build y\n\n" + goFile("func TestT(t *testing.T) { if !testing.Short() || os.Getenv(`A`)+os.Getenv(`B`) != `12` { t.Fail() } }"),
		"go dir/slow/p_test.go":   goFile(goPass),
		"go dir/in/go.mod":        "module in", "go dir/in/p_test.go": goFile(goPass),
		"go dir/out/go.mod": "module out", "go dir/out/sub/p_test.go": goFile("func TestT(t *testing.T) { t.Run(`a(`, func(t *testing.T) { t.Fail() }) }"),
		"go dir/testdata/go.mod": "broken", "go dir/_old/go.mod": "broken",
	})
	wantListed(t, p, "go dir/_used", "go dir/in", "go dir/out/sub", "go dir/tagged")
	p.expect("go dir/tagged[TestT=passed] go dir/out/sub[TestT/a(=failed TestT=failed] go dir/in[TestT=passed]", "go dir/tagged", "go dir/out/sub", "go dir/in")
	wantText(t, p.paste(p.runner.Reproduce([]string{"go dir/in", "go dir/tagged"}, "TestT")), "ok  \tin", "ok  \texample.com/m/tagged")

	p.suite.Command = "go test -tags=y ./tagged/..."
	p.runner, _ = New(p.suite)
	wantListed(t, p, "go dir/tagged")
	if _, err := New(shell.Suite{Runner: "go", Command: "make test"}); err == nil {
		t.Error("a command without go test was accepted")
	}
}

func TestGoTellsAParentsOwnFailureFromItsSubtests(t *testing.T) {
	const old = "t.Run(`old`, func(t *testing.T) { t.Fail() })\n"
	p := goProject(t, shell.Suite{}, mapTree{"p/p_test.go": goFile(
		"func TestA(t *testing.T) {\nt.Log(`hello`)\n" + old + "}\nfunc TestB(t *testing.T) {\n" + old + "t.Fatal(`no login`)\n}")})
	decoded, _ := p.expect("p[TestA/old=failed TestA=failed TestB/old=failed TestB=failed TestB/(itself)=failed]", "p")
	wantText(t, decoded.Results[0].Tests[4].Message, "no login")
	wantText(t, p.paste(p.runner.Reproduce([]string{"p"}, "TestB/(itself)")), "no login")
}

func TestGoTellsAFailedDownloadFromABrokenPackage(t *testing.T) {
	const sum = " h1:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=\n"
	tree := mapTree{"unnamed/p.go": "package p\nimport _ \"example.com/unnamed\""}
	// Without pruning, Go needs the module's go.mod before it looks at any package.
	for folder, version := range map[string]string{"pruned": "1.22", "unpruned": "1.16"} {
		tree[folder+"/go.mod"] = "module m\ngo " + version + "\nrequire example.com/dep v1.0.0\n"
		tree[folder+"/go.sum"] = "example.com/dep v1.0.0" + sum + "example.com/dep v1.0.0/go.mod" + sum
		tree[folder+"/p.go"] = "package p\nimport _ \"example.com/dep\""
	}
	p := goProject(t, shell.Suite{}, tree)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, err := strconv.Atoi(strings.Split(r.URL.Path, "/")[1])
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(status)
	}))
	defer proxy.Close()
	for setting, lacks := range map[string]bool{"off": true, proxy.URL + "/reset": true, proxy.URL + "/503": true, proxy.URL + "/404": false} {
		p.env = []string{"GOPROXY=" + setting, "GONOPROXY=none", "GOFLAGS=-mod=readonly", "GOMODCACHE=" + t.TempDir()}
		for _, folder := range []string{"pruned", "unpruned"} {
			if decoded, out := p.run(folder); (decoded.Lacks != nil) != lacks || (len(decoded.Results) == 0) != lacks {
				t.Errorf("%s with GOPROXY=%s: %+v\n%s", folder, setting, decoded, out.Log)
			}
		}
		p.expect("unnamed[]!load-error", "unnamed")
	}
}

func TestGoSplits(t *testing.T) {
	p := goProject(t, shell.Suite{Command: "go test -skip TestD"}, mapTree{"p_test.go": goFile(
		"func TestA(t *testing.T) { t.Run(`TestAB`, func(*testing.T) {}) }\nfunc TestAB(*testing.T) {}\nfunc TestÇ_x(*testing.T) {}\nfunc TestD(*testing.T) {}")})
	p.env = []string{"SHARDGATE_PART=1/2"}
	p.expect(".[TestA/TestAB=passed TestA=passed]", ".")
	p.env = []string{"SHARDGATE_PART=2/2"}
	p.expect(".[TestAB=passed TestÇ_x=passed]", ".")
}
