package cluster

import (
	"context"
	"errors"
	"strings"

	"shardgate/pool/worker"
	"shardgate/remote/kube"
	"shardgate/shell"
)

const (
	// installsAtOnce bounds the installs that cannot be handed on.
	installsAtOnce = 4
	// declined is printed in place of the install by a Pod that is to leave it to another.
	declined = "shardgate-leaves-the-install-to-another-pod"
)

var errNeedsInstall = errors.New("neither the image nor the cache volume has the dependencies")

func wasDeclined(err error) bool { return err != nil && strings.Contains(err.Error(), declined) }

// restore sets a tree up with the dependencies of the image or the cache volume, for which no Pod
// need wait for another. If they have none, the Pod at least has the commit afterwards.
func (s *Site) restore(ctx context.Context, p *pod, key worker.Tree) error {
	t := s.tree(key)
	var tried bool
	s.update(func() { tried, p.searched[t] = p.searched[t], true })
	if tried || len(s.shared.SuiteAt(key).Deps.Paths) == 0 {
		return errNeedsInstall
	}
	s.update(func() { p.mayNotInstall = t })
	defer s.update(func() { p.mayNotInstall = nil })
	if err := p.worker.Prepare(ctx, key); !wasDeclined(err) {
		return err
	}
	return errNeedsInstall
}

// setUp passes over the installs that an earlier controller had this Pod decline, whose ends it is told again.
func (p *pod) setUp(ctx context.Context, key worker.Tree) error {
	for {
		if err := p.worker.Prepare(ctx, key); !p.adopted || !wasDeclined(err) {
			return err
		}
	}
}

// install lets the first Pod install, and hands the others what it made.
func (s *Site) install(ctx context.Context, p *pod, key worker.Tree) error {
	t := s.tree(key)
	if !t.first.TryAcquire(1) {
		if err := s.restore(ctx, p, key); !errors.Is(err, errNeedsInstall) {
			return err
		}
		if t.first.Acquire(ctx, 1) != nil {
			return errStopped
		}
	}
	s.mu.Lock()
	installed, parcel := t.installed, t.parcel
	s.mu.Unlock()
	if !installed || parcel != nil && parcel.Gone() {
		return s.installFirst(ctx, p, key)
	}
	t.first.Release(1)
	if parcel != nil && withMachine(ctx, p, func(machine *kube.Pod) error { return machine.Import(ctx, parcel, t.handoff) }) == nil {
		return p.setUp(ctx, key)
	}
	if err := s.restore(ctx, p, key); !errors.Is(err, errNeedsInstall) {
		return err
	}
	if s.installs.Acquire(ctx, 1) != nil {
		return errStopped
	}
	defer s.installs.Release(1)
	return p.setUp(ctx, key)
}

// installFirst hands the install on as soon as it is packed, so that the others need not wait for
// this Pod's setup, nor this Pod's tests for the copy. It releases the tree's first.
func (s *Site) installFirst(ctx context.Context, p *pod, key worker.Tree) error {
	t := s.tree(key)
	settingUp, stopWatching := context.WithCancel(p.life)
	defer stopWatching()
	ended := make(chan error, 1)
	s.update(func() { p.users++ })
	go func() {
		defer s.release(p)
		defer t.first.Release(1)
		packed := withMachine(settingUp, p, func(machine *kube.Pod) error {
			return machine.Exec(settingUp, "until [[ -s "+shell.Quote(t.handoff)+" ]]; do sleep 0.25 || exit; done", nil, nil)
		}) == nil
		if packed || <-ended == nil {
			parcel := t.export(p)
			s.update(func() { t.installed, t.parcel = parcel != nil || p.life.Err() == nil, parcel })
		}
	}()
	err := p.setUp(ctx, key)
	ended <- err
	return err
}

// export returns nil where there is nothing to hand on, or it fails: the others then install.
func (t *tree) export(p *pod) (parcel *kube.Parcel) {
	_ = withMachine(p.life, p, func(machine *kube.Pod) (err error) {
		if err = machine.Exec(p.life, "[[ -s "+shell.Quote(t.handoff)+" ]]", nil, nil); err == nil {
			parcel, err = machine.Export(p.life, t.handoff)
		}
		return err
	})
	return parcel
}

func withMachine(ctx context.Context, p *pod, use func(*kube.Pod) error) error {
	machine, err := p.worker.Machine(ctx)
	if err != nil {
		return err
	}
	return use(machine.(*kube.Pod))
}
