package sshlink

import (
	"fmt"
	"os/exec"
	"testing"

	"shardgate/artifacts"
	"shardgate/scripts/sshtest"
)

func TestCertificateForAPatternOrForAnyHostIsJudgedBySSH(t *testing.T) {
	t.Parallel()
	for _, names := range []string{"", "-n '127.*'"} {
		lab := sshtest.Start(t, sshtest.Options{
			Hosts: 1, Direct: true, HostSSHD: []string{"HostCertificate {dir}/host_key-cert.pub"},
			Prepare: func(lab *sshtest.Lab) {
				sh(t, lab, "ssh-keygen -q -N '' -t ed25519 -f ca; ssh-keygen -q -s ca -h -I host "+names+" host_key.pub")
			},
		})
		write(t, lab.KnownHosts, "@cert-authority * "+read(t, lab.Dir+"/ca.pub"))
		var want artifacts.FaultKind
		if exec.Command("ssh", "-F", lab.Config, "-o", "BatchMode=yes", "h1", "true").Run() != nil {
			want = artifacts.FaultHostKey
		}
		wantFault(t, try(t, network(t, lab), "h1"), want)
	}
}

// Each case is put to the system's ssh as well.
func TestHostKeysAreJudgedAsSSHDoes(t *testing.T) {
	t.Parallel()
	lab := sshtest.Start(t, sshtest.Options{
		Hosts: 1, Direct: true,
		HostSSHD: []string{"HostKey {dir}/rsa", "HostKey {dir}/ecdsa", "HostCertificate {dir}/host_key-cert.pub"},
		Prepare: func(lab *sshtest.Lab) {
			sh(t, lab, `for k in rsa ca; do ssh-keygen -q -N '' -t rsa -b 2048 -f $k; done
				ssh-keygen -q -N '' -t ecdsa -f ecdsa; ssh-keygen -q -s ca -h -I host -n 127.0.0.1 host_key.pub`)
		},
	})
	config := read(t, lab.Config)
	for _, c := range []struct{ name, script, client, refusal string }{
		{"plain key of a certified server", `line "$at" host_key`, "", ""},
		{"only its rsa key", `line "$at" rsa`, "", ""},
		{"junk and CRLF", `echo junk; printf '%s a long comment\r\n' "$(line "x,$at" ecdsa)"`, "", ""},
		{"hashed", `line "$at" rsa >plain; ssh-keygen -H -f plain >&2; cat plain`, "", ""},
		{"without the port", `line 127.0.0.1 host_key`, "", ""},
		{"uppercase alias", `line BIG rsa`, "HostKeyAlias big", ""},
		{"rsa authority", `line "@cert-authority *" ca`, "", ""},
		{"unrelated authority and plain key", `line "@cert-authority *" id; line "$at" host_key`, "", ""},
		{"unrelated authority", `line "@cert-authority *" id`, "", "unknown"},
		{"certificate for another name", `line "@cert-authority *" ca`, "HostKeyAlias other", "not a listed principal"},
		{"certificate signed in a way that is not allowed", `line "@cert-authority *" ca`, "CASignatureAlgorithms ssh-ed25519", "disallowed"},
		{"short rsa key", `line "$at" rsa`, "RequiredRSASize 3072", "2048 bits"},
		{"authority's key as a plain one", `line "$at" ca`, "", "changed"},
		{"revoked authority", `line "@cert-authority *" ca; line "@revoked *" ca; line "$at" host_key`, "", "revoked"},
		{"revoked key", `line "@revoked *" rsa; line "$at" rsa`, "", "revoked"},
		{"negated", `line "*,!big" rsa`, "HostKeyAlias big", "unknown"},
		{"empty", `:`, "", "unknown"},
		{"changed", `line "$at" id`, "", "changed"},
		{"changed with accept-new", `line "$at" id`, "StrictHostKeyChecking accept-new", "changed"},
		{"changed with no checking", `line "$at" id`, "StrictHostKeyChecking no", ""},
		{"new with accept-new", `printf '# no line feed'`, "StrictHostKeyChecking accept-new\nHashKnownHosts yes", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			sh(t, lab, fmt.Sprintf(`at='[127.0.0.1]:%d'; line() { echo "$1 $(cut -d' ' -f1,2 "$2.pub")"; }; { %s; } >known_hosts`, lab.Hosts[0].Port, c.script))
			write(t, lab.Config, c.client+"\n"+config)
			if err := try(t, network(t, lab), "h1"); c.refusal == "" {
				must(t, err)
			} else {
				wantFault(t, err, artifacts.FaultHostKey, "h1", c.refusal)
			}
			args := []string{"-F", lab.Config, "-o", "BatchMode=yes", "h1", "true"}
			if c.name == "new with accept-new" {
				// It must now be known.
				args = append([]string{"-o", "StrictHostKeyChecking=yes"}, args...)
			}
			if out, err := exec.Command("ssh", args...).CombinedOutput(); (err == nil) != (c.refusal == "") {
				t.Errorf("ssh disagrees: %v\n%s", err, out)
			}
		})
	}
}
