package sshlink

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"regexp"
	"strconv"
	"strings"
	"time"

	"shardgate/artifacts"
	"shardgate/remote"
	"shardgate/shell"
)

// settings is what `ssh -G` says about one destination.
type settings struct {
	// spec is the destination as the user wrote it, and alias the host in it.
	spec, alias string
	// args name the configuration and the destination to ssh.
	args   []string
	values map[string][]string
}

var (
	specForm = regexp.MustCompile(`^(?:ssh://)?(?:(\S+)@)?(?:\[([^\s\]]+)\]|([^\s:@\[-][^\s:@]*))(?::(\d+))?$`)
	bareIPv6 = regexp.MustCompile(`^(?:(\S+)@)?([[:xdigit:]]*:[[:xdigit:]]*:[\w:.%]*)()()$`)
	token    = regexp.MustCompile(`%.`)
	variable = regexp.MustCompile(`\$\{\w+\}`)
	// nextPath finds the gaps in a list of paths that ssh prints unquoted, spaces and all.
	nextPath = regexp.MustCompile(` ([/~])`)
)

// parseSpec turns an alias or [user@]host[:port] into the arguments that mean it to ssh.
func parseSpec(spec string) (alias string, args []string, err error) {
	parts := specForm.FindStringSubmatch(strings.TrimSpace(spec))
	if parts == nil {
		parts = bareIPv6.FindStringSubmatch(strings.TrimSpace(spec))
	}
	if parts == nil {
		return "", nil, newFault(artifacts.FaultRefused, "write an alias from the ssh config, or [user@]host[:port]", "%q is not an SSH destination", spec)
	}
	if parts[1] != "" {
		args = append(args, "-l", parts[1])
	}
	if parts[4] != "" {
		args = append(args, "-p", parts[4])
	}
	alias = parts[2] + parts[3]
	return alias, append(args, "--", alias), nil
}

// args are the options as the system's ssh takes them.
func (o Options) args() (args []string) {
	if o.Config != "" {
		args = append(args, "-F", o.Config)
	}
	if o.Identity != "" {
		args = append(args, "-i", o.Identity)
	}
	if o.KnownHosts != "" {
		args = append(args, "-o", "UserKnownHostsFile="+strconv.Quote(strings.ReplaceAll(o.KnownHosts, "%", "%%")))
	}
	return args
}

// resolve asks the system's ssh, which alone gets Include and Match right.
func (n *Network) resolve(spec string) (*settings, error) {
	return n.settings.get(spec, func() (*settings, error) {
		alias, destination, err := parseSpec(spec)
		if err != nil {
			return nil, err
		}
		if _, err := os.Stat(n.options.Identity); n.options.Identity != "" && err != nil {
			return nil, newFault(artifacts.FaultRefused, "correct `identity` under [ssh]", "cannot read the key: %v", err)
		}
		s := &settings{spec: spec, alias: alias, args: append(n.options.args(), destination...), values: map[string][]string{}}
		var stdout bytes.Buffer
		var stderr remote.Tail
		cmd := exec.CommandContext(n.ctx, "ssh", append([]string{"-T", "-G"}, s.args...)...)
		cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
		switch err := cmd.Run(); {
		case n.ctx.Err() != nil:
			return nil, errClosed
		case errors.Is(err, exec.ErrNotFound):
			return nil, newFault(artifacts.FaultMissingTool, "install the OpenSSH client", "this machine has no ssh on its PATH")
		case err != nil && !errors.Is(err, exec.ErrWaitDelay):
			return nil, newFault(artifacts.FaultRefused, "mend it until `ssh -G "+shell.Quote(s.args...)+"` works",
				"%s: ssh cannot use its configuration: %s", spec, cmp.Or(stderr.String(), err.Error()))
		}
		for line := range strings.Lines(stdout.String()) {
			key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
			key = strings.ToLower(key)
			s.values[key] = append(s.values[key], value)
		}
		return s, nil
	})
}

// get returns a setting, or "" where it is unset or "none".
func (s *settings) get(key string) string {
	if values := s.values[key]; len(values) > 0 && values[0] != "none" {
		return values[0]
	}
	return ""
}

func (s *settings) on(key string) bool {
	value := s.get(key)
	return value != "" && value != "no" && value != "false"
}

func (s *settings) number(key string) int {
	number, _ := strconv.Atoi(s.get(key))
	return number
}

func (s *settings) list(key string) []string { return strings.Split(s.get(key), ",") }
func (s *settings) hostName() string         { return s.get("hostname") }
func (s *settings) port() string             { return s.get("port") }
func (s *settings) user() string             { return s.values["user"][0] }
func (s *settings) address() string          { return net.JoinHostPort(s.hostName(), s.port()) }

// files returns a setting that lists several files on one line.
func (s *settings) files(key string) (paths []string) {
	for path := range strings.Lines(nextPath.ReplaceAllString(s.get(key), "\n$1")) {
		paths = append(paths, expandHome(strings.TrimSuffix(path, "\n")))
	}
	return paths
}

// path expands what ssh does in a file's name: ~, ${VARIABLE} and % tokens.
func (s *settings) path(text string) string {
	return expandHome(variable.ReplaceAllStringFunc(s.expand(text), os.ExpandEnv))
}

// expand replaces the % tokens of ssh_config(5).
func (s *settings) expand(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	me := localUser()
	local, _ := os.Hostname()
	short, _, _ := strings.Cut(local, ".")
	tokens := map[string]string{
		"%%": "%", "%d": me.HomeDir, "%h": s.hostName(), "%i": me.Uid, "%j": s.get("proxyjump"),
		"%k": cmp.Or(s.get("hostkeyalias"), s.alias), "%L": short, "%l": local, "%n": s.alias,
		"%p": s.port(), "%r": s.user(), "%u": me.Username,
		"%C": fmt.Sprintf("%x", sha1.Sum([]byte(local+s.hostName()+s.port()+s.user()))),
	}
	return token.ReplaceAllStringFunc(text, func(name string) string {
		if value, known := tokens[name]; known {
			return value
		}
		return name
	})
}

// localUser is the account's entry, from which ssh takes the home folder rather than from $HOME.
func localUser() *user.User {
	if me, err := user.Current(); err == nil {
		return me
	}
	return &user.User{HomeDir: os.Getenv("HOME")}
}

func expandHome(path string) string {
	first, rest, _ := strings.Cut(path, "/")
	if first == "~" {
		return localUser().HomeDir + "/" + rest
	}
	if name, ok := strings.CutPrefix(first, "~"); ok {
		if other, err := user.Lookup(name); err == nil {
			return other.HomeDir + "/" + rest
		}
	}
	return path
}
