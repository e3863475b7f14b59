package kube

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"shardgate/artifacts"
	"shardgate/scripts/kubelab"
)

const withoutGit = `spec:
  volumes: [{name: b, emptyDir: {}}]
  initContainers:
    - {name: link, image: ` + kubelab.Image + `, command: [bash, -c, "ln -s /usr/bin/* /b; rm /b/git"], volumeMounts: [{name: b, mountPath: /b}]}
  containers: [{name: shardgate, env: [{name: PATH, value: /b}], volumeMounts: [{name: b, mountPath: /b}]}]`

func TestRefusalsAreNamed(t *testing.T) {
	template := func(text string) func(*Options) { return func(o *Options) { o.Template = []byte(text) } }
	image := func(name string) func(*Options) { return func(o *Options) { o.Image = name } }
	for name, test := range map[string]struct {
		spoil func(*Options)
		words []string
	}{
		"context":        {func(o *Options) { o.Context = "prod" }, []string{"prod", "get-contexts"}},
		"kubeconfig":     {func(o *Options) { o.Kubeconfig = "/absent" }, []string{"/absent", "`kubeconfig`"}},
		"namespace":      {func(o *Options) { o.Namespace, o.Kubeconfig = "nowhere", "" }, []string{"nowhere", "create the namespace"}},
		"rights":         {func(o *Options) { o.Namespace = "default" }, []string{"forbidden", "Role"}},
		"quantity":       {func(o *Options) { o.CPU = "lots" }, []string{"quantities"}},
		"image name":     {image("Not An Image"), []string{"InvalidImageName"}},
		"image absent":   {image("localhost/absent:1"), []string{"localhost/absent:1", "imagePullSecrets"}},
		"image, no bash": {image("localhost/pause:lab"), []string{"StartError", "has bash"}},
		"tool missing":   {template(withoutGit), []string{"the image has no git"}},
		"pod security":   {template("spec: {volumes: [{name: h, hostPath: {path: /tmp}}]}"), []string{"PodSecurity", "hostPath"}},
		"account":        {template("spec: {serviceAccountName: tester}"), []string{`"tester" not found`, "serviceAccountName"}},
		"misspelt":       {template("spec: {tolerashuns: []}"), []string{"tolerashuns"}},
		"secret":         {template("spec: {containers: [{name: shardgate, envFrom: [{secretRef: {name: npm}}]}]}"), []string{`"npm" not found`}},
		"secret volume":  {template("spec: {volumes: [{name: s, secret: {secretName: npm}}], containers: [{name: shardgate, volumeMounts: [{name: s, mountPath: /s}]}]}"), []string{`"npm" not found`}},
		"volume's key":   {template("spec: {volumes: [{name: s, configMap: {name: kube-root-ca.crt, items: [{key: npm, path: p}]}}], containers: [{name: shardgate, volumeMounts: [{name: s, mountPath: /s}]}]}"), []string{"npm", "with that key"}},
		"claim":          {template("spec: {volumes: [{name: c, persistentVolumeClaim: {claimName: gate-cache}}]}"), []string{`"gate-cache" not found`, "create the claim"}},
		"init container": {template("spec: {initContainers: [{name: warm, image: " + kubelab.Image + ", command: [bash, -c, 'echo cache is gone; exit 3']}]}"), []string{"warm", "cache is gone"}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			test.spoil(&b.options)
			jobs, err := b.cluster().Create(t.Context(), Size{Slot: 1})
			if err == nil {
				err = jobs[0].Await(t.Context(), nil)
			}
			if err == nil {
				// A Pod counts as ready for the moment that it takes to find a tool missing.
				eventually(t, "the Pod ends", func() bool { return jobs[0].Death() != nil })
				err = jobs[0].Death()
			}
			wantFault(t, err, artifacts.FaultRefused, test.words...)
		})
	}
}

func TestBusyClusterIsWaitedFor(t *testing.T) {
	t.Run("quota", func(t *testing.T) {
		b := newBench(t)
		b.kubectl("create", "quota", "one", "--hard=pods=1")
		cluster := b.cluster()
		first, _ := b.start(cluster, Size{Slot: 1})
		var told *artifacts.Fault
		err := must(cluster.Create(t.Context(), Size{Slot: 2}))[0].Await(t.Context(), func(busy *artifacts.Fault) {
			told = busy
			first.Delete()
		})
		if err != nil {
			t.Fatal(err)
		}
		wantFault(t, told, artifacts.FaultBusy, "quota")
	})
	for name, test := range map[string]struct{ object, volume, words string }{
		"claim without a volume": {
			"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: slow}, spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}",
			"persistentVolumeClaim: {claimName: slow}", "describe pvc",
		},
		"storage driver": {
			"{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: late.example.com}, spec: {volumeLifecycleModes: [Ephemeral]}}",
			"csi: {driver: late.example.com}", "late.example.com",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.Run(t, "---\n"+test.object, "kubectl", "-n", b.options.Namespace, "create", "-f", "-")
			b.options.Template = []byte("spec: {volumes: [{name: v, " + test.volume + "}], containers: [{name: shardgate, volumeMounts: [{name: v, mountPath: /v}]}]}")
			ctx, stop := context.WithCancelCause(t.Context())
			err := must(b.cluster().Create(ctx, Size{Slot: 1}))[0].Await(ctx, func(busy *artifacts.Fault) { stop(busy) })
			wantFault(t, cmp.Or(context.Cause(ctx), err), artifacts.FaultBusy, test.words)
		})
	}
	t.Run("no room", func(t *testing.T) {
		ctx, stop := context.WithCancelCause(t.Context())
		_ = must(newBench(t).cluster().Create(ctx, Size{Slot: 1, Memory: 1 << 50}))[0].Await(ctx, func(busy *artifacts.Fault) { stop(busy) })
		wantFault(t, context.Cause(ctx), artifacts.FaultBusy, "Insufficient memory")
	})
}

