package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"shardgate/artifacts"
)

// activity is what a slot does. Of two at once, the later in this list is the one that holds the slot.
type activity int

const (
	idle activity = iota
	otherStage
	connecting
	shipping
	installing
	podScheduling
	podStarting
	podReadying
	collecting
	listing
	rechecking
	sweeping
	activities
)

var activityNames = [activities]string{
	"idle", "other", artifacts.StageConnect, artifacts.StageShip, artifacts.StageInstall,
	artifacts.StagePodSchedule, artifacts.StagePodStart, artifacts.StagePodReady,
	"collect", "list", "recheck", "test",
}

func (a activity) String() string { return activityNames[a] }

// span is a stretch of one activity, counted from the timeline's start.
type span struct {
	from, to time.Duration
	activity activity
	about    string
	// failing marks an attempt in which something failed, and faulted one that its host lost.
	failing, faulted bool
}

// place is a slot. Slot 0 is its whole host.
type place struct {
	host string
	slot int
}

// lane is one slot's spans in order, without overlaps. It is idle between them.
type lane struct {
	place
	spans []span
}

// pauseInRun is a long stretch in which nothing happened anywhere, as before a resume or a
// reroute. It takes no room on the timeline.
type pauseInRun struct{ at, length time.Duration }

type timeline struct {
	length time.Duration
	lanes  []lane
	pauses []pauseInRun
}

func newTimeline(run Run) timeline {
	spans := gatherSpans(run)
	var t timeline
	t.length, t.pauses = closePauses(spans)
	slots := map[string]int{}
	for at := range spans {
		slots[at.host] = max(slots[at.host], at.slot, 1)
	}
	for _, host := range slices.SortedFunc(maps.Keys(slots), compareHosts) {
		for slot := 1; slot <= slots[host]; slot++ {
			at := place{host, slot}
			t.lanes = append(t.lanes, lane{at, flatten(slices.Concat(spans[place{host, 0}], spans[at]))})
		}
	}
	return t
}

// compareHosts puts h2 before h10.
func compareHosts(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// gatherSpans leaves out what ended before this run began: that is another run's work, reused.
func gatherSpans(run Run) map[place][]span {
	start := run.start()
	spans := map[place][]span{}
	add := func(at place, from, to time.Time, s span) {
		if at.host != "" && !from.IsZero() && to.After(from) && to.After(start) {
			s.from, s.to = max(from.Sub(start), 0), to.Sub(start)
			spans[at] = append(spans[at], s)
		}
	}
	for _, event := range run.Events {
		if event.Kind == artifacts.EventStage {
			stage := span{activity: otherStage, about: join(": ", event.Stage, event.Text)}
			if known := slices.Index(activityNames[:], event.Stage); known > int(otherStage) {
				stage = span{activity: activity(known), about: event.Text}
			}
			add(place{event.Host, event.Slot}, event.Since, event.At, stage)
		}
	}
	for _, attempt := range run.Attempts {
		at := place{attempt.Host, max(attempt.Slot, 1)}
		add(at, attempt.Started, attempt.Ended, attemptSpan(attempt))
		add(at, attempt.Ended, attempt.Collected, span{activity: collecting, about: attempt.ID})
	}
	return spans
}

// start is when the run's first controller began.
func (r Run) start() time.Time {
	times := []time.Time{r.Verdict.Started}
	for _, event := range r.Events {
		times = append(times, event.At, event.Since)
	}
	if times = slices.DeleteFunc(times, time.Time.IsZero); len(times) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

func attemptSpan(attempt artifacts.Attempt) span {
	s := span{
		activity: rechecking,
		failing:  attempt.Stray != nil || slices.ContainsFunc(attempt.Results, artifacts.FileResult.Failing),
		faulted:  attempt.Fault != nil,
	}
	switch attempt.Purpose {
	case artifacts.PurposeSweep:
		s.activity = sweeping
	case artifacts.PurposeList:
		s.activity = listing
	}
	var files, ending string
	if len(attempt.Files) == 1 {
		files = attempt.Files[0]
	} else if len(attempt.Files) > 1 {
		files = count(len(attempt.Files), "file")
	}
	if attempt.Ending != artifacts.EndComplete {
		ending = string(attempt.Ending)
	}
	s.about = join(", ", attempt.Shard, files, "at "+artifacts.ShortHash(attempt.Commit), ending, "attempt "+attempt.ID)
	return s
}

// closePauses moves the spans together over each pause that would take more room than all the work.
func closePauses(spans map[place][]span) (length time.Duration, pauses []pauseInRun) {
	const shortestPause = 30 * time.Second
	var all []*span
	for _, own := range spans {
		for i := range own {
			all = append(all, &own[i])
		}
	}
	slices.SortFunc(all, func(a, b *span) int { return cmp.Compare(a.from, b.from) })
	var busy, reach, closed time.Duration
	for _, s := range all {
		busy += max(s.to-max(s.from, reach), 0)
		reach = max(reach, s.to)
	}
	for _, s := range all {
		if gap := s.from - closed - length; gap > max(busy, shortestPause) {
			pauses = append(pauses, pauseInRun{length, gap})
			closed += gap
		}
		s.from, s.to = s.from-closed, s.to-closed
		length = max(length, s.to)
	}
	return length, pauses
}

// flatten gives each moment to the span that holds the slot then.
func flatten(spans []span) []span {
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	var edges []time.Duration
	for _, s := range spans {
		edges = append(edges, s.from, s.to)
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)

	var flat []span
	var open []int
	next, previous := 0, -1
	for i := 1; i < len(edges); i++ {
		from, to := edges[i-1], edges[i]
		for ; next < len(spans) && spans[next].from <= from; next++ {
			open = append(open, next)
		}
		if open = slices.DeleteFunc(open, func(j int) bool { return spans[j].to <= from }); len(open) == 0 {
			continue
		}
		holder := slices.MaxFunc(open, func(a, b int) int { return cmp.Compare(spans[a].activity, spans[b].activity) })
		if holder != previous {
			flat, previous = append(flat, spans[holder]), holder
			flat[len(flat)-1].from = from
		}
		flat[len(flat)-1].to = to
	}
	return flat
}

// spent is the time of all slots by activity. It adds up to the length times the lanes.
func (t timeline) spent() (spent [activities]time.Duration) {
	for _, lane := range t.lanes {
		spent[idle] += t.length
		for _, s := range lane.spans {
			spent[s.activity] += s.to - s.from
			spent[idle] -= s.to - s.from
		}
	}
	return spent
}
