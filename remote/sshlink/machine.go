package sshlink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

// machine is one user of a connection. Closing it ends its own scripts, and keeps the connection for the next.
type machine struct {
	target string
	link   *link
	ctx    context.Context
	end    context.CancelCauseFunc
	leave  func()
}

var errNUL = errors.New("a script cannot hold a NUL byte")

// newMachine returns nil if the connection has all the users that it can serve.
func newMachine(target string, l *link) *machine {
	seats := l.host().seats
	if !seats.TryAcquire(1) {
		return nil
	}
	m := &machine{target: target, link: l, leave: sync.OnceFunc(func() { seats.Release(1) })}
	m.ctx, m.end = context.WithCancelCause(l.ctx)
	return m
}

// Exec implements remote.Machine.
func (m *machine) Exec(caller context.Context, script string, stdin io.Reader, stdout io.Writer) error {
	ctx, cancel := within(m.ctx, caller)
	defer cancel(nil)
	h := m.link.host()
	if h.turns.Acquire(ctx, 1) != nil {
		return naming(m.target, context.Cause(ctx))
	}
	defer h.turns.Release(1)
	s, err := m.run(ctx, script, false)
	if err != nil {
		return err
	}
	h.running.Add(1)
	defer h.running.Add(-1)
	defer h.finished.Add(1)

	fed := make(chan struct{})
	go func() {
		whole := stdin == nil || feed(s, stdin)
		close(fed)
		if whole {
			s.closeStdin()
		}
	}()
	if stdout == nil {
		stdout = io.Discard
	}
	_, err = io.Copy(stdout, s)
	s.end(err)
	// The caller may reuse stdin once we return, so only a read that blocks is left behind.
	select {
	case <-fed:
	case <-time.After(500 * time.Millisecond):
	}
	return err
}

// feed copies the script's input. Input that breaks off ends the session, lest it pass for the whole.
func feed(s *session, stdin io.Reader) (whole bool) {
	buffer := make([]byte, 128<<10)
	for {
		n, err := stdin.Read(buffer)
		if _, err := s.Write(buffer[:n]); err != nil {
			// A script need not read all its input, and how it ended is the reader's to report.
			return false
		}
		if errors.Is(err, io.EOF) {
			return true
		}
		if err != nil {
			s.end(fmt.Errorf("read the script's input: %w", err))
			return false
		}
	}
}

// Converse implements remote.Machine.
func (m *machine) Converse(caller context.Context, script string) (io.ReadWriteCloser, error) {
	ctx, cancel := within(m.ctx, caller)
	s, err := m.run(ctx, script, true)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	context.AfterFunc(s.ctx, func() { cancel(nil) })
	go m.link.host().borrowTurn(s.ctx)
	return s, nil
}

// run starts a script, which is public if it may show on a command line.
func (m *machine) run(ctx context.Context, script string, public bool) (*session, error) {
	if strings.Contains(script, "\x00") {
		return nil, errNUL
	}
	opened, err := m.link.host().open(ctx)
	if err != nil {
		return nil, naming(m.target, err)
	}
	return start(ctx, m, opened, script, public), nil
}

// Close implements remote.Machine.
func (m *machine) Close() error {
	m.end(errClosed)
	m.leave()
	return nil
}
