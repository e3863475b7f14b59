package pool

import (
	"cmp"
	"slices"
	"time"

	"shardgate/artifacts"
	"shardgate/pool/health"
	"shardgate/pool/sched"
)

// Forecast is how a sweep would go if every file took its usual time.
type Forecast struct {
	Shards  []PlannedShard `json:"shards"`
	Seconds float64        `json:"seconds"`
	Slots   int            `json:"slots"`
}

// PlannedShard is one shard of a Forecast. Host is empty if no host can take it.
type PlannedShard struct {
	ID      string   `json:"id"`
	Suite   string   `json:"suite"`
	Host    string   `json:"host"`
	Files   []string `json:"files"`
	Seconds float64  `json:"seconds"`
}

// Plan plays a sweep through the scheduler, without touching a host. A host is taken to be what it
// was when it last answered.
func Plan(options Options, files []artifacts.FileID) Forecast {
	config := options.schedulerConfig()
	began := time.Now()
	s := sched.New(config, began)
	forecast := Forecast{Shards: []PlannedShard{}}
	bySuite := map[string][]string{}
	for _, file := range files {
		bySuite[file.Suite] = append(bySuite[file.Suite], file.Path)
	}
	for _, suite := range options.Suites {
		s.Submit(artifacts.Request{Key: suite.Name, Purpose: artifacts.PurposeSweep, Suite: suite.Name, Commit: "planned", Files: bySuite[suite.Name]}, began)
	}
	var running []artifacts.Attempt
	for now := began; ; {
		effects := s.Next(now)
		for _, name := range effects.Connect {
			record := options.Records[name]
			slots := cmp.Or(record.Slots, sched.GuessedSlots)
			s.Up(name, health.Facts{OS: record.OS, Arch: record.Arch, Cores: slots, Memory: int64(slots) << 34, Machine: name}, now)
		}
		for _, preparation := range effects.Prepare {
			s.Prepared(preparation.Host, preparation.Tree, nil, now)
		}
		for _, a := range effects.GaveUp {
			forecast.Shards = append(forecast.Shards, PlannedShard{ID: a.Shard, Suite: a.Suite, Files: a.Files})
		}
		for _, launch := range effects.Launch {
			a := launch.Attempt
			a.Ending, a.Ended = artifacts.EndComplete, now.Add(time.Duration(launch.Seconds*float64(time.Second)))
			for _, file := range a.Files {
				a.Results = append(a.Results, artifacts.FileResult{Path: file, Seconds: (launch.Seconds - config.Suites[a.Suite].StartSeconds) / float64(len(a.Files))})
			}
			at, _ := slices.BinarySearchFunc(running, a, func(x, y artifacts.Attempt) int { return x.Ended.Compare(y.Ended) })
			running = slices.Insert(running, at, a)
			forecast.Shards = append(forecast.Shards, PlannedShard{ID: a.Shard, Suite: a.Suite, Host: a.Host, Files: a.Files, Seconds: launch.Seconds})
		}
		if len(effects.Connect)+len(effects.Prepare) > 0 {
			continue
		}
		if len(running) == 0 {
			forecast.Seconds = now.Sub(began).Seconds()
			break
		}
		now = running[0].Ended
		s.Ended(running[0], now)
		running = running[1:]
	}
	for _, host := range s.Snapshot(began).Hosts {
		if host.State == artifacts.HostReady {
			forecast.Slots += host.Slots
		}
	}
	return forecast
}
