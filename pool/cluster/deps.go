package cluster

import (
	"context"
	"strconv"
	"strings"

	"golang.org/x/sync/semaphore"

	"shardgate/artifacts"
	"shardgate/pool/worker"
	"shardgate/remote/kube"
	"shardgate/shell"
)

const (
	// depsInImage and depsCache are where an image and a volume may offer dependencies.
	depsInImage = "/shardgate-deps"
	depsCache   = "/shardgate-cache"
	// installsAtOnce bounds the installs that cannot be handed on, having no deps.paths.
	installsAtOnce = 4
)

// treeKey is the same for suites that are set up alike, which share a tree in each Pod.
type treeKey struct{ groundwork, commit string }

// tree is what the Pods share of one setup at one commit.
type tree struct {
	// number gives it the same path in every Pod.
	number  int
	handoff string
	// first is held by the Pod that installs, and guards the fields below.
	first     *semaphore.Weighted
	installed bool
	// parcel is that install, unless the image has it or it cannot be handed on.
	parcel  *kube.Parcel
	inImage bool
}

func (s *Site) tree(of worker.Tree) *tree {
	key := treeKey{s.shared.Suites[of.Suite].Groundwork(), of.Commit}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.trees[key] == nil {
		t := &tree{number: 1, handoff: kube.Volume + "/deps-" + shell.Digest(key.groundwork, key.commit) + ".tar", first: semaphore.NewWeighted(1)}
		for other := range s.trees {
			if other.groundwork == key.groundwork {
				t.number++
			}
		}
		s.trees[key] = t
	}
	return s.trees[key]
}

func (s *Site) treeSettings(key worker.Tree, slot int) []string {
	t := s.tree(key)
	s.mu.Lock()
	image := shell.Digest(s.cluster.Digest(), s.arch)
	s.mu.Unlock()
	return []string{
		"SG_POD=" + strconv.Itoa(slot), "SG_PODS=" + strconv.Itoa(s.slots),
		"SG_TREE=" + strconv.Itoa(t.number), "SG_HANDOFF=" + t.handoff, "SG_IMAGE=" + image,
		"SG_DEPS_IMAGE=" + depsInImage, "SG_DEPS_CACHE=" + depsCache,
		"SG_DEPS_INPUTS=" + strings.Join(s.shared.Suites[key.Suite].Deps.Inputs, "\n"),
	}
}

// Prepare implements worker.Site. One Pod proves that a suite can be set up. After that, a tree is
// set up in whichever Pod gets an attempt for it.
func (s *Site) Prepare(ctx context.Context, key worker.Tree) error {
	t := s.tree(key)
	// An attempt that is found running is proof enough, and saves a Pod.
	var proven bool
	if err := s.until(ctx, func() bool { proven = s.proven[key.Suite]; return proven || s.reattaching == 0 }); err != nil || proven {
		return err
	}
	s.update(func() { s.proving++ })
	defer s.update(func() { s.proving-- })
	for tries := 1; ; tries++ {
		p, err := s.acquire(ctx, 0, t)
		if err == nil {
			_, leave := s.lease(p)
			err = s.prepareIn(ctx, p, key)
			leave()
		}
		if err == nil {
			s.warm(key)
		}
		if !lost(err) || tries == 3 || ctx.Err() != nil {
			return err
		}
	}
}

func lost(err error) bool { return err != nil && artifacts.AsFault(err).Kind == artifacts.FaultLost }

var errStopped = &artifacts.Fault{Kind: artifacts.FaultLost, Message: "stopped while waiting for the setup"}

func (s *Site) prepareIn(ctx context.Context, p *pod, key worker.Tree) (err error) {
	if p.preparing.Acquire(ctx, 1) != nil {
		return errStopped
	}
	defer p.preparing.Release(1)
	t := s.tree(key)
	s.mu.Lock()
	had := p.trees[t]
	s.mu.Unlock()
	switch {
	case had:
	case s.shared.Suites[key.Suite].Deps.Install == "":
		err = p.worker.Prepare(ctx, key)
	default:
		err = s.install(ctx, p, key)
	}
	if err == nil {
		s.update(func() { p.trees[t], s.proven[key.Suite] = true, true })
	}
	return err
}

// install lets the first Pod install while the others wait, and hands them what it made.
func (s *Site) install(ctx context.Context, p *pod, key worker.Tree) error {
	t := s.tree(key)
	if t.first.Acquire(ctx, 1) != nil {
		return errStopped
	}
	if !t.installed || t.parcel != nil && t.parcel.Gone() {
		defer t.first.Release(1)
		if err := p.worker.Prepare(ctx, key); err != nil {
			return err
		}
		t.installed, t.parcel = true, t.export(ctx, p)
		return nil
	}
	parcel, cheap := t.parcel, t.inImage
	t.first.Release(1)
	if parcel != nil {
		cheap = withMachine(ctx, p, func(machine *kube.Pod) error { return machine.Import(ctx, parcel, t.handoff) }) == nil
	}
	if !cheap {
		if s.installs.Acquire(ctx, 1) != nil {
			return errStopped
		}
		defer s.installs.Release(1)
	}
	return p.worker.Prepare(ctx, key)
}

// export returns nil where there is nothing to hand on, or it fails: the others then install.
func (t *tree) export(ctx context.Context, p *pod) (parcel *kube.Parcel) {
	_ = withMachine(ctx, p, func(machine *kube.Pod) error {
		var size strings.Builder
		err := machine.Exec(ctx, "wc -c <"+shell.Quote(t.handoff), nil, &size)
		if t.inImage = strings.TrimSpace(size.String()) == "0"; err == nil && !t.inImage {
			parcel, err = machine.Export(ctx, t.handoff)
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
