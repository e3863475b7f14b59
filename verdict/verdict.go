package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"shardgate/artifacts"
)

// Verdict is what the evidence so far supports. Whatever is still open is unmeasured. The run's
// name, shards and times, and the findings' commands and commits, are left for the caller to fill.
func (j *Judge) Verdict() artifacts.Verdict {
	j.deliberate()
	v := artifacts.Verdict{
		Format: artifacts.VerdictFormat, Commit: j.brief.Cut, Base: j.brief.Base,
		Shards: []artifacts.Shard{}, Notes: append([]string{}, j.knownNotes()...),
	}
	lists := map[standing]*[]artifacts.Finding{
		known: &v.Known, flaky: &v.Flaky, preexisting: &v.Preexisting,
		unmeasured: &v.Unmeasured, open: &v.Unmeasured, introduced: &v.Introduced,
	}
	forgiven, forgivenIn := 0, map[string]bool{}
	enter := func(rulings ...ruling) {
		for _, r := range rulings {
			if r.standing == preexisting && !r.hostsFault {
				forgiven++
				forgivenIn[r.Suite] = true
			}
			if r.standing == open && r.File != "" && j.clerk.capped() {
				r.Reason = artifacts.ReasonNotChecked
				r.Why = fmt.Sprintf("It was not rechecked, since %d files have introduced failures already.", maxIntroducedFiles)
			}
			r.Evidence = slices.Clone(r.Evidence)
			*lists[r.standing] = append(*lists[r.standing], r.Finding)
		}
	}
	enter(j.strayRulings()...)
	for _, s := range j.suites {
		enter(s.rulings...)
		v.Notes = append(v.Notes, s.notes...)
	}
	for _, f := range j.files {
		enter(f.rulings...)
		enter(f.gap()...)
		v.Notes = append(v.Notes, f.notes...)
		f.count(&v)
		if _, offered := j.brief.Carried[f.FileID]; offered && f.listed && f.carried == nil {
			v.Notes = append(v.Notes, fmt.Sprintf("Results from another environment than %s were not carried over.", j.suites[f.Suite].listing.Env))
		}
	}
	// Another suite's passes hide these from the rule that some test must pass.
	var broken []string
	for _, s := range j.suites {
		switch {
		case len(j.suites) == 1 || len(s.listed) == 0 || slices.ContainsFunc(s.listed, (*file).mayPass):
		case forgivenIn[s.name]:
			broken = append(broken, s.name)
		default:
			v.Notes = append(v.Notes, fmt.Sprintf("No test of suite %q passed.", s.name))
		}
	}
	for _, host := range j.benched {
		v.Notes = append(v.Notes, fmt.Sprintf("Host %s was benched: tests in %s fail there at both commits, and pass elsewhere.",
			host, count(j.clerk.blamed[host], "file")))
	}
	j.compareWithBaseline(&v)

	for _, list := range []*[]artifacts.Finding{&v.Introduced, &v.Preexisting, &v.Flaky, &v.Known, &v.Fixed, &v.Removed, &v.Unmeasured} {
		*list = sorted(*list)
	}
	slices.Sort(v.Notes)
	v.Notes = slices.Compact(v.Notes)
	v.Outcome, v.Error = j.outcome(&v, forgiven, broken)
	return v
}

// gap is the ruling on a listed file that has no result. A failed setup is the suite's finding.
func (f *file) gap() []ruling {
	if !f.listed || !f.lacksResult() || f.lacksSetup() {
		return nil
	}
	finding := artifacts.Finding{Suite: f.Suite, File: f.Path, Reason: artifacts.ReasonStopped, Why: "The sweep has not finished it."}
	if f.gaveUp != nil {
		finding.Reason, finding.Message = f.gaveUp.GaveUp.Reason, f.gaveUp.GaveUp.Message
		finding.Why = "No attempt gave a result for it."
		finding.Evidence = []artifacts.Observation{f.gaveUp.observation(look{})}
	}
	return []ruling{{standing: unmeasured, Finding: finding}}
}

