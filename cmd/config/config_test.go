package config

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"shardgate/pool"
	"shardgate/remote/kube"
	"shardgate/shell"
	"shardgate/verdict"
)

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	name = filepath.Join(dir, name)
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func load(t *testing.T, text string) *Config {
	t.Helper()
	config, err := Load(write(t, t.TempDir(), FileName, text), "")
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func same(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func fails(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "\nhint: ") {
		t.Errorf("got %v\nwant %q and a hint", err, want)
	}
}

// meaning is all that a config says, without where it says it.
func meaning(c *Config) []any {
	all := []any{c.BaseMatch, c.MaxForgiven, c.Rules, c.Known, c.SSH, c.Hosts, c.Notify}
	for _, s := range c.suites {
		all = append(all, s.Suite)
	}
	return all
}

func TestTheExample(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	example, err := os.ReadFile("../../config.example.toml")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	write(t, dir, "pod.yaml", "kind: Pod")
	config, err := Load(write(t, dir, FileName, string(example)), "")
	if err != nil {
		t.Fatal(err)
	}
	same(t, shell.Suite{
		Name: "api", Runner: "pytest", Command: "uv run pytest -m 'not gpu'", Dir: "backend", Exclude: []string{"backend/tests/manual/**"},
		Deps:  shell.Deps{Install: "uv sync", Inputs: []string{"uv.lock"}, Paths: []string{".venv"}},
		Setup: "make generate", SlotSetup: "ci/pg-up", SlotTeardown: "ci/pg-down", Timeout: 10 * time.Minute, SetupTimeout: 45 * time.Minute,
		Env: map[string]string{"PGDATABASE": "t_${SHARDGATE_SLOT}"}, Secrets: []string{"PACKAGE_TOKEN"},
	}, config.suites[0].Suite)
	same(t, pool.Rule{Match: "backend/tests/test_import.py", Alone: true, Timeout: 30 * time.Minute, Memory: 8 << 30}, config.Rules[1])
	same(t, []verdict.Known{{Suite: "api", File: "backend/tests/test_man.py", Test: "test_help", Why: "the image has no man pages",
		Until: time.Date(2027, 6, 2, 0, 0, 0, 0, time.UTC)}}, config.Known)
	same(t, "/home/me/.ssh/config", config.SSH.Config)
	hosts, _ := config.ChooseHosts(nil)
	same(t, []Host{
		{Target: "ci@big.example.com:22", Via: []string{"jump@bastion.example.com"},
			Host: pool.Host{Name: "big", Address: "jump@bastion.example.com ci@big.example.com:22", Slots: 8, Tags: []string{"gpu"}, MaxLoad: 0.85}},
		{Target: "mac-mini", Host: pool.Host{Name: "mac-mini", Address: "mac-mini", MaxLoad: 0.5, Workdir: "/Volumes/ci/shardgate", Path: []string{"/opt/homebrew/bin"}}},
		{Target: "ops-box", Host: pool.Host{Name: "cluster", Address: "ops-box", Slots: 24, MaxLoad: 0.85,
			Kube: &kube.Options{Context: "prod", Namespace: "gate", Image: "example.com/ci:1", CPU: "1", Memory: "6Gi",
				CPULimit: "2", MemoryLimit: "8Gi", Template: []byte("kind: Pod"), Kubectl: "/opt/bin/kubectl", Kubeconfig: "/etc/gate/kubeconfig"}}},
	}, hosts)
	same(t, []string{"regression", "error"}, config.Notify[0].On)
}

func TestEveryKeyIsInTheManualAndTheExample(t *testing.T) {
	manual, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	shown := map[string]bool{}
	var visit func(name string, at *node)
	visit = func(name string, at *node) {
		shown[name] = true
		for _, item := range at.items {
			visit(strings.Trim(name+"."+item.key, "."), item)
		}
	}
	visit("", open("../../config.example.toml").root)
	for table, keys := range schema {
		for _, key := range keys {
			name := strings.TrimPrefix(table+"."+key, ".")
			if !strings.Contains(string(manual), "`"+key+"`") && !strings.Contains(string(manual), header(name)) {
				t.Errorf("%s is not in the manual", name)
			}
			if !shown[name] {
				t.Errorf("%s is not in the example", name)
			}
		}
	}
}

func TestAsPeopleSaveIt(t *testing.T) {
	const clean = `[[suite]]
runner = "go"
setup = """
make a
make b
"""
timeout = "10m"
include = ["pkg/**"]
env = { PORT = "8080", lower = " x " }
[[known]]
file = "a"
until = 2027-06-01
[[host]]
name = "a"
max_load = 0.5
slots = 2
tags = ["x", "y"]
[host.kube]
image = "i"
cpu = "1"
memory = "6Gi"
`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"BOM":             "\ufeff" + clean,
		"UTF-16":          utf16,
		"CRLF":            edit("\n", "\r\n"),
		"stray spaces":    edit(`"go"`, `" go "`, `"a"`, "\"a\u00a0\"", "[[host]]", "  [[ host ]] "),
		"letter case":     edit("[[host]]", "[[Host]]", "[host.", "[Host.", "runner", "RUNNER", `"go"`, `"Go"`, "max_load", "maxLoad", `"x"`, `"X"`),
		"case of a table": edit("[host.", "[HOST."),
		"dashes":          edit("max_load", "max-load"),
		"seconds":         edit(`"10m"`, "600"),
		"words":           edit(`"10m"`, `"10 Minutes"`, "0.5", `"50%"`, "6Gi", "6 GiB"),
		"single brackets": edit("[[", "[", "]]", "]"),
		"string for list": edit(`["pkg/**"]`, `"./pkg/"`, `["x", "y"]`, `"x, y"`),
		"quotes":          edit("2027-06-01", `"2027-06-01"`, "slots = 2", `slots = "2"`, `"8080"`, "8080", `"1"`, "1"),
		"dotted keys":     edit("[host.kube]\nimage", "kube.image", "cpu", "kube.cpu", "memory", "kube.memory"),
	} {
		t.Run(name, func(t *testing.T) { same(t, meaning(load(t, clean)), meaning(load(t, text))) })
	}
}

