// Package kube reaches Pods by running kubectl on another machine.
//
// A Cluster makes Jobs and watches their Pods. A Job is a remote.Route to its Pod, and a Pod is a
// remote.Machine. However many Pods there are, the machine that has kubectl sees one conversation,
// and each Pod one standing kubectl exec.
package kube

import "time"

// Options describe a cluster, and the Pods that we ask it for.
type Options struct {
	// Kubectl and Kubeconfig are paths on the machine that runs kubectl; empty means its defaults.
	Kubectl, Kubeconfig string
	Context, Namespace  string
	Image               string
	// CPU and Memory are the requests, as Kubernetes quantities. Empty fields take defaults.
	CPU, Memory           string
	CPULimit, MemoryLimit string
	// Template is the YAML of a Pod to start from, or nil.
	Template []byte
}

// Owner says whose Jobs these are. A later controller with the same Run and Host finds them again.
type Owner struct {
	// Run is at most 40 lower-case letters, digits and dashes.
	Run string
	// Host is the cluster's name in the pool.
	Host string
	// Path is put before the PATH on which kubectl is looked for.
	Path []string
	// Lease is how long a Pod outlives the last word from its controller; 0 means DefaultLease.
	Lease time.Duration
	// Digest is the image that the run has used so far; empty lets the first Pod decide.
	Digest string
}

// DefaultLease is long enough for a laptop to change networks.
const DefaultLease = 10 * time.Minute

// Size is what sets one Job apart from the others.
type Size struct {
	Slot int
	// Memory in bytes replaces the usual request and limit, unless it is 0.
	Memory int64
}

// Volume is the folder in every Pod that is ours to write in. It belongs to root, so work goes in
// folders below it.
const Volume = "/shardgate"
