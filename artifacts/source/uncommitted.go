package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Uncommitted lists the tracked files that differ from HEAD, also those that are marked for git
// to overlook. Those come with their mark, since `git status` does not show them.
func (r *Repo) Uncommitted(ctx context.Context) ([]string, error) {
	index, err := r.readIndex(ctx)
	if err != nil {
		return nil, err
	}
	var env []string
	if len(index.assumed)+len(index.skipped) > 0 {
		var remove func()
		if env, remove, err = r.ownIndex(ctx, index); err != nil {
			return nil, err
		}
		defer remove()
	}
	out, err := r.output(ctx, call{env: env,
		args: []string{"status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=untracked"}})
	if err != nil {
		return nil, err
	}
	paths := splitNUL(out)
	for i, entry := range paths {
		paths[i] = entry[len("XY "):]
	}
	marks := map[string]string{}
	for mark, names := range map[string][]string{" (assume-unchanged)": index.assumed, " (skip-worktree)": index.skipped} {
		for _, name := range names {
			marks[name] = max(marks[name], mark)
		}
	}
	for i, name := range paths {
		paths[i] += marks[name]
	}
	// A submodule's marks are in its own index.
	for _, folder := range index.submodules {
		sub, ok := r.submodule(ctx, folder)
		if !ok || slices.Contains(paths, folder) {
			continue
		}
		inside, err := sub.Uncommitted(ctx)
		if err != nil {
			return nil, fmt.Errorf("submodule %s: %w", folder, err)
		}
		for _, name := range inside {
			paths = append(paths, path.Join(folder, name))
		}
	}
	return paths, nil
}

// Untracked lists the files that git neither tracks nor ignores.
func (r *Repo) Untracked(ctx context.Context) ([]string, error) {
	out, err := r.Git(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	return splitNUL(out), err
}

// indexFacts are the entries of the user's index in which git may not see an edit.
type indexFacts struct {
	// assumed are marked assume-unchanged, and skipped skip-worktree.
	assumed, skipped []string
	submodules       []string
}

func (r *Repo) readIndex(ctx context.Context) (indexFacts, error) {
	var facts indexFacts
	out, err := r.Git(ctx, "ls-files", "-v", "--stage", "-z")
	for _, entry := range splitNUL(out) {
		tag := entry[0]
		_, name, _ := strings.Cut(entry, "\t")
		if tag >= 'a' {
			facts.assumed = append(facts.assumed, name)
		}
		// One that is absent lies outside a sparse checkout, and has not been deleted.
		if tag == 'S' || tag == 's' {
			if _, err := os.Lstat(filepath.Join(r.Root, name)); err != nil {
				continue
			}
			facts.skipped = append(facts.skipped, name)
		}
		if strings.HasPrefix(entry[len("H "):], submoduleMode) {
			facts.submodules = append(facts.submodules, name)
		}
	}
	return facts, err
}

// ownIndex returns the environment in which git works on a copy of the index, without the marks that hide edits.
func (r *Repo) ownIndex(ctx context.Context, facts indexFacts) (env []string, remove func(), err error) {
	scratch, err := os.MkdirTemp("", "shardgate-index-")
	if err != nil {
		return nil, nil, err
	}
	remove = func() { _ = os.RemoveAll(scratch) }
	index := filepath.Join(scratch, "index")
	env = []string{"GIT_INDEX_FILE=" + index}
	err = r.copyIndex(ctx, index)
	// Git clears one kind of mark at a time.
	for option, names := range map[string][]string{"--no-assume-unchanged": facts.assumed, "--no-skip-worktree": facts.skipped} {
		if err == nil && len(names) > 0 {
			err = r.run(ctx, call{options: forOwnIndex, args: []string{"update-index", option, "-z", "--stdin"}, env: env,
				stdin: strings.NewReader(strings.Join(names, "\x00") + "\x00")})
		}
	}
	if err != nil {
		remove()
		return nil, nil, err
	}
	return env, remove, nil
}

// copyIndex keeps the index's time, by which git knows which files to read again.
func (r *Repo) copyIndex(ctx context.Context, to string) error {
	from, err := r.Git(ctx, "rev-parse", "--path-format=absolute", "--git-path", "index")
	if err != nil {
		return err
	}
	info, err := os.Stat(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.WriteFile(to, data, 0o600); err != nil {
		return err
	}
	return os.Chtimes(to, info.ModTime(), info.ModTime())
}
