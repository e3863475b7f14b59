package gate

import (
	"slices"
	"time"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
	"shardgate/pool"
	"shardgate/shell"
	"shardgate/verdict"
)

func timings(records []ledger.FileRecord, renamed map[string]string, suites []shell.Suite) map[artifacts.FileID]artifacts.Timing {
	timings := make(map[artifacts.FileID]artifacts.Timing, len(records))
	for _, record := range records {
		if record.Timing != (artifacts.Timing{}) {
			timings[record.FileID] = record.Timing
		}
	}
	for now, before := range renamed {
		for _, suite := range suites {
			id := artifacts.FileID{Suite: suite.Name, Path: now}
			if timing, timed := timings[artifacts.FileID{Suite: suite.Name, Path: before}]; timed && timings[id].Seconds == 0 {
				timings[id] = timing
			}
		}
	}
	return timings
}

// likelyToFail picks the files that changed, failed last time, or broke or flaked lately or often.
// One that ran no test goes with them, since it too is then tried at the base.
func likelyToFail(records []ledger.FileRecord, changed []string, suites []shell.Suite, now time.Time) map[artifacts.FileID]bool {
	const lately, often = 14 * 24 * time.Hour, 2
	first := map[artifacts.FileID]bool{}
	for _, record := range records {
		mishaps := slices.Concat(record.Breaks, record.Flakes)
		if record.Failing || record.Idle || len(mishaps) >= often || len(mishaps) > 0 && now.Sub(mishaps[0].At) < lately {
			first[record.FileID] = true
		}
	}
	for _, suite := range suites {
		units := changed
		if suite.Runner == "go" {
			units = sortedKeys(goPackages(changed))
		}
		for _, unit := range units {
			first[artifacts.FileID{Suite: suite.Name, Path: unit}] = true
		}
	}
	return first
}

// pollutions returns the companies in which files broke before a run started, unless the rules now
// part them. A large one costs every run about a shard, and is let go sooner.
func pollutions(records []ledger.FileRecord, rules []pool.Rule, started time.Time) (all []verdict.Pollution) {
	const small, largeLasts = 8, 7 * 24 * time.Hour
	seen := map[string]bool{}
	for _, record := range records {
		for _, broke := range record.Breaks {
			if broke.Polluter != "" {
				broke.Order = []string{broke.Polluter, record.Path}
			}
			order := slices.DeleteFunc(slices.Clone(broke.Order), func(path string) bool {
				return path != record.Path && keptApart(rules, record.Path, path)
			})
			age, name := started.Sub(broke.At), shell.Digest(record.Suite, order)
			if len(order) > 1 && age > 0 && (len(order) <= small || age < largeLasts) && !seen[name] {
				all, seen[name] = append(all, verdict.Pollution{FileID: record.FileID, Order: order}), true
			}
		}
	}
	return all
}

// keptApart reports whether the rules give two files different processes.
func keptApart(rules []pool.Rule, a, b string) bool {
	return slices.ContainsFunc(rules, func(rule pool.Rule) bool {
		one, other := rule.Matches(a), rule.Matches(b)
		return (one || other) && (rule.Alone || rule.Exclusive || rule.Memory > 0) || one != other && (len(rule.Needs) > 0 || rule.Timeout > 0)
	})
}
