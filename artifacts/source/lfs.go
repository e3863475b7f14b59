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

var lfsPointer = regexp.MustCompile(`\x00oid sha256:([0-9a-f]{64})$`)

// findLargeFiles reads the commit's LFS pointers, so that hosts need neither git-lfs nor its server.
func (m *Manifest) findLargeFiles(ctx context.Context) error {
	if !slices.ContainsFunc(m.tree.files, m.tree.enablesLFS) {
		return nil
	}
	m.large = map[string]string{}
	var lines strings.Builder
	for _, module := range m.tree.modules {
		// It fails when nothing matches.
		out, _ := module.repo.Git(ctx, "grep", "--text", "-z", "--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules",
			"-G", "-e", "^oid sha256:", module.commit)
		for line := range strings.SplitSeq(out, "\n") {
			at := lfsPointer.FindStringSubmatchIndex(line)
			if at == nil {
				continue
			}
			name, oid := strings.TrimPrefix(line[:at[0]], module.commit+":"), line[at[2]:at[3]]
			object := filepath.Join(module.repo.GitDir, "lfs", "objects", oid[:2], oid[2:4], oid)
			if _, err := os.Stat(object); err == nil {
				m.large[oid] = object
				fmt.Fprintf(&lines, "%s %s\n", oid, path.Join(module.path, name))
			} else if filter, _ := module.repo.Git(ctx, "check-attr", "filter", "--", name); strings.HasSuffix(filter, ": lfs") {
				return fmt.Errorf("the LFS content of %s at %.10s is not in this clone\nhint: git -C %s lfs fetch origin %s",
					name, module.commit, module.repo.Root, module.commit)
			}
		}
	}
	m.LFS = lines.String()
	return ctx.Err()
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
