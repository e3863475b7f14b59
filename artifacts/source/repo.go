// Package source is the controller's git: it finds commits, reads their files, and packs the
// objects that a host lacks. It never changes the user's checkout, index or refs.
package source

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Repo is the user's repository. Its methods are safe for concurrent use.
type Repo struct {
	// Root is the top of the working tree.
	Root string
	// GitDir is shared by all its working trees.
	GitDir string
	// Unneeded, if set, tells the submodules that may stay empty on hosts. It is set before any is used.
	Unneeded func(folder string) bool
	// UnneededLFS are patterns for the files and folders that hosts get as pointers.
	UnneededLFS []string

	// env is set for a repository without a working tree.
	env []string
	// nested is true of a submodule, which the variables that a hook sets do not mean.
	nested bool

	trees     sync.Map
	contents  sync.Map
	large     sync.Map
	manifests sync.Map
}

// Open finds the repository that holds dir.
func Open(ctx context.Context, dir string) (*Repo, error) {
	return open(ctx, &Repo{Root: dir})
}

func open(ctx context.Context, at *Repo) (*Repo, error) {
	dir := at.Root
	out, err := at.Git(ctx, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir")
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return nil, fmt.Errorf("%w\nhint: install git 2.31 or later", err)
	case strings.HasPrefix(out, "--"):
		// It repeats an option that it does not know.
		return nil, errors.New("this machine's git is too old\nhint: install git 2.31 or later")
	case err != nil && strings.Contains(err.Error(), "safe.directory"):
		// Git's own words end with the remedy.
		return nil, fmt.Errorf("open the repository at %s: %w", dir, err)
	case err != nil:
		return nil, fmt.Errorf("open the repository at %s: %w\nhint: run shardgate inside a git working tree", dir, err)
	}
	root, gitDir, _ := strings.Cut(out, "\n")
	return &Repo{Root: root, GitDir: gitDir, nested: at.nested}, nil
}

var unfitForAName = regexp.MustCompile(`[^\w-]+`)

func label(path string) string {
	name := filepath.Base(strings.TrimSuffix(strings.TrimSuffix(path, ".git"), "/"))
	name = strings.Trim(unfitForAName.ReplaceAllString(name, "-"), "-")
	return fmt.Sprintf("%.32s-%.5x", name, sha256.Sum256([]byte(path)))
}

// LocalName is a folder name for this clone.
func (r *Repo) LocalName() string { return label(r.GitDir) }

// SharedName is a folder name that all clones of one origin agree on, so that they share warm hosts.
func (r *Repo) SharedName(ctx context.Context) string {
	url, err := r.Git(ctx, "config", "--get", "remote.origin.url")
	if err != nil {
		return r.LocalName()
	}
	// What stands before an @ may be a token, which differs from clone to clone.
	return label(url[strings.LastIndex(url, "@")+1:])
}

// Git runs git at the root, and returns its output less the last line feed.
func (r *Repo) Git(ctx context.Context, args ...string) (string, error) {
	return r.output(ctx, call{args: args})
}

type call struct {
	args []string
	// options are git's own, and go before args.
	options []string
	env     []string
	stdin   io.Reader
	stdout  io.Writer
}

func (r *Repo) output(ctx context.Context, c call) (string, error) {
	var out strings.Builder
	c.stdout = &out
	err := r.run(ctx, c)
	return strings.TrimSuffix(out.String(), "\n"), err
}

func (r *Repo) run(ctx context.Context, c call) error {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", slices.Concat(c.options, c.args)...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = r.Root, c.stdin, c.stdout, &stderr
	// Without optional locks, even `git status` leaves the index alone. Replace refs would make
	// the controller see another history than the hosts.
	cmd.Env = slices.Concat(r.inherited(), []string{"GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1"}, r.env, c.env)
	err := cmd.Run()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case stderr.Len() > 0:
		return &gitError{fmt.Sprintf("git %s: %s", c.args[0], strings.TrimSpace(stderr.String())), err}
	}
	return fmt.Errorf("git %s: %w", c.args[0], err)
}

// gitError has git's words, and behind them its exit status.
type gitError struct {
	text string
	exit error
}

func (e *gitError) Error() string { return e.text }
func (e *gitError) Unwrap() error { return e.exit }

func exitedWith(err error, status int) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == status
}

// forOwnIndex keeps work on an index of ours from running the user's hooks, or leaving files in .git.
var forOwnIndex = []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.splitIndex=false"}

var (
	repositoryVariable = regexp.MustCompile(`^GIT_(DIR|COMMON_DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH|SHALLOW_FILE)=`)
	// These change what our arguments mean. A hook has them if git was started with the options of those names.
	meaningVariable = regexp.MustCompile(`^GIT_(\w+_PATHSPECS|ATTR_SOURCE|CONFIG)=`)
)

func (r *Repo) inherited() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return meaningVariable.MatchString(variable) || r.nested && repositoryVariable.MatchString(variable)
	})
}

func splitNUL(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

// once computes a value for a key at most once, unless that fails.
func once[T any](cache *sync.Map, key string, compute func() (T, error)) (T, error) {
	entry, _ := cache.LoadOrStore(key, sync.OnceValues(compute))
	value, err := entry.(func() (T, error))()
	if err != nil {
		cache.Delete(key)
	}
	return value, err
}
