package kube

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"shardgate/artifacts"
)

// podState is the part of a Pod that we read.
type podState struct {
	Metadata struct {
		Name              string
		Labels            map[string]string
		DeletionTimestamp string
	}
	Status struct {
		Phase, Reason, Message                   string
		Conditions                               []condition
		ContainerStatuses, InitContainerStatuses []containerStatus
	}
	// gone says that the cluster no longer has it.
	gone bool
}

type condition struct{ Type, Status, Reason, Message string }

type containerStatus struct {
	Name, Image, ImageID string
	State, LastState     struct {
		Running             *struct{}
		Waiting, Terminated *containerReason
	}
}

type containerReason struct {
	Reason, Message string
	ExitCode        int
}

func (p podState) job() string { return p.Metadata.Labels["job-name"] }

func (p podState) condition(kind string) condition {
	for _, c := range p.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return condition{}
}

func (p podState) ours() containerStatus {
	for _, c := range p.Status.ContainerStatuses {
		if c.Name == container {
			return c
		}
	}
	return containerStatus{}
}

func (p podState) scheduled() bool { return p.condition("PodScheduled").Status == "True" }
func (p podState) started() bool   { return p.ours().State.Running != nil }
func (p podState) ready() bool     { return p.started() && p.condition("Ready").Status == "True" }

// Death is the end of a Pod. It wraps the fault, which holds the reason and the last log lines.
type Death struct {
	*artifacts.Fault
	// OutOfMemory says that the whole container was killed at its memory limit.
	OutOfMemory bool
}

func (d *Death) Unwrap() error { return d.Fault }

const imageRemedy = "use an image that has bash, git, tar, coreutils, grep and find, built for the nodes' architecture"

// death says why a Pod has ended or is about to, or is nil. A Pod's phase is no guide: one that is
// deleted may be Succeeded, and one that is OOMKilled may have lost only a child long ago.
func (p podState) death() *Death {
	died := func(kind artifacts.FaultKind, remedy, format string, args ...any) *Death {
		return &Death{Fault: fault(kind, remedy, "Pod %s "+format, append([]any{p.Metadata.Name}, args...)...)}
	}
	ended := p.ours().State.Terminated
	switch disruption := p.condition("DisruptionTarget"); {
	case disruption.Status == "True":
		return died(artifacts.FaultLost, "", "was evicted: %s", cmp.Or(p.Status.Message, disruption.Message, disruption.Reason))
	case p.gone || p.Metadata.DeletionTimestamp != "":
		return died(artifacts.FaultLost, "", "was deleted")
	case p.Status.Phase == "Failed" && strings.HasPrefix(p.Status.Reason, "OutOf"):
		return died(artifacts.FaultBusy, "", "found no room on its node: %s", p.Status.Message)
	case p.Status.Phase == "Failed" && p.Status.Reason != "":
		return died(artifacts.FaultLost, "", "was ended by the cluster (%s): %s", p.Status.Reason, p.Status.Message)
	case ended == nil && p.Status.Phase == "Failed":
		for _, c := range p.Status.InitContainerStatuses {
			if t := c.State.Terminated; t != nil && t.ExitCode != 0 {
				return died(artifacts.FaultRefused, "mend that container in the template",
					"could not start: its container %s ended with status %d (%s)\n%s", c.Name, t.ExitCode, t.Reason, t.Message)
			}
		}
		return died(artifacts.FaultLost, "", "failed before it started")
	case ended == nil:
		return nil
	case ended.Reason == "OOMKilled" && ended.ExitCode == 137:
		death := died(artifacts.FaultLost, "raise `memory` under [host.kube], or give the file a [[rule]] with `memory`", "was killed at its memory limit (OOMKilled)")
		death.OutOfMemory = true
		return death
	case ended.Reason == "StartError" || ended.Reason == "ContainerCannotRun" || ended.ExitCode == 127 ||
		strings.Contains(ended.Message, "exec format error"):
		return died(artifacts.FaultRefused, imageRemedy, "could not start (%s): %s", ended.Reason, ended.Message)
	case ended.ExitCode == 0:
		return died(artifacts.FaultLost, "", "ended by itself, having heard nothing from its controller")
	}
	return died(artifacts.FaultLost, "", "ended with status %d (%s)\n%s", ended.ExitCode, ended.Reason, ended.Message)
}

