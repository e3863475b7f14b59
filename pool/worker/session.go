package worker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"shardgate/artifacts"
	"shardgate/pool/health"
	"shardgate/remote"
	"shardgate/shell"
	"shardgate/shell/runner"
)

const (
	beatEvery = 2 * time.Second
	// lease is how long a host keeps a run's services up after the last beat.
	lease = 2 * time.Minute
	// helloWithin leaves time for a slow login profile, and for a lapsed lease's teardown.
	helloWithin = 90 * time.Second
	// leastFreeDisk is the space without which a host is not worth starting on.
	leastFreeDisk = 64 << 20
)

var scripts = sync.OnceValues(func() (installer, digest string) {
	return shell.Installer(shell.HostScripts, runner.Assets)
})

// session is one conversation with a host's agent. When it breaks, ctx ends with the cause.
type session struct {
	ctx     context.Context
	breakUp context.CancelCauseFunc
	machine remote.Machine
	worker  *Worker

	// These are set before greeted is closed.
	facts health.Facts
	// epoch names the host's keeper. Trees that were prepared under another are no longer held.
	epoch, root string

	greeted, closed chan struct{}
	wake            chan struct{}

	// unanswered counts the beats since the agent last answered one.
	unanswered atomic.Int64

	mu        sync.Mutex
	outgoing  []string
	manifests []string
	listeners map[string]func(verb, rest string)
}

func (w *Worker) open(ctx context.Context, report func(Status)) (*session, error) {
	machine, err := w.host.Route.Connect(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{
		machine: machine, worker: w, listeners: map[string]func(string, string){},
		greeted: make(chan struct{}), closed: make(chan struct{}), wake: make(chan struct{}, 1),
	}
	s.ctx, s.breakUp = context.WithCancelCause(ctx)
	pathMode := "login"
	if w.host.KeepPath {
		pathMode = "keep"
	}
	_, digest := scripts()
	talk, err := machine.Converse(s.ctx, "alias="+shell.Quote(w.host.Alias)+"\n"+shell.Call(shell.Boot, w.host.Workdir, digest,
		w.folder, w.shared.Project, strconv.Itoa(int(lease.Seconds())), pathMode, strings.Join(w.host.Path, ":")))
	if err != nil {
		s.breakUp(err)
		return nil, errors.Join(err, machine.Close())
	}
	go s.write(talk)
	go s.read(talk, report)
	select {
	case <-s.greeted:
		return s, nil
	case <-time.After(helloWithin):
		s.breakUp(s.worker.fault(artifacts.FaultHost, "its shell did not get ready", "see whether the login profile waits for input"))
	case <-s.ctx.Done():
	}
	return nil, errors.Join(context.Cause(s.ctx), machine.Close())
}

func (w *Worker) fault(kind artifacts.FaultKind, what, remedy string) *artifacts.Fault {
	return &artifacts.Fault{Kind: kind, Message: w.host.Name + ": " + artifacts.Message(w.shared.mask.String(what)), Remedy: remedy}
}

func (w *Worker) diskFull() *artifacts.Fault {
	return w.fault(artifacts.FaultDiskFull, "the disk is full", "free space in its workdir and its temporary folder, or run `shardgate gc`")
}

// failure turns the error of one of our scripts into a fault.
func (s *session) failure(doing string, err error) error {
	if _, ok := errors.AsType[*remote.ExitError](err); !ok {
		return err
	}
	if text := err.Error(); strings.Contains(text, "No space left") || strings.Contains(text, "quota exceeded") {
		return s.worker.diskFull()
	}
	return s.worker.fault(artifacts.FaultHost, fmt.Sprintf("%s: %v", doing, err), "check that its workdir can be written, and run `shardgate hosts`")
}

// keepAlive renews the lease until the session breaks, and says why it did.
func (s *session) keepAlive(vitals bool) error {
	withLoad := "0"
	if vitals {
		withLoad = "1"
	}
	// Admission goes by the median of three samples, which it should not have to wait for.
	for early := 2; ; early-- {
		if s.unanswered.Add(1) > int64(lease/beatEvery) {
			s.breakUp(s.worker.fault(artifacts.FaultHost, "our shell has stopped answering", "see whether its disk or its workdir's file server hangs"))
		}
		s.send("beat", withLoad)
		pause := beatEvery
		if early > 0 && vitals {
			pause = 50 * time.Millisecond
		}
		if remote.Sleep(s.ctx, pause) != nil {
			s.hangUp()
			return context.Cause(s.ctx)
		}
	}
}

// send queues a call of one of the agent's functions. It never blocks.
func (s *session) send(words ...string) { s.sendLine(shell.Line(words...)) }

func (s *session) sendLine(line string) {
	s.mu.Lock()
	s.outgoing = append(s.outgoing, line)
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *session) write(talk io.WriteCloser) {
	defer talk.Close()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.wake:
		}
		s.mu.Lock()
		lines := strings.Join(s.outgoing, "")
		s.outgoing = nil
		s.mu.Unlock()
		// If this fails, the reader is about to learn why.
		_, _ = io.WriteString(talk, lines)
	}
}

