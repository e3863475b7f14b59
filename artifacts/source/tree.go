package source

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const submoduleMode = "160000"

// Tree is the files of one commit, with those of its submodules.
type Tree struct {
	files   []string
	blobs   map[string]blob
	modules []module
	absent  []string
	// incomplete says why hosts cannot be given this commit, if they cannot.
	incomplete error
}

type blob struct {
	repo *Repo
	id   string
}

// module is the repository itself, at the path ".", or a submodule.
type module struct {
	repo         *Repo
	path, commit string
}

// Tree reads a commit's list of files.
func (r *Repo) Tree(ctx context.Context, commit string) (*Tree, error) {
	return once(&r.trees, commit, func() (*Tree, error) {
		tree := &Tree{blobs: map[string]blob{}}
		err := tree.add(ctx, module{repo: r, path: ".", commit: commit})
		slices.Sort(tree.files)
		return tree, err
	})
}

func (t *Tree) add(ctx context.Context, m module) error {
	out, err := m.repo.Git(ctx, "ls-tree", "-r", "-z", "--full-tree", m.commit)
	if err != nil {
		return err
	}
	t.modules = append(t.modules, m)
	for _, entry := range splitNUL(out) {
		info, name, _ := strings.Cut(entry, "\t")
		id, full := info[strings.LastIndexByte(info, ' ')+1:], path.Join(m.path, name)
		if !strings.HasPrefix(info, submoduleMode) {
			t.files = append(t.files, full)
			t.blobs[full] = blob{m.repo, id}
			continue
		}
		sub, ok := m.repo.submodule(ctx, name)
		if !ok {
			// A submodule that the user has not checked out stays empty on the hosts too. One that has
			// since been moved or removed must not, or its tests would seem to have always failed.
			if entry, _ := m.repo.Git(ctx, "ls-files", "--stage", "--", ":(literal)"+name); m.repo.env == nil && strings.HasPrefix(entry, submoduleMode) {
				t.absent = append(t.absent, full)
				continue
			}
			if sub, ok = m.repo.formerSubmodule(ctx, m.commit, name); !ok {
				t.incomplete = fmt.Errorf("this clone has never had the submodule %s, which %.10s needs\n"+
					"hint: check that commit out once, and run `git submodule update --init --recursive`", full, t.modules[0].commit)
				continue
			}
		}
		if _, err := sub.Resolve(ctx, id); err != nil {
			return fmt.Errorf("submodule %s lacks commit %s, which %.10s needs\nhint: git -C %s fetch origin %s", full, id, m.commit, sub.Root, id)
		}
		if err := t.add(ctx, module{repo: sub, path: full, commit: id}); err != nil {
			return err
		}
	}
	return nil
}

// submodule opens the submodule at a path, if it is checked out.
func (r *Repo) submodule(ctx context.Context, name string) (*Repo, bool) {
	dir := filepath.Join(r.Root, name)
	sub, err := open(ctx, &Repo{Root: dir, nested: true})
	return sub, err == nil && sub.Root == dir
}

// formerSubmodule opens what git keeps of a commit's submodule after its folder has gone.
func (r *Repo) formerSubmodule(ctx context.Context, commit, folder string) (*Repo, bool) {
	out, _ := r.Git(ctx, "config", "-z", "--blob", commit+":.gitmodules", "--get-regexp", `^submodule\..*\.path$`)
	for _, entry := range splitNUL(out) {
		if key, ok := strings.CutSuffix(entry, ".path\n"+folder); ok {
			dir, err := r.Git(ctx, "rev-parse", "--path-format=absolute", "--git-path", "modules/"+strings.TrimPrefix(key, "submodule."))
			sub := &Repo{Root: dir, GitDir: dir, nested: true, env: []string{"GIT_DIR=" + dir, "GIT_WORK_TREE=" + dir}}
			if err == nil {
				_, err = sub.Git(ctx, "rev-parse", "--git-dir")
			}
			return sub, err == nil
		}
	}
	return nil, false
}

// Files lists the paths, sorted. The caller must not change the list.
func (t *Tree) Files() []string { return t.files }

// Submodules lists the folders of all submodules, checked out or not.
func (t *Tree) Submodules() []string {
	folders := slices.Clone(t.absent)
	for _, m := range t.modules[1:] {
		folders = append(folders, m.path)
	}
	return folders
}

// AbsentSubmodules lists those that are not checked out here, and whose files are therefore left out.
func (t *Tree) AbsentSubmodules() []string { return t.absent }

// Has reports whether the commit has a file at that path.
func (t *Tree) Has(name string) bool { return t.blobs[name].id != "" }

// Read returns a file's content.
func (t *Tree) Read(name string) ([]byte, error) {
	if !t.Has(name) {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	var content bytes.Buffer
	err := t.blobs[name].repo.run(context.Background(), call{args: []string{"cat-file", "blob", t.blobs[name].id}, stdout: &content})
	return content.Bytes(), err
}

// Digest names the content of the files under dir that match any pattern, or lie in a folder that does.
func (t *Tree) Digest(dir string, patterns []string) string {
	var full []string
	for _, pattern := range patterns {
		pattern = path.Join(EscapeMeta(dir), pattern)
		full = append(full, pattern, pattern+"/**")
	}
	hash := sha256.New()
	for _, name := range t.files {
		if slices.ContainsFunc(full, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) }) {
			hash.Write([]byte(name + "\x00" + t.blobs[name].id))
		}
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

var metaEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

// EscapeMeta returns a pattern that matches only that path.
func EscapeMeta(path string) string { return metaEscaper.Replace(path) }
