package source

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Resolve returns the full hash of the commit that rev names.
func (r *Repo) Resolve(ctx context.Context, rev string) (string, error) {
	hash, err := r.Git(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", rev+"^{commit}")
	if err != nil && ctx.Err() == nil {
		if rev == "HEAD" {
			return "", fmt.Errorf("%s has no commit yet\nhint: make one, then run again", r.Root)
		}
		return "", fmt.Errorf("%q is not a commit in %s\nhint: check its spelling, or get it with `git fetch --tags`", rev, r.Root)
	}
	return hash, err
}

// Shallow reports whether history is cut off, so that a release tag may be out of sight.
func (r *Repo) Shallow() bool {
	_, err := os.Stat(filepath.Join(r.GitDir, "shallow"))
	return err == nil
}

// Snapshot returns a commit, on no branch, of the working tree with its untracked files but not
// its ignored ones. The same tree gives the same commit, and a clean one gives HEAD.
func (r *Repo) Snapshot(ctx context.Context) (string, error) {
	head, err := r.Resolve(ctx, "HEAD")
	if err != nil {
		return "", err
	}
	index, err := r.readIndex(ctx)
	if err != nil {
		return "", err
	}
	env, remove, err := r.ownIndex(ctx, index)
	if err != nil {
		return "", err
	}
	defer remove()
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		env = append(env, role+"_NAME=shardgate", role+"_EMAIL=shardgate@invalid", role+"_DATE=2000-01-01T00:00:00Z")
	}
	if err := r.addAll(ctx, env); err != nil {
		return "", err
	}
	if err := r.snapshotSubmodules(ctx, env); err != nil {
		return "", err
	}
	tree, err := r.output(ctx, call{options: forOwnIndex, args: []string{"write-tree"}, env: env})
	if err != nil {
		return "", err
	}
	if headTree, err := r.Git(ctx, "rev-parse", head+"^{tree}"); err != nil || headTree == tree {
		return head, err
	}
	return r.output(ctx, call{args: []string{"commit-tree", "--no-gpg-sign", "-p", head, "-m", "Uncommitted changes", tree}, env: env})
}

// addAll also takes the files outside a sparse checkout, and those whose line endings git would warn of.
func (r *Repo) addAll(ctx context.Context, env []string) error {
	const unknownOption = 129
	options := slices.Concat(forOwnIndex, []string{"-c", "core.safecrlf=false"})
	err := r.run(ctx, call{options: options, args: []string{"add", "--all", "--sparse"}, env: env})
	if exitedWith(err, unknownOption) {
		// Before 2.34.
		return r.run(ctx, call{options: options, args: []string{"add", "--all"}, env: env})
	}
	return err
}

// snapshotSubmodules is needed because `git add` leaves out the edits inside a submodule.
func (r *Repo) snapshotSubmodules(ctx context.Context, env []string) error {
	out, err := r.output(ctx, call{args: []string{"ls-files", "--stage", "-z"}, env: env})
	if err != nil {
		return err
	}
	for _, entry := range splitNUL(out) {
		if !strings.HasPrefix(entry, submoduleMode) {
			continue
		}
		_, path, _ := strings.Cut(entry, "\t")
		sub, ok := r.submodule(ctx, path)
		if !ok {
			continue
		}
		commit, err := sub.Snapshot(ctx)
		if err == nil {
			err = r.run(ctx, call{options: forOwnIndex, args: []string{"update-index", "--cacheinfo", submoduleMode, commit, path}, env: env})
		}
		if err != nil {
			return fmt.Errorf("submodule %s: %w", path, err)
		}
	}
	return nil
}

// Tag is a tag and the commit that it leads to.
type Tag struct {
	Name, Commit string
	object       string
}

func (r *Repo) tagsOf(ctx context.Context, commit string, options ...string) ([]Tag, error) {
	const format = "--format=%(refname:strip=2) %(objectname) %(*objectname)"
	out, err := r.Git(ctx, slices.Concat([]string{"for-each-ref", "--merged", commit, format}, options, []string{"refs/tags"})...)
	var tags []Tag
	for line := range strings.Lines(out) {
		fields := strings.Fields(line)
		tags = append(tags, Tag{Name: fields[0], object: fields[1], Commit: fields[len(fields)-1]})
	}
	return tags, err
}

