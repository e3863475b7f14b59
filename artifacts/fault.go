package artifacts

import "errors"

// FaultKind is the closed set of things that a host, a link or a cluster can do to us.
type FaultKind string

// The kinds of fault.
const (
	// FaultLink is the loss of the way to a host: this machine's network, or a bastion. The host
	// may be working on, and is not blamed.
	FaultLink FaultKind = "link"
	// FaultUnreachable is a host that does not answer although the hop before it does.
	FaultUnreachable FaultKind = "unreachable"
	FaultAuth        FaultKind = "authentication"
	FaultHostKey     FaultKind = "host-key"
	FaultMissingTool FaultKind = "missing-tool"
	FaultDiskFull    FaultKind = "disk-full"
	FaultSetup       FaultKind = "setup"
	// FaultBusy is a refused channel, a quota or a slot in other hands. It is not held against a host.
	FaultBusy FaultKind = "busy"
	// FaultLost is an attempt or a Pod that vanished.
	FaultLost FaultKind = "lost"
	// FaultRefused is a setting that cannot work: a bad alias, a bastion that does not forward, a
	// missing namespace, a bad image, missing rights. Trying again does not help.
	FaultRefused FaultKind = "refused"
	// FaultHost is any other failure of the host itself.
	FaultHost FaultKind = "host"
)

// Fault is what a host, a link or a cluster did. It is never a test's failure.
type Fault struct {
	Kind FaultKind `json:"kind"`
	// Message says what failed and where, down to the hop.
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
}

func (f *Fault) Error() string {
	if f.Remedy == "" {
		return f.Message
	}
	return f.Message + "\nhint: " + f.Remedy
}

// AsFault returns the fault in err. An error that holds none counts as the host's.
func AsFault(err error) *Fault {
	if err == nil {
		return nil
	}
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault
	}
	return &Fault{Kind: FaultHost, Message: err.Error()}
}
