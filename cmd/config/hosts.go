package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"shardgate/pool"
	"shardgate/remote/kube"
	"shardgate/remote/sshlink"
)

const (
	defaultMaxLoad   = 0.85
	defaultKubeSlots = 4
	maxSlots         = 1024
)

// Host is a member of the pool, less its Route, which Target and Via describe.
type Host struct {
	pool.Host
	Target string
	Via    []string
	// Off is slots = 0.
	Off bool
}

func thisMachine() Host {
	return Host{Host: pool.Host{Name: "local", Local: true, Address: "local", MaxLoad: defaultMaxLoad}}
}

// FindHosts returns the named hosts, or with no names all.
func (c *Config) FindHosts(names []string) ([]Host, error) {
	return choose("host", c.Hosts, names, func(host Host) string { return host.Name })
}

// ChooseHosts is FindHosts for the hosts that are switched on.
func (c *Config) ChooseHosts(names []string) ([]Host, error) {
	hosts, err := c.FindHosts(names)
	if err != nil {
		return nil, err
	}
	for _, host := range hosts {
		if host.Off && len(names) > 0 {
			return nil, fmt.Errorf("host %s is switched off\nhint: remove its slots = 0", host.Name)
		}
	}
	if hosts = slices.DeleteFunc(hosts, func(host Host) bool { return host.Off }); len(hosts) == 0 {
		return nil, errors.New("every host is switched off\nhint: remove slots = 0 from one")
	}
	return hosts, nil
}

// choose returns a copy of the named items, or with no names of all.
func choose[T any](what string, all []T, names []string, nameOf func(T) string) ([]T, error) {
	var have []string
	for _, item := range all {
		have = append(have, nameOf(item))
	}
	wanted := make([]bool, len(all))
	for _, name := range names {
		index := slices.IndexFunc(have, func(other string) bool { return strings.EqualFold(other, strings.TrimSpace(name)) })
		if index < 0 {
			return nil, fmt.Errorf("there is no %s %q\nhint: %s", what, name, Suggest(name, have))
		}
		wanted[index] = true
	}
	var chosen []T
	for i, item := range all {
		if wanted[i] || len(names) == 0 {
			chosen = append(chosen, item)
		}
	}
	return chosen, nil
}

func readSSH(t table) sshlink.Options {
	return sshlink.Options{
		Config:     convert(t, "config", "", t.onThisMachine),
		Identity:   convert(t, "identity", "", t.onThisMachine),
		KnownHosts: convert(t, "known_hosts", "", t.onThisMachine),
	}
}

func readHosts(top table) []Host {
	var hosts []Host
	taken := names{}
	for _, t := range top.tables("host") {
		host := readHost(t)
		taken.claim(t, host.Name)
		hosts = append(hosts, host)
	}
	return hosts
}

func readHost(t table) Host {
	host := Host{Target: convert(t, "ssh", "", parseTarget), Via: t.words("via"), Host: pool.Host{
		Name:    convert(t, "name", "", parseHostName),
		Local:   t.flag("local"),
		Slots:   t.count("slots"),
		Tags:    t.labels("tags"),
		MaxLoad: convert(t, "max_load", defaultMaxLoad, parseLoad),
	}}
	host.Off = t.has("slots") && host.Slots == 0
	if host.Slots > maxSlots {
		t.fail("slots", fmt.Sprintf("slots cannot be %d", host.Slots), fmt.Sprintf("a host has at most %d", maxSlots))
	}
	for _, hop := range host.Via {
		if _, err := parseTarget(hop); err != nil {
			t.fail("via", fmt.Sprintf("via cannot have %q", hop), err.Error())
		}
	}
	switch {
	case host.Local && (host.Target != "" || len(host.Via) > 0):
		t.fail("local", "a host with local = true is not reached by ssh or via", "keep one or the other")
	case host.Local:
		host.Name, host.Address = cmp.Or(host.Name, "local"), "local"
	case !t.has("name") && !t.has("ssh"):
		t.require("name", `write name = "an ssh alias", ssh = "user@address" or local = true`)
	default:
		host.Target = cmp.Or(host.Target, host.Name)
		host.Name = cmp.Or(host.Name, nameOf(host.Target))
		host.Address = strings.Join(append(slices.Clone(host.Via), host.Target), " ")
	}

	// A path on another machine, or in a Pod, is that one's to resolve.
	onHost := func(name string) (string, error) { return name, nil }
	inSlot := onHost
	if host.Local {
		onHost = t.onThisMachine
	}
	if t.has("kube") {
		host.Kube = readKube(t.table("kube"), onHost)
		host.Slots = cmp.Or(host.Slots, defaultKubeSlots)
	} else {
		inSlot = onHost
	}
	host.Workdir = convert(t, "workdir", "", inSlot)
	for _, element := range t.elements("path") {
		for folder := range strings.FieldsFuncSeq(t.scalar("path", element), func(r rune) bool { return r == ':' }) {
			host.Path = append(host.Path, convertNode(t, "path", &node{line: element.line, text: folder}, onHost))
		}
	}
	return host
}

