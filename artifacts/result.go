// Package artifacts holds the types that every other package speaks: what was asked for, what was
// measured, and what was decided. They are also the ledger's format, so a JSON name never changes.
package artifacts

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// FileID names a runner's unit. Path is relative to the repository, with slashes; for Go it is a
// package's folder, and "." at the root.
type FileID struct {
	Suite string `json:"suite"`
	Path  string `json:"file"`
}

// Status is one test's result, ordered so that the larger of two is the worse.
// The zero value means that the test has no result.
type Status uint8

// The results that a test can have.
const (
	Absent Status = iota
	Skipped
	Passed
	Failed
)

var statusNames = []string{"absent", "skipped", "passed", "failed"}

func (s Status) String() string { return statusNames[s] }

// MarshalText implements encoding.TextMarshaler.
func (s Status) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Status) UnmarshalText(text []byte) error {
	index := slices.Index(statusNames, string(text))
	if index < 0 {
		return fmt.Errorf("unknown test status %q", text)
	}
	*s = Status(index)
	return nil
}

// Case is a digest of a test's parameters, where its name may hold only their place in a list, and
// else 0. It is so short that a Test, of which a run may hold a million, is no larger for it.
type Case uint32

// MarshalText implements encoding.TextMarshaler.
func (c Case) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%08x", uint32(c)), nil }

// UnmarshalText keeps the start of a digest in hexadecimal.
func (c *Case) UnmarshalText(text []byte) error {
	number, err := strconv.ParseUint("0"+string(text[:min(len(text), 8)]), 16, 32)
	*c = Case(number)
	return err
}

// Test is one test's result in one attempt.
type Test struct {
	// Name is unique in its file: the second test of one name ends in " #2".
	Name    string `json:"name"`
	Message string `json:"message,omitempty"`
	Case    Case   `json:"case,omitzero"`
	Status  Status `json:"status"`
	// Retried marks a pass that needed the runner's own retry.
	Retried bool `json:"retried,omitempty"`
	// Race marks a failure reported by a race detector.
	Race bool `json:"race,omitempty"`
	// Contended marks a failure that a busy host can cause: the test's own timeout, a port or a lock.
	Contended bool `json:"contended,omitempty"`
}

// MergeTests adds the tests that are only in more. Of the others, it takes those that it prefers.
func MergeTests(tests, more []Test, prefers func(next, old Status) bool) []Test {
	merged, place := slices.Clone(tests), make(map[string]int, len(tests))
	for i, test := range tests {
		place[test.Name] = i
	}
	for _, test := range more {
		if at, ok := place[test.Name]; !ok {
			merged = append(merged, test)
		} else if prefers(test.Status, merged[at].Status) {
			merged[at] = test
		}
	}
	return merged
}

// Worse has MergeTests keep each test's worst result.
func Worse(next, old Status) bool { return next > old }

// FileResult is a measured file: either it ran to its end and Tests is complete, or it was seen to
// go wrong, Fault says how, and Tests holds what finished before that.
type FileResult struct {
	Path      string  `json:"file"`
	Tests     []Test  `json:"tests,omitempty"`
	Fault     Reason  `json:"fault,omitempty"`
	Message   string  `json:"message,omitempty"`
	Seconds   float64 `json:"seconds"`
	PeakBytes int64   `json:"peak_bytes,omitempty"`
	// Split says that it was put together from parts, so that a fault hid only the tests of its own part.
	Split bool `json:"split,omitempty"`
	// Deck is, for one part, a digest of the names that were dealt out among all the parts.
	Deck string `json:"-"`
}

// Failing reports whether the file has a fault or a failed test.
func (r FileResult) Failing() bool {
	return r.Fault != "" || slices.ContainsFunc(r.Tests, func(t Test) bool { return t.Status == Failed })
}

// Reason is the closed set of causes that a finding can have.
type Reason string

// Reasons that lie with the code under test.
const (
	ReasonFailed         Reason = "failed"
	ReasonLoadError      Reason = "load-error"
	ReasonCrash          Reason = "crash"
	ReasonHang           Reason = "hang"
	ReasonOutOfMemory    Reason = "out-of-memory"
	ReasonEarlyExit      Reason = "early-exit"
	ReasonExitCode       Reason = "exit-code"
	ReasonOrderDependent Reason = "order-dependent"
	ReasonNewlyFlaky     Reason = "newly-flaky"
	ReasonSetup          Reason = "setup"
)

// Reasons for which something is unmeasured.
const (
	ReasonHostLost    Reason = "host-lost"
	ReasonNoHost      Reason = "no-host"
	ReasonNoResult    Reason = "no-result"
	ReasonListing     Reason = "listing"
	ReasonStopped     Reason = "stopped"
	ReasonUnsettled   Reason = "unsettled"
	ReasonEnvironment Reason = "environment"
	ReasonVanished    Reason = "vanished"
	ReasonNotChecked  Reason = "not-rechecked"
)

// Reasons of the findings that block nothing and failed nowhere at the cut.
const (
	ReasonPassed  Reason = "passed"
	ReasonSkipped Reason = "skipped"
	ReasonAbsent  Reason = "absent"
)

// Environment is what two results must share to be compared.
type Environment struct {
	OS     string `json:"os,omitempty"`
	Arch   string `json:"arch,omitempty"`
	Runner string `json:"runner,omitempty"`
	Image  string `json:"image,omitempty"`
}

// Matches reports whether two environments agree. A runner that died before it gave its version
// agrees with any.
func (e Environment) Matches(other Environment) bool {
	if e.Runner == "" || other.Runner == "" {
		e.Runner, other.Runner = "", ""
	}
	return e == other
}

func (e Environment) String() string {
	return strings.Join(strings.Fields(e.OS+"/"+e.Arch+" "+e.Runner+" "+e.Image), " ")
}
