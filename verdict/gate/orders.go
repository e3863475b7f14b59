package gate

import (
	"context"
	"fmt"
	"time"

	"shardgate/artifacts/ledger"
)

// serve takes other commands' orders. A cancel needs no turn in the loop, which may not have begun.
func (c *controller) serve(ctx context.Context, stop context.CancelCauseFunc) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(watchEvery):
		}
		for _, order := range c.run.Orders() {
			if order.Cancel {
				c.answer(order, nil, nil)
				stop(fmt.Errorf("%w by `shardgate cancel`", ErrInterrupted))
				return
			}
			c.errands.Go(func() {
				c.comeBack(ctx, func() error { c.obey(ctx, order); return nil })
			})
		}
	}
}

// comeBack has the loop do something, unless the run ends first.
func (c *controller) comeBack(ctx context.Context, then func() error) {
	select {
	case c.returns <- then:
	case <-ctx.Done():
	}
}

func (c *controller) obey(ctx context.Context, order ledger.Order) {
	if order.Tail == "" {
		c.rerouteLive(ctx, order)
		return
	}
	c.errands.Go(func() {
		if log, err := c.pool.Tail(ctx, order.Tail, order.Offset); ctx.Err() == nil {
			c.answer(order, log, err)
		}
	})
}

// answer cannot fail the run: a command that gets no reply stops waiting when the run ends.
func (c *controller) answer(order ledger.Order, data []byte, refusal error) {
	_ = c.run.Answer(order, data, refusal)
}

// Cancel stops a live run, and returns its name once the controller has stopped the remote work.
// An empty id means the one run that is live.
func Cancel(ctx context.Context, l *ledger.Ledger, id string) (string, error) {
	run, err := l.Find(id)
	if err != nil {
		return "", err
	}
	if id == "" {
		var live []string
		for other := range l.Runs() {
			if other.State == ledger.StateRunning {
				run, live = other, append(live, other.ID)
			}
		}
		if len(live) > 1 {
			return "", fmt.Errorf("%d runs are live: %s\nhint: name the one to cancel", len(live), some(live))
		}
	}
	if _, err := run.Send(ctx, ledger.Order{Cancel: true}); err != nil {
		return run.ID, err
	}
	return run.ID, Watch(ctx, run, func(ledger.Status) {})
}

// Tail returns a running attempt's log from offset on, as the run's controller gets it from the host.
func Tail(ctx context.Context, run *ledger.Run, attempt string, offset int64) ([]byte, error) {
	return run.Send(ctx, ledger.Order{Tail: attempt, Offset: offset})
}

// Watch gives watch the run's status a few times a second, and a last time when it is not running.
func Watch(ctx context.Context, run *ledger.Run, watch func(ledger.Status)) error {
	for {
		status, err := run.Status()
		if err != nil {
			return err
		}
		if watch(status); status.State != ledger.StateRunning {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(watchEvery):
		}
	}
}
