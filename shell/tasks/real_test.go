package tasks

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"shardgate/scripts/testenv"
)

// machine has a program that notes how it was called, as marksOf does for a step, and what keeps act on this host.
const machine = `-- bin/mark --
#!/bin/sh
here=$(pwd -P)/ root=${GITHUB_WORKSPACE:-$HOME/project}/
echo "${here#"$root"}${MARK+MARK=… }mark" "$@" >>"${0%/*}/log"
-- .actrc --
-P ubuntu-latest=-self-hosted
--no-cache-server
--container-daemon-socket -
`

// TestStepsAreWhatTheRealToolsRun takes each folder of the archives in testdata as a project, whose tasks call `mark`.
// Its file RUN has the commands that run its tests. For a tool that cannot be had here, RAN has the calls instead.
// With -UNREAD after that name, a step that is no such call must stand for those that cannot be read.
// `mark maybe` is in a branch that the run may not take.
func TestStepsAreWhatTheRealToolsRun(t *testing.T) {
	for tool, projects := range testProjects(t) {
		for folder, project := range projects {
			t.Run(tool+"-"+folder, func(t *testing.T) {
				t.Parallel()
				compareWithRun(t, tool, project)
			})
		}
	}
}

// testProjects go by tool and folder.
func testProjects(t testing.TB) map[string]map[string]files {
	all := map[string]map[string]files{}
	archives, _ := filepath.Glob("testdata/*.txtar")
	for _, name := range archives {
		archive, err := txtar.ParseFile(name)
		if err != nil {
			t.Fatal(err)
		}
		projects := map[string]files{}
		for _, file := range archive.Files {
			folder, name, _ := strings.Cut(file.Name, "/")
			projects[folder] = merged(projects[folder], files{name: string(file.Data)})
		}
		all[strings.TrimSuffix(filepath.Base(name), ".txtar")] = projects
	}
	return all
}

func compareWithRun(t *testing.T, tool string, project files) {
	ran := strings.TrimSpace(project["RAN"] + project["RAN-UNREAD"])
	if commands := project["RUN"] + project["RUN-UNREAD"]; commands != "" {
		ran = realMarks(t, project, tool, commands)
	}
	read, others := marksOf(slices.Concat(Usual(project, "."), Offered(project, "."), Named(project, ".")))
	isUnread := project.Has("RUN-UNREAD") || project.Has("RAN-UNREAD")
	if isUnread != (others != nil) {
		t.Errorf("the other steps are %q, and the calls %q", others, read)
	}
	if isUnread {
		return
	}
	want := slices.Compact(slices.Sorted(strings.SplitSeq(ran, "\n")))
	read = slices.DeleteFunc(read, func(mark string) bool { return strings.Contains(mark, "mark maybe") && !slices.Contains(want, mark) })
	if got := slices.Compact(slices.Sorted(slices.Values(read))); !slices.Equal(got, want) {
		t.Errorf("read %q, but %q ran", got, want)
	}
}

func marksOf(steps []Step) (marks, others []string) {
	for _, step := range steps {
		line := strings.Join(step.Words, " ")
		if step.Purpose > AmongTests || isListed(step.Words[0], "echo tee set true") || step.Words[0] == "exit" && !step.Decides {
			continue
		} else if step.Words[0] != "mark" || strings.Contains(line+step.Dir, Unknown) || slices.Contains(step.Env, Unknown) {
			others = append(others, line)
			continue
		} else if slices.Contains(step.Env, "MARK") {
			line = "MARK=… " + line
		}
		marks = append(marks, strings.TrimPrefix(step.Dir+"/", "./")+line)
	}
	return marks, others
}

func realMarks(t *testing.T, project files, tool, commands string) string {
	testenv.Need(t, tool)
	home, _ := filepath.EvalSymlinks(t.TempDir())
	bin, root, all := filepath.Join(home, "bin"), filepath.Join(home, "project"), txtar.Parse([]byte(machine))
	for name, content := range project {
		all.Files = append(all.Files, txtar.File{Name: "project/" + name, Data: []byte(content)})
	}
	if err := errors.Join(txtar.Write(all, home), os.Chmod(filepath.Join(bin, "mark"), 0o755)); err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(commands) {

		run := exec.Command("sh", "-c", line)
		run.Dir = root
		run.Env = []string{
			"HOME=" + home, "PATH=" + bin + ":" + os.Getenv("PATH"),
			"MISE_TRUSTED_CONFIG_PATHS=" + root, "MISE_OFFLINE=1", "PDM_CHECK_UPDATE=0", "ACT_DISABLE_VERSION_CHECK=1", "VIRTUALENV_NO_PERIODIC_UPDATE=1",
		}
		if output, err := run.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", line, err, output)
		}
	}
	log, err := os.ReadFile(filepath.Join(bin, "log"))
	if err != nil {
		t.Fatal("nothing ran: ", err)
	}
	return strings.TrimSpace(string(log))
}
