package artifacts

import "time"

// Purpose says why a request is made.
type Purpose string

// The purposes. The pool cuts only a sweep into shards, and heals only a sweep. Any other request
// runs its files in one fresh process, in the order given, ahead of the sweep.
const (
	PurposeList   Purpose = "list"
	PurposeSweep  Purpose = "sweep"
	PurposePair   Purpose = "pair"
	PurposeReplay Purpose = "replay"
	PurposeProbe  Purpose = "probe"
)

// Request asks the pool to measure files at one commit, or to list them. The same question always
// has the same Key, so that resuming a run is replaying its attempts.
//
// The pool answers every request. A listing is answered by an attempt that has Listed or GaveUp; a
// sweep when each file is in the Results or the GaveUp of some attempt; any other request by one
// attempt that is Final.
type Request struct {
	Key     string   `json:"key"`
	Purpose Purpose  `json:"purpose"`
	Suite   string   `json:"suite"`
	Commit  string   `json:"commit"`
	Files   []string `json:"files,omitempty"`
	// Parent is the attempt whose result raised the question, and Why says how.
	Parent string `json:"parent,omitempty"`
	Why    string `json:"why,omitempty"`

	// Host, if set, is the only host that may take it. If that host is lost, the pool gives up.
	Host string `json:"host,omitempty"`
	// Env, if set, is the only environment in which a result counts.
	Env Environment `json:"env,omitzero"`
	// Avoid names hosts to use only if no other fits, the least wanted first.
	Avoid []string `json:"avoid,omitempty"`
	// Quiet keeps all our other work off the host meanwhile.
	Quiet bool `json:"quiet,omitempty"`
	// Ahead is a commit that will be asked for next on the same host, to be set up meanwhile.
	Ahead string `json:"ahead,omitempty"`

	// Shard makes a sweep keep that name, stay whole and jump the queue: it is a reroute.
	Shard string `json:"shard,omitempty"`
	// Force overrides Host's admission and breaker.
	Force bool `json:"force,omitempty"`
}

// Ending is the closed set of ways in which an attempt ends.
type Ending string

// The endings.
const (
	EndComplete    Ending = "complete"  // every file that it was to run was measured
	EndYielded     Ending = "yielded"   // it handed its unstarted files back
	EndDied        Ending = "died"      // the runner crashed or exited early
	EndTimedOut    Ending = "timed-out" // a file ran past its timeout
	EndOutOfMemory Ending = "out-of-memory"
	EndSilent      Ending = "silent"   // the runner never started a file
	EndOversize    Ending = "oversize" // its reports were past the limit
	EndElsewhere   Ending = "other-environment"
	EndStopped     Ending = "stopped" // a reroute, a cancel or the end of the run
	EndFault       Ending = "fault"   // a host, link or cluster failed: see Attempt.Fault
	EndGaveUp      Ending = "gave-up" // nothing ran: see Attempt.GaveUp
)

// Trouble is a cause with its details.
type Trouble struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message,omitempty"`
}

// GaveUp says that the pool will make no further try at some files, or at a listing.
// With ReasonSetup, setup failed at least twice at this commit and succeeded on no host that could
// take the work; Attempt.Host is one where it failed.
type GaveUp struct {
	Trouble
	Files []string `json:"files,omitempty"`
}

// Attempt is one runner process in one slot, or the pool's word that there will be none.
// Once the pool has handed it over it never changes.
type Attempt struct {
	ID      string  `json:"id"`
	Request string  `json:"request"`
	Purpose Purpose `json:"purpose"`
	Shard   string  `json:"shard,omitempty"`
	Parent  string  `json:"parent,omitempty"`
	Why     string  `json:"why,omitempty"`

	Suite  string      `json:"suite"`
	Commit string      `json:"commit"`
	Recipe string      `json:"recipe"`
	Host   string      `json:"host,omitempty"`
	Slot   int         `json:"slot,omitempty"`
	Env    Environment `json:"env,omitzero"`
	Quiet  bool        `json:"quiet,omitempty"`
	// Files is what it was given. Results is what it measured, in the order run.
	Files   []string     `json:"files,omitempty"`
	Results []FileResult `json:"results,omitempty"`
	// Part is "i/n" if it ran only that part of one file's tests. What it measured is then in Partial,
	// and the attempt that ends the last part has the whole file in Results.
	Part    string      `json:"part,omitempty"`
	Partial *FileResult `json:"partial,omitempty"`
	// Starved is a file that was killed for memory. That is no result until it happens again, alone.
	Starved string `json:"starved,omitempty"`
	// Listed is a listing's answer. It is nil unless the listing succeeded.
	Listed []string `json:"listed,omitzero"`

	Ending Ending `json:"ending,omitempty"`
	// Final marks the last attempt at a request that is not a sweep. Files without a result then
	// were not reached, or are in GaveUp.
	Final bool `json:"final,omitempty"`
	// Stray is a failure of the process that no file can be blamed for, such as a bad exit status
	// beside a clean report. A sweep's attempt then keeps no results, and the pool splits its
	// files; the halves passing does not clear it. Any other attempt keeps its results beside it.
	// An attempt at one file never has one: that file has the fault.
	Stray  *Trouble `json:"stray,omitempty"`
	Fault  *Fault   `json:"fault,omitempty"`
	GaveUp *GaveUp  `json:"gave_up,omitempty"`

	// Started and Ended bound its hold on the slot; Collected is when its outbox had arrived.
	Started   time.Time `json:"started,omitzero"`
	Ended     time.Time `json:"ended,omitzero"`
	Collected time.Time `json:"collected,omitzero"`
	// Overhead is the seconds that its runner spent on no file, as on a database for the whole process. It is 0 if unknown.
	Overhead float64 `json:"overhead,omitempty"`
	// Changed says that it left changes in the tree; they are in its evidence as a patch.
	Changed   bool     `json:"changed,omitempty"`
	Survivors []string `json:"survivors,omitempty"`
}

// Abandoned returns the files at which the pool will make no further try.
func (a *Attempt) Abandoned() []string {
	switch {
	case a.GaveUp == nil:
		return nil
	case len(a.GaveUp.Files) == 0:
		return a.Files
	}
	return a.GaveUp.Files
}

// Suspect is early word from a sweep's attempt that is still running: a file has a failure, or is
// far past its usual time. It is no evidence, only a reason to start pairs.
type Suspect struct {
	FileID
	Attempt string
	Host    string
	Env     Environment
	Overdue bool
	// Usual is the file's usual time in seconds, or 0 if that is unknown.
	Usual float64
}

// Evidence is what is kept of an attempt's outbox, with secrets removed: LogName, perhaps
// PatchName, and the runner's reports under other names.
type Evidence map[string][]byte

// Names in Evidence.
const (
	LogName   = "log"
	PatchName = "patch"
)
