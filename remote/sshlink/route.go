package sshlink

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"shardgate/artifacts"
	"shardgate/remote"
	"shardgate/shell"
)

const maxHops = 10

// hop is one server on the way, and how it is reached: through the hop before it, by a command, or directly.
type hop struct {
	*settings
	before       *hop
	proxyCommand string
	// via is the jumps that replace those of the ssh config.
	via []string
}

// key is equal for hops that can share a connection, however they were spelled.
func (h *hop) key() string {
	key := fmt.Sprintf("%q", []any{h.user(), h.address(), h.proxyCommand, h.get("hostkeyalias"), h.values["identityfile"],
		h.get("stricthostkeychecking"), h.get("userknownhostsfile")})
	if h.before != nil {
		return h.before.key() + key
	}
	return key
}

func (h *hop) String() string {
	where := h.user() + "@" + h.address()
	if h.before != nil {
		where += " via " + h.before.spec
	}
	return h.spec + " (" + where + ")"
}

// command is how a person would log in there.
func (h *hop) command() string {
	words := []string{"ssh"}
	if len(h.via) > 0 {
		words = append(words, "-J", strings.Join(h.via, ","))
	}
	return shell.Quote(slices.DeleteFunc(append(words, h.args...), func(word string) bool { return word == "--" })...)
}

// plan resolves the way to a destination. As with ssh -J, only the first hop's own proxy applies.
func (n *Network) plan(spec string, via []string, depth int) (*hop, error) {
	if depth > maxHops {
		return nil, newFault(artifacts.FaultRefused, "give the bastion `ProxyJump none` in the ssh config", "the jumps through %s go round in a circle", spec)
	}
	found, err := n.resolve(spec)
	if err != nil {
		return nil, err
	}
	to := &hop{settings: found, via: via}
	if jumps := found.get("proxyjump"); len(via) == 0 && jumps != "" {
		via = strings.Split(found.expand(jumps), ",")
	}
	if len(via) == 0 {
		to.proxyCommand = found.expand(found.get("proxycommand"))
		return to, nil
	}
	last := len(via) - 1
	to.before, err = n.plan(via[last], via[:last], depth+1)
	return to, err
}

type route struct {
	network *Network
	target  string
	via     []string
}

// Connect implements remote.Route.
func (r *route) Connect(ctx context.Context) (remote.Machine, error) {
	reached, err := r.reach(ctx)
	if err != nil {
		return nil, naming(r.target, err)
	}
	return reached, nil
}

func (r *route) reach(caller context.Context) (*machine, error) {
	n := r.network
	ctx, cancel := within(n.ctx, caller)
	defer cancel(nil)
	read := func() (*hop, error) {
		if n.readers.Acquire(ctx, 1) != nil {
			return nil, context.Cause(ctx)
		}
		defer n.readers.Release(1)
		return n.plan(r.target, r.via, 0)
	}
	// The first way is read alone, so that its bastion is dialled while the others are read.
	n.firstRead.Do(func() {
		brief, cancel := context.WithTimeout(ctx, headStart)
		defer cancel()
		_, _ = await(brief, read) // The settings are remembered, and a failure comes again below.
	})
	to, err := await(ctx, read)
	if err != nil {
		return nil, err
	}
	for lane := 0; ; lane++ {
		connection, err := n.connect(ctx, to, lane)
		if err != nil {
			return nil, err
		}
		if seated := newMachine(r.target, connection); seated != nil {
			return seated, nil
		}
	}
}
