package source

import (
	"context"
	"slices"
	"strings"
)

// Filtered lists the files that a filter other than LFS changes on their way into this working tree.
// Hosts get them as they are committed.
func (r *Repo) Filtered(ctx context.Context) ([]string, error) {
	out, err := r.Git(ctx, "config", "-z", "--get-regexp", `^filter\..*\.(smudge|process)$`)
	if exitedWith(err, 1) {
		return nil, nil
	}
	decoding := map[string]bool{}
	for _, setting := range splitNUL(out) {
		key, command, _ := strings.Cut(setting, "\n")
		if name := key[len("filter."):strings.LastIndexByte(key, '.')]; name != "lfs" && command != "cat" && command != "" {
			decoding[name] = true
		}
	}
	if err != nil || len(decoding) == 0 {
		return nil, err
	}
	if out, err = r.Git(ctx, "ls-files", "-z"); err == nil {
		out, err = r.output(ctx, call{args: []string{"check-attr", "--stdin", "-z", "filter"}, stdin: strings.NewReader(out)})
	}
	var files []string
	// Each answer is a path, the attribute's name and its value.
	for answer := range slices.Chunk(splitNUL(out), 3) {
		if decoding[answer[len(answer)-1]] {
			files = append(files, answer[0])
		}
	}
	return files, err
}
