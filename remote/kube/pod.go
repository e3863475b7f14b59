package kube

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"time"

	"shardgate/artifacts"
	"shardgate/remote"
	"shardgate/shell"
)

const (
	// explainLimit is how long the cluster gets to say why a Pod stopped answering.
	explainLimit = 10 * time.Second
	// silenceLimit is how long a Pod may take to answer, before we attach to it anew.
	silenceLimit = 90 * time.Second
)

// foldersScript mends the HOME of a user whom the image does not know, which is /, and the
// temporary folder of a read-only image.
const foldersScript = `[[ -w $HOME ]] || { export HOME=` + Volume + `/home; mkdir -p "$HOME"; }
[[ -w ${TMPDIR:-/tmp} ]] || { export TMPDIR=` + Volume + `/tmp; mkdir -p "$TMPDIR"; }
`

// Pod is a remote.Machine. Once the Pod has ended, every error is its *Death.
type Pod struct {
	Name    string
	job     *Job
	session *session
	relay   *relay
}

// Attach waits for the Pod and starts the exec over which all else goes.
func (j *Job) Attach(ctx context.Context) (*Pod, error) {
	if err := j.Await(ctx, nil); err != nil {
		return nil, err
	}
	s, err := j.cluster.session(ctx)
	if err != nil {
		return nil, err
	}
	j.cluster.mu.Lock()
	p := &Pod{Name: j.pod.Metadata.Name, job: j, session: s}
	j.cluster.mu.Unlock()
	talk := s.open(s.alive, "exec "+p.kubectlExec(boot))
	if _, err := io.WriteString(talk, escape(foldersScript+relayScript)+"\n"); err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeoutCause(ctx, silenceLimit, p.silence())
	defer cancel()
	if p.relay, err = startRelay(limited, talk, p.explain); err != nil {
		return nil, err
	}
	go p.renewLease()
	go func() {
		if death := j.awaitDeath(p.relay.alive); death != nil {
			p.relay.end(death)
		}
	}()
	return p, nil
}

func (p *Pod) kubectlExec(script string) string {
	return p.session.script("exec", "--stdin", "--container="+container, p.Name, "--", "bash", "-c", script)
}

func (p *Pod) silence() error {
	return fault(artifacts.FaultLink, "", "Pod %s did not answer within %s", p.Name, silenceLimit)
}

// explain finds out why an exec ended. The Pod's status follows a second or two behind.
func (p *Pod) explain(err error) error {
	if known, ok := errors.AsType[*artifacts.Fault](err); ok {
		return known
	}
	exit, failed := scriptFailure(err)
	if failed && containsAny(exit.Stderr, "forbidden", "denied the request", "unauthorized", "no space left") {
		return kubectlFault("exec in Pod "+p.Name, exit.Status, exit.Stderr)
	}
	ctx, cancel := context.WithTimeout(p.session.alive, explainLimit)
	defer cancel()
	if death := p.job.awaitDeath(ctx); death != nil {
		return death
	}
	return fault(artifacts.FaultLink, "", "the exec in Pod %s ended, although the Pod runs on: %v", p.Name, err)
}

func (p *Pod) renewLease() {
	for {
		ctx, cancel := context.WithTimeoutCause(p.relay.alive, silenceLimit, p.silence())
		_, err := p.relay.output(ctx, ": >"+leaseFile, "")
		cancel()
		if _, failed := scriptFailure(err); err != nil && !failed {
			p.relay.end(err)
		}
		if remote.Sleep(p.relay.alive, min(p.job.cluster.owner.Lease/5, 30*time.Second)) != nil {
			return
		}
	}
}

// Exec implements remote.Machine. A long stdin waits in a private folder of the machine that has
// kubectl until the connection ends, so that it crosses the link once for all Pods. A script, and a
// short stdin, are never stored.
func (p *Pod) Exec(ctx context.Context, script string, stdin io.Reader, stdout io.Writer) error {
	if stdin == nil {
		stdin = strings.NewReader("")
	}
	if stdout == nil {
		stdout = io.Discard
	}
	head, err := io.ReadAll(io.LimitReader(stdin, maxInlineInput+1))
	if err != nil {
		return err
	}
	source := "base64 -d"
	if len(head) > maxInlineInput {
		file, err := p.upload(ctx, head, stdin)
		if err != nil {
			return err
		}
		head, source = nil, "{ rm "+shell.Quote(file)+"; cat; } <"+shell.Quote(file)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The relay carries text, so both directions are encoded.
	script = source + " | (eval " + shell.Quote(script) + `) | base64 -w 400; exit "$((PIPESTATUS[1] ? PIPESTATUS[1] : PIPESTATUS[2]))"`
	_, err = io.Copy(stdout, base64.NewDecoder(base64.StdEncoding, p.relay.run(ctx, script, base64.StdEncoding.EncodeToString(head))))
	return p.unlessDying(ctx, err)
}

// unlessDying keeps a script that was killed together with its Pod from passing for one that failed.
func (p *Pod) unlessDying(ctx context.Context, err error) error {
	if exit, failed := scriptFailure(err); failed && exit.Status == 137 {
		if _, err := p.relay.output(ctx, ":", ""); err != nil {
			return err
		}
	}
	return err
}

// Converse implements remote.Machine. A Pod has no limit on their number.
func (p *Pod) Converse(ctx context.Context, script string) (io.ReadWriteCloser, error) {
	if err := context.Cause(p.relay.alive); err != nil {
		return nil, err
	}
	return podTalk{p.relay.open(ctx, script), func(err error) error { return p.unlessDying(ctx, err) }}, nil
}

type podTalk struct {
	*stream
	explain func(error) error
}

func (t podTalk) Read(buffer []byte) (int, error) {
	n, err := t.stream.Read(buffer)
	return n, t.explain(err)
}

// Close implements remote.Machine. The Pod goes on until its lease lapses.
func (p *Pod) Close() error {
	p.relay.end(errClosed)
	return nil
}
