package artifacts

import "time"

// Snapshot is what the pool is doing at one moment.
type Snapshot struct {
	Hosts []HostState `json:"hosts"`
	// FilesDone counts the sweep's files that have finished, also in attempts that still run.
	FilesDone  int `json:"files_done"`
	FilesTotal int `json:"files_total"`
	// Rechecks counts the requests beside the sweep that wait or run.
	Rechecks int `json:"rechecks"`
	// SecondsLeft is 0 while there is nothing to go by.
	SecondsLeft float64 `json:"seconds_left"`
	// Waiting says why queued work has no slot, unless all are simply taken.
	Waiting []string `json:"waiting"`
}

// The states of a host.
const (
	HostConnecting   = "connecting"
	HostPreparing    = "preparing"
	HostReady        = "ready"
	HostHeld         = "held"
	HostReconnecting = "reconnecting"
	HostDown         = "down"
	HostBenched      = "benched"
)

// HostState is one host in a Snapshot.
type HostState struct {
	Name  string `json:"name"`
	State string `json:"state"`
	// Detail says why it is in that state.
	Detail  string      `json:"detail,omitempty"`
	Env     Environment `json:"env,omitzero"`
	Slots   int         `json:"slots"`
	Running []SlotState `json:"running"`
}

// SlotState is one running attempt in a Snapshot.
type SlotState struct {
	Slot    int      `json:"slot"`
	Attempt string   `json:"attempt"`
	Purpose Purpose  `json:"purpose"`
	Shard   string   `json:"shard,omitempty"`
	Suite   string   `json:"suite"`
	Commit  string   `json:"commit"`
	Files   []string `json:"files"`
	// File has been running since Since. It is empty while the runner starts.
	File         string    `json:"file"`
	Since        time.Time `json:"since"`
	UsualSeconds float64   `json:"usual_seconds"`
}

// Check is one line of what `shardgate hosts` finds.
type Check struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}
