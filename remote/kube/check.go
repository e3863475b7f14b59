package kube

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"shardgate/artifacts"
)

// rights are the Role in docs/kubernetes.md, as the arguments of kubectl auth can-i.
var rights = []string{
	"create jobs.batch", "delete jobs.batch", "list jobs.batch",
	"get pods", "list pods", "watch pods",
	"create pods --subresource=exec", "get pods --subresource=exec",
	"list events",
}

func failed(name string, err error) artifacts.Check {
	cause := artifacts.AsFault(err)
	return artifacts.Check{Name: name, Detail: cause.Message, Remedy: cause.Remedy}
}

// Check tries kubectl, the context, the rights, the namespace and the image, and stops at the first
// that fails. If all is well it returns the running Job that proved it, which DeleteAll removes.
func (c *Cluster) Check(ctx context.Context) (checks []artifacts.Check, proof *Job) {
	step := func(name, detail string, err error) bool {
		if err != nil {
			checks = append(checks, failed(name, err))
		} else {
			checks = append(checks, artifacts.Check{Name: name, OK: true, Detail: artifacts.PlainLine(detail)})
		}
		return err == nil
	}
	s, err := openSession(ctx, c.route, c.owner.Path)
	if err != nil {
		return []artifacts.Check{failed("kubectl", err)}, nil
	}
	defer s.end(errClosed)
	s.command = Options{Kubectl: c.options.Kubectl}.command()
	version, err := s.kubectl(ctx, "start", "", "version", "--client")
	version, _, _ = strings.Cut(strings.TrimPrefix(version, "Client Version: "), "\n")
	if !step("kubectl", version, err) {
		return checks, nil
	}
	s.command = c.options.command()
	_, err = s.kubectl(ctx, "reach the cluster", "", "get", "--raw=/api")
	if !step("context", cmp.Or(c.options.Context, "the current one"), err) || !step("rights", "all that the Role lists", s.checkRights(ctx)) {
		return checks, nil
	}
	s.end(errClosed)
	jobs, err := c.Create(ctx, Size{Slot: 1})
	if !step("namespace", cmp.Or(c.options.Namespace, "the context's")+" takes Jobs", err) {
		return checks, nil
	}
	// A run would wait for room. A check says that there is none.
	waiting, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	err = jobs[0].Await(waiting, func(busy *artifacts.Fault) { time.AfterFunc(retryPatience, func() { giveUp(busy) }) })
	if err != nil {
		step("image", "", cmp.Or(context.Cause(waiting), err))
		return checks, nil
	}
	times := jobs[0].Times()
	step("image", fmt.Sprintf("%s is %s, ready in %.1f s", c.options.Image, c.Digest(), times.Ready.Sub(times.Created).Seconds()), nil)
	if checks = append(checks, jobs[0].Check(ctx)...); !checks[len(checks)-1].OK {
		return checks, nil
	}
	return checks, jobs[0]
}

func (s *session) checkRights(ctx context.Context) error {
	denied := make([]bool, len(rights))
	var group errgroup.Group
	group.SetLimit(3)
	for i, right := range rights {
		group.Go(func() error {
			answer, err := s.kubectl(ctx, "ask for its rights", "", append([]string{"auth", "can-i"}, strings.Fields(right)...)...)
			if denied[i] = strings.HasPrefix(answer, "no"); denied[i] {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var missing []string
	for i, right := range rights {
		if denied[i] {
			missing = append(missing, strings.Replace(right, " --subresource=", "/", 1))
		}
	}
	if missing == nil {
		return nil
	}
	return fault(artifacts.FaultRefused, "check `namespace`, and have this user bound to the Role in docs/kubernetes.md there",
		"kubectl's user may not %s", strings.Join(missing, ", "))
}
