package source

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Tree is the files of one commit, with those of its submodules.
type Tree struct {
	files   []string
	blobs   map[string]blob
	modules []module
	gaps    []gap
}

type blob struct {
	repo     *Repo
	id, mode string
}

// Tree reads a commit's list of files.
func (r *Repo) Tree(ctx context.Context, commit string) (*Tree, error) {
	return once(&r.trees, commit, func() (*Tree, error) {
		tree := &Tree{blobs: map[string]blob{}}
		err := tree.add(ctx, r.asModule(commit))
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
			t.blobs[full] = blob{m.repo, id, info[:len(submoduleMode)]}
			continue
		}
		if sub, lack := m.findSubmodule(ctx, name, id); lack != nil {
			t.gaps = append(t.gaps, *lack)
		} else if err := t.add(ctx, sub); err != nil {
			return err
		}
	}
	// A search that was cut short has proved no gap.
	return ctx.Err()
}

// Files lists the paths, sorted. The caller must not change the list.
func (t *Tree) Files() []string { return t.files }

// Submodules lists the folders of all submodules, checked out or not.
func (t *Tree) Submodules() []string {
	folders := t.AbsentSubmodules()
	for _, m := range t.modules[1:] {
		folders = append(folders, m.path)
	}
	return folders
}

// AbsentSubmodules lists those that are not checked out, or whose commit the clone lacks. Their files are left out.
func (t *Tree) AbsentSubmodules() (folders []string) {
	for _, g := range t.gaps {
		folders = append(folders, g.folder)
	}
	return folders
}

// Has reports whether the commit has a file at that path.
func (t *Tree) Has(name string) bool { return t.blobs[name].id != "" }

// Read returns a file's content, which is kept for later calls and must not be changed.
func (t *Tree) Read(name string) ([]byte, error) {
	if !t.Has(name) {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	blob := t.blobs[name]
	return once(&blob.repo.contents, blob.id, func() ([]byte, error) {
		var content bytes.Buffer
		err := blob.repo.run(context.Background(), call{args: []string{"cat-file", "blob", blob.id}, stdout: &content})
		return content.Bytes(), err
	})
}

// MayMention is false if no file with one of the extensions holds the word.
func (t *Tree) MayMention(word string, extensions []string) bool {
	return slices.ContainsFunc(t.modules, func(m module) bool {
		args := []string{"grep", "--quiet", "--fixed-strings", "--word-regexp", "-e", word, m.commit, "--"}
		for _, extension := range extensions {
			args = append(args, "*"+extension)
		}
		return !exitedWith(m.repo.run(context.Background(), call{args: args}), 1)
	})
}

// Digest names the content of the files under dir that match any pattern, or lie in a folder that does.
func (t *Tree) Digest(dir string, patterns []string) string {
	var full []string
	for _, pattern := range patterns {
		full = append(full, path.Join(EscapeMeta(dir), pattern))
	}
	hash := sha256.New()
	for _, name := range t.files {
		if matchesOrLiesIn(full, name) {
			hash.Write([]byte(name + "\x00" + t.blobs[name].id + t.blobs[name].mode))
		}
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

func matchesOrLiesIn(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern+"/**", name)
	})
}

var metaEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

// EscapeMeta returns a pattern that matches only that path.
func EscapeMeta(path string) string { return metaEscaper.Replace(path) }
