package main

import (
	"os"
	"runtime/debug"
)

// ballast spaces the collections of a small heap out. It is never touched, so it takes no real memory.
var ballast []byte //nolint:unused // Only its size matters.

// tuneCollector keeps a large run from taking twice the memory that its results need. A limit in
// bytes would do that too, but a still larger suite would then spend its time collecting.
func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		ballast = make([]byte, 16<<20)
		debug.SetGCPercent(30)
	}
}
