package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"shardgate/artifacts"
)

func TestEveryMomentOfASlotIsCountedOnce(t *testing.T) {
	stage := func(host string, slot int, name string, from, to float64) artifacts.Event {
		return artifacts.Event{Kind: artifacts.EventStage, Host: host, Slot: slot, Stage: name, Since: at(from), At: at(to)}
	}
	attempt := func(slot int, purpose artifacts.Purpose, from, to, collected float64) artifacts.Attempt {
		return artifacts.Attempt{Host: "h10", Slot: slot, Purpose: purpose, Started: at(from), Ended: at(to), Collected: at(collected)}
	}
	line := newTimeline(Run{
		Events: []artifacts.Event{
			stage("h10", 0, artifacts.StageConnect, 0, 1), stage("h10", 0, artifacts.StageInstall, 1, 6), stage("h2", 1, artifacts.StagePodStart, 0, 4),
		},
		Attempts: []artifacts.Attempt{
			attempt(1, artifacts.PurposeSweep, -9000, -8000, -7000), // reused from an earlier run
			attempt(1, artifacts.PurposeSweep, 2, 5, 8),
			attempt(1, artifacts.PurposePair, 7, 9, 9),
			attempt(2, artifacts.PurposeSweep, 3609, 3610, 0), // rerouted an hour later
			{Host: "h10", Ending: artifacts.EndGaveUp},
		},
	})
	var got []string
	for _, lane := range line.lanes {
		text := fmt.Sprint(lane.host, "/", lane.slot)
		for _, s := range lane.spans {
			text += fmt.Sprint(" ", s.activity, ":", s.from.Seconds(), "-", s.to.Seconds())
		}
		got = append(got, text)
	}
	want := []string{
		"h2/1 pod-start:0-4",
		"h10/1 connect:0-1 install:1-2 test:2-5 collect:5-7 recheck:7-9",
		"h10/2 connect:0-1 install:1-6 test:9-10",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if len(line.pauses) != 1 || line.pauses[0] != (pauseInRun{9 * time.Second, time.Hour}) {
		t.Errorf("pauses: %v", line.pauses)
	}
	if spent := line.spent(); spent[idle] != 10*time.Second || spent[sweeping] != 4*time.Second || spent[installing] != 6*time.Second {
		t.Errorf("spent: %v", spent)
	}
}

func TestChartOfManyAttemptsStaysSmallAndKeepsFailures(t *testing.T) {
	run := greenRun(30_000, 1, 1, 1)
	run.fail(15_000, "boom")
	bars, failing := 0, 0
	for _, row := range newChart(newTimeline(run)).Hosts[0].Rows {
		bars += len(row)
		for _, b := range row {
			failing += strings.Count(b.Class, "failing")
		}
	}
	if bars > 4000 || failing != 1 {
		t.Errorf("%d bars, %d of them failing", bars, failing)
	}
}
