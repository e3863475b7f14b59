package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"shardgate/artifacts"
	"shardgate/scripts/sshtest"
	"shardgate/scripts/testenv"
)

// farm is a repository of bash tests, and OpenSSH hosts behind a bastion to gate it on.
type farm struct {
	*sshtest.Lab
	t    *testing.T
	repo *testenv.Repo
	// out is the folder that tests know as $OUT. Each appends its name and host to "starts" there.
	out string
}

func (f *farm) check(err error)     { f.t.Helper(); testenv.Must(f.t, err) }
func (f *farm) equal(got, want any) { f.t.Helper(); testenv.Equal(f.t, got, want) }
func (f *farm) eventually(what string, holds func() bool) {
	f.t.Helper()
	testenv.Eventually(f.t, what, holds)
}

// blocks is a test that runs until the file "go" exists.
const blocks = `echo $$ >>"$OUT/pids"; until [ -e "$OUT/go" ]; do sleep 0.05; done`

func newFarm(t *testing.T, options sshtest.Options, slots int, suite string) *farm {
	t.Helper()
	t.Parallel()
	f := &farm{Lab: sshtest.Start(t, options), t: t, repo: testenv.NewRepo(t), out: t.TempDir()}
	if !strings.Contains(suite, "runner") {
		suite += "\nrunner = 'command'\ncommand = 'echo {file} \"${HOME%/home}\" >>\"$OUT/starts\"; bash {file}'\ninclude = ['*.t']"
	}
	config := fmt.Sprintf("[[suite]]\n%s\nenv = {OUT = %q}\n[ssh]\nconfig = %q\n", suite, f.out, f.Config)
	for _, host := range f.Hosts {
		config += fmt.Sprintf("[[host]]\nname = %q\nslots = %d\nmax_load = 0\n", host.Name, slots)
	}
	f.check(os.WriteFile(filepath.Join(f.out, "config"), []byte(config), 0o600))
	// No test is left waiting, and no lease is left to lapse.
	t.Cleanup(func() {
		f.release()
		marks, _ := filepath.Glob(filepath.Join(f.Dir, "*/home/.cache/shardgate/*/runs/*/live"))
		for _, live := range marks {
			_ = os.WriteFile(filepath.Join(live, "close"), nil, 0o600)
			f.eventually("the keeper ends", func() bool { _, err := os.Stat(live); return err != nil })
		}
	})
	return f
}

// commit writes files, given as name and content in turn, and tags the commit.
func (f *farm) commit(tag string, files ...string) {
	f.t.Helper()
	f.repo.Git("tag", tag, f.repo.Commit(files...))
}

func (f *farm) release() { f.check(os.WriteFile(filepath.Join(f.out, "go"), nil, 0o600)) }

func (f *farm) lines(name string) []string {
	data, _ := os.ReadFile(filepath.Join(f.out, name))
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
}

// starts lists the hosts on which a file has been started, in order.
func (f *farm) starts(file string) []string {
	var hosts []string
	for _, line := range f.lines("starts") {
		if strings.Contains(line, file+" ") {
			hosts = append(hosts, filepath.Base(line))
		}
	}
	return hosts
}

func (f *farm) awaitBlocked(count int) {
	f.t.Helper()
	f.eventually("a test blocks", func() bool { return len(f.lines("pids")) >= count })
}

func (f *farm) blockedAreGone() bool {
	return !slices.ContainsFunc(f.lines("pids"), func(pid string) bool {
		state, _ := exec.Command("ps", "-o", "state=", "-p", pid).Output()
		return len(state) > 0 && state[0] != 'Z'
	})
}

type command struct {
	*exec.Cmd
	f              *farm
	stdout, stderr strings.Builder
}

func (f *farm) start(args ...string) *command {
	f.t.Helper()
	c := &command{Cmd: exec.CommandContext(f.t.Context(), "shardgate", args...), f: f}
	c.Dir, c.Stdout, c.Stderr = f.repo.Root, &c.stdout, &c.stderr
	c.Env = append(os.Environ(), "SHARDGATE_CONFIG="+filepath.Join(f.out, "config"), "SHARDGATE_LEDGER="+filepath.Join(f.out, "ledger"))
	f.check(c.Start())
	return c
}

