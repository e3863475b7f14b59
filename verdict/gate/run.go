package gate

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
)

// Run gates a commit. The verdict is always whole, even if no run could start; its Run is then empty.
//
// The error says why the run did not reach its end, and is in the verdict too. Unless it is
// ErrInterrupted, the verdict's Outcome decides the exit status. A *ledger.LiveError says that
// another controller is already at it.
func Run(ctx context.Context, o Options) (artifacts.Verdict, error) {
	o, began := o.withDefaults(), time.Now()
	header, err := choose(ctx, &o)
	if err != nil {
		return refused(ctx, header, err)
	}
	if header.Started = began; o.Affected {
		header.CarriedFrom = nearestMeasured(ctx, o, header)
	}
	run, err := o.Ledger.Begin(header, func(last *ledger.Run) bool { return !o.Fresh && continuable(last, began) })
	if err != nil {
		return refused(ctx, header, err)
	}
	defer run.Close()
	// A clean working tree is HEAD, so a run with --dirty and one without can continue each other.
	run.Dirty = header.Dirty
	return newController(o, run, began).conduct(ctx, nil)
}

func continuable(run *ledger.Run, now time.Time) bool {
	answered := run.State == ledger.StateFinished && run.Outcome != artifacts.OutcomeError
	return !answered && now.Sub(run.Touched()) < ledger.Continuable
}

// refused is the verdict of a command that measured nothing.
func refused(ctx context.Context, header ledger.Header, err error) (artifacts.Verdict, error) {
	if ctx.Err() != nil {
		err = ErrInterrupted
	}
	v := artifacts.NoVerdict(err)
	v.Run, v.Commit, v.Base, v.BaseName, v.Started = header.ID, header.Commit, header.Base, header.BaseName, header.Started
	v.Scope = header.Scope
	return v, err
}

// Reroute measures a shard of a run again, on the host to or else on any other, and judges again.
// An empty id means the latest run, and the shard "auto" whatever is unmeasured. It returns what Run does.
func Reroute(ctx context.Context, o Options, id, shard, to string) (artifacts.Verdict, error) {
	o, began := o.withDefaults(), time.Now()
	run, err := o.Ledger.Find(id)
	if err != nil {
		return refused(ctx, ledger.Header{}, err)
	}
	order := ledger.Order{Reroute: shard, To: to}
	for {
		answer, err := run.Send(ctx, order)
		if err == nil {
			o.Say(string(answer) + "\nwatching run " + run.ID + "; Ctrl-C stops only the watching")
			return follow(ctx, o, run)
		}
		if errors.Is(err, ledger.ErrNotLive) {
			o.Pool.Suites, err = SuitesOf(ctx, run, o.Pool)
		}
		var writer *ledger.Writer
		if err == nil {
			writer, err = run.Reopen()
		}
		if _, taken := errors.AsType[*ledger.LiveError](err); taken {
			continue
		}
		if err != nil {
			return refused(ctx, unnamed(run.Header), err)
		}
		defer writer.Close()
		return newController(o, writer, began).conduct(ctx, &order)
	}
}

// unnamed keeps a refusal from passing for the verdict of the run that it left as it was.
func unnamed(header ledger.Header) ledger.Header {
	header.ID = ""
	return header
}

// follow waits for the verdict of another controller.
func follow(ctx context.Context, o Options, run *ledger.Run) (artifacts.Verdict, error) {
	if err := Watch(ctx, run, o.Watch); err != nil {
		return refused(ctx, unnamed(run.Header), err)
	}
	v, err := run.Verdict()
	if err != nil {
		return refused(ctx, run.Header, err)
	}
	return v, nil
}

func (o Options) withDefaults() Options {
	say, watch := o.Say, o.Watch
	var turn sync.Mutex
	o.Say = func(line string) {
		turn.Lock()
		defer turn.Unlock()
		if say != nil {
			say(artifacts.Plain(line))
		}
	}
	o.Watch = func(status ledger.Status) {
		turn.Lock()
		defer turn.Unlock()
		if watch != nil {
			watch(status)
		}
	}
	o.Deadline = cmp.Or(o.Deadline, DefaultDeadline)
	return o
}
