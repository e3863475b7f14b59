package kube

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"shardgate/remote"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened:", what)
		}
	}
}

// nestedRelays are a relay, and one inside it as in a Pod.
func nestedRelays(t *testing.T) (outer, inner *relay) {
	outer = must(openSession(t.Context(), remote.Local{}, nil)).relay
	t.Cleanup(func() { outer.end(errClosed) })
	return outer, must(startRelay(t.Context(), outer.open(t.Context(), relayScript), explainSessionEnd))
}

func TestRelayKeepsStreamsApartAndExact(t *testing.T) {
	_, inner := nestedRelays(t)
	var group errgroup.Group
	for _, length := range []int{0, 1, 439, 440, 441, 880, 70_000} {
		group.Go(func() error {
			sent := fmt.Sprintf("  é\\n %%s\t\xff\r [%d] \n\n%s\n%[2]s", length, strings.Repeat("x", length))
			if got, err := inner.output(t.Context(), "cat", sent); got != sent || err != nil {
				return fmt.Errorf("length %d: got %d bytes of %d: %w", length, len(got), len(sent), err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestRelayReportsStatusAndStderr(t *testing.T) {
	_, inner := nestedRelays(t)
	got, err := inner.output(t.Context(), "echo out\necho why >&2\nexit 7", "")
	if exit, ok := scriptFailure(err); got != "out\n" || !ok || exit.Status != 7 || exit.Stderr != "why\n" {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestStuckScriptHoldsUpNoOther(t *testing.T) {
	outer, _ := nestedRelays(t)
	stuck := outer.open(t.Context(), "sleep 600")
	must(stuck.Write(make([]byte, 1<<20)))
	echo := outer.open(t.Context(), `while read -r line; do echo "$line"; done`)
	lines := bufio.NewReader(echo)
	for i := range 20 {
		must(fmt.Fprintln(echo, i))
		if got := must(lines.ReadString('\n')); got != fmt.Sprintln(i) {
			t.Fatalf("got %q", got)
		}
	}
}

func TestClosingDeliversWhatWasWritten(t *testing.T) {
	_, inner := nestedRelays(t)
	file := t.TempDir() + "/heard"
	talk := inner.open(t.Context(), "echo started; cat >"+file+".part; mv "+file+".part "+file)
	must(bufio.NewReader(talk).ReadString('\n'))
	must(io.WriteString(talk, "last words\n"))
	talk.Close()
	eventually(t, "the script saw the end of its input", func() bool { text, _ := os.ReadFile(file); return string(text) == "last words\n" })
}

func TestRelayLeavesNothingBehind(t *testing.T) {
	outer, inner := nestedRelays(t)
	start := func(ctx context.Context, r *relay) (gone func() bool) {
		pid := must(strconv.Atoi(strings.TrimSpace(must(bufio.NewReader(r.open(ctx, "echo $$; exec sleep 600")).ReadString('\n')))))
		return func() bool {
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
			return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) || strings.Contains(string(stat), ") Z ")
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancelled, kept := start(ctx, outer), start(t.Context(), inner)
	cancel()
	eventually(t, "a cancelled script ends", cancelled)
	if kept() {
		t.Fatal("another script ended with it")
	}
	outer.end(errClosed)
	eventually(t, "scripts end with the relay", kept)
	for _, folder := range []string{outer.folder, inner.folder} {
		eventually(t, "the folder goes", func() bool { _, err := os.Stat(folder); return err != nil })
	}
}

// Its input ends in the very moment that a script starts, when a signal is easily lost.
func TestEveryShortScriptSeesTheEndOfItsInput(t *testing.T) {
	outer, _ := nestedRelays(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for range 150 {
		limited, cancel := context.WithTimeout(ctx, 25*time.Second)
		got, err := outer.output(limited, "cat", "x")
		cancel()
		if got != "x" || err != nil {
			t.Fatalf("got %q, %v", got, err)
		}
	}
}
