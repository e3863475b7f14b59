package sshlink

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"

	"shardgate/artifacts"
	"shardgate/scripts/sshtest"
)

func TestRefusedLoginIsNeverRetried(t *testing.T) {
	t.Parallel()
	lab := sshtest.Start(t, sshtest.Options{Hosts: 1, HostSSHD: []string{"AuthorizedKeysFile none"}})
	n := network(t, lab)
	for range 3 {
		wantFault(t, try(t, n, "h1"), artifacts.FaultAuth, "h1", "via bastion", lab.Identity)
	}
	if lab.Hosts[0].Accepted() != 1 {
		t.Errorf("%d logins", lab.Hosts[0].Accepted())
	}
}

func TestPassphraseIsAskedOnceForAPool(t *testing.T) {
	lab := sshtest.Start(t, sshtest.Options{Hosts: 3, Direct: true})
	for _, keygen := range []string{"-t ed25519 -f id; cp id.pub authorized_keys", "-t rsa -b 2048 -m PEM -f id; mv id.pub authorized_keys"} {
		t.Run(keygen[:6], func(t *testing.T) {
			sh(t, lab, "rm -f id id.pub; ssh-keygen -q -a 1 -N sesame "+keygen)
			wantFault(t, try(t, network(t, lab), "h1"), artifacts.FaultAuth, "passphrase", "no terminal")
			for reply, want := range map[string]struct {
				kind      artifacts.FaultKind
				questions int
			}{"sesame": {"", 1}, "wrong": {artifacts.FaultAuth, passphraseTries}} {
				questions := answer(t, lab, reply)
				n := network(t, lab)
				var all errgroup.Group
				for _, host := range lab.Hosts {
					all.Go(func() error { return try(t, n, host.Name) })
				}
				wantFault(t, all.Wait(), want.kind)
				if asked := read(t, questions); strings.Count(asked, "\n") != want.questions {
					t.Errorf("asked:\n%s", asked)
				}
			}
		})
	}
}

func TestAgentAndCertificates(t *testing.T) {
	t.Parallel()
	const certify = "ssh-keygen -q -s ca -I test -n $(id -un) key.pub; "
	const crowd = "for i in 1 2 3 4 5 6 7; do ssh-keygen -q -t ed25519 -N '' -f k$i; ssh-add k$i; done; "
	for name, c := range map[string]struct {
		script, client string
		kind           artifacts.FaultKind
	}{
		"agent":                      {"ssh-add id; rm id id.pub", "", ""},
		"bound to a destination":     {`echo "h $(cat host_key.pub)" >bound; ssh-add -H bound -h h id; rm id id.pub`, "", ""},
		"tokens in a key's name":     {`mv id "$(ssh -F ssh_config -G -S %C h1 | sed -n 's/^controlpath //p') h1"`, `IdentityFile "{dir}/%C %n"`, ""},
		"rsa in the agent":           {"ssh-keygen -q -t rsa -b 2048 -N '' -f r; cp r.pub authorized_keys; ssh-add r", "", ""},
		"agent's copy of locked key": {crowd + "ssh-add id; ssh-keygen -p -a 1 -N sesame -f id", "", ""},
		"public key names agent's":   {crowd + "ssh-add id; rm id", "IdentitiesOnly yes\nIdentityFile {dir}/id.pub", ""},
		"identities only":            {"ssh-add id; rm id id.pub", "IdentitiesOnly yes", artifacts.FaultAuth},
		"too many keys":              {crowd + "rm id id.pub", "", artifacts.FaultAuth},
		"certificate beside key":     {certify, "IdentityFile {dir}/key", ""},
		"certificate file":           {certify + "mv key-cert.pub $(id -un).crt", "IdentityFile {dir}/key\nCertificateFile {dir}/%r.crt", ""},
		"certificate in agent":       {certify + "ssh-add key", "", ""},
		"certificate of agent's key": {"ssh-add key; " + certify + "rm key", "CertificateFile {dir}/key-cert.pub", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, err := os.MkdirTemp("/tmp", "agent")
			must(t, err)
			t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
			socket := filepath.Join(dir, "socket")
			agent := exec.CommandContext(t.Context(), "ssh-agent", "-D", "-a", socket)
			must(t, agent.Start())
			t.Cleanup(func() { _ = agent.Wait() })
			lab := sshtest.Start(t, sshtest.Options{Hosts: 1, Direct: true, HostSSHD: []string{"TrustedUserCAKeys {dir}/ca.pub"}, Client: []string{"IdentityAgent " + socket, c.client}})
			sh(t, lab, "export SSH_AUTH_SOCK="+socket+`; until ssh-add -D; do ((SECONDS < 30)); sleep 0.02; done
				for k in ca key; do ssh-keygen -q -t ed25519 -N '' -f $k; done; `+c.script)
			if strings.Contains(name, "certificate") {
				write(t, lab.AuthorizedKeys, "")
			}
			wantFault(t, try(t, network(t, lab), "h1"), c.kind)
		})
	}
}

