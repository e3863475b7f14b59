package pool_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shardgate/artifacts"
	"shardgate/scripts/testenv"
	"shardgate/shell"
)

func TestDepsAndSetupRunOnlyWhenTheyMust(t *testing.T) {
	for _, setup := range []string{"", `echo setup >>"$OUT/steps"; cp ../version made; cp ../version vendor/made`} {
		t.Run("setup="+setup[:min(len(setup), 4)], func(t *testing.T) {
			p := newProject(t, 2)
			suite := p.suite()
			suite.Dir, suite.Setup = "a [b]", setup
			suite.Deps = shell.Deps{Install: `echo install >>"$OUT/steps"; test ! -e vendor; mkdir vendor x.egg-info; cp lock vendor/; cp lock x.egg-info/`, Inputs: []string{"lock"}, Paths: []string{"vendor"}}
			test := "cmp lock vendor/lock && cmp lock x.egg-info/lock && test ! -e ignored && touch ignored"
			if setup != "" {
				test += " && cmp ../version made && cmp made vendor/made"
			}
			gate := func(commit, want string) {
				t.Helper()
				must(t, os.WriteFile(filepath.Join(p.outside, "steps"), nil, 0o644))
				s := p.start()
				if s.passes(commit, "a [b]/a.t")["a [b]/a.t"].attempt.Changed {
					t.Error("what setup made counts as a test's change")
				}
				s.close()
				if setup == "" {
					want = strings.TrimSpace(strings.TrimSuffix(want, "setup"))
				}
				if got := strings.Join(strings.Fields(p.trace("steps")), " "); got != want {
					t.Errorf("ran %q, want %q", got, want)
				}
			}
			first := p.Commit(".gitignore", "ignored", "version", "1", "a [b]/lock", "1", "a [b]/a.t", test)
			gate(first, "install setup")
			gate(first, "")
			gate(p.Commit("version", "2"), "setup")
			gate(p.Commit("a [b]/lock", "2"), "install setup")
		})
	}
}

func TestAFailedSetupIsTriedTwiceAndNamed(t *testing.T) {
	p := newProject(t, 2)
	p.suite().Setup = `echo try >>"$OUT/tries"; echo no compiler; false; true`
	m := p.start().sweep(p.Commit("a.t", "true"), "a.t")["a.t"]
	if m.gaveUp == nil || m.gaveUp.Reason != artifacts.ReasonSetup || !strings.Contains(m.gaveUp.Message, "no compiler") || m.attempt.Host != "here" {
		t.Errorf("got %+v %+v", m, m.gaveUp)
	}
	if p.trace("tries") != "try\ntry" {
		t.Errorf("tries: %q", p.trace("tries"))
	}
}

func TestASetupThatLacksAProgramSaysWhereToPutIt(t *testing.T) {
	p := newProject(t, 1)
	p.suite().Setup = "no-such-compiler"
	m := p.start().sweep(p.Commit("a.t", "true"), "a.t")["a.t"]
	if m.gaveUp == nil || !strings.Contains(m.gaveUp.Message, "no-such-compiler") || !strings.Contains(m.gaveUp.Message, "the host's `path`") {
		t.Errorf("got %+v", m.gaveUp)
	}
}

func TestBusyBoxsTarIsNamedAsTheCause(t *testing.T) {
	p, tools := newProject(t, 1), t.TempDir()
	must(t, os.Symlink(testenv.Need(t, "busybox"), filepath.Join(tools, "tar")))
	p.options.Hosts[0].Path, p.suite().Setup = []string{tools}, "touch made"
	m := p.start().sweep(p.Commit("a.t", "true"), "a.t")["a.t"]
	if m.gaveUp == nil || !strings.Contains(m.gaveUp.Message, "apk add tar") {
		t.Errorf("got %+v", m.gaveUp)
	}
}

func TestWhatATestChangesIsSavedAndUndone(t *testing.T) {
	p := newProject(t, 1)
	// The edit keeps the size and, mostly, the second of the checkout. The sleep leaves that second behind.
	commit := p.Commit("kept", "old", "gone", "x", "a.t", "echo new >kept; rm gone; echo hello >added; touch $TMPDIR/left; sleep 1.1",
		"b.t", `grep -x old kept && test -f gone && test ! -e added && test ! -e $TMPDIR/left && test -z "$(git status --porcelain)"`)
	s := p.start()
	a := s.passes(commit, "a.t")["a.t"].attempt
	patch := string(s.evidence[a.ID][artifacts.PatchName])
	for _, want := range []string{"+++ b/kept", "+new", "deleted file", "+hello"} {
		if !a.Changed || !strings.Contains(patch, want) {
			t.Errorf("the patch lacks %q:\n%s", want, patch)
		}
	}
	s.passes(commit, "b.t")
}

