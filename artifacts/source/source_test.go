package source

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shardgate/scripts/testenv"
)

type sandbox struct {
	*Repo
	user *testenv.Repo
}

func newSandbox(t *testing.T) sandbox {
	user := testenv.NewRepo(t)
	return sandbox{value(Open(t.Context(), user.Root)), user}
}

func value[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (s sandbox) commit(tags ...string) string {
	commit := s.user.Commit()
	for _, tag := range tags {
		s.user.Git("tag", "-am", tag, tag)
	}
	return commit
}

func TestReleasesThatAreNamedForAPackage(t *testing.T) {
	s := newSandbox(t)
	old := s.commit("v9.0.0", "@a/b@9.0.0")
	s.commit("@a/b@10.0.0-rc.3")
	last := s.commit("@a/b@10.0.0")
	cut := s.commit("@a/b@11.0.0")
	for base, want := range map[string]string{old: "@a/b@10.0.0 @a/b@*", last: " "} {
		if name, match, err := s.NamedRelease(t.Context(), cut, base); err != nil || name+" "+match != want {
			t.Errorf("got %q, %q, %v; want %q", name, match, err, want)
		}
	}
	if tag := value(s.LastRelease(t.Context(), cut, "@a/b@*")); tag.Commit != last {
		t.Errorf("got %+v", tag)
	}
}

func TestLastRelease(t *testing.T) {
	s := newSandbox(t)
	first := s.commit("v1.9.0", "app-7")
	want := s.commit("1.10.0", "app-x/12")
	s.commit("v2.0.0-rc1", "v1.2.0")
	cut := s.commit("v3.0.0")
	s.commit("v4.0.0")
	for _, test := range []struct{ cut, match, name, commit string }{{cut, "", "1.10.0", want}, {cut, "app-*", "app-x/12", want}, {first, "", "", ""}} {
		if tag := value(s.LastRelease(t.Context(), test.cut, test.match)); tag.Name != test.name || tag.Commit != test.commit {
			t.Errorf("%+v: got %+v", test, tag)
		}
	}
}

func TestASnapshotChangesNothingOfTheUsers(t *testing.T) {
	s := newSandbox(t)
	s.user.Write(".gitignore", "ignored")
	s.user.Write("edited", "old")
	if head := s.commit(); value(s.Snapshot(t.Context())) != head {
		t.Error("a clean tree is not HEAD")
	}
	s.user.Write("edited", "new")
	s.user.Write("added", "x")
	s.user.Write("ignored", "x")
	state := func() string {
		return string(value(os.ReadFile(filepath.Join(s.GitDir, "index")))) + s.user.Git("show-ref", "--head")
	}
	before := state()
	snapshot := value(s.Snapshot(t.Context()))
	tree := value(s.Tree(t.Context(), snapshot))
	if string(value(tree.Read("edited"))) != "new\n" || !tree.Has("added") || tree.Has("ignored") {
		t.Errorf("the snapshot has %q", tree.Files())
	}
	if changed := value(s.Uncommitted(t.Context())); len(changed) != 1 || changed[0] != "edited" {
		t.Errorf("uncommitted: %q", changed)
	}
	if value(s.Snapshot(t.Context())) != snapshot || state() != before {
		t.Error("a second snapshot differs, or the index or a ref has changed")
	}
}

func TestAPackHoldsOnlyWhatTheHostLacks(t *testing.T) {
	s := newSandbox(t)
	s.user.Write("a", "1")
	s.user.Write("b", "2")
	old := value(s.Manifest(t.Context(), s.commit()))
	s.user.Write("b", "3")
	next := value(s.Manifest(t.Context(), s.commit()))
	stranger := strings.Repeat("1", 40) + old.Name[40:]
	for had, want := range map[string]uint32{"": 7, stranger: 7, old.Name[:40] + "-otherdepth-0": 7, old.Name: 3} {
		var pack bytes.Buffer
		if err := next.Packs([]string{had})[0](t.Context(), &pack); err != nil {
			t.Fatal(err)
		}
		if got := binary.BigEndian.Uint32(pack.Bytes()[8:]); got != want {
			t.Errorf("for a host with %q: %d objects, want %d", had, got, want)
		}
	}
}

func TestLargeFilesAreToldByTheCommitsOwnAttributes(t *testing.T) {
	s := newSandbox(t)
	oid := strings.Repeat("a", 64)
	pointer := "version https://git-lfs.github.com/spec/v1\noid sha256:" + oid + "\nsize 2"
	old := s.user.Commit("in/.gitattributes", "*.bin filter=lfs", "in/a b.bin", pointer, "example.txt", pointer)
	s.user.Commit("in/.gitattributes", "", "in/a b.bin", "x")
	if _, err := s.Manifest(t.Context(), old); err == nil || !strings.Contains(err.Error(), "in/a b.bin") {
		t.Errorf("without its content: %v", err)
	}
	s.user.Git("config", "lfs.storage", "elsewhere")
	s.user.Write(".git/elsewhere/objects/aa/aa/"+oid, "x")
	testenv.Equal(t, value(s.Manifest(t.Context(), old)).LFS, oid+" in/a b.bin\n")
}

func TestSubmodulesAreReadFromInsideAHook(t *testing.T) {
	s, library := newSandbox(t), testenv.NewRepo(t)
	library.Commit("version", "1")
	s.user.Git("submodule", "add", "-q", library.Root, "lib")
	s.commit()
	s.user.Write("lib/version", "2")
	t.Setenv("GIT_DIR", s.GitDir)
	t.Setenv("GIT_INDEX_FILE", ".git/index")
	tree := value(s.Tree(t.Context(), value(s.Snapshot(t.Context()))))
	testenv.Equal(t, string(value(tree.Read("lib/version"))), "2\n")
}

func TestMayMentionGoesByTheCommitsCode(t *testing.T) {
	s := newSandbox(t)
	s.user.Write("a/b.go", "DB_URL")
	s.user.Write("ci.yml", "RESULTS")
	tree := value(s.Tree(t.Context(), s.commit()))
	s.user.Write("a/b.go", "LATER")
	for word, want := range map[string]bool{"DB_URL": true, "DB": false, "RESULTS": false, "LATER": false} {
		if got := tree.MayMention(word, []string{".py", ".go"}); got != want {
			t.Errorf("%s: got %v", word, got)
		}
	}
}
