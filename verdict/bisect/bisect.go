// Package bisect finds the first commit at which each of a run's introduced files fails. It follows
// first parents, and probes as many commits at once as the pool has slots.
package bisect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/dustin/go-humanize/english"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
	"shardgate/artifacts/source"
	"shardgate/pool"
	"shardgate/verdict"
	"shardgate/verdict/gate"
)

// Options says which run to look into.
type Options struct {
	Ledger *ledger.Ledger
	// Pool needs Hosts, Suites, Rules, Secrets and Repo.
	Pool pool.Options
	// Run is empty for the latest.
	Run string
	// Say, which may be nil, is given lines of progress, one at a time.
	Say func(string)
}

// Result is who broke what. Its lists are never null.
type Result struct {
	Run      string    `json:"run"`
	Commit   string    `json:"commit"`
	Base     string    `json:"base"`
	Culprits []Culprit `json:"culprits"`
	// Probes is how many measurements it took.
	Probes int `json:"probes"`
}

// Culprit is what was found of one introduced file. Path is empty for a suite that cannot be set up
// or listed.
type Culprit struct {
	artifacts.FileID
	Tests []string `json:"tests"`
	// FirstBad is the first commit at which it was seen to fail, or nil if the ends did not hold.
	FirstBad *artifacts.Commit `json:"first_bad"`
	// Sure says that it failed twice there and passed twice at the parent, and nothing spoke against that.
	Sure bool `json:"sure"`
	// Candidates, oldest first, may each be the first bad one. It is empty unless some could not be measured.
	Candidates []artifacts.Commit `json:"candidates"`
	Why        string             `json:"why"`
}

// Run bisects each introduced file of a run. It leaves the run as it is.
func Run(ctx context.Context, o Options) (Result, error) {
	var turn sync.Mutex
	say := func(line string) {
		turn.Lock()
		defer turn.Unlock()
		if o.Say != nil {
			o.Say(artifacts.Plain(line))
		}
	}
	run, err := o.Ledger.Find(o.Run)
	if err != nil {
		return Result{}, err
	}
	v, err := run.Verdict()
	result := Result{Run: run.ID, Commit: run.Commit, Base: run.Base, Culprits: []Culprit{}}
	if err != nil || len(v.Introduced) == 0 {
		return result, err
	}
	if run.Base == "" || run.Base == run.Commit {
		return result, fmt.Errorf("run %s has no earlier commit that is known to be good\nhint: name one with `shardgate run --base REV`, then bisect that run", run.ID)
	}
	if o.Pool.Suites, err = gate.SuitesOf(ctx, run, o.Pool); err != nil {
		return result, err
	}
	line, forked, err := firstParents(ctx, o.Pool.Repo, run.Base, run.Commit)
	if err != nil {
		return result, err
	}
	p := &prober{options: o.Pool, line: line, say: say, inFlight: map[string]probe{}}
	cases := openCases(v.Introduced, run.Attempts(), len(line))
	for _, c := range cases {
		c.host = onlyHost(c.findings, run.Commit, o.Pool.Hosts)
		// A base on another branch may have tests that the cut's line got only later.
		if !forked {
			c.passedAtBase = passedAt(c.findings, run.Base)
		}
	}
	say(fmt.Sprintf("bisecting %s over %s", english.Plural(len(cases), "file", ""), english.Plural(len(line)-1, "commit", "")))
	if p.pool, err = gate.StartAside(ctx, o.Ledger, o.Pool, say); err != nil {
		return result, err
	}
	defer p.pool.Close(true)
	if err := p.settle(ctx, cases); err != nil {
		return result, err
	}
	for _, c := range cases {
		result.Culprits = append(result.Culprits, c.culprit(line, forked))
	}
	result.Probes = p.probes
	return result, nil
}

// firstParents returns the base, then the commits that only the cut has along its first parents. If
// those do not start at the base, it is forked, and the commit at which they do start comes second.
func firstParents(ctx context.Context, repo *source.Repo, base, cut string) (line []artifacts.Commit, forked bool, err error) {
	if line, err = repo.Log(ctx, "--max-count=1", base, "--"); err != nil {
		return nil, false, err
	}
	own, err := repo.Log(ctx, "--first-parent", "--reverse", base+".."+cut, "--")
	if err != nil {
		return nil, false, err
	}
	if len(own) == 0 {
		return nil, false, fmt.Errorf("the cut %s is older than the base %s, so no commit lies between them", artifacts.ShortHash(cut), artifacts.ShortHash(base))
	}
	start, err := repo.Log(ctx, "--first-parent", "--skip=1", "--max-count=1", own[0].Hash, "--")
	if forked = len(start) == 0 || start[0].Hash != base; forked {
		line = append(line, start...)
	}
	return append(line, own...), forked, err
}

