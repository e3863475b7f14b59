package sshtest

import (
	"net"
	"sync"
	"testing"
	"time"
)

// Link is a TCP proxy in front of a server, which can fail as a network does.
type Link struct {
	// Port is where clients connect, on 127.0.0.1.
	Port int

	mu          sync.Mutex
	thawed      *sync.Cond
	cut, frozen bool
	rate        int
	accepted    int
	open        map[net.Conn]bool
}

// NewLink starts a proxy to an address, which stops with the test.
func NewLink(t testing.TB, address string) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	l := &Link{Port: listener.Addr().(*net.TCPAddr).Port, open: map[net.Conn]bool{}}
	l.thawed = sync.NewCond(&l.mu)
	var carriers sync.WaitGroup
	carriers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			carriers.Go(func() { l.carry(client, address) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		l.Cut()
		carriers.Wait()
	})
	return l
}

// Accepted is how many connections have reached the server.
func (l *Link) Accepted() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.accepted
}

// Cut closes every connection, and each new one at once. Detached processes behind it go on.
func (l *Link) Cut() {
	l.change(func() {
		l.cut, l.frozen = true, false
		for conn := range l.open {
			_ = conn.Close()
		}
	})
}

// Freeze lets no byte through, and closes nothing.
func (l *Link) Freeze() { l.change(func() { l.frozen = true }) }

// Throttle limits each connection to so many bytes a second in each direction.
func (l *Link) Throttle(bytesPerSecond int) { l.change(func() { l.rate = bytesPerSecond }) }

// Restore mends the link.
func (l *Link) Restore() { l.change(func() { l.cut, l.frozen, l.rate = false, false, 0 }) }

func (l *Link) change(apply func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	apply()
	l.thawed.Broadcast()
}

// pass waits while the link is frozen.
func (l *Link) pass() (rate int, up bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.frozen {
		l.thawed.Wait()
	}
	return l.rate, !l.cut
}

func (l *Link) carry(client net.Conn, address string) {
	defer client.Close()
	if _, up := l.pass(); !up {
		return
	}
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	l.change(func() {
		l.accepted++
		l.open[client], l.open[server] = true, true
	})
	defer l.change(func() {
		delete(l.open, client)
		delete(l.open, server)
	})
	var both sync.WaitGroup
	both.Go(func() { l.pump(server, client) })
	both.Go(func() { l.pump(client, server) })
	both.Wait()
}

func (l *Link) pump(to, from net.Conn) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		if _, up := l.pass(); !up {
			return
		}
		n, readErr := from.Read(buffer)
		if rate, _ := l.pass(); rate > 0 {
			time.Sleep(time.Duration(n) * time.Second / time.Duration(rate))
		}
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}
