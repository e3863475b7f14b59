package sshlink

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shardgate/artifacts"
	"shardgate/scripts/sshtest"
)

func TestParseSpec(t *testing.T) {
	for spec, want := range map[string]string{
		"big": "-- big", " ci@big:2222 ": "-l ci -p 2222 -- big", "me@corp@big": "-l me@corp -- big", "ssh://ci@big:1": "-l ci -p 1 -- big",
		"[::1]:22": "-p 22 -- ::1", "ci@fe80::1": "-l ci -- fe80::1", "": "", "-oProxyCommand=x": "", "a b": "", "big:ssh": "",
	} {
		if _, args, err := parseSpec(spec); strings.Join(args, " ") != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v", spec, args, err)
		}
	}
}

func TestIncludeMatchAndOptions(t *testing.T) {
	t.Parallel()
	lab := sshtest.Start(t, sshtest.Options{Hosts: 1})
	odd := filepath.Join(lab.Dir, "odd folder")
	must(t, os.Mkdir(odd, 0o700))
	sh(t, lab, `mv id id.pub known_hosts "odd folder"`)
	config := filepath.Join(odd, "config")
	write(t, config, fmt.Sprintf("Include %s/ssh_c*\r\nMatch originalhost far exec true\nHostName 127.0.0.1\nPort %d\nProxyJump %%r@bastion\n"+
		"  HOST=\"near\" *.corp !x h1 # not these\nInclude %q\n", lab.Dir, lab.Hosts[0].Port, "/absent"))
	n := New(Options{Config: config, Identity: filepath.Join(odd, "id"), KnownHosts: filepath.Join(odd, "known_hosts")})
	defer n.Close()
	must(t, try(t, n, "far"))
	if got := Aliases(config); !slices.Equal(got, []string{"bastion", "h1", "near"}) {
		t.Errorf("aliases: %q", got)
	}
}

func TestHostWhoseSettingsHangHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	lab := sshtest.Start(t, sshtest.Options{Hosts: 1, Direct: true, Client: []string{`Match originalhost stuck exec "cat {dir}/fifo"`}})
	sh(t, lab, "mkfifo fifo")
	n := network(t, lab)
	go func() { _, _ = n.Route("stuck", nil).Connect(t.Context()) }()
	// Opening waits for cat, which ends when the pipe is closed.
	fifo, err := os.OpenFile(filepath.Join(lab.Dir, "fifo"), os.O_WRONLY, 0)
	must(t, err)
	defer fifo.Close()
	defer n.Close()
	must(t, try(t, n, "h1"))
}

func TestAnotherProgramNamedSSH(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "ssh"), "#!/bin/sh\n")
	t.Setenv("PATH", dir)
	n := New(Options{})
	defer n.Close()
	wantFault(t, try(t, n, "h1"), artifacts.FaultRefused, "prints no settings")
}

func TestCheckStopsAtTheStepThatFails(t *testing.T) {
	t.Parallel()
	const bastion = "reach bastion, host key bastion, login bastion, "
	for name, c := range map[string]struct {
		options sshtest.Options
		want    string
		kind    artifacts.FaultKind
	}{
		"well":          {sshtest.Options{}, bastion + "reach h1, host key h1, login h1, commands, sftp", ""},
		"no forwarding": {sshtest.Options{BastionSSHD: []string{"AllowTcpForwarding no"}}, bastion + "reach h1!", artifacts.FaultRefused},
		"host key":      {sshtest.Options{Client: []string{"Host h1", "HostKeyAlias x"}}, bastion + "reach h1, host key h1!", artifacts.FaultHostKey},
		"bastion login": {sshtest.Options{BastionSSHD: []string{"AuthorizedKeysFile none"}}, "reach bastion, host key bastion, login bastion!", artifacts.FaultAuth},
		"bad config":    {sshtest.Options{Client: []string{"Nonsense yes"}}, "ssh config!", artifacts.FaultRefused},
		"circle":        {sshtest.Options{Client: []string{"Host bastion", "ProxyJump h1"}}, "ssh config!", artifacts.FaultRefused},
	} {
		t.Run(name, func(t *testing.T) {
			c.options.Hosts = 1
			n := network(t, sshtest.Start(t, c.options))
			var steps []string
			for _, check := range n.Route("h1", nil).Check(t.Context()) {
				if !check.OK {
					check.Name += "!"
				}
				if check.Detail == "" || check.OK != (check.Remedy == "") {
					t.Errorf("%+v", check)
				}
				steps = append(steps, check.Name)
			}
			if got := strings.Join(steps, ", "); got != c.want {
				t.Errorf("got %s", got)
			}
			wantFault(t, try(t, n, "h1"), c.kind, "h1")
		})
	}
}
