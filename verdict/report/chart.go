package report

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// chart is a timeline laid out for the page. Positions are in percent of its width.
type chart struct {
	Length string
	Slots  int
	Shares []share
	Ticks  []tick
	Pauses []tick
	Hosts  []hostRows
	// Dense says that there are too many rows to draw each at full height.
	Dense bool
}

type share struct {
	Activity, Time, Percent string
	Width                   float64
}

type tick struct {
	Left  float64
	Label string
}

type hostRows struct {
	Name string
	Rows [][]bar
}

type bar struct {
	Class, Title string
	Left, Width  float64
}

// shareOrder follows a slot's life.
var shareOrder = []activity{
	connecting, podScheduling, podStarting, podReadying, shipping, installing, otherStage,
	listing, sweeping, rechecking, collecting, idle,
}

func newChart(t timeline) *chart {
	const mostBars, finestGrain, denseRows = 20_000, 1000, 32
	if t.length == 0 {
		return nil
	}
	c := &chart{Length: duration(t.length), Slots: len(t.lanes), Ticks: ticks(t.length), Dense: len(t.lanes) > denseRows}
	spent, whole := t.spent(), t.length*time.Duration(len(t.lanes))
	for _, a := range shareOrder {
		if spent[a] > 0 {
			width := percent(spent[a], whole)
			c.Shares = append(c.Shares, share{a.String(), duration(spent[a]), fmt.Sprintf("%.1f%%", width), width})
		}
	}
	for _, pause := range t.pauses {
		c.Pauses = append(c.Pauses, tick{percent(pause.at, t.length), duration(pause.length)})
	}
	grain := t.length / time.Duration(min(finestGrain, mostBars/len(t.lanes)+1))
	for _, lane := range t.lanes {
		if lane.slot == 1 {
			c.Hosts = append(c.Hosts, hostRows{Name: line(lane.host)})
		}
		spans := lane.spans
		if len(spans) > mostBars/len(t.lanes) {
			spans = coarsen(spans, grain)
		}
		var row []bar
		for _, s := range spans {
			row = append(row, newBar(lane.place, s, t.length))
		}
		host := &c.Hosts[len(c.Hosts)-1]
		host.Rows = append(host.Rows, row)
	}
	return c
}

func newBar(at place, s span, length time.Duration) bar {
	b := bar{Class: s.activity.String(), Left: percent(s.from, length), Width: percent(s.to-s.from, length)}
	var failed string
	if s.failing {
		b.Class, failed = b.Class+" failing", "something failed"
	}
	if s.faulted {
		b.Class += " faulted"
	}
	what := fmt.Sprintf("%s slot %d: %s for %s from %s", at.host, at.slot, s.activity, duration(s.to-s.from), duration(s.from))
	b.Title = line(join("; ", what, s.about, failed))
	return b
}

// coarsen joins neighbours that together are shorter than grain, under the activity that took
// most of their time, so that the page's size does not grow with the attempts.
func coarsen(spans []span, grain time.Duration) []span {
	var joined []span
	for len(spans) > 0 {
		whole, n := spans[0], 1
		var spent [activities]time.Duration
		spent[whole.activity] = whole.to - whole.from
		for ; n < len(spans) && spans[n].to-whole.from <= 2*grain; n++ {
			next := spans[n]
			if spent[next.activity] += next.to - next.from; spent[next.activity] > spent[whole.activity] {
				whole.activity = next.activity
			}
			whole.to, whole.about = next.to, count(n+1, "short span")+" drawn as one"
			whole.failing, whole.faulted = whole.failing || next.failing, whole.faulted || next.faulted
		}
		joined, spans = append(joined, whole), spans[n:]
	}
	return joined
}

// ticks are few enough for a phone, and keep clear of the right edge.
func ticks(length time.Duration) []tick {
	const most = 6
	step := (length/most + time.Hour).Truncate(time.Hour)
	for _, milliseconds := range []time.Duration{10, 50, 100, 250, 500, 1e3, 2e3, 5e3, 10e3, 15e3, 30e3, 60e3, 120e3, 300e3, 600e3, 900e3, 1800e3} {
		if round := milliseconds * time.Millisecond; length/round < most {
			step = round
			break
		}
	}
	var marks []tick
	for at := time.Duration(0); percent(at, length) < 92; at += step {
		label := strings.Replace(strings.Replace(at.String(), "m0s", "m", 1), "h0m", "h", 1)
		marks = append(marks, tick{percent(at, length), label})
	}
	return marks
}

func percent(part, whole time.Duration) float64 {
	return math.Round(1e5*float64(part)/float64(whole)) / 1e3
}
