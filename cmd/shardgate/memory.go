package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// softLimit is what the collector keeps the process under, as long as its live data leaves room.
const softLimit = 256 << 20

// limitMemory keeps a large run from taking twice the memory that its results need. The limit
// follows the live data up, or a still larger suite would spend its time collecting.
func limitMemory() {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for {
		metrics.Read(live)
		debug.SetMemoryLimit(max(softLimit, int64(live[0].Value.Uint64())*4/3))
		time.Sleep(250 * time.Millisecond)
	}
}
