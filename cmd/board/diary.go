package board

import (
	"time"

	"shardgate/artifacts"
)

// A sign of life comes at doubling intervals, which stop short of the ten silent minutes after which
// CI servers end a job.
const (
	firstSignOfLife = 15 * time.Second
	longestSilence  = 5 * time.Minute
	// The verdict lists the rest.
	mostRegressionsTold = 10
)

// diary picks the few lines that are worth writing to a log.
type diary struct {
	next     time.Time
	interval time.Duration
	told     map[artifacts.FileID]bool
}

func (d *diary) news(state State, now time.Time) []string {
	if d.told == nil {
		d.told, d.interval, d.next = map[artifacts.FileID]bool{}, firstSignOfLife, now.Add(firstSignOfLife)
	}
	var lines []string
	for _, finding := range state.Introduced {
		if file := (artifacts.FileID{Suite: finding.Suite, Path: finding.File}); !d.told[file] && len(d.told) < mostRegressionsTold {
			d.told[file] = true
			lines = append(lines, "regression: "+findingName(finding)+": "+gist(finding))
		}
	}
	if !now.Before(d.next) {
		d.interval = min(2*d.interval, longestSilence)
		d.next = now.Add(d.interval)
		line := progress(state, now)
		if len(state.Snapshot.Waiting) > 0 {
			line += "; waiting: " + artifacts.PlainLine(state.Snapshot.Waiting[0])
		}
		lines = append(lines, line)
	}
	return lines
}
