package sshlink

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"shardgate/artifacts"
	"shardgate/remote"
)

const (
	statusNotFound = 127
	// beatsToStart is how long a login's rc files may take.
	beatsToStart = 240
)

var errEnded = errors.New("the script has ended")

// session is a running script. It is the conversation that Converse returns.
type session struct {
	target  string
	link    *link
	channel *channel
	ctx     context.Context
	end     context.CancelCauseFunc
	stdout  *io.PipeReader
	// begun is closed once the marker has come, or cannot.
	begun chan struct{}
	// sending is held from the start until the script has gone out, and then by each write.
	sending sync.Mutex
}

// start sends a script, and waits for nothing. The session lasts until ctx ends.
func start(ctx context.Context, m *machine, opened *channel, script string, public bool) *session {
	s := &session{target: m.target, link: m.link, channel: opened, begun: make(chan struct{})}
	s.ctx, s.end = context.WithCancelCause(ctx)
	s.sending.Lock()
	go func() {
		defer s.sending.Unlock()
		_ = opened.deliver(script, public) // A channel that broke is reported by its reader.
	}()

	var stdout *io.PipeWriter
	s.stdout, stdout = io.Pipe()
	go func() { s.end(cmp.Or(s.relay(opened.marker, stdout), errEnded)) }()
	context.AfterFunc(s.ctx, func() {
		cause := context.Cause(s.ctx)
		if errors.Is(cause, errEnded) {
			cause = io.EOF
		}
		stdout.CloseWithError(naming(s.target, cause))
		// Closing the channel only ends the script's input, and a script that goes on keeps its session.
		if errors.Is(cause, io.ErrClosedPipe) {
			// Any sooner, printing the marker would kill a script that has yet to read its input.
			s.closeStdin()
			select {
			case <-s.begun:
			case <-time.After(beatsToStart * s.link.network.beat):
			}
		} else if !opened.isClosed() {
			_, _ = opened.SendRequest("signal", false, ssh.Marshal(struct{ Name string }{"TERM"}))
		}
		_ = opened.Close()
	})
	return s
}

// relay passes on the script's output, and returns how it ended.
func (s *session) relay(marker string, stdout io.Writer) error {
	var noise, stderr remote.Tail
	var drained sync.WaitGroup
	drained.Go(func() {
		if rest, found := skipTo(marker, s.channel.Stderr(), &noise); found {
			_, _ = rest.WriteTo(&stderr) // The channel's end is reported below.
		}
	})
	limit := beatsToStart * s.link.network.beat
	slow := time.AfterFunc(limit, func() {
		s.end(newFault(artifacts.FaultHost, "see what holds up `"+s.link.hop.command()+" true`: an rc file that waits, or a ForceCommand",
			"%s did not start bash within %v", s.link.hop, limit))
	})
	rest, started := skipTo(marker, s.channel, &noise)
	slow.Stop()
	close(s.begun)
	if started {
		if _, err := rest.WriteTo(stdout); err != nil {
			return err
		}
	}
	drained.Wait()
	<-s.channel.closed

	switch status := s.channel.status; {
	case status < 0:
		return cmp.Or(s.link.ping(), error(newFault(artifacts.FaultLost, "", "%s closed a session without its exit status", s.link.hop)))
	case !started && status == statusNotFound && strings.Contains(noise.String(), "bash"):
		return newFault(artifacts.FaultMissingTool, "install bash there", "%s has no bash on its PATH: %s", s.link.hop, noise.String())
	case !started && status > 128:
		return newFault(artifacts.FaultHost, "check the host's memory and limits", "%s: the login shell died with status %d: %s", s.link.hop, status, noise.String())
	case !started:
		return newFault(artifacts.FaultRefused, "use an account with a login shell, no ForceCommand or command= on its key, and rc files that neither exit nor read their input",
			"%s does not run our commands: the login ended with status %d: %s", s.link.hop, status, noise.String())
	case status != 0:
		return &remote.ExitError{Status: status, Stderr: stderr.String()}
	}
	return nil
}

// skipTo reads up to the end of the marker, and hands what came before it to noise.
func skipTo(marker string, stream io.Reader, noise io.Writer) (rest *bufio.Reader, found bool) {
	rest = bufio.NewReader(stream)
	for {
		chunk, err := rest.Peek(len(marker))
		if err != nil {
			_, _ = noise.Write(chunk)
			return rest, false
		}
		chunk, _ = rest.Peek(rest.Buffered())
		if at := bytes.Index(chunk, []byte(marker)); at >= 0 {
			_, _ = rest.Discard(at + len(marker))
			return rest, true
		}
		// The chunk may end in the marker's beginning.
		skipped := len(chunk) - len(marker) + 1
		_, _ = noise.Write(chunk[:skipped])
		_, _ = rest.Discard(skipped)
	}
}

func (s *session) Read(p []byte) (int, error) { return s.stdout.Read(p) }

func (s *session) Write(p []byte) (int, error) {
	// The copy is for a write that outlives this call.
	p = bytes.Clone(p)
	n, err := await(s.ctx, func() (int, error) {
		s.sending.Lock()
		defer s.sending.Unlock()
		n, err := s.channel.Write(p)
		if err != nil {
			err = cmp.Or(s.link.ping(), errEnded)
		}
		return n, err
	})
	return n, naming(s.target, err)
}

func (s *session) closeStdin() {
	s.sending.Lock()
	defer s.sending.Unlock()
	_ = s.channel.CloseWrite() // A channel that broke is reported by its reader.
}

// Close ends the script's input, and leaves it to finish.
func (s *session) Close() error {
	s.end(io.ErrClosedPipe)
	return nil
}
