package source

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"shardgate/scripts/testenv"
)

// obeyHints does what each error says until the commit is complete, and returns its tree.
func obeyHints(t *testing.T, root, commit string, want int) *Tree {
	t.Helper()
	for hints := 0; ; hints++ {
		repo := value(Open(t.Context(), root))
		err := repo.Complete(t.Context(), commit)
		if err == nil {
			testenv.Equal(t, hints, want)
			return value(repo.Tree(t.Context(), commit))
		}
		lack, ok := errors.AsType[*IncompleteError](err)
		if !ok || hints == want {
			t.Fatal(err)
		}
		if out, err := exec.Command("sh", "-c", strings.Split(lack.remedy, "`")[1]).CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", lack, err, out)
		}
	}
}

func ownGitConfig(t *testing.T, text string) {
	home := t.TempDir()
	testenv.Must(t, os.WriteFile(filepath.Join(home, ".gitconfig"), []byte("[protocol \"file\"]\nallow = always\n"+text), 0o600))
	t.Setenv("HOME", home)
}

func TestTheHintGetsAnOldCommitsSubmodules(t *testing.T) {
	ownGitConfig(t, "")
	for name, test := range map[string]struct {
		change func(origin, other *testenv.Repo)
		hints  int
	}{
		"removed": {func(origin, _ *testenv.Repo) { origin.Git("rm", "-q", "lib") }, 1},
		"moved":   {func(origin, _ *testenv.Repo) { origin.Git("mv", "lib", "moved") }, 0},
		"another project's now": {func(origin, other *testenv.Repo) {
			origin.Git("rm", "-q", "lib")
			origin.Git("submodule", "add", "-q", "--name", "other", other.Root, "lib")
		}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			origin, library, inner, other := testenv.NewRepo(t), testenv.NewRepo(t), testenv.NewRepo(t), testenv.NewRepo(t)
			inner.Commit("version", "1")
			other.Commit("unrelated", "")
			library.Git("submodule", "add", "-q", inner.Root, "inner")
			library.Commit()
			origin.Git("submodule", "add", "-q", library.Root, "lib")
			old := origin.Commit()
			test.change(origin, other)
			origin.Commit()
			clone := filepath.Join(t.TempDir(), "it's here")
			origin.Git("clone", "-q", "--recurse-submodules", ".", clone)
			if tree := obeyHints(t, clone, old, test.hints); !tree.Has("lib/inner/version") {
				t.Errorf("it has %q", tree.Files())
			}
		})
	}
}

func TestTheHintGetsTheLargeFilesOfAFormerSubmodule(t *testing.T) {
	testenv.Need(t, "git-lfs")
	ownGitConfig(t, "")
	origin, library := testenv.NewRepo(t), testenv.NewRepo(t)
	library.Git("lfs", "install", "--local")
	library.Commit(".gitattributes", "*.bin filter=lfs", "a.bin", "large")
	origin.Git("submodule", "add", "-q", "file://"+library.Root, "lib")
	old := origin.Commit()
	origin.Git("rm", "-q", "lib")
	origin.Commit()
	testenv.Must(t, os.RemoveAll(filepath.Join(origin.Root, ".git/modules/lib/lfs")))
	obeyHints(t, origin.Root, old, 1)
}
