package remote

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"shardgate/artifacts"
)

// Local is this machine: a Route and its Machine.
type Local struct{}

// Connect implements Route.
func (Local) Connect(context.Context) (Machine, error) {
	if _, err := exec.LookPath("bash"); err != nil {
		return nil, &artifacts.Fault{Kind: artifacts.FaultMissingTool, Message: "this machine has no bash on its PATH", Remedy: "install bash"}
	}
	return Local{}, nil
}

// Check implements Route.
func (l Local) Check(ctx context.Context) []artifacts.Check {
	if _, err := l.Connect(ctx); err != nil {
		fault := artifacts.AsFault(err)
		return []artifacts.Check{{Name: "connect", Detail: fault.Message, Remedy: fault.Remedy}}
	}
	return []artifacts.Check{{Name: "connect", OK: true, Detail: "this machine"}}
}

// startBash hands the script over on a pipe, which keeps secrets in it off the command line.
func startBash(ctx context.Context, script string, stdin io.Reader, stdout io.Writer) (wait func() error, err error) {
	scriptOut, scriptIn, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer scriptOut.Close()
	stderr := &Tail{}
	cmd := exec.CommandContext(ctx, "bash", "/dev/fd/3")
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = stdin, stdout, stderr, []*os.File{scriptOut}
	// A session of its own keeps the terminal's Ctrl-C away, as on any other host.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 2 * time.Second
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, scriptIn.Close())
	}
	go func() {
		// A script that did not arrive whole fails to parse, and that is reported.
		_, _ = io.WriteString(scriptIn, "{ exec 3<&-\n"+script+"\nexit\n}\n")
		_ = scriptIn.Close()
	}()
	return func() error {
		err := cmd.Wait()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			status := exit.ExitCode()
			if ended := exit.Sys().(syscall.WaitStatus); ended.Signaled() {
				status = 128 + int(ended.Signal())
			}
			return &ExitError{Status: status, Stderr: stderr.String()}
		}
		return err
	}, nil
}

// Exec implements Machine.
func (Local) Exec(ctx context.Context, script string, stdin io.Reader, stdout io.Writer) error {
	wait, err := startBash(ctx, script, stdin, stdout)
	if err != nil {
		return err
	}
	return wait()
}

// Converse implements Machine.
func (Local) Converse(ctx context.Context, script string) (io.ReadWriteCloser, error) {
	stdin, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	heard, stdout := io.Pipe()
	wait, err := startBash(ctx, script, stdin, stdout)
	if err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	go func() { stdout.CloseWithError(wait()) }()
	return localTalk{heard, ours}, nil
}

type localTalk struct {
	*io.PipeReader
	stdin *os.File
}

func (t localTalk) Write(p []byte) (int, error) { return t.stdin.Write(p) }
func (t localTalk) Close() error                { return errors.Join(t.stdin.Close(), t.PipeReader.Close()) }

// Fetch implements Machine.
func (Local) Fetch(_ context.Context, path string, size int64, to io.Writer) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.CopyN(to, file, size)
	return err
}

// Close implements Machine.
func (Local) Close() error { return nil }
