package health

import (
	"time"

	"shardgate/artifacts"
)

const (
	firstDelay = 30 * time.Second
	lastDelay  = time.Hour
	latchAfter = 8
)

// Trip records a launch that never reached a test. Failures while the breaker is open count as one,
// so that neither parallel launches nor a user's quick retries latch it.
func Trip(b artifacts.Breaker, fault *artifacts.Fault, setting string, now time.Time) artifacts.Breaker {
	b.Fault, b.Setting = fault, setting
	if Open(b, now) {
		return b
	}
	b.Until = now.Add(min(firstDelay<<b.Failures, lastDelay))
	b.Failures++
	b.Latched = b.Failures >= latchAfter
	return b
}

// Open reports whether the host is to be left alone for now. Once it is not, and until a real
// result closes the breaker, the host gets one attempt at a time.
func Open(b artifacts.Breaker, now time.Time) bool { return b.Latched || now.Before(b.Until) }

// Carry returns the breaker that a new run starts with: closed, if the host's setting has changed.
func Carry(b artifacts.Breaker, setting string) artifacts.Breaker {
	if b.Setting != setting {
		return artifacts.Breaker{}
	}
	return b
}
