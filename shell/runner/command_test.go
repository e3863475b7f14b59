package runner

import (
	"strings"
	"testing"

	"shardgate/scripts/testenv"
	"shardgate/shell"
)

func commandProject(t *testing.T, line string, tree mapTree) *project {
	t.Helper()
	return newProject(t, shell.Suite{Runner: "command", Command: line, Include: []string{"**/*.*"}}, tree)
}

func TestCommandByExitStatus(t *testing.T) {
	t.Parallel()
	const odd, passed = "-it's $x [1].sh", "[(exit status)=passed]"
	tree := mapTree{odd: "sleep 999 &", "b.sh": "echo wrong; nosuch", "c.sh": "kill -9 $$", "h.sh": ": >hung; sleep 999", "y.sh": `: >"$SHARDGATE_YIELD"`}
	for _, line := range []string{"bash {file}", `bash "{file}"`, "bash '{file}'", `file=bash; ${file} "./{file}"`, "sh -c 'exec bash {file}'"} {
		p := commandProject(t, line, tree)
		decoded, _ := p.expect(odd+passed+" b.sh[(exit status)=failed] c.sh[]!crash y.sh"+passed, odd, "b.sh", "gone.sh", "c.sh", "y.sh", "h.sh")
		wantText(t, decoded.Results[1].Tests[0].Message, "status 127\nwrong")
	}
	p := commandProject(t, "bash {file}", tree)
	p.hangsOnce = "hung"
	p.expect(odd+passed+" h.sh[]!hang", odd, "h.sh", "b.sh")
	wantText(t, p.paste(p.runner.Reproduce([]string{"b.sh"}, "")), "wrong")
	commandProject(t, "A=1 no-such-tool {file}", tree).expect("stray!early-exit", "b.sh")

	p = commandProject(t, `for f in {files}; do bash "$f" || exit; done`, tree)
	p.expect(odd+passed+" y.sh"+passed, odd, "y.sh")
	p.expect("stray!exit-code", odd, "b.sh")
	p.expect("b.sh[(exit status)=failed]", "b.sh")
}

func TestCommandReports(t *testing.T) {
	t.Parallel()
	tree := mapTree{
		"a.x":    `<testsuite><testcase file="./a.x" name="t"/></testsuite>`,
		"p/b.x":  `<testsuite><testcase classname="p.b.C" name="t"><failure/></testcase></testsuite>`,
		"q/b.x":  `<testsuite><testcase classname="b" name="t"/></testsuite>`,
		"anon.x": `<testsuite><testcase name="t"/></testsuite>`,
		"cut.x":  `<testsuite><testcase name="t"/>`,
		"none.x": `<testsuite tests="3"/>`,
		"zero.x": "",
		"head.x": `<testsuites><testsuite errors="1"/><testsuite><testcase name="t"/></testsuite></testsuites>`,
		"says.x": `<testsuite errors="0"><testcase name="t"><system-out><![CDATA[<testsuite errors="1">]]></system-out></testcase></testsuite>`,
		"node.x": `<testsuite name="cart"><testcase classname="test" name="t"/></testsuite>`,
	}
	for _, c := range [][3]string{
		{"cat {file} >{report}", "a.x p/b.x cut.x none.x zero.x", "a.x[t=passed] p/b.x[p.b.C > t=failed] cut.x[]!early-exit none.x[]!early-exit zero.x[]!early-exit"},
		{"cat {file} >{report}", "head.x says.x node.x", "head.x[t=passed]!failed says.x[t=passed] node.x[cart > t=passed]"},
		{"true {file} {report}", "a.x", "a.x[]!early-exit"},
		{"cat {file} >{report}; exit 2", "a.x p/b.x", "a.x[t=passed]!exit-code p/b.x[p.b.C > t=failed]"},
		{"cp {file} {report}/1.xml; mkdir {report}/s; cp p/b.x {report}/s/2.xml", "a.x", "a.x[t=passed p.b.C > t=failed]"},
		{"cat {files} >{report}", "a.x p/b.x", "a.x[t=passed] p/b.x[p.b.C > t=failed]"},
		{"cat {files} >{report}", "a.x anon.x", "stray!early-exit"},
		{"cat {files} >{report}", "a.x none.x", "stray!early-exit"},
		{"cat {files} >{report}", "p/b.x q/b.x", "stray!early-exit"},
		{"cat {files} >{report}; false", "a.x q/b.x", "stray!exit-code"},
	} {
		commandProject(t, c[0], tree).expect(c[2], strings.Fields(c[1])...)
	}
}

