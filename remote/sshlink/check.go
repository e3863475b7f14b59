package sshlink

import (
	"context"
	"errors"

	"shardgate/artifacts"
)

// Check implements remote.Route: three lines for each hop, then whether commands and SFTP work.
func (r *route) Check(ctx context.Context) []artifacts.Check {
	reached, err := r.reach(ctx)
	if err != nil {
		return failedWay(err)
	}
	defer reached.Close()
	checks := reached.link.checks()
	if err := reached.Exec(ctx, ":", nil, nil); err != nil {
		return append(checks, failed("commands", err))
	}
	checks = append(checks, passed("commands", "bash runs"))
	if _, err := reached.link.host().sftp.ready(ctx); err != nil {
		return append(checks, passed("sftp", "unusable, so files come over exec: "+err.Error()))
	}
	return append(checks, passed("sftp", "answers"))
}

// checks describes a connection that stands, and those before it.
func (l *link) checks() []artifacts.Check {
	if l == nil {
		return nil
	}
	return append(l.before.checks(), l.hop.steps(l.hostKey, l.login)...)
}

func (h *hop) steps(hostKey, login string) []artifacts.Check {
	return []artifacts.Check{
		passed("reach "+h.spec, h.address()), passed("host key "+h.spec, hostKey), passed("login "+h.spec, h.user()+", "+login),
	}
}

// failedWay describes the way up to the step that failed.
func failedWay(err error) []artifacts.Check {
	stop, ok := errors.AsType[*dialError](err)
	if !ok {
		return []artifacts.Check{failed("ssh config", err)}
	}
	steps := stop.hop.steps("accepted", "")
	reached := map[artifacts.FaultKind]int{artifacts.FaultHostKey: 1, artifacts.FaultAuth: 2}[stop.fault.Kind]
	steps[reached] = failed(steps[reached].Name, err)
	return append(stop.before.checks(), steps[:reached+1]...)
}

func passed(name, detail string) artifacts.Check {
	return artifacts.Check{Name: name, OK: true, Detail: artifacts.PlainLine(detail)}
}

func failed(name string, err error) artifacts.Check {
	fault := artifacts.AsFault(err)
	return artifacts.Check{Name: name, Detail: fault.Message, Remedy: fault.Remedy}
}
