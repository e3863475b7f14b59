package sshlink

import (
	"bytes"
	"cmp"
	"errors"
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
		s := &settings{spec: spec, alias: alias, args: append(n.options.args(), destination...)}
		s.values, err = n.askSSH(spec, s.args)
		return s, err
	})
}

func (n *Network) askSSH(spec string, args []string) (map[string][]string, error) {
	var stdout bytes.Buffer
	var stderr remote.Tail
	cmd := exec.CommandContext(n.ctx, "ssh", append([]string{"-T", "-G"}, args...)...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	err := cmd.Run()
	values := map[string][]string{}
	for line := range strings.Lines(stdout.String()) {
		key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
		key = strings.ToLower(key)
		values[key] = append(values[key], value)
	}
	mend := "mend it until `ssh -G " + shell.Quote(args...) + "` works"
	switch {
	case n.ctx.Err() != nil:
		return nil, errClosed
	case errors.Is(err, exec.ErrNotFound):
		return nil, newFault(artifacts.FaultMissingTool, "install the OpenSSH client", "this machine has no ssh on its PATH")
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return nil, newFault(artifacts.FaultRefused, mend, "%s: ssh cannot use its configuration: %s", spec, cmp.Or(stderr.String(), err.Error()))
	case values["user"] == nil:
		return nil, newFault(artifacts.FaultRefused, "put OpenSSH's ssh first on the PATH", "%s: `%s -G` prints no settings", spec, cmd.Path)
	}
	return values, nil
}

// keyPath expands ~, ${VARIABLE} and % tokens in the name of a key or a certificate. ssh prints those
// as written, but expands a ControlPath by the same rules, which differ between its versions.
func (n *Network) keyPath(s *settings, name string) (string, error) {
	if !strings.ContainsAny(name, "%$") {
		return expandHome(name), nil
	}
	values, err := n.askSSH(s.spec, append([]string{"-S", name}, s.args...))
	return (&settings{values: values}).get("controlpath"), err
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

// expand replaces the % tokens of a ProxyCommand or a ProxyJump.
func (s *settings) expand(text string) string {
	return strings.NewReplacer("%%", "%", "%h", s.hostName(), "%k", cmp.Or(s.get("hostkeyalias"), s.alias),
		"%n", s.alias, "%p", s.port(), "%r", s.user()).Replace(text)
}

// expandHome takes the home folder from the account's entry rather than from $HOME, as ssh does.
func expandHome(path string) string {
	first, rest, _ := strings.Cut(path, "/")
	name, inHome := strings.CutPrefix(first, "~")
	if !inHome {
		return path
	}
	lookUp := user.Current
	if name != "" {
		lookUp = func() (*user.User, error) { return user.Lookup(name) }
	}
	if account, err := lookUp(); err == nil {
		return account.HomeDir + "/" + rest
	}
	// A static binary cannot look up an account that is kept in a directory service.
	if name == "" {
		return os.Getenv("HOME") + "/" + rest
	}
	return path
}
