// Package remote is the ways to a machine, behind one small interface: this machine here, SSH and
// Kubernetes Pods in the packages below.
package remote

import (
	"context"
	"fmt"
	"io"

	"shardgate/artifacts"
)

// Machine runs bash somewhere. Its methods are safe for concurrent use, and return soon after their
// context ends. Whatever the way to the machine does wrong is an *artifacts.Fault.
type Machine interface {
	// Exec runs a script to its end. The script reads stdin, which may be nil, and nothing but its
	// own output reaches stdout. A status other than 0 is an *ExitError. Calls may queue for a channel.
	Exec(ctx context.Context, script string, stdin io.Reader, stdout io.Writer) error
	// Converse starts a long-lived script, with which short lines of text are exchanged. It lasts
	// until it is closed or ctx ends. Read gives io.EOF if the script ended with status 0, else an
	// *ExitError or the fault that broke the connection. At most two are open on one Machine.
	// Unlike Exec's, its script may show on a command line, and so must hold no secret.
	Converse(ctx context.Context, script string) (io.ReadWriteCloser, error)
	// Fetch copies a file, whose absolute path and exact size the caller knows.
	Fetch(ctx context.Context, path string, size int64, to io.Writer) error
	// Close lets go of the machine. Detached processes go on.
	Close() error
}

// Route is the way to one machine.
type Route interface {
	// Connect reaches the machine, and is called again after the Machine has broken.
	Connect(ctx context.Context) (Machine, error)
	// Check tries each step of the way, and stops at the first that fails for good.
	Check(ctx context.Context) []artifacts.Check
}

// ExitError is a script that ran and failed.
type ExitError struct {
	// Status is 128 plus its number if a signal ended the script.
	Status int
	// Stderr is the end of what it wrote there.
	Stderr string
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("exit status %d: %s", e.Status, artifacts.Message(e.Stderr))
}
