package pool

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"shardgate/artifacts"
	"shardgate/pool/sched"
	"shardgate/shell"
	"shardgate/shell/runner"
)

// heavyFrom returns, for each suite, the peak memory from which a file gets a process of its own and
// its memory set aside: a GiB, and twice what is usual there, since a suite may need that just to start.
func (o Options) heavyFrom() map[string]int64 {
	peaks := map[string][]int64{}
	for id, timing := range o.Timings {
		if timing.PeakBytes > 0 {
			peaks[id.Suite] = append(peaks[id.Suite], timing.PeakBytes)
		}
	}
	limits := map[string]int64{}
	for suite, sizes := range peaks {
		slices.Sort(sizes)
		if limits[suite] = 1 << 30; len(sizes) >= 5 {
			limits[suite] = max(limits[suite], 2*sizes[len(sizes)/2])
		}
	}
	return limits
}

// Matches reports whether the rule is for a file. A pattern that names a folder takes in all below it.
func (r Rule) Matches(file string) bool {
	return doublestar.MatchUnvalidated(r.Match, file) || doublestar.MatchUnvalidated(strings.TrimSuffix(r.Match, "/")+"/**", file)
}

func (o Options) schedulerConfig() sched.Config {
	config := sched.Config{Suites: map[string]sched.SuiteSpec{}, Eager: o.Eager}
	suites, together := map[string]shell.Suite{}, map[string]*regexp.Regexp{}
	for _, suite := range o.Suites {
		spec := sched.SuiteSpec{Recipe: suite.Recipe(), Overhead: o.Overheads[suite.Name]}
		// A suite without an adapter is refused when the pool starts.
		if adapter, err := runner.New(suite); err == nil {
			traits := adapter.Traits()
			spec.StartSeconds, spec.Yields, spec.Splits = traits.StartSeconds, traits.Yields, traits.Splits
			together[suite.Name] = traits.Together
		}
		suites[suite.Name], config.Suites[suite.Name] = suite, spec
	}
	for _, host := range o.Hosts {
		config.Hosts = append(config.Hosts, sched.HostSpec{
			Name: host.Name, Tags: host.Tags, Slots: host.Slots, MaxLoad: host.MaxLoad, Elastic: host.Kube != nil,
			Record: o.Records[host.Name], Setting: o.setting(host),
		})
	}
	heavy := o.heavyFrom()
	config.Describe = func(id artifacts.FileID) sched.File {
		return o.describe(suites[id.Suite], id, heavy[id.Suite], together[id.Suite] != nil && together[id.Suite].MatchString(id.Path))
	}
	return config
}

// timeoutOf gives a file that may be split, and is run whole, the time that its parts have together.
// Else its rechecks would time out at both commits, which forgives a hang in one part.
func timeoutOf(launch sched.Launch, config sched.Config) time.Duration {
	const untimedParts = 4
	a, timeout := launch.Attempt, launch.Timeout
	if a.Part != "" || !config.Suites[a.Suite].Splits {
		return timeout
	}
	for _, path := range a.Files {
		switch file := config.Describe(artifacts.FileID{Suite: a.Suite, Path: path}); {
		case !file.Split:
		case file.Seconds == 0:
			timeout = max(timeout, untimedParts*file.Timeout)
		default:
			timeout = max(timeout, file.Timeout+time.Duration(2*file.Seconds*float64(time.Second)))
		}
	}
	return timeout
}

func (o Options) setting(host Host) string {
	return shell.Digest(host.Address, host.Workdir, host.Path, host.Kube, o.Suites)
}

func (o Options) describe(suite shell.Suite, id artifacts.FileID, heavy int64, together bool) sched.File {
	timing, known := o.Timings[id]
	file := sched.File{Lane: sched.Lane{Timeout: suite.Timeout, Together: together}, First: o.First[id]}
	if known {
		file.Seconds = max(timing.Seconds, 1e-6)
	}
	// The memory of files that run together is that of them all.
	if timing.PeakBytes >= heavy && !together {
		file.Memory = timing.PeakBytes
	}
	var needs []string
	for _, rule := range o.Rules {
		if !rule.Matches(id.Path) {
			continue
		}
		needs = append(needs, rule.Needs...)
		file.Alone, file.Exclusive, file.Split = file.Alone || rule.Alone, file.Exclusive || rule.Exclusive, file.Split || rule.Split
		if rule.Timeout > 0 {
			file.Timeout = rule.Timeout
		}
		if rule.Memory > 0 {
			file.Memory = rule.Memory
		}
	}
	slices.Sort(needs)
	file.Needs, file.Alone = strings.Join(slices.Compact(needs), ","), file.Alone || file.Memory > 0
	return file
}
