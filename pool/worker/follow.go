package worker

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"shardgate/artifacts"
	"shardgate/artifacts/outbox"
	"shardgate/shell"
)

// stopWithin is how long a stopped job has to end its processes and hand in what it finished.
const stopWithin = 12 * time.Second

// ending is the last thing that a host says of a job.
type ending struct {
	// how is exited, timed-out, stopped, oversize, no-folder, setup, deps-written, busy, disk-full, lost or broken.
	how             string
	status          int
	size            int64
	killedForMemory bool
	survivors       bool
	// peaks is the most memory that was seen while each file ran.
	peaks map[string]int64
	// running is how long it is since the runner told its version, or 0.
	running time.Duration
}

func launchLine(id, kind string, settings, files []string) []string {
	return slices.Concat([]string{"launch", id, kind}, settings, []string{"--"}, files)
}

// follower hears the lines about one job.
type follower struct {
	watch func(Progress)
	ended chan ending

	mu    sync.Mutex
	file  string
	peaks map[string]int64
	began time.Time
}

func (f *follower) hear(verb, rest string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch verb {
	case "at", "yielding":
		count, file, _ := strings.Cut(rest, " ")
		started, _ := strconv.Atoi(count)
		f.file = file
		f.watch(Progress{Started: started, File: file, Yielding: verb == "yielding"})
	case "queued", "admitted":
		f.watch(Progress{Queued: verb == "queued", Admitted: verb == "admitted"})
	case "version":
		f.began = cmp.Or(f.began, time.Now())
		f.watch(Progress{Runner: artifacts.PlainLine(rest)})
	case "fail":
		f.watch(Progress{Failing: rest})
	case "memory":
		if kib, err := strconv.ParseInt(rest, 10, 64); err == nil && f.peaks != nil {
			f.peaks[f.file] = max(f.peaks[f.file], kib<<10)
		}
	case "done":
		end := ending{peaks: f.peaks, survivors: strings.HasSuffix(rest, " survivors")}
		if _, err := fmt.Sscan(rest, &end.how, &end.status, &end.size, &end.killedForMemory); err != nil {
			end = ending{how: "broken"}
		}
		if !f.began.IsZero() {
			end.running = time.Since(f.began)
		}
		f.peaks = nil
		select {
		case f.ended <- end:
		default:
		}
	}
}

// follow sends launch, unless it is nil, and waits for the job's end, over as many sessions as it takes.
func (w *Worker) follow(ctx context.Context, id string, launch []string, job Job) (ending, error) {
	f := &follower{watch: job.Watch, ended: make(chan ending, 1), peaks: map[string]int64{}}
	if f.watch == nil {
		f.watch = func(Progress) {}
	}
	for {
		s, err := w.connected(ctx)
		if err != nil {
			w.mu.Lock()
			w.abandoned = append(w.abandoned, id)
			w.mu.Unlock()
			return ending{}, err
		}
		stop := s.listen(id, f.hear)
		if launch != nil {
			s.send(launch...)
			launch = nil
		} else {
			s.send("attach", id)
		}
		end, ok, err := s.await(ctx, id, f.ended, job.Yield)
		stop()
		if ok || err != nil {
			return end, err
		}
	}
}

// await returns neither an ending nor an error if the session breaks first.
func (s *session) await(ctx context.Context, id string, ended <-chan ending, yield <-chan struct{}) (end ending, ok bool, err error) {
	var patience <-chan time.Time
	for stopped := ctx.Done(); ; {
		select {
		case end := <-ended:
			return end, true, nil
		case <-s.ctx.Done():
			return ending{}, false, nil
		case <-yield:
			s.send("yield", id)
			yield = nil
		case <-stopped:
			s.send("stop", id)
			stopped, patience = nil, time.After(stopWithin)
		case <-patience:
			return ending{}, false, s.worker.fault(artifacts.FaultLost, "an attempt did not answer when it was stopped", "")
		}
	}
}

