package sshlink

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/singleflight"

	"shardgate/artifacts"
)

// Silence is counted in beats rather than by the clock, so that a pause of this process counts for nothing.
const (
	beatsToPing = 3
	// beatsToLoseHost applies behind a bastion, which must answer once for each of them.
	beatsToLoseHost = 14
	beatsToLoseLink = 25
	// beatsToApprove leaves time to confirm a login on a phone.
	beatsToApprove = 240
)

const keepalive = "keepalive@openssh.com"

// link is one SSH connection, from its dial to its loss.
type link struct {
	network *Network
	hop     *hop
	// before carries this connection, and is nil for a first hop.
	before *link
	// ctx ends with the connection, and its cause is a fault.
	ctx context.Context
	end context.CancelCauseFunc

	// heard counts the reads that brought bytes: any byte is a sign of life.
	heard atomic.Uint64
	// patience is the beats of silence that end the connection. At 0 none do.
	patience atomic.Int64
	standing atomic.Bool
	pings    singleflight.Group

	// These are set before the connection stands.
	client         *ssh.Client
	keepalive      func() error
	hostKey, login string
	host           func() *host
}

func (n *Network) newLink(to *hop, before *link) *link {
	l := &link{network: n, hop: to, before: before}
	l.ctx, l.end = context.WithCancelCause(n.ctx)
	l.host = sync.OnceValue(func() *host { return newHost(l) })
	l.patience.Store(max(beatsToLoseLink, int64(time.Duration(to.number("connecttimeout"))*time.Second/n.beat)))
	if before != nil {
		stop := context.AfterFunc(before.ctx, func() { l.end(asBastion(context.Cause(before.ctx))) })
		context.AfterFunc(l.ctx, func() { stop() })
	}
	go l.watch()
	return l
}

// stand puts a connection that has logged in to use. Without a keepalive, silence means nothing.
func (l *link) stand(client *ssh.Client, keepalive func() error) {
	l.client, l.keepalive = client, keepalive
	l.heard.Add(1)
	switch {
	case keepalive == nil:
		l.patience.Store(0)
	case l.before == nil:
		l.patience.Store(beatsToLoseLink)
	default:
		l.patience.Store(beatsToLoseHost)
	}
	l.standing.Store(true)
	go func() {
		_ = client.Wait() // However it ended, the hop before tells whose fault that is.
		l.lose("closed the connection")
	}()
}

// ping returns nil after a round trip to the server, or else the fault that ended the connection.
func (l *link) ping() error {
	if l.keepalive != nil {
		_, err := await(l.ctx, func() (any, error) {
			_, err, _ := l.pings.Do("", func() (any, error) { return nil, l.keepalive() })
			return nil, err
		})
		if err != nil {
			l.lose("closed the connection")
		}
	}
	return context.Cause(l.ctx)
}

// watch ends the connection when the server has been silent for too long.
func (l *link) watch() {
	ticker := time.NewTicker(l.network.beat)
	defer ticker.Stop()
	var heard uint64
	var quiet int64
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-ticker.C:
		}
		patience := l.patience.Load()
		if now := l.heard.Load(); now != heard || patience == 0 {
			heard, quiet = now, 0
			continue
		}
		switch quiet++; {
		case quiet >= patience:
			l.lose("does not answer")
			return
		case quiet == beatsToPing && l.standing.Load():
			go func() { _ = l.ping() }() // Its answer counts as heard.
		case quiet > beatsToPing && l.before != nil:
			// The bastion's answer queues behind the same traffic as the host's. So while the way is
			// full or frozen, this waits, and the host's silence is not counted.
			_ = l.before.ping()
		}
	}
}

// lose ends the connection, and blames the server only if the way to it still works.
func (l *link) lose(what string) {
	if l.before == nil && (l.standing.Load() || l.hop.proxyCommand != "") {
		l.end(newFault(artifacts.FaultLink, mendLink, "%s %s", l.hop, what))
		return
	}
	_ = l.fail(newFault(artifacts.FaultUnreachable, mendHost, "%s %s", l.hop, what))
}

// fail ends the connection with a fault, unless the loss of the hop before explains it. It returns the cause that stands.
func (l *link) fail(fault *artifacts.Fault) error {
	if l.before != nil && l.ctx.Err() == nil && (fault.Kind == artifacts.FaultUnreachable || fault.Kind == artifacts.FaultLink) {
		if err := l.before.ping(); err != nil {
			fault = asBastion(err)
		}
	}
	l.end(fault)
	return context.Cause(l.ctx)
}

// attend stops counting silence while it is we, or the user, who keep the server waiting.
func (l *link) attend() (done func()) {
	patience := l.patience.Swap(0)
	return func() { l.patience.Store(patience) }
}

// wire is the byte stream under a connection.
type wire struct {
	net.Conn
	link   *link
	broken atomic.Bool
}

// tap watches a stream for signs of life, and closes it with the connection.
func (l *link) tap(stream net.Conn) *wire {
	l.network.onEnd(l.ctx, func() { _ = stream.Close() })
	return &wire{Conn: stream, link: l}
}

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	if n > 0 {
		w.link.heard.Add(1)
	}
	if err != nil {
		w.broken.Store(true)
	}
	return n, err
}

func (w *wire) Write(p []byte) (int, error) {
	n, err := w.Conn.Write(p)
	if err != nil {
		w.broken.Store(true)
	}
	return n, err
}

// drain keeps a stream that nobody wants from stalling its channel.
func drain(stream io.Reader) { _, _ = io.Copy(io.Discard, stream) }
