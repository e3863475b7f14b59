package cluster

import (
	"context"
	"errors"
	"path"
	"strings"

	"shardgate/artifacts"
	"shardgate/pool/worker"
	"shardgate/shell/runner"
)

// Sweep announces that every file is about to be asked for. The Pods for that then start beside
// the one that lists the files, and not after it.
type Sweep struct {
	// Commit is empty if no such thing is known.
	Commit  string
	Timings map[artifacts.FileID]artifacts.Timing
}

// files guesses how many there will be. A Pod too many goes after a minute; one too few starts late.
func (w Sweep) files(ctx context.Context, shared *worker.Shared) (n int) {
	if w.Commit == "" {
		return 0
	}
	for id := range w.Timings {
		if _, ours := shared.Suites[id.Suite]; ours {
			n++
		}
	}
	if n > 0 {
		return n
	}
	tree, err := shared.Repo.Tree(ctx, w.Commit)
	if err != nil {
		return 0 // The setup will say so.
	}
	for _, suite := range shared.Suites {
		if !suite.Adapter.Traits().ListsOnHost {
			listed, _ := suite.Adapter.Listed(runner.Output{}, tree.Files()) // So will the listing.
			n += len(listed)
			continue
		}
		for _, file := range tree.Files() {
			name := path.Base(file)
			if (suite.Dir == "." || strings.HasPrefix(file, suite.Dir+"/")) && (strings.Contains(name, "test") || strings.Contains(name, "spec")) {
				n++
			}
		}
	}
	return n
}

// warm sets a tree up in the Pods that were started ahead, beside the one that proves it. None of
// them is the first to install, so an install that fails is not tried by each in turn.
func (s *Site) warm(key worker.Tree) {
	t := s.tree(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.pods {
		if !p.ahead || key.Commit != s.sweep.Commit || s.life.Err() != nil {
			continue
		}
		p.ahead = false
		s.tasks.Go(func() {
			// After a failure, the first attempt there tries again and says what is wrong.
			if errors.Is(s.warmOnce(p, key, func() bool { return len(s.waiters) == 0 }, s.restore), errNeedsInstall) {
				_ = s.warmOnce(p, key, func() bool { return t.installed }, s.install)
			}
		})
	}
}

// warmOnce waits for its time, and leaves a Pod alone that has work by then.
func (s *Site) warmOnce(p *pod, key worker.Tree, due func() bool, withDeps func(context.Context, *pod, worker.Tree) error) error {
	var busy bool
	if err := s.until(p.life, func() bool { busy = p.running > 0; return p.ready && due() }); err != nil || busy {
		return err
	}
	s.update(func() { p.users++ })
	defer s.release(p)
	return s.prepareIn(p.life, p, key, withDeps)
}
