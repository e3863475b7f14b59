package source

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shardgate/scripts/testenv"
)

// Each of these is something that a user's clone, or the program that runs a hook, may have.
func TestTheUsersSettingsChangeNothingThatIsShipped(t *testing.T) {
	variable := func(name, value string) func(*testing.T, sandbox) {
		return func(t *testing.T, _ sandbox) { t.Setenv(name, value) }
	}
	config := func(settings ...string) func(*testing.T, sandbox) {
		return func(_ *testing.T, s sandbox) {
			for _, setting := range settings {
				name, value, _ := strings.Cut(setting, "=")
				s.user.Git("config", name, value)
			}
		}
	}
	for name, set := range map[string]func(*testing.T, sandbox){
		"literal pathspecs": variable("GIT_LITERAL_PATHSPECS", "1"),
		"another config":    variable("GIT_CONFIG", os.DevNull),
		"a trace":           variable("GIT_TRACE", "1"),
		"line endings":      config("core.autocrlf=true", "core.safecrlf=true"),
		"output":            config("color.ui=always", "grep.lineNumber=true", "grep.patternType=fixed", "status.branch=true", "submodule.recurse=true", "tag.sort=-refname"),
		"a split index":     config("core.splitIndex=true"),
		"a sparse checkout": func(_ *testing.T, s sandbox) {
			s.user.Git("sparse-checkout", "init", "--cone")
			s.user.Git("sparse-checkout", "set", "elsewhere")
		},
		"hooks": func(t *testing.T, s sandbox) {
			hook := "#!/bin/sh\ntouch " + filepath.Join(s.GitDir, "hooked") + "\n"
			testenv.Must(t, os.WriteFile(filepath.Join(s.GitDir, "hooks/post-index-change"), []byte(hook), 0o700))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, library := newSandbox(t), testenv.NewRepo(t)
			oid := strings.Repeat("a", 64)
			s.user.Write(".git/lfs/objects/aa/aa/"+oid, "x")
			library.Commit("version", "1")
			s.user.Git("submodule", "add", "-q", library.Root, "gone")
			s.user.Git("submodule", "add", "-q", "--name", "lib", library.Root, "lib")
			old := s.user.Commit("in/.gitattributes", "*.bin filter=lfs", "in/é.bin", "version https://git-lfs.github.com/spec/v1\noid sha256:"+oid+"\nsize 2", "in/edited", "old")
			s.user.Git("rm", "-q", "gone")
			s.user.Commit()
			set(t, s)
			s.user.Write("in/edited", "new", "in/added", "x")
			before := value(filepath.Glob(filepath.Join(s.GitDir, "*")))

			m, err := s.Manifest(t.Context(), old)
			testenv.Must(t, err)
			testenv.Equal(t, m.LFS, oid+" in/é.bin\n")
			snapshot, err := s.Snapshot(t.Context())
			testenv.Must(t, err)
			testenv.Equal(t, value(filepath.Glob(filepath.Join(s.GitDir, "*"))), before)
			testenv.Equal(t, value(s.Diff(t.Context(), "HEAD", snapshot)).Changed, []string{"in/added", "in/edited"})
		})
	}
}

func TestAPartialCloneFetchesNoCommitThatOnlyTheHostHas(t *testing.T) {
	origin, clone := testenv.NewRepo(t), testenv.RepoAt(t, t.TempDir())
	origin.Git("config", "uploadpack.allowFilter", "true")
	head := origin.Commit("a", "1")
	clone.Git("clone", "-q", "--filter=blob:none", "file://"+origin.Root, ".")
	later := origin.Commit("a", "2")
	m := value(value(Open(t.Context(), clone.Root)).Manifest(t.Context(), head))
	packs := filepath.Join(clone.Root, ".git/objects/pack/*")
	before := value(filepath.Glob(packs))
	testenv.Must(t, m.Packs([]string{later + m.Name[len(head):]})[0](t.Context(), io.Discard))
	testenv.Equal(t, value(filepath.Glob(packs)), before)
}