var (
	sshTarget     = regexp.MustCompile(`^[^\s-]\S*$`)
	targetAddress = regexp.MustCompile(`^(?:ssh://)?(?:.*@)?(.*?)(?::\d+)?$`)
	unfitForName  = regexp.MustCompile(`[^\w.-]+`)
)

func parseTarget(text string) (string, error) {
	if !sshTarget.MatchString(text) {
		return "", errors.New("write user@address:port or an alias; ssh's options belong in the ssh config")
	}
	return text, nil
}

// nameOf names a host after its address.
func nameOf(target string) string {
	name := strings.Trim(unfitForName.ReplaceAllString(targetAddress.ReplaceAllString(target, "$1"), "-"), "-.")
	return cmp.Or(name[:min(len(name), maxName)], "host")
}

func parseHostName(text string) (string, error) {
	if strings.ContainsAny(text, "@:") {
		return "", errors.New("an address goes in ssh, and name is then optional")
	}
	return parseName(text)
}

func parseLoad(text string) (float64, error) {
	number, percent := strings.CutSuffix(text, "%")
	load, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if percent {
		load /= 100
	}
	if err == nil && load >= 0 && load < 50 {
		return load, nil
	}
	return 0, errors.New("write the load for each core, such as 0.85; 0 turns admission off")
}

func readKube(t table, onHost func(string) (string, error)) *kube.Options {
	t.require("image", `name one that has bash, git, tar and the project's toolchain, such as image = "example.com/ci:1"`)
	options := &kube.Options{
		Kubectl:     t.text("kubectl"),
		Kubeconfig:  convert(t, "kubeconfig", "", onHost),
		Context:     t.text("context"),
		Namespace:   t.text("namespace"),
		Image:       t.text("image"),
		CPU:         convert(t, "cpu", "", parseCPU),
		Memory:      convert(t, "memory", "", parseMemory),
		CPULimit:    convert(t, "cpu_limit", "", parseCPU),
		MemoryLimit: convert(t, "memory_limit", "", parseMemory),
	}
	if strings.Contains(options.Kubectl, "/") {
		options.Kubectl = convert(t, "kubectl", "", onHost)
	}
	if name := convert(t, "template", "", t.onThisMachine); name != "" {
		var err error
		if options.Template, err = readText(name); err != nil {
			t.fail("template", fmt.Sprintf("template %s: %v", name, err), "its path is relative to this file")
		}
	}
	return options
}

var (
	cpuQuantity    = regexp.MustCompile(`^(\d*\.?\d+|\d+m)$`)
	memoryQuantity = regexp.MustCompile(`^(\d*\.?\d+([KMGT]i|[kMGT])|\d{7,})$`)
)

func parseCPU(text string) (string, error) {
	if !cpuQuantity.MatchString(text) {
		return "", errors.New(`write cores as Kubernetes does, such as "2", "0.5" or "500m"`)
	}
	return text, nil
}

// parseMemory refuses "512m", which to Kubernetes is half a byte.
func parseMemory(text string) (string, error) {
	quantity := strings.TrimSuffix(strings.ReplaceAll(text, " ", ""), "B")
	if !memoryQuantity.MatchString(quantity) {
		return "", errors.New(`write a size as Kubernetes does, such as "512Mi" or "6Gi"`)
	}
	return quantity, nil
}
