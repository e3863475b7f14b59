package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	"shardgate/scripts/kubelab"
)

// hog needs more than the usual Pod has, and less than twice that.
const hog = "head -c 200M /dev/zero | tail -n 1 >/dev/null"

func TestRightVerdictDespiteAHogAndADeletedPod(t *testing.T) {
	g := newGate(t, 4, "", "")
	g.tests(196, "sleep 0.05")
	g.Write("t/old.sh", "exit 1")
	g.Write("t/hog.sh", hog)
	g.Write("t/slow.sh", "touch /tmp/busy; sleep 15; rm /tmp/busy")
	g.Write("t/new.sh", "grep -q good app")
	g.Write("app", "good")
	g.Commit()
	g.Git("tag", "v1.0.0")
	g.Write("app", "bad")
	g.Commit()
	_, wait := g.start("run")
	g.kubectl("delete", g.busyPod(), "--wait=false")
	g.want(wait(), "regression 198/200 [{t/new.sh failed}] [{t/old.sh failed}] [] []", "was deleted")
}

func TestDependenciesAreInstalledOnce(t *testing.T) {
	g := newGate(t, 3, `deps = { install = "mkdir lib; echo $HOSTNAME >lib/by; pwd >lib/at; seq 50000 >lib/big", inputs = ["lock"], paths = ["lib"] }`,
		"[[rule]]\nmatch = 't/large.sh'\nmemory = '300MiB'")
	g.Write("lock", "1")
	g.tests(6, `sleep 1; [[ -s lib/big && -d $(<lib/at) ]]`)
	// It has a Job of its own, which is not the first.
	g.Write("t/large.sh", `[[ $(<lib/by) == sg-* && $(<lib/by) != "$HOSTNAME" ]] && `+hog)
	g.Commit()
	g.want(g.run("run"), "ok 7/7 [] [] [] []")
}

func TestDependenciesComeFromTheImageWhileInputsMatch(t *testing.T) {
	g := newGate(t, 1, `deps = { install = "mkdir lib; echo installed >lib/by", inputs = ["lock"], paths = ["lib"] }`, "template = 'pod.yaml'")
	g.Write("pod.yaml", `spec:
  volumes: [{name: deps, emptyDir: {}}]
  initContainers:
    - name: bake
      image: `+kubelab.Image+`
      command: [bash, -c, "cd /d; mkdir lib; echo image >lib/by; echo 1 >lock"]
      volumeMounts: [{name: deps, mountPath: /d}]
  containers: [{name: shardgate, volumeMounts: [{name: deps, mountPath: /shardgate-deps}]}]`)
	for lock, from := range map[string]string{"1": "image", "2": "installed"} {
		g.Write("lock", lock)
		g.tests(1, "grep "+from+" lib/by")
		g.Commit()
		g.want(g.run("run"), "ok 1/1 [] [] [] []")
	}
}

func TestDependenciesComeFromACacheVolume(t *testing.T) {
	g := newGate(t, 1, `deps = { install = "mkdir lib; echo $HOSTNAME >lib/by", inputs = ["lock"], paths = ["lib"] }`, "template = 'pod.yaml'")
	// The lab has no persistent volumes, so a folder of the node stands in for one.
	g.kubectl("label", "namespace", g.namespace, "pod-security.kubernetes.io/enforce-")
	g.lab.Run(t, "", "install", "-d", "-m", "777", "/var/lib/cache")
	g.Write("pod.yaml", "spec: {volumes: [{name: c, hostPath: {path: /var/lib/cache}}], containers: [{name: shardgate, volumeMounts: [{name: c, mountPath: /shardgate-cache}]}]}")
	for _, step := range [][2]string{{"1", "=="}, {"1", "!="}, {"2", "=="}} {
		g.Write("lock", step[0])
		g.tests(1, `[[ -s lib/by && $(<lib/by) `+step[1]+` "$HOSTNAME" ]]`)
		g.Commit()
		g.want(g.run("run"), "ok 1/1 [] [] [] []")
	}
}

func TestFullQuotaMeansFewerPods(t *testing.T) {
	g := newGate(t, 4, "", "")
	g.kubectl("create", "quota", "one", "--hard=pods=1")
	g.tests(12, "sleep 1")
	g.Write("t/hog.sh", hog)
	g.Commit()
	g.want(g.run("run"), "ok 13/13 [] [] [] []", "quota is used up")
}

func TestPodKilledWholeIsTheRunningFilesLackOfMemory(t *testing.T) {
	g := newGate(t, 1, "", "template = 'pod.yaml'")
	g.Write("pod.yaml", "spec: {volumes: [{name: m, emptyDir: {medium: Memory, sizeLimit: 1Gi}}], containers: [{name: shardgate, volumeMounts: [{name: m, mountPath: /m}]}]}")
	g.tests(3, "true")
	g.Commit()
	g.Git("tag", "v1.0.0")
	// On cgroup v1 the kernel spares the first process, unless it is offered.
	g.Write("t/001.sh", "sleep 1; echo 1000 >/proc/1/oom_score_adj; head -c 1G /dev/zero >/m/fill; sleep 60")
	g.Commit()
	g.want(g.run("run"), "regression 2/3 [{t/001.sh out-of-memory}] [] [] []", "OOMKilled")
}

func TestLostLinkAndResumeReattach(t *testing.T) {
	g := newGate(t, 4, "", "")
	// A second start, here or in another Pod, would not pass.
	g.tests(1, "mkdir /tmp/busy && for i in {1..240}; do [[ -e /tmp/go ]] && exit; sleep 1; done; exit 1")
	g.Commit()
	first, _ := g.start("run")
	pod := g.busyPod()
	g.must(first.Process.Kill())
	_ = first.Wait()
	accepted := g.ssh.Bastion.Accepted()
	_, wait := g.start("run")
	for g.ssh.Bastion.Accepted() == accepted {
		g.busyPod()
	}
	g.busyPod()
	g.ssh.Bastion.Cut()
	g.kubectl("exec", pod, "--", "touch", "/tmp/go")
	g.ssh.Bastion.Restore()
	g.want(wait(), "ok 1/1 [] [] [] []")
	if created := g.created(); created != 1 {
		t.Errorf("%d Pods for one file", created)
	}
}

func TestShardsMoveBetweenAClusterAndAHost(t *testing.T) {
	g := newGate(t, 1, "", "[[host]]\nname = 'h2'\nslots = 1\nmax_load = 0")
	g.tests(2, "true")
	g.Commit()
	v := g.run("run")
	for _, host := range []string{"cluster", "h2"} {
		g.want(v, "ok 2/2 [] [] [] []")
		shard := v.Shards[0].ID
		if v = g.run("reroute", shard, "--to", host); !strings.Contains(fmt.Sprint(v.Shards), "{"+shard+" "+host+"}") {
			t.Fatalf("%s is not on %s: %s", shard, host, v.said)
		}
	}
	if said := g.run("hosts").said; !strings.Contains(said, "sha256:") || strings.Contains(said, `"ok": false`) {
		t.Error(said)
	}
}

func TestRefusalEndsTheRun(t *testing.T) {
	g := newGate(t, 4, "", "template = 'pod.yaml'")
	g.Write("pod.yaml", "spec: {hostNetwork: true}")
	g.tests(2, "true")
	g.Commit()
	if v := g.run("run"); v.Outcome != "error" || !strings.Contains(v.said, "PodSecurity") {
		t.Error(v.said)
	}
}