func (f *file) mayPass() bool {
	m, measured := f.measured()
	return !measured || HasPass(&m.Result)
}

func (f *file) count(v *artifacts.Verdict) {
	m, ok := f.measured()
	if !ok {
		return
	}
	v.Counts.Files++
	for _, test := range m.Result.Tests {
		switch test.Status {
		case artifacts.Passed:
			v.Counts.Passed++
		case artifacts.Failed:
			v.Counts.Failed++
		case artifacts.Skipped:
			v.Counts.Skipped++
		case artifacts.Absent:
		}
	}
	if len(f.sweeps) == 0 {
		v.Carried = cmp.Or(v.Carried, &artifacts.Carried{})
		v.Carried.Files++
	}
}

func (j *Judge) outcome(v *artifacts.Verdict, forgiven int, brokenSuites []string) (artifacts.Outcome, string) {
	const leastForgiven, percentForgiven = 20, 5
	limit := max(leastForgiven, (v.Counts.Passed+v.Counts.Failed)*percentForgiven/100)
	if j.brief.MaxForgiven != nil {
		limit = *j.brief.MaxForgiven
	}
	switch {
	case len(v.Introduced) > 0:
		return artifacts.OutcomeRegression, ""
	case len(v.Unmeasured) > 0:
		return artifacts.OutcomeError, describeUnmeasured(v.Unmeasured)
	case v.Counts.Passed == 0:
		return artifacts.OutcomeError, "no test passed, so nothing shows that the cut works"
	case len(brokenSuites) > 0:
		return artifacts.OutcomeError, fmt.Sprintf("no test of suite %q passed, and its failures are the base's too, so nothing shows that it works\n"+
			"hint: look for a broken environment; else list them as known", slices.Min(brokenSuites))
	case forgiven > limit:
		return artifacts.OutcomeError, fmt.Sprintf("%s also failed at the base, and max_forgiven is %d\n"+
			"hint: look for a broken environment; else list them as known, or raise max_forgiven", count(forgiven, "test"), limit)
	}
	return artifacts.OutcomeOK, ""
}

func describeUnmeasured(findings []artifacts.Finding) string {
	var files, tests int
	suites := map[string]bool{}
	var parts, reasons []string
	for _, f := range findings {
		switch {
		case f.File == "":
			suites[f.Suite] = true
		case f.Test == wholeFile:
			files++
		default:
			tests++
		}
		if !slices.Contains(reasons, string(f.Reason)) {
			reasons = append(reasons, string(f.Reason))
		}
	}
	for i, n := range []int{len(suites), files, tests} {
		if n > 0 {
			parts = append(parts, count(n, []string{"suite", "file", "test"}[i]))
		}
	}
	return fmt.Sprintf("%s could not be measured (%s)", strings.Join(parts, " and "), strings.Join(reasons, ", "))
}

func sorted(findings []artifacts.Finding) []artifacts.Finding {
	if findings == nil {
		return []artifacts.Finding{}
	}
	slices.SortFunc(findings, compareFindings)
	return findings
}

func compareFindings(a, b artifacts.Finding) int {
	return cmp.Or(strings.Compare(a.Suite, b.Suite), strings.Compare(a.File, b.File), strings.Compare(a.Test, b.Test),
		strings.Compare(a.Why, b.Why), strings.Compare(firstAttempt(a), firstAttempt(b)))
}

func firstAttempt(f artifacts.Finding) string {
	if len(f.Evidence) == 0 {
		return ""
	}
	return f.Evidence[0].Attempt
}

// Introduced returns the findings that are confirmed so far, at a cost that does not grow with the suite.
func (j *Judge) Introduced() []artifacts.Finding {
	j.deliberate()
	rulings := j.strayRulings()
	for d := range j.clerk.convicted {
		if d.ofFile {
			rulings = append(rulings, d.rulings...)
		}
	}
	for _, s := range j.suites {
		rulings = append(rulings, s.rulings...)
	}
	var findings []artifacts.Finding
	for _, r := range rulings {
		if r.standing == introduced {
			findings = append(findings, r.Finding)
		}
	}
	return sorted(findings)
}
