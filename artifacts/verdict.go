package artifacts

import "time"

// VerdictFormat is the "format" of the object that --json prints.
const VerdictFormat = 1

// Outcome is the gate's answer.
type Outcome string

// The outcomes.
const (
	OutcomeOK         Outcome = "ok"
	OutcomeRegression Outcome = "regression"
	OutcomeError      Outcome = "error"
)

// Verdict is what --json prints and the ledger keeps. Its lists are never null.
type Verdict struct {
	Format  int     `json:"format"`
	Run     string  `json:"run"`
	Outcome Outcome `json:"outcome"`
	Error   string  `json:"error"`
	Commit  string  `json:"commit"`
	Base    string  `json:"base"`
	// BaseName is the tag or revision by which the base was chosen.
	BaseName string `json:"base_name"`
	Scope

	Introduced  []Finding `json:"introduced"`
	Preexisting []Finding `json:"preexisting"`
	Flaky       []Finding `json:"flaky"`
	Known       []Finding `json:"known"`
	Fixed       []Finding `json:"fixed"`
	Removed     []Finding `json:"removed"`
	Unmeasured  []Finding `json:"unmeasured"`

	Counts Counts  `json:"counts"`
	Shards []Shard `json:"shards"`
	// Notes are things to know that block nothing: a known failure that passes, a benched host.
	Notes   []string `json:"notes"`
	Carried *Carried `json:"carried,omitempty"`

	Started time.Time `json:"started,omitzero"`
	Seconds float64   `json:"seconds"`
}

// Scope says how a run is less than the whole gate of a commit.
type Scope struct {
	// OnlySuites names the run's suites, if it leaves others out.
	OnlySuites []string `json:"only_suites,omitempty"`
	// Dirty says that the run gated the working tree.
	Dirty bool `json:"dirty,omitempty"`
}

// NoVerdict is the verdict of a command that measured nothing.
func NoVerdict(cause error) Verdict {
	none := []Finding{}
	return Verdict{
		Format: VerdictFormat, Outcome: OutcomeError, Error: Plain(cause.Error()),
		Introduced: none, Preexisting: none, Flaky: none, Known: none, Fixed: none, Removed: none, Unmeasured: none,
		Shards: []Shard{}, Notes: []string{},
	}
}

// Finding is one line of the verdict. Test is empty when the whole file is meant, and File too
// when the whole suite is.
type Finding struct {
	Suite  string `json:"suite"`
	File   string `json:"file"`
	Test   string `json:"test"`
	Reason Reason `json:"reason"`
	// Message is what the test, or the host, said.
	Message string `json:"message"`
	// Why is the judge's sentence on why the finding is in its list.
	Why string `json:"why,omitempty"`
	// Differs marks a preexisting failure whose message is another at the base.
	Differs  bool   `json:"differs,omitempty"`
	Polluter string `json:"polluter,omitempty"`
	// Order is set for an introduced failure that needs company: the files to run in one process to
	// see it. Its own file need not be the last, since importing a later one can pollute it.
	Order []string `json:"order,omitempty"`
	// Reproduce is a command to paste at the repository's root.
	Reproduce string        `json:"reproduce,omitempty"`
	Evidence  []Observation `json:"evidence,omitempty"`
	// Commits touched the file or its folder since the base, newest first.
	Commits []Commit `json:"commits,omitempty"`
}

// Files returns what to run in one process to see the finding. It is nil for a setup or a listing.
func (f Finding) Files() []string {
	if len(f.Order) == 0 && f.File != "" {
		return []string{f.File}
	}
	return f.Order
}

// Observation is what one attempt showed of a finding's test.
type Observation struct {
	Attempt string  `json:"attempt"`
	Purpose Purpose `json:"purpose"`
	Commit  string  `json:"commit"`
	Host    string  `json:"host"`
	Status  Status  `json:"status"`
	Message string  `json:"message,omitempty"`
}

// Commit describes a commit to people.
type Commit struct {
	Hash    string `json:"hash"`
	Author  string `json:"author"`
	Subject string `json:"subject"`
}

// Counts are those of the cut's sweep, each test once.
type Counts struct {
	Files   int `json:"files"`
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Skipped int `json:"skipped"`
}

// The states of a shard. Only a live run has the first two.
const (
	ShardWaiting    = "waiting"
	ShardRunning    = "running"
	ShardDone       = "done"
	ShardUnmeasured = "unmeasured"
)

// Shard is a named list of the sweep's files. Each file is in one shard: the last that was given it.
type Shard struct {
	ID     string   `json:"id"`
	Suite  string   `json:"suite"`
	Host   string   `json:"host"`
	State  string   `json:"state"`
	Files  []string `json:"files"`
	Reused bool     `json:"reused"`
}

// Carried says which results --affected took over from an earlier run.
type Carried struct {
	Run    string `json:"run"`
	Commit string `json:"commit"`
	Files  int    `json:"files"`
}
