package cluster_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"shardgate/scripts/kubelab"
	"shardgate/scripts/testenv"
)

// hog needs more than the usual Pod has, and less than twice that.
const hog = "head -c 200M /dev/zero | tail -n 1 >/dev/null"

func TestRightVerdictDespiteAHogAndADeletedPod(t *testing.T) {
	g := newGate(t, 4, "", "")
	g.tests(196, "sleep 0.05")
	g.Write("t/old.sh", "exit 1")
	g.Write("t/hog.sh", hog)
	g.Write("t/slow.sh", "touch /dev/shm/busy; sleep 15; rm /dev/shm/busy")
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
	g.Write("pod.yaml", "spec: {volumes: [{name: c, hostPath: {path: /var/lib/cache}}], containers: [{name: shardgate, volumeMounts: [{name: c, mountPath: /shardgate-cache}]}]}")
	const age = `touch -d '15 days ago' *`
	for i, step := range []struct {
		before, lock, installer, warning string
		files                            int
	}{
		{"chmod 755 .", "0", "==", "fsGroup", 0},
		{"chmod 777 .; touch theirs.tar", "1", "==", "", 2},
		{age, "1", "!=", "", 2},
		{"", "2", "==", "", 3},
		{age, "3", "==", "", 2},
	} {
		onNode := func(script string) string {
			return g.lab.Run(t, "", "bash", "-ec", "mkdir -p /var/lib/cache; cd /var/lib/cache; "+script)
		}
		onNode(step.before)
		g.Write("lock", step.lock)
		g.tests(1, `[[ -s lib/by && $(<lib/by) `+step.installer+` "$HOSTNAME" ]]`)
		g.Commit()
		g.want(g.run("run"), "ok 1/1 [] [] [] []", step.warning)
		if files := strings.Fields(onNode("ls")); len(files) != step.files {
			t.Errorf("after run %d the volume holds %s", i+1, files)
		}
	}
}

// heldInstall waits for the test to make /dev/shm/go in its Pod.
const heldInstall = `deps = { install = "touch /dev/shm/busy; until [[ -e /dev/shm/go ]]; do sleep 1; done; mkdir lib; echo $HOSTNAME >lib/by", paths = ["lib"] }`

// slotVariable gives a container its Job's slot as $SLOT.
const slotVariable = `{name: SLOT, valueFrom: {fieldRef: {fieldPath: "metadata.labels['shardgate/slot']"}}}`

func TestEightPodsStartBeforeTheListingAndAreToldApart(t *testing.T) {
	g := newGate(t, 8, heldInstall,
		"template = 'pod.yaml'\n[[rule]]\nmatch = 't/*'\nalone = true")
	g.Write("pod.yaml", "spec: {containers: [{name: shardgate, env: ["+slotVariable+", {name: DB_PASSWORD, value: set}]}]}")
	g.tests(16, `sleep 1; [[ -s lib/by && $SHARDGATE_SLOT == "$SLOT" && $DB_PASSWORD == set ]]`)
	g.Commit()
	_, wait := g.start("run")
	installer := g.busyPod()
	if jobs := strings.Fields(g.kubectl("get", "jobs", "-o", "name")); len(jobs) != 8 {
		t.Errorf("during the install there are the Jobs %s", jobs)
	}
	g.kubectl("wait", "--for=condition=Ready", "--timeout=4m", "pods", "--all")
	g.kubectl("exec", installer, "--", "touch", "/dev/shm/go")
	g.want(wait(), "ok 16/16 [] [] [] []")
}

func TestSuitesThatAreSetUpAlikeInstallOnce(t *testing.T) {
	g := newGate(t, 2, "name = 'a'\n"+heldInstall+"\n[[suite]]\nname = 'b'\nrunner = 'command'\ncommand = 'bash {file}'\ninclude = ['u/*.sh']\n"+heldInstall, "")
	g.tests(1, "[[ -e lib/by ]]")
	g.Write("u/0.sh", "[[ -e lib/by ]]")
	g.Commit()
	_, wait := g.start("run")
	installer := g.busyPod()
	g.kubectl("wait", "--for=condition=Ready", "--timeout=4m", "pods", "--all")
	g.kubectl("exec", installer, "--", "sleep", "5")
	if busy := g.busyPods(); len(busy) != 1 {
		t.Fatalf("%s install at once", busy)
	}
	g.kubectl("exec", installer, "--", "touch", "/dev/shm/go")
	g.want(wait(), "ok 2/2 [] [] [] []")
}