// obstacle is what keeps a Pod from starting.
type obstacle struct {
	*artifacts.Fault
	// patience is how long it may last before we give up.
	patience time.Duration
}

const (
	// pendingLimit bounds the wait for a Pod, whatever the cause.
	pendingLimit = 10 * time.Minute
	// retryPatience covers one more try by the kubelet, which comes after 10 seconds.
	retryPatience = 15 * time.Second
)

func containsAny(text string, parts ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// isMissing wants the object's name too: the scheduler ends other messages with "not found", and
// a new node says it of a storage driver that has yet to start.
func isMissing(kinds, message string) bool {
	return regexp.MustCompile(`(` + kinds + `) "[^"]*" not found`).MatchString(message)
}

// keepPullFailures carries over why a pull failed. Older kubelets do not repeat it while they back off.
func (p podState) keepPullFailures(before podState) {
	earlier := slices.Concat(before.Status.InitContainerStatuses, before.Status.ContainerStatuses)
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		for _, old := range earlier {
			if now, was := c.State.Waiting, old.State.Waiting; old.Name == c.Name && now != nil && was != nil &&
				now.Reason == "ImagePullBackOff" && was.Reason == "ErrImagePull" {
				*now = *was
			}
		}
	}
}

// obstacle is nil while a Pod is merely on its way.
func (p podState) obstacle() *obstacle {
	if c := p.condition("PodScheduled"); c.Status == "False" {
		if isMissing("persistentvolumeclaim", c.Message) {
			return &obstacle{fault(artifacts.FaultRefused, "create the claim in this namespace, or take its volume out of the `template`",
				"the Pod cannot be placed: %s", c.Message), retryPatience}
		}
		if containsAny(c.Message, "unbound immediate persistentvolumeclaims") {
			return &obstacle{fault(artifacts.FaultBusy, "if this lasts, see `kubectl describe pvc`",
				"a claim in the template has no volume yet: %s", c.Message), pendingLimit}
		}
		return &obstacle{fault(artifacts.FaultBusy, "if this lasts, lower `cpu` or `memory`, or check the template's tolerations",
			"no node has room for a Pod (%s): %s", c.Reason, c.Message), pendingLimit}
	}
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		waiting := c.State.Waiting
		if waiting == nil {
			continue
		}
		refused := func(patience time.Duration, remedy, detail string) *obstacle {
			return &obstacle{fault(artifacts.FaultRefused, remedy, "container %s cannot start from the image %s (%s): %s",
				c.Name, c.Image, waiting.Reason, detail), patience}
		}
		const pullRemedy = "check `image`; a private registry needs imagePullSecrets in the `template`"
		switch waiting.Reason {
		case "InvalidImageName", "ErrImageNeverPull", "SignatureValidationFailed":
			return refused(0, pullRemedy, waiting.Message)
		case "ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "ImageInspectError":
			if containsAny(waiting.Message, "qps exceeded", "toomanyrequests", "too many requests") {
				return &obstacle{fault(artifacts.FaultBusy, "", "pulls of %s are being throttled: %s", c.Image, waiting.Message), pendingLimit}
			}
			if containsAny(waiting.Message, "not found", "unauthorized", "denied", "manifest unknown") {
				return refused(0, pullRemedy, waiting.Message)
			}
			return refused(retryPatience, pullRemedy, waiting.Message)
		case "CreateContainerConfigError", "CreateContainerError", "RunContainerError", "PreCreateHookError", "PreStartHookError", "PostStartHookError":
			return refused(retryPatience, "create what the `template` refers to in this namespace, or mend the template", waiting.Message)
		case "CrashLoopBackOff":
			return refused(retryPatience, "mend that container in the `template`", cmp.Or(c.LastState.Terminated, waiting).Message)
		}
	}
	return nil
}

var nodeSetupFailures = []string{
	"FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedPrepareDynamicResources",
	"FailedCreatePodSandBox", "FailedCreatePodContainer", "NetworkNotReady",
}

