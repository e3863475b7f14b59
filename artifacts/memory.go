package artifacts

import "time"

// Timing is what past runs say of a file.
type Timing struct {
	Seconds   float64 `json:"seconds"`
	PeakBytes int64   `json:"peak_bytes,omitempty"`
}

// HostRecord is what is remembered of a host from run to run. The zero value is a healthy host.
type HostRecord struct {
	// Slots, OS and Arch are what it last had, for planning before it has answered.
	Slots int    `json:"slots,omitempty"`
	OS    string `json:"os,omitempty"`
	Arch  string `json:"arch,omitempty"`
	// LatencyMillis is the time that it takes to start a process when it is well.
	LatencyMillis float64 `json:"latency_ms,omitempty"`
	Breaker       Breaker `json:"breaker,omitzero"`
}

// Breaker keeps work off a host whose launches fail. The zero value is closed.
type Breaker struct {
	Failures int    `json:"failures,omitempty"`
	Fault    *Fault `json:"fault,omitempty"`
	// Until is when the next probe may go.
	Until   time.Time `json:"until,omitzero"`
	Latched bool      `json:"latched,omitempty"`
	// Setting is a digest of what the host was like when it opened; a change closes the breaker.
	Setting string `json:"setting,omitempty"`
}