// The lab has no registry, so these states are written out as the kubelet's source words them.
func TestWhyAPullFailedOutlastsItsBackOff(t *testing.T) {
	for _, test := range []struct {
		reason, message string
		kind            artifacts.FaultKind
		next            string
	}{
		{"ErrImagePull", "429 Too Many Requests", artifacts.FaultBusy, "ImagePullBackOff"},
		{"ErrImagePull", "manifest unknown", artifacts.FaultRefused, "ImagePullBackOff"},
		{"SignatureValidationFailed", "the signature validation failed", artifacts.FaultRefused, ""},
		{"RegistryUnavailable", "the registry is unavailable", artifacts.FaultRefused, ""},
		{"ImageInspectError", "Failed to inspect image", artifacts.FaultRefused, ""},
	} {
		job := &Job{}
		wait := func(reason, message string) {
			pod, _ := parsePod(`p||{}|{"containerStatuses": [{"name": "shardgate", "state": {"waiting": {"reason": "` + reason + `", "message": "` + message + `"}}}]}`)
			job.observe(pod, time.Now())
		}
		wait(test.reason, test.message)
		if test.next != "" {
			wait(test.next, "Back-off pulling image")
			wait(test.next, "Back-off pulling image")
		}
		blocked := job.pod.obstacle()
		if blocked == nil {
			t.Fatalf("%s is no obstacle", test.reason)
		}
		wantFault(t, blocked.Fault, test.kind, test.message)
	}
}

func TestBrokenWebhookIsNotBlamedOnTheKubeconfig(t *testing.T) {
	b := newBench(t)
	// The API server itself answers there, with a certificate that a webhook's client does not trust.
	b.Run(t, `{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": "`+b.options.Namespace+`"},
		"webhooks": [{"name": "policy.example.com", "clientConfig": {"url": "https://127.0.0.1:6443/"}, "sideEffects": "None", "admissionReviewVersions": ["v1"],
		"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "`+b.options.Namespace+`"}},
		"rules": [{"apiGroups": ["batch"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["jobs"]}]}]}`, "kubectl", "create", "-f", "-")
	cluster := b.cluster()
	var err error
	eventually(t, "the webhook is asked", func() bool { _, err = cluster.Create(t.Context(), Size{Slot: 1}); return err != nil })
	wantFault(t, err, artifacts.FaultUnreachable, "x509", "webhook mended")
}

func TestCheck(t *testing.T) {
	check := func(b *bench) (passed string, last artifacts.Check) {
		checks, _ := b.cluster().Check(b.t.Context())
		for _, last = range checks {
			if last.OK {
				passed += last.Name + " "
			}
		}
		return passed, last
	}
	t.Run("kubectl on the login shell's PATH", func(t *testing.T) {
		b := newBench(t)
		shell := filepath.Join(t.TempDir(), "shell")
		if err := os.WriteFile(shell, []byte("#!/bin/sh\nprintf Welcome\nPATH="+filepath.Dir(b.Kubectl)+":$PATH exec sh\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		b.options.Kubectl, b.link.shell = "", shell
		if passed, last := check(b); passed != "kubectl context rights namespace image pod " {
			t.Errorf("passed %s, then %+v", passed, last)
		}
	})
	t.Run("no kubectl", func(t *testing.T) {
		b := newBench(t)
		b.options.Kubectl = "~/absent/kubectl"
		if passed, last := check(b); passed != "" || !strings.Contains(last.Remedy, "install kubectl") {
			t.Errorf("passed %s, then %+v", passed, last)
		}
	})
	t.Run("no exec", func(t *testing.T) {
		b := newBenchWithRole(t, strings.Replace(documentedRole(), "pods/exec", "pods/log", 1))
		if passed, last := check(b); passed != "kubectl context " || !strings.HasSuffix(last.Detail, "may not create pods/exec, get pods/exec") {
			t.Errorf("passed %s, then %+v", passed, last)
		}
		_, err := must(b.cluster().Create(t.Context(), Size{Slot: 1}))[0].Connect(t.Context())
		wantFault(t, err, artifacts.FaultRefused, "pods/exec", "Role")
	})
}

func TestBadOptionsAreRefusedWithoutACluster(t *testing.T) {
	for want, options := range map[string]Options{
		"no image":        {},
		"not a quantity":  {Image: "i", Memory: "plenty"},
		"is a Deployment": {Image: "i", Template: []byte("kind: Deployment")},
		"tolerations":     {Image: "i", Template: []byte("tolerations: []")},
		"named shardgate": {Image: "i", Template: []byte("spec: {containers: [{name: tests}]}")},
		"spec.containers": {Image: "i", Template: []byte("spec: {containers: [db]}")},
	} {
		if err := options.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := (Options{Image: "i", Template: []byte("\ufeffkind: Pod\r\nspec: {}\r\n")}).Validate(); err != nil {
		t.Errorf("a template saved on Windows: %v", err)
	}
}
