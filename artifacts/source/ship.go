package source

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Manifest is what a host needs, beside git objects, to check a commit out. Its fields are the
// files that the host keeps.
type Manifest struct {
	// Name is COMMIT-HISTORY-DIGEST. A host that has it has all the objects of the commit.
	Name string
	// Modules has a line "COMMIT PATH" for the repository and each submodule, parents first.
	Modules string
	// Tags is a packed-refs file, so that `git describe` works.
	Tags    string
	Shallow string
	// LFS has a line "OID PATH" for each large file.
	LFS string

	history string
	tree    *Tree
	tags    []Tag
	large   map[string]string
}

// ObjectFormat is empty for SHA-1.
func (m *Manifest) ObjectFormat() string {
	if len(m.tree.modules[0].commit) == sha256.Size*2 {
		return "sha256"
	}
	return ""
}

// Manifest describes a commit for shipping.
func (r *Repo) Manifest(ctx context.Context, commit string) (*Manifest, error) {
	return once(&r.manifests, commit, func() (*Manifest, error) {
		if err := r.Complete(ctx, commit); err != nil {
			return nil, err
		}
		tree, err := r.Tree(ctx, commit)
		if err != nil {
			return nil, err
		}
		large, err := r.largeFiles(ctx, tree)
		if err != nil {
			return nil, err
		}
		m := &Manifest{tree: tree, LFS: large.lines, large: large.objects}
		var partial string
		if m.tags, err = r.tagsOf(ctx, commit); err != nil {
			return nil, err
		}
		var tags strings.Builder
		for _, tag := range m.tags {
			fmt.Fprintf(&tags, "%s refs/tags/%s\n", tag.object, tag.Name)
		}
		m.Tags = tags.String()
		for _, module := range tree.modules {
			m.Modules += module.commit + " " + module.path + "\n"
			shallow, err := os.ReadFile(filepath.Join(module.repo.GitDir, "shallow"))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			m.Shallow += string(shallow)
			if module.repo.partial() {
				partial = "partial"
			}
		}
		m.history = fmt.Sprintf("%.4x", sha256.Sum256([]byte(m.Shallow+partial)))
		m.Name = fmt.Sprintf("%s-%s-%.4x", commit, m.history, sha256.Sum256([]byte(m.Modules+m.Tags+m.LFS)))
		return m, nil
	})
}

// Pack writes a pack of the objects that a host with some manifests lacks.
type Pack func(ctx context.Context, to io.Writer) error

// Packs returns a Pack for the repository and for each submodule. had names the host's manifests.
func (m *Manifest) Packs(had []string) []Pack {
	var packs []Pack
	for i, module := range m.tree.modules {
		packs = append(packs, func(ctx context.Context, to io.Writer) error {
			revs, err := m.excluded(ctx, module, had)
			if err != nil {
				return err
			}
			excluded := revs
			revs += module.commit + "\n"
			if i == 0 {
				for _, tag := range m.tags {
					revs += tag.object + "\n"
				}
			}
			args := []string{"pack-objects", "--delta-base-offset", "--stdout", "--quiet"}
			if !module.repo.partial() {
				args = append(args, "--revs", "--thin")
			} else if revs, err = module.objectsWithoutOldFiles(ctx, revs, excluded); err != nil {
				return err
			}
			return module.repo.run(ctx, call{args: args, stdin: strings.NewReader(revs), stdout: to})
		})
	}
	return packs
}

// partial reports whether the clone fetches objects only when it needs them.
func (r *Repo) partial() bool {
	packs, _ := fs.Glob(os.DirFS(r.GitDir), "objects/pack/*.promisor")
	return len(packs) > 0
}

// objectsWithoutOldFiles lists the history's commits and tags, and the files of its last commit. A walk
// over all would have a partial clone fetch every old file, each by itself; from a list, git fetches
// what is missing at once.
func (m module) objectsWithoutOldFiles(ctx context.Context, revs, excluded string) (string, error) {
	list := func(revs, option string) (string, error) {
		args := []string{"rev-list", "--objects", "--no-object-names", "--missing=print", "--stdin", option}
		return m.repo.output(ctx, call{args: args, stdin: strings.NewReader(revs)})
	}
	history, err := list(revs, "--filter=tree:0")
	if err != nil {
		return "", err
	}
	files, err := list(strings.ReplaceAll(excluded+m.commit+"\n", "\n", "^{tree}\n"), "--no-filter")
	// A question mark stands before what is missing.
	return strings.Join(append(strings.Fields(strings.ReplaceAll(history+"\n"+files, "?", "")), ""), "\n"), err
}

// excluded lists, as "^HASH" lines, the commits of a module that both we and the host have.
func (m *Manifest) excluded(ctx context.Context, module module, had []string) (string, error) {
	names := map[string][]string{}
	for _, name := range had {
		// With another shallow boundary, or from a partial clone, the host's commit has another past than ours.
		if parts := strings.Split(name, "-"); len(parts) == 3 && parts[1] == m.history {
			names[parts[0]] = append(names[parts[0]], name)
		}
	}
	top := m.tree.modules[0].repo
	commits, err := top.present(ctx, slices.Sorted(maps.Keys(names)))
	if err == nil && module.path != "." {
		// Only the repository's own commits are named, so a submodule is always sent whole unless
		// the host had it in a commit that we can read.
		var pinned []string
		for _, commit := range commits {
			for _, name := range names[commit] {
				if pin, ok := top.moduleAt(ctx, commit, module.path, name); ok {
					pinned = append(pinned, pin)
				}
			}
		}
		commits, err = module.repo.present(ctx, pinned)
	}
	var revs strings.Builder
	for _, commit := range commits {
		revs.WriteString("^" + commit + "\n")
	}
	return revs.String(), err
}

// present returns those of the commits that the clone has. Asked in any other way, a partial clone
// would try to fetch each of the others.
func (r *Repo) present(ctx context.Context, commits []string) ([]string, error) {
	if len(commits) == 0 {
		return nil, nil
	}
	args := []string{"rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin"}
	out, err := r.output(ctx, call{args: args, stdin: strings.NewReader(strings.Join(commits, "\n") + "\n")})
	return strings.Fields(out), err
}

// moduleAt returns a submodule's commit in the manifest of that name, if we would make the same one.
func (r *Repo) moduleAt(ctx context.Context, commit, path, name string) (string, bool) {
	old, err := r.Manifest(ctx, commit)
	if err != nil || old.Name != name {
		return "", false
	}
	for _, module := range old.tree.modules {
		if module.path == path {
			return module.commit, true
		}
	}
	return "", false
}
