package pool

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"shardgate/artifacts"
	"shardgate/pool/health"
	"shardgate/pool/worker"
)

// HostReport is what was found, or done, on one host.
type HostReport struct {
	Name   string            `json:"name"`
	Checks []artifacts.Check `json:"checks"`
}

// Check tries every host end to end, side by side.
func Check(ctx context.Context, options Options) []HostReport {
	return options.visit(ctx, func(host Host, shared *worker.Shared) []artifacts.Check {
		checks := host.Route.Check(ctx)
		if !slices.ContainsFunc(checks, func(c artifacts.Check) bool { return !c.OK }) {
			checks = append(checks, options.checkSite(ctx, host, shared)...)
		}
		return append(checks, breakerCheck(host.Name, health.Carry(options.Records[host.Name].Breaker, options.setting(host))))
	})
}

func (o Options) checkSite(ctx context.Context, host Host, shared *worker.Shared) []artifacts.Check {
	if host.Kube == nil {
		return newWorker(host, shared).Check(ctx, host.MaxLoad)
	}
	site, err := o.newCluster(host, shared)
	if err != nil {
		return []artifacts.Check{{Name: "kube", Detail: err.Error()}}
	}
	return site.Check(ctx)
}

func breakerCheck(name string, b artifacts.Breaker) artifacts.Check {
	if b.Fault == nil {
		return artifacts.Check{Name: "breaker", OK: true, Detail: "closed"}
	}
	check := artifacts.Check{Name: "breaker", OK: !health.Open(b, time.Now()), Detail: "the next run probes it"}
	if !check.OK {
		check.Detail, check.Remedy = "open until "+b.Until.Local().Format(time.TimeOnly), "once it is mended, run `shardgate hosts reset "+name+"`"
	}
	if b.Latched {
		check.Detail = "latched"
	}
	check.Detail += fmt.Sprintf(" (failures: %d, %s): %s", b.Failures, b.Fault.Kind, b.Fault.Message)
	return check
}

// Collect removes from every host what has not been used for some time, and that no run holds.
func Collect(ctx context.Context, options Options, keep time.Duration) []HostReport {
	options.Hosts = slices.DeleteFunc(slices.Clone(options.Hosts), func(host Host) bool { return host.Kube != nil })
	return options.visit(ctx, func(host Host, shared *worker.Shared) []artifacts.Check {
		return []artifacts.Check{newWorker(host, shared).Collect(ctx, keep)}
	})
}

func (o Options) visit(ctx context.Context, do func(Host, *worker.Shared) []artifacts.Check) []HostReport {
	shared, err := worker.NewShared(ctx, fmt.Sprintf("visit-%x", time.Now().UnixNano()), o.Repo, o.Suites, nil)
	reports := make([]HostReport, len(o.Hosts))
	var visits sync.WaitGroup
	for i, host := range o.Hosts {
		reports[i].Name = host.Name
		if err != nil {
			reports[i].Checks = []artifacts.Check{{Name: "suite", Detail: err.Error()}}
			continue
		}
		visits.Go(func() { reports[i].Checks = do(host, shared) })
	}
	visits.Wait()
	return reports
}
