package kube

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"sigs.k8s.io/yaml"

	"shardgate/shell"
)

//go:embed assets/keeper.sh
var keeperScript string

const (
	// container is the name of ours. Any other in a template is a sidecar.
	container = "shardgate"
	leaseFile = Volume + "/lease"

	runLabel    = "shardgate/run"
	hostLabel   = "shardgate/host"
	slotLabel   = "shardgate/slot"
	memoryLabel = "shardgate/memory"
	// specLabel tells an earlier controller's Pods from those that today's settings would make.
	specLabel = "shardgate/spec"

	defaultCPU    = "1"
	defaultMemory = "2Gi"
	defaultUser   = 1000

	// jobDeadline ends a Job whose Pod never starts, and so never notices that we have gone.
	jobDeadline = 24 * time.Hour
	// keepFinished leaves time to read why a Pod failed.
	keepFinished = time.Minute
)

type object = map[string]any

// child returns the object under a key, which it makes if there is none.
func child(parent object, key string) object {
	found, ok := parent[key].(object)
	if !ok {
		found = object{}
		parent[key] = found
	}
	return found
}

// fill leaves a null standing, which is how a template does without one of our defaults.
func fill(target, defaults object) {
	for key, value := range defaults {
		if _, set := target[key]; !set {
			target[key] = value
		}
	}
}

func list(parent object, key string) []any {
	items, _ := parent[key].([]any)
	return items
}

// blueprint is the Pod that the options ask for, before it is given to a Job.
type blueprint struct {
	pod []byte
	// spec is a digest of the Pod and its image's name.
	spec string
	// memory is the limit in bytes.
	memory    int64
	templated bool
	secrets   secretSources
}

func parseTemplate(text []byte) (object, error) {
	var shape struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Metadata   object `json:"metadata"`
		Spec       object `json:"spec"`
	}
	const hint = "\nhint: the template is a Pod's YAML, with its settings under `spec:`"
	if err := yaml.UnmarshalStrict(text, &shape); err != nil {
		return nil, fmt.Errorf("the Pod template cannot be read: %w"+hint, err)
	}
	if shape.Kind != "" && shape.Kind != "Pod" {
		return nil, fmt.Errorf("the Pod template is a %s"+hint, shape.Kind)
	}
	for _, key := range []string{"containers", "initContainers", "volumes"} {
		items, isList := shape.Spec[key].([]any)
		unnamed := func(item any) bool { fields, _ := item.(object); return fields["name"] == nil }
		if (shape.Spec[key] != nil && !isList) || slices.ContainsFunc(items, unnamed) {
			return nil, fmt.Errorf("the Pod template's spec.%s is not a list of items with a name"+hint, key)
		}
	}
	for _, item := range list(shape.Spec, "containers") {
		if fields := item.(object); fields["name"] != container && fields["image"] == nil {
			return nil, fmt.Errorf("the Pod template's container %v has no image\nhint: the one that runs the tests is named %s", fields["name"], container)
		}
	}
	metadata := object{"labels": shape.Metadata["labels"], "annotations": shape.Metadata["annotations"]}
	return object{"metadata": metadata, "spec": shape.Spec}, nil
}

// Validate finds what is wrong with the options without asking the cluster.
func (o Options) Validate() error {
	_, err := newBlueprint(o, DefaultLease)
	return err
}

