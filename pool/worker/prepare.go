package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"shardgate/artifacts"
	"shardgate/artifacts/source"
	"shardgate/shell"
)

// preparation is the state of one tree on the host.
type preparation struct {
	sync.Mutex
	// epoch is the keeper under which it is ready.
	epoch    string
	tries    int
	key      string
	settings []string
	// users counts the attempts that run in it, or are about to.
	users atomic.Int32
}

// Groundwork names all that is done before a suite's runner starts. Suites that agree in it, as the
// members of a workspace do, share their trees and so their installs.
func (s Suite) Groundwork() string {
	return shell.Digest(s.Dir, s.Deps, s.Setup, s.SlotSetup, s.SlotTeardown, s.SetupTimeout, s.Env, s.Secrets)
}

// sharesCopy says that the suite's sweep runs in one copy of the tree. Services and dependencies are
// what tests change unseen by git, so a suite that has them keeps a copy for each slot.
func (s Suite) sharesCopy() bool {
	return s.Adapter.Traits().SharesTree && s.SlotSetup+s.SlotTeardown == "" && len(s.Deps.Paths) == 0
}

// Prepare implements Site.
func (w *Worker) Prepare(ctx context.Context, tree Tree) error {
	_, err := w.prepared(ctx, tree)
	return err
}

// preparation also says at how many commits the suite has been asked for.
func (w *Worker) preparation(tree Tree) (p *preparation, commits int) {
	groundwork := w.shared.SuiteAt(tree).Groundwork()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.trees[groundwork] == nil {
		w.trees[groundwork] = map[string]*preparation{}
	}
	trees := w.trees[groundwork]
	if trees[tree.Commit] == nil {
		trees[tree.Commit] = &preparation{}
	}
	return trees[tree.Commit], len(trees)
}

// use keeps a tree at its commit until done is called. A gate has two commits and keeps both. A
// bisection visits many, once or twice each, so its trees go on to the next with their dependencies
// and build caches.
func (w *Worker) use(tree Tree, purpose artifacts.Purpose) (done func(cleanly bool)) {
	p, _ := w.preparation(tree)
	p.users.Add(1)
	return func(cleanly bool) {
		suite := w.shared.SuiteAt(tree)
		_, commits := w.preparation(tree)
		if p.users.Add(-1) > 0 || !cleanly || purpose != artifacts.PurposeProbe || commits <= 2 || suite.SlotSetup+suite.SlotTeardown != "" {
			return
		}
		p.Lock()
		defer p.Unlock()
		w.mu.Lock()
		defer w.mu.Unlock()
		if p.users.Load() == 0 && w.current != nil && p.epoch == w.current.epoch {
			w.current.send("release", p.key)
			p.epoch, p.tries = "", p.tries+1
		}
	}
}

// doubt has the host look at a tree again before its next attempt, and set it up anew if it must.
func (w *Worker) doubt(tree Tree) {
	p, _ := w.preparation(tree)
	p.Lock()
	defer p.Unlock()
	p.epoch, p.tries = "", p.tries+1
}

// prepared makes sure that the host's present keeper holds the tree, and returns the settings that
// every job in that tree needs.
func (w *Worker) prepared(ctx context.Context, tree Tree) ([]string, error) {
	p, _ := w.preparation(tree)
	p.Lock()
	defer p.Unlock()
	for lost := 0; ; {
		s, err := w.connected(ctx)
		if err != nil {
			return nil, err
		}
		if p.epoch == s.epoch {
			return p.settings, nil
		}
		err = w.prepare(ctx, s, tree, p)
		if err != nil && ctx.Err() == nil && s.brokeOver(err) {
			continue
		}
		if err != nil && artifacts.AsFault(err).Kind == artifacts.FaultLost && ctx.Err() == nil && lost < 2 {
			lost++
			continue
		}
		if err != nil {
			return nil, err
		}
	}
}

// brokeOver reports whether err came of losing the connection. A call can learn of that a moment
// before the conversation does.
func (s *session) brokeOver(err error) bool {
	if kind := artifacts.AsFault(err).Kind; kind == artifacts.FaultLink || kind == artifacts.FaultUnreachable {
		s.breakUp(err)
	}
	return s.ctx.Err() != nil
}

