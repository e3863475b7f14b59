package runner

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"shardgate/artifacts"
	"shardgate/shell"
)

// stream writes events from "kind file name status" steps.
func stream(steps string) []byte {
	var lines []byte
	for step := range strings.SplitSeq(steps, ";") {
		fields := map[string]any{}
		for i, word := range strings.Fields(step) {
			if key, value, named := strings.Cut(word, ":"); named {
				fields[key] = json.RawMessage(value)
			} else {
				fields[[]string{"event", "file", "name", "status"}[i]] = word
			}
		}
		line, _ := json.Marshal(fields)
		lines = append(append(lines, line...), '\n')
	}
	return lines
}

func TestDecode(t *testing.T) {
	const a, b = "start a; test a t passed; end a;", "start b; test b t passed; end b;"
	for name, c := range map[string]struct {
		steps, want string
		out         Output
		alone       bool
	}{
		"in the order run":    {steps: "load a; loaded a;" + b + a + "done", want: "d/b[t=passed] d/a[t=passed]"},
		"failure, exit 0":     {steps: "start a; test a t failed; end a; done", want: "d/a[t=failed]"},
		"failure explains 1":  {steps: "start a; test a t failed; end a;" + b + "done", out: Output{Exit: 1}, want: "d/a[t=failed] d/b[t=passed]"},
		"but not 3":           {steps: "start a; test a t failed; end a;" + b + "done", out: Output{Exit: 3}, want: "d/a[t=failed] stray!exit-code"},
		"clean, exit 1":       {steps: a + b + "done", out: Output{Exit: 1}, want: "stray!exit-code"},
		"clean alone, exit 1": {steps: a + "done", out: Output{Exit: 1}, alone: true, want: "d/a[t=passed]!exit-code"},
		"no end marker":       {steps: a + b, want: "stray!early-exit"},
		"crash":               {steps: a + "start b", out: Output{Exit: 139}, want: "d/a[t=passed] d/b[]!crash"},
		"hang while loading":  {steps: "load a; loaded a; load b", out: Output{Exit: 143, TimedOut: true}, want: "d/b[]!hang"},
		"hang at exit":        {steps: a + b + "done", out: Output{TimedOut: true}, want: "stray!hang"},
		"two suspects":        {steps: "start a; start b", out: Output{Exit: 139}, want: "stray!crash"},
		"stopped":             {steps: a + "start b", out: Output{Exit: 143, Stopped: true}, want: "d/a[t=passed]"},
		"yielded at once":     {steps: "done yielded:true", want: ""},
		"ran nothing":         {steps: "done", want: "stray!early-exit"},
		"never started":       {out: Output{Exit: 127}, alone: true, want: "stray!early-exit"},
		"short of the plan":   {steps: "plan a tests:2;" + a + "done", want: "d/a[t=passed]!early-exit"},
		"a test left running": {steps: "start a; run a t; end a; done", want: "d/a[]!early-exit"},
		"a turn is missing":   {steps: "plan a runs:2;" + a + "start b", out: Output{Exit: 139}, want: "d/b[]!crash"},
		"one name twice":      {steps: "start a; test a t passed; test a t failed; end a; done", want: "d/a[t=passed t #2=failed]"},
		"one id thrice":       {steps: `start a; test a t passed id:"1"; test a t failed id:"1"; test a t passed id:"1"; end a; done`, want: "d/a[t=failed]"},
		"no status":           {steps: "start a; test a t; end a; done", want: "d/a[t=failed]"},
		"damaged line":        {steps: a + "start b; test b t pending; end b; done", want: "stray!failed"},
		"stray and culprit":   {steps: a + "fault; start b", out: Output{Exit: 139}, want: "d/b[]!crash stray!failed"},
		"a file not asked":    {steps: a + "start c; test c t failed; end c; done", out: Output{Exit: 1}, want: "stray!exit-code"},
	} {
		files := []string{"d/a", "d/b"}
		if c.alone {
			files = files[:1]
		}
		c.out.Reports = map[string][]byte{"events": stream(c.steps)}
		if got := summary(base{suite: shell.Suite{Dir: "d"}}.decode(files, readEvents(c.out), c.out)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestFailuresAreCleanedAndMarked(t *testing.T) {
	file := newTally("a")
	for _, message := range []string{"\x1b[31mbind: address already in use", "WARNING: DATA RACE"} {
		file.add(event{Kind: eventTest, Name: "x\ny", Status: artifacts.Failed, Message: message})
	}
	want := []artifacts.Test{
		{Name: `x\ny`, Status: artifacts.Failed, Message: "bind: address already in use", Contended: true},
		{Name: `x\ny #2`, Status: artifacts.Failed, Message: "WARNING: DATA RACE", Race: true},
	}
	if !slices.Equal(file.result.Tests, want) {
		t.Errorf("got %+v", file.result.Tests)
	}
}

func TestListings(t *testing.T) {
	adapter := base{suite: shell.Suite{Dir: "d", Exclude: []string{"**/slow*"}}}
	list := func(paths string) ([]string, error) {
		return adapter.listed(Output{Reports: map[string][]byte{"cwd": []byte("/r/d\n"), "list": []byte(paths)}}, nil, listReport)
	}
	if got, err := list("b\x00/r/d/a\x00./b\x00slow\x00../up\x00"); err != nil || !slices.Equal(got, []string{"d/a", "d/b", "up"}) {
		t.Errorf("got %q, %v", got, err)
	}
	for _, bad := range []string{"../../x\x00", "/etc/x\x00", "a\nb\x00"} {
		if got, err := list(bad); err == nil {
			t.Errorf("%q gave %q", bad, got)
		}
	}
	if _, err := adapter.listed(Output{Exit: 4, Log: []byte("no such option")}, nil, listReport); err == nil || !strings.Contains(err.Error(), "no such option") {
		t.Errorf("got %v", err)
	}
}

func TestANameDoesNotHoldItsSlotsPath(t *testing.T) {
	const root = "/home/ci/.cache/shardgate/h-1/projects/app-12ab/trees/0123abcd/2.tree/slot12"
	for name, want := range map[string]string{
		"test_p[@/a.txt]":        "test_p[./a.txt]",
		"test_p[@/a.txt-@/b]":    "test_p[./a.txt-./b]",
		"TestP/sub/@/a.txt":      "TestP/sub/./a.txt",
		"loads > '@'":            "loads > '.'",
		"reads /etc/a.tree/main": "reads /etc/a.tree/main",
	} {
		file := newTally("a")
		file.add(event{Kind: eventTest, Name: strings.ReplaceAll(name, "@", root), Status: artifacts.Passed})
		if got := file.result.Tests[0].Name; got != want {
			t.Errorf("%s became %s, want %s", name, got, want)
		}
	}
}
