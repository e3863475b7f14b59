package sshlink

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/sync/errgroup"

	"shardgate/artifacts"
	"shardgate/remote"
	"shardgate/scripts/sshtest"
	"shardgate/scripts/testenv"
	"shardgate/shell"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

func TestScriptsAndStreamsArriveExactlyUnderEveryLoginShell(t *testing.T) {
	text := strings.Repeat("it's \\\\ \"a\" $secret! é\x01\x7f\xff\xc3\t\r\n", 7000)
	script := "printf %s " + shell.Quote(text) + `; cat; echo "$#${script-}" >&2; exit 3`
	input := noise(3 << 20)
	for _, login := range []string{"bash", "dash", "zsh", "fish", "tcsh"} {
		t.Run(login, func(t *testing.T) {
			t.Parallel()
			force := `ForceCommand printf noise; printf noise >&2; exec ` + testenv.Need(t, login) + ` -c "$SSH_ORIGINAL_COMMAND"`
			_, m := oneHost(t, sshtest.Options{HostSSHD: []string{force}, Env: []string{"LC_ALL=C.UTF-8"}})
			// A connection's first conversation travels in the command itself.
			line := text[:len(text)/7000] + "%s \\x41 \\c 1f"
			talk, err := m.Converse(t.Context(), "printf %s "+shell.Quote(line)+`"$#${script-}"; ps -ww -o args= -p $$ # in the command`)
			must(t, err)
			if heard, err := io.ReadAll(talk); err != nil || !strings.HasPrefix(string(heard), line+"0") || !strings.Contains(string(heard), "in the command") {
				t.Errorf("got %q, %v", heard, err)
			}
			var out bytes.Buffer
			err = m.Exec(t.Context(), script, bytes.NewReader(input), &out)
			if exit, ok := errors.AsType[*remote.ExitError](err); !ok || *exit != (remote.ExitError{Status: 3, Stderr: "0\n"}) {
				t.Errorf("got %v", err)
			}
			if out.String() != text+string(input) {
				t.Errorf("got %d other bytes, want %d", out.Len(), len(text)+len(input))
			}
		})
	}
}

func TestExec(t *testing.T) {
	t.Parallel()
	_, m := oneHost(t, sshtest.Options{})
	ctx := t.Context()
	var out bytes.Buffer
	must(t, m.Exec(ctx, "token=hunter2; ps -ww -o args= -p $$ -p $PPID; env", nil, &out))
	if !strings.Contains(out.String(), "bash") || strings.Contains(out.String(), "hunter2") {
		t.Errorf("the script shows in: %s", &out)
	}
	must(t, m.Exec(ctx, "", nil, nil))
	must(t, m.Exec(ctx, "head -c 5000000 /dev/zero >&2", rand.Reader, nil))
	if exit, ok := errors.AsType[*remote.ExitError](m.Exec(ctx, "kill -9 $$", nil, nil)); !ok || exit.Status != 137 {
		t.Errorf("a killed script gave %v", exit)
	}
	broken := errors.New("broken")
	if err := m.Exec(ctx, "cat", iotest.ErrReader(broken), nil); !errors.Is(err, broken) {
		t.Errorf("input that broke off gave %v", err)
	}
	if err := m.Exec(ctx, "echo \x00", nil, nil); !errors.Is(err, errNUL) {
		t.Errorf("a NUL gave %v", err)
	}
	// More than there are sessions: one that is given up must not keep its place.
	for range 12 {
		brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		if err := m.Exec(brief, "while echo; do sleep 0.05; done", nil, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a deadline gave %v", err)
		}
		cancel()
	}
	must(t, m.Exec(ctx, "true", nil, nil))
	must(t, m.Close())
	if err := m.Exec(ctx, "true", nil, nil); artifacts.AsFault(err).Kind != artifacts.FaultLink {
		t.Errorf("a closed machine gave %v", err)
	}
}

// converse starts an echo, and sees it work.
func converse(t *testing.T, m remote.Machine) io.ReadWriteCloser {
	t.Helper()
	talk, err := m.Converse(t.Context(), `while read -r line; do [[ $line = exit* ]] && $line; echo "<$line>"; done`)
	must(t, err)
	_, err = io.WriteString(talk, "hello\n")
	must(t, err)
	if line, err := bufio.NewReader(talk).ReadString('\n'); line != "<hello>\n" {
		t.Fatalf("got %q, %v", line, err)
	}
	return talk
}

func TestConversationEndsWithItsStatus(t *testing.T) {
	t.Parallel()
	_, m := oneHost(t, sshtest.Options{})
	for _, status := range []int{0, 4} {
		talk := converse(t, m)
		_, err := fmt.Fprintln(talk, "exit", status)
		must(t, err)
		_, err = io.ReadAll(talk)
		if exit, _ := errors.AsType[*remote.ExitError](err); status == 0 && err != nil || status != 0 && (exit == nil || exit.Status != status) {
			t.Errorf("exit %d gave %v", status, err)
		}
	}
}

func TestClosedConversationStillGetsWhatWasWritten(t *testing.T) {
	t.Parallel()
	lab, m := oneHost(t, sshtest.Options{})
	talk, err := m.Converse(t.Context(), `cat >~/part; mv ~/part ~/heard`)
	must(t, err)
	_, err = io.WriteString(talk, "last words\n")
	must(t, errors.Join(err, talk.Close()))
	must(t, m.Exec(t.Context(), `until [ -e ~/heard ]; do sleep 0.02; ((SECONDS < 30)) || exit; done`, nil, nil))
	if heard := read(t, filepath.Join(lab.Hosts[0].Home, "heard")); heard != "last words\n" {
		t.Errorf("got %q", heard)
	}
}

