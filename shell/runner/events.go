package runner

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"shardgate/artifacts"
)

// event is one step of a run, in terms that suit every runner. Our reporters append them, one JSON
// object a line and each in one write, to a report whose name begins with "events":
//
//	{"event":"setup"}, {"event":"ready"}       the project's global setup begins, and has worked
//	{"event":"load","file":F}                  F is being imported ahead of its turn
//	{"event":"loaded","file":F}                that is over, well or badly
//	{"event":"plan","file":F,"tests":N}        at least N more tests will have a result
//	{"event":"plan","file":F,"runs":N}         F will start and end N more times (once if never said)
//	{"event":"deal","file":F,"name":NAMES}     a part of F was chosen from among these tests
//	{"event":"start","file":F}                 F's turn begins
//	{"event":"run","file":F,"name":T}          T begins, and so must get a result
//	{"event":"test","file":F,"name":T,"status":"passed|failed|skipped","message":M,"retried":true}
//	{"event":"fault","file":F,"reason":R,"message":M}   F went wrong as a whole; with no F, the process did
//	{"event":"end","file":F,"seconds":S}       F's turn is over
//	{"event":"done"}                           the runner reached its end; "yielded":true if it was asked to
//
// F is relative to the suite's folder. All before start, and run, are optional. The "seconds" of all of a
// file's events add up to its wall time. Tests of one name are told apart by their order, unless they
// carry an "id": results with one id are one test's, and the worst counts. A fault's reason is "failed"
// unless given. A test's "case" is artifacts.Test.Case. Writers cut a message to a few thousand bytes,
// since all reports share MaxReports.
type event struct {
	Kind    string           `json:"event"`
	File    string           `json:"file"`
	Name    string           `json:"name"`
	ID      string           `json:"id"`
	Case    artifacts.Case   `json:"case"`
	Status  artifacts.Status `json:"status"`
	Reason  artifacts.Reason `json:"reason"`
	Message string           `json:"message"`
	Seconds float64          `json:"seconds"`
	Tests   int              `json:"tests"`
	Runs    int              `json:"runs"`
	Retried bool             `json:"retried"`
	Yielded bool             `json:"yielded"`
}

// The kinds of event.
const (
	eventSetup  = "setup"
	eventReady  = "ready"
	eventLoad   = "load"
	eventLoaded = "loaded"
	eventPlan   = "plan"
	eventDeal   = "deal"
	eventStart  = "start"
	eventRun    = "run"
	eventTest   = "test"
	eventFault  = "fault"
	eventEnd    = "end"
	eventDone   = "done"
)

// readEvents returns the events of all reports. A line that cannot be read may have held a failure, so
// it counts as one, unless it is the last, which a dying process may have cut off.
func readEvents(out Output) []event {
	var events []event
	for _, name := range slices.Sorted(maps.Keys(out.Reports)) {
		if !strings.HasPrefix(name, "events") {
			continue
		}
		for line := range bytes.Lines(out.Reports[name]) {
			if !bytes.HasSuffix(line, []byte("\n")) {
				break
			}
			var next event
			if err := json.Unmarshal(line, &next); err != nil {
				next = event{Kind: eventFault, Message: "the runner's report is damaged: " + err.Error()}
			}
			events = append(events, next)
		}
	}
	return events
}
