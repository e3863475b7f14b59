package source

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"strings"
)

const submoduleMode = "160000"

// module is the repository itself, at the path ".", or a submodule.
type module struct {
	repo         *Repo
	path, commit string
	// gitDirs are where the clone's working trees keep this module, or would. Its submodules are below them.
	gitDirs []string
	// outermost is the repository's own submodule that this one is, or lies in.
	outermost string
}

func (r *Repo) asModule(commit string) module {
	m := module{repo: r, path: ".", commit: commit, gitDirs: []string{r.GitDir}}
	linked, _ := os.ReadDir(filepath.Join(r.GitDir, "worktrees"))
	for _, entry := range linked {
		m.gitDirs = append(m.gitDirs, filepath.Join(r.GitDir, "worktrees", entry.Name()))
	}
	return m
}

// findSubmodule looks for a repository that has the commit at which m pins a folder. Git keeps a
// submodule's after its folder has been moved, removed or filled with plain files.
func (m module) findSubmodule(ctx context.Context, folder, commit string) (module, *gap) {
	sub := module{path: path.Join(m.path, folder), commit: commit, outermost: m.outermost}
	if sub.outermost == "" {
		sub.outermost = folder
	}
	name := m.repo.submoduleName(ctx, m.commit, folder)
	lack := &gap{folder: sub.path, outermost: sub.outermost, unregistered: name == ""}
	var candidates []*Repo
	if checkedOut, ok := m.repo.submodule(ctx, folder); ok {
		lack.fetchIn, lack.commit = checkedOut, commit
		candidates, sub.gitDirs = []*Repo{checkedOut}, []string{checkedOut.GitDir}
	} else if lack.notCheckedOut = m.repo.indexHasSubmodule(ctx, folder); lack.notCheckedOut {
		return sub, lack
	}
	for _, parent := range m.gitDirs {
		if dir := filepath.Join(parent, "modules", name); filepath.IsLocal(name) {
			sub.gitDirs = append(sub.gitDirs, dir)
			candidates = append(candidates, &Repo{Root: dir, GitDir: dir, nested: true, env: []string{"GIT_DIR=" + dir, "GIT_WORK_TREE=" + dir}})
		}
	}
	for _, sub.repo = range candidates {
		if _, err := sub.repo.Resolve(ctx, commit); err == nil {
			return sub, nil
		}
	}
	// The folder may since have been given to a fork, or to another project.
	if then := m.repo.submoduleURL(ctx, m.commit, folder); then != m.repo.submoduleURL(ctx, "HEAD", folder) && !strings.HasPrefix(then, ".") {
		lack.formerURL = then
	}
	return sub, lack
}

// submodule opens the submodule at a path, if it is checked out.
func (r *Repo) submodule(ctx context.Context, name string) (*Repo, bool) {
	dir := filepath.Join(r.Root, name)
	sub, err := open(ctx, &Repo{Root: dir, nested: true})
	return sub, err == nil && sub.Root == dir
}

func (r *Repo) indexHasSubmodule(ctx context.Context, folder string) bool {
	if r.env != nil {
		return false
	}
	out, _ := r.Git(ctx, "ls-files", "--stage", "-z", "--", ":(literal)"+folder)
	return strings.HasPrefix(out, submoduleMode) && strings.HasSuffix(out, "\t"+folder+"\x00")
}

// submoduleName is empty if the commit's .gitmodules does not have that folder.
func (r *Repo) submoduleName(ctx context.Context, commit, folder string) string {
	out, _ := r.Git(ctx, "config", "-z", "--blob", commit+":.gitmodules", "--get-regexp", `^submodule\..*\.path$`)
	for _, entry := range splitNUL(out) {
		if key, ok := strings.CutSuffix(entry, ".path\n"+folder); ok {
			return strings.TrimPrefix(key, "submodule.")
		}
	}
	return ""
}

func (r *Repo) submoduleURL(ctx context.Context, commit, folder string) string {
	url, _ := r.Git(ctx, "config", "--blob", commit+":.gitmodules", "--get", "submodule."+r.submoduleName(ctx, commit, folder)+".url")
	return url
}