// listen passes on the agent's lines about a job until stop is called.
func (s *session) listen(id string, hear func(verb, rest string)) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners[id] = hear
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.listeners, id)
	}
}

func (s *session) read(talk io.Reader, report func(Status)) {
	lines := bufio.NewScanner(talk)
	for lines.Scan() {
		verb, rest, _ := strings.Cut(lines.Text(), " ")
		s.hear(verb, rest, report)
	}
	if err := lines.Err(); err != nil {
		s.breakUp(s.failure("our shell ended", err))
	}
	// The agent leaves when it has heard nothing for long, as after a laptop's sleep.
	s.breakUp(s.worker.fault(artifacts.FaultLink, "our shell ended", ""))
}

func (s *session) hear(verb, rest string, report func(Status)) {
	switch verb {
	case "alive":
		s.unanswered.Store(0)
	case "lacks-scripts":
		installer, _ := scripts()
		s.sendLine(installer)
	case "lacks-tool":
		s.breakUp(s.worker.fault(artifacts.FaultMissingTool, rest+" is not on the PATH", "install it, or add its folder to the host's `path`"))
	case "facts":
		if s.epoch == "" {
			s.facts = parseFacts(rest)
		}
	case "has":
		s.shipped(rest)
	case "hello":
		if s.facts.FreeDisk >= 0 && s.facts.FreeDisk < leastFreeDisk {
			s.breakUp(s.worker.diskFull())
		} else if s.epoch == "" && rest != "" {
			s.epoch, s.root, _ = strings.Cut(rest, " ")
			close(s.greeted)
		}
	case "closed":
		select {
		case <-s.closed:
		default:
			close(s.closed)
		}
	case "vitals":
		if vitals, ok := parseVitals(rest); ok {
			report(Status{Vitals: &vitals})
		}
	case "top":
		report(Status{TopUsers: artifacts.PlainLine(strings.Trim(rest, " ;"))})
	case "warning":
		name := s.worker.host.Name
		s.worker.shared.Note(artifacts.Event{At: time.Now(), Kind: artifacts.EventHost, Host: name, Text: name + ": " + artifacts.PlainLine(rest), Warning: true})
	default:
		id, rest, _ := strings.Cut(rest, " ")
		s.mu.Lock()
		listener := s.listeners[id]
		s.mu.Unlock()
		if listener != nil {
			listener(verb, rest)
		}
	}
}

func (s *session) shipped(manifest string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.manifests = append(s.manifests, manifest)
}

var goArch = map[string]string{"x86_64": "amd64", "aarch64": "arm64", "i686": "386", "armv7l": "arm"}

func parseFacts(line string) health.Facts {
	var facts health.Facts
	// What is missing stays zero, and is then not relied on.
	_, _ = fmt.Sscan(artifacts.PlainLine(line), &facts.OS, &facts.Arch, &facts.Cores, &facts.Memory, &facts.FreeDisk, &facts.Machine, &facts.Processors)
	facts.OS = strings.ToLower(facts.OS)
	if arch, ok := goArch[facts.Arch]; ok {
		facts.Arch = arch
	}
	facts.Memory <<= 10
	facts.FreeDisk <<= 10
	return facts
}

func parseVitals(line string) (health.Vitals, bool) {
	var v health.Vitals
	var seconds float64
	// Some locales write a decimal comma.
	_, err := fmt.Sscan(strings.ReplaceAll(line, ",", "."), &v.LoadAverage, &v.Running, &v.OursRunning, &v.FreeMemory, &seconds)
	v.FreeMemory <<= 10
	v.LatencyMillis = seconds * 1000
	return v, err == nil
}