func TestCommandNamesBatsTestsAlikeInAnyBatch(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "bats")
	p := commandProject(t, "bats --formatter junit {files} >{report}", mapTree{"t/a/a.bats": "@test one {\ntrue\n}\n", "t/b/b.bats": "@test two {\nfalse\n}\n"})
	p.expect("t/a/a.bats[one=passed] t/b/b.bats[two=failed]", "t/a/a.bats", "t/b/b.bats")
	p.expect("t/b/b.bats[two=failed]", "t/b/b.bats")
}

func TestCommandIsNotListedWithoutItsOwnProgram(t *testing.T) {
	for _, c := range []struct {
		command, setup string
		lists          bool
	}{
		{"A=1 ./gone {file}", "", false}, {"./gone {file}", "make", true}, {"./run {file}", "", true},
		{"link/x {file}", "", true}, {"/bin/x {file}", "", true}, {"x {file}", "", true},
	} {
		adapter, err := New(shell.Suite{Runner: "command", Dir: "d", Command: c.command, Setup: c.setup, Include: []string{"**"}})
		must(t, err)
		if _, err := adapter.Listed(Output{}, []string{"d/run", "d/link"}); (err == nil) != c.lists {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestBadSuitesAreRefused(t *testing.T) {
	all := []string{"*"}
	for _, suite := range []shell.Suite{
		{Runner: "nose"},
		{Runner: "command", Command: "x {file}"},
		{Runner: "command", Command: "x ${file}", Include: all},
		{Runner: "command", Command: "x {file} {files}", Include: all},
		{Runner: "command", Command: "sh -c 'x {files}'", Include: all},
	} {
		if _, err := New(suite); err == nil || !strings.Contains(err.Error(), "hint: ") {
			t.Errorf("%+v gave %v", suite, err)
		}
	}
}

// FuzzDecode feeds every report reader, none of which may prove anything of a file that was not asked for.
func FuzzDecode(f *testing.F) {
	f.Add(stream("start a; test a t passed; end a; done"), 0)
	f.Add([]byte("module m\npackage ./a\ta\nbegin a\nrun T\nfail T/x\nsummary FAIL\noutput T\n|x\nexit 1\n{\"Action\":\"fail\",\"Package\":\"m/a\"}\nseconds 1\nstatus 1\ndone\n"), 0)
	f.Add([]byte("start\x00a\x00b\nend\x001\x000\ndone\n<testcase file='a'/><testcase classname='b.c'/>"), 1)
	f.Fuzz(func(t *testing.T, report []byte, exit int) {
		for _, suite := range []shell.Suite{{Runner: "go"}, {Runner: "pytest"}, {Runner: "command", Command: "x {files} {report}", Include: []string{"*"}}} {
			adapter, err := New(suite)
			must(t, err)
			out := Output{Exit: exit, Log: report, Reports: map[string][]byte{"events": report, "go": report, "journal": report, "1.xml": report}}
			decoded := adapter.Decode([]string{"a", "b"}, out)
			failing := decoded.Stray != nil
			for _, result := range decoded.Results {
				if failing = failing || result.Failing(); result.Path != "a" && result.Path != "b" {
					t.Errorf("a result for %q", result.Path)
				}
			}
			if exit != 0 && !failing {
				t.Errorf("%s: status %d and no failure", suite.Runner, exit)
			}
		}
	})
}
