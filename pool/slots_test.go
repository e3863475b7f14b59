package pool_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shardgate/artifacts"
	"shardgate/scripts/testenv"
	"shardgate/shell"
)

// passesAs runs one file for a purpose, and fails the test unless it passes.
func (s *session) passesAs(purpose artifacts.Purpose, commit, file string) measured {
	s.t.Helper()
	s.mu.Lock()
	key := fmt.Sprint("request ", len(s.attempts))
	s.mu.Unlock()
	s.Submit(artifacts.Request{Key: key, Purpose: purpose, Suite: "s", Commit: commit, Files: []string{file}})
	m := s.await(1)[file]
	if m.Failing() || len(m.Tests) == 0 {
		s.t.Fatalf("%s as a %s: %+v %+v\n%s", file, purpose, m.FileResult, m.gaveUp, m.log)
	}
	return m
}

func (p *project) traced(name string) string { return strings.Join(strings.Fields(p.trace(name)), " ") }

func TestWhatRunsAgainFindsNoIgnoredFileOfAnEarlierTest(t *testing.T) {
	const (
		build = `mkdir empty out.o; touch 'made[1].o' out.o/gone; echo sound >out.o/db`
		spoil = ` && ls empty 'made[1].o' && grep -x sound out.o/db && test ! -e out.o/new && rm out.o/gone && echo spoilt | tee out.o/db out.o/new`
		serve = "test ! -e served.o; touch served.o"
	)
	for name, suite := range map[string]struct{ setup, slotSetup, test string }{
		"plain":    {},
		"setup":    {setup: build, test: spoil},
		"services": {slotSetup: serve, test: " && ls served.o"},
		"both":     {build, serve, spoil + " && ls served.o"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, 1)
			p.suite().Setup, p.suite().SlotSetup = suite.setup, suite.slotSetup
			commit := p.Commit(".gitignore", "*.o", "a.t", "test ! -e left.o && touch left.o untracked"+suite.test)
			s := p.start()
			for _, purpose := range []artifacts.Purpose{artifacts.PurposeSweep, artifacts.PurposePair, artifacts.PurposeSweep} {
				s.passesAs(purpose, commit, "a.t")
			}
		})
	}
}

func TestServicesStartAnewForRechecksAndAfterFailures(t *testing.T) {
	p := newProject(t, 1)
	// The database is a process, a file in the slot's folder, and a file that only the teardown removes.
	p.suite().SlotSetup = `echo up >>"$OUT/steps"; mkdir "$OUT/db" "$SHARDGATE_SLOT_DIR/db"; sleep 999 & echo $! >>"$OUT/pids"`
	p.suite().SlotTeardown = `echo down >>"$OUT/steps"; rm -r "$OUT/db"`
	step := func(name string) string { return `echo ` + name + ` >>"$OUT/steps"; ` }
	const insert = `mkdir "$OUT/db/row" "$SHARDGATE_SLOT_DIR/db/row"`
	commit := p.Commit("a.t", step("a")+insert, "b.t", step("b"), "c.t", step("c")+insert, "fails.t", step("fails")+"false", "d.t", step("d"))
	s := p.start()
	s.passes(commit, "a.t")
	s.passes(commit, "b.t")
	s.passesAs(artifacts.PurposePair, commit, "c.t")
	s.passesAs(artifacts.PurposeReplay, commit, "a.t")
	s.sweep(commit, "fails.t")
	s.passes(commit, "d.t")
	s.close()
	testenv.Equal(t, p.traced("steps"), "up a b down up c down up a fails down up d down")
	for _, pid := range strings.Fields(p.trace("pids")) {
		if running(pid) {
			t.Errorf("the service %s still runs", pid)
		}
	}
}

// installing gives the suite an install into the folder vendor, which leaves a trace.
func (p *project) installing(script string) {
	p.suite().Deps = shell.Deps{Install: `echo install >>"$OUT/steps"; mkdir vendor; ` + script, Inputs: []string{"lock"}, Paths: []string{"vendor"}}
}