var (
	releaseTag = regexp.MustCompile(`^[vV]?\d+\.\d+\.\d+$`)
	packageTag = regexp.MustCompile(`^(.+[@/_-]v?)\d+\.\d+\.\d+$`)
	preRelease = regexp.MustCompile(`^(.*\d\.\d+)-?((?:alpha|beta|rc|pre|next|canary|dev).*)$`)
	number     = regexp.MustCompile(`\d+`)
)

// LastRelease returns the highest release tag among the strict ancestors of cut, or the zero Tag.
// match is a glob for the tags that count; empty means v1.2.3 and 1.2.3.
func (r *Repo) LastRelease(ctx context.Context, cut, match string) (Tag, error) {
	tags, err := r.tagsOf(ctx, cut)
	if err != nil {
		return Tag{}, err
	}
	tags = slices.DeleteFunc(tags, func(tag Tag) bool {
		if match == "" {
			return !releaseTag.MatchString(tag.Name)
		}
		// As in `git tag --list`, a slash is a character like any other.
		matches, _ := filepath.Match(strings.ReplaceAll(match, "/", " "), strings.ReplaceAll(tag.Name, "/", " "))
		return !matches
	})
	slices.SortStableFunc(tags, func(a, b Tag) int { return slices.Compare(versionKey(b.Name), versionKey(a.Name)) })
	for _, tag := range tags {
		// A tag of a tag is peeled only one step by for-each-ref.
		if tag.Commit, err = r.Resolve(ctx, tag.Commit); err != nil || tag.Commit != cut {
			return tag, err
		}
	}
	return Tag{}, nil
}

// NamedRelease returns the newest tag such as app@1.2.3 between base, if there is one, and cut, and a
// glob for its like. Only people know whether such tags are the releases to compare with.
func (r *Repo) NamedRelease(ctx context.Context, cut, base string) (name, match string, err error) {
	options := []string{"--sort=-creatordate"}
	if base != "" {
		options = append(options, "--no-merged", base)
	}
	tags, err := r.tagsOf(ctx, cut, options...)
	for _, tag := range tags {
		if parts := packageTag.FindStringSubmatch(tag.Name); parts != nil && tag.Commit != cut {
			return tag.Name, parts[1] + "*", nil
		}
	}
	return "", "", err
}

// versionKey orders names by the numbers in them, and a release after its pre-releases.
func versionKey(name string) []string {
	// Both marks sort before any number.
	const early, final = "", "!"
	if parts := preRelease.FindStringSubmatch(name); parts != nil {
		return slices.Concat(paddedNumbers(parts[1]), []string{early, number.ReplaceAllString(parts[2], "")}, paddedNumbers(parts[2]))
	}
	return append(paddedNumbers(name), final)
}

func paddedNumbers(name string) []string {
	numbers := number.FindAllString(name, -1)
	for i, digits := range numbers {
		numbers[i] = fmt.Sprintf("%020s", digits)
	}
	return numbers
}

// Diff is how two commits differ.
type Diff struct {
	// Changed lists every path that was added, edited, removed or moved, under both its names.
	Changed []string
	// Renamed maps a moved file's new path to its old one.
	Renamed map[string]string
}

// Diff compares two commits. A submodule that differs is named, and so are the files that differ in it.
func (r *Repo) Diff(ctx context.Context, from, to string) (Diff, error) {
	out, err := r.Git(ctx, "diff-tree", "-r", "-z", "--raw", "--find-renames", "--ignore-submodules=none", from, to)
	diff := Diff{Renamed: map[string]string{}}
	submodules := false
	for fields := splitNUL(out); len(fields) >= 2; fields = fields[2:] {
		// Two modes, two objects and a status.
		info := strings.Fields(strings.TrimPrefix(fields[0], ":"))
		submodules = submodules || slices.Contains(info[:2], submoduleMode)
		diff.Changed = append(diff.Changed, fields[1])
		if info[4][0] == 'R' {
			diff.Changed = append(diff.Changed, fields[2])
			diff.Renamed[fields[2]] = fields[1]
			fields = fields[1:]
		}
	}
	if err != nil || !submodules {
		return diff, err
	}
	before, err := r.Tree(ctx, from)
	if err != nil {
		return diff, err
	}
	after, err := r.Tree(ctx, to)
	for _, name := range slices.Concat(before.files, after.files) {
		if was, is := before.blobs[name], after.blobs[name]; was.id != is.id || was.mode != is.mode {
			diff.Changed = append(diff.Changed, name)
		}
	}
	slices.Sort(diff.Changed)
	diff.Changed = slices.Compact(diff.Changed)
	return diff, err
}
