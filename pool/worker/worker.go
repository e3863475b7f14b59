package worker

import (
	"context"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"

	"shardgate/artifacts"
	"shardgate/remote"
	"shardgate/shell"
)

// Host is what a Worker needs to know of its machine.
type Host struct {
	Name  string
	Route remote.Route
	// KeepPath leaves PATH as the route gives it, where a login shell's would be the wrong one.
	KeepPath bool
	Workdir  string
	Path     []string
	// Vitals asks for the figures that admission needs.
	Vitals bool
	// Alias, if set, names our folder in Workdir, in place of the machine's own name.
	Alias string
	// TreeSettings, if set, adds variables for the scripts that set a tree up.
	TreeSettings func(Tree) []string
}

const longestBackoff = 8 * time.Second

// Worker is the Site of one machine.
type Worker struct {
	host   Host
	shared *Shared
	// folder names the run on the machine, which two members of a pool may share.
	folder string

	mu      sync.Mutex
	current *session
	final   *artifacts.Fault
	// changed is closed, and replaced, when current or final changes.
	changed chan struct{}
	// abandoned are jobs that were given up while the host was out of reach, and may still run.
	abandoned []string
	trees     map[string]map[string]*preparation
	closing   bool

	shipping sync.Mutex
}

// New returns a Worker that has not yet connected.
func New(host Host, shared *Shared) *Worker {
	return &Worker{
		host: host, shared: shared, folder: shared.Run + "-" + shell.Digest(host.Name)[:6],
		changed: make(chan struct{}), trees: map[string]map[string]*preparation{},
	}
}

// Serve implements Site.
func (w *Worker) Serve(ctx context.Context, report func(Status)) {
	var backoff time.Duration
	for {
		began := time.Now()
		s, err := w.open(ctx, report)
		if err == nil {
			w.stage(artifacts.StageConnect, began)
			w.setSession(s, nil)
			report(Status{Facts: &s.facts})
			err = s.keepAlive(w.host.Vitals)
			if time.Since(began) > backoff+time.Second {
				backoff = 0
			}
		}
		fault := artifacts.AsFault(err)
		final := IsFinal(fault.Kind)
		if w.setSession(nil, finalOnly(fault, final)) || ctx.Err() != nil {
			return
		}
		report(Status{Fault: fault, Final: final})
		if final || remote.Sleep(ctx, backoff+rand.N(backoff/4+1)) != nil {
			return
		}
		backoff = min(max(2*backoff, time.Second/2), longestBackoff)
	}
}

// IsFinal is true of the faults that only a person can mend. Trying again could lock the account.
func IsFinal(kind artifacts.FaultKind) bool {
	return kind == artifacts.FaultAuth || kind == artifacts.FaultHostKey || kind == artifacts.FaultRefused || kind == artifacts.FaultMissingTool
}

// Abandon fails all that waits for the machine, now or later. It is for after Serve has returned.
func (w *Worker) Abandon(fault *artifacts.Fault) { w.setSession(nil, fault) }

// Machine waits for a connection, and lends it.
func (w *Worker) Machine(ctx context.Context) (remote.Machine, error) {
	s, err := w.connected(ctx)
	if err != nil {
		return nil, err
	}
	return s.machine, nil
}

// Attempts names what the machine has of this run: running, or with an outbox.
func (w *Worker) Attempts(ctx context.Context) ([]string, error) {
	s, err := w.connected(ctx)
	if err != nil {
		return nil, err
	}
	var names strings.Builder
	err = s.machine.Exec(ctx, "ls "+shell.Quote(s.jobPath("")), nil, &names)
	return strings.Fields(names.String()), err
}

func finalOnly(fault *artifacts.Fault, final bool) *artifacts.Fault {
	if final {
		return fault
	}
	return nil
}

func (w *Worker) setSession(s *session, final *artifacts.Fault) (closing bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if s != nil {
		for _, id := range w.abandoned {
			s.send("stop", id)
		}
		w.abandoned = nil
	}
	w.current, w.final = s, final
	close(w.changed)
	w.changed = make(chan struct{})
	return w.closing
}

// connected waits for a session that has not broken. If there is one, it does not look at ctx.
func (w *Worker) connected(ctx context.Context) (*session, error) {
	for {
		w.mu.Lock()
		s, final, changed := w.current, w.final, w.changed
		w.mu.Unlock()
		switch {
		case final != nil:
			return nil, final
		case s != nil && s.ctx.Err() == nil:
			return s, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, &artifacts.Fault{Kind: artifacts.FaultLost, Message: w.host.Name + " went out of reach"}
		}
	}
}

func (w *Worker) stage(name string, since time.Time) {
	w.shared.Note(artifacts.Event{At: time.Now(), Kind: artifacts.EventStage, Host: w.host.Name, Stage: name, Since: since})
}

// AskTopUsers has the host name its busiest programs, in a later Status.
func (w *Worker) AskTopUsers() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.current != nil {
		w.current.send("top_users")
	}
}

// Close implements Site. A host that is out of reach is left to its lease.
func (w *Worker) Close(ctx context.Context, finished bool) {
	w.mu.Lock()
	s := w.current
	w.closing = true
	w.mu.Unlock()
	if s != nil {
		s.leave(ctx, finished)
	}
}

// leave ends the run on the host. finished also drops its outboxes.
func (s *session) leave(ctx context.Context, finished bool) {
	s.send("close", strconv.FormatBool(finished))
	select {
	case <-s.closed:
	case <-s.ctx.Done():
	case <-ctx.Done():
	}
	s.hangUp()
}

func (s *session) hangUp() {
	s.breakUp(context.Canceled)
	_ = s.machine.Close()
}
