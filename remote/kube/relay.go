package kube

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"shardgate/artifacts"
	"shardgate/remote"
	"shardgate/shell"
)

//go:embed assets/relay.sh
var relaySource string

// boot runs the script that is the first line of its input, so that no script is on a command line.
const boot = `IFS= read -r script && eval "unset script; $(printf %b "$script")"`

var relayScript = shell.Call(relaySource, boot)

const pingEvery = time.Minute

// escape makes one ASCII line of any bytes, which bash's printf %b turns back.
func escape(data string) string {
	var line strings.Builder
	for _, b := range []byte(data) {
		if b < ' ' || b > '~' || b == '\\' {
			fmt.Fprintf(&line, `\x%02x`, b)
		} else {
			line.WriteByte(b)
		}
	}
	return line.String()
}

// relay runs any number of scripts over one conversation with relay.sh. There is one on the machine
// that has kubectl, and one in each Pod, whose conversation is a script of the first.
type relay struct {
	talk io.ReadWriteCloser
	// folder is private to the relay, and goes with it.
	folder string
	// alive ends when the relay does, with the reason as its cause.
	alive context.Context
	end   context.CancelCauseFunc

	sending sync.Mutex
	mu      sync.Mutex
	streams map[int]*stream
	lastID  int
}

// startRelay waits for relay.sh to answer. explain turns the end of the conversation into its cause.
func startRelay(ctx context.Context, talk io.ReadWriteCloser, explain func(error) error) (*relay, error) {
	r := &relay{talk: talk, streams: map[int]*stream{}}
	r.alive, r.end = context.WithCancelCause(context.Background())
	context.AfterFunc(r.alive, func() { _ = talk.Close() })
	ready := make(chan string, 1)
	go func() {
		if err := r.listen(ready); r.alive.Err() == nil {
			r.end(explain(err))
		}
	}()
	select {
	case r.folder = <-ready:
		go r.ping()
		return r, nil
	case <-r.alive.Done():
	case <-ctx.Done():
		r.end(context.Cause(ctx))
	}
	return nil, context.Cause(r.alive)
}

func (r *relay) listen(ready chan<- string) error {
	lines := bufio.NewReader(r.talk)
	for {
		line, err := lines.ReadSlice('\n')
		if err != nil {
			return err
		}
		number, rest, _ := strings.Cut(string(line[:len(line)-1]), " ")
		verb, text, _ := strings.Cut(rest, " ")
		if number == "0" && verb == "ready" && ready != nil {
			ready <- text
			ready = nil
		}
		id, _ := strconv.Atoi(number) // No stream is numbered 0.
		r.mu.Lock()
		s := r.streams[id]
		r.mu.Unlock()
		if s != nil {
			s.receive(verb, text)
		}
	}
}

func (r *relay) ping() {
	for remote.Sleep(r.alive, pingEvery) == nil {
		r.send("ping\n")
	}
}

// send leaves a failure to listen, which learns why the conversation ended.
func (r *relay) send(orders string) {
	r.sending.Lock()
	defer r.sending.Unlock()
	_, _ = io.WriteString(r.talk, orders)
}

// open starts a script, which lasts until it is closed or ctx ends.
func (r *relay) open(ctx context.Context, script string) *stream {
	s := r.newStream(ctx, escape(script)+"\n")
	go s.feed()
	return s
}

// run starts a script with all of its input, which takes one round trip.
func (r *relay) run(ctx context.Context, script, input string) *stream {
	s := r.newStream(ctx, escape(script)+"\n"+input)
	s.inputEnded = true
	go s.feed()
	return s
}

// output runs a script to its end.
func (r *relay) output(ctx context.Context, script, input string) (string, error) {
	text, err := io.ReadAll(io.LimitReader(r.run(ctx, script, input), maxUnread))
	return string(text), err
}

// scriptFailure returns the script's own failure, if that is what err is.
func scriptFailure(err error) (*remote.ExitError, bool) {
	return errors.AsType[*remote.ExitError](err)
}

func fault(kind artifacts.FaultKind, remedy, format string, args ...any) *artifacts.Fault {
	return &artifacts.Fault{Kind: kind, Message: artifacts.Message(fmt.Sprintf(format, args...)), Remedy: remedy}
}
