package health

import (
	"strings"
	"testing"
	"time"

	"shardgate/artifacts"
)

var (
	facts = Facts{Cores: 4, Memory: 16 << 30}
	noon  = time.Unix(1e9, 0)
)

func TestAdmission(t *testing.T) {
	const free = 8 << 30
	for name, test := range map[string]struct {
		vitals Vitals
		want   string
	}{
		"idle":                 {Vitals{FreeMemory: free, LatencyMillis: 2}, ""},
		"our own load":         {Vitals{LoadAverage: 30, Running: 31, OursRunning: 30, FreeMemory: free, LatencyMillis: 90}, ""},
		"the load we just had": {Vitals{LoadAverage: 30, FreeMemory: free, LatencyMillis: 2}, ""},
		"a moment's burst":     {Vitals{LoadAverage: 0.2, Running: 12, FreeMemory: free, LatencyMillis: 2}, ""},
		"others' load":         {Vitals{LoadAverage: 10, Running: 10, OursRunning: 2, FreeMemory: free}, "2.0 per core"},
		"no memory":            {Vitals{FreeMemory: 100 << 20}, "100 MiB"},
		"slow starts":          {Vitals{FreeMemory: free, LatencyMillis: 60}, "60 ms"},
		"slower, but quick":    {Vitals{FreeMemory: free, LatencyMillis: 40}, ""},
	} {
		on, off := Admission{MaxLoad: 0.85, Reference: 2}, Admission{Reference: 2}
		var hold, never Hold
		for range window {
			hold, never = on.Observe(test.vitals, facts, noon), off.Observe(test.vitals, facts, noon)
		}
		if (hold.Why == "") != (test.want == "") || !strings.Contains(hold.Why, test.want) || never.Why != "" {
			t.Errorf("%s: got %q, and %q with admission off; want %q", name, hold.Why, never.Why, test.want)
		}
	}
}

func TestAHostThatStaysIdleAndSlowGetsANewReference(t *testing.T) {
	admission := Admission{MaxLoad: 0.85, Reference: 2}
	for second := range 70 {
		hold := admission.Observe(Vitals{FreeMemory: 8 << 30, LatencyMillis: 80}, facts, noon.Add(time.Duration(second)*time.Second))
		if want := second >= 2 && second < 62; (hold.Why != "") != want {
			t.Fatalf("second %d: %q", second, hold.Why)
		}
	}
	if admission.Reference != 80 {
		t.Errorf("reference %v", admission.Reference)
	}
}

func TestTheBreakerDoublesAndLatches(t *testing.T) {
	var b artifacts.Breaker
	now, fault := noon, &artifacts.Fault{Kind: artifacts.FaultAuth}
	for _, minutes := range []float64{0.5, 1, 2, 4, 8, 16, 32, 60} {
		if Open(b, now) {
			t.Fatalf("open too long: %+v", b)
		}
		b = Trip(Trip(b, fault, "as is", now), fault, "as is", now.Add(time.Second))
		if got := b.Until.Sub(now).Minutes(); got != minutes {
			t.Fatalf("delay %v minutes, want %v", got, minutes)
		}
		now = b.Until
	}
	if !Open(Carry(b, "as is"), now.Add(1000*time.Hour)) || Open(Carry(b, "changed"), now) {
		t.Errorf("it must stay latched until the setting changes: %+v", b)
	}
}