func TestTheCheckoutIsARealWorkTree(t *testing.T) {
	p := newProject(t, 1)
	p.Commit("dropped", "x")
	p.Git("tag", "-am", "release", "v1.0.0")
	p.Git("rm", "-q", "dropped")
	commit := p.Commit("a.t", `git describe >"$OUT/describe" && test ! -e dropped`)
	p.start().passes(commit, "a.t")
	if got, want := p.trace("describe"), p.Git("describe"); got != want {
		t.Errorf("git describe gives %q there and %q here", got, want)
	}
}

func TestShallowClonesAndSubmodules(t *testing.T) {
	p := newProject(t, 1)
	library, origin := testenv.NewRepo(t), testenv.NewRepo(t)
	library.Commit("version", "1")
	origin.Commit("older", "x")
	origin.Git("submodule", "add", "-q", library.Root, "lib/one")
	test := `cmp want lib/one/version && git log --oneline >"$OUT/log" && echo changed >lib/one/version`
	origin.Commit("want", "1", "a.t", test, "b.t", test)
	must(t, os.RemoveAll(filepath.Join(p.Root, ".git")))
	p.Git("clone", "-q", "--depth=1", "--recurse-submodules", "file://"+origin.Root, ".")

	s := p.start()
	s.passes(p.Git("rev-parse", "HEAD"), "a.t")
	s.passes(p.Git("rev-parse", "HEAD"), "b.t")
	s.close()
	testenv.RepoAt(t, filepath.Join(p.Root, "lib/one")).Commit("version", "2")
	p.start().passes(p.Commit("want", "2"), "a.t")
	if lines := strings.Count(p.trace("log"), "\n") + 1; lines != 2 {
		t.Errorf("the host has %d commits of a clone with 2", lines)
	}
}

func TestLargeFilesNeedNoLFSOnTheHost(t *testing.T) {
	testenv.Need(t, "git-lfs")
	p := newProject(t, 1)
	p.Git("lfs", "install", "--local")
	p.Git("lfs", "track", "*.bin")
	for _, content := range []string{"one", "two"} {
		s := p.start()
		if s.passes(p.Commit("big file.bin", content, "same.bin", "same", "a.t", "grep -x same same.bin && grep -x "+content+" 'big file.bin'"), "a.t")["a.t"].attempt.Changed {
			t.Error("large files count as a test's change")
		}
		s.close()
	}
}

func TestTheEnvironment(t *testing.T) {
	p := newProject(t, 1)
	const secret = "s3cr3t 'value\"\nsecond line"
	suite := p.suite()
	suite.Secrets, p.options.Secrets, suite.PrivateHome = []string{"NPM_TOKEN"}, map[string]string{"NPM_TOKEN": secret}, true
	suite.Env["DB"], suite.Env["A_URL"], suite.Env["AS_IS"] = "t_${SHARDGATE_SLOT}", "pg://$DB", "pa$word $job ${nope} ${NOPE} $(id) `id` \\ ' \"\n!"
	s := p.start()
	m := s.sweep(p.Commit("a.t", `
printf '%s|' "$CI" "$TZ" "$A_URL" "$AS_IS" "$NPM_TOKEN" "${!SG_@}" "$(ls -A "$HOME" | wc -l | tr -d ' ')" >"$OUT/env"
ps -axo args= >"$OUT/commands"
echo "token: $NPM_TOKEN" | tee leaked; exit 1`), "a.t")["a.t"]
	if got, want := p.trace("env"), "true|UTC|pg://t_1|"+suite.Env["AS_IS"]+"|"+secret+"|3|"; got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	texts := []string{p.trace("commands"), m.Tests[0].Message}
	for _, content := range s.evidence[m.attempt.ID] {
		texts = append(texts, string(content))
	}
	if all := strings.Join(texts, "\n"); strings.Contains(all, "s3cr3t") || strings.Contains(all, "second line") || !strings.Contains(m.log, "token: ***") {
		t.Errorf("the secret shows:\n%s", all)
	}
}

func TestWhatATestDoesWithGitIsUndone(t *testing.T) {
	for _, deed := range []string{"echo old >version; git add version", "git checkout -q HEAD^", "echo old >version; rm -rf .git"} {
		t.Run(deed, func(t *testing.T) {
			p := newProject(t, 1)
			p.Commit("version", "old")
			commit := p.Commit("version", "new", "a.t", deed, "b.t", `grep -x new version && git diff --exit-code HEAD && git diff --cached --exit-code && git rev-parse HEAD^`)
			s := p.start()
			s.passes(commit, "a.t")
			s.passes(commit, "b.t")
		})
	}
}

