package sshlink

import (
	"context"
	"sync"
)

// await returns what work does, or the cause of ctx's end if that comes first. The SSH library's calls
// take no context, and on a frozen link return only when the outermost socket is closed.
func await[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var value, none T
	var err error
	if ctx.Err() != nil {
		return none, context.Cause(ctx)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = work()
	}()
	select {
	case <-done:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// within returns a context that ends with either of two, and for the same cause: the connection's
// fault, or the caller's plain error.
func within(connection, caller context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(connection)
	if caller.Err() != nil {
		cancel(caller.Err())
	}
	stop := context.AfterFunc(caller, func() { cancel(caller.Err()) })
	context.AfterFunc(ctx, func() { stop() })
	return ctx, cancel
}

// memo makes the value for each key once. A failure is shared by those who waited, then forgotten.
type memo[T any] struct{ makers sync.Map }

func (m *memo[T]) get(key string, create func() (T, error)) (T, error) {
	ours := sync.OnceValues(create)
	maker, _ := m.makers.LoadOrStore(key, &ours)
	value, err := (*maker.(*func() (T, error)))()
	if err != nil {
		m.makers.CompareAndDelete(key, maker)
	}
	return value, err
}
