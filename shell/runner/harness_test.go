package runner

import (
	"bytes"
	"cmp"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"shardgate/scripts/testenv"
	"shardgate/shell"
)

// mapTree is a Tree of file contents by path.
type mapTree map[string]string

func (m mapTree) Files() []string { return slices.Sorted(maps.Keys(m)) }

// Submodules are the folders that hold a file ".git".
func (m mapTree) Has(name string) bool { _, has := m[name]; return has }

func (m mapTree) MayMention(word string, extensions []string) bool {
	return slices.ContainsFunc(m.Files(), func(file string) bool {
		return slices.Contains(extensions, filepath.Ext(file)) && strings.Contains(m[file], word)
	})
}

func (m mapTree) Submodules() (folders []string) {
	for _, file := range m.Files() {
		if folder, found := strings.CutSuffix(file, "/.git"); found {
			folders = append(folders, folder)
		}
	}
	return folders
}

func (m mapTree) Read(path string) ([]byte, error) {
	if content, found := m[path]; found {
		return []byte(content), nil
	}
	return nil, fs.ErrNotExist
}

// project is a repository in a temporary folder, in which an adapter's script runs as on a host.
type project struct {
	t      testing.TB
	root   string
	store  string
	tree   mapTree
	suite  shell.Suite
	runner Runner
	// env is added to the script's environment. A test can touch $SHARDGATE_YIELD to ask for a yield.
	env []string
	// hangsOnce, if set, is a file under root. Soon after a test has made it, the script is killed as
	// if timed out, which keeps tests of hangs quick on an idle machine and right on a busy one.
	hangsOnce string
}

