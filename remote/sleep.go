package remote

import (
	"context"
	"time"
)

// Sleep waits for some time, or returns the cause of the context's end if that comes first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return context.Cause(ctx)
}
