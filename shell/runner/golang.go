package runner

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"shardgate/artifacts"
	"shardgate/shell"
)

type golang struct{ base }

// goTest finds "go test" in a command as assets/go.sh does.
var goTest = regexp.MustCompile(`(?s)^((?:.*[\s;&|(])?[^\s;&|(]*go[0-9.]*\s+test)(\s.*)?$`)

func newGo(suite shell.Suite) (Runner, error) {
	adapter := golang{base{suite: suite, usual: "go test"}}
	if !goTest.MatchString(adapter.Command()) {
		return nil, fmt.Errorf("the command %q does not run `go test`\nhint: write it as in \"go test -race -tags db\", or use runner = \"command\"", suite.Command)
	}
	return adapter, nil
}

func (g golang) Traits() Traits {
	// What else a command does, as in "go generate && go test", was not written to run twice at once.
	onlyTests := !strings.ContainsAny(g.Command(), ";&|>\n")
	return Traits{
		StartSeconds: 0.15, Yields: true, Splits: true, ListsOnHost: true, SharesTree: onlyTests,
		Program: "go", Tools: []string{"awk", "fold", "tr"},
	}
}

// Listed includes packages with no tests, since `go test` fails if they do not build.
func (g golang) Listed(out Output, _ []string) ([]string, error) {
	return g.listedOnHost(out, func(out Output) ([]string, error) {
		entries, err := listReport(out)
		var folders []string
		for _, entry := range entries {
			entry = strings.TrimPrefix(entry, "\n")
			if problem, found := strings.CutPrefix(entry, "!"); found {
				return nil, errors.New(logEnd([]byte(problem)))
			} else if entry != "" {
				folders = append(folders, entry)
			}
		}
		return folders, err
	})
}

func (g golang) Decode(files []string, out Output) Decoded {
	journal := readGoJournal(out, len(files) == 1)
	if journal.unread {
		return Decoded{Lacks: &artifacts.Fault{
			Kind: artifacts.FaultMissingTool, Message: "cannot filter the output of Go's tests: " + logEnd(out.Log),
			Remedy: "see that " + strings.Join(g.Traits().Tools, ", ") + " work on the host's PATH",
		}}
	}
	if out.Exit == 0 && journal.failed {
		out.Exit = 1
	}
	for _, e := range journal.events {
		if e.Reason != artifacts.ReasonLoadError {
			continue
		}
		if line := goCannotDownload.FindString(e.Message); line != "" {
			return Decoded{Lacks: &artifacts.Fault{
				Kind: artifacts.FaultMissingTool, Message: "go cannot download a module: " + line,
				Remedy: "let the host reach a module proxy, or set GOPROXY or GOMODCACHE in the suite's `env`",
			}}
		}
	}
	return g.decode(files, journal.events, out)
}

// goCannotDownload finds a download that failed by the host's network or settings. A module that does not
// exist, or that go.mod does not name, is the commit's fault.
var goCannotDownload = regexp.MustCompile(`(?m)^(go: |\S+\.go:\d+:\d+: |\t)((verifying |verifying module: |verifying go\.mod: )?(\S+@v\S+: )?)*` +
	`(module lookup disabled by GOPROXY=off|(Get|read) "https?://.*|reading https?://\S+: (401|407|408|429|5\d\d) .*)$`)

// goPatterns are the arguments that name packages by their place, and the flags whose values look like them.
var goPatterns = regexp.MustCompile(`\s+(?:(--?(?:coverpkg|coverprofile|exec|modfile|overlay|run|skip)\s+\S+)|\.\.?(?:/\S*|\B)|[\w./-]+/\.\.\.|\$\(go list[^)]*\))`)

// Reproduce enters each package's folder, since it may lie in a module of its own.
func (g golang) Reproduce(files []string, test string) string {
	parts := goTest.FindStringSubmatch(g.Command())
	flags := goPatterns.ReplaceAllStringFunc(parts[2], func(match string) string {
		if strings.HasPrefix(strings.TrimSpace(match), "-") {
			return match
		}
		return ""
	})
	var commands []string
	for i, folder := range g.arguments(files) {
		command := parts[1] + " -C " + shell.Quote(folder) + " -count=1"
		if folder == "." {
			command = parts[1] + " -count=1"
		}
		own, binaryArguments, hasArguments := strings.Cut(flags, " -args")
		command += own
		if test != "" && i == len(files)-1 {
			steps := strings.Split(withoutOccurrence(test), "/")
			for i, step := range steps {
				steps[i] = "^" + regexp.QuoteMeta(step) + "$"
			}
			command += " -run " + shell.Quote(strings.Join(steps, "/"))
		}
		if hasArguments {
			command += " -args" + binaryArguments
		}
		commands = append(commands, command)
	}
	return strings.Join(commands, "; ")
}
