package kube

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"shardgate/artifacts"
	"shardgate/scripts/kubelab"
)

func TestPodsAreMachines(t *testing.T) {
	b, ctx := newBench(t), t.Context()
	cluster := b.cluster()
	cluster.KeepTo(runtime.GOARCH)
	jobs := must(cluster.Create(ctx, Size{Slot: 1}, Size{Slot: 2, Memory: 200 << 20}))
	pods := []*Pod{must(jobs[0].Attach(ctx)), must(jobs[1].Attach(ctx))}

	if got := b.kubectl("get", "pod", pods[0].Name, "-o", "jsonpath={.spec.nodeSelector.*}"); got != runtime.GOARCH {
		t.Errorf("the Pod asks for the nodes %q", got)
	}
	if got := b.output(pods[0], "id -u; ls /var/run/secrets 2>/dev/null; cat /sys/fs/cgroup/memory/memory.limit_in_bytes"); got != "1000\n134217728" {
		t.Errorf("user, token and limit: %q", got)
	}
	if got := b.output(pods[1], "cat /sys/fs/cgroup/memory/memory.limit_in_bytes"); got != "209715200" {
		t.Errorf("the larger Job's limit is %s", got)
	}
	if got := b.output(pods[0], `secret=hunter2; cat /proc/[0-9]*/cmdline 2>/dev/null | grep -ac 'hunter[2]'; true`); got != "0" {
		t.Errorf("a script is on a command line")
	}
	if times := jobs[0].Times(); times.Scheduled.Before(times.Created) || times.Started.Before(times.Scheduled) || times.Ready.Before(times.Started) {
		t.Errorf("times: %+v", times)
	}
	err := pods[0].Exec(ctx, "echo why >&2; exit 1", nil, nil)
	if exit, ok := scriptFailure(err); !ok || exit.Status != 1 || exit.Stderr != "why\n" {
		t.Errorf("a failing script gave %v", err)
	}

	for _, size := range []int{0, maxInlineFile, 3 << 20} {
		data := make([]byte, size)
		rand.Read(data)
		for _, pod := range pods {
			var back bytes.Buffer
			err := errors.Join(pod.Exec(ctx, "cat >/shardgate/file", bytes.NewReader(data), nil), pod.Fetch(ctx, "/shardgate/file", int64(size), &back))
			if err != nil || !bytes.Equal(back.Bytes(), data) {
				t.Fatalf("%d bytes came back as %d: %v", size, back.Len(), err)
			}
		}
	}
	wantFault(t, pods[0].Fetch(ctx, "/shardgate/file", 5, io.Discard), artifacts.FaultHost, "length")
	if pods[0].Fetch(ctx, "/shardgate/absent", 0, io.Discard) == nil {
		t.Error("a missing file was fetched")
	}

	want := b.output(pods[0], "seq 100000 | tee /shardgate/deps | sha256sum")
	if err := pods[1].Import(ctx, must(pods[0].Export(ctx, "/shardgate/deps")), "/shardgate/copy"); err != nil {
		t.Fatal(err)
	}
	if got := b.output(pods[1], "sha256sum </shardgate/copy"); got != want {
		t.Error("the copy differs")
	}

	talk := must(pods[0].Converse(ctx, `while read -r line; do echo "${#line}"; done`))
	must(fmt.Fprintln(talk, strings.Repeat("x", 300_000)))
	if got := must(bufio.NewReader(talk).ReadString('\n')); got != "300000\n" {
		t.Errorf("a long line arrived as %q", got)
	}
	if talks, transfers := b.link.conversations.Load(), b.link.transfers.Load(); talks != 1 || transfers != 1 {
		t.Errorf("%d conversations and %d uploads for two Pods, want one of each", talks, transfers)
	}

	if err := cluster.DeleteAll(ctx); err != nil {
		t.Fatal(err)
	}
	eventually(t, "Jobs and Pods go", func() bool { return b.kubectl("get", "jobs,pods", "-o", "name") == "" })
}

