// Package kubelab gives a test binary one real Kubernetes cluster, started by the script beside it.
// The cluster ends with the binary, however that ends.
package kubelab

import (
	"bufio"
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"shardgate/scripts/testenv"
)

//go:embed kubelab
var script string

// Images that the node has. They differ only in their digest and in $IMAGE_TAG.
const (
	Image     = "localhost/runner:lab"
	NextImage = "localhost/runner:next"
)

// Lab is a running cluster.
type Lab struct {
	// Kubectl is the path of a program that runs kubectl as the cluster's administrator.
	Kubectl    string
	folder     string
	hold       *exec.Cmd
	release    io.Closer
	namespaces atomic.Int32
}

var (
	shared    *Lab
	startOnce = sync.OnceValue(start)
	lacking   = sync.OnceValue(func() string {
		if said, err := command("check").CombinedOutput(); err != nil {
			return fmt.Sprintf("a Kubernetes lab (%s)", bytes.TrimSpace(said))
		}
		return ""
	})
)

func command(args ...string) *exec.Cmd {
	return exec.Command("bash", append([]string{"-c", script, "scripts/kubelab/kubelab"}, args...)...)
}

// Start returns the binary's cluster, and starts it if this is the first call.
func Start(t testing.TB) *Lab {
	t.Helper()
	if testing.Short() {
		t.Skip("a cluster takes too long to start for -short")
	}
	if what := lacking(); what != "" {
		testenv.Missing(t, what)
	}
	if err := startOnce(); err != nil {
		t.Fatal(err)
	}
	return shared
}

func start() error {
	// Not under TMPDIR, which may be too long for the path of containerd's socket.
	folder, err := os.MkdirTemp("/tmp", "kubelab")
	if err != nil {
		return err
	}
	lab := &Lab{Kubectl: filepath.Join(folder, "kubectl"), folder: folder}
	if err := os.WriteFile(lab.script(), []byte(script), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(lab.Kubectl, fmt.Appendf(nil, "#!/bin/sh\nexec %s exec %s kubectl \"$@\"\n", lab.script(), lab.Dir()), 0o700); err != nil {
		return err
	}
	var complaint bytes.Buffer
	lab.hold = command("hold", lab.Dir())
	// A session of its own lets it clean up after a Ctrl-C.
	lab.hold.Stderr, lab.hold.SysProcAttr = &complaint, &syscall.SysProcAttr{Setsid: true}
	if lab.release, err = lab.hold.StdinPipe(); err != nil {
		return err
	}
	said, err := lab.hold.StdoutPipe()
	if err != nil {
		return err
	}
	if err := lab.hold.Start(); err != nil {
		return err
	}
	if _, err := bufio.NewReader(said).ReadString('\n'); err != nil {
		return fmt.Errorf("the cluster did not start: %w: %s", lab.hold.Wait(), &complaint)
	}
	shared = lab
	return nil
}

// Stop takes the cluster down and removes its files, if one was started. TestMain calls it.
func Stop() {
	if shared == nil {
		return
	}
	if err := errors.Join(shared.release.Close(), shared.hold.Wait(), os.RemoveAll(shared.folder)); err != nil {
		fmt.Fprintln(os.Stderr, "kubelab:", err)
	}
}

func (l *Lab) script() string { return filepath.Join(l.folder, "kubelab") }

// Dir is the cluster's folder, which has its kubeconfig and logs.
func (l *Lab) Dir() string { return filepath.Join(l.folder, "cluster") }

// Run runs a command on the node, such as kubectl or ctr, and returns its output.
func (l *Lab) Run(t testing.TB, input string, words ...string) string {
	t.Helper()
	var complaint bytes.Buffer
	cmd := command(append([]string{"exec", l.Dir()}, words...)...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaint
	said, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v: %s", words, err, &complaint)
	}
	return strings.TrimSpace(string(said))
}

// Namespace makes a namespace that enforces PodSecurity's restricted level.
func (l *Lab) Namespace(t testing.TB) string {
	t.Helper()
	name := fmt.Sprintf("gate-%d", l.namespaces.Add(1))
	l.Run(t, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "`+name+
		`", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`, "kubectl", "create", "-f", "-")
	// An older kubectl cannot wait for something to be created.
	l.Run(t, "", "timeout", "2m", "bash", "-c", "until kubectl -n "+name+" get serviceaccount/default; do sleep 0.2; done")
	return name
}

// User returns the kubeconfig of a user who has one Role, in one namespace, and no other right.
// The role's YAML names it shardgate.
func (l *Lab) User(t testing.TB, namespace, role string) string {
	t.Helper()
	l.Run(t, role, "kubectl", "-n", namespace, "create", "-f", "-")
	l.Run(t, "", "kubectl", "-n", namespace, "create", "rolebinding", "shardgate", "--role=shardgate", "--user=tester")
	admin, err := os.ReadFile(filepath.Join(l.Dir(), "kubeconfig"))
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(l.folder, namespace+".kubeconfig")
	if err := os.WriteFile(path, bytes.Replace(admin, []byte("user: {"), []byte("user: {as: tester, "), 1), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
