package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Repo is a git repository that a test fills. The git config of whoever runs the test does not reach it.
type Repo struct {
	// Root is its working tree.
	Root string
	tb   testing.TB
}

// NewRepo makes an empty one, on the branch main, in a temporary folder.
func NewRepo(t testing.TB) *Repo {
	t.Helper()
	r := RepoAt(t, t.TempDir())
	r.Init()
	return r
}

// RepoAt is the repository in a folder, or the place for one.
func RepoAt(t testing.TB, root string) *Repo { return &Repo{Root: root, tb: t} }

// Init makes the repository, and its folder if need be.
func (r *Repo) Init() {
	r.tb.Helper()
	Must(r.tb, os.MkdirAll(r.Root, 0o755))
	r.Git("init", "-q", "-b", "main")
}

// Git runs git in the working tree, and returns what it printed, trimmed.
func (r *Repo) Git(args ...string) string {
	r.tb.Helper()
	cmd := exec.Command("git", append([]string{
		"-C", r.Root, "-c", "user.name=Ada", "-c", "user.email=ada@example.invalid", "-c", "protocol.file.allow=always",
	}, args...)...)
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.tb.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Write writes files, given as name and content in turn. Each gets a last line feed.
func (r *Repo) Write(files ...string) {
	r.tb.Helper()
	for file := range slices.Chunk(files, 2) {
		path := filepath.Join(r.Root, file[0])
		Must(r.tb, os.MkdirAll(filepath.Dir(path), 0o755))
		Must(r.tb, os.WriteFile(path, []byte(file[1]+"\n"), 0o644))
	}
}

// Commit writes files, commits all changes, and returns the commit.
func (r *Repo) Commit(files ...string) string {
	r.tb.Helper()
	r.Write(files...)
	r.Git("add", "-A")
	r.Git("commit", "-qm", "change things", "--allow-empty")
	return r.Git("rev-parse", "HEAD")
}
