package sshlink

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"shardgate/artifacts"
	"shardgate/scripts/sshtest"
)

func TestControlMasterIsReusedAndWatched(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("/tmp", "mux")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	lab := sshtest.Start(t, sshtest.Options{Hosts: 1, Client: []string{"ControlPath " + dir + "/%C"}})
	master := exec.CommandContext(t.Context(), "ssh", "-F", lab.Config, "-M", "bastion", "echo; exec cat")
	_, err = master.StdinPipe()
	must(t, err)
	ready, err := master.StdoutPipe()
	must(t, err)
	must(t, master.Start())
	t.Cleanup(func() { _ = master.Wait() })
	_, err = ready.Read(make([]byte, 1))
	must(t, err)

	n := network(t, lab)
	n.beat = quickBeat
	behind, bastion := connect(t, n, "h1"), connect(t, n, "bastion")
	time.Sleep(3 * beatsToPing * quickBeat)
	must(t, behind.Exec(t.Context(), "true", nil, nil))
	must(t, bastion.Fetch(t.Context(), lab.Config, 10, io.Discard))
	if lab.Bastion.Accepted() != 1 {
		t.Errorf("the bastion got %d connections", lab.Bastion.Accepted())
	}
	wantAllFail(t, behind, lab.Config, lab.Bastion.Freeze, artifacts.FaultLink, "h1", "bastion")
}

func TestSystemSSHLogsInWithAKeyThatGoCannotRead(t *testing.T) {
	lab := sshtest.Start(t, sshtest.Options{Hosts: 1})
	sh(t, lab, `rm id id.pub; ssh-keygen -q -t ecdsa -m PKCS8 -N sesame -f id; cp id.pub authorized_keys`)
	wantFault(t, try(t, network(t, lab), "h1"), artifacts.FaultAuth, "bastion", "system's ssh")
	answer(t, lab, "sesame")
	must(t, try(t, network(t, lab), "h1"))
	// Each network tries by itself and then by ssh. The host adds no login at the bastion.
	if lab.Bastion.Accepted() != 4 {
		t.Errorf("the bastion got %d connections", lab.Bastion.Accepted())
	}
}

func TestProxyCommand(t *testing.T) {
	t.Parallel()
	lab := sshtest.Start(t, sshtest.Options{Hosts: 3, Client: []string{
		"Host h1", "ProxyCommand ssh -F {dir}/ssh_config -W %h:%p bastion",
		"Host h2", "ProxyCommand no-such-program %h",
		"Host h3", "ProxyCommand ssh -F {dir}/ssh_config -o BatchMode=yes -o PubkeyAuthentication=no -W %h:%p bastion",
	}})
	n := network(t, lab)
	m := connect(t, n, "h1")
	wantFault(t, try(t, n, "h2"), artifacts.FaultRefused, "no-such-program")
	for range 2 {
		wantFault(t, try(t, n, "h3"), artifacts.FaultAuth, "Permission denied")
	}
	if lab.Bastion.Accepted() != 2 {
		t.Errorf("the bastion got %d connections", lab.Bastion.Accepted())
	}
	wantAllFail(t, m, lab.Config, lab.Bastion.Cut, artifacts.FaultLink, "h1")
}

// answer makes SSH_ASKPASS give a reply, and returns the file in which it notes each question.
func answer(t *testing.T, lab *sshtest.Lab, reply string) (questions string) {
	t.Helper()
	program := filepath.Join(lab.Dir, "askpass")
	write(t, program, fmt.Sprintf("#!/bin/sh\necho \"$1\" >>\"$0.log\"\necho %s\n", reply))
	write(t, program+".log", "")
	t.Setenv("SSH_ASKPASS", program)
	t.Setenv("SSH_ASKPASS_REQUIRE", "force")
	return program + ".log"
}
