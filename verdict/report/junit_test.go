package report

import (
	"encoding/xml"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"shardgate/artifacts"
)

// readJUnit reads the report as a CI server does, checks its totals, and returns the names of the
// tests under each mark.
func readJUnit(t *testing.T, run Run) map[string][]string {
	t.Helper()
	var report struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Errors   int `xml:"errors,attr"`
		Cases    []struct {
			Name string                     `xml:"name,attr"`
			File string                     `xml:"file,attr"`
			Mark struct{ XMLName xml.Name } `xml:",any"`
		} `xml:"testsuite>testcase"`
	}
	if err := xml.Unmarshal([]byte(render(t, JUnit, run)), &report); err != nil {
		t.Fatal(err)
	}
	marked := map[string][]string{}
	for _, c := range report.Cases {
		marked[c.Mark.XMLName.Local] = append(marked[c.Mark.XMLName.Local], c.File+" "+c.Name)
	}
	if report.Tests != len(report.Cases) || report.Failures != len(marked["failure"]) || report.Errors != len(marked["error"]) {
		t.Errorf("the totals %d, %d, %d are not those of %v", report.Tests, report.Failures, report.Errors, marked)
	}
	return marked
}

func TestJUnitIsRedOnlyWhereTheVerdictBlocks(t *testing.T) {
	run := redRun(20, 2, 1)
	run.Attempts[9].Results[0].Tests[1].Retried = true
	// A blocking finding wins over a harmless one for the same test.
	run.Verdict.Fixed = append(run.Verdict.Fixed, run.Verdict.Introduced[0])
	marked := readJUnit(t, run)
	if passed := len(marked[""]); passed != 55 {
		t.Errorf("%d plain passes, want 55", passed)
	}
	delete(marked, "")
	want := map[string][]string{
		"failure":      {"tests/test_0001.py test_0"},
		"error":        {"tests/mac/test_0.py (as a whole)"},
		"flakyFailure": {"tests/test_0002.py test_0", "tests/test_0009.py test_1"},
		"skipped":      {"tests/test_0003.py test_0", "tests/test_0004.py test_0", "tests/test_gone.py test_0"},
	}
	if diff := cmp.Diff(want, marked); diff != "" {
		t.Error(diff)
	}
}

func TestJUnitIsRedWithoutAVerdict(t *testing.T) {
	for _, run := range []Run{{}, greenRun(2, 1, 1, 1)} {
		run.Verdict.Outcome = artifacts.OutcomeError
		if marked := readJUnit(t, run); len(marked["error"]) != 1 {
			t.Errorf("got %v", marked)
		}
	}
}

func TestJUnitHasEachTestOfTheCutOnce(t *testing.T) {
	run := greenRun(3, 1, 1, 1)
	rerouted, atBase, pair := run.Attempts[0], run.Attempts[1], run.Attempts[1]
	atBase.Commit, pair.Purpose = baseHash, artifacts.PurposePair
	atBase.Results = []artifacts.FileResult{{Path: fileName(1), Tests: []artifacts.Test{{Name: "old", Status: artifacts.Failed}}}}
	pair.Results = atBase.Results
	run.Attempts[2].Commit, run.Verdict.Carried = baseHash, &artifacts.Carried{Commit: baseHash}
	run.Verdict.Shards[2].Reused = true
	deleted := run.Attempts[2]
	deleted.Results = []artifacts.FileResult{{Path: "deleted.py", Tests: atBase.Results[0].Tests}}
	run.Attempts = append(run.Attempts, rerouted, atBase, pair, deleted)
	want := map[string][]string{"": {fileName(0) + " test_0", fileName(1) + " test_0", fileName(2) + " test_0"}}
	if diff := cmp.Diff(want, readJUnit(t, run)); diff != "" {
		t.Error(diff)
	}
}

func TestJUnitIsAlwaysWellFormed(t *testing.T) {
	for _, awkward := range awkwardTexts {
		if marked := readJUnit(t, runSaying(awkward)); !slices.Equal([]int{len(marked["failure"]), len(marked["skipped"])}, []int{1, 1}) {
			t.Errorf("%q gives %v", awkward, marked)
		}
	}
}
