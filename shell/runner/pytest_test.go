package runner

import (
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

const pyPass = "def test_t(): pass\n"

func pytestProject(t *testing.T, suite shell.Suite, tree mapTree) *project {
	t.Helper()
	testenv.Need(t, "pytest")
	suite.Runner = "pytest"
	p := newProject(t, suite, tree)
	// What else is installed beside pytest differs from machine to machine.
	p.env = []string{"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"}
	return p
}

func needPytestPlugin(t *testing.T, module string) {
	t.Helper()
	probe := exec.Command(testenv.Need(t, "pytest"), "--version", "--version", "-p", module)
	probe.Dir, probe.Env = t.TempDir(), append(probe.Environ(), "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1")
	if probe.Run() != nil {
		testenv.Missing(t, module)
	}
}

func wantListed(t *testing.T, p *project, want ...string) {
	t.Helper()
	if got, err := p.list(); err != nil || !slices.Equal(got, want) {
		t.Fatalf("listed %q, %v; want %q", got, err, want)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestPytestFaults(t *testing.T) {
	const a, c = "test_a.py[test_t=passed] ", " test_c.py[test_t=passed]"
	const both = "def test_f(): assert 1 == 2\n" + pyPass
	const bothResults = a + "test_b.py[test_f=failed test_t=passed]" + c
	for name, fault := range map[string]struct{ b, options, plugin, want, message string }{
		"failure":          {b: both, want: bothResults, message: "assert 1 == 2"},
		"bail and co":      {b: both, options: "-x --collect-only --lf --sw --setup-only", want: bothResults},
		"own filter":       {b: both, options: "-k 'not test_f'", want: a + "test_b.py[test_t=passed]" + c},
		"all deselected":   {b: both, options: "-k nothing", want: "test_a.py[] test_b.py[] test_c.py[]"},
		"paths in addopts": {b: both, options: "test_other.py test_a.py", want: bothResults},
		"xdist":            {b: both, options: "-n 2 --dist loadfile", plugin: "xdist.plugin", want: bothResults},
		"bad option":       {b: both, options: "--no-such", want: "stray!early-exit", message: "--no-such"},
		"syntax error":     {b: "def (", want: a + "test_b.py[]!load-error" + c, message: "SyntaxError"},
		"no tests":         {want: a + "test_b.py[]" + c},
		"skipped whole":    {b: "pytest.importorskip('no_such')", want: a + "test_b.py[(module)=skipped]" + c},
		"skip and xfail":   {b: "def test_s(): pytest.skip()\ndef test_x(): pytest.xfail()", want: a + "test_b.py[test_s=skipped test_x=skipped]" + c},
		"os._exit":         {b: pyPass + "def test_x(): os._exit(0)", want: a + "test_b.py[test_t=passed]!early-exit", message: "in test_x"},
		"pytest.exit":      {b: "def test_x(): pytest.exit('bye', returncode=0)", want: a + "test_b.py[]!early-exit"},
		"sys.exit":         {b: "def test_x(): sys.exit(0)", want: a + "test_b.py[test_x=failed]" + c},
		"interrupt":        {b: "def test_x(): raise KeyboardInterrupt", want: a + "test_b.py[]!early-exit"},
		"exit on import":   {b: "os._exit(0)", want: "test_b.py[]!early-exit"},
		"segfault":         {b: "def test_x(): os.kill(os.getpid(), 11)", want: a + "test_b.py[]!crash", message: `test_b.py", line 2 in test_x`},
		"killed":           {b: "def test_x(): os.kill(os.getpid(), 9)", want: a + "test_b.py[]!crash", message: "SIGKILL"},
		"hang":             {b: "def test_x(): open('hung', 'w'); time.sleep(999)", want: a + "test_b.py[]!hang", message: `test_b.py", line 2 in test_x`},
		"exit 3 at end":    {b: "atexit.register(os._exit, 3)", want: "stray!exit-code"},
		"thread error":     {b: "def test_x(): t = threading.Thread(target=lambda: 1/0); t.start(); t.join()", want: a + "test_b.py[test_x=failed]" + c},
		"teardown error": {b: "@pytest.fixture(scope='module')\ndef f(): yield; 1/0\ndef test_x(f): pass",
			want: a + "test_b.py[test_x=passed (teardown)=failed]" + c, message: "ZeroDivisionError"},
		"own teardown error": {b: "@pytest.fixture\ndef f(): yield; 1/0\ndef test_x(f): pass\ndef test_y(f): assert 0",
			want: a + "test_b.py[test_x=passed test_x > (teardown)=failed test_y=failed test_y > (teardown)=failed]" + c},
		"session teardown error": {b: "@pytest.fixture(scope='session')\ndef f(): yield; 1/0\ndef test_x(f): pass",
			want: a + "test_b.py[test_x=passed] test_c.py[test_t=passed (teardown)=failed]"},
		"own timeout": {b: "@pytest.mark.timeout(0.2)\ndef test_x(): time.sleep(999)", plugin: "pytest_timeout", want: a + "test_b.py[test_x=failed]" + c, message: "Timeout"},
		"retry": {b: "n = []\ndef test_x(): n.append(1); assert len(n) > 1", options: "--reruns 2 -p xdist.plugin", plugin: "pytest_rerunfailures",
			want: a + "test_b.py[test_x=passed+retried]" + c},
		"control bytes": {b: "def test_x(): pytest.fail('a\\x00\\x1b[31mb\\udc80')", want: a + "test_b.py[test_x=failed]" + c},
		"forked child":  {b: "def test_x():\n if not os.fork(): pytest.exit('child')\n os.wait()", want: a + "test_b.py[test_x=passed]" + c},
		"all patched": {b: "def test_x():\n json.dumps = json.encoder.encode_basestring_ascii = time.perf_counter = os.write = os.access = lambda *a, **k: ''\n os.chdir('/')",
			want: a + "test_b.py[test_x=passed]" + c},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if fault.plugin != "" {
				needPytestPlugin(t, fault.plugin)
				fault.options += " -p " + fault.plugin
			}
			p := pytestProject(t, shell.Suite{}, mapTree{
				"pytest.ini": "[pytest]\naddopts = " + fault.options, "test_a.py": pyPass, "test_c.py": pyPass, "test_other.py": "import os; os._exit(9)",
				"test_b.py": "import atexit, json, os, pytest, sys, threading, time, unittest\n" + fault.b,
			})
			p.hangsOnce = "hung"
			decoded, _ := p.expect(fault.want, "test_a.py", "test_b.py", "test_c.py")
			wantText(t, messages(decoded), fault.message)
		})
	}
}

func TestPytestNamesEachFailedSubtest(t *testing.T) {
	t.Parallel()
	p := pytestProject(t, shell.Suite{}, mapTree{"test_a.py": `import unittest
class T(unittest.TestCase):
 def test_x(self):
  for i in 1, 0, 1, 2:
   with self.subTest(i=i, o=object()): assert i == 1
`})
	decoded, out := p.run("test_a.py")
	want := "test_a.py[T::test_x=passed T::test_x > (i=0, o=<object object>)=failed T::test_x > (i=2, o=<object object>)=failed]"
	if strings.HasPrefix(string(out.Progress), "version pytest 7") || strings.HasPrefix(string(out.Progress), "version pytest 8") {
		want = "test_a.py[T::test_x=failed]" // These stop at the first.
	}
	if got := summary(decoded); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	wantText(t, p.paste(p.runner.Reproduce([]string{"test_a.py"}, "T::test_x > (i=0)")), "assert 0 == 1")
}

func TestPytestNumbersASetAlikeEachTime(t *testing.T) {
	t.Parallel()
	p := pytestProject(t, shell.Suite{}, mapTree{"test_a.py": `import pytest
@pytest.mark.parametrize("x", list({(str(i),) for i in range(40)}))
def test_x(x): assert x[0] not in ("3", "7")
`})
	first, _ := p.run("test_a.py")
	wantText(t, summary(first), "=failed")
	p.expect(summary(first), "test_a.py")
}

func TestPytestKnowsACaseByItsValues(t *testing.T) {
	t.Parallel()
	p := pytestProject(t, shell.Suite{}, mapTree{"test_a.py": `import datetime, os, pathlib, pytest
from unittest import mock
class Lazy:
    def __init__(self, n): self.n, self.me = n, self
    def __repr__(self): os._exit(3)
def adds(n): return lambda x: x + n
ALL = [Lazy(1), Lazy(2), adds(1), adds(2), {1}, {2}, "a", "s", ValueError(1), ValueError(2), mock.Mock(), iter([]),
    datetime.date(2020, 1, 1), datetime.date(2020, 1, 2), pathlib.Path(__file__), pathlib.Path("b")][::int(os.environ["STEP"])]
@pytest.mark.parametrize("x", ALL, ids=[f"case{i}" for i in range(len(ALL))])
def test_x(x): pass
`})
	cases := func(step string) (all []artifacts.Case) {
		p.env = []string{"STEP=" + step}
		decoded, _ := p.run("test_a.py")
		for _, test := range decoded.Results[0].Tests {
			all = append(all, test.Case)
		}
		return all
	}
	forward, backward := cases("1"), cases("-1")
	slices.Reverse(backward)
	if !slices.Equal(forward, backward) || slices.Contains(forward, 0) || len(slices.Compact(slices.Sorted(slices.Values(forward)))) != 16 {
		t.Errorf("forward %x\nbackward %x", forward, backward)
	}
}

func messages(decoded Decoded) string {
	var all []string
	for _, result := range decoded.Results {
		all = append(all, result.Message)
		for _, test := range result.Tests {
			all = append(all, test.Message)
		}
	}
	if decoded.Stray != nil {
		all = append(all, decoded.Stray.Message)
	}
	return strings.Join(all, "\n")
}

func TestPytestListsWithoutImportingAndRunsExactlyInOrder(t *testing.T) {
	t.Parallel()
	tree := mapTree{
		"py/pytest.ini": "[pytest]\ntestpaths = t\n", "py/t/conftest.py": "collect_ignore = ['test_ignored.py']", "py/t/test_ignored.py": pyPass,
		"py/t/test_exits.py": "import os; os._exit(9)", "py/t/test_slow.py": pyPass, "py/t/pkg/__init__.py": "", "py/t/pkg/sub/__init__.py": "",
		"py/lib/mine.py": "", "py/else/check.py": "import mine\n" + pyPass,
	}
	files := []string{"py/t/test_ü x.py", "py/t/pkg/sub/test_q.py", "py/t/[d]/test_[b].py", "py/t/pkg/test_p.py", "py/t/-x/test_d.py"}
	for _, file := range files {
		tree[file] = pyPass
	}
	p := pytestProject(t, shell.Suite{Dir: "py", Command: "PYTHONPATH=lib pytest", Exclude: []string{"**/*slow.py"}}, tree)
	wantListed(t, p, slices.Sorted(slices.Values(append(files, "py/t/test_exits.py")))...)
	files = append(files, "py/else/check.py")
	_, out := p.expect(strings.Join(files, "[test_t=passed] ")+"[test_t=passed]", files...)
	wantText(t, string(out.Progress), "version pytest ", "load t/test_ü x.py\n", "start t/[d]/test_[b].py\n")
	p.expect("py/t/test_ignored.py[]", "py/t/test_missing.py", "py/t/test_ignored.py")
	p.expect("stray!early-exit", "py/t/test_missing.py")
}

func TestPytestBrokenConftest(t *testing.T) {
	t.Parallel()
	p := pytestProject(t, shell.Suite{}, mapTree{"a/test_a.py": pyPass, "b/test_b.py": pyPass, "b/conftest.py": "import no_such"})
	if _, err := p.list(); err == nil || !strings.Contains(err.Error(), "no_such") {
		t.Errorf("listing gave %v", err)
	}
	p.expect("a/test_a.py[test_t=passed]", "a/test_a.py")
	p.expect("b/test_b.py[]!load-error", "b/test_b.py")
}

func TestPytestYields(t *testing.T) {
	t.Parallel()
	const asks = "import os, pytest\n@pytest.fixture(scope='session')\ndef f(): yield; END\ndef test_t(f): open(os.environ['SHARDGATE_YIELD'], 'w').close()"
	p := pytestProject(t, shell.Suite{}, mapTree{
		"test_a.py": strings.Replace(asks, "END", "open('down', 'w').write('torn')", 1), "test_b.py": pyPass, "test_c.py": strings.Replace(asks, "END", "1/0", 1),
	})
	p.expect("test_a.py[test_t=passed]", "test_a.py", "test_b.py")
	wantText(t, string(p.read(filepath.Join(p.root, "down"))), "torn")
	p.expect("stray!failed", "test_c.py", "test_b.py")
}

func TestPytestSplitsAndReproduces(t *testing.T) {
	t.Parallel()
	p := pytestProject(t, shell.Suite{}, mapTree{"src/mine.py": "", "t/test_a.py": `import mine, pytest
def test_z(): pass
@pytest.mark.parametrize("v", ["it's", ""])
def test_p(v): assert not v
class TestC:
    def test_1(self): pass
    def test_2(self): pass
`})
	p.env = append(p.env, "SHARDGATE_PART=1/2")
	p.expect("t/test_a.py[test_z=passed TestC::test_1=passed TestC::test_2=passed]", "t/test_a.py")
	p.env = append(p.env, "SHARDGATE_PART=2/2")
	p.expect("t/test_a.py[test_p[it's]=failed test_p[]=passed]", "t/test_a.py")
	wantText(t, p.paste(p.runner.Reproduce([]string{"t/test_a.py"}, "test_p[it's]")), "1 failed in")
}

// paste runs a command in the suite's folder, and returns what it printed.
func (p *project) paste(command string) string {
	cmd := exec.Command("sh", "-c", command)
	cmd.Dir = filepath.Join(p.root, p.suite.Dir)
	cmd.Env = append(cmd.Environ(), p.env...)
	printed, _ := cmd.CombinedOutput()
	return string(printed)
}

func TestPytestIgnoresAnEditableInstallOfAnotherCheckout(t *testing.T) {
	other := t.TempDir()
	for name, content := range map[string]string{".git/HEAD": "", "lib/pkg.py": "commit = 'other'"} {
		must(t, os.MkdirAll(filepath.Join(other, filepath.Dir(name)), 0o755))
		must(t, os.WriteFile(filepath.Join(other, name), []byte(content), 0o644))
	}
	p := pytestProject(t, shell.Suite{Command: "env pytest -q"}, mapTree{
		"lib/pkg.py": "commit = 'this'",
		"test_a.py": `import pkg, subprocess, sys
def test_t():
    assert pkg.commit == 'this'
    subprocess.run([sys.executable, '-c', 'import pkg; assert pkg.commit == "this"'], check=True)
`})
	p.env = append(p.env, "PYTHONPATH="+filepath.Join(other, "lib"))
	p.expect("test_a.py[test_t=passed]", "test_a.py")
}

func TestPytestSharesBytecodeOnlyWhereItIsTheSame(t *testing.T) {
	t.Parallel()
	const knowsItsPlace = "def test_t(): assert test_t.__code__.co_filename == __file__\n"
	const warns = "def test_t(): assert (False, 'a tuple is always true')\n"
	const patches = "import ast\nfrom _pytest.assertion import rewrite\nrewrite.AssertionRewriter.visit_Assert = lambda self, node: ast.parse('pass').body\n"
	const fails = "def test_t(): assert False\n"
	store := t.TempDir()
	commit := func(tree mapTree) *project {
		p := pytestProject(t, shell.Suite{}, tree)
		p.store, p.env = store, append(p.env, "PYTHONDONTWRITEBYTECODE=")
		return p
	}
	commit(mapTree{"test_a.py": knowsItsPlace, "test_w.py": warns}).expect("test_a.py[test_t=passed] test_w.py[test_t=passed]", "test_a.py", "test_w.py")
	commit(mapTree{"conftest.py": patches, "test_f.py": fails}).expect("test_f.py[test_t=passed]", "test_f.py")
	kept, err := filepath.Glob(store + "/*")
	if must(t, err); len(kept) != 2 {
		t.Fatalf("kept %q, want test_a.py and conftest.py", kept)
	}

	next := commit(mapTree{"test_moved.py": knowsItsPlace, "test_w.py": warns, "test_f.py": fails, "pytest.ini": "[pytest]\nfilterwarnings = error\n"})
	const want = "test_moved.py[test_t=passed] test_f.py[test_t=failed] test_w.py[]!load-error"
	next.expect(want, "test_moved.py", "test_f.py", "test_w.py")
	for _, file := range kept {
		must(t, os.Truncate(file, 10))
	}
	next.expect(want, "test_moved.py", "test_f.py", "test_w.py")
}

func TestPytestReproducesAThreadsError(t *testing.T) {
	suite := shell.Suite{Runner: "pytest", Dir: "."}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "test_a.py"), []byte("import threading\ndef test_x(): t = threading.Thread(target=lambda: 1/0); t.start(); t.join()"), 0o644); err != nil {
		t.Fatal(err)
	}
	testenv.Need(t, "pytest")
	run := func(options string) (string, error) {
		command := exec.Command("sh", "-c", "pytest test_a.py"+options)
		command.Dir = dir
		output, err := command.CombinedOutput()
		return string(output), err
	}
	warning, err := run("")
	if _, failure := run(OptionsToShow(suite, warning)); err != nil || failure == nil {
		t.Errorf("it ends with %v, and with the options %v:\n%s", err, failure, warning)
	}
}