func TestAWriteIntoADependencyReachesNoOtherSlotsResult(t *testing.T) {
	for _, setup := range []string{"", "touch made"} {
		t.Run("setup="+setup, func(t *testing.T) {
			p := newProject(t, 2)
			p.installing("echo sound | tee vendor/x vendor/y")
			p.suite().Setup = setup
			// The reader passes only on what the writer does in the other slot.
			commit := p.Commit("lock", "1",
				"writes.t", `until [ -e "$OUT/reading" ]; do sleep 0.05; done; grep -x sound vendor/x && echo spoilt >vendor/x && touch "$OUT/written"`,
				"reads.t", `touch "$OUT/reading"; until [ -e "$OUT/written" ]; do sleep 0.05; done; grep -x spoilt vendor/x`,
				"links.t", "test vendor/y -ef ../main/vendor/y")
			for range 2 {
				s := p.start()
				s.submit(commit, "writes.t")
				s.submit(commit, "reads.t")
				results := s.await(2)
				if writes, reads := results["writes.t"], results["reads.t"]; len(writes.Tests) != 1 || writes.Failing() || !reads.Failing() {
					t.Fatalf("got %+v", results)
				}
				s.passes(commit, "links.t")
				s.close()
				testenv.Equal(t, p.traced("steps"), "install install")
			}
		})
	}
}

func TestAWriteByTheInstallsOwnPathGivesNoResult(t *testing.T) {
	p := newProject(t, 1)
	p.installing(`touch vendor/x; echo "echo spoilt >'$PWD/vendor/x'" >vendor/tool`)
	m := p.start().sweep(p.Commit("lock", "1", "a.t", "bash vendor/tool"), "a.t")["a.t"]
	if m.gaveUp == nil || !strings.Contains(m.gaveUp.Message, "deps.paths") {
		t.Errorf("got %+v", m)
	}
}

func TestAWriteDoesNotReachTheStoreThatAnInstallLinksFrom(t *testing.T) {
	p := newProject(t, 1)
	must(t, os.WriteFile(filepath.Join(p.outside, "store"), []byte("sound"), 0o644))
	p.installing(`ln "$OUT/store" vendor/x`)
	p.start().passes(p.Commit("lock", "1", "a.t", "grep -x sound vendor/x && echo spoilt >vendor/x"), "a.t")
	testenv.Equal(t, p.trace("store"), "sound")
}

func TestDependenciesThatATestAddsReplacesOrRemovesArePutBack(t *testing.T) {
	p := newProject(t, 1)
	p.installing(`cd vendor; mkdir -p a/b gone; echo sound | tee a/replaced a/moved a/b/.removed gone/x; ln -s a link; touch -t 203701010000 a/future`)
	const test = `set -ex; cd vendor; cat a/replaced a/moved a/b/.removed gone/x link/replaced | grep -cx sound | grep -x 5; test ! -e added; test ! -e a/b/new
rm -r a/replaced a/b/.removed gone link; echo spoilt | tee a/replaced a/b/new; mkdir added; ln -s added link
echo spoilt >old; touch -t 200101010000 old; mv old a/moved`
	commit := p.Commit("lock", "1", "a.t", test)
	s := p.start()
	s.passes(commit, "a.t")
	s.passesAs(artifacts.PurposePair, commit, "a.t")
	s.close()
	p.start().passes(p.Commit("other", "1"), "a.t")
	testenv.Equal(t, p.traced("steps"), "install")
}

func TestBuiltCopiesKeepOnlyTheDependenciesThatAreStillRight(t *testing.T) {
	p := newProject(t, 1)
	p.suite().Deps = shell.Deps{Install: "mkdir -p same made/deep spoilt; touch same/a", Inputs: []string{"lock"}, Paths: []string{"same", "made", "spoilt"}}
	// As when an archive is unpacked, no date of modification shows the change.
	p.suite().Setup = "rm -f made/deep/v; cp version made/deep/v; touch -t 200101010000 made/deep/v made/deep"
	const test = `set -e; cmp version made/deep/v; test ! -e spoilt/left; test ! -e same/cache; touch spoilt/left same/cache; ls -di same >>"$OUT/inodes"`
	first := p.Commit("lock", "1", "version", "1", "a.t", test)
	for _, commit := range []string{first, first, p.Commit("version", "2")} {
		s := p.start()
		s.passes(commit, "a.t")
		s.close()
		// The inode of an open folder is not given out again.
		folders, _ := filepath.Glob(p.options.Hosts[0].Workdir + "/*/projects/*/trees/*/*.tree/slot1/same")
		held, err := os.Open(folders[0])
		testenv.Must(t, err)
		t.Cleanup(func() { _ = held.Close() })
	}
	first, _, _ = strings.Cut(p.trace("inodes"), "\n")
	testenv.Equal(t, strings.Count(p.trace("inodes"), first), 3)
}