func TestAManifestEmptiedByAPowerCutIsShippedAgain(t *testing.T) {
	p := newProject(t, 1)
	commits := []string{p.Commit("a.t", `echo one >"$OUT/ran"`), p.Commit("a.t", `echo two >"$OUT/ran"`)}
	for _, commit := range commits {
		s := p.start()
		s.passes(commit, "a.t")
		s.close()
	}
	manifests, _ := filepath.Glob(filepath.Join(p.options.Hosts[0].Workdir, "*/projects/*/manifests", commits[0]+"*/modules"))
	must(t, os.Truncate(manifests[0], 0))
	if p.start().passes(commits[0], "a.t"); p.trace("ran") != "one" {
		t.Errorf("the first commit's test said %q", p.trace("ran"))
	}
}

func TestAnAttemptsNameUsedTwiceGetsNoOldResult(t *testing.T) {
	p := newProject(t, 1)
	s := p.start()
	s.passes(p.Commit("a.t", "true"), "a.t")
	s.closed = true
	s.Close(false)
	p.runs--
	if m := p.start().sweep(p.Commit("a.t", "false"), "a.t")["a.t"]; !m.Failing() {
		t.Errorf("got %+v", m)
	}
}

func TestAnOldCommitKeepsASubmoduleThatHasSinceGone(t *testing.T) {
	for _, change := range []string{"rm -q lib", "mv lib other"} {
		t.Run(change, func(t *testing.T) {
			p := newProject(t, 1)
			library := testenv.NewRepo(t)
			library.Commit("version", "1")
			p.Git("submodule", "add", "-q", library.Root, "lib")
			old := p.Commit("a.t", "grep 1 lib/version")
			p.Git(strings.Fields(change)...)
			p.Commit()
			p.start().passes(old, "a.t")

			must(t, os.RemoveAll(filepath.Join(p.Root, ".git/modules")))
			if m := p.start().sweep(old, "a.t")["a.t"]; m.gaveUp == nil || !strings.Contains(m.gaveUp.Message, `"lib"`) {
				t.Errorf("in a clone without it: %+v", m)
			}
		})
	}
}

func TestNothingOfASubmoduleOutlastsItOnAHost(t *testing.T) {
	for name, change := range map[string]func(p *project) string{
		"not checked out": func(p *project) string {
			p.Git("submodule", "deinit", "-q", "lib")
			p.unneeded = func(string) bool { return true }
			return p.Commit("a.t", `test -d lib && test -z "$(ls -A lib)"`)
		},
		"a plain folder": func(p *project) string {
			p.Git("rm", "-q", "lib")
			return p.Commit("lib/own", "", "a.t", `test "$(ls -A lib)" = own`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, 1)
			library := testenv.NewRepo(t)
			library.Commit("version", "1")
			p.Git("submodule", "add", "-q", library.Root, "lib")
			s := p.start()
			s.passes(p.Commit("a.t", "grep 1 lib/version"), "a.t")
			s.close()
			commit := change(p)
			p.start().passes(commit, "a.t")
		})
	}
}

func TestAnInstallThatMakesMoreThanItsPathsRunsForEachCommit(t *testing.T) {
	p := newProject(t, 1)
	p.suite().Deps = shell.Deps{Install: "mkdir vendor; touch vendor/x; cp version made", Inputs: []string{"lock"}, Paths: []string{"vendor"}}
	for _, version := range []string{"1", "2"} {
		s := p.start()
		s.passes(p.Commit(".gitignore", "made", "lock", "1", "version", version, "a.t", "cmp version made"), "a.t")
		s.close()
		if !slices.ContainsFunc(s.events, func(e artifacts.Event) bool { return e.Warning && strings.Contains(e.Text, "also made made") }) {
			t.Errorf("no warning in %+v", s.events)
		}
	}
}

func TestSuitesThatAreSetUpAlikeShareTheInstall(t *testing.T) {
	p := newProject(t, 2)
	p.suite().Deps.Install = `echo install >>"$OUT/steps"`
	other := *p.suite()
	other.Name, other.Command = "other", "! bash {file}"
	p.options.Suites = append(p.options.Suites, other)
	commit := p.Commit("a.t", "true", "b.t", "false")
	s := p.start()
	s.Submit(artifacts.Request{Key: "other", Purpose: artifacts.PurposeSweep, Suite: "other", Commit: commit, Files: []string{"b.t"}})
	s.submit(commit, "a.t")
	for file, m := range s.await(2) {
		if m.Failing() || len(m.Tests) != 1 {
			t.Errorf("%s: %+v", file, m)
		}
	}
	if p.trace("steps") != "install" {
		t.Errorf("steps: %q", p.trace("steps"))
	}
}

