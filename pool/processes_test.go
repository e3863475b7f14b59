package pool_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"shardgate/artifacts"
	"shardgate/pool"
	"shardgate/scripts/testenv"
	"shardgate/shell/runner"
)

// strays leaves one process that only each layer of the reaper can find.
const strays = `
leave() { "$@" sh -c 'echo $$ >>"$0"; exec sleep 600' "$OUT/pids"; }
leave env -i 5<&- &
(leave setsid 5<&- &)
(leave setsid env -i &)
(trap '' TERM; leave) &
until [ "$(cat "$OUT/pids" | wc -l)" -ge 4 ]; do sleep 0.05; done 2>/dev/null
`

func assertGone(t *testing.T, pids string, count int) {
	t.Helper()
	if len(strings.Fields(pids)) != count {
		t.Fatalf("want %d processes, got %q", count, pids)
	}
	for pid := range strings.FieldsSeq(pids) {
		if running(pid) {
			t.Errorf("process %s survived", pid)
		}
	}
}

func TestStraysAreEndedAndDoNotHoldTheSlot(t *testing.T) {
	testenv.Need(t, "setsid")
	p := newProject(t, 1)
	bystander := exec.CommandContext(t.Context(), "sleep", "600")
	must(t, bystander.Start())
	p.start().passes(p.Commit("a.t", strays), "a.t")
	assertGone(t, p.trace("pids"), 4)
	must(t, bystander.Process.Signal(os.Interrupt))
	if err := bystander.Wait(); err == nil || !strings.Contains(err.Error(), "interrupt") {
		t.Errorf("a process that is not ours ended as: %v", err)
	}
}

func TestAHangIsEndedWithItsTreeAndTheRestStillRuns(t *testing.T) {
	testenv.Need(t, "setsid")
	p := newProject(t, 1)
	p.options.Rules = []pool.Rule{{Match: "a.t", Timeout: 3 * time.Second}}
	hang := strays + `setsid env -i sh -c 'echo $$ >>"$0"; exec sleep 600' "$OUT/pids" 5<&-`
	results := p.start().sweep(p.Commit("a.t", hang, "b.t", "true"), "a.t", "b.t")
	if a, b := results["a.t"], results["b.t"]; a.Fault != artifacts.ReasonHang || a.attempt.Ending != artifacts.EndTimedOut || b.Failing() || len(b.Tests) != 1 {
		t.Errorf("got %+v", results)
	}
	assertGone(t, p.trace("pids"), 5)
}

func TestCloseStopsWhatRuns(t *testing.T) {
	p := newProject(t, 1)
	s := p.start()
	s.submit(p.Commit("a.t", `echo $$ >"$OUT/pids"; exec sleep 600`), "a.t")
	eventually(t, "the test starts", func() bool { return p.trace("pids") != "" })
	s.close()
	assertGone(t, p.trace("pids"), 1)
	if a := s.attempts[0]; a.Ending != artifacts.EndStopped || len(a.Results) != 0 {
		t.Errorf("a stopped file must have no result: %+v", a)
	}
}

func TestAKilledSupervisorIsALossAndNotAFailure(t *testing.T) {
	p := newProject(t, 1)
	results := p.start().passes(p.Commit("a.t", `
[ ! -e "$OUT/pids" ] || exit 0
echo $$ >"$OUT/pids"
read -r supervisor _ <"${SHARDGATE_OUT%/out}/pid"
kill -KILL "$supervisor"
exec sleep 600`), "a.t")
	assertGone(t, p.trace("pids"), 1)
	if a := results["a.t"].attempt; a.Parent == "" || !strings.Contains(a.Why, "lost") {
		t.Errorf("got %+v", a)
	}
}

func TestALongLogKeepsItsEnds(t *testing.T) {
	p := newProject(t, 1)
	log := p.start().passes(p.Commit("a.t", `echo first; yes | head -c 200000000; echo last`), "a.t")["a.t"].log
	if len(log) > 2*runner.MaxLogEnd+100 || !strings.Contains(log[:200], "first") || !strings.Contains(log[len(log)-200:], "last") {
		t.Errorf("%d bytes: %q … %q", len(log), log[:50], log[len(log)-50:])
	}
}

func TestTwoControllersShareTheSlots(t *testing.T) {
	p := newProject(t, 1)
	commit := p.Commit("a.t", `mkdir "$OUT/only-one" && sleep 1 && rmdir "$OUT/only-one"`)
	first, second := p.start(), p.start()
	first.submit(commit, "a.t")
	second.passes(commit, "a.t")
	if m := first.await(1)["a.t"]; m.Failing() || len(m.Tests) != 1 {
		t.Errorf("got %+v", m)
	}
}

func TestARunSaysThatItWaitsForAnothersSlots(t *testing.T) {
	p := newProject(t, 1)
	commit := p.Commit("holds.t", `echo yes >"$OUT/holding"; until [ -e "$OUT/enough" ]; do sleep 0.05; done`, "a.t", "true")
	first, second := p.start(), p.start()
	first.submit(commit, "holds.t")
	eventually(t, "the first run has the slot", func() bool { return p.trace("holding") != "" })
	second.submit(commit, "a.t")
	eventually(t, "the second says why it waits", func() bool {
		return slices.Contains(second.Snapshot().Waiting, "another run has the slots of here")
	})
	must(t, os.WriteFile(filepath.Join(p.outside, "enough"), nil, 0o644))
	second.await(1)
	testenv.Equal(t, len(second.Snapshot().Waiting), 0)
}