func (w *Worker) prepare(ctx context.Context, s *session, tree Tree, p *preparation) error {
	manifest, err := w.shared.Repo.Manifest(ctx, tree.Commit)
	if _, incomplete := errors.AsType[*source.IncompleteError](err); incomplete {
		// It is the commit's trouble and no host's, so a run that needs no such commit still has a verdict.
		return &artifacts.Fault{Kind: artifacts.FaultSetup, Message: err.Error()}
	} else if err != nil {
		return &artifacts.Fault{Kind: artifacts.FaultRefused, Message: err.Error()}
	}
	files, err := w.shared.Repo.Tree(ctx, tree.Commit)
	if err != nil {
		return err
	}
	if err := w.ship(ctx, s, manifest); err != nil {
		return err
	}
	began := time.Now()
	suite := w.shared.SuiteAt(tree)
	key, settings := treeSettings(w.shared.Project, w.host.Path, suite, manifest, files)
	settings = append(settings, "SG_SHARED_COPY="+flag(slices.ContainsFunc(slices.Collect(maps.Values(w.shared.Suites)), func(other Suite) bool {
		return other.sharesCopy() && other.Groundwork() == suite.Groundwork()
	})))
	if w.host.TreeSettings != nil {
		settings = append(settings, w.host.TreeSettings(tree)...)
	}
	// A later controller arrives at the same name, and so waits for an install that is under way.
	id := fmt.Sprintf("setup-%s-%s-%d", key, s.epoch, p.tries)
	end, err := w.follow(ctx, id, launchLine(id, "prepare", settings, nil), Job{})
	if err != nil {
		return err
	}
	w.stage(artifacts.StageInstall, began)
	if end.how == "exited" {
		p.epoch, p.key, p.settings = s.epoch, key, settings
		return nil
	}
	p.tries++
	box, release, err := w.fetch(ctx, id, end)
	defer release()
	if err == nil {
		err = w.endingFault(end, box.Log)
	}
	if err == nil {
		err = w.fault(artifacts.FaultLost, "the setup was stopped", "")
	}
	return err
}

// ship sends what the host lacks of a commit. One goes at a time, so that the next can build on it.
func (w *Worker) ship(ctx context.Context, s *session, m *source.Manifest) error {
	w.shipping.Lock()
	defer w.shipping.Unlock()
	s.mu.Lock()
	had := slices.Clone(s.manifests)
	s.mu.Unlock()
	if slices.Contains(had, m.Name) {
		return nil
	}
	began := time.Now()
	if oids := m.LargeObjects(); len(oids) > 0 {
		var lacking strings.Builder
		err := s.receive(ctx, strings.NewReader(strings.Join(oids, "\n")+"\n"), &lacking, "lacking-lfs")
		if err == nil && lacking.Len() > 0 {
			err = s.upload(ctx, m.PackLarge(strings.Fields(lacking.String())), "lfs")
		}
		if err != nil {
			return err
		}
	}
	packs := m.Packs(had)
	for i, pack := range packs {
		args := []string{"pack", m.ObjectFormat()}
		if i == len(packs)-1 {
			args = append(args, m.Name, m.Modules, m.Tags, m.Shallow, m.LFS)
		}
		if err := s.upload(ctx, pack, args...); err != nil {
			return err
		}
	}
	s.shipped(m.Name)
	w.stage(artifacts.StageShip, began)
	return nil
}

func (s *session) receive(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	_, digest := scripts()
	args = append([]string{s.root, digest, s.worker.shared.Project, s.worker.folder}, args...)
	return s.failure("take in the commit", s.machine.Exec(ctx, shell.Call(shell.Receive, args...), stdin, stdout))
}

func (s *session) upload(ctx context.Context, pack source.Pack, args ...string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reader, writer := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := pack(ctx, writer)
		packed <- err
		_ = writer.Close()
	}()
	err := s.receive(ctx, reader, io.Discard, args...)
	cancel()
	_ = reader.Close()
	if packErr := <-packed; packErr != nil && !errors.Is(packErr, context.Canceled) && !errors.Is(packErr, io.ErrClosedPipe) {
		return &artifacts.Fault{Kind: artifacts.FaultRefused, Message: "pack the commit: " + packErr.Error(), Remedy: "check this clone with `git fsck`"}
	}
	return err
}