// exits waits for a status, and returns all output.
func (c *command) exits(status int) string {
	c.f.t.Helper()
	_ = c.Wait()
	output := c.stdout.String() + c.stderr.String()
	if got := c.ProcessState.ExitCode(); got != status {
		c.f.t.Fatalf("%v: exit status %d, want %d\n%s", c.Args, got, status, output)
	}
	return output
}

func (c *command) verdict(status int) artifacts.Verdict {
	c.f.t.Helper()
	c.exits(status)
	var v artifacts.Verdict
	c.f.check(json.Unmarshal([]byte(c.stdout.String()), &v))
	return v
}

func findings(list []artifacts.Finding) []string {
	var found []string
	for _, finding := range list {
		found = append(found, strings.TrimSpace(finding.File+" "+string(finding.Reason)))
	}
	return found
}

func TestAGateThroughABastion(t *testing.T) {
	testenv.Need(t, "pytest")
	f := newFarm(t, sshtest.Options{Hosts: 2}, 2, "runner = 'pytest'\ntimeout = '8s'\nsetup = 'echo setup >>\"$OUT/setups\"'")
	test := func(name string) string { return "import app\ndef test_it(): app.work('" + name + "')" }
	f.commit("v1.0.0", "app.py", "def work(name): assert name != 'old'",
		"test_fine.py", test("fine"), "test_old.py", test("old"), "test_new.py", test("new"), "test_crash.py", test("crash"), "test_hang.py", test("hang"))
	f.commit("cut", "app.py", "import os, time\ndef work(name):\n if name == 'crash': os.abort()\n if name == 'hang': time.sleep(999)\n assert name == 'fine'")
	v := f.start("run", "--json").verdict(1)
	f.equal(findings(v.Introduced), []string{"test_crash.py crash", "test_hang.py hang", "test_new.py failed"})
	f.equal(findings(v.Preexisting), []string{"test_old.py failed"})
	f.equal(v.Counts, artifacts.Counts{Files: 5, Passed: 1, Failed: 2})
	f.equal([]int{f.Bastion.Accepted(), f.Hosts[0].Accepted(), f.Hosts[1].Accepted()}, []int{1, 1, 1})
	if setups := len(f.lines("setups")); setups > 4 {
		t.Errorf("setup ran %d times for two hosts and two commits", setups)
	}
	if log := f.start("logs", "test_new.py").exits(0); !strings.Contains(log, "AssertionError") {
		t.Errorf("logs: %s", log)
	}
}

func TestManySlotsNeedFewChannels(t *testing.T) {
	f := newFarm(t, sshtest.Options{Hosts: 1}, 64, "")
	var files []string
	for i := range 64 {
		files = append(files, fmt.Sprintf("%d.t", i), `echo $$ >>"$OUT/pids"; until [ -e "$OUT/go" ]; do sleep 1; done`)
	}
	f.commit("cut", files...)
	run := f.start("run", "--json")
	f.awaitBlocked(64)
	f.release()
	f.equal([]int{run.verdict(0).Counts.Passed, f.Hosts[0].Accepted()}, []int{64, 1})
}

func TestALostLinkLosesNoWorkAndBlamesNoHost(t *testing.T) {
	for name, fail := range map[string]func(*sshtest.Link){"cut": (*sshtest.Link).Cut, "frozen": (*sshtest.Link).Freeze} {
		t.Run(name, func(t *testing.T) {
			f := newFarm(t, sshtest.Options{Hosts: 2}, 1, "")
			f.commit("cut", "a.t", blocks, "b.t", blocks)
			run := f.start("run", "--json")
			f.awaitBlocked(2)
			fail(f.Bastion.Link)
			f.release()
			f.eventually("the loss is noticed", func() bool { return strings.Contains(f.start("status", "--json").exits(0), artifacts.HostReconnecting) })
			f.Bastion.Restore()
			v := run.verdict(0)
			f.equal([]int{v.Counts.Passed, len(f.lines("starts")), len(v.Notes)}, []int{2, 2, 0})
		})
	}
}