func TestPodsAreSetUpSideBySide(t *testing.T) {
	const heldSetup = "setup = 'touch /dev/shm/busy; until [[ -e /dev/shm/go ]]; do sleep 0.2; done'\n"
	const deps = `deps = { install = "mkdir lib; echo $HOSTNAME >lib/by", inputs = ["lock"], paths = ["lib"] }`
	for name, test := range map[string]struct {
		suite string
		// installs has a number for each run.
		installs []int
	}{"no install": {heldSetup, []int{0}}, "handed on, then cached": {heldSetup + deps, []int{1, 0}}} {
		t.Run(name, func(t *testing.T) {
			g := newGate(t, 3, test.suite, "template = 'pod.yaml'")
			g.kubectl("label", "namespace", g.namespace, "pod-security.kubernetes.io/enforce-")
			g.lab.Run(t, "", "mkdir", "-m", "777", "/var/lib/"+g.namespace)
			g.Write("pod.yaml", "spec: {volumes: [{name: c, hostPath: {path: /var/lib/"+g.namespace+"}}], containers: [{name: shardgate, volumeMounts: [{name: c, mountPath: /shardgate-cache}]}]}")
			g.Write("lock", "1")
			g.tests(3, "true")
			g.Commit()
			for _, want := range test.installs {
				_, wait := g.start("run", "--fresh")
				pods, installs := g.awaitBusyPods(3), 0
				for _, pod := range pods {
					installs += len(g.kubectl("exec", pod, "--", "bash", "-c", `grep -rqx --include=by "$HOSTNAME" /shardgate && printf x; true`))
				}
				for _, pod := range pods {
					// The run may end before the last Pod is let go.
					_ = exec.Command(g.lab.Kubectl, "-n", g.namespace, "exec", pod, "--", "bash", "-c", "rm /dev/shm/busy; touch /dev/shm/go").Run()
				}
				if g.want(wait(), "ok 3/3 [] [] [] []"); installs != want {
					t.Errorf("%d Pods installed, want %d", installs, want)
				}
			}
		})
	}
}

func TestInstallThatWritesElsewhereRunsInEveryPod(t *testing.T) {
	for folder, warning := range map[string]string{
		"~/.cache/browsers": "also wrote /home/runner/.cache/browsers", "/tmp/browsers": "also wrote /tmp/browsers", "~/.cache/pip": "",
		// The relay's own folder changes during any install that is long enough.
		"$(ls -d /tmp/shardgate.*)": "",
	} {
		t.Run(folder, func(t *testing.T) {
			g := newGate(t, 2, `deps = { install = "mkdir -p lib `+folder+`/made; echo $HOSTNAME >lib/by", paths = ["lib"] }`,
				"[[rule]]\nmatch = 't/large.sh'\nmemory = '300MiB'")
			g.tests(1, "true")
			// It has a Job of its own, which is not the first.
			if warning != "" {
				g.Write("t/large.sh", "[[ -d "+folder+"/made ]]")
			} else {
				g.Write("t/large.sh", `[[ $(<lib/by) == sg-* && $(<lib/by) != "$HOSTNAME" ]]`)
			}
			g.Commit()
			g.want(g.run("run"), "ok 2/2 [] [] [] []", warning)
		})
	}
}

func TestTemplatesSecretsAreMasked(t *testing.T) {
	g := newGate(t, 1, "", "template = 'pod.yaml'")
	g.kubectl("create", "secret", "generic", "one", "--from-literal=key=hidden-by-key")
	g.kubectl("create", "secret", "generic", "all", "--from-literal=API_TOKEN=hidden-by-name",
		"--from-literal=DATABASE=db://u:hidden-in-url@db/x", "--from-literal=REGION=shown-region")
	g.Write("pod.yaml", `spec: {containers: [{name: shardgate, envFrom: [{secretRef: {name: all}}],
  env: [{name: LICENCE, valueFrom: {secretKeyRef: {name: one, key: key}}}, {name: DB_PASSWORD, value: shown-literal}]}]}`)
	g.tests(1, `url=${DATABASE#*u:}; echo "<$LICENCE $API_TOKEN ${url%@*} $REGION $DB_PASSWORD>"; exit 1`)
	g.Commit()
	g.want(g.run("run"), "regression 0/1 [{t/000.sh failed}] [] [] []", "************* ************** ************* shown-region shown-literal")
	if found, _ := exec.Command("find", g.ledger, "-type", "f", "-exec", "zgrep", "-l", "hidden-", "{}", "+").Output(); len(found) > 0 {
		t.Errorf("a secret is in %s", found)
	}
}

