package gate

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"shardgate/artifacts"
	"shardgate/shell"
	"shardgate/shell/runner"
)

// maxCommits is how many commits a finding lists.
const maxCommits = 10

// explain gives each finding a command that shows it, and the commits that may have caused it.
func (c *controller) explain(ctx context.Context, findings []artifacts.Finding) {
	logs := map[string]func() []artifacts.Commit{}
	var work errgroup.Group
	work.SetLimit(8)
	for i := range findings {
		finding := &findings[i]
		suite := suiteNamed(c.Pool.Suites, finding.Suite)
		finding.Reproduce = reproduce(suite, *finding)
		if c.run.Base == "" {
			continue
		}
		folder := path.Dir(finding.File)
		if finding.File == "" || suite.Runner == "go" {
			folder = cmp.Or(finding.File, suite.Dir, ".")
		}
		paths := suspectPaths(folder, finding.File)
		key := strings.Join(paths, "\x00")
		if logs[key] == nil {
			logs[key] = sync.OnceValue(func() []artifacts.Commit {
				// They are only a lead: the verdict stands without them.
				commits, _ := c.Pool.Repo.Log(ctx, append([]string{"--max-count", strconv.Itoa(maxCommits), c.run.Base + ".." + c.run.Commit, "--"}, paths...)...)
				return commits
			})
		}
		log := logs[key]
		work.Go(func() error { finding.Commits = log(); return nil })
	}
	_ = work.Wait()
}

var testFolder = regexp.MustCompile(`(?i)(^|/)(tests?|specs?|__tests__|e2e)(/|$)`)

// suspectPaths are git's pathspecs for what may have broken a file in folder. The code that a folder
// of tests is about lies beside that folder, among prose that would crowd out the commits that matter.
func suspectPaths(folder, file string) []string {
	at := testFolder.FindStringIndex(folder)
	if at == nil {
		return []string{":(literal)" + folder}
	}
	paths := []string{":(literal)" + cmp.Or(folder[:at[0]], ".")}
	for _, prose := range []string{".md", ".rst"} {
		if path.Ext(file) != prose {
			paths = append(paths, ":(exclude)*"+prose)
		}
	}
	return paths
}

// reproduce returns a command to paste at the repository's root. It leaves the shell as it was.
func reproduce(suite shell.Suite, finding artifacts.Finding) string {
	var steps []string
	if suite.Dir != "" && suite.Dir != "." {
		steps = append(steps, "cd "+shell.Quote("./"+suite.Dir))
	}
	for _, name := range sortedKeys(suite.Env) {
		steps = append(steps, "export "+name+"="+quoteExpanding(suite.Env[name]))
	}
	prepared, files := len(steps), finding.Files()
	if finding.Reason == artifacts.ReasonSetup {
		steps = slices.DeleteFunc(append(steps, suite.Deps.Install, suite.Setup, suite.SlotSetup), func(step string) bool { return strings.TrimSpace(step) == "" })
	}
	if adapter, err := runner.New(suite); err == nil && len(files) > 0 {
		if files[len(files)-1] != finding.File {
			finding.Test = ""
		}
		steps = append(steps, adapter.Reproduce(files, finding.Test)+runner.OptionsToShow(suite, finding.Message))
	}
	for i := range steps {
		steps[i] = strings.TrimSpace(steps[i])
	}
	if len(steps) == prepared {
		return ""
	}
	command := strings.Join(steps, " && ")
	exports := slotExports(command, finding.Reason == artifacts.ReasonSetup)
	switch {
	case prepared == 0 && exports == "":
		return command
	case finding.Reason == artifacts.ReasonSetup && strings.ContainsAny(steps[len(steps)-1], "#\n"):
		// A comment or a here-document would swallow the parenthesis.
		command += "\n"
	}
	return "(" + exports + command + ")"
}

// slotExports sets the variables that a slot would, or "rm -rf $SHARDGATE_TREE/var" would mean /var.
// A setup gets them all, since its scripts may read them.
func slotExports(command string, all bool) (exports string) {
	for _, v := range []struct{ name, value string }{
		{"SHARDGATE_TREE", "$PWD"},
		{"SHARDGATE_SLOT", "${SHARDGATE_SLOT:-1}"},
		{"SHARDGATE_SLOT_DIR", "${SHARDGATE_SLOT_DIR:-$(mktemp -d)}"},
	} {
		if all || regexp.MustCompile(v.name+`\b`).MatchString(command) {
			exports += "export " + v.name + `="` + v.value + `" && `
		}
	}
	return exports
}

var variable = regexp.MustCompile(`\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})`)

// quoteExpanding quotes a value of a suite's env, in which only $NAME and ${NAME} are expanded.
func quoteExpanding(value string) string {
	var quoted strings.Builder
	for {
		match := variable.FindStringIndex(value)
		if match == nil {
			break
		}
		if match[0] > 0 {
			quoted.WriteString(shell.Quote(value[:match[0]]))
		}
		name := strings.Trim(value[match[0]:match[1]], "${}")
		quoted.WriteString(`"${` + name + `}"`)
		value = value[match[1]:]
	}
	if value != "" {
		quoted.WriteString(shell.Quote(value))
	}
	return quoted.String()
}
