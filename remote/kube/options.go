// Package kube reaches Pods by running kubectl on another machine.
package kube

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