func TestAVersionWithoutQuotesKeepsItsZeros(t *testing.T) {
	config := load(t, "[suite]\nenv = { A = 3.10, B = 3.0, C = 0.5, D = 1e3 }")
	same(t, map[string]string{"A": "3.10", "B": "3.0", "C": "0.5", "D": "1000"}, config.suites[0].Env)
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"[[host]]\nname='a'\n[[host]]\nname='b'\nslot=2\n[[host]]\nname='c'": `:5: unknown key "slot" in [[host]]` + "\nhint: did you mean \"slots\"?",
		"[[hosts]]\nname='a'":                           `did you mean "host"?`,
		"[host.big]\nssh='a'":                           `write [[host]], and name = "big"`,
		"[[suite]]\nbase_match='v*'":                    "it belongs at the top of the file",
		"runner='go'":                                   "it belongs in [[suite]]",
		"[[host]]\nname='a'\nName='b'":                  `:3: "Name" and "name" on line 2 are two spellings`,
		"[[host]]\nname='a'\nname='b'":                  ":3: Key 'host.name' has already been defined",
		"[host]\nname='a'\n[host]\nname='b'":            "double brackets",
		"[[host]]\nname='a'\n[[host]]\nssh='me@A:22'":   ":3: the host on line 2 is named A too",
		"[[host]]\nname=“a”":                            "typographic quotes",
		"[[host]]\nname\u00a0= 'a'":                     "no-break",
		"# caf\xe9":                                     "save it as UTF-8",
		"[[suite]]\ntimeout = 10m":                      ":2: ",
		"[[suite]]\ntimeout = 0":                        `:2: timeout cannot be "0"`,
		"[[suite]]\ntimeout = '1m30'":                   `:2: timeout cannot be "1m30"`,
		"[[suite]]\nrunner = 'pytets'":                  `did you mean "pytest"?`,
		"[[suite]]\nrunner = 'command'":                 ":1: ",
		"[[suite]]\ncommand = ['go', 'test']":           ":2: command must be a single value",
		"[[suite]]\ndir = 'a/../../b'":                  "stays inside the repository",
		"[[suite]]\ninclude = [\n'a',\n'b[',\n]":        `:2: include cannot be "b["`,
		"[[suite]]\nexclude = 'tests\\slow\\*'":         "not a backslash",
		"[[suite]]\nexclude = 'a/*, b/*'":               "as a list",
		"[[suite]]\ndir='a'\ndeps.paths=['../../x']":    `:3: paths cannot be "../../x"`,
		"[[suite]]\ndir='a'\ndeps.paths=['..']":         "only what the install makes",
		"[[suite]]\nenv = { 'A-B' = '1' }":              `:2: "A-B" cannot name a variable`,
		"[[suite]]\nenv = ['A=1']":                      ":2: env must be a table",
		"[[suite]]\nname='a'\n[[suite]]\nrunner='go'":   ":3: [[suite]] has no name",
		"[[rule]]\nalone=true":                          ":1: [[rule]] has no match",
		"[[rule]]\nmatch='a'\nmemory=8":                 `:3: memory cannot be "8"`,
		"[[rule]]\nmatch='a'\nmemory='1,5GB'":           `:3: memory cannot be "1,5GB"`,
		"[[known]]\nfile='a'\nuntil='01/02/2027'":       "year, month and day",
		"[[known]]\nfile='a'\ntest=''":                  ":3: [[known]] has no test",
		"[[host]]\nslots=2":                             ":1: [[host]] has no name",
		"[[host]]\nname='a'\nslots=-1":                  `:3: slots cannot be "-1"`,
		"[[host]]\nname='a'\nmax_load=85":               `:3: max_load cannot be "85"`,
		"[[host]]\nssh='-p 22 a'":                       "ssh's options belong in the ssh config",
		"[[host]]\nssh='a'\nlocal=true":                 ":3: a host with local = true",
		"[[host]]\nname='a'\n[host.kube]\ncpu=1":        ":3: [host.kube] has no image",
		"[[host]]\nname='a'\n[host.kube]\nmemory='51m'": `:4: memory cannot be "51m"`,
		"host = ['a', 'b']":                             ":1: host must be a table",
		"\n[[notify]]\nkind='slack'":                    ":2: notify slack: it has no address",
	} {
		_, err := Load(write(t, t.TempDir(), FileName, text), "")
		fails(t, err, want)
	}
}