// inquiry is the search for one file's culprit.
type inquiry struct {
	*search
	artifacts.FileID
	findings []artifacts.Finding
	// files are run in one process: the file, after what pollutes it.
	files []string
	// env is where it failed, less the runner's version, which a commit can change.
	env artifacts.Environment
	// host is set if only that one is known to show the failure.
	host string
	// passedAtBase are the tests whose silence at a later commit says nothing of that commit.
	passedAtBase []string
	// failures are the file's failed tests at the cut, whose names a probe's numbered cases are given.
	failures []artifacts.Test
	// listed has the suite's files at each commit that was asked, for files that are not in git.
	listed map[int][]string
	// results has the file's latest result at each commit.
	results map[int]artifacts.FileResult
	// quiet says that the verdict was reached with the host to itself.
	quiet bool
	// trouble is why the last commit that was skipped could not be measured.
	trouble string
}

func openCases(findings []artifacts.Finding, attempts []artifacts.Attempt, commits int) (cases []*inquiry) {
	byID := map[string]artifacts.Attempt{}
	for _, attempt := range attempts {
		byID[attempt.ID] = attempt
	}
	for _, finding := range findings {
		id := artifacts.FileID{Suite: finding.Suite, Path: finding.File}
		if len(cases) == 0 || cases[len(cases)-1].FileID != id {
			cases = append(cases, &inquiry{search: newSearch(commits), FileID: id, listed: map[int][]string{}, results: map[int]artifacts.FileResult{}})
		}
		c := cases[len(cases)-1]
		c.findings = append(c.findings, finding)
		for _, seen := range finding.Evidence {
			if a := byID[seen.Attempt]; seen.Status == artifacts.Failed && a.ID != "" {
				c.env = artifacts.Environment{OS: a.Env.OS, Arch: a.Env.Arch, Image: a.Env.Image}
				c.quiet = c.quiet || a.Quiet
				c.noteFailures(a)
			}
		}
		// Failing alone is the plainer sign, so a file that does is probed alone.
		if files := finding.Files(); len(c.findings) == 1 || len(files) < len(c.files) {
			c.files = files
		}
	}
	return cases
}

// noteFailures keeps those of the first attempt, since the findings have their names from it.
func (c *inquiry) noteFailures(attempt artifacts.Attempt) {
	results := attempt.Results
	if len(results) == 0 && attempt.Partial != nil {
		results = []artifacts.FileResult{*attempt.Partial}
	}
	if at := slices.IndexFunc(results, func(r artifacts.FileResult) bool { return r.Path == c.Path }); at >= 0 && c.failures == nil {
		c.failures = results[at].Tests
	}
}

// onlyHost returns a host on which the findings fail, if they passed at the cut on another. A pass there would prove nothing.
func onlyHost(findings []artifacts.Finding, cut string, hosts []pool.Host) (failsOn string) {
	worst := map[string]artifacts.Status{}
	for _, finding := range findings {
		for _, seen := range finding.Evidence {
			// What needs company passes alone anywhere.
			if seen.Commit == cut && (len(finding.Order) == 0 || seen.Status == artifacts.Failed) {
				worst[seen.Host] = max(worst[seen.Host], seen.Status)
			}
		}
	}
	at := slices.IndexFunc(hosts, func(host pool.Host) bool { return worst[host.Name] == artifacts.Failed })
	if at < 0 || !slices.Contains(slices.Collect(maps.Values(worst)), artifacts.Passed) {
		return ""
	}
	return hosts[at].Name
}

func passedAt(findings []artifacts.Finding, commit string) (tests []string) {
	for _, finding := range findings {
		if slices.ContainsFunc(finding.Evidence, func(seen artifacts.Observation) bool {
			return seen.Commit == commit && seen.Status == artifacts.Passed
		}) {
			tests = append(tests, finding.Test)
		}
	}
	return tests
}

