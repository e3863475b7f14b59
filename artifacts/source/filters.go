package source

import (
	"context"
	"strings"
)

// Filtered lists the files that a filter other than LFS changes on their way into this working tree.
// Hosts get them as they are committed.
func (r *Repo) Filtered(ctx context.Context) ([]string, error) {
	out, err := r.Git(ctx, "config", "-z", "--get-regexp", `^filter\..*\.(smudge|process)$`)
	if exitedWith(err, 1) {
		return nil, nil
	}
	var pathspecs []string
	for _, setting := range splitNUL(out) {
		key, command, _ := strings.Cut(setting, "\n")
		if name := key[len("filter."):strings.LastIndexByte(key, '.')]; name != "lfs" && command != "cat" && command != "" {
			pathspecs = append(pathspecs, ":(attr:filter="+name+")")
		}
	}
	if err != nil || pathspecs == nil {
		return nil, err
	}
	out, err = r.Git(ctx, append([]string{"ls-files", "-z", "--"}, pathspecs...)...)
	return splitNUL(out), err
}
