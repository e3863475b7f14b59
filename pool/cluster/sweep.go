package cluster

import (
	"context"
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

// warm sets a tree up, while the listing runs, in the Pods that were started ahead.
func (s *Site) warm(key worker.Tree) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.pods {
		if !p.ahead || key.Commit != s.sweep.Commit || s.life.Err() != nil {
			continue
		}
		p.ahead = false
		s.tasks.Go(func() {
			if s.until(p.life, func() bool { return p.ready }) != nil {
				return
			}
			s.update(func() { p.users++ })
			defer s.release(p)
			_ = s.prepareIn(p.life, p, key) // The first attempt there tries again, and says what is wrong.
		})
	}
}
