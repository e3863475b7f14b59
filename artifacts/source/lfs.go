package source

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var lfsPointer = regexp.MustCompile(`(?m)^(.*)\x00oid sha256:([0-9a-f]{64})$`)

// largeFiles is a commit's Manifest.LFS, and where the clone keeps each object.
type largeFiles struct {
	lines   string
	objects map[string]string
}

// largeFiles reads the commit's LFS pointers, so that hosts need neither git-lfs nor its server.
func (r *Repo) largeFiles(ctx context.Context, tree *Tree) (largeFiles, error) {
	return once(&r.large, tree.modules[0].commit, func() (found largeFiles, _ error) {
		if !slices.ContainsFunc(tree.files, tree.enablesLFS) {
			return found, nil
		}
		found.objects = map[string]string{}
		var lines strings.Builder
		for _, module := range tree.modules {
			pointers, err := module.lfsPointers(ctx)
			if err != nil {
				return found, err
			}
			storage, _ := module.repo.Git(ctx, "config", "--default=lfs", "--get", "lfs.storage")
			if !filepath.IsAbs(storage) {
				storage = filepath.Join(module.repo.GitDir, storage)
			}
			for _, name := range slices.Sorted(maps.Keys(pointers)) {
				oid, full := pointers[name], path.Join(module.path, name)
				if matchesOrLiesIn(r.UnneededLFS, full) {
					continue
				}
				found.objects[oid] = filepath.Join(storage, "objects", oid[:2], oid[2:4], oid)
				if _, err := os.Stat(found.objects[oid]); err != nil {
					// The empty filters override lfs.fetchinclude and lfs.fetchexclude.
					fetch := module.repo.command("lfs", "fetch", "--include=", "--exclude=", module.repo.remote(ctx), module.commit)
					return found, &IncompleteError{fmt.Sprintf("the LFS content of %s at %.10s is not in this clone", full, tree.modules[0].commit),
						"run `" + fetch + "`; or, if no test reads the file, name it in unneeded_lfs at the top of the config"}
				}
				fmt.Fprintf(&lines, "%s %s\n", oid, full)
			}
		}
		found.lines = lines.String()
		return found, nil
	})
}

// lfsPointers maps the files that are in LFS, by the commit's own attributes, to their objects' ids.
func (m module) lfsPointers(ctx context.Context) (map[string]string, error) {
	scratch, err := os.MkdirTemp("", "shardgate-index-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	// Attributes come from the index where the working tree has none.
	empty := &Repo{Root: scratch, nested: m.repo.nested, env: []string{
		"GIT_INDEX_FILE=" + filepath.Join(scratch, "index"), "GIT_DIR=" + m.repo.GitDir, "GIT_WORK_TREE=" + scratch,
	}}
	// A sparse checkout would hide the attributes outside it, and a file monitor would stay to watch this folder.
	options := slices.Concat(forOwnIndex, []string{"-c", "core.sparseCheckout=false", "-c", "core.fsmonitor="})
	if err := empty.run(ctx, call{options: options, args: []string{"read-tree", m.commit}}); err != nil {
		return nil, err
	}
	out, err := empty.output(ctx, call{options: options, args: []string{
		"grep", "--cached", "--text", "-z", "--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules",
		"-G", "-e", "^oid sha256:", "--", ":(attr:filter=lfs)",
	}})
	// Status 1 says that nothing matches.
	if err != nil && !exitedWith(err, 1) {
		return nil, err
	}
	pointers := map[string]string{}
	for _, match := range lfsPointer.FindAllStringSubmatch(out, -1) {
		pointers[match[1]] = match[2]
	}
	return pointers, nil
}

func (t *Tree) enablesLFS(name string) bool {
	if path.Base(name) != ".gitattributes" {
		return false
	}
	attributes, _ := t.Read(name)
	return strings.Contains(string(attributes), "filter=lfs")
}

// LargeObjects lists the ids of the commit's LFS objects.
func (m *Manifest) LargeObjects() []string { return slices.Sorted(maps.Keys(m.large)) }

// PackLarge returns a Pack that writes LFS objects as a tar file.
func (m *Manifest) PackLarge(oids []string) Pack {
	return func(_ context.Context, to io.Writer) error {
		archive := tar.NewWriter(to)
		for _, oid := range oids {
			if err := addFile(archive, oid, m.large[oid]); err != nil {
				return fmt.Errorf("read the LFS object %s: %w", oid, err)
			}
		}
		return archive.Close()
	}
}

func addFile(archive *tar.Writer, name, from string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: info.Size(), ModTime: info.ModTime()}); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}