func newBlueprint(o Options, lease time.Duration) (blueprint, error) {
	if o.Image == "" {
		return blueprint{}, errors.New("no image is given for the Pods\nhint: set `image` under [host.kube]")
	}
	pod, err := parseTemplate(o.Template)
	if err != nil {
		return blueprint{}, err
	}
	if pod["spec"].(object) == nil {
		pod["spec"] = object{}
	}
	spec := child(pod, "spec")
	ours := separateSidecars(spec)
	ours["command"] = []string{"bash", "-c", keeperScript, "shardgate", leaseFile, strconv.Itoa(int(lease.Seconds()))}
	delete(ours, "args")
	secrets := findSecretSources(ours)
	ours["env"] = append(list(ours, "env"), object{"name": "SG_KEEP", "value": variablesSet(ours)})
	ours["volumeMounts"] = append(list(ours, "volumeMounts"), object{"name": container, "mountPath": Volume})
	spec["volumes"] = append(list(spec, "volumes"), object{"name": container, "emptyDir": object{}})
	spec["restartPolicy"] = "Never"
	fill(spec, object{"automountServiceAccountToken": false, "enableServiceLinks": false, "terminationGracePeriodSeconds": 5})
	// The cluster's autoscaler would otherwise take a busy Pod for one that is free to move.
	fill(child(child(pod, "metadata"), "annotations"), object{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"})
	restrict(spec)

	setResource(ours, "cpu", o.CPU, o.CPULimit, defaultCPU)
	limit := setResource(ours, "memory", o.Memory, o.MemoryLimit, defaultMemory)
	memory, err := humanize.ParseBytes(limit)
	if err != nil {
		return blueprint{}, fmt.Errorf("the Pods' memory, %q, is not a quantity\nhint: write it like 512Mi or 6Gi", limit)
	}
	text, err := json.Marshal(pod)
	return blueprint{pod: text, spec: shell.Digest(text, o.Image), memory: int64(memory), templated: len(o.Template) > 0, secrets: secrets}, err
}

// variablesSet names the variables that tests get even if they look like credentials. Which ones
// envFrom sets is not known here, so it keeps them all.
func variablesSet(ours object) string {
	if len(list(ours, "envFrom")) > 0 {
		return "*"
	}
	var names []string
	for _, item := range list(ours, "env") {
		variable, _ := item.(object)
		names = append(names, fmt.Sprint(variable["name"]))
	}
	return strings.Join(names, " ")
}

// separateSidecars leaves our container alone in the list, and returns it. The others become init
// containers that keep running, because only those end when ours does.
func separateSidecars(spec object) object {
	ours := object{"name": container}
	for _, item := range list(spec, "containers") {
		if other := item.(object); other["name"] == container {
			ours = other
		} else {
			other["restartPolicy"] = "Always"
			spec["initContainers"] = append(list(spec, "initContainers"), other)
		}
	}
	spec["containers"] = []any{ours}
	return ours
}

// restrict gives the Pod what PodSecurity's restricted level demands, where the template is silent.
func restrict(spec object) {
	security := child(spec, "securityContext")
	fill(security, object{"runAsUser": defaultUser, "runAsGroup": defaultUser, "seccompProfile": object{"type": "RuntimeDefault"}})
	for _, item := range slices.Concat(list(spec, "containers"), list(spec, "initContainers")) {
		// The kubelet then puts a failed container's last log lines in the Pod's status.
		fill(item.(object), object{"terminationMessagePolicy": "FallbackToLogsOnError"})
		own := child(item.(object), "securityContext")
		if fmt.Sprint(cmp.Or(own["runAsUser"], security["runAsUser"])) != "0" && own["privileged"] != true {
			fill(own, object{"runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": object{"drop": []string{"ALL"}}})
		}
	}
}

// setResource prefers the options to the template, and lets a request and a limit stand in for each
// other. It returns the limit.
func setResource(ours object, name, request, limit, fallback string) string {
	requests, limits := child(child(ours, "resources"), "requests"), child(child(ours, "resources"), "limits")
	written := func(in object) string {
		if number, ok := in[name].(float64); ok {
			return strconv.FormatFloat(number, 'f', -1, 64)
		}
		text, _ := in[name].(string)
		return text
	}
	request, limit = cmp.Or(request, written(requests)), cmp.Or(limit, written(limits))
	request, limit = cmp.Or(request, limit, fallback), cmp.Or(limit, request, fallback)
	requests[name], limits[name] = request, limit
	return limit
}

func (o Owner) labels() object {
	return object{runLabel: o.Run, hostLabel: shell.Digest(o.Host)[:8]}
}

func (o Owner) selector() string {
	return fmt.Sprintf("%s=%s,%s=%s", runLabel, o.Run, hostLabel, o.labels()[hostLabel])
}

func (b blueprint) job(owner Owner, job *Job) (object, error) {
	var pod object
	decoder := json.NewDecoder(bytes.NewReader(b.pod))
	decoder.UseNumber()
	if err := decoder.Decode(&pod); err != nil {
		return nil, err
	}
	labels := owner.labels()
	labels["app.kubernetes.io/managed-by"] = "shardgate"
	labels[slotLabel], labels[specLabel] = strconv.Itoa(job.Slot), b.spec
	ours := list(child(pod, "spec"), "containers")[0].(object)
	ours["image"] = job.image
	if job.arch != "" {
		child(child(pod, "spec"), "nodeSelector")["kubernetes.io/arch"] = job.arch
	}
	if job.Memory > 0 {
		memory := strconv.FormatInt(job.Memory, 10)
		labels[memoryLabel] = memory
		setResource(ours, "memory", memory, memory, "")
	}
	maps.Copy(child(child(pod, "metadata"), "labels"), labels)
	return object{
		"apiVersion": "batch/v1", "kind": "Job",
		"metadata": object{"name": job.Name, "labels": labels},
		"spec": object{
			"backoffLimit": 0, "template": pod,
			"activeDeadlineSeconds": jobDeadline.Seconds(), "ttlSecondsAfterFinished": keepFinished.Seconds(),
		},
	}, nil
}
