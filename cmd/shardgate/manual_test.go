package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func TestEveryFlagIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	parts := strings.Split(string(manual), "\n## ")
	sections := map[string]string{"shardgate": parts[0]}
	for _, part := range parts[1:] {
		heading, _, _ := strings.Cut(part, "\n")
		for name := range strings.SplitSeq(heading, ", ") {
			sections[name] = part
		}
	}
	var check func(command *kong.Node, section string)
	check = func(command *kong.Node, section string) {
		if section == "" {
			t.Errorf("%s has no section", command.FullPath())
		}
		for _, flag := range command.Flags {
			if !regexp.MustCompile("--" + flag.Name + "[` ]").MatchString(section) {
				t.Errorf("the manual lacks %s --%s", command.FullPath(), flag.Name)
			}
		}
		for _, child := range command.Children {
			check(child, sections[strings.Fields(child.Path())[0]])
		}
	}
	check(newParser(new(commandLine)).Model.Node, sections["shardgate"])
}
