package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"shardgate/scripts/testenv"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"shardgate": main}) }

// scriptCommands are what transcripts can say beside testscript's own commands. Another test file
// may add to them in its init.
var scriptCommands = map[string]func(ts *testscript.TestScript, negated bool, args []string){
	"need":    needProgram,
	"commit":  commitAll,
	"exits":   exitsWith,
	"obey":    obeyHint,
	"await":   awaitOutput,
	"json":    checkJSON,
	"webhook": serveWebhook,
}

// TestScript runs each transcript in testdata/script in a folder of its own, with its own HOME.
// `go test -run Script/NAME -v` shows one.
func TestScript(t *testing.T) {
	goCache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	jest, err := filepath.Abs("../../scripts/jstools/node_modules/.bin/jest")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", Cmds: scriptCommands, RequireExplicitExec: true, RequireUniqueNames: true,
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, "home")
			env.Values[testKey{}] = env.T()
			env.Vars = append(env.Vars, "HOME="+home, "JEST="+jest, "GOCACHE="+strings.TrimSpace(string(goCache)), "GOFLAGS=-buildvcs=false", "GOTOOLCHAIN=local",
				"GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES="+filepath.Dir(env.WorkDir),
				"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com")
			return os.MkdirAll(home, 0o700)
		},
	})
}

type testKey struct{}

// need PROGRAM [ARG...] skips the transcript, or fails it in CI, unless the program is there and,
// if it is given arguments, succeeds.
func needProgram(ts *testscript.TestScript, _ bool, args []string) {
	t := ts.Value(testKey{}).(testing.TB)
	testenv.Need(t, args[0])
	if len(args) > 1 && ts.Exec(args[0], args[1:]...) != nil {
		testenv.Missing(t, strings.Join(args, " "))
	}
}

// commit MESSAGE [TAG] commits all of the current folder, which becomes a repository if it is none.
func commitAll(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("git", "init", "--quiet", "--initial-branch=main"))
	ts.Check(ts.Exec("git", "add", "--all"))
	ts.Check(ts.Exec("git", "commit", "--quiet", "--allow-empty", "--message", args[0]))
	if len(args) > 1 {
		ts.Check(ts.Exec("git", "tag", args[1]))
	}
}

// exits STATUS PROGRAM [ARG...] is exec for one exact exit status.
func exitsWith(ts *testscript.TestScript, _ bool, args []string) {
	err, status := ts.Exec(args[1], args[2:]...), 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// obey runs the git command that the last program gave as a hint.
func obeyHint(ts *testscript.TestScript, _ bool, _ []string) {
	hint := regexp.MustCompile("hint: run `(git [^`]+)`").FindStringSubmatch(ts.ReadFile("stdout") + ts.ReadFile("stderr"))
	if hint == nil {
		ts.Fatalf("no hint names a git command")
	}
	ts.Check(ts.Exec("sh", "-c", hint[1]))
}

// await PATTERN PROGRAM [ARG...] runs a program until its stdout matches.
func awaitOutput(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if _ = ts.Exec(args[1], args[2:]...); pattern.MatchString(ts.ReadFile("stdout")) {
			return
		}
	}
	ts.Fatalf("the output never matched %s", args[0])
}

// json FILE PATH=VALUE... checks that a file, or stdout, is exactly one JSON object with those
// values. A path is keys and indexes joined by dots, and a list also has "length".
func checkJSON(ts *testscript.TestScript, _ bool, args []string) {
	var object map[string]any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &object))
	for _, claim := range args[1:] {
		path, want, _ := strings.Cut(claim, "=")
		var value any = object
		for step := range strings.SplitSeq(path, ".") {
			list, isList := value.([]any)
			fields, _ := value.(map[string]any)
			switch index, err := strconv.Atoi(step); {
			case isList && step == "length":
				value = len(list)
			case isList && err == nil && index < len(list):
				value = list[index]
			default:
				value = fields[step]
			}
		}
		if got := fmt.Sprint(value); got != want {
			ts.Fatalf("%s is %s, want %s", path, got, want)
		}
	}
}

// webhook FILE serves $NEWS_URL on loopback, and writes the body of each request over the file.
func serveWebhook(ts *testscript.TestScript, _ bool, args []string) {
	file := ts.MkAbs(args[0])
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if err := os.WriteFile(file, body, 0o600); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}))
	ts.Defer(server.Close)
	ts.Setenv("NEWS_URL", server.URL)
}
