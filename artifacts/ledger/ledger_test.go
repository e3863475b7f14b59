package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"shardgate/artifacts"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func newLedger(t testing.TB) *Ledger {
	t.Helper()
	l, err := Open(filepath.Join(t.TempDir(), "led[ger"))
	must(t, err)
	return l
}

func always(*Run) bool { return true }

func begin(t testing.TB, l *Ledger, key string) *Writer {
	t.Helper()
	w, err := l.Begin(Header{Key: key, Commit: "cut-" + key, Recipes: map[string]string{"api": "r1"}, Started: time.Now()}, always)
	must(t, err)
	t.Cleanup(w.Close)
	return w
}

func finish(t testing.TB, w *Writer) {
	t.Helper()
	must(t, w.Finish(StateFinished, artifacts.Verdict{Run: w.ID, Outcome: artifacts.OutcomeOK}))
	w.Close()
}

func sample(id string) artifacts.Attempt {
	return artifacts.Attempt{ID: id, Purpose: artifacts.PurposeSweep, Suite: "api", Shard: "s1", Files: []string{"a<b>.py"}, Results: []artifacts.FileResult{{
		Path: "a<b>.py", Seconds: 2,
		Tests: []artifacts.Test{{Name: "good", Status: artifacts.Passed}, {Name: "bad", Status: artifacts.Failed, Message: "boom"}},
	}}}
}

func TestOpenRefusesWhatItCannotRead(t *testing.T) {
	for name, c := range map[string]struct{ file, text, want string }{
		"newer":   {"format", "2\r\n", "has format 2"},
		"garbled": {"format", "x", "format number"},
		"foreign": {"notes.txt", "", "is not a ledger"},
	} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, c.file), []byte(c.text), 0o600))
		if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestReadingCreatesNothing(t *testing.T) {
	l := newLedger(t)
	if _, err := l.Find(""); !errors.Is(err, ErrNoRuns) {
		t.Error(err)
	}
	_, err := l.Collect(DefaultLimits, time.Now(), nil)
	must(t, err)
	if _, err := os.Stat(l.Dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder was created: %v", err)
	}
}