func TestAMisplacedSecretIsNotRepeated(t *testing.T) {
	for _, text := range []string{"[[suite]]\nsecrets=['TOKEN=hunter2']", "[[notify]]\nurl = \"https://example.com/hunter2"} {
		if _, err := Load(write(t, t.TempDir(), FileName, text), ""); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}

func TestABrokenConfigStillSaysWhomToNotify(t *testing.T) {
	const target = "[[notify]]\nkind='webhook'\nurl_env='HOOK'\n"
	for _, text := range []string{"oops = \n" + target, target + "[[host]]\nname = big\n", "oops = 1\n" + target} {
		config, err := Load(write(t, t.TempDir(), FileName, text), "")
		if err == nil || len(config.Notify) != 1 || config.Notify[0].URLEnv != "HOOK" {
			t.Errorf("%q gives %v, %v", text, config.Notify, err)
		}
	}
}

func TestAPoolFileReplacesHostsAndOwnsItsPaths(t *testing.T) {
	project, elsewhere := t.TempDir(), t.TempDir()
	main := write(t, project, FileName, "[ssh]\nidentity='key'\n[[host]]\nname='old'")
	write(t, elsewhere, "pod.yaml", "kind: Pod\r\n")
	config, err := Load(main, write(t, elsewhere, "pool.toml", `
ssh.config = "ssh_config"
[[host]]
name = "far"
workdir = "~/work"
kube = { image = "i", template = "pod.yaml" }
[[host]]
local = true
workdir = "work"
`))
	if err != nil {
		t.Fatal(err)
	}
	far, near := config.Hosts[0], config.Hosts[1]
	same(t, []any{filepath.Join(elsewhere, "ssh_config"), "", "~/work", "kind: Pod\n", 4, "local", filepath.Join(elsewhere, "work"), 0},
		[]any{config.SSH.Config, config.SSH.Identity, far.Workdir, string(far.Kube.Template), far.Slots, near.Name, near.Workdir, near.Slots})
	_, err = Load(main, write(t, elsewhere, "empty.toml", ""))
	fails(t, err, "empty.toml: it has no hosts")
}

func TestChoosingHosts(t *testing.T) {
	config := load(t, "[[host]]\nname='alpha'\n[[host]]\nname='beta'\nslots=0")
	_, err := config.ChooseHosts([]string{"alfa"})
	fails(t, err, `did you mean "alpha"?`)
	_, err = config.ChooseHosts([]string{"beta"})
	fails(t, err, "switched off")
	_, err = load(t, "[[host]]\nname='a'\nslots=0").ChooseHosts(nil)
	fails(t, err, "every host is switched off")
	hosts, _ := load(t, "").ChooseHosts(nil)
	same(t, []Host{thisMachine()}, hosts)
}

type tree map[string]string

func (t tree) Files() []string { return slices.Sorted(maps.Keys(t)) }

func (t tree) Has(name string) bool { _, has := t[name]; return has }

func (tree) MayMention(string, []string) bool { return true }

func (tree) Submodules() []string { return nil }

func (t tree) Read(name string) ([]byte, error) {
	if content, ok := t[name]; ok {
		return []byte(content), nil
	}
	return nil, fs.ErrNotExist
}

var mixed = tree{"go.mod": "module m\n", "a_test.go": "package m\n", "pytest.ini": "[pytest]\n", "tests/test_a.py": ""}

func TestDetection(t *testing.T) {
	for text, want := range map[string][]string{
		"":                                    {"go=go", "pytest=pytest"},
		"[suite]\nname='all'":                 {"all-go=go", "all-pytest=pytest"},
		"[suite]\nrunner='go'":                {"go=go"},
		"[suite]\ncommand='uv run pytest -q'": {"pytest=pytest"},
		"[suite]\ncommand='sh {file}'\ninclude='*'": {"command=command"},
	} {
		suites, told, err := load(t, text).Suites(mixed, nil)
		var got []string
		for _, s := range suites {
			got = append(got, s.Name+"="+s.Runner)
		}
		if slices.Sort(got); err != nil || !slices.Equal(got, want) || strings.Contains(text, "runner") != (len(told.Detected) == 0) {
			t.Errorf("%q gives %v, %q, %v", text, got, told, err)
		}
	}
}

func TestDetectedSuitesKeepTheirNamesAndSetup(t *testing.T) {
	const member = `{"scripts": {"test": "npm run build && jest", "build": "tsc"}}`
	workspace := tree{"package.json": `{"workspaces": ["*"]}`, "a/package.json": member, "b/package.json": member}
	suites, _, err := load(t, "").Suites(workspace, nil)
	if err != nil || len(suites) != 2 || suites[0].Name != "a" || suites[1].Name != "b" || suites[1].Setup != "cd b && npm run build" {
		t.Errorf("got %+v, %v", suites, err)
	}
}

func TestProjectsInSubfoldersAreFoundOnlyWithoutASuite(t *testing.T) {
	both := tree{"go.mod": "", "web/package.json": `{"scripts": {"test": "jest"}}`, "web/a.test.js": ""}
	suites, _, err := load(t, "").Suites(both, nil)
	if err != nil || len(suites) != 2 || suites[1].Name != "web-jest" || suites[1].Dir != "web" {
		t.Errorf("got %+v, %v", suites, err)
	}
	if suites, _, err = load(t, "[suite]\nsetup='make'").Suites(both, nil); err != nil || len(suites) != 1 {
		t.Errorf("got %+v, %v", suites, err)
	}
	fails(t, load(t, "[suite]\nsetup='make'").CheckPassedOver(both, suites), ":1: web shows tests for jest")
	if err := load(t, "[suite]\nrunner='go'").CheckPassedOver(both, suites); err != nil {
		t.Error(err)
	}
}

func TestMistakesThatTheTreeShows(t *testing.T) {
	for text, want := range map[string]string{
		"[suite]\ncommand='make test'":                 ":2: several runners were detected",
		"[suite]\ndir='tets'":                          ":2: the commit has no folder tets",
		"[suite]\ndeps={install='x', inputs='go.mdo'}": ":2: deps.inputs match no file",
		"[[known]]\nfile='a'\nsuite='pytets'":          `:3: there is no suite "pytets"`,
	} {
		_, _, err := load(t, text).Suites(mixed, nil)
		fails(t, err, want)
	}
	_, _, err := load(t, "").Suites(tree{"README": ""}, nil)
	fails(t, err, "no test runner was detected")
	_, _, err = load(t, "").Suites(mixed, []string{"og"})
	fails(t, err, `there is no suite "og"`)
}

func TestAnIncludeThatSelectsNothingIsPointedOut(t *testing.T) {
	for text, want := range map[string]string{
		"runner='pytest'\ninclude=['tests/*.py', 'tets/*.py']": `:3: include "tets/*.py" matches no file`,
		"runner='pytest'\ninclude=['tests/', 'tests']":         `:3: include "tests" matches no file`,
		"runner='go'\ninclude=['.', 'tests', 'a_test.go']":     `:3: include "a_test.go" matches no file`,
	} {
		_, told, err := load(t, "[suite]\n"+text).Suites(mixed, nil)
		if err != nil || len(told.Warnings) != 1 || !strings.Contains(told.Warnings[0], want) {
			t.Errorf("%q gives %q, %v", text, told, err)
		}
	}
}

func TestOnlyTheChosenSuitesNeedTheirSecrets(t *testing.T) {
	t.Setenv("ONE", "1\r")
	t.Setenv("TWO", "")
	config := load(t, "[[suite]]\nname='a'\nrunner='go'\nsecrets='ONE'\n[[suite]]\nname='b'\nrunner='go'\ndir='tests'\nsecrets='TWO'\ndeps={install='x', inputs='../go.mod'}")
	suites, _, _ := config.Suites(mixed, []string{"a"})
	secrets, _ := config.Secrets(suites)
	same(t, map[string]string{"ONE": "1"}, secrets)
	suites, _, _ = config.Suites(mixed, nil)
	_, err := config.Secrets(suites)
	fails(t, err, ":9: the secret TWO is empty or not set")
}

func FuzzAnyTextIsReadOrRefused(f *testing.F) {
	example, _ := os.ReadFile("../../config.example.toml")
	f.Add(string(example))
	f.Add("host=[[1],{kube=[]}]\n[[host.a]]\n[suite.env.b]")
	f.Fuzz(func(t *testing.T, text string) {
		name := write(t, t.TempDir(), FileName, text)
		if _, err := Load(name, ""); err != nil && !strings.HasPrefix(err.Error(), name) {
			t.Errorf("%v names no file", err)
		}
	})
}