func TestServicesLiveForOneSlotAndCommit(t *testing.T) {
	p := newProject(t, 1)
	p.suite().SlotSetup = `cp version "$SHARDGATE_SLOT_DIR/served"; echo state >in-tree; sleep 600 & echo $! >>"$OUT/pids"`
	p.suite().SlotTeardown = `echo "$SHARDGATE_SLOT" >>"$OUT/down"`
	test := `cmp version "$SHARDGATE_SLOT_DIR/served" && test -f in-tree && kill -0 $(cat "$OUT/pids")`
	old := p.Commit("version", "1", "a.t", test, "b.t", test)
	s := p.start()
	s.passes(old, "a.t")
	s.passes(p.Commit("version", "2"), "a.t")
	s.passes(old, "b.t")
	s.close()
	assertGone(t, p.trace("pids"), 2)
	if down := strings.Fields(p.trace("down")); len(down) != 2 || down[0] == down[1] {
		t.Errorf("torn down: %q", down)
	}
}

func TestEachSlotAndCommitHasItsOwnPostgreSQL(t *testing.T) {
	programs, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if len(programs) == 0 {
		testenv.Missing(t, "PostgreSQL")
	}
	p := newProject(t, 2)
	suite := p.suite()
	suite.Env["PATH"], suite.Env["PGHOST"], suite.Env["PGDATA"] = programs[0]+":$PATH", "$SHARDGATE_SLOT_DIR", "$SHARDGATE_SLOT_DIR/data"
	suite.Env["PGUSER"], suite.Env["PGDATABASE"] = "postgres", "postgres"
	if suite.Env["NOT_ROOT"] = ""; os.Geteuid() == 0 {
		suite.Env["NOT_ROOT"] = "unshare --map-user=65534"
	}
	suite.SlotSetup = `$NOT_ROOT initdb --no-sync -U postgres -A trust
$NOT_ROOT pg_ctl start -o "-k $PGHOST -h ''" -l "$PGHOST/log"
head -n 1 "$PGDATA/postmaster.pid" >>"$OUT/pids"
psql -f schema.sql`
	suite.SlotTeardown = `$NOT_ROOT pg_ctl stop -m immediate && echo stopped >>"$OUT/stopped"`
	p.options.Rules = []pool.Rule{{Match: "*.t", Alone: true}}
	test := `psql -c 'insert into seen values (1)' && test "$(psql -Atc 'select count(*) from seen')" = 1 || exit 1
echo >>"$OUT/$(cat version)"; until [ "$(wc -l <"$OUT/$(cat version)")" -eq 2 ]; do sleep 0.05; done`
	s := p.start()
	s.passes(p.Commit("schema.sql", "create table seen (n int)", "version", "old", "a.t", test, "b.t", test), "a.t", "b.t")
	s.passes(p.Commit("version", "new"), "a.t", "b.t")
	s.close()
	assertGone(t, p.trace("pids"), 4)
	if stopped := strings.Fields(p.trace("stopped")); len(stopped) != 4 {
		t.Errorf("%d servers were torn down", len(stopped))
	}
}

func TestPeakMemoryIsRecordedAndAHeavyFileThenRunsAlone(t *testing.T) {
	p := newProject(t, 1)
	commit := p.Commit("a.t", `big=$(head -c 50000000 /dev/zero | tr '\0' x); sleep 6; echo ${#big}`, "b.t", "true", "c.t", "true")
	s := p.start()
	if peak := s.passes(commit, "a.t")["a.t"].PeakBytes; peak < 50e6 || peak > 500e6 {
		t.Errorf("peak %d", peak)
	}
	files := []artifacts.FileID{{Suite: "s", Path: "a.t"}, {Suite: "s", Path: "b.t"}, {Suite: "s", Path: "c.t"}}
	p.options.Timings = map[artifacts.FileID]artifacts.Timing{files[0]: {Seconds: 1e-3, PeakBytes: 2 << 30}, files[1]: {Seconds: 1e-3}, files[2]: {Seconds: 1e-3}}
	if shards := pool.Plan(p.options, files).Shards; len(shards) != 2 || len(shards[0].Files) != 1 || shards[0].Files[0] != "a.t" {
		t.Errorf("planned %+v", shards)
	}
}

func TestAFailureForWantOfSpaceIsNoResult(t *testing.T) {
	for name, disk := range map[string]struct {
		command, test string
		freeKiB       int
		measured      bool
	}{
		"full":               {"bash {file}", "false", 100, false},
		"full, in one batch": {"cat {files} | bash", "false", 100, false},
		"freed again":        {"bash {file}", "echo No space left on device; false", 500_000, false},
		"only said":          {"bash {file}", "echo No space left on device; false", 5_000_000, true},
		"passed":             {"bash {file}", "echo No space left on device", 100, true},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, 1)
			df := `#!/bin/sh
echo "disk 9 9 $(cat "${0%/*}/free" 2>/dev/null || echo 5000000) 50% /"`
			must(t, os.WriteFile(filepath.Join(p.outside, "df"), []byte(df), 0o755))
			p.options.Hosts[0].Path, p.suite().Command = []string{p.outside}, disk.command
			test := fmt.Sprintf(`echo %d >"$OUT/free"; %s`, disk.freeKiB, disk.test)
			m := p.start().sweep(p.Commit("a.t", test, "b.t", test), "a.t", "b.t")["a.t"]
			if (m.gaveUp == nil) != disk.measured || !disk.measured && !strings.Contains(m.gaveUp.Message, "disk is full") {
				t.Errorf("got %+v %+v", m, m.gaveUp)
			}
		})
	}
}

func TestAHungRunnerMayHaveALastWord(t *testing.T) {
	p := newProject(t, 1)
	p.suite().Timeout = 2 * time.Second
	p.start().sweep(p.Commit("a.t", `trap 'sleep 0.5 && echo said >"$OUT/word"; exit' TERM; sleep 600 & wait`), "a.t")
	if p.trace("word") != "said" {
		t.Error("what it started after TERM was ended at once")
	}
}
