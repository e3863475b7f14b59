package source

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"shardgate/artifacts"
)

// Log returns the commits that `git log` lists for args.
func (r *Repo) Log(ctx context.Context, args ...string) ([]artifacts.Commit, error) {
	out, err := r.Git(ctx, append([]string{"log", "-z", "--no-show-signature", "--no-follow", "--encoding=UTF-8", "--format=%H%n%aN%n%s"}, args...)...)
	var commits []artifacts.Commit
	for _, entry := range splitNUL(out) {
		hash, rest, _ := strings.Cut(entry, "\n")
		author, subject, _ := strings.Cut(rest, "\n")
		commits = append(commits, artifacts.Commit{Hash: hash, Author: artifacts.PlainLine(author), Subject: artifacts.PlainLine(subject)})
	}
	return commits, err
}

// Each gives visit the content of files that the commit has, with one git process for all of them.
func (t *Tree) Each(ctx context.Context, names []string, visit func(name string, content []byte)) error {
	byRepo := map[*Repo][]string{}
	for _, name := range names {
		if t.Has(name) {
			byRepo[t.blobs[name].repo] = append(byRepo[t.blobs[name].repo], name)
		}
	}
	for repo, names := range byRepo {
		if err := t.each(ctx, repo, names, visit); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tree) each(ctx context.Context, repo *Repo, names []string, visit func(string, []byte)) error {
	var ids strings.Builder
	for _, name := range names {
		ids.WriteString(t.blobs[name].id + "\n")
	}
	out, stdout := io.Pipe()
	defer out.Close()
	go func() {
		stdout.CloseWithError(repo.run(ctx, call{args: []string{"cat-file", "--batch=%(objectsize)", "--buffer"}, stdin: strings.NewReader(ids.String()), stdout: stdout}))
	}()
	blobs := bufio.NewReader(out)
	for _, name := range names {
		var size int
		if _, err := fmt.Fscanln(blobs, &size); err != nil {
			return fmt.Errorf("read %s: %w", name, err)
		}
		content := make([]byte, size+len("\n"))
		if _, err := io.ReadFull(blobs, content); err != nil {
			return fmt.Errorf("read %s: %w", name, err)
		}
		visit(name, content[:size])
	}
	return nil
}