// twoFactorBastion wants any key and then a code. OpenSSH cannot ask for one without root and PAM.
func twoFactorBastion(t *testing.T) (address string) {
	_, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	hostKey, err := ssh.NewSignerFromKey(private)
	must(t, err)
	code := func(_ ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
		if answers, err := ask("", "", []string{"\x1b[2JCode: "}, []bool{false}); err != nil || answers[0] != "123456" {
			return nil, errors.New("wrong code")
		}
		_, err := ask("", "Approve it \x1b[2Jon your phone", nil, nil)
		return nil, err
	}
	config := &ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) {
		return nil, &ssh.PartialSuccessError{Next: ssh.ServerAuthCallbacks{KeyboardInteractiveCallback: code}}
	}}
	config.AddHostKey(hostKey)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if _, channels, requests, err := ssh.NewServerConn(conn, config); err == nil {
				go ssh.DiscardRequests(requests)
				for opening := range channels {
					go forward(opening)
				}
			}
		}
	}()
	return listener.Addr().String()
}

func forward(opening ssh.NewChannel) {
	var to struct {
		Host string
		Port uint32
		Rest []byte `ssh:"rest"`
	}
	_ = ssh.Unmarshal(opening.ExtraData(), &to)
	host, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", to.Port))
	if err != nil {
		return
	}
	defer host.Close()
	if client, _, err := opening.Accept(); err == nil {
		go func() { _, _ = io.Copy(client, host) }()
		_, _ = io.Copy(host, client)
	}
}

func TestOneCodeServesAPool(t *testing.T) {
	lab := sshtest.Start(t, sshtest.Options{Hosts: 3, Direct: true, Client: []string{"StrictHostKeyChecking accept-new"}})
	bastion := twoFactorBastion(t)
	wantFault(t, try(t, network(t, lab), "h1", bastion), artifacts.FaultAuth, "Code:", "no terminal", "ControlMaster")

	questions := answer(t, lab, "123456")
	n := network(t, lab)
	var paused, resumed atomic.Int64
	n.beat = quickBeat
	write(t, n.terminal.device, "")
	n.OnPrompt(func() func() {
		// A slow answer is not the server's silence.
		time.Sleep((beatsToLoseLink + 2) * quickBeat)
		paused.Add(1)
		return func() { resumed.Add(1) }
	})
	var all errgroup.Group
	for _, host := range lab.Hosts {
		all.Go(func() error { return try(t, n, host.Name, bastion) })
	}
	must(t, all.Wait())
	if asked := read(t, questions); asked != "("+lab.User+"@127.0.0.1) Code: \n" || paused.Load() != 2 || resumed.Load() != 2 {
		t.Errorf("asked %q, paused %d, resumed %d", asked, paused.Load(), resumed.Load())
	}
	if shown := read(t, n.terminal.device); shown != "("+lab.User+"@127.0.0.1) Approve it on your phone\n" {
		t.Errorf("the terminal shows %q", shown)
	}
}
