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
)

// treeKey is the same for suites that are set up alike, which share a tree in each Pod.
type treeKey struct{ groundwork, commit string }

// tree is what the Pods share of one setup at one commit.
type tree struct {
	// number gives it the same path in every Pod.
	number  int
	handoff string
	// first is held by the Pod that installs, until it has handed the install on.
	first *semaphore.Weighted

	// The site's lock guards the rest.
	installed bool
	// parcel is that install, unless the image or the volume had it, or it cannot be handed on.
	parcel *kube.Parcel
}

func (s *Site) tree(of worker.Tree) *tree {
	key := treeKey{s.shared.SuiteAt(of).Groundwork(), of.Commit}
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

func (s *Site) treeSettings(key worker.Tree, p *pod) []string {
	t := s.tree(key)
	s.mu.Lock()
	image, mayNotInstall := shell.Digest(s.cluster.Digest(), s.arch), p.mayNotInstall == t
	s.mu.Unlock()
	settings := []string{
		"SG_POD=" + strconv.Itoa(p.Slot), "SG_PODS=" + strconv.Itoa(s.slots),
		"SG_TREE=" + strconv.Itoa(t.number), "SG_HANDOFF=" + t.handoff, "SG_IMAGE=" + image,
		"SG_DEPS_IMAGE=" + depsInImage, "SG_DEPS_CACHE=" + depsCache,
		"SG_DEPS_INPUTS=" + strings.Join(s.shared.SuiteAt(key).Deps.Inputs, "\n"),
	}
	if mayNotInstall {
		settings = append(settings, "SG_INSTALL=echo "+declined+"; exit 1")
	}
	return settings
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
			s.warm(key)
			err = s.prepareIn(ctx, p, key, s.install)
			leave()
		}
		if !lost(err) || tries == 3 || ctx.Err() != nil {
			return err
		}
	}
}

func lost(err error) bool { return err != nil && artifacts.AsFault(err).Kind == artifacts.FaultLost }

var errStopped = &artifacts.Fault{Kind: artifacts.FaultLost, Message: "stopped while waiting for the setup"}

// prepareIn sets a tree up in a Pod that lacks it. withDeps does so for a suite that has an install.
func (s *Site) prepareIn(ctx context.Context, p *pod, key worker.Tree, withDeps func(context.Context, *pod, worker.Tree) error) (err error) {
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
	case s.shared.SuiteAt(key).Deps.Install == "":
		err = p.worker.Prepare(ctx, key)
	default:
		err = withDeps(ctx, p, key)
	}
	if err == nil {
		s.update(func() { p.trees[t], s.proven[key.Suite] = true, true })
	}
	return err
}
