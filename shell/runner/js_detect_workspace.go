package runner

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"shardgate/shell"
)

// workspaceSuites has a suite for each member with tests. The root's build comes first if its test
// script says so, or if a link between members leads to built files. All get it, so that they share a tree.
func (p jsProject) workspaceSuites(manager jsManager) (suites []shell.Suite) {
	members := p.members()
	calls, builds := p.steps()
	if len(builds) == 0 && p.Scripts["build"] != "" && oneUsesAnothersBuild(members) {
		builds = []string{"build"}
	}
	build := manager.run(builds)
	for _, member := range members {
		member.entry = member.entryOf(p, calls)
		home := p.relative(member.dir)
		for _, suite := range member.suites(manager) {
			if member.surelyEmpty(suite) {
				continue
			}
			suite.Name = cmp.Or(suite.Name, jsSuiteName(member.dir))
			folder, command := splitCd(cmp.Or(suite.Command, jsUsual[suite.Runner]))
			suite.Command = inFolder(path.Join(home, folder), command)
			if suite.Setup != "" {
				suite.Setup = inFolder(home, suite.Setup)
			}
			suite.Setup = inTurn(build, suite.Setup)
			suites = append(suites, suite)
		}
	}
	return suites
}

// entryOf is what a root's calls run in this member, if that starts tests.
func (p jsProject) entryOf(root jsProject, calls []jsCall) string {
	entry := p.askedBy(root, calls...)
	if found, _ := inlineCalls(p.Scripts, entry); !slices.ContainsFunc(found, jsCall.startsTests) {
		return ""
	}
	return entry
}

// askedBy is the script that another package's calls amount to in this one.
func (p jsProject) askedBy(caller jsProject, calls ...jsCall) string {
	var steps []string
	for _, call := range calls {
		home, variables := path.Join(caller.dir, call.folder), call.command
		switch {
		case call.role == membersStep && isBelow(p.dir, home):
		case call.role == packageStep && p.dir == home && home != caller.dir:
			variables = strings.TrimSuffix(variables, strings.Join(call.words, " "))
		default:
			continue
		}
		ownOptions, _, _ := strings.Cut(strings.Join(call.words[1:], " "), " -- ")
		graph := newTaskGraph(caller, call)
		for _, name := range strings.FieldsFunc(ownOptions, func(r rune) bool { return strings.ContainsRune(` ,='"`, r) }) {
			graph.add(task{p, name})
		}
		for _, task := range graph.order {
			if step := task.stepIn(p, call.exports, variables); !slices.Contains(steps, step) {
				steps = append(steps, step)
			}
		}
	}
	return inTurn(steps...)
}

func isBelow(inner, outer string) bool {
	return inner != outer && (outer == "." || strings.HasPrefix(inner, outer+"/"))
}

// alsoTestsMembers tells a root whose test script calls its members' beside a runner of its own.
func (p jsProject) alsoTestsMembers() bool {
	calls, _ := p.steps()
	return slices.ContainsFunc(calls, func(call jsCall) bool { return call.role == membersStep && slices.Contains(call.words, "test") }) ||
		slices.ContainsFunc(p.members(), func(member jsProject) bool { return member.entryOf(p, calls) != "" }) ||
		slices.ContainsFunc(p.entered(), func(folder string) bool { return isMember(p.memberPatterns(), p.relative(folder)) })
}

// leavesTestsToMembers tells a root whose own runner is only a guess, while members name theirs.
func (p jsProject) leavesTestsToMembers() bool {
	configured := p.Jest != nil || slices.ContainsFunc([]string{"jest.config", "vitest.config", "vitest.workspace"}, p.hasConfig)
	return !configured && !p.startsRunner() && slices.ContainsFunc(p.members(), jsProject.startsRunner)
}

var (
	testLike = regexp.MustCompile(`(?i)test|spec|jest|vite`)
	// plainTestPattern is a folder or a glob inside the package that only test-like paths can match.
	plainTestPattern = regexp.MustCompile(`^["']?(\./)?(\w[\w/*]*|\*[\w/*.]*)?(test|spec)[\w/*]*(\.[\w*]+)*["']?$`)
)

// surelyEmpty tells a member whose test script has nothing to run yet; as a suite it would block every
// verdict. Any config, option or path that could lead to tests keeps it.
func (p jsProject) surelyEmpty(suite shell.Suite) bool {
	for _, word := range strings.Fields(strings.TrimPrefix(suite.Command, jsUsual[suite.Runner])) {
		if !plainTestPattern.MatchString(word) {
			return false
		}
	}
	return p.Jest == nil && suite.Setup == "" && !slices.ContainsFunc(p.files, func(file string) bool {
		return strings.HasPrefix(file, p.dir+"/") && testLike.MatchString(p.relative(file))
	})
}

func (p jsProject) readMembers() (members []jsProject) {
	patterns := p.memberPatterns()
	for _, file := range p.files {
		folder := path.Dir(file)
		if path.Base(file) != "package.json" || folder == p.dir || !isMember(patterns, p.relative(folder)) {
			continue
		}
		if member, found := readJSProject(p.tree, p.files, folder); found {
			members = append(members, member)
		}
	}
	return members
}

func oneUsesAnothersBuild(members []jsProject) bool {
	return slices.ContainsFunc(members, func(built jsProject) bool {
		return built.Scripts["build"] != "" && slices.ContainsFunc(members, func(user jsProject) bool { return user.needs(built.Name) })
	})
}
