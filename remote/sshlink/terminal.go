package sshlink

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"shardgate/artifacts"
)

// terminal puts questions to the user, one at a time: on the terminal, or by SSH_ASKPASS where ssh would.
type terminal struct {
	device string
	turn   chan struct{}
	pause  atomic.Pointer[func() (resume func())]
}

func newTerminal() *terminal { return &terminal{device: "/dev/tty", turn: make(chan struct{}, 1)} }

func (t *terminal) present() bool {
	tty, err := os.OpenFile(t.device, os.O_RDWR, 0)
	return err == nil && tty.Close() == nil
}

// askpass is the program that asks in the terminal's place, if any.
func (t *terminal) askpass() string {
	require := os.Getenv("SSH_ASKPASS_REQUIRE")
	hasDisplay := os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != ""
	if require == "force" || require != "never" && hasDisplay && (require == "prefer" || !t.present()) {
		return os.Getenv("SSH_ASKPASS")
	}
	return ""
}

func (l *link) mayAsk() bool {
	return !l.hop.on("batchmode") && (l.network.terminal.askpass() != "" || l.network.terminal.present())
}

// take waits for the terminal, and has whatever draws on it step aside.
func (t *terminal) take(ctx context.Context) (release func(), err error) {
	select {
	case t.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	resume := func() {}
	if pause := t.pause.Load(); pause != nil {
		resume = (*pause)()
	}
	return func() {
		resume()
		<-t.turn
	}, nil
}

func (t *terminal) awaitIdle() {
	t.turn <- struct{}{}
	<-t.turn
}

// tell shows a server's text, if there is a terminal.
func (t *terminal) tell(ctx context.Context, text string) {
	tty, err := os.OpenFile(t.device, os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer tty.Close()
	if release, err := t.take(ctx); err == nil {
		defer release()
		_, _ = fmt.Fprintln(tty, artifacts.Message(text))
	}
}

// ask returns the answer to a question, whose text may be a server's.
func (t *terminal) ask(ctx context.Context, question string, echo bool) (string, error) {
	release, err := t.take(ctx)
	if err != nil {
		return "", err
	}
	defer release()
	question = artifacts.Plain(question)
	if program := t.askpass(); program != "" {
		cmd := exec.CommandContext(ctx, program, question)
		cmd.WaitDelay = time.Second
		answer, err := cmd.Output()
		return strings.TrimRight(string(answer), "\r\n"), err
	}

	tty, err := os.OpenFile(t.device, os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	defer tty.Close()
	fd := int(tty.Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	// A question that is broken off must not leave the echo off.
	defer func() { _ = term.Restore(fd, state) }()
	_, _ = fmt.Fprint(tty, question)
	if echo {
		answer, err := await(ctx, func() (string, error) { return bufio.NewReader(tty).ReadString('\n') })
		return strings.TrimRight(answer, "\r\n"), err
	}
	answer, err := await(ctx, func() ([]byte, error) { return term.ReadPassword(fd) })
	_, _ = fmt.Fprintln(tty)
	return string(answer), err
}
