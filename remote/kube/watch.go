package kube

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"strconv"
	"strings"
	"time"

	"shardgate/artifacts"
	"shardgate/remote"
)

// warningsEvery is how often events are read, while a Job is late for no reason that its Pod shows.
const warningsEvery = 2 * time.Second

// podFields prints a Pod on one line. Its spec and managed fields are most of its size, and are left out.
// Tabs would not do between the fields: a watch turns them into spaces.
func podFields(path string) string {
	return strings.ReplaceAll(`{@.metadata.name}|{@.metadata.deletionTimestamp}|{@.metadata.labels}|{@.status}{"\n"}`, "@", path)
}

func parsePod(line string) (pod podState, ok bool) {
	fields := strings.SplitN(line, "|", 4)
	if len(fields) != 4 {
		return pod, false
	}
	pod.Metadata.Name, pod.Metadata.DeletionTimestamp = fields[0], fields[1]
	return pod, json.Unmarshal([]byte(fields[2]), &pod.Metadata.Labels) == nil && json.Unmarshal([]byte(fields[3]), &pod.Status) == nil
}

// announce wakes all who wait. The caller holds the lock.
func (c *Cluster) announce() {
	close(c.changed)
	c.changed = make(chan struct{})
}

// observe takes in a Pod's state. The caller holds the lock.
func (c *Cluster) observe(pod podState) {
	job := c.jobs[pod.job()]
	if job == nil {
		job = &Job{Name: pod.job(), cluster: c}
		// A label that is missing leaves the zero, which is its meaning.
		job.Slot, _ = strconv.Atoi(pod.Metadata.Labels[slotLabel])
		job.Memory, _ = strconv.ParseInt(pod.Metadata.Labels[memoryLabel], 10, 64)
		c.jobs[job.Name] = job
		// Nobody would use it, and until its lease lapsed it would hold room that others wait for.
		if c.listed || pod.Metadata.Labels[specLabel] != c.blueprint.spec {
			job.discard()
		}
	}
	job.observe(pod, time.Now())
	c.announce()
}

// list reads all the Pods, and so finds those that went while nobody watched.
func (c *Cluster) list(ctx context.Context, s *session) error {
	text, err := s.kubectl(ctx, "list Pods", "", "get", "pods", "--selector="+c.owner.selector(),
		"--output=jsonpath={range .items[*]}"+podFields("")+"{end}")
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	listed := map[string]bool{}
	for line := range strings.Lines(text) {
		if pod, ok := parsePod(line); ok {
			listed[pod.job()] = true
			c.observe(pod)
		}
	}
	for _, job := range c.jobs {
		if pod := job.pod; pod.Metadata.Name != "" && !listed[job.Name] {
			pod.gone = true
			c.observe(pod)
		}
	}
	c.blind, c.listed = nil, true
	return nil
}

// watch follows the Pods for as long as the session lasts. API servers end a watch now and then.
func (c *Cluster) watch(s *session) {
	for {
		err := c.follow(s)
		for {
			c.mu.Lock()
			if s.alive.Err() == nil {
				c.blind = err
			}
			c.announce()
			c.mu.Unlock()
			if remote.Sleep(s.alive, time.Second) != nil {
				return
			}
			if err = c.list(s.alive, s); err == nil {
				break
			}
		}
	}
}

func (c *Cluster) follow(s *session) error {
	lines := bufio.NewReader(s.run(s.alive, s.script("get", "pods", "--selector="+c.owner.selector(), "--watch", "--output-watch-events",
		`--output=jsonpath={.type}|`+podFields(".object")), ""))
	for {
		line, err := lines.ReadString('\n')
		if err == io.EOF {
			return nil
		} else if err != nil {
			return asKubectlFault("watch Pods", err)
		}
		change, rest, _ := strings.Cut(line, "|")
		if pod, ok := parsePod(rest); ok {
			pod.gone = change == "DELETED"
			c.mu.Lock()
			c.observe(pod)
			c.mu.Unlock()
		}
	}
}

// readWarnings looks for the refusals that leave no trace but an event, in one call for all Jobs.
func (c *Cluster) readWarnings(s *session) {
	for pause := warningsEvery; remote.Sleep(s.alive, pause) == nil; {
		late := c.lateJobs()
		if len(late) == 0 {
			pause = warningsEvery
			continue
		}
		pause = min(pause+time.Second, 5*warningsEvery)
		// A busy namespace has many events, so others' are dropped before they travel.
		script := "set -o pipefail; " + s.script("get", "events", "--field-selector=type=Warning", "--sort-by=.lastTimestamp",
			`--output=go-template={{range .items}}{{.involvedObject.name}} {{.reason}} {{printf "%q" .message}}{{"\n"}}{{end}}`) +
			" | sed -n '/^sg-" + c.owner.Run + "-/p'"
		ctx, cancel := context.WithTimeout(s.alive, callLimit)
		text, err := s.output(ctx, script, "")
		cancel()
		c.mu.Lock()
		for _, job := range late {
			// Once there is a Pod, what kept the Job from making one is past.
			job.warning = warningFor(cmp.Or(job.pod.Metadata.Name, job.Name), text)
			if exit, failed := scriptFailure(err); failed {
				// The Pod may yet start, so this is only a reason to wait.
				unread := kubectlFault("read why a Job has no running Pod", exit.Status, exit.Stderr)
				unread.Kind = artifacts.FaultBusy
				job.warning = &obstacle{unread, pendingLimit}
			}
		}
		c.announce()
		c.mu.Unlock()
	}
}

func (c *Cluster) lateJobs() (late []*Job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, job := range c.jobs {
		patience := warningsEvery / 2
		if job.pod.Metadata.Name != "" {
			patience = 2 * warningsEvery
		}
		if job.death == nil && !job.pod.started() && job.pod.obstacle() == nil && time.Since(job.times.Created) > patience {
			late = append(late, job)
		}
	}
	return late
}

// warningFor finds the last telling event about a Job or its Pod.
func warningFor(name, events string) (found *obstacle) {
	for line := range strings.Lines(events) {
		if fields := strings.SplitN(strings.TrimSpace(line), " ", 3); len(fields) == 3 && fields[0] == name {
			message, _ := strconv.Unquote(fields[2]) // An event may have no message.
			if told := eventObstacle(fields[1], message); told != nil {
				found = told
			}
		}
	}
	return found
}