// eventObstacle reads a warning about a Job or its Pod, which is the only trace of some refusals.
func eventObstacle(reason, message string) *obstacle {
	refused := func(patience time.Duration, remedy string) *obstacle {
		return &obstacle{fault(artifacts.FaultRefused, remedy, "the cluster refuses the Pod: %s", message), patience}
	}
	switch {
	case reason == "FailedMount" && (isMissing("secret|configmap", message) || containsAny(message, "references non-existent")):
		return refused(retryPatience, "create the Secret or ConfigMap, with that key, in this namespace, or take its volume out of the `template`")
	case slices.Contains(nodeSetupFailures, reason):
		return &obstacle{fault(artifacts.FaultBusy, "if this lasts, see `kubectl describe pod`; a volume that Pods share must be ReadWriteMany",
			"a Pod's node cannot set it up (%s): %s", reason, message), pendingLimit}
	case reason != "FailedCreate":
		return nil
	case containsAny(message, "exceeded quota"):
		return &obstacle{fault(artifacts.FaultBusy, "if this lasts, lower `slots`, `cpu` or `memory`, or have the quota raised",
			"the namespace's quota is used up: %s", message), pendingLimit}
	case containsAny(message, "podsecurity"):
		return refused(0, "take what it names out of the `template`, or use a namespace that allows it")
	case containsAny(message, "status unknown for quota"):
		return nil
	case containsAny(message, "error looking up service account"):
		// A new namespace gets its default one a moment later.
		return refused(retryPatience, "create that service account in this namespace, or take serviceAccountName out of the `template`")
	case containsAny(message, "forbidden", "denied", "invalid"):
		return refused(2*time.Second, "change `cpu`, `memory` or the `template` to fit the namespace's policy")
	}
	return &obstacle{fault(artifacts.FaultHost, "", "the cluster cannot create the Pod: %s", message), 4 * retryPatience}
}

// kubectlFault reads kubectl's own complaint, since its exit status is 1 for everything.
func kubectlFault(doing string, status int, stderr string) *artifacts.Fault {
	// Its log lines repeat the complaint, at length.
	lines := slices.DeleteFunc(strings.Split(strings.TrimSpace(stderr), "\n"), func(line string) bool {
		return strings.Contains(line, "memcache.go") || strings.HasPrefix(line, "Warning:")
	})
	said := strings.Join(slices.Compact(lines), "\n")
	is := func(kind artifacts.FaultKind, remedy string) *artifacts.Fault {
		return fault(kind, remedy, "kubectl could not %s: %s", doing, said)
	}
	switch {
	case status == 126 || status == 127:
		return is(artifacts.FaultMissingTool, "install kubectl on that host, or set `kubectl` under [host.kube] to its path")
	case containsAny(said, "no space left"):
		return is(artifacts.FaultDiskFull, "free space in the temporary folder of the host that runs kubectl")
	case containsAny(said, "context was not found", "no context exists") || containsAny(said, "context \"") && containsAny(said, "does not exist"):
		return is(artifacts.FaultRefused, "set `context` to one that `kubectl config get-contexts` lists on that host")
	case containsAny(said, "localhost:8080", "error loading config file", "error: stat ", "invalid configuration", "no configuration has been provided"):
		return is(artifacts.FaultRefused, "kubectl has no usable kubeconfig on that host: set `kubeconfig` and `context` under [host.kube]")
	case isMissing("namespaces", said), containsAny(said, "being terminated"):
		return is(artifacts.FaultRefused, "create the namespace, or set `namespace` under [host.kube] to one that exists")
	case containsAny(said, "exceeded quota", "too many requests"):
		return is(artifacts.FaultBusy, "")
	case containsAny(said, "failed calling webhook"):
		// The rest is the API server's trouble with that webhook, and says nothing of our certificates or rights.
		return is(artifacts.FaultUnreachable, "have that admission webhook mended")
	case containsAny(said, "unauthorized", "must be logged in", "provide credentials", "getting credentials"):
		return is(artifacts.FaultAuth, "log in to the cluster again on the host that runs kubectl")
	case containsAny(said, "forbidden") && containsAny(said, " cannot "):
		return is(artifacts.FaultRefused, "check `namespace`, and have this user bound to the Role in docs/kubernetes.md there")
	case containsAny(said, "is invalid", "badrequest", "forbidden", "denied the request", "error validating data"):
		return is(artifacts.FaultRefused, "mend what it names under [host.kube] or in the `template`")
	case containsAny(said, "x509"):
		return is(artifacts.FaultRefused, "renew the kubeconfig on that host: it does not match the cluster's certificate")
	}
	return is(artifacts.FaultUnreachable, "see whether `kubectl get pods` works on that host")
}