func TestProbesOfManyCommitsTakeTurnsInOneTree(t *testing.T) {
	p := newProject(t, 1)
	p.suite().Deps = shell.Deps{Install: `mkdir vendor; touch vendor/x; echo install >>"$OUT/steps"`, Inputs: []string{"lock"}, Paths: []string{"vendor"}}
	var commits []string
	for _, version := range strings.Fields("0 1 2 3 4 5") {
		commits = append(commits, p.Commit("lock", "1", "a.t", `echo `+version+` >>"$OUT/seen"`))
	}
	s := p.start()
	for i, at := range []int{0, 1, 2, 3, 4, 2, 5, 0} {
		s.Submit(artifacts.Request{Key: strings.Repeat("k", i+1), Purpose: artifacts.PurposeProbe, Suite: "s", Commit: commits[at], Files: []string{"a.t"}})
		s.await(1)
	}
	if seen, installs := strings.Fields(p.trace("seen")), strings.Fields(p.trace("steps")); strings.Join(seen, "") != "01234250" || len(installs) != 3 {
		t.Errorf("ran %v with %d installs", seen, len(installs))
	}
}

func TestAPartialCloneFetchesOnlyTheFilesOfTheGatedCommits(t *testing.T) {
	for _, filter := range []string{"blob:none", "tree:0"} {
		t.Run(filter, func(t *testing.T) {
			p, origin := newProject(t, 1), testenv.NewRepo(t)
			origin.Git("config", "uploadpack.allowFilter", "true")
			origin.Commit("in/version", "unwanted")
			unwanted := origin.Git("rev-parse", "HEAD:in/version")
			base := origin.Commit("in/version", "1", "a.t", `echo $(cat in/version) $(git describe --abbrev=0) >>"$OUT/seen"`)
			origin.Git("tag", "-am", "release", "v1.0.0")
			cut := origin.Commit("in/version", "2")
			must(t, os.RemoveAll(filepath.Join(p.Root, ".git")))
			p.Git("clone", "-q", "--filter="+filter, "file://"+origin.Root, ".")
			s := p.start()
			s.passes(cut, "a.t")
			s.passes(base, "a.t")
			testenv.Equal(t, p.traced("seen"), "2 v1.0.0 1 v1.0.0")
			if strings.Contains(p.Git("cat-file", "--batch-check", "--batch-all-objects"), unwanted) {
				t.Error("an old file was fetched")
			}
		})
	}
}

func TestAHostsGitMayHaveTheDefaultsAnnouncedForVersion3(t *testing.T) {
	p, tools := newProject(t, 1), t.TempDir()
	wrapper := "#!/bin/sh\nGIT_DEFAULT_HASH=${GIT_DEFAULT_HASH:-sha256} exec " + shell.Quote(testenv.Need(t, "git")) + ` -c safe.bareRepository=explicit "$@"`
	must(t, os.WriteFile(filepath.Join(tools, "git"), []byte(wrapper), 0o755))
	p.options.Hosts[0].Path = []string{tools}
	p.start().passes(p.Commit("a.t", "git log"), "a.t")
}

func TestThousandsOfTags(t *testing.T) {
	p := newProject(t, 1)
	commit := p.Commit("a.t", `git tag | wc -l >"$OUT/tags"`)
	var refs []string
	for i := range 5000 {
		refs = append(refs, commit+" refs/tags/package@1."+strconv.Itoa(i))
	}
	p.Write(".git/packed-refs", strings.Join(refs, "\n"))
	p.start().passes(commit, "a.t")
	testenv.Equal(t, p.trace("tags"), "5000")
}

func TestHooksAndRefsDoNotOutliveTheirCommit(t *testing.T) {
	p := newProject(t, 1)
	p.Commit("hooks/post-checkout", "#!/bin/sh\nexit 1", "a.t", "git tag made && git config core.hooksPath hooks")
	must(t, os.Chmod(filepath.Join(p.Root, "hooks/post-checkout"), 0o755))
	for range 2 {
		s := p.start()
		s.passes(p.Commit(), "a.t")
		s.close()
	}
}

func TestWithBusyBoxsFindSlotsShareNoFiles(t *testing.T) {
	p, tools := newProject(t, 1), t.TempDir()
	must(t, os.Symlink(testenv.Need(t, "busybox"), filepath.Join(tools, "find")))
	p.options.Hosts[0].Path = []string{tools}
	p.suite().Deps = shell.Deps{Install: "mkdir vendor; touch vendor/lib", Paths: []string{"vendor"}}
	p.start().passes(p.Commit("a.t", `test "$(stat -c %h vendor/lib)" = 1`), "a.t")
}
