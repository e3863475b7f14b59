package kube

import (
	"context"
	"strings"
	"time"

	"shardgate/artifacts"
	"shardgate/remote"
)

// Job is one Job, which has at most one Pod in its life. It is the remote.Route to that Pod.
type Job struct {
	Name string
	Size
	cluster *Cluster
	// image and arch are what it asked for, if we made it.
	image, arch string

	// The cluster's lock guards the rest.
	pod     podState
	times   Times
	warning *obstacle
	death   *Death
}

// Times are when we saw a Pod's steps; the cluster's own stamps are whole seconds on another clock.
// Created is zero for an earlier controller's Job.
type Times struct{ Created, Scheduled, Started, Ready time.Time }

// Times returns the steps so far.
func (j *Job) Times() Times {
	j.cluster.mu.Lock()
	defer j.cluster.mu.Unlock()
	return j.times
}

// Death says why the Pod has ended, or is nil while it has not.
func (j *Job) Death() *Death {
	j.cluster.mu.Lock()
	defer j.cluster.mu.Unlock()
	return j.death
}

func (j *Job) observe(pod podState, now time.Time) {
	if j.pod.Metadata.Name == "" {
		j.warning = nil
	}
	pod.keepPullFailures(j.pod)
	j.pod = pod
	stamp := func(step *time.Time, reached bool) {
		if reached && step.IsZero() {
			*step = now
		}
	}
	stamp(&j.times.Scheduled, pod.scheduled())
	stamp(&j.times.Started, pod.started())
	stamp(&j.times.Ready, pod.ready())
	// The first cause stands: a Pod that was killed for memory is deleted later.
	if j.death == nil {
		j.death = pod.death()
	}
	if j.death == nil && pod.started() {
		j.death = j.cluster.pin(j)
	}
}

// pin holds a Job to the image of the first. New Jobs name the digest only once the tag has moved,
// because an image that was loaded into the nodes by hand cannot always be asked for by digest.
func (c *Cluster) pin(j *Job) *Death {
	id := j.pod.ours().ImageID
	digest := id[max(0, strings.LastIndex(id, "sha256:")):]
	if c.digest == "" {
		c.digest = digest
	}
	// A node that knows an image by several digests reports any of them, not the one asked for.
	if digest == c.digest || digest == "" || strings.Contains(j.image, "sha256:") {
		return nil
	}
	if repository, _, pulled := strings.Cut(c.image, "@"); pulled || strings.Contains(id, "@") {
		c.image = repository + "@" + c.digest
	} else {
		c.image = c.digest
	}
	return &Death{Fault: fault(artifacts.FaultLost, "to use the new image, run again with --fresh",
		"the image's tag has moved: Pod %s got %s, and this run uses %s", j.pod.Metadata.Name, digest, c.digest)}
}

// Await returns once the Pod is ready, or with the fault that says why it will not be. While the
// cluster is merely busy it tells busy, which may be nil, and waits on for up to ten minutes.
func (j *Job) Await(ctx context.Context, busy func(*artifacts.Fault)) error {
	c := j.cluster
	s, err := c.session(ctx)
	if err != nil {
		return err
	}
	began := time.Now()
	// since is when the present kind of obstacle was first seen.
	var kind artifacts.FaultKind
	var since time.Time
	for {
		c.mu.Lock()
		pod, death, blind, changed, blocked := j.pod, j.death, c.blind, c.changed, j.pod.obstacle()
		if blocked == nil {
			blocked = j.warning
		}
		c.mu.Unlock()
		switch {
		case death != nil:
			return death
		case pod.ready():
			return nil
		case blind != nil && artifacts.AsFault(blind).Kind != artifacts.FaultUnreachable:
			return blind
		case blind != nil:
			blocked = &obstacle{artifacts.AsFault(blind), retryPatience}
		case blocked == nil:
			blocked = &obstacle{fault(artifacts.FaultHost, "see `kubectl describe job "+j.Name+"`",
				"the Pod of Job %s was not ready within %s", j.Name, pendingLimit), pendingLimit}
		}
		if blocked.Kind != kind {
			kind, since = blocked.Kind, time.Now()
			if kind == artifacts.FaultBusy && busy != nil {
				busy(blocked.Fault)
			}
		}
		left := min(blocked.patience-time.Since(since), pendingLimit-time.Since(began))
		if left <= 0 {
			return blocked.Fault
		}
		select {
		case <-changed:
		case <-time.After(left):
		case <-s.alive.Done():
			return context.Cause(s.alive)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// awaitDeath returns nil if ctx ends first.
func (j *Job) awaitDeath(ctx context.Context) *Death {
	for {
		j.cluster.mu.Lock()
		death, changed := j.death, j.cluster.changed
		j.cluster.mu.Unlock()
		if death != nil {
			return death
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// Connect implements remote.Route. The Machine is a *Pod.
func (j *Job) Connect(ctx context.Context) (remote.Machine, error) {
	pod, err := j.Attach(ctx)
	if err != nil {
		return nil, err
	}
	return pod, nil
}

// Check implements remote.Route.
func (j *Job) Check(ctx context.Context) []artifacts.Check {
	pod, err := j.Attach(ctx)
	if err != nil {
		return []artifacts.Check{failed("pod", err)}
	}
	defer pod.Close()
	return []artifacts.Check{{Name: "pod", OK: true, Detail: pod.Name}}
}

// Delete has the Job and its Pod deleted, as soon as the cluster can be reached.
func (j *Job) Delete() {
	j.cluster.mu.Lock()
	defer j.cluster.mu.Unlock()
	j.discard()
}

// discard is called under the cluster's lock.
func (j *Job) discard() {
	if j.death == nil {
		j.death = &Death{Fault: fault(artifacts.FaultLost, "", "Job %s was no longer needed", j.Name)}
	}
	j.cluster.unwanted = append(j.cluster.unwanted, j.Name)
	j.cluster.announce()
}
