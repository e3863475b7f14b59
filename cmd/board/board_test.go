package board

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"

	"shardgate/artifacts"
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func busyRun(hosts int) State {
	state := State{
		Started:    noon.Add(-72 * time.Second),
		Snapshot:   artifacts.Snapshot{FilesDone: 60, FilesTotal: 240, SecondsLeft: 200, Rechecks: 1, Waiting: []string{"2 files need darwin"}},
		Introduced: []artifacts.Finding{{File: "tests/test_a.py", Test: "test_b", Message: "def test_b():\n>   assert f() == 2\nE   assert 1 == 2\nE     where 1 = f()"}},
	}
	for i := 1; i <= hosts; i++ {
		state.Snapshot.Hosts = append(state.Snapshot.Hosts, artifacts.HostState{
			Name: fmt.Sprint("h", i), State: artifacts.HostReady, Slots: 2,
			Running: []artifacts.SlotState{
				{Slot: 1, Shard: "s1", File: "tests/深い/folder/test_slow.py", Since: noon.Add(-12 * time.Second), UsualSeconds: 2.5},
				{Slot: 2, Purpose: artifacts.PurposePair, Files: []string{"a"}, Since: noon.Add(-time.Second)},
			},
		})
	}
	state.Snapshot.Hosts[hosts-1] = artifacts.HostState{Name: "last", State: artifacts.HostDown, Detail: "no route\nhint: x"}
	return state
}

func TestDescribeShowsEverySlot(t *testing.T) {
	want := `60/240 files, 1m12s in, about 3m20s left, 1 recheck
waiting: 2 files need darwin
h1    ready 2/2
   1 s1     tests/深い/folder/test_slow.py  12s, usually 2.5s
   2 pair   starting 1 file  1s
last  down  no route
1 regression so far
✗ tests/test_a.py test_b
  assert 1 == 2 where 1 = f()
`
	if diff := cmp.Diff(want, Describe(busyRun(2), noon, false)); diff != "" {
		t.Error(diff)
	}
}

func TestEveryWindowHoldsItsPicture(t *testing.T) {
	for _, hosts := range []int{1, 4, 100} {
		for _, width := range []int{1, 10, 39, 79, 200} {
			for height := 1; height < 30; height++ {
				lines := layout{width, height, true}.render(busyRun(hosts), noon)
				if len(lines) < 1 || len(lines) > height {
					t.Fatalf("%d hosts in %dx%d take %d lines", hosts, width, height, len(lines))
				}
				for _, line := range lines {
					if ansi.StringWidth(line) > width || strings.Contains(line, "\n") {
						t.Fatalf("%q does not fit in %d columns", line, width)
					}
				}
			}
		}
	}
}

func TestACrowdedBoardKeepsWhatMatters(t *testing.T) {
	picture := strings.Join(layout{width: 79, height: 12}.render(busyRun(100), noon), "\n")
	for _, want := range []string{"198/198 slots busy on 100 hosts: 1 down, 99 ready\nlast  down", "test_slow.py  12s", "assert 1 == 2", "need darwin"} {
		if !strings.Contains(picture, want) {
			t.Errorf("no %q in\n%s", want, picture)
		}
	}
}

func TestAHostCannotWriteEscapes(t *testing.T) {
	state, escape := busyRun(2), "\x1b]0;title\x07\x1b[2J\r"
	state.Snapshot.Hosts[0].Running[0].File += escape
	state.Snapshot.Hosts[1].Detail = escape
	state.Snapshot.Waiting[0] += escape
	state.Introduced[0].Test, state.Introduced[0].Message = escape, escape
	if text := Describe(state, noon, false); strings.ContainsAny(text, "\x1b\x07\r") {
		t.Errorf("got %q", text)
	}
}

func TestALogGetsAFewPlainLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		board := New(&out)
		board.Say("hello")
		board.Show(busyRun(2))
		time.Sleep(10 * time.Minute)
		board.Close()
		text := out.String()
		if !strings.HasPrefix(text, "hello\nregression: tests/test_a.py test_b: assert 1 == 2") || strings.Count(text, "\n") != 7 ||
			strings.Count(text, "waiting: 2 files need darwin") != 5 || strings.ContainsAny(text, "\x1b\r") {
			t.Errorf("got\n%s", text)
		}
	})
}

func TestAPromptHasTheTerminalToItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		board := start(&out, func() (int, int) { return 80, 24 }, false)
		board.Show(busyRun(2))
		time.Sleep(time.Second)
		resume := board.Pause()
		before := out.String()
		if !strings.Contains(before, "60/240") || !strings.HasSuffix(before, ansi.EraseScreenBelow) {
			t.Errorf("the board was not drawn and cleared: %q", before)
		}
		board.Say("meanwhile")
		time.Sleep(time.Minute)
		synctest.Wait()
		if out.String() != before {
			t.Errorf("wrote %q over the prompt", out.String()[len(before):])
		}
		resume()
		time.Sleep(time.Second)
		board.Close()
		if after := out.String()[len(before):]; !strings.HasPrefix(after, "meanwhile\n") || !strings.Contains(after, "60/240") {
			t.Errorf("after the prompt came %q", after)
		}
	})
}

func TestProgressSaysThatALongStartIsAnInstall(t *testing.T) {
	now := time.Now()
	state := State{Started: now.Add(-time.Minute)}
	state.Snapshot.Hosts = []artifacts.HostState{{State: artifacts.HostConnecting}, {State: artifacts.HostPreparing}}
	if got, want := progress(state, now), "shipping and setting up, 1m00s in"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestProgressNamesWhatOutlastsTheFiles(t *testing.T) {
	now := time.Now()
	for want, host := range map[string]artifacts.HostState{
		"setting up web at abc": {State: artifacts.HostPreparing, Detail: "web at abc"},
		"listing web at abc":    {Running: []artifacts.SlotState{{Purpose: artifacts.PurposeList, Suite: "web", Commit: "abc"}}},
		"about 1s left":         {State: artifacts.HostReady},
	} {
		snapshot := artifacts.Snapshot{FilesDone: 7, FilesTotal: 7, SecondsLeft: 1, Hosts: []artifacts.HostState{host}}
		if got := progress(State{Started: now.Add(-time.Minute), Snapshot: snapshot}, now); got != "7/7 files, 1m00s in, "+want {
			t.Errorf("got %q, want it to end in %q", got, want)
		}
	}
}