// fetch brings a job's outbox, if it has one. release gives its memory back to other fetches.
func (w *Worker) fetch(ctx context.Context, id string, end ending) (box outbox.Outbox, release func(), err error) {
	if end.size <= 0 || end.size > outbox.MaxSize {
		return box, func() {}, nil
	}
	// A stopped job's finished files are still wanted.
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopWithin, cancel) })()
	weight := min(end.size, mostInMemory)
	for failures := 0; ; {
		s, err := w.connected(ctx)
		if err == nil {
			err = w.shared.inMemory.Acquire(patient, weight)
		}
		if err != nil {
			return box, func() {}, err
		}
		release = func() { w.shared.inMemory.Release(weight) }
		packed := bytes.NewBuffer(make([]byte, 0, end.size+bytes.MinRead))
		if err = s.machine.Fetch(patient, s.jobPath(id)+"/outbox", end.size, packed); err == nil {
			box, err = outbox.Read(packed.Bytes())
		}
		if err == nil {
			if len(w.shared.secrets) > 0 {
				s.send("collected", id)
			}
			return box, release, nil
		}
		release()
		if !s.brokeOver(err) {
			if failures++; failures == 2 {
				return box, func() {}, s.worker.fault(artifacts.FaultLost, "collect an outbox: "+err.Error(), "")
			}
		}
	}
}

func (s *session) jobPath(id string) string {
	return s.root + "/runs/" + s.worker.folder + "/jobs/" + id
}

// endingFault is the one place that tells what a host did from what a test did. It is nil for the
// endings after which a runner's output means something.
func (w *Worker) endingFault(end ending, log []byte) error {
	logEnd := string(log[max(0, len(log)-4*artifacts.MaxMessage):])
	if len(logEnd) < len(log) {
		// By this mark the mask finds a secret that was cut.
		logEnd = "…" + logEnd
	}
	switch end.how {
	case "setup":
		return w.fault(artifacts.FaultSetup, logEnd, "")
	case "deps-written":
		return w.fault(artifacts.FaultLost, "a test wrote into a file of deps.paths that slots share",
			"if it does so through the install's own path, as by a script in .venv/bin, have it work on a copy")
	case "busy":
		return w.fault(artifacts.FaultBusy, "another controller has its slots", "")
	case "disk-full":
		return w.diskFull()
	case "secret":
		return w.fault(artifacts.FaultLost, "an attempt's output held a secret, so the host did not keep it", "")
	case "lost":
		return w.fault(artifacts.FaultLost, "an attempt vanished, as it does when a host restarts or kills processes at logout", "run `shardgate hosts`")
	case "exited", "timed-out", "stopped", "oversize", "no-folder":
		if end.size > 0 {
			return nil
		}
	}
	if bytes.Contains(log, []byte("BusyBox v")) {
		return w.fault(artifacts.FaultMissingTool, "BusyBox's tar cannot copy what deps and setup make", "install GNU tar and find there; on Alpine: apk add tar findutils")
	}
	return w.fault(artifacts.FaultHost, "could not start an attempt: "+logEnd, "check that its workdir can be written, and run `shardgate hosts`")
}

// Tail implements Site.
func (w *Worker) Tail(ctx context.Context, attempt string, offset int64) ([]byte, error) {
	s, err := w.connected(ctx)
	if err != nil {
		return nil, err
	}
	const most = 1 << 20
	var log bytes.Buffer
	script := shell.Call(`tail -c "+$2" "$1" 2>/dev/null | head -c "$3"`, s.jobPath(attempt)+"/log", strconv.FormatInt(offset+1, 10), strconv.Itoa(most))
	if err := s.machine.Exec(ctx, script, nil, &log); err != nil {
		return nil, err
	}
	// Half a line could hold half a secret.
	whole := bytes.LastIndexByte(log.Bytes(), '\n') + 1
	if whole == 0 && log.Len() >= most {
		whole = most
	}
	return w.shared.mask.Bytes(log.Bytes())[:whole], nil
}