func TestEndOfPodIsNeverAScriptsFailure(t *testing.T) {
	for name, test := range map[string]struct {
		end         func(*bench, *Pod)
		word        string
		outOfMemory bool
	}{
		"deleted": {word: "deleted", end: func(b *bench, pod *Pod) {
			// This makes the kubelet call the Pod OOMKilled, whatever ends it later.
			if exit, ok := scriptFailure(pod.Exec(b.t.Context(), "head -c 1G /dev/zero | tail", nil, nil)); !ok || exit.Status != 137 {
				b.t.Errorf("a process that was killed for memory gave %v", exit)
			}
			b.kubectl("delete", "pod", pod.Name, "--wait=false")
		}},
		"evicted": {word: "evicted", end: func(b *bench, pod *Pod) {
			b.Run(b.t, `{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "`+pod.Name+`"}}`,
				"kubectl", "create", "--raw", "/api/v1/namespaces/"+b.options.Namespace+"/pods/"+pod.Name+"/eviction", "-f", "-")
		}},
		"ended": {word: "famous last words", end: func(b *bench, pod *Pod) {
			_ = pod.Exec(b.t.Context(), "echo famous last words >/dev/termination-log; kill 1", nil, nil)
		}},
		"killed for memory": {word: "OOMKilled", outOfMemory: true, end: func(b *bench, pod *Pod) {
			// Memory that belongs to no process leaves the kernel nothing to do but kill them all.
			_ = pod.Exec(b.t.Context(), "echo 1000 >/proc/1/oom_score_adj; head -c 1G /dev/zero >/memory/fill", nil, nil)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.options.Template = []byte("spec: {volumes: [{name: m, emptyDir: {medium: Memory}}], containers: [{name: shardgate, volumeMounts: [{name: m, mountPath: /memory}]}]}")
			job, pod := b.start(b.cluster(), Size{Slot: 1})
			talk := must(pod.Converse(t.Context(), "read -r _"))
			test.end(b, pod)
			_, err := io.ReadAll(talk)
			wantFault(t, err, artifacts.FaultLost, test.word, pod.Name)
			if death, _ := errors.AsType[*Death](err); death.OutOfMemory != test.outOfMemory {
				t.Errorf("OutOfMemory is %t", death.OutOfMemory)
			}
			wantFault(t, pod.Exec(t.Context(), "true", nil, nil), artifacts.FaultLost, test.word)
			_, err = job.Connect(t.Context())
			wantFault(t, err, artifacts.FaultLost, test.word)
		})
	}
}

func TestPodsAreFoundAgain(t *testing.T) {
	b, ctx := newBench(t), t.Context()
	first := b.cluster()
	job, pod := b.start(first, Size{Slot: 3, Memory: 100 << 20})
	lost, lostPod := b.start(first, Size{Slot: 4})
	b.output(pod, "set -m; sleep 600 </dev/null >/dev/null 2>&1 & echo $! >/shardgate/pid")
	const stillThere = "kill -0 $(cat /shardgate/pid)"

	b.link.cut()
	wantFault(t, pod.Exec(ctx, "true", nil, nil), artifacts.FaultLink)
	b.kubectl("delete", "pod", lostPod.Name)
	b.output(must(job.Attach(ctx)), stillThere)
	wantFault(t, lost.Await(ctx, nil), artifacts.FaultLost, "deleted")
	first.Close()

	found := must(b.cluster().Jobs(ctx))
	if len(found) != 1 || found[0].Name != job.Name || found[0].Size != job.Size {
		t.Fatalf("a resumed run found %+v", found)
	}
	b.owner.Run = "r2"
	other := b.cluster()
	if err := other.DeleteAll(ctx); err != nil || len(must(other.Jobs(ctx))) != 0 {
		t.Fatalf("another run sees this one's Jobs: %v", err)
	}
	b.output(must(found[0].Attach(ctx)), stillThere)
}

func TestJobsThatNobodyWouldUseAreDeleted(t *testing.T) {
	b, ctx := newBench(t), t.Context()
	noJobs := func() bool { return b.kubectl("get", "jobs", "-o", "name") == "" }
	first := b.cluster()
	b.start(first, Size{Slot: 1})
	first.Close()
	b.options.Image = kubelab.NextImage
	second := b.cluster()
	if found := must(second.Jobs(ctx)); len(found) != 0 || second.Digest() != "" {
		t.Errorf("with another image, a resumed run took on %+v", found)
	}
	eventually(t, "the Job of the old image goes", noJobs)

	// So it is with a Job whose creation the link's loss kept us from hearing of.
	unheard := b.cluster()
	must(unheard.Create(ctx, Size{Slot: 1}))
	unheard.Close()
	eventually(t, "the Job that turned up later goes", noJobs)
}

func TestJobsAreDeletedWhateverThatHostPrefers(t *testing.T) {
	b, ctx := newBench(t), t.Context()
	b.prefer(`[{command: delete, options: [{name: interactive, default: "true"}]}]`)
	switchTo := func(namespace string) {
		b.Run(t, "", "kubectl", "--kubeconfig", b.options.Kubeconfig, "config", "set-context", "--current", "--namespace", namespace)
	}
	switchTo(b.options.Namespace)
	options := b.options
	options.Namespace = ""
	cluster := must(New(&b.link, options, b.owner))
	defer cluster.Close()
	must(cluster.Create(ctx, Size{Slot: 1}))
	switchTo("default")
	if err := cluster.DeleteAll(ctx); err != nil {
		t.Error(err)
	}
	if left := b.kubectl("get", "jobs", "-o", "name"); left != "" {
		t.Error("left behind:", left)
	}
}

