package sshlink

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"shardgate/remote"
	"shardgate/shell"
)

// needsSystem reports settings that only the system's ssh honours.
func (h *hop) needsSystem() bool {
	return h.proxyCommand != "" && h.on("proxyusefdpass") ||
		slices.ContainsFunc([]string{"knownhostscommand", "revokedhostkeys", "verifyhostkeydns", "bindaddress", "bindinterface"}, h.on)
}

// attach uses the connection of an OpenSSH ControlMaster. On failure the link is ended.
func (l *link) attach(socket, how string) (err error) {
	defer func() {
		if err != nil {
			err = l.fail(programFault(l.hop, "its ControlMaster", err.Error()))
		}
	}()
	stream, err := new(net.Dialer).DialContext(l.ctx, "unix", socket)
	if err != nil {
		return err
	}
	client, err := await(l.ctx, func() (*ssh.Client, error) {
		conn, channels, requests, err := ssh.NewControlClientConn(l.tap(stream))
		if err != nil {
			return nil, err
		}
		return ssh.NewClient(conn, channels, requests), nil
	})
	if err != nil {
		return err
	}
	// A master hangs up on a global keepalive, but passes one along on a channel. Opening that
	// channel also shows that the master's own link is alive.
	var alive func() error
	pulse, err := await(l.ctx, client.NewSession)
	if err == nil {
		alive = func() error {
			_, err := pulse.SendRequest(keepalive, true, nil)
			return err
		}
	} else if !isRefusal(err) {
		return err
	}
	l.hostKey, l.login = "checked by ssh", how
	l.stand(client, alive)
	return nil
}

// loginBySystem has the system's ssh log in as a ControlMaster of our own, and attaches to that. The
// master ends by itself soon after we let go, even if we are killed.
func (l *link) loginBySystem() error {
	// TMPDIR can be too long for a socket's name.
	dir, err := os.MkdirTemp("/tmp", "shardgate-ssh-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "master")
	args := []string{"-f", "-N", "-T", "-S", socket}
	options := []string{"ControlMaster=yes", "ControlPersist=10", "ClearAllForwardings=yes", "RemoteCommand=none", "ServerAliveInterval=15"}
	if l.hop.get("connecttimeout") == "" {
		options = append(options, "ConnectTimeout=12")
	}
	if l.hop.get("stricthostkeychecking") == "ask" {
		options = append(options, "StrictHostKeyChecking=yes")
	}

	resume := l.attend()
	if l.mayAsk() {
		release, err := l.network.terminal.take(l.ctx)
		if err != nil {
			return err
		}
		defer release()
	} else {
		options = append(options, "BatchMode=yes")
	}
	if l.before != nil {
		resume()
		command, err := l.lend(dir)
		if err != nil {
			return err
		}
		resume = l.attend()
		options = append(options, "ProxyCommand="+command)
	}
	for _, option := range options {
		args = append(args, "-o", option)
	}
	var stderr remote.Tail
	cmd := exec.CommandContext(l.ctx, "ssh", append(args, l.hop.args...)...)
	cmd.Stderr, cmd.WaitDelay = &stderr, 100*time.Millisecond
	// SIGTERM lets ssh restore the terminal in the middle of a question.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return l.fail(programFault(l.hop, "the system's ssh", cmp.Or(stderr.String(), err.Error())))
	}
	resume()
	return l.attach(socket, "by the system's ssh")
}

// lend returns a ProxyCommand that leads through our connection to the bastion, which spares a second
// login there. It uses named pipes in dir, since ssh closes the descriptors that it inherits.
func (l *link) lend(dir string) (string, error) {
	stream, err := l.open()
	if err != nil {
		return "", err
	}
	var pipes [2]*os.File
	for i, name := range []string{"down", "up"} {
		path := filepath.Join(dir, name)
		if err := syscall.Mkfifo(path, 0o600); err != nil {
			return "", err
		}
		if pipes[i], err = os.OpenFile(path, os.O_RDWR, 0); err != nil {
			return "", err
		}
		context.AfterFunc(l.ctx, func() { _ = pipes[i].Close() })
	}
	down, up := pipes[0], pipes[1]
	// When either copy stops, ssh sees the end of its stream and reports it.
	go func() {
		_, _ = io.Copy(down, stream)
		_ = down.Close()
	}()
	go func() { _, _ = io.Copy(stream, up) }()
	return shell.Quote("/bin/sh", "-c", `trap "" INT; cat "$0" & exec cat >"$1"`, down.Name(), up.Name()), nil
}

// hasKerberosTicket keeps the many systems that enable GSSAPI by default from a pointless second login.
func hasKerberosTicket(l *link) bool {
	return exec.CommandContext(l.ctx, "klist", "-s").Run() == nil
}
