// Package sshtest starts real OpenSSH servers on loopback for tests: a bastion, and hosts behind it.
// It needs no root. Every server logs in the user who runs the tests, with a HOME of its own and the
// tests' PATH. A login still starts in that user's real home folder, so scripts must use $HOME.
package sshtest

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"shardgate/scripts/testenv"
)

// Options says what to start. Lines given here come first in their file, so they override the lab's own.
// In each, {dir} stands for the lab's folder.
type Options struct {
	// Hosts is how many, named h1, h2 and so on.
	Hosts int
	// Direct leaves out the bastion.
	Direct bool
	// HostSSHD and BastionSSHD are lines for sshd_config, and Client lines for ssh_config.
	HostSSHD, BastionSSHD, Client []string
	// Env is NAME=value for the hosts' sessions.
	Env []string
	// Prepare is called once the keys exist, before the servers start.
	Prepare func(*Lab)
}

// Lab is running servers, which stop with the test.
type Lab struct {
	Dir string
	// Config is an ssh_config with an alias for each server, and Identity and KnownHosts the files that it names.
	Config, Identity, KnownHosts string
	// AuthorizedKeys and HostKey are shared by all servers. Each key has its .pub beside it.
	AuthorizedKeys, HostKey string
	User                    string
	// Bastion has the alias "bastion". Its Link is the one between the controller and everything else.
	Bastion *Server
	Hosts   []*Server
}

// Server is one sshd, and the link that leads to it.
type Server struct {
	*Link
	Name, Home string
	// Log is the file that sshd writes.
	Log string
}

// Start starts a lab, or skips the test on a machine without OpenSSH.
func Start(t testing.TB, options Options) *Lab {
	t.Helper()
	testenv.Need(t, "ssh")
	me, err := user.Current()
	must(t, err)
	dir := t.TempDir()
	lab := &Lab{
		Dir: dir, User: me.Username, Config: filepath.Join(dir, "ssh_config"), Identity: filepath.Join(dir, "id"),
		KnownHosts: filepath.Join(dir, "known_hosts"), AuthorizedKeys: filepath.Join(dir, "authorized_keys"), HostKey: filepath.Join(dir, "host_key"),
	}
	must(t, os.WriteFile(lab.AuthorizedKeys, writeKey(t, lab.Identity), 0o600))
	hostKey := writeKey(t, lab.HostKey)
	if options.Prepare != nil {
		options.Prepare(lab)
	}

	var knownHosts []byte
	config := lab.lines(options.Client)
	add := func(name string, sshd, env []string) *Server {
		server := lab.serve(t, name, sshd, env)
		knownHosts = fmt.Appendf(knownHosts, "[127.0.0.1]:%d %s", server.Port, hostKey)
		config += fmt.Sprintf("Host %s\n  HostName 127.0.0.1\n  Port %d\n", name, server.Port)
		if lab.Bastion != nil {
			config += "  ProxyJump bastion\n"
		}
		return server
	}
	if !options.Direct {
		lab.Bastion = add("bastion", options.BastionSSHD, nil)
	}
	for i := range options.Hosts {
		lab.Hosts = append(lab.Hosts, add(fmt.Sprint("h", i+1), options.HostSSHD, options.Env))
	}
	config += fmt.Sprintf("Host *\n  IdentityFile %q\n  IdentityAgent none\n  UserKnownHostsFile %q\n  GlobalKnownHostsFile /dev/null\n", lab.Identity, lab.KnownHosts)
	must(t, os.WriteFile(lab.Config, []byte(config), 0o600))
	must(t, os.WriteFile(lab.KnownHosts, knownHosts, 0o600))
	return lab
}

func (lab *Lab) lines(lines []string) string {
	return strings.ReplaceAll(strings.Join(lines, "\n"), "{dir}", lab.Dir) + "\n"
}

func (lab *Lab) serve(t testing.TB, name string, extra, env []string) *Server {
	t.Helper()
	root := filepath.Join(lab.Dir, name)
	server := &Server{Name: name, Home: filepath.Join(root, "home"), Log: filepath.Join(root, "sshd.log")}
	must(t, os.MkdirAll(server.Home, 0o700))
	setEnv := "SetEnv"
	for _, variable := range slices.Concat(env, []string{"HOME=" + server.Home, "PATH=" + os.Getenv("PATH")}) {
		setEnv += fmt.Sprintf(" %q", variable)
	}
	lines := slices.Concat(extra, []string{
		fmt.Sprintf("HostKey %q", lab.HostKey), fmt.Sprintf("AuthorizedKeysFile %q", lab.AuthorizedKeys), setEnv,
		"PidFile none", "UsePAM no", "StrictModes no", "PermitUserRC no", "PasswordAuthentication no", "KbdInteractiveAuthentication no",
	})
	// sshd refuses a second Subsystem line. An extra one for another name thus switches SFTP off.
	if !strings.Contains(lab.lines(extra), "Subsystem") {
		lines = append(lines, "Subsystem sftp internal-sftp")
	}
	config := filepath.Join(root, "sshd_config")
	must(t, os.WriteFile(config, []byte(lab.lines(lines)), 0o600))
	// Another process may take the port between our look and sshd's.
	for range 5 {
		if address, ok := startSSHD(t, config, server.Log); ok {
			server.Link = NewLink(t, address)
			return server
		}
	}
	log, _ := os.ReadFile(server.Log)
	t.Fatalf("sshd did not start:\n%s", log)
	return nil
}

func startSSHD(t testing.TB, config, logPath string) (address string, ok bool) {
	t.Helper()
	program, err := exec.LookPath("sshd")
	if err != nil {
		program = testenv.Need(t, "/usr/sbin/sshd")
	}
	if os.Getuid() == 0 && runtime.GOOS == "linux" {
		// Root's sshd wants this empty folder, which a container has not made yet.
		must(t, os.MkdirAll("/run/sshd", 0o755))
	}
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address = probe.Addr().String()
	must(t, probe.Close())
	log, err := os.Create(logPath)
	must(t, err)
	defer log.Close()
	args := []string{"-D", "-e", "-f", config, "-o", "ListenAddress=" + address}
	// An sshd that knows this option would lock the tests out for the refusals that they provoke.
	if lenient := append(args, "-o", "PerSourcePenalties=no"); exec.Command(program, append(lenient, "-t")...).Run() == nil {
		args = lenient
	}
	cmd := exec.Command(program, args...)
	cmd.Stderr = log
	must(t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // It is killed, or says in its log why it ended.
		close(exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-exited
	})
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		if text, _ := os.ReadFile(logPath); bytes.Contains(text, []byte("Server listening")) {
			return address, true
		}
		select {
		case <-exited:
			return "", false
		case <-time.After(5 * time.Millisecond):
		}
	}
	return "", false
}

// writeKey makes a key pair, and returns the public half's line.
func writeKey(t testing.TB, path string) []byte {
	t.Helper()
	_, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	must(t, err)
	public, err := ssh.NewPublicKey(private.Public())
	must(t, err)
	line := ssh.MarshalAuthorizedKey(public)
	must(t, os.WriteFile(path, pem.EncodeToMemory(block), 0o600))
	must(t, os.WriteFile(path+".pub", line, 0o600))
	return line
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