func TestKubercDefaultsChangeNothing(t *testing.T) {
	b, ctx := newBench(t), t.Context()
	b.prefer(`
- {command: version, options: [{name: output, default: yaml}]}
- {command: auth can-i, options: [{name: all-namespaces, default: "true"}, {name: quiet, default: "true"}]}
- {command: create, options: [{name: dry-run, default: client}, {name: edit, default: "true"}]}
- {command: exec, options: [{name: tty, default: "true"}]}
- {command: delete, options: [{name: cascade, default: orphan}, {name: dry-run, default: server}, {name: all-namespaces, default: "true"}]}
- command: get
  options: [{name: output, default: wide}, {name: show-labels, default: "true"}, {name: all-namespaces, default: "true"},
    {name: watch, default: "true"}, {name: sort-by, default: .absent}, {name: field-selector, default: status.phase=Failed}]`)
	cluster := b.cluster()
	if checks, job := cluster.Check(ctx); job == nil || !strings.HasPrefix(checks[0].Detail, "v1.") && !strings.HasPrefix(checks[0].Detail, "version.Info") {
		t.Fatalf("%+v", checks)
	}
	if err := cluster.DeleteAll(ctx); err != nil {
		t.Error(err)
	}
	eventually(t, "the Job and its Pod go", func() bool { return b.kubectl("get", "jobs,pods", "-o", "name") == "" })
}

func TestHardenedTemplate(t *testing.T) {
	b := newBench(t)
	b.options.Template = []byte("spec: {securityContext: {runAsGroup: null, runAsUser: 7}, containers: [{name: shardgate, securityContext: {readOnlyRootFilesystem: true}}]}")
	_, pod := b.start(b.cluster(), Size{Slot: 1})
	if got := b.output(pod, "id -u; id -g; mktemp >~/made && ! touch /tmp/made 2>/dev/null"); got != "7\n0" {
		t.Errorf("user and group: %q", got)
	}
}

func TestPulledImagesArePinned(t *testing.T) {
	c := must(New(nil, Options{Image: "example.com/ci:1"}, Owner{}))
	started := func(imageID string) *Death {
		job := &Job{cluster: c, image: c.image}
		job.pod.Status.ContainerStatuses = []containerStatus{{Name: container, ImageID: imageID}}
		return c.pin(job)
	}
	if started("example.com/ci@sha256:aa") != nil || started("docker-pullable://example.com/ci@sha256:aa") != nil {
		t.Fatal("the first image was refused")
	}
	if started("example.com/ci@sha256:bb") == nil || c.image != "example.com/ci:1@sha256:aa" {
		t.Fatalf("after the tag moved, Jobs ask for %s", c.image)
	}
	if death := started("sha256:cc"); death != nil {
		t.Errorf("a Pod that asked for the digest: %v", death)
	}
}

func TestPodEndsWithoutItsController(t *testing.T) {
	b := newBench(t)
	b.owner.Lease = 12 * time.Second
	b.options.Template = []byte("spec:\r\n  terminationGracePeriodSeconds: 1\r\n  containers: [{name: db, image: " + kubelab.Image + ", command: [sleep, '600']}]\r\n")
	cluster := b.cluster()
	_, pod := b.start(cluster, Size{Slot: 1})
	b.output(pod, "sleep 16")
	cluster.Close()
	eventually(t, "the Job ends, sidecar and all", func() bool { return b.kubectl("get", "jobs", "-o", "jsonpath={.items[0].status.succeeded}") == "1" })
}

func TestMovedTagNeverMixesImages(t *testing.T) {
	b := newBench(t)
	b.options.Image = "localhost/runner:" + b.options.Namespace
	tag := func(image string) {
		b.Run(t, "", "ctr", "-n", "k8s.io", "images", "tag", "--force", image, b.options.Image)
	}
	tag(kubelab.Image)
	cluster := b.cluster()
	b.start(cluster, Size{Slot: 1})
	tag(kubelab.NextImage)
	b.Run(t, "", "ctr", "-n", "k8s.io", "images", "rm", b.options.Image)
	tag(kubelab.NextImage)

	wantFault(t, must(cluster.Create(t.Context(), Size{Slot: 2}))[0].Await(t.Context(), nil), artifacts.FaultLost, "tag has moved", cluster.Digest())
	if _, pod := b.start(cluster, Size{Slot: 2}); b.output(pod, "echo $IMAGE_TAG") != "lab" {
		t.Error("the next Job has the new image")
	}
}
