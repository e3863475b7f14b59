package source

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shardgate/scripts/testenv"
)

func TestEditsThatGitIsToldToOverlookAreSeen(t *testing.T) {
	s, library := newSandbox(t), testenv.NewRepo(t)
	library.Commit("version", "1")
	s.user.Git("submodule", "add", "-q", library.Root, "lib")
	head := s.user.Commit("assumed", "old", "both", "old", "deleted", "old", "skipped", "old", "sparse", "old")
	s.user.Git("update-index", "--assume-unchanged", "assumed", "both", "deleted")
	s.user.Git("update-index", "--skip-worktree", "both", "skipped", "sparse")
	s.user.Git("-C", "lib", "update-index", "--assume-unchanged", "version")
	testenv.Must(t, os.Remove(filepath.Join(s.Root, "sparse")))
	testenv.Equal(t, len(value(s.Uncommitted(t.Context()))), 0)
	testenv.Equal(t, value(s.Snapshot(t.Context())), head)

	s.user.Write("assumed", "new", "both", "new", "skipped", "new", "lib/version", "2")
	testenv.Must(t, os.Remove(filepath.Join(s.Root, "deleted")))
	index := filepath.Join(s.GitDir, "index")
	before := value(os.ReadFile(index))
	testenv.Equal(t, value(s.Uncommitted(t.Context())), []string{
		"assumed (assume-unchanged)", "both (skip-worktree)", "deleted (assume-unchanged)", "skipped (skip-worktree)", "lib/version (assume-unchanged)",
	})
	testenv.Equal(t, value(s.Diff(t.Context(), head, value(s.Snapshot(t.Context())))).Changed, strings.Fields("assumed both deleted lib lib/version skipped"))
	testenv.Equal(t, value(os.ReadFile(index)), before)
}

func TestASparseCheckoutIsClean(t *testing.T) {
	s := newSandbox(t)
	head := s.user.Commit("in/a", "1", "out/b", "1")
	s.user.Git("config", "index.sparse", "true")
	s.user.Git("sparse-checkout", "init", "--cone")
	s.user.Git("sparse-checkout", "set", "in")
	s.user.Git("update-index", "--assume-unchanged", "in/a")
	testenv.Equal(t, len(value(s.Uncommitted(t.Context()))), 0)
	testenv.Equal(t, value(s.Snapshot(t.Context())), head)
}
