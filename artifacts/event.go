package artifacts

import "time"

// EventKind says what a line of the journal records.
type EventKind string

// The kinds of event.
const (
	// EventLaunch is written before an attempt starts, so that a later controller can collect it.
	EventLaunch EventKind = "launch"
	// EventStage is a finished span of time on a host.
	EventStage EventKind = "stage"
	// EventHost is a change in a host's state.
	EventHost EventKind = "host"
	// EventRun is a change in the run's state.
	EventRun EventKind = "run"
)

// Stages outside the attempts, which carry their own times.
const (
	StageConnect = "connect"
	StageShip    = "ship"
	StageInstall = "install"
	// A Pod's life: from its creation until it is scheduled, then started, then ready.
	StagePodSchedule = "pod-schedule"
	StagePodStart    = "pod-start"
	StagePodReady    = "pod-ready"
)

// Event is one line of a run's journal.
type Event struct {
	At   time.Time `json:"at"`
	Kind EventKind `json:"kind"`
	Host string    `json:"host,omitempty"`
	// Slot counts from 1; 0 means the whole host.
	Slot int    `json:"slot,omitempty"`
	Text string `json:"text,omitempty"`
	// Warning marks an event that people should be told of as it happens, and in the verdict's notes.
	Warning bool `json:"warning,omitempty"`
	// Private goes with a warning to the terminal alone, since reports and notifications are passed on.
	Private string `json:"-"`
	// Stage began at Since and ended at At.
	Stage string    `json:"stage,omitempty"`
	Since time.Time `json:"since,omitzero"`
	// Launch is the attempt as far as it is known at its start.
	Launch *Attempt `json:"launch,omitempty"`
}
