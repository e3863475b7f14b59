package verdict

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"shardgate/artifacts"
)

func TestShareChangesNoResult(t *testing.T) {
	passed := artifacts.Test{Name: "a", Status: artifacts.Passed}
	before := []artifacts.Test{passed}
	baseline := Baseline{Files: map[artifacts.FileID]Measured{
		{Suite: "s", Path: "f"}: {Result: artifacts.FileResult{Path: "f", Tests: before, Seconds: 9}},
	}}
	for name, tests := range map[string][]artifacts.Test{
		"same":    {passed},
		"failed":  {{Name: "a", Status: artifacts.Failed}},
		"retried": {{Name: "a", Status: artifacts.Passed, Retried: true}},
		"renamed": {{Name: "b", Status: artifacts.Passed}},
		"more":    {passed, {Name: "b", Status: artifacts.Failed}},
	} {
		attempt := artifacts.Attempt{Suite: "s", Results: []artifacts.FileResult{{Path: "f", Tests: tests, Fault: artifacts.ReasonCrash}}}
		shared := baseline.Share(attempt)
		if diff := cmp.Diff(attempt, shared); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		if got := &shared.Results[0].Tests[0] == &before[0]; got != (name == "same") {
			t.Errorf("%s: shares the baseline's list: %v", name, got)
		}
		if &attempt.Results[0].Tests[0] != &tests[0] {
			t.Errorf("%s: the caller's attempt was changed", name)
		}
	}
}
