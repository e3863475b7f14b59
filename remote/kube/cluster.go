package kube

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"shardgate/artifacts"
	"shardgate/remote"
)

// Cluster is one run's Jobs in one namespace. It connects when it is first used, and again after
// the link has broken. Its methods are safe for concurrent use.
type Cluster struct {
	route     remote.Route
	owner     Owner
	blueprint blueprint

	// connecting guards the fields below it, for as long as it takes to connect.
	connecting *semaphore.Weighted
	options    Options
	current    *session
	closed     bool
	// refusal is why the last try failed, and answers all who were waiting for that try.
	refusal   error
	refusedAt time.Time

	mu   sync.Mutex
	jobs map[string]*Job
	// changed is closed and replaced whenever something is learnt.
	changed chan struct{}
	// blind is why the Pods cannot be watched just now.
	blind error
	// image is what new Jobs ask for, and digest what they must get.
	image, digest string
}

// New makes no connection. Its error is a FaultRefused.
func New(route remote.Route, options Options, owner Owner) (*Cluster, error) {
	owner.Lease = cmp.Or(owner.Lease, DefaultLease)
	blueprint, err := newBlueprint(options, owner.Lease)
	if err != nil {
		message, remedy, _ := strings.Cut(err.Error(), "\nhint: ")
		return nil, fault(artifacts.FaultRefused, remedy, "%s", message)
	}
	return &Cluster{
		route: route, owner: owner, blueprint: blueprint, connecting: semaphore.NewWeighted(1), options: options,
		jobs: map[string]*Job{}, changed: make(chan struct{}), image: options.Image, digest: owner.Digest,
	}, nil
}

// Memory is the usual Pod's memory limit, in bytes.
func (c *Cluster) Memory() int64 { return c.blueprint.memory }

// Digest names the image that all Pods run. It is empty until the first has started.
func (c *Cluster) Digest() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.digest
}

var errClosed = fault(artifacts.FaultLost, "", "the connection to the cluster was closed")

func (c *Cluster) session(ctx context.Context) (*session, error) {
	asked := time.Now()
	if err := c.connecting.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.connecting.Release(1)
	switch {
	case c.closed:
		return nil, errClosed
	case c.current != nil && c.current.alive.Err() == nil:
		return c.current, nil
	case c.refusal != nil && (asked.Sub(c.refusedAt) < time.Second/2 || locksOut(c.refusal)):
		return nil, c.refusal
	}
	s, err := c.connect(ctx)
	if err != nil {
		if ctx.Err() == nil {
			c.refusal, c.refusedAt = err, time.Now()
		}
		return nil, err
	}
	c.current = s
	go c.watch(s)
	go c.readWarnings(s)
	return s, nil
}

// locksOut is true of the faults after which more tries could get the account locked.
func locksOut(err error) bool {
	kind := artifacts.AsFault(err).Kind
	return kind == artifacts.FaultAuth || kind == artifacts.FaultHostKey
}

// Hold connects, and returns a context that ends when that connection does, with the fault as its cause.
func (c *Cluster) Hold(ctx context.Context) (context.Context, error) {
	s, err := c.session(ctx)
	if err != nil {
		return nil, err
	}
	return s.alive, nil
}

func (c *Cluster) connect(ctx context.Context) (*session, error) {
	s, err := openSession(ctx, c.route, c.owner.Path)
	if err != nil {
		return nil, err
	}
	s.command = c.options.command()
	if c.options.Context == "" {
		// Someone may switch contexts on that host while we run. Inside a cluster there is none.
		if name, err := s.kubectl(ctx, "name its context", "", "config", "current-context"); err == nil {
			c.options.Context = strings.TrimSpace(name)
			s.command = c.options.command()
		}
	}
	if err := c.list(ctx, s); err != nil {
		s.end(err)
		return nil, err
	}
	return s, nil
}

// Jobs returns the run's Jobs whose Pods have not ended, an earlier controller's too, by slot.
func (c *Cluster) Jobs(ctx context.Context) ([]*Job, error) {
	if _, err := c.session(ctx); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var live []*Job
	for _, job := range c.jobs {
		if job.death == nil {
			live = append(live, job)
		}
	}
	slices.SortFunc(live, func(a, b *Job) int { return cmp.Or(a.Slot-b.Slot, strings.Compare(a.Name, b.Name)) })
	return live, nil
}

// Create makes a Job of each size in one call, and does not wait for their Pods. Beside an error it
// returns those that were made.
func (c *Cluster) Create(ctx context.Context, sizes ...Size) ([]*Job, error) {
	s, err := c.session(ctx)
	if err != nil {
		return nil, err
	}
	jobs := make([]*Job, len(sizes))
	c.mu.Lock()
	image := c.image
	for i, size := range sizes {
		name := fmt.Sprintf("sg-%s-%d-%s", c.owner.Run, size.Slot, strings.ToLower(rand.Text()[:6]))
		jobs[i] = &Job{Name: name, Size: size, cluster: c, image: image, times: Times{Created: time.Now()}}
		c.jobs[name] = jobs[i]
	}
	c.mu.Unlock()
	made, err := c.submit(ctx, s, image, jobs)
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(jobs, func(job *Job) bool {
		if slices.Contains(made, "job.batch/"+job.Name) {
			return false
		}
		delete(c.jobs, job.Name)
		return true
	}), err
}

func (c *Cluster) submit(ctx context.Context, s *session, image string, jobs []*Job) (made []string, err error) {
	items := make([]object, len(jobs))
	for i, job := range jobs {
		if items[i], err = c.blueprint.job(c.owner, job.Name, image, job.Size); err != nil {
			return nil, err
		}
	}
	manifest, err := json.Marshal(object{"apiVersion": "v1", "kind": "List", "items": items})
	if err != nil {
		return nil, err
	}
	// Validation costs a download of the cluster's schema, and only a template can be misspelt.
	validate := "--validate=" + strconv.FormatBool(c.blueprint.templated)
	names, err := s.kubectl(ctx, "create a Job", string(manifest), "create", validate, "--output=name", "--filename=-")
	return strings.Fields(names), err
}

// DeleteAll deletes every Job of the run in this cluster, whoever made it.
func (c *Cluster) DeleteAll(ctx context.Context) error {
	return c.delete(ctx, "--selector="+c.owner.selector())
}

func (c *Cluster) delete(ctx context.Context, which string) error {
	s, err := c.session(ctx)
	if err != nil {
		return err
	}
	_, err = s.kubectl(ctx, "delete Jobs", "", "delete", "jobs", which, "--wait=false", "--ignore-not-found")
	return err
}

// Close lets go of the cluster. Jobs that were not deleted go on until their lease lapses.
func (c *Cluster) Close() error {
	if err := c.connecting.Acquire(context.Background(), 1); err != nil {
		return err
	}
	defer c.connecting.Release(1)
	c.closed = true
	if c.current != nil {
		c.current.end(errClosed)
	}
	return nil
}
