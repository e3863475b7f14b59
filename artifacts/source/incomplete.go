package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// IncompleteError says that the clone lacks files of a commit. Such a commit is never shipped: tests
// that read them would fail or find no cases, and so hide what another commit does.
type IncompleteError struct{ what, remedy string }

func (e *IncompleteError) Error() string { return e.what + "\nhint: " + e.remedy }

// Complete returns an *IncompleteError unless the clone has a commit's LFS content and needed submodules.
func (r *Repo) Complete(ctx context.Context, commit string) error {
	tree, err := r.Tree(ctx, commit)
	if err != nil {
		return err
	}
	if gaps := tree.neededGaps(); len(gaps) > 0 {
		return r.explainGaps(ctx, commit, gaps)
	}
	_, err = r.largeFiles(ctx, tree)
	return err
}

// gap is a submodule whose files the clone cannot give.
type gap struct {
	folder, outermost string
	// unregistered says that .gitmodules does not tell where it comes from.
	unregistered, notCheckedOut bool
	// fetchIn is set if it is checked out, but lacks the commit.
	fetchIn           *Repo
	commit, formerURL string
}

func (t *Tree) neededGaps() []gap {
	unneeded := t.modules[0].repo.Unneeded
	return slices.DeleteFunc(slices.Clone(t.gaps), func(g gap) bool { return unneeded != nil && unneeded(g.folder) })
}

// Hides reports whether a path lies in a needed submodule that is absent, so that the commit may have it.
func (t *Tree) Hides(name string) bool {
	return slices.ContainsFunc(t.neededGaps(), func(g gap) bool { return strings.HasPrefix(name+"/", g.folder+"/") })
}

func (r *Repo) explainGaps(ctx context.Context, commit string, gaps []gap) error {
	var folders, commands, here, elsewhere []string
	state := "checked out"
	for _, g := range gaps {
		folders = append(folders, strconv.Quote(g.folder))
		if !g.notCheckedOut {
			state = "in this clone"
		}
		switch {
		case g.fetchIn != nil:
			commands = append(commands, g.fetchIn.command("fetch", cmp.Or(g.formerURL, g.fetchIn.remote(ctx)), g.commit))
		case g.unregistered:
		case g.notCheckedOut:
			here = append(here, g.outermost)
		default:
			elsewhere = append(elsewhere, g.outermost)
		}
	}
	// --checkout overrides `update = none` in .gitmodules.
	update := []string{"submodule", "update", "--init", "--recursive", "--checkout", "--"}
	if here != nil {
		commands = append(commands, r.command(slices.Concat(update, slices.Compact(here))...))
	}
	keep := ""
	if elsewhere != nil {
		// Checking the commit out in place would disturb the user's work, and leave folders behind.
		linked := &Repo{Root: fmt.Sprintf("%s-%.10s", r.Root, commit)}
		commands = append(commands, r.command("worktree", "add", "--detach", linked.Root, commit), linked.command(slices.Concat(update, slices.Compact(elsewhere))...))
		keep = ", and keep that working tree"
	}
	list := strings.Join(folders, ", ")
	remedy := "if no test needs them, have unneeded_submodules = [" + list + "] at the top of the config"
	if commands != nil {
		remedy = "run `" + strings.Join(commands, " && ") + "`" + keep + "; or, " + remedy
	}
	return &IncompleteError{fmt.Sprintf("these submodules of %.10s are not %s, so tests that need them would prove nothing: %s", commit, state, list), remedy}
}

// remote names the one to fetch from.
func (r *Repo) remote(ctx context.Context) string {
	out, _ := r.Git(ctx, "remote")
	if names := strings.Fields(out); len(names) > 0 && !slices.Contains(names, "origin") {
		return names[0]
	}
	return "origin"
}

// command is for people to paste into a shell, in any folder.
func (r *Repo) command(args ...string) string {
	words := []string{"git", "-C", r.Root}
	if r.env != nil {
		// Its config may name a working tree that is gone.
		words = append(words, "--work-tree=.")
	}
	return shellescape.QuoteCommand(append(words, args...))
}
