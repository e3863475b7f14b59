package sshlink

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"

	"shardgate/artifacts"
)

const (
	mendLink = "check this machine's network or VPN, and that the bastion is up"
	mendHost = "check that the host is up and runs sshd at that address"
)

var errClosed = &artifacts.Fault{Kind: artifacts.FaultLink, Message: "the connection has been closed"}

// newFault builds a fault whose message may quote what a server said.
func newFault(kind artifacts.FaultKind, remedy, format string, args ...any) *artifacts.Fault {
	return &artifacts.Fault{Kind: kind, Message: artifacts.Message(fmt.Sprintf(format, args...)), Remedy: artifacts.Plain(remedy)}
}

// asBastion is a hop's fault as the hosts behind it see it: they are not to blame for its absence.
func asBastion(err error) *artifacts.Fault {
	fault := *artifacts.AsFault(err)
	if fault.Kind == artifacts.FaultUnreachable {
		fault.Kind, fault.Remedy = artifacts.FaultLink, mendLink
	}
	return &fault
}

// naming puts the target's name before a fault that does not start with it. Other errors pass.
func naming(target string, err error) error {
	fault, ok := errors.AsType[*artifacts.Fault](err)
	if !ok {
		return err
	}
	if rest, named := strings.CutPrefix(fault.Message, target); named && strings.IndexAny(rest, " :") == 0 {
		return fault
	}
	return newFault(fault.Kind, fault.Remedy, "%s: %s", target, fault.Message)
}

// dialFault classifies the failure to get a byte stream to a server.
func dialFault(to *hop, err error) *artifacts.Fault {
	if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		if refusal.Reason == ssh.Prohibited {
			return newFault(artifacts.FaultRefused, "allow it with AllowTcpForwarding and PermitOpen in the bastion's sshd_config, and in the key's options in authorized_keys",
				"%s cannot be reached: %s prohibits forwarding to it", to, to.before.spec)
		}
		return newFault(artifacts.FaultUnreachable, mendHost, "%s cannot be reached: %s", to, refusal.Message)
	}
	lookup, isLookup := errors.AsType[*net.DNSError](err)
	if isLookup && !lookup.IsNotFound || errors.Is(err, syscall.ENETUNREACH) || errors.Is(err, syscall.ENETDOWN) {
		return newFault(artifacts.FaultLink, mendLink, "%s cannot be reached: %v", to, err)
	}
	if isLookup {
		return newFault(artifacts.FaultUnreachable, "check the name's spelling, or give it a Host entry in the ssh config", "%s cannot be reached: %v", to, err)
	}
	return newFault(artifacts.FaultUnreachable, mendHost, "%s cannot be reached: %v", to, err)
}

// programFault classifies the failure of the system's ssh or of a ProxyCommand, which tell the cause
// only in words. What they do not explain is not held against the host.
func programFault(to *hop, program, stderr string) *artifacts.Fault {
	tryIt := "see what `" + to.command() + "` says"
	kind := artifacts.FaultLink
	for _, sign := range []struct {
		words string
		kind  artifacts.FaultKind
	}{
		{"Host key verification failed", artifacts.FaultHostKey},
		{"Permission denied (", artifacts.FaultAuth},
		{"Too many authentication failures", artifacts.FaultAuth},
		{"administratively prohibited", artifacts.FaultRefused},
		{"Unable to negotiate", artifacts.FaultRefused},
		{"open failed: connect failed", artifacts.FaultUnreachable},
		{"connect to host " + to.hostName() + " port " + to.port(), artifacts.FaultUnreachable},
	} {
		if strings.Contains(stderr, sign.words) {
			kind = sign.kind
			break
		}
	}
	return newFault(kind, tryIt, "%s: %s failed: %s", to, program, stderr)
}
