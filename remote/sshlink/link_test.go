package sshlink

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"shardgate/artifacts"
	"shardgate/remote"
	"shardgate/scripts/sshtest"
)

// quickBeat shortens the wait for silence, and still leaves a loaded machine seconds to answer.
const quickBeat = 200 * time.Millisecond

// wantAllFail breaks something under every kind of call, and checks what each then returns.
func wantAllFail(t *testing.T, m remote.Machine, file string, breakIt func(), kind artifacts.FaultKind, words ...string) {
	t.Helper()
	talk := converse(t, m)
	breakIt()
	calls := []func() error{
		func() error { _, err := io.ReadAll(talk); return err },
		func() error { _, err := talk.Write(make([]byte, 16<<20)); return err },
		func() error { return m.Exec(t.Context(), "true", nil, nil) },
		func() error { return m.Fetch(t.Context(), file, 1, io.Discard) },
	}
	errs := make(chan error)
	for _, call := range calls {
		go func() { errs <- call() }()
	}
	for range calls {
		wantFault(t, <-errs, kind, words...)
	}
}

func TestLossIsBlamedOnLinkOrHost(t *testing.T) {
	t.Parallel()
	var cases errgroup.Group
	defer func() { must(t, cases.Wait()) }()
	for how, breakIt := range map[string]func(*sshtest.Link){"cut": (*sshtest.Link).Cut, "frozen": (*sshtest.Link).Freeze} {
		for place, name := range []string{"bastion", "h1", "h2"} {
			// These mostly wait, so they run together whatever the number of cores.
			cases.Go(func() error {
				t.Run(name+" "+how, func(t *testing.T) {
					lab := sshtest.Start(t, sshtest.Options{Hosts: 2})
					n := network(t, lab)
					n.beat = quickBeat
					broken := append([]*sshtest.Server{lab.Bastion}, lab.Hosts...)[place]
					kind := []artifacts.FaultKind{artifacts.FaultLink, artifacts.FaultLink, artifacts.FaultUnreachable}[place]
					m := connect(t, n, "h2", "bastion", "h1")
					wantAllFail(t, m, lab.Config, func() { breakIt(broken.Link) }, kind, "h2", name+" (")
					wantFault(t, try(t, n, "h2", "bastion", "h1"), kind, "h2", name+" (")
					broken.Restore()
					must(t, try(t, n, "h2", "bastion", "h1"))
				})
				return nil
			})
		}
	}
}

func TestDirectHostIsLinkWhenLostAndUnreachableWhenDialled(t *testing.T) {
	t.Parallel()
	lab := sshtest.Start(t, sshtest.Options{Hosts: 1, Direct: true})
	n := network(t, lab)
	wantAllFail(t, connect(t, n, "h1"), lab.Config, lab.Hosts[0].Cut, artifacts.FaultLink, "h1")
	wantFault(t, try(t, n, "h1"), artifacts.FaultUnreachable, "h1")
}

func TestFullLinkIsNotALoss(t *testing.T) {
	t.Parallel()
	lab := sshtest.Start(t, sshtest.Options{Hosts: 2})
	n := network(t, lab)
	n.beat = quickBeat
	sender, idle := connect(t, n, "h1"), connect(t, n, "h2")
	// The idle host's keepalive waits behind the upload for longer than a host may be silent.
	lab.Bastion.Throttle(300 << 10)
	must(t, sender.Exec(t.Context(), "cat >/dev/null", bytes.NewReader(make([]byte, 2<<20)), nil))
	must(t, idle.Exec(t.Context(), "true", nil, nil))
}

func TestPoolRedialsItsBastionOnceAndKeepsWithinMaxStartups(t *testing.T) {
	t.Parallel()
	// Each alias is a connection of its own, and all of them go to one sshd.
	const hosts = 24
	// A busy sshd counts a login for a moment after it has ended, so the limit leaves room.
	lab := sshtest.Start(t, sshtest.Options{Hosts: 1, HostSSHD: []string{"MaxStartups 16"}})
	config := read(t, lab.Config)
	for i := range hosts {
		config += fmt.Sprintf("Host n%d\nHostName 127.0.0.1\nPort %d\nProxyJump bastion\nCertificateFile none\nIdentityFile /absent/%[1]d\n", i, lab.Hosts[0].Port)
	}
	write(t, lab.Config, config)
	n := network(t, lab)
	all := func() error {
		var group errgroup.Group
		for i := range hosts {
			group.Go(func() error { return try(t, n, fmt.Sprint("n", i)) })
		}
		return group.Wait()
	}
	must(t, all())
	if lab.Hosts[0].Accepted() < hosts || strings.Contains(read(t, lab.Hosts[0].Log), "drop connection") {
		t.Errorf("%d connections, and the log:\n%s", lab.Hosts[0].Accepted(), read(t, lab.Hosts[0].Log))
	}
	lab.Bastion.Cut()
	wantFault(t, all(), artifacts.FaultLink, "bastion")
	lab.Bastion.Restore()
	must(t, all())
	if lab.Bastion.Accepted() != 2 {
		t.Errorf("the bastion got %d connections", lab.Bastion.Accepted())
	}
}