func TestALostHostsFilesMoveToTheOthers(t *testing.T) {
	f := newFarm(t, sshtest.Options{Hosts: 2}, 1, "")
	f.commit("cut", "a.t", `case $HOME in */h1/*) `+blocks+`; esac; until [ -s "$OUT/pids" ]; do sleep 0.05; done`)
	f.commit("both", "b.t", ". ./a.t")
	run := f.start("run", "--json")
	f.awaitBlocked(1)
	f.Hosts[0].Cut()
	v := run.verdict(0)
	if v.Counts.Passed != 2 || !strings.Contains(strings.Join(v.Notes, "\n"), "h1") {
		t.Errorf("got %+v", v)
	}
}

func TestAKilledControllerIsContinued(t *testing.T) {
	f := newFarm(t, sshtest.Options{Hosts: 2}, 1, "")
	f.commit("cut", "a.t", blocks, "b.t", blocks)
	first := f.start("run")
	f.awaitBlocked(2)
	f.check(first.Process.Kill())
	first.exits(-1)
	f.release()
	f.eventually("the tests end", f.blockedAreGone)
	f.equal([]int{f.start("run", "--json").verdict(0).Counts.Passed, len(f.lines("starts"))}, []int{2, 2})
}

func TestTheHostEndsAHangWithoutTheController(t *testing.T) {
	f := newFarm(t, sshtest.Options{Hosts: 1}, 1, "timeout = '3s'")
	f.commit("cut", "a.t", `(bash -c '`+blocks+`' &); `+blocks)
	run := f.start("run")
	f.awaitBlocked(2)
	f.check(run.Process.Kill())
	run.exits(-1)
	f.eventually("the hang is ended", f.blockedAreGone)
}

func TestASignalStopsTheRemoteWork(t *testing.T) {
	f := newFarm(t, sshtest.Options{Hosts: 1}, 1, "")
	f.commit("cut", "a.t", blocks)
	run := f.start("run")
	f.awaitBlocked(1)
	f.check(run.Process.Signal(syscall.SIGTERM))
	run.exits(130)
	f.equal(f.blockedAreGone(), true)
	f.release()
	f.start("run").exits(0)
}

func TestAStuckShardIsRerouted(t *testing.T) {
	f := newFarm(t, sshtest.Options{Hosts: 2}, 1, "")
	f.commit("cut", "a.t", `[ -s "$OUT/pids" ] || { `+blocks+`; }`)
	run := f.start("run", "--json")
	f.awaitBlocked(1)
	from := f.starts("a.t")[0]
	to := map[string]string{"h1": "h2", "h2": "h1"}[from]
	f.equal(f.start("reroute", "s1", "--to", to, "--json").verdict(0).Shards[0].Host, to)
	run.verdict(0)
	f.equal(f.blockedAreGone(), true)

	f.start("reroute", "s1", "--to", from).exits(0)
	f.equal(f.starts("a.t"), []string{from, to, from})
}

func TestAnUnknownHostKeyIsRefusedAndRemembered(t *testing.T) {
	f := newFarm(t, sshtest.Options{Hosts: 1}, 1, "")
	f.commit("cut", "a.t", "true")
	known, err := os.ReadFile(f.KnownHosts)
	f.check(err)
	bastion, _, _ := strings.Cut(string(known), "\n")
	f.check(os.WriteFile(f.KnownHosts, []byte(bastion+"\n"), 0o600))
	if said := f.start("run").exits(2); !strings.Contains(said, "h1") || !strings.Contains(said, "host key") || len(f.lines("starts")) > 0 {
		t.Errorf("said: %s", said)
	}
	f.check(os.WriteFile(f.KnownHosts, known, 0o600))
	if said := f.start("hosts").exits(2); !strings.Contains(said, "hosts reset h1") {
		t.Errorf("said: %s", said)
	}
	f.start("hosts", "reset", "h1").exits(0)
	f.start("hosts").exits(0)
	f.start("run").exits(0)
}