func TestOnePodsRefusalIsNotTheClusters(t *testing.T) {
	g := newGate(t, 2, "", "template = 'pod.yaml'")
	g.Write("pod.yaml", "spec: {initContainers: [{name: init, image: "+kubelab.Image+", env: ["+slotVariable+
		"], command: [bash, -c, '[[ $SLOT != 1 ]] || { echo bad node; exit 1; }']}]}")
	g.tests(6, "sleep 4")
	g.Commit()
	g.want(g.run("run"), "ok 6/6 [] [] [] []", "bad node")
}

func TestPodsKeepToOneArchitecture(t *testing.T) {
	g := newGate(t, 2, heldInstall, "template = 'pod.yaml'")
	// The second Pod answers when it is told what to say.
	g.Write("pod.yaml", `spec:
  volumes: [{name: b, emptyDir: {}}]
  initContainers:
    - name: fake
      image: `+kubelab.Image+`
      env: [`+slotVariable+`]
      command: [bash, -ec, "[[ $SLOT != 1 ]] || exit 0; printf '#!/bin/sh\\nuntil cat /tmp/uname 2>/dev/null; do sleep 1; done' >/b/uname; chmod +x /b/uname"]
      volumeMounts: [{name: b, mountPath: /b}]
  containers: [{name: shardgate, volumeMounts: [{name: b, mountPath: /usr/local/bin}]}]`)
	g.tests(2, "sleep 3")
	g.Commit()
	_, wait := g.start("run")
	first := g.busyPod()
	g.kubectl("wait", "--for=condition=Ready", "--timeout=4m", "pods", "--all")
	second := g.kubectl("get", "pods", "--selector=shardgate/slot=2", "-o", "name")
	g.kubectl("exec", second, "--", "bash", "-c", "echo Linux sparc >/tmp/new; mv /tmp/new /tmp/uname")
	g.kubectl("wait", "--for=delete", "--timeout=4m", second)
	g.kubectl("exec", first, "--", "touch", "/dev/shm/go")
	g.want(wait(), "ok 2/2 [] [] [] []", "is on sparc")
}

func TestPodThatMakesWayRunsItsTeardown(t *testing.T) {
	// Only the first Pod, which is too small for the file, has a teardown that is heard of.
	g := newGate(t, 1, "slot_setup = 'true'\nslot_teardown = '(($(</sys/fs/cgroup/memory/memory.limit_in_bytes) > 200 << 20))'", "[[rule]]\nmatch = 't/*'\nmemory = '300MiB'\n")
	g.tests(1, "true")
	g.Commit()
	g.want(g.run("run"), "ok 1/1 [] [] [] []", "slot_teardown failed")
}

func TestContinuedRunTakesAMendedImage(t *testing.T) {
	g := newGate(t, 1, "", "")
	// A run in which no test passes has no verdict, and is continued.
	g.tests(1, "[[ $IMAGE_TAG == next ]]")
	g.Commit()
	g.Git("tag", "v1.0.0")
	g.Write("app", "new")
	g.Commit()
	config, err := os.ReadFile(filepath.Join(g.Root, "shardgate.toml"))
	testenv.Must(t, err)
	for _, step := range [][2]string{{kubelab.Image, "error"}, {kubelab.NextImage, "ok"}} {
		g.Write("other.toml", strings.Replace(string(config), kubelab.Image, step[0], 1))
		if v := g.run("run", "--config", "other.toml"); v.Outcome != step[1] {
			t.Fatalf("with %s: %s", step[0], v.said)
		}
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
	g.tests(1, "mkdir /dev/shm/busy && for i in {1..240}; do [[ -e /dev/shm/go ]] && exit; sleep 1; done; exit 1")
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
	g.kubectl("exec", pod, "--", "touch", "/dev/shm/go")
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
