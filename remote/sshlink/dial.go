package sshlink

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/semaphore"

	"shardgate/artifacts"
	"shardgate/remote"
)

const (
	// maxStartups stays below the 10 handshakes at which sshd starts to drop new ones.
	maxStartups  = 8
	startupTries = 5
)

var (
	// errNeedsSystem is a server that only the system's ssh may be able to log in to.
	errNeedsSystem = errors.New("needs the system's ssh")
	// errDropped is a server that hung up before showing its key, as one past MaxStartups does.
	errDropped = errors.New("dropped before the handshake")
)

// dialError is a fault, and the place on the way at which it happened.
type dialError struct {
	fault  *artifacts.Fault
	hop    *hop
	before *link
}

func (e *dialError) Error() string { return e.fault.Error() }
func (e *dialError) Unwrap() error { return e.fault }

// dial makes a connection: by the user's ControlMaster if one runs, else by itself, else by the system's ssh.
func (n *Network) dial(known *server, to *hop) (*link, error) {
	if socket := to.get("controlpath"); socket != "" {
		master := n.newLink(to, nil)
		if master.attach(socket, "by the running ControlMaster") == nil {
			return master, nil
		}
	}
	var before *link
	var err error
	if to.before != nil {
		if before, err = n.connect(n.ctx, to.before, 0); err != nil {
			if stop, ok := errors.AsType[*dialError](err); ok {
				return nil, &dialError{asBastion(err), stop.hop, stop.before}
			}
			return nil, err
		}
	}
	// Proxy commands may all lead through one bastion, so they count as one server.
	entrance := to.address()
	if to.proxyCommand != "" {
		entrance = "ProxyCommand"
	}
	startups, _ := n.startups.get(entrance, func() (*semaphore.Weighted, error) { return semaphore.NewWeighted(maxStartups), nil })
	if startups.Acquire(n.ctx, 1) != nil {
		return nil, errClosed
	}
	defer startups.Release(1)

	known.needsSystem = known.needsSystem || to.needsSystem()
	for try := 1; ; try++ {
		l := n.newLink(to, before)
		if known.needsSystem {
			err = l.loginBySystem()
		} else {
			err = l.handshake()
		}
		if err == nil {
			return l, nil
		}
		l.end(err)
		switch {
		case errors.Is(err, errNeedsSystem):
			known.needsSystem = true
		case errors.Is(err, errDropped) && try < startupTries:
			pause := 40 * time.Millisecond << try
			if err := remote.Sleep(n.ctx, pause/2+rand.N(pause)); err != nil {
				return nil, err
			}
		default:
			return nil, &dialError{artifacts.AsFault(err), to, before}
		}
	}
}

// open returns a byte stream to the server's port.
func (l *link) open() (*wire, error) {
	var stream net.Conn
	var err error
	if l.before != nil {
		stream, err = l.before.client.DialContext(l.ctx, "tcp", l.hop.address())
	} else {
		family := map[string]string{"inet": "tcp4", "inet6": "tcp6"}[l.hop.get("addressfamily")]
		stream, err = new(net.Dialer).DialContext(l.ctx, cmp.Or(family, "tcp"), l.hop.address())
	}
	if err != nil {
		return nil, l.fail(dialFault(l.hop, err))
	}
	return l.tap(stream), nil
}

// handshake reaches the server, checks its key and logs in.
func (l *link) handshake() error {
	var stream *wire
	var proxy *proxy
	var err error
	if l.hop.proxyCommand != "" {
		stream, proxy, err = l.openProxy()
	} else {
		stream, err = l.open()
	}
	if err != nil {
		return err
	}
	trust := l.network.readKnownHosts(l.hop)
	login := &login{link: l, wire: stream, trust: trust}
	config := &ssh.ClientConfig{
		Config:            ssh.Config{Ciphers: fastestFirst(l.hop.list("ciphers")), KeyExchanges: l.hop.list("kexalgorithms"), MACs: l.hop.list("macs")},
		User:              l.hop.user(),
		HostKeyAlgorithms: trust.algorithms(),
		HostKeyCallback:   trust.check,
		AuthCallback:      login.next,
	}
	client, err := await(l.ctx, func() (*ssh.Client, error) {
		defer login.close()
		conn, channels, requests, err := ssh.NewClientConn(stream, l.hop.address(), config)
		if err != nil {
			return nil, err
		}
		return ssh.NewClient(conn, channels, requests), nil
	})
	if err == nil {
		l.hostKey, l.login = trust.detail, login.detail()
		l.stand(client, func() error {
			_, _, err := client.SendRequest(keepalive, true, nil)
			return err
		})
		return nil
	}

	_, noAlgorithm := errors.AsType[*ssh.AlgorithmNegotiationError](err)
	fault, isFault := errors.AsType[*artifacts.Fault](err)
	switch {
	case l.ctx.Err() != nil:
		return context.Cause(l.ctx)
	case isFault:
		return fault
	case noAlgorithm || errors.Is(err, errNeedsSystem):
		return errNeedsSystem
	case login.started && strings.Contains(err.Error(), "ssh: disconnect"):
		// The library does not export this type. It is how a server ends a login past MaxAuthTries.
		login.note(err.Error())
		return login.refused()
	case proxy != nil:
		fault = proxy.fault(l.hop)
	case !login.started && stream.broken.Load():
		fault = newFault(artifacts.FaultUnreachable, mendHost+"; sshd also hangs up like this past its MaxStartups, and for a while after failed logins (PerSourcePenalties)",
			"%s hung up before the login: %v", l.hop, err)
	default:
		fault = newFault(artifacts.FaultUnreachable, mendHost, "%s: %v", l.hop, err)
	}
	err = l.fail(fault)
	passing := fault.Kind == artifacts.FaultUnreachable && proxy == nil || fault.Kind == artifacts.FaultLink
	if passing && !login.started && errors.Is(err, fault) {
		return errors.Join(err, errDropped)
	}
	return err
}

// fastestFirst prefers AES-GCM among the allowed ciphers: processors do it in hardware.
func fastestFirst(ciphers []string) []string {
	return ranked(ciphers, func(cipher string) int {
		if strings.Contains(cipher, "-gcm") {
			return 0
		}
		return 1
	})
}

// ranked sorts by rank, and keeps the order of equals.
func ranked[T any](items []T, rank func(T) int) []T {
	return slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return rank(a) - rank(b) })
}
