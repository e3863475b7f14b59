package runner

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"shardgate/shell/tasks"
)

var (
	// plainVariable neither turns tests on nor points them at a service.
	plainVariable = regexp.MustCompile(`^(GO(|BIN|PATH|ROOT|111MODULE|PROXY|TOOLCHAIN|WORK|CACHE|MAXPROCS|TRACEBACK|OS|ARCH|TESTSUM\w+)|CGO_ENABLED|` +
		`PYTHON\w+|COVERAGE_\w+|(PIP|UV|DOCKER)_\w+|VIRTUAL_ENV|PATH|SHELL|LANG|LC_\w+|TZ|CI|\w*COLORS?|\w*TIMEOUT\w*|VERBOSE|V)$`)
	// runnersVariable is read by a runner or a common library, or could be any.
	runnersVariable = regexp.MustCompile(`^(GOFLAGS|GOEXPERIMENT|PYTEST_\w+|DJANGO_\w+|NODE_OPTIONS|PG[A-Z]+|DATABASE_URL|` + tasks.Unknown + `)$`)
	codeExtensions  = strings.Fields(".go .py .js .cjs .mjs .jsx .ts .cts .mts .tsx .bats .bash")
)

// feedsTests tells a step that writes a file which the project's code names.
func (a taskAudit) feedsTests(step tasks.Step) bool {
	return step.SavedTo != "" && !strings.HasPrefix(step.SavedTo, "/dev/") && runnerOf(step) == "" && a.mentions(path.Base(step.SavedTo))
}

func (a taskAudit) generatesNothing(step tasks.Step) bool {
	return len(step.Words) > 1 && step.Words[0] == "go" && step.Words[1] == "generate" && !a.mentions("go:generate")
}

// oddVariables are those that could give a runner other tests: a runner or the project's code reads them.
func (a taskAudit) oddVariables(names []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool {
		if isRunners := runnersVariable.MatchString(name); isRunners || plainVariable.MatchString(name) {
			return !isRunners
		}
		return !a.mentions(name)
	})
}

func (a taskAudit) mentions(text string) bool {
	if _, isKnown := a.mentioned[text]; !isKnown {
		a.mentioned[text] = a.tree.MayMention(text, codeExtensions)
	}
	return a.mentioned[text]
}
