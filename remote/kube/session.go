package kube

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"slices"
	"strings"
	"time"

	"shardgate/artifacts"
	"shardgate/remote"
	"shardgate/shell"
)

//go:embed assets/login.sh
var loginScript string

// callLimit bounds one kubectl call. Its own flag for that would switch off in-cluster credentials.
const callLimit = 28 * time.Second

// session is one connection to the machine that has kubectl.
type session struct {
	*relay
	machine remote.Machine
	// command is kubectl with the flags that every call has.
	command string
	parcels parcels
}

// hostPath quotes a path, in which a leading ~ is the home folder over there.
func hostPath(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return `"$HOME"/` + shell.Quote(rest)
	}
	return shell.Quote(path)
}

func (o Options) command() string {
	command := "kubectl"
	if o.Kubectl != "" {
		command = hostPath(o.Kubectl)
	}
	if o.Kubeconfig != "" {
		command += " --kubeconfig " + hostPath(o.Kubeconfig)
	}
	if o.Context != "" {
		command += " " + shell.Quote("--context="+o.Context)
	}
	if o.Namespace != "" {
		command += " " + shell.Quote("--namespace="+o.Namespace)
	}
	return command
}

func openSession(ctx context.Context, route remote.Route, path []string) (*session, error) {
	machine, err := route.Connect(ctx)
	if err != nil {
		return nil, err
	}
	script := ""
	if _, local := machine.(remote.Local); !local {
		script = loginScript
	}
	if len(path) > 0 {
		script += "export PATH="
		for _, folder := range path {
			script += hostPath(folder) + ":"
		}
		script += "$PATH\n"
	}
	// The conversation outlives the call that happened to need it first.
	talking, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	release := context.AfterFunc(ctx, hangUp)
	defer release()
	s := &session{machine: machine}
	talk, err := machine.Converse(talking, script+relayScript)
	if err == nil {
		limited, cancel := context.WithTimeoutCause(ctx, callLimit, fault(artifacts.FaultHost,
			"see that its profile does not wait for input", "the login shell of the host that runs kubectl did not start within %s", callLimit))
		defer cancel()
		s.relay, err = startRelay(limited, talk, explainSessionEnd)
	}
	if err != nil {
		hangUp()
		_ = machine.Close() // The first failure is the one to tell.
		return nil, err
	}
	context.AfterFunc(s.alive, func() {
		hangUp()
		_ = machine.Close() // It has broken, or is no longer wanted.
	})
	return s, nil
}

func explainSessionEnd(err error) error {
	if known, ok := errors.AsType[*artifacts.Fault](err); ok {
		return known
	}
	return fault(artifacts.FaultLink, "", "the shell on the host that runs kubectl ended: %v", err)
}

// kubectl makes one call. doing completes "kubectl could not".
func (s *session) kubectl(ctx context.Context, doing, input string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, callLimit, kubectlFault(doing, 1, "no answer within "+callLimit.String()))
	defer cancel()
	text, err := s.output(ctx, s.script(args...), input)
	return text, asKubectlFault(doing, err)
}

// settle fills in the context and the namespace that kubectl would use now, since someone may switch
// either on that host while we run. Inside a cluster there may be neither, and kubectl takes the Pod's.
func (s *session) settle(ctx context.Context, o Options) Options {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	text, err := s.output(ctx, s.script("config", "view", "--minify", `--output=jsonpath={.current-context}{"\n"}{.contexts[0].context.namespace}{"\n"}`)+
		` && { [[ -n ${KUBERNETES_SERVICE_HOST-} ]] || printf default; }`, "")
	if lines := strings.Split(text, "\n"); err == nil && len(lines) == 3 {
		o.Context, o.Namespace = cmp.Or(o.Context, lines[0]), cmp.Or(o.Namespace, lines[1], lines[2])
	}
	return o
}

func (s *session) deleteJobs(ctx context.Context, which ...string) error {
	// A kuberc may have kubectl ask first, and exit 0 on hearing nothing. Older ones lack the flag against that.
	_, err := s.kubectl(ctx, "delete Jobs", "y\n", append([]string{"delete", "jobs.batch", "--wait=false", "--ignore-not-found"}, which...)...)
	return err
}

// stockFlags undo the defaults that a kuberc may give a verb. KUBERC=off would also lift that
// file's limits on credential plugins.
var stockFlags = map[string][]string{
	"auth":    {"--all-namespaces=false", "--quiet=false"},
	"create":  {"--dry-run=none", "--edit=false"},
	"delete":  {"--all-namespaces=false", "--cascade=background", "--dry-run=none"},
	"exec":    {"--tty=false"},
	"get":     {"--all-namespaces=false", "--field-selector=", "--output=", "--show-labels=false", "--sort-by=", "--watch=false"},
	"version": {"--output="},
}

// script is a call of kubectl. Of a flag that is given twice, the later counts.
func (s *session) script(args ...string) string {
	return s.command + " " + shell.Quote(slices.Concat(args[:1], stockFlags[args[0]], args[1:])...)
}

func asKubectlFault(doing string, err error) error {
	if exit, ok := scriptFailure(err); ok {
		return kubectlFault(doing, exit.Status, exit.Stderr)
	}
	return err
}
