package runner

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"shardgate/shell"
)

// workspaceSuites has a suite for each member with tests. The root's build comes first if its test
// script says so, or if a link between members leads to built files. All get it, so that they share a tree.
func (p jsProject) workspaceSuites(manager jsManager) (suites []shell.Suite) {
	members := p.members()
	_, builds := jsCalls(p.Scripts, "test", "", 0)
	if len(builds) == 0 && p.Scripts["build"] != "" && oneUsesAnothersBuild(members) {
		builds = []string{"build"}
	}
	build := manager.run(builds)
	for _, member := range members {
		enter := "cd " + shell.Quote(p.relative(member.dir)) + " && "
		for _, suite := range member.suites(manager) {
			suite.Name = cmp.Or(suite.Name, jsSuiteName(member.dir))
			suite.Command = enter + localTool.ReplaceAllString(cmp.Or(suite.Command, jsUsual[suite.Runner]), "${1}npx --no -- $2")
			if suite.Setup == "" {
				suite.Setup = build
			} else {
				suite.Setup = strings.TrimPrefix(build+" && "+enter+suite.Setup, " && ")
			}
			suites = append(suites, suite)
		}
	}
	return suites
}

func (p jsProject) members() (members []jsProject) {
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
