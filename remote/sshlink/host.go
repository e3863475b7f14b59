package sshlink

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/semaphore"

	"shardgate/artifacts"
	"shardgate/remote"
)

// sshd allows 10 sessions, but frees them late: with more than five in use, it refuses some.
const (
	// maxCommands leaves the fifth session to SFTP.
	maxCommands = 4
	// maxLent is how many of those conversations take from the queue of Execs.
	maxLent = 2
	// maxMachines keeps the conversations of all who share a connection within the 10.
	maxMachines = 3

	refusalsToYieldSFTP = 4
	refusalsToGiveUp    = 12
)

// host shares out the session channels of a connection.
type host struct {
	link               *link
	sftp               *fileService
	seats, turns, lent *semaphore.Weighted
	// running and finished count Execs, for which it is worth waiting when a channel is refused.
	running, finished atomic.Int64

	mu   sync.Mutex
	busy int
	// spare is a bash started ahead, which saves the next command two round trips and the login.
	spare func() (*channel, error)
	// tight is set once the server has refused a channel: none is then kept spare.
	tight bool
}

func newHost(l *link) *host {
	h := &host{link: l, seats: semaphore.NewWeighted(maxMachines), turns: semaphore.NewWeighted(maxCommands), lent: semaphore.NewWeighted(maxLent)}
	h.sftp = startFileService(l)
	return h
}

// channel is an open session.
type channel struct {
	ssh.Channel
	// closed is closed with the channel, after which status is final: -1 if the server gave none.
	closed chan struct{}
	status int
	// marker is what its bash prints before the script's output.
	marker string
	// waiting says that bash has been started, and waits for a script.
	waiting bool
	born    time.Time
}

// spareLife is well short of the minute after which a bash that has had no script ends by itself.
const spareLife = 40 * time.Second

var signalNumbers = map[string]int{"HUP": 1, "INT": 2, "QUIT": 3, "ILL": 4, "ABRT": 6, "FPE": 8, "KILL": 9, "SEGV": 11, "PIPE": 13, "ALRM": 14, "TERM": 15}

func (l *link) openChannel() (*channel, error) {
	opened, requests, err := l.client.OpenChannel("session", nil)
	if err != nil {
		return nil, err
	}
	c := &channel{Channel: opened, closed: make(chan struct{}), status: -1, marker: rand.Text(), born: time.Now()}
	go func() {
		defer close(c.closed)
		for request := range requests {
			var exit struct{ Status uint32 }
			var killed struct {
				Signal string
				Rest   []byte `ssh:"rest"`
			}
			switch {
			case request.Type == "exit-status" && ssh.Unmarshal(request.Payload, &exit) == nil:
				c.status = int(exit.Status)
			case request.Type == "exit-signal" && ssh.Unmarshal(request.Payload, &killed) == nil:
				c.status = 128 + signalNumbers[killed.Signal]
			}
			_ = request.Reply(false, nil) // Any answer satisfies the server's keepalive.
		}
	}()
	return c, nil
}

func (c *channel) isClosed() bool {
	select {
	case <-c.closed:
		return true
	default:
		return false
	}
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*ssh.OpenChannelError](err)
	return refused
}

// take claims the spare channel, or a new one on which nothing runs yet. The claim is given back by release.
func (h *host) take() func() (*channel, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	opening := h.spare
	if h.spare = nil; opening == nil {
		opening = sync.OnceValues(h.link.openChannel)
	}
	h.busy++
	return opening
}

// release gives back claims, and opens a spare channel if there is room.
func (h *host) release(claims int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.busy -= claims
	if h.spare == nil && !h.tight && h.busy < maxCommands && h.link.ctx.Err() == nil {
		opening := sync.OnceValues(h.link.openBash)
		h.spare = opening
		go func() { _, _ = opening() }() // Whoever takes it gets the outcome.
	}
}

// open returns a session channel, whose claim ends when it is closed. While the server refuses, it
// waits for running Execs, then takes SFTP's place, then gives up.
func (h *host) open(ctx context.Context) (*channel, error) {
	finished := h.finished.Load()
	for refusals := 1; ; refusals++ {
		opening := h.take()
		opened, err := await(ctx, opening)
		if err == nil && time.Since(opened.born) > spareLife {
			_ = opened.Close()
			h.release(1)
			continue
		}
		// A spare may have ended of old age. If the next has ended too, its reader tells why.
		if err == nil && (refusals > 1 || !opened.isClosed()) {
			h.release(0)
			go func() {
				<-opened.closed
				h.release(1)
			}()
			return opened, nil
		}
		h.mu.Lock()
		h.tight = h.tight || isRefusal(err)
		h.mu.Unlock()
		h.release(1)
		switch {
		case ctx.Err() != nil:
			go func() {
				if late, err := opening(); err == nil {
					_ = late.Close()
				}
			}()
			return nil, context.Cause(ctx)
		case err != nil && !isRefusal(err):
			h.link.lose("closed the connection")
			return nil, context.Cause(h.link.ctx)
		case h.running.Load() > 0 || h.finished.Load() != finished:
			finished, refusals = h.finished.Load(), min(refusals, 2)
		case refusals == refusalsToYieldSFTP:
			h.sftp.stop(errors.New("its session is needed for commands (MaxSessions)"))
		case refusals == refusalsToGiveUp:
			return nil, newFault(artifacts.FaultBusy, "raise MaxSessions in the host's sshd_config to 5 or more, or close other sessions on its ControlMaster",
				"%s refuses another session", h.link.hop)
		}
		if err := remote.Sleep(ctx, time.Duration(refusals*refusals)*5*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// borrowTurn counts a conversation against the Execs until ctx ends. The conversation itself never queues.
func (h *host) borrowTurn(ctx context.Context) {
	for _, stock := range []*semaphore.Weighted{h.lent, h.turns} {
		if stock.Acquire(ctx, 1) != nil {
			return
		}
		defer stock.Release(1)
	}
	<-ctx.Done()
}
