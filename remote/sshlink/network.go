// Package sshlink reaches machines over SSH, through bastions, wherever `ssh host` would. The system's
// ssh reads the configuration. Each bastion and host gets one connection, which is watched for
// silence, and whatever goes wrong is a fault that tells the link from the host.
package sshlink

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"shardgate/artifacts"
	"shardgate/remote"
)

const (
	// redialPause gathers the hosts that lost one bastion into one new dial.
	redialPause = 300 * time.Millisecond
	// maxReaders bounds the `ssh -G` processes of a large pool.
	maxReaders = 8
	// headStart keeps a slow `Match exec` for one host from holding up the others.
	headStart = 100 * time.Millisecond
)

// Options is the [ssh] table. Paths are absolute, and an empty one means ssh's default.
type Options struct{ Config, Identity, KnownHosts string }

// Network holds the connections that its routes share.
type Network struct {
	options Options
	ctx     context.Context
	cancel  context.CancelCauseFunc
	// beat is the unit in which silence is counted.
	beat      time.Duration
	terminal  *terminal
	readers   *semaphore.Weighted
	firstRead sync.Once
	dials     singleflight.Group

	settings memo[*settings]
	keyFiles memo[*keyFile]
	servers  memo[*server]
	startups memo[*semaphore.Weighted]
	// knownHostsMu orders the additions to known_hosts.
	knownHostsMu sync.Mutex
	// holders are the sockets and processes that Close waits for.
	holders   sync.WaitGroup
	holdersMu sync.Mutex
}

// server is what is remembered of one connection from dial to dial. Only its one dial touches it.
type server struct {
	link     *link
	failedAt time.Time
	// final is a refused login or host key. Trying again could lock out everyone behind the bastion.
	final error
	// needsSystem is set once only the system's ssh could log in.
	needsSystem bool
}

// New returns a Network, which connects to nothing until a route is used.
func New(options Options) *Network {
	ctx, cancel := context.WithCancelCause(context.Background())
	return &Network{
		options: options, ctx: ctx, cancel: cancel, beat: 500 * time.Millisecond,
		terminal: newTerminal(), readers: semaphore.NewWeighted(maxReaders),
	}
}

// Route is the way to a target through the hops of via, each an alias or [user@]host[:port]. Without
// via, the ssh config's ProxyJump or ProxyCommand applies.
func (n *Network) Route(target string, via []string) remote.Route {
	return &route{network: n, target: target, via: via}
}

// OnPrompt has pause called before a question is put on the terminal, and resume after the answer.
func (n *Network) OnPrompt(pause func() (resume func())) { n.terminal.pause.Store(&pause) }

// Close ends every connection, and any open question.
func (n *Network) Close() error {
	n.holdersMu.Lock()
	n.cancel(errClosed)
	n.holdersMu.Unlock()
	n.holders.Wait()
	n.terminal.awaitIdle()
	return nil
}

// onEnd runs release once ctx has ended, and makes Close wait for that.
func (n *Network) onEnd(ctx context.Context, release func()) {
	n.holdersMu.Lock()
	defer n.holdersMu.Unlock()
	if n.ctx.Err() != nil {
		go release()
		return
	}
	n.holders.Go(func() {
		<-ctx.Done()
		release()
	})
}

// connect returns the live connection to a hop. Callers that come together share one dial, which
// goes on if they give up. Lanes above 0 are further connections to the same server.
func (n *Network) connect(ctx context.Context, to *hop, lane int) (*link, error) {
	key := fmt.Sprint(lane, to.key())
	return await(ctx, func() (*link, error) {
		shared, err, _ := n.dials.Do(key, func() (any, error) {
			known, _ := n.servers.get(key, func() (*server, error) { return &server{}, nil })
			return n.revive(known, to)
		})
		return shared.(*link), err
	})
}

func (n *Network) revive(known *server, to *hop) (*link, error) {
	if known.final != nil {
		return nil, known.final
	}
	if known.link != nil && known.link.ctx.Err() == nil {
		return known.link, nil
	}
	if err := remote.Sleep(n.ctx, time.Until(known.failedAt.Add(redialPause))); err != nil {
		return nil, err
	}
	var err error
	if known.link, err = n.dial(known, to); err != nil {
		known.failedAt = time.Now()
		if kind := artifacts.AsFault(err).Kind; kind == artifacts.FaultAuth || kind == artifacts.FaultHostKey {
			known.final = err
		}
	}
	return known.link, err
}
