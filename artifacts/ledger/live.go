package ledger

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"shardgate/artifacts"
)

const (
	statusName  = "status.json"
	inboxName   = "inbox"
	orderSuffix = ".order"
	replySuffix = ".reply"
)

// Status is what a run is doing, or did.
type Status struct {
	Header
	// At is when the controller last spoke.
	At time.Time `json:"at"`
	// Pool is empty unless the run is live.
	Pool artifacts.Snapshot `json:"pool"`
	// Regressions are the findings that are confirmed as introduced.
	Regressions []artifacts.Finding `json:"regressions"`
	Shards      []artifacts.Shard   `json:"shards"`
}

// Publish stores the status for other commands to read.
func (w *Writer) Publish(status Status) error {
	return writeJSON(w.path(statusName), status, unsynced)
}

// Status reads the run's Header again, and returns its status. Its lists are never null.
func (r *Run) Status() (Status, error) {
	// Read first, so that a run that finishes meanwhile is not seen as running with nothing to show.
	status, _ := readJSON[Status](r.path(statusName))
	if err := r.Reload(); err != nil {
		return Status{}, err
	}
	if r.State == StateFinished || r.State == StateStopped {
		verdict, err := r.Verdict()
		if err != nil {
			return Status{}, err
		}
		status = Status{Regressions: verdict.Introduced, Shards: verdict.Shards}
	}
	if status.At.IsZero() {
		status.At = r.Touched()
	}
	if r.State == StateDead {
		status.Pool = artifacts.Snapshot{FilesDone: status.Pool.FilesDone, FilesTotal: status.Pool.FilesTotal}
	}
	status.Header = r.Header
	status.Regressions, status.Shards = list(status.Regressions), list(status.Shards)
	status.Pool.Hosts, status.Pool.Waiting = list(status.Pool.Hosts), list(status.Pool.Waiting)
	return status, nil
}

func list[T any](items []T) []T { return append([]T{}, items...) }

// Order is another command's request to a run's controller. One of its parts is set.
type Order struct {
	Cancel bool `json:"cancel,omitempty"`
	// Reroute is a shard or "auto". To may be empty.
	Reroute string `json:"reroute,omitempty"`
	To      string `json:"to,omitempty"`
	// Tail is a running attempt whose log is wanted from Offset on.
	Tail   string `json:"tail,omitempty"`
	Offset int64  `json:"offset,omitempty"`

	id string
}

type reply struct {
	Data  []byte `json:"data,omitempty"`
	Error string `json:"error,omitempty"`
}

// ErrNotLive says that no controller was there to answer.
var ErrNotLive = errors.New("is not running")

// Send hands an order to the run's controller, and waits for its answer. It goes through files, not
// a socket, so that it works wherever the ledger can be reached, and under a path of any length.
func (r *Run) Send(ctx context.Context, order Order) ([]byte, error) {
	notLive := fmt.Errorf("run %s %w", r.ID, ErrNotLive)
	if !r.Live() {
		return nil, notLive
	}
	stem := r.path(inboxName, NewID(time.Now()))
	defer os.Remove(stem + replySuffix)
	defer os.Remove(stem + orderSuffix)
	if err := writeJSON(stem+orderSuffix, order, unsynced); err != nil {
		return nil, err
	}
	holder, _ := readJSON[Header](r.path("run.json"))
	for {
		now, _ := readJSON[Header](r.path("run.json"))
		live := r.Live() && now.Controller == holder.Controller
		if answer, err := readJSON[reply](stem + replySuffix); err == nil {
			if answer.Error != "" {
				return nil, errors.New(answer.Error)
			}
			return answer.Data, nil
		}
		if !live {
			return nil, notLive
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Orders takes the orders that wait.
func (w *Writer) Orders() []Order {
	var orders []Order
	for _, name := range names(w.path(inboxName)) {
		id, isOrder := strings.CutSuffix(name, orderSuffix)
		if !isOrder {
			continue
		}
		order, err := readJSON[Order](w.path(inboxName, name))
		if os.Remove(w.path(inboxName, name)) == nil && err == nil {
			order.id = id
			orders = append(orders, order)
		}
	}
	return orders
}

// Answer replies to an order. It may be called from any goroutine.
func (w *Writer) Answer(order Order, data []byte, refusal error) error {
	answer := reply{Data: data}
	if refusal != nil {
		answer.Error = refusal.Error()
	}
	return writeJSON(w.path(inboxName, order.id+replySuffix), answer, unsynced)
}
