package cluster_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"shardgate/scripts/kubelab"
	"shardgate/scripts/sshtest"
	"shardgate/scripts/testenv"
)

var binaryFolder string

func TestMain(m *testing.M) {
	var err error
	if binaryFolder, err = os.MkdirTemp("", "shardgate"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binaryFolder)
	defer kubelab.Stop()
	m.Run()
}

var build = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-o", binaryFolder, "shardgate/cmd/shardgate").CombinedOutput()
})

// gate is a repository of bash tests, and the real binary, which reaches a namespace of its own
// through a bastion and a host that has kubectl.
type gate struct {
	*testenv.Repo
	t                 *testing.T
	lab               *kubelab.Lab
	ssh               *sshtest.Lab
	ledger, namespace string
}

func newGate(t *testing.T, slots int, suite, more string) *gate {
	t.Parallel()
	g := &gate{t: t, lab: kubelab.Start(t), ssh: sshtest.Start(t, sshtest.Options{Hosts: 2}), Repo: testenv.NewRepo(t), ledger: t.TempDir()}
	if said, err := build(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	g.namespace = g.lab.Namespace(t)
	g.Write("shardgate.toml", fmt.Sprintf(`
[[suite]]
runner = "command"
command = "bash {file}"
include = ["t/*.sh"]
%s
[ssh]
config = %q
[[host]]
name = "cluster"
ssh = "h1"
slots = %d
[host.kube]
kubectl = %q
namespace = %q
image = %q
cpu = "20m"
cpu_limit = "2"
memory = "160Mi"
%s`, suite, g.ssh.Config, slots, g.lab.Kubectl, g.namespace, kubelab.Image, more))
	return g
}

func (g *gate) must(err error) {
	g.t.Helper()
	testenv.Must(g.t, err)
}

func (g *gate) tests(count int, script string) {
	for i := range count {
		g.Write(fmt.Sprintf("t/%03d.sh", i), script)
	}
}

func (g *gate) kubectl(args ...string) string {
	g.t.Helper()
	return g.lab.Run(g.t, "", append([]string{"kubectl", "-n", g.namespace}, args...)...)
}

// busyPods are those in which a test has made /dev/shm/busy.
func (g *gate) busyPods() []string {
	return slices.DeleteFunc(strings.Fields(g.kubectl("get", "pods", "--field-selector=status.phase=Running", "-o", "name")), func(pod string) bool {
		return exec.Command(g.lab.Kubectl, "-n", g.namespace, "exec", pod, "--", "test", "-e", "/dev/shm/busy").Run() != nil
	})
}

// busyPod waits for one.
func (g *gate) busyPod() string { return g.awaitBusyPods(1)[0] }

func (g *gate) awaitBusyPods(count int) []string {
	for deadline := time.Now().Add(4 * time.Minute); time.Now().Before(deadline); time.Sleep(time.Second / 2) {
		if busy := g.busyPods(); len(busy) >= count {
			return busy
		}
	}
	g.t.Fatalf("fewer than %d Pods got busy", count)
	return nil
}

type finding struct{ File, Reason string }

type verdict struct {
	Outcome                                    string
	Introduced, Preexisting, Flaky, Unmeasured []finding
	Counts                                     struct{ Files, Passed int }
	Shards                                     []struct{ ID, Host string }
	// said is all that the command wrote.
	said string
}

// start begins a command. wait checks that it has left no Job.
func (g *gate) start(args ...string) (cmd *exec.Cmd, wait func() verdict) {
	var stdout, stderr bytes.Buffer
	cmd = exec.CommandContext(g.t.Context(), filepath.Join(binaryFolder, "shardgate"), append(args, "--json", "--ledger", g.ledger)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = g.Root, &stdout, &stderr
	g.must(cmd.Start())
	return cmd, func() (v verdict) {
		g.t.Helper()
		_ = cmd.Wait()
		v.said = stderr.String() + stdout.String()
		if args[0] != "hosts" && json.Unmarshal(stdout.Bytes(), &v) != nil {
			g.t.Fatal("no verdict:", v.said)
		}
		if jobs := g.kubectl("get", "jobs", "-o", "name"); jobs != "" {
			g.t.Errorf("left behind: %s", jobs)
		}
		return v
	}
}

func (g *gate) run(args ...string) verdict {
	g.t.Helper()
	_, wait := g.start(args...)
	return wait()
}

func (g *gate) want(v verdict, summary string, words ...string) {
	g.t.Helper()
	got := fmt.Sprint(v.Outcome, " ", v.Counts.Passed, "/", v.Counts.Files, v.Introduced, v.Preexisting, v.Flaky, v.Unmeasured)
	if got != summary {
		g.t.Errorf("got %s, want %s\n%.6000s", got, summary, v.said)
	}
	for _, word := range words {
		if !strings.Contains(v.said, word) {
			g.t.Errorf("%q is not in:\n%.6000s", word, v.said)
		}
	}
}

// created counts the Pods that the namespace has ever had.
func (g *gate) created() int {
	return len(strings.Fields(g.kubectl("get", "events", "--field-selector=reason=SuccessfulCreate", "-o", "name")))
}
