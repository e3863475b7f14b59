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
	to.before, err = n.planJumps(via, depth+1)
	return to, err
}

func (n *Network) planJumps(via []string, depth int) (*hop, error) {
	last := len(via) - 1
	return n.plan(via[last], via[:last], depth)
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
	if len(r.via) > 0 {
		// The bastion is dialled while the hosts' settings are read. The host's own dial reports any failure.
		go func() {
			if bastion, err := n.planJumps(r.via, 1); err == nil {
				_, _ = n.connect(ctx, bastion, 0)
			}
		}()
	}
	to, err := await(ctx, func() (*hop, error) {
		// The first way is read alone, so that its bastion is dialled while the others are read.
		weight := int64(1)
		n.firstReader.Do(func() { weight = maxReaders })
		if err := n.readers.Acquire(ctx, weight); err != nil {
			return nil, context.Cause(ctx)
		}
		defer n.readers.Release(weight)
		return n.plan(r.target, r.via, 0)
	})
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
