package sched

import "shardgate/artifacts"

// A runner's own start is dearer on a busy host, up to so many times its usual cost.
const mostSlowdown = 8

// isCostly tells a start that is the project's own doing, as when each process migrates a database.
func (suite SuiteSpec) isCostly(seconds float64) bool {
	return seconds > max(mostSlowdown*suite.StartSeconds, 3)
}

// learnStart is wary of what is not the start itself: loading many files, a cold build, a reconnect.
func (s *Scheduler) learnStart(r *run) {
	name := r.attempt.Suite
	if suite := s.config.Suites[name]; len(r.items) <= 32 && r.attempt.Started.After(s.began) && !suite.isCostly(s.starts[name]) {
		took := min(max(r.underWay.Sub(r.attempt.Started).Seconds(), suite.StartSeconds), mostSlowdown*suite.StartSeconds)
		s.starts[name] += (took - s.starts[name]) / 3
	}
}

// learnOverhead follows a costly start, which shows only when an attempt has ended.
func (s *Scheduler) learnOverhead(r *run, a artifacts.Attempt) {
	suite, start := s.config.Suites[a.Suite], s.starts[a.Suite]
	switch {
	case a.Overhead == 0 || r.batch.lane.Together:
	case suite.isCostly(start):
		s.starts[a.Suite] = max((start+a.Overhead)/2, suite.StartSeconds)
	case suite.isCostly(a.Overhead):
		s.starts[a.Suite] = a.Overhead
	}
}

// leastWorth is the seconds of files that deserve a process. However costly its start, a slot that
// would otherwise idle loses nothing by it.
func (s *Scheduler) leastWorth(b *batch) float64 {
	suite, start := s.config.Suites[b.request.Suite], s.starts[b.request.Suite]
	if suite.isCostly(start) && s.idleSlots(b) > 1 {
		return suite.StartSeconds
	}
	return start
}

func (s *Scheduler) idleSlots(b *batch) float64 {
	return max(1, s.expectedSlots(b.lane.Needs)-float64(s.outlook.count))
}