func newProject(t testing.TB, suite shell.Suite, tree mapTree) *project {
	t.Helper()
	suite.Dir = cmp.Or(suite.Dir, ".")
	suite.Timeout = cmp.Or(suite.Timeout, 3*time.Minute)
	adapter, err := New(suite)
	must(t, err)
	p := &project{t: t, root: t.TempDir(), store: t.TempDir(), tree: tree, suite: suite, runner: adapter}
	for name, content := range tree {
		file := filepath.Join(p.root, name)
		must(t, os.MkdirAll(filepath.Dir(file), 0o755))
		must(t, os.WriteFile(file, []byte(content), 0o755))
	}
	return p
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// list lists the suite's files as the pool does.
func (p *project) list() ([]string, error) {
	p.t.Helper()
	var out Output
	if p.runner.Traits().ListsOnHost {
		out = p.script("list", nil)
	}
	return p.runner.Listed(out, p.tree.Files())
}

// run runs files, which are relative to the repository.
func (p *project) run(files ...string) (Decoded, Output) {
	p.t.Helper()
	out := p.script("run", files)
	return p.runner.Decode(files, out), out
}

// expect runs files and compares the summary of the outcome.
func (p *project) expect(want string, files ...string) (Decoded, Output) {
	p.t.Helper()
	decoded, out := p.run(files...)
	if got := summary(decoded); got != want {
		p.t.Fatalf("got  %s\nwant %s\n%+v\nexit %d, log:\n%s", got, want, decoded.Stray, out.Exit, logEnd(out.Log))
	}
	return decoded, out
}

// summary is an outcome on one line: "a.py[one=passed two=failed] b.py[]!crash stray!hang".
func summary(decoded Decoded) string {
	var words []string
	for _, result := range decoded.Results {
		var tests []string
		for _, test := range result.Tests {
			word := test.Name + "=" + test.Status.String()
			if test.Retried {
				word += "+retried"
			}
			tests = append(tests, word)
		}
		word := result.Path + "[" + strings.Join(tests, " ") + "]"
		if result.Fault != "" {
			word += "!" + string(result.Fault)
		}
		words = append(words, word)
	}
	if decoded.Stray != nil {
		words = append(words, "stray!"+string(decoded.Stray.Reason))
	}
	return strings.Join(words, " ")
}

func (p *project) script(verb string, files []string) Output {
	p.t.Helper()
	state := p.t.TempDir()
	at := func(name string) string { return filepath.Join(state, name) }
	must(p.t, os.CopyFS(state, Assets))
	must(p.t, os.Mkdir(at("out"), 0o755))
	must(p.t, os.Mkdir(at("tmp"), 0o755))
	var lines strings.Builder
	for _, file := range files {
		lines.WriteString(base{suite: p.suite}.local(file) + "\n")
	}
	must(p.t, os.WriteFile(at("files"), []byte(lines.String()), 0o644))
	must(p.t, os.WriteFile(at("progress"), nil, 0o644))
	log, err := os.OpenFile(at("log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	must(p.t, err)
	defer func() { must(p.t, log.Close()) }()

	cmd := exec.Command(testenv.Need(p.t, "bash"), "-c", `(. "$SHARDGATE_ASSETS/$0.sh"); exit $?`, p.suite.Runner, verb)
	cmd.Dir = filepath.Join(p.root, p.suite.Dir)
	// A host drops these too. They are there when this repository gates itself.
	inherited := slices.DeleteFunc(cmd.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "SHARDGATE_") && !strings.HasPrefix(v, "SHARDGATE_JOB_")
	})
	cmd.Env = append(inherited, "CI=true", "TZ=UTC", "TMPDIR="+at("tmp"),
		"SHARDGATE_ASSETS="+at("assets"), "SHARDGATE_COMMAND="+p.runner.Command(), "SHARDGATE_FILES="+at("files"),
		"SHARDGATE_OUT="+at("out"), "SHARDGATE_STORE="+p.store, "SHARDGATE_PROGRESS="+at("progress"), "SHARDGATE_YIELD="+at("yield"))
	cmd.Env = append(cmd.Env, p.env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(p.t, cmd.Start())

	out := Output{Reports: map[string][]byte{}}
	out.TimedOut = p.supervise(cmd, at("progress"))
	if out.Exit = cmd.ProcessState.ExitCode(); out.Exit < 0 {
		out.Exit = 128 + int(cmd.ProcessState.Sys().(syscall.WaitStatus).Signal())
	}
	out.Progress, out.Log = p.read(at("progress")), p.read(at("log"))
	entries, err := os.ReadDir(at("out"))
	must(p.t, err)
	size := 0
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			out.Reports[entry.Name()] = p.read(at("out/" + entry.Name()))
			size += len(out.Reports[entry.Name()])
		}
	}
	if size > MaxReports {
		out.Reports = nil
	}
	return out
}

func (p *project) read(file string) []byte {
	content, err := os.ReadFile(file)
	must(p.t, err)
	return content
}

var turnLine = regexp.MustCompile(`(?m)^(load|start) `)

// supervise waits for the script, ends the process group that it leads, and says whether it timed out.
func (p *project) supervise(cmd *exec.Cmd, progress string) (timedOut bool) {
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	signal := func(number syscall.Signal) { _ = syscall.Kill(-cmd.Process.Pid, number) }
	defer signal(syscall.SIGKILL)
	deadline, turns := time.Now().Add(p.suite.Timeout), 0
	for time.Now().Before(deadline) {
		select {
		case <-exited:
			return false
		case <-time.After(20 * time.Millisecond):
		}
		if now := len(turnLine.FindAll(bytes.TrimSpace(p.read(progress)), -1)); now > turns {
			deadline, turns = time.Now().Add(p.suite.Timeout), now
		}
		if p.hangsOnce != "" && os.Remove(filepath.Join(p.root, p.hangsOnce)) == nil {
			deadline = time.Now().Add(time.Second)
		}
	}
	signal(syscall.SIGTERM)
	for grace := time.Now().Add(5 * time.Second); time.Now().Before(grace) && syscall.Kill(-cmd.Process.Pid, 0) == nil; {
		time.Sleep(20 * time.Millisecond)
	}
	signal(syscall.SIGKILL)
	<-exited
	return true
}