func TestFetch(t *testing.T) {
	for name, c := range map[string]struct {
		sshd []string
		sftp bool
	}{
		"sftp":        {nil, true},
		"disabled":    {[]string{"Subsystem other /bin/false"}, false},
		"noisy":       {[]string{"Subsystem sftp /bin/echo Welcome to this host"}, false},
		"cannot open": {[]string{"Subsystem sftp internal-sftp -P open"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lab, m := oneHost(t, sshtest.Options{HostSSHD: c.sshd})
			data := noise(fetchBlock + 12345)
			path := filepath.Join(lab.Dir, "it's a $file")
			must(t, os.WriteFile(path, data, 0o600))
			var all errgroup.Group
			for _, size := range []int{0, 1, 32768, 100000, len(data)} {
				all.Go(func() error {
					var got bytes.Buffer
					if err := m.Fetch(t.Context(), path, int64(size), &got); err != nil || !bytes.Equal(got.Bytes(), data[:size]) {
						return fmt.Errorf("%d bytes came as %d: %w", size, got.Len(), err)
					}
					return nil
				})
			}
			must(t, all.Wait())
			if execs := m.(*machine).link.host().finished.Load(); (execs == 0) != c.sftp {
				t.Errorf("%d files came over exec", execs)
			}
			if err := m.Fetch(t.Context(), path+"x", 1, io.Discard); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("a missing file gave %v", err)
			}
			var got bytes.Buffer
			if err := m.Fetch(t.Context(), path, int64(len(data))+1, &got); !errors.Is(err, io.ErrUnexpectedEOF) || !bytes.Equal(got.Bytes(), data) {
				t.Errorf("a short file gave %d bytes and %v", got.Len(), err)
			}
		})
	}
}

func TestManyCommandsQueueWithinMaxSessions(t *testing.T) {
	for _, limit := range []int{10, 3} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			t.Parallel()
			lab, m := oneHost(t, sshtest.Options{HostSSHD: []string{fmt.Sprint("MaxSessions ", limit)}})
			converse(t, m)
			converse(t, m)
			var all errgroup.Group
			for range 32 {
				all.Go(func() error { return m.Exec(t.Context(), "true", nil, nil) })
				all.Go(func() error { return m.Fetch(t.Context(), lab.Config, 10, io.Discard) })
			}
			must(t, all.Wait())
			if refused := strings.Contains(read(t, lab.Hosts[0].Log), "no more sessions"); refused != (limit < 10) || lab.Hosts[0].Accepted() != 1 {
				t.Errorf("refused: %v, on %d connections", refused, lab.Hosts[0].Accepted())
			}
		})
	}
}

func TestHostsThatCannotRunScripts(t *testing.T) {
	for name, c := range map[string]struct {
		options sshtest.Options
		kind    artifacts.FaultKind
	}{
		"no sessions":  {sshtest.Options{HostSSHD: []string{"MaxSessions 0"}}, artifacts.FaultBusy},
		"sftp only":    {sshtest.Options{HostSSHD: []string{"ForceCommand internal-sftp"}}, artifacts.FaultRefused},
		"forced true":  {sshtest.Options{HostSSHD: []string{`ForceCommand echo "$SSH_ORIGINAL_COMMAND"`}}, artifacts.FaultRefused},
		"without bash": {sshtest.Options{HostSSHD: []string{`ForceCommand PATH=/nowhere; eval "$SSH_ORIGINAL_COMMAND"`}}, artifacts.FaultMissingTool},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, m := oneHost(t, c.options)
			wantFault(t, m.Exec(t.Context(), "true", nil, nil), c.kind, "h1")
		})
	}
}

func TestMarkerIsFoundAcrossReads(t *testing.T) {
	for _, before := range []string{"", "MARK", strings.Repeat("x", 4093)} {
		for _, wrap := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
			rest, found := skipTo("MARKER", wrap(strings.NewReader(before+"MARKERafter")), io.Discard)
			if after, _ := io.ReadAll(rest); !found || string(after) != "after" {
				t.Errorf("after %d bytes: %v, %q", len(before), found, after)
			}
		}
	}
}

func TestRoutesShareConnections(t *testing.T) {
	t.Parallel()
	lab := sshtest.Start(t, sshtest.Options{Hosts: 2})
	n := network(t, lab)
	address := func(s *sshtest.Server) string { return fmt.Sprintf("%s@127.0.0.1:%d", lab.User, s.Port) }
	var all errgroup.Group
	all.Go(func() error { return try(t, n, "h1") })
	all.Go(func() error { return try(t, n, "h1", "bastion") })
	all.Go(func() error { return try(t, n, address(lab.Hosts[1]), address(lab.Bastion)) })
	all.Go(func() error { return try(t, n, "bastion") })
	must(t, all.Wait())
	for _, server := range append(lab.Hosts, lab.Bastion) {
		if server.Accepted() != 1 {
			t.Errorf("%s got %d connections", server.Name, server.Accepted())
		}
	}
	var home bytes.Buffer
	must(t, connect(t, n, "h2", "bastion", "h1").Exec(t.Context(), "printf %s ~", nil, &home))
	if home.String() != lab.Hosts[1].Home || lab.Hosts[0].Accepted() != 1 {
		t.Errorf("a chain led to %s", &home)
	}
	// Past what one connection can serve, there is a second.
	for range 6 {
		m := connect(t, n, "h1")
		converse(t, m)
		converse(t, m)
	}
}