func TestAttemptsComeBackWholeAndPrivate(t *testing.T) {
	l := newLedger(t)
	w := begin(t, l, "k")
	must(t, w.Keep(sample("../z"), artifacts.Evidence{"log": []byte("hello"), resultsName: []byte("[]")}))
	must(t, w.Keep(sample("a"), nil))
	receipts := w.Receipts()
	equal(t, receipts[0].Attempt.Results[0].Tests, []artifacts.Test{{Name: "bad", Status: artifacts.Failed}})
	for i, id := range []string{"../z", "a"} {
		attempt, err := w.Load(receipts[i])
		must(t, err)
		equal(t, attempt, sample(id))
	}
	log, err := w.Evidence("../z", artifacts.LogName)
	must(t, err)
	equal(t, string(log), "hello")
	equal(t, []int{len(w.AttemptsAt("s1")), len(w.AttemptsAt("a<b>.py")), len(w.AttemptsAt("a")), len(w.AttemptsAt("s2"))}, []int{2, 2, 1, 0})
	finish(t, w)
	must(t, filepath.Walk(l.Dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestDamageIsSeen(t *testing.T) {
	edit := func(path string, change func([]byte) []byte) {
		data, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(path, change(data), 0o600))
	}
	half := func(data []byte) []byte { return data[:len(data)/2] }
	for name, c := range map[string]struct {
		damage func(*Writer)
		want   string
	}{
		"cut receipt": {func(w *Writer) { edit(w.receiptPath("a"), half) }, "receipt is damaged"},
		"edited receipt": {func(w *Writer) {
			edit(w.receiptPath("a"), func(data []byte) []byte { return bytes.Replace(data, []byte("failed"), []byte("passed"), 1) })
		}, "receipt is damaged"},
		"moved receipt": {func(w *Writer) { must(t, os.Rename(w.receiptPath("a"), w.receiptPath("b"))) }, "receipt is damaged"},
		"cut evidence":  {func(w *Writer) { edit(w.EvidencePath("a"), half) }, "SHA-256"},
		"lost evidence": {func(w *Writer) { must(t, os.Remove(w.EvidencePath("a"))) }, "missing"},
	} {
		w := begin(t, newLedger(t), "k")
		must(t, w.Keep(sample("a"), nil))
		c.damage(w)
		if _, err := w.Load(w.Receipts()[0]); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestATornJournalLosesOnlyItsLastLine(t *testing.T) {
	l := newLedger(t)
	w := begin(t, l, "k")
	must(t, w.Note(artifacts.Event{Text: "one"}))
	_, err := w.journal.WriteString(`{"text":"tw`)
	must(t, err)
	w.Close()
	w = begin(t, l, "k")
	must(t, w.Note(artifacts.Event{Text: "three"}))
	events, err := w.Events()
	must(t, err)
	equal(t, len(events), 2)
	equal(t, events[0].Text+" "+events[1].Text, "one three")
}

func TestAFullDiskIsNamedAndLeavesTheOldFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	must(t, writeJSON(path, "old", synced))
	err := write(path, synced, func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return syscall.ENOSPC
	})
	if err == nil || !strings.Contains(err.Error(), "disk is full") {
		t.Error(err)
	}
	old, _ := readJSON[string](path)
	entries, _ := os.ReadDir(filepath.Dir(path))
	equal(t, []any{old, len(entries)}, []any{"old", 1})
}

func TestOneControllerHoldsARun(t *testing.T) {
	l := newLedger(t)
	w := begin(t, l, "k")
	must(t, w.Keep(sample("z"), nil))
	_, err := l.Begin(Header{Key: "k"}, func(*Run) bool { return false })
	if live, ok := errors.AsType[*LiveError](err); !ok || live.Run.ID != w.ID {
		t.Fatalf("a second controller got %v", err)
	}
	other := begin(t, l, "other")
	must(t, w.Publish(Status{Pool: artifacts.Snapshot{FilesDone: 3, Hosts: []artifacts.HostState{{Name: "h"}}}}))
	run, err := l.Find(w.ID[len(w.ID)-7:])
	must(t, err)
	status, err := run.Status()
	must(t, err)
	equal(t, []any{status.State, len(status.Pool.Hosts)}, []any{StateRunning, 1})
	w.Close()
	status, err = run.Status()
	must(t, err)
	equal(t, []any{status.State, len(status.Pool.Hosts), status.Pool.FilesDone}, []any{StateDead, 0, 3})
	if _, err := run.Verdict(); !errors.Is(err, ErrNoVerdict) {
		t.Error(err)
	}

	again := begin(t, l, "k")
	must(t, again.Keep(sample("a"), nil))
	latest, err := l.Find("")
	must(t, err)
	equal(t, []any{again.ID, again.Was, latest.ID, again.Attempts()[1].ID, other.Live()}, []any{w.ID, StateDead, w.ID, "a", true})
}

func TestAnOlderRunNeverStandsInForADamagedLatestOne(t *testing.T) {
	l := newLedger(t)
	older := begin(t, l, "older")
	finish(t, older)
	time.Sleep(2 * time.Millisecond)
	newer := begin(t, l, "newer")
	newer.Close()
	// A power cut leaves files that were not synced empty.
	for _, path := range []string{newer.path("run.json"), l.path("latest")} {
		must(t, os.Truncate(path, 0))
		if _, err := l.Find(""); err == nil || !strings.Contains(err.Error(), newer.ID) {
			t.Errorf("with %s empty: %v", path, err)
		}
	}
	must(t, os.RemoveAll(newer.Dir()))
	run, err := l.Find("")
	must(t, err)
	equal(t, run.ID, older.ID)
}

func TestOrdersAreAnswered(t *testing.T) {
	w := begin(t, newLedger(t), "k")
	go func() {
		for served := 0; served < 3; time.Sleep(time.Millisecond) {
			for _, order := range w.Orders() {
				if served++; order.Cancel {
					w.Close()
				} else if order.Tail != "" {
					_ = w.Answer(order, []byte("log of "+order.Tail), nil)
				} else {
					_ = w.Answer(order, nil, errors.New("no such shard"))
				}
			}
		}
	}()
	data, err := w.Send(t.Context(), Order{Tail: "a1"})
	must(t, err)
	equal(t, string(data), "log of a1")
	_, err = w.Send(t.Context(), Order{Reroute: "s9"})
	equal(t, fmt.Sprint(err), "no such shard")
	if _, err = w.Send(t.Context(), Order{Cancel: true}); !errors.Is(err, ErrNotLive) {
		t.Error(err)
	}
}

func TestTimingsIgnoreFaults(t *testing.T) {
	var record FileRecord
	failed := []artifacts.Test{{Status: artifacts.Failed}}
	for _, step := range []struct {
		result artifacts.FileResult
		want   artifacts.Timing
	}{
		{artifacts.FileResult{Seconds: 600, Fault: artifacts.ReasonHang}, artifacts.Timing{}},
		{artifacts.FileResult{Seconds: 4, PeakBytes: 100, Tests: failed}, artifacts.Timing{Seconds: 4, PeakBytes: 100}},
		{artifacts.FileResult{Seconds: 2, PeakBytes: 50}, artifacts.Timing{Seconds: 3, PeakBytes: 75}},
		{artifacts.FileResult{Seconds: 0.1, Fault: artifacts.ReasonCrash}, artifacts.Timing{Seconds: 3, PeakBytes: 75}},
		{artifacts.FileResult{Seconds: 90, Tests: failed}, artifacts.Timing{Seconds: 3, PeakBytes: 75}},
		{artifacts.FileResult{Seconds: 1, PeakBytes: 900, Fault: artifacts.ReasonOutOfMemory}, artifacts.Timing{Seconds: 3, PeakBytes: 900}},
	} {
		record.measure(step.result)
		equal(t, record.Timing, step.want)
	}
}

func TestMishapsCountOnceARunAndAreForgotten(t *testing.T) {
	now := time.Now()
	findings := []artifacts.Finding{{Suite: "api", File: "a.py", Test: "x"}, {Suite: "api", File: "a.py", Test: "y"}}
	var records []FileRecord
	for _, run := range []string{"one", "two", "two"} {
		records = learn(records, nil, artifacts.Verdict{Run: run, Introduced: findings, Flaky: findings[:1]}, now)
	}
	equal(t, []int{len(records[0].Breaks), len(records[0].Flakes)}, []int{2, 2})
	equal(t, len(learn(records, nil, artifacts.Verdict{}, now.Add(forgetAfter+time.Hour))), 0)
}

func TestNotableFiles(t *testing.T) {
	l := newLedger(t)
	attempt := artifacts.Attempt{Purpose: artifacts.PurposeSweep}
	for i := range 150 {
		attempt.Results = append(attempt.Results, artifacts.FileResult{Path: fmt.Sprint(i), Seconds: float64(i)})
	}
	verdict := artifacts.Verdict{Introduced: []artifacts.Finding{{File: "1"}}, Flaky: []artifacts.Finding{{File: "2"}}}
	must(t, begin(t, l, "k").Learn([]artifacts.Attempt{attempt}, verdict, time.Now()))
	noted := l.NotableFiles(slowestNoted)
	equal(t, []any{len(noted), noted[0].Path, noted[100].Path, noted[101].Path}, []any{102, "149", "2", "1"})
	equal(t, len(l.NotableFiles(slowestNoted+1)), 150)
}

func TestConcurrentRunsLoseNoUpdate(t *testing.T) {
	l := newLedger(t)
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			name := fmt.Sprint(i)
			w, err := l.Begin(Header{Key: name}, always)
			if err != nil {
				t.Error(err)
				return
			}
			defer w.Close()
			attempt := sample("a")
			attempt.Suite = name
			if err := errors.Join(w.Learn([]artifacts.Attempt{attempt}, artifacts.Verdict{}, time.Now()), w.Remember(name, artifacts.HostRecord{Slots: 1})); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	equal(t, []int{len(l.Files()), len(l.Hosts()), len(l.IDs())}, []int{8, 8, 8})
}

func TestResults(t *testing.T) {
	l := newLedger(t)
	w := begin(t, l, "k")
	kept := Measured{Env: artifacts.Environment{OS: "linux"}, Result: sample("a").Results[0]}
	must(t, w.KeepResults("api", true, slices.Values([]Measured{kept})))
	must(t, w.KeepResults("api", false, slices.Values([]Measured{})))
	equal(t, kept.Result.Tests[1].Message, "boom")
	kept.Result.Tests[1].Message = ""
	equal(t, l.Results(w.Commit, "r1"), Results{Run: w.ID, Full: true, Files: map[string]Measured{"a<b>.py": kept}})
	equal(t, l.Results(w.Commit, "r2"), Results{})

	path := l.resultsPath(w.Commit, "r1", true)
	whole, err := os.ReadFile(path)
	must(t, err)
	for length := range whole {
		must(t, os.WriteFile(path, whole[:length], 0o600))
		if l.Results(w.Commit, "r1").Full {
			t.Fatalf("the first %d of %d bytes passed for full results", length, len(whole))
		}
	}
}

func TestCollectKeepsLiveRunsAndReleases(t *testing.T) {
	l := newLedger(t)
	var ids []string
	for i := range 6 {
		w := begin(t, l, fmt.Sprint(i))
		ids = append(ids, w.ID)
		must(t, w.KeepResults("api", true, slices.Values([]Measured{})))
		must(t, os.Chtimes(l.commitPath(w.Commit, ""), time.Time{}, time.Unix(int64(1000+i), 0)))
		if w.Base = "cut-2"; i > 0 {
			finish(t, w)
		}
		time.Sleep(2 * time.Millisecond)
	}
	releases := func() (map[string]bool, error) { return map[string]bool{"cut-1": true}, nil }
	limits := DefaultLimits
	limits.Runs, limits.Commits = 2, 1
	collected, err := l.Collect(limits, time.Now(), releases)
	must(t, err)
	equal(t, l.IDs(), []string{ids[5], ids[4], ids[0]})
	equal(t, l.Commits(), []string{"cut-5", "cut-2", "cut-1"})
	equal(t, []int{collected.Runs, collected.Commits, collected.RunsKept}, []int{3, 3, 3})

	limits.Bytes = 1
	_, err = l.Collect(limits, time.Now(), releases)
	must(t, err)
	equal(t, l.IDs(), []string{ids[5], ids[0]})
}

func BenchmarkKeep(b *testing.B) {
	w := begin(b, newLedger(b), "k")
	evidence := artifacts.Evidence{artifacts.LogName: bytes.Repeat([]byte("tests/test_a.py::test_b PASSED\n"), 1000)}
	for i := 0; b.Loop(); i++ {
		must(b, w.Keep(sample(fmt.Sprint(i)), evidence))
	}
}

func BenchmarkAThousandRuns(b *testing.B) {
	l := newLedger(b)
	finish(b, begin(b, l, "k"))
	for i := range 999 {
		must(b, writeJSON(l.path("runs", fmt.Sprint(i), "run.json"), Header{State: StateFinished, Started: time.Now()}, unsynced))
	}
	b.Run("history", func(b *testing.B) {
		for b.Loop() {
			_ = slices.Collect(l.Runs())
		}
	})
	b.Run("status", func(b *testing.B) {
		for b.Loop() {
			run, err := l.Find("")
			must(b, err)
			_, err = run.Status()
			must(b, err)
		}
	})
}

func BenchmarkThirtyThousandFiles(b *testing.B) {
	l := newLedger(b)
	w := begin(b, l, "k")
	var attempts []artifacts.Attempt
	for shard := range 600 {
		attempt := artifacts.Attempt{ID: fmt.Sprint("a", shard), Purpose: artifacts.PurposeSweep, Suite: "api", Shard: fmt.Sprint("s", shard)}
		for file := range 50 {
			result := artifacts.FileResult{Path: fmt.Sprintf("tests/part%d/test_%d.py", shard, file), Seconds: 1.5}
			for test := range 20 {
				result.Tests = append(result.Tests, artifacts.Test{Name: fmt.Sprint("test_", test), Status: artifacts.Passed})
			}
			attempt.Files, attempt.Results = append(attempt.Files, result.Path), append(attempt.Results, result)
		}
		must(b, w.Keep(attempt, nil))
		attempts = append(attempts, attempt)
	}
	must(b, w.Learn(attempts, artifacts.Verdict{}, time.Now()))
	b.Run("logs", func(b *testing.B) {
		for b.Loop() {
			w.AttemptsAt("s7")
		}
	})
	b.Run("timings", func(b *testing.B) {
		for b.Loop() {
			l.Files()
		}
	})
}
