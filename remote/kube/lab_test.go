package kube

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"shardgate/artifacts"
	"shardgate/remote"
	"shardgate/scripts/kubelab"
)

func TestMain(m *testing.M) {
	defer kubelab.Stop()
	m.Run()
}

// bench is a namespace of its own, used by a user who has only the documented Role.
type bench struct {
	*kubelab.Lab
	t       *testing.T
	options Options
	owner   Owner
	link    link
}

func documentedRole() string {
	page := string(must(os.ReadFile("../../docs/kubernetes.md")))
	role, _, _ := strings.Cut(page[strings.Index(page, "apiVersion: rbac"):], "```")
	return role
}

func newBench(t *testing.T) *bench { return newBenchWithRole(t, documentedRole()) }

func newBenchWithRole(t *testing.T, role string) *bench {
	t.Parallel()
	lab := kubelab.Start(t)
	namespace := lab.Namespace(t)
	return &bench{Lab: lab, t: t, owner: Owner{Run: "r1", Host: "the cluster"}, options: Options{
		Kubectl: lab.Kubectl, Kubeconfig: lab.User(t, namespace, role), Namespace: namespace,
		Image: kubelab.Image, CPU: "20m", CPULimit: "2", Memory: "128Mi",
	}}
}

func (b *bench) kubectl(args ...string) string {
	b.t.Helper()
	return b.Run(b.t, "", append([]string{"kubectl", "-n", b.options.Namespace}, args...)...)
}

// prefer gives kubectl a kuberc with these defaults.
func (b *bench) prefer(defaults string) {
	b.link.kuberc = b.options.Kubeconfig + ".kuberc"
	text := "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\ndefaults: " + defaults
	if err := os.WriteFile(b.link.kuberc, []byte(text), 0o600); err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) cluster() *Cluster {
	cluster := must(New(&b.link, b.options, b.owner))
	b.t.Cleanup(func() {
		cluster.Close()
		b.kubectl("delete", "jobs", "--all", "--wait=false")
	})
	return cluster
}

func (b *bench) start(cluster *Cluster, size Size) (*Job, *Pod) {
	b.t.Helper()
	job := must(cluster.Create(b.t.Context(), size))[0]
	pod, err := job.Attach(b.t.Context())
	if err != nil {
		b.t.Fatal(err)
	}
	return job, pod
}

func (b *bench) output(pod *Pod, script string) string {
	b.t.Helper()
	var out strings.Builder
	if err := pod.Exec(b.t.Context(), script, nil, &out); err != nil {
		b.t.Fatal(err)
	}
	return strings.TrimSpace(out.String())
}

func wantFault(t *testing.T, err error, kind artifacts.FaultKind, words ...string) {
	t.Helper()
	got, ok := errors.AsType[*artifacts.Fault](err)
	if !ok || got.Kind != kind {
		t.Fatalf("got %#v (%v), want a fault of kind %s", got, err, kind)
	}
	for _, word := range words {
		if !strings.Contains(got.Error(), word) {
			t.Errorf("%q is not in: %v", word, got)
		}
	}
}

// link is this machine, counting what crosses to it. It can be cut.
type link struct {
	remote.Local
	shell, kuberc            string
	talk                     atomic.Value
	conversations, transfers atomic.Int32
}

func (l *link) Connect(context.Context) (remote.Machine, error) { return l, nil }

func (l *link) Converse(ctx context.Context, script string) (io.ReadWriteCloser, error) {
	l.conversations.Add(1)
	talk, err := l.Local.Converse(ctx, "export KUBERC="+cmp.Or(l.kuberc, "off")+" SHELL="+cmp.Or(l.shell, "sh")+"\n"+script)
	l.talk.Store(talk)
	return talk, err
}

func (l *link) Exec(ctx context.Context, script string, stdin io.Reader, stdout io.Writer) error {
	l.transfers.Add(1)
	return l.Local.Exec(ctx, script, stdin, stdout)
}

func (l *link) cut() { l.talk.Load().(io.Closer).Close() }
