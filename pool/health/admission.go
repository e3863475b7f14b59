// Package health decides, from figures alone, whether a host should be given new work.
package health

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
)

// Facts are what a host is.
type Facts struct {
	OS, Arch, Image string
	Cores           int
	// Memory and FreeDisk are in bytes. FreeDisk is negative if it is unknown.
	Memory, FreeDisk int64
	// Machine is its own name for itself, which two members of a pool may share.
	Machine string
	// Processors names its cores, if it can. Containers on one kernel may have the same.
	Processors string
}

// Slots is one for each core, as far as each can have a GiB.
func (f Facts) Slots() int { return max(1, min(f.Cores, int((f.Memory+1<<29)>>30))) }

// Vitals are one sample of how a host is doing.
type Vitals struct {
	LoadAverage float64
	// Running counts the threads that want a core at this moment, of which OursRunning are any
	// controller's tests and installs.
	Running, OursRunning int
	FreeMemory           int64
	LatencyMillis        float64
}

const (
	window = 3
	// A host is slow to start processes if it reaches both of these.
	slowMillis, slowFactor = 50, 3
	// forgetAfter is how long a host is idle and slow before that is taken as its nature.
	forgetAfter     = time.Minute
	leastFreeMemory = 256 << 20
)

// Admission follows one host's vitals.
type Admission struct {
	MaxLoad float64
	// Reference is the host's start latency when it is well, in milliseconds, or 0.
	Reference float64

	samples   []Vitals
	slowSince time.Time
}

// Hold is why a host should take no new work. The zero value is none.
type Hold struct {
	Why string
	// Share is the part of its slots that it may use when no other host can take the work.
	Share float64
}

// Observe takes a sample in.
func (a *Admission) Observe(v Vitals, facts Facts, now time.Time) Hold {
	a.samples = append(a.samples[max(0, len(a.samples)+1-window):], v)
	if len(a.samples) < window || a.MaxLoad <= 0 {
		return Hold{}
	}
	cores := float64(max(1, facts.Cores))
	// The load average counts our own work, also that of a minute ago. The count of running threads
	// jumps about. Others are at work only if both say so.
	load := min(v.LoadAverage, a.median(func(v Vitals) float64 { return float64(v.Running - v.OursRunning) })) / cores
	ours := a.median(func(v Vitals) float64 { return float64(v.OursRunning) })
	latency := a.median(func(v Vitals) float64 { return v.LatencyMillis })
	slow := a.judgeLatency(latency, ours == 0, load <= a.MaxLoad, now)
	switch {
	case v.FreeMemory < min(leastFreeMemory, facts.Memory/20):
		return Hold{Why: fmt.Sprintf("only %s of memory is free", humanize.IBytes(uint64(max(0, v.FreeMemory))))}
	case load > a.MaxLoad:
		return Hold{Why: fmt.Sprintf("others' load is %.1f per core, above max_load %.2g", load, a.MaxLoad), Share: 1 / (1 + load)}
	case slow:
		return Hold{Why: fmt.Sprintf("a process takes %.0f ms to start, and usually %.0f ms", latency, a.Reference)}
	}
	return Hold{}
}

func (a *Admission) judgeLatency(latency float64, weAreIdle, othersAreIdle bool, now time.Time) (slow bool) {
	slow = weAreIdle && a.Reference > 0 && latency >= slowMillis && latency >= slowFactor*a.Reference
	if !slow || !othersAreIdle {
		a.slowSince = now
	} else if a.slowSince.IsZero() {
		a.slowSince = now
	}
	if weAreIdle && othersAreIdle && (a.Reference == 0 || now.Sub(a.slowSince) >= forgetAfter) {
		a.Reference = max(latency, 1)
		return false
	}
	return slow
}

func (a *Admission) median(of func(Vitals) float64) float64 {
	var values []float64
	for _, sample := range a.samples {
		values = append(values, of(sample))
	}
	slices.Sort(values)
	return values[len(values)/2]
}
