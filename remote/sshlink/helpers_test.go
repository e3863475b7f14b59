package sshlink

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"shardgate/artifacts"
	"shardgate/remote"
	"shardgate/scripts/sshtest"
)

// network has no terminal, whatever the tests run on.
func network(t *testing.T, lab *sshtest.Lab) *Network {
	t.Helper()
	n := New(Options{Config: lab.Config})
	n.terminal.device = filepath.Join(lab.Dir, "no terminal")
	t.Cleanup(func() { must(t, n.Close()) })
	return n
}

func connect(t *testing.T, n *Network, target string, via ...string) remote.Machine {
	t.Helper()
	m, err := n.Route(target, via).Connect(t.Context())
	must(t, err)
	return m
}

// oneHost connects to a host with no bastion.
func oneHost(t *testing.T, options sshtest.Options) (*sshtest.Lab, remote.Machine) {
	t.Helper()
	options.Hosts, options.Direct = 1, true
	lab := sshtest.Start(t, options)
	return lab, connect(t, network(t, lab), "h1")
}

// try connects and runs a script, and returns the first error.
func try(t *testing.T, n *Network, target string, via ...string) error {
	m, err := n.Route(target, via).Connect(t.Context())
	if err != nil {
		return err
	}
	defer m.Close()
	var out bytes.Buffer
	if err := m.Exec(t.Context(), "echo $((6 * 7))", nil, &out); err != nil {
		return err
	}
	if out.String() != "42\n" {
		return errors.New("the script printed " + out.String())
	}
	return nil
}

// wantFault checks an error's kind and words. With no kind, it wants no error.
func wantFault(t *testing.T, err error, kind artifacts.FaultKind, words ...string) {
	t.Helper()
	if kind == "" {
		must(t, err)
		return
	}
	fault, ok := errors.AsType[*artifacts.Fault](err)
	if !ok || fault.Kind != kind || fault.Remedy == "" {
		t.Fatalf("want a %s fault with a remedy, got %#v", kind, err)
	}
	for _, word := range words {
		if !strings.Contains(fault.Error(), word) {
			t.Errorf("no %q in: %v", word, fault)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(text), 0o700))
}

// sh runs a script in the lab's folder.
func sh(t *testing.T, lab *sshtest.Lab, script string) {
	t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = lab.Dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}