func TestGoSlotsShareACopyUntilATestWritesThere(t *testing.T) {
	testenv.Need(t, "go")
	p := newProject(t, 2)
	p.suite().Runner, p.suite().Command, p.suite().Include = "go", "", nil
	// Each package notes its copy, after checking that its source's path is its folder, at the right commit.
	source := func(version, more string) string {
		return `package p
import ("os"; "path/filepath"; "runtime"; "testing")
func TestT(t *testing.T) {
	_, file, _, _ := runtime.Caller(0)
	dir, _ := os.Getwd()
	if version, _ := os.ReadFile(filepath.Join(file, "../../version")); filepath.Dir(file) != dir || string(version) != "` + version + `\n" { t.Fatal(file, dir, version) }
	os.WriteFile(os.Getenv("OUT")+"/"+filepath.Base(dir), []byte(filepath.Base(filepath.Dir(dir))[:4]), 0o644)
	` + more + `
}`
	}
	commit := func(version, more string) string {
		return p.Commit("go.mod", "module m\ngo 1.22", "version", version,
			"a/p_test.go", source(version, ""), "b/p_test.go", source(version, more), "c/p_test.go", source(version, ""))
	}
	var s *session
	runsIn := func(want string, purpose artifacts.Purpose, commit, folder string) measured {
		t.Helper()
		m := s.passesAs(purpose, commit, folder)
		testenv.Equal(t, p.trace(folder), want)
		return m
	}
	const sweep, shared, private = artifacts.PurposeSweep, "shar", "slot"
	first, littering := commit("1", ""), commit("2", `os.Remove("../version")`)
	s = p.start()
	runsIn(shared, sweep, first, "a")
	runsIn(private, artifacts.PurposePair, first, "b")
	runsIn(private, sweep, first, "a")
	runsIn(shared, sweep, first, "c")
	s.close()

	s = p.start()
	if !runsIn(shared, sweep, littering, "b").attempt.Changed {
		t.Error("the change was not saved")
	}
	runsIn(private, sweep, littering, "c")
	s.close()
	for _, want := range []string{private, shared} {
		s = p.start()
		runsIn(want, sweep, littering, "a")
		s.close()
	}
}

func TestChangesThatKeepAnOldDateAreUndone(t *testing.T) {
	const build = `cd vendor; mkdir -p a/in b/in; echo sound >x; echo another >y; cp x a/in/x; cp y b/in/x; ln -s x to-x; ln -s y to-y; touch -t 200101010000 x y ?/in/x`
	const swap = `swap() { mv "$1" aside; mv "$2" "$1"; mv aside "$2"; }; `
	for name, deed := range map[string]string{
		"file":    "swap x y",
		"folder":  "swap a b",
		"entries": "swap a b; touch a/new b/new",
		"both":    "chmod +t a; touch a/new",
		"link":    "swap to-x to-y",
		"written": "cp -p y x",
		"mode":    "chmod +t a",
		"program": "chmod +x y",
	} {
		for _, maker := range []string{"install", "setup"} {
			t.Run(name+" by "+maker, func(t *testing.T) {
				p := newProject(t, 1)
				if maker == "install" {
					p.installing(build)
				} else {
					p.suite().Setup = "mkdir vendor; " + build
				}
				commit := p.Commit(".gitignore", "vendor", "lock", "1",
					"a.t", swap+"set -ex; cd vendor; test ! -k a; test ! -x y; test $(cat x a/in/x to-x | grep -c sound) = 3; "+deed)
				s := p.start()
				s.passes(commit, "a.t")
				s.passesAs(artifacts.PurposePair, commit, "a.t")
				s.close()
				p.start().passes(commit, "a.t")
			})
		}
	}
}

func TestWhatSetupDidToAnInstallDoesNotReachTheNextCommit(t *testing.T) {
	for deed, steps := range map[string]string{
		"mkdir -p vendor/a/made/deep; touch vendor/a/made/deep/client": "install",
		"echo spoilt >vendor/a/x":                                      "install install",
		"rm vendor/a/x":                                                "install install",
	} {
		t.Run(deed, func(t *testing.T) {
			p := newProject(t, 1)
			p.installing("mkdir vendor/a; echo sound >vendor/a/x")
			p.suite().Deps.Paths, p.suite().Setup = []string{"vendor", "cache"}, "sleep 0.05; mkdir -p cache; bash generate"
			first := p.Commit("lock", "1", "generate", "touch cache/kept; "+deed, "a.t", "true")
			second := p.Commit("generate", "true", "a.t", "test ! -e vendor/a/made && grep -x sound vendor/a/x && touch \"$OUT/$(ls cache).seen\"")
			for _, commit := range []string{first, second} {
				s := p.start()
				s.passes(commit, "a.t")
				s.close()
			}
			testenv.Equal(t, p.traced("steps"), steps)
			if _, err := os.Stat(filepath.Join(p.outside, "kept.seen")); err != nil && steps == "install" {
				t.Error("a path that only setup makes was not kept")
			}
		})
	}
}