// read says what an attempt shows of a commit. path is the file's name there.
func (c *inquiry) read(attempt artifacts.Attempt, commit int, path string) mark {
	broken := attempt.GaveUp != nil && (attempt.GaveUp.Reason == artifacts.ReasonSetup || attempt.GaveUp.Reason == artifacts.ReasonListing)
	at := slices.IndexFunc(attempt.Results, func(r artifacts.FileResult) bool { return r.Path == path })
	// A runner that dies in its global setup reaches no file.
	unstarted := attempt.GaveUp != nil && attempt.GaveUp.Reason == artifacts.ReasonNoResult && c.findings[0].Reason == artifacts.ReasonSetup
	switch {
	case len(c.files) == 0 && broken, unstarted, c.Path == "" && attempt.Stray != nil:
		return bad
	case attempt.GaveUp != nil:
		c.trouble = attempt.GaveUp.Message
	case c.Path == "" && (attempt.Listed != nil || len(attempt.Results) == len(attempt.Files)):
		return good
	case at < 0:
		c.trouble = "its runner gave no result for it"
	default:
		result := attempt.Results[at]
		result.Tests = verdict.NamedAs(c.failures, result.Tests)
		c.results[commit] = result
		return c.readResult(result)
	}
	return skipped
}

func statusesOf(result artifacts.FileResult) map[string]artifacts.Status {
	statuses := map[string]artifacts.Status{}
	for _, test := range result.Tests {
		statuses[test.Name] = test.Status
	}
	return statuses
}

func (c *inquiry) readResult(result artifacts.FileResult) mark {
	statuses := statusesOf(result)
	reached := true
	for _, finding := range c.findings {
		wholeFile := finding.Test == ""
		// These reasons stand in the place of the fault's own.
		anyFault := finding.Reason == artifacts.ReasonOrderDependent || finding.Reason == artifacts.ReasonNewlyFlaky
		if statuses[finding.Test] == artifacts.Failed || wholeFile && (result.Fault == finding.Reason || anyFault && result.Fault != "") {
			return bad
		}
		reached = reached && !wholeFile && statuses[finding.Test] != artifacts.Absent
	}
	if result.Fault != "" && !reached {
		c.trouble = "it ends in " + string(result.Fault) + " there"
		return skipped
	}
	for _, test := range c.passedAtBase {
		if test != "" && statuses[test] != artifacts.Passed {
			c.trouble = test + " does not run there"
			return skipped
		}
	}
	return good
}

// formerName returns a test that broke before the commit hi, and that one of ours may have replaced there.
func (c *inquiry) formerName(lo, hi int) string {
	atBase, before, after := statusesOf(c.results[0]), statusesOf(c.results[lo]), statusesOf(c.results[hi])
	isNew := func(finding artifacts.Finding) bool {
		return before[finding.Test] == artifacts.Absent && after[finding.Test] == artifacts.Failed
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if before[name] == artifacts.Failed && atBase[name] != artifacts.Failed && after[name] == artifacts.Absent && slices.ContainsFunc(c.findings, isNew) {
			return name
		}
	}
	return ""
}

func (c *inquiry) culprit(line []artifacts.Commit, forked bool) Culprit {
	culprit := Culprit{FileID: c.FileID, Tests: []string{}, Candidates: []artifacts.Commit{}}
	byChance := false
	for _, finding := range c.findings {
		if byChance = byChance || finding.Reason == artifacts.ReasonNewlyFlaky; finding.Test != "" {
			culprit.Tests = append(culprit.Tests, finding.Test)
		}
	}
	lo, hi := c.bounds()
	switch last := len(line) - 1; {
	case c.marks[0] == bad:
		culprit.Why = "It now fails at the base too."
		return culprit
	case c.marks[last] == good:
		culprit.Why = "It now passes at the cut."
		return culprit
	case c.marks[last] != bad:
		culprit.Why = "The cut could not be measured: " + c.trouble
		return culprit
	}
	culprit.FirstBad = &line[hi]
	switch {
	case hi-lo > 1:
		culprit.Candidates = line[lo+1 : hi+1]
		culprit.Why = fmt.Sprintf("%s before it could not be measured: %s", english.Plural(hi-lo-1, "commit", ""), c.trouble)
	case c.marks[lo] != good:
		culprit.Why = "The base could not be measured: " + c.trouble
	case forked && hi == 1:
		culprit.Why = "It already fails where the cut's line and the base's part, so the cut may lack a fix that the base has."
	case c.formerName(lo, hi) != "":
		culprit.Why = fmt.Sprintf("It may have been renamed there from %s, which already fails at the commit before.", c.formerName(lo, hi))
	case c.wavered || byChance:
		culprit.Why = "It fails only sometimes, so an earlier commit may have passed by luck."
	case c.relapses():
		culprit.Why = "It passes again at a later commit, so it was broken more than once."
	default:
		culprit.Sure, culprit.Why = true, "It fails there, and not at the commit before."
	}
	return culprit
}
