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
	// arch, if set, is the nodes' architecture that new Jobs ask for.
	arch string
	// listed says that an earlier controller's Pods are known. Any that turn up later are strays.
	listed bool
	// unwanted names the Jobs that are yet to be deleted.
	unwanted []string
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

// KeepTo has new Jobs ask for nodes of one architecture, named as Go names it.
func (c *Cluster) KeepTo(arch string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.arch = arch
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
	go c.deleteUnwanted(s)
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
	if c.options.Context == "" || c.options.Namespace == "" {
		c.options = s.settle(ctx, c.options)
		s.command = c.options.command()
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
	for i, size := range sizes {
		name := fmt.Sprintf("sg-%s-%d-%s", c.owner.Run, size.Slot, strings.ToLower(rand.Text()[:6]))
		jobs[i] = &Job{Name: name, Size: size, cluster: c, image: c.image, arch: c.arch, times: Times{Created: time.Now()}}
		c.jobs[name] = jobs[i]
	}
	c.mu.Unlock()
	made, err := c.submit(ctx, s, jobs)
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

func (c *Cluster) submit(ctx context.Context, s *session, jobs []*Job) (made []string, err error) {
	items := make([]object, len(jobs))
	for i, job := range jobs {
		if items[i], err = c.blueprint.job(c.owner, job); err != nil {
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
	s, err := c.session(ctx)
	if err != nil {
		return err
	}
	return s.deleteJobs(ctx, "--selector="+c.owner.selector())
}

// deleteUnwanted works for as long as the session lasts. What it fails to delete, it tries again.
func (c *Cluster) deleteUnwanted(s *session) {
	for s.alive.Err() == nil {
		c.mu.Lock()
		names, changed := slices.Clone(c.unwanted), c.changed
		c.mu.Unlock()
		if len(names) == 0 {
			select {
			case <-changed:
			case <-s.alive.Done():
			}
		} else if s.deleteJobs(s.alive, names...) != nil {
			_ = remote.Sleep(s.alive, retryPatience)
		} else {
			c.mu.Lock()
			c.unwanted = slices.DeleteFunc(c.unwanted, func(name string) bool { return slices.Contains(names, name) })
			c.mu.Unlock()
		}
	}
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
