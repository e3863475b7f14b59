package sshlink

import (
	"cmp"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"shardgate/artifacts"
	"shardgate/remote"
)

// proxy is a running ProxyCommand.
type proxy struct {
	cmd    *exec.Cmd
	stderr remote.Tail
	exited chan struct{}
}

// openProxy runs the hop's ProxyCommand as ssh would, through the user's shell.
func (l *link) openProxy() (*wire, *proxy, error) {
	// It stays in the terminal's process group so that it can ask questions, but ignores Ctrl-C,
	// after which the connection is still needed to stop the remote work.
	cmd := exec.CommandContext(l.ctx, "/bin/sh", "-c", `trap '' INT; exec "$@"`, "sh", cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", "exec "+l.hop.proxyCommand)
	p := &proxy{cmd: cmd, exited: make(chan struct{})}
	ours, theirs := net.Pipe()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = theirs, &p.stderr, time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGHUP) }
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, nil, programFault(l.hop, "its ProxyCommand", err.Error())
	}
	if l.network.terminal.present() {
		l.patience.Store(max(l.patience.Load(), beatsToApprove))
	}
	go func() {
		_, _ = io.Copy(stdin, theirs) // The command's end is what gets reported.
		_ = stdin.Close()
	}()
	go func() {
		_ = cmd.Wait() // Its status is in ProcessState.
		close(p.exited)
		_ = theirs.Close()
	}()
	l.network.onEnd(l.ctx, func() { <-p.exited })
	return l.tap(ours), p, nil
}

// fault explains a handshake that broke off.
func (p *proxy) fault(to *hop) *artifacts.Fault {
	select {
	case <-p.exited:
	case <-time.After(2 * time.Second):
		return programFault(to, "its ProxyCommand", cmp.Or(p.stderr.String(), "it does not lead to an SSH server"))
	}
	fault := programFault(to, "its ProxyCommand", cmp.Or(p.stderr.String(), p.cmd.ProcessState.String()))
	if status := p.cmd.ProcessState.ExitCode(); status == 126 || status == statusNotFound {
		fault.Kind, fault.Remedy = artifacts.FaultRefused, "install that program, or correct ProxyCommand in the ssh config"
	}
	return fault
}
