package kube

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"shardgate/artifacts"
	"shardgate/remote"
)

const (
	// maxChunk is the input that is on its way to one script at a time. Bash reads it slowly,
	// so a larger one would keep the other scripts waiting.
	maxChunk = 64 << 10
	// maxUnread bounds what is kept of a script's output while nobody reads it.
	maxUnread = 32 << 20
	// closeGrace is how long a closed script has to see the end of its input, before it is killed.
	closeGrace = 2 * time.Second
)

// stream is one script of a relay. Writes are queued, and never wait for it.
type stream struct {
	relay *relay
	id    int
	// alive ends with what Read gives after the last byte.
	alive  context.Context
	end    context.CancelCauseFunc
	stderr remote.Tail
	// Each of these holds at most one wake-up.
	readable, sendable chan struct{}

	mu             sync.Mutex
	unread, unsent bytes.Buffer
	inFlight       bool
	inputEnded     bool
}

func (r *relay) newStream(ctx context.Context, input string) *stream {
	s := &stream{relay: r, readable: make(chan struct{}, 1), sendable: make(chan struct{}, 1)}
	s.unsent.WriteString(input)
	s.alive, s.end = context.WithCancelCause(r.alive)
	release := context.AfterFunc(ctx, func() { s.end(context.Cause(ctx)) })
	context.AfterFunc(s.alive, func() { release() })
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastID++
	s.id = r.lastID
	r.streams[s.id] = s
	return s
}

func wake(waiter chan<- struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}

// feed sends every order about this script, from open to drop.
func (s *stream) feed() {
	orders, endSent := fmt.Sprintf("open %d\n", s.id), false
	for {
		s.mu.Lock()
		if !s.inFlight && s.unsent.Len() > 0 {
			s.inFlight = true
			text := escape(string(s.unsent.Next(maxChunk)))
			orders += fmt.Sprintf("data %d %d\n%s", s.id, len(text), text)
		}
		if s.inputEnded && s.unsent.Len() == 0 && !endSent {
			endSent = true
			orders += fmt.Sprintf("end %d\n", s.id)
		}
		s.mu.Unlock()
		if orders != "" {
			s.relay.send(orders)
			orders = ""
		}
		select {
		case <-s.sendable:
		case <-s.alive.Done():
			s.relay.mu.Lock()
			delete(s.relay.streams, s.id)
			s.relay.mu.Unlock()
			s.relay.send(fmt.Sprintf("drop %d\n", s.id))
			return
		}
	}
}

func (s *stream) receive(verb, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch verb {
	case "line":
		text += "\n"
		fallthrough
	case "part":
		if s.unread.Len() > maxUnread {
			s.end(fault(artifacts.FaultHost, "", "a script's output came faster than it could be read"))
			return
		}
		s.unread.WriteString(text)
		wake(s.readable)
	case "err":
		_, _ = io.WriteString(&s.stderr, text+"\n")
	case "took":
		s.inFlight = false
		wake(s.sendable)
	case "exit":
		if text == "0" {
			s.end(io.EOF)
			return
		}
		status, _ := strconv.Atoi(text) // The relay prints $?.
		s.end(&remote.ExitError{Status: status, Stderr: s.stderr.String()})
	}
}

func (s *stream) Read(p []byte) (int, error) {
	for {
		ended := context.Cause(s.alive)
		s.mu.Lock()
		n, err := s.unread.Read(p)
		s.mu.Unlock()
		if err == nil {
			return n, nil
		}
		if ended != nil {
			return 0, ended
		}
		select {
		case <-s.readable:
		case <-s.alive.Done():
		}
	}
}

func (s *stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := context.Cause(s.alive); err != nil {
		return 0, err
	}
	if s.inputEnded {
		return 0, io.ErrClosedPipe
	}
	defer wake(s.sendable)
	return s.unsent.Write(p)
}

// Close ends the script's input once all that was written has been sent.
func (s *stream) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inputEnded = true
	wake(s.sendable)
	time.AfterFunc(closeGrace, func() { s.end(io.ErrClosedPipe) })
	return nil
}
