package board

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize/english"

	"shardgate/artifacts"
)

// layout fits a state into a window.
type layout struct {
	width, height int
	color         bool
}

var (
	red    = ansi.Style{}.ForegroundColor(ansi.Red)
	green  = ansi.Style{}.ForegroundColor(ansi.Green)
	yellow = ansi.Style{}.ForegroundColor(ansi.Yellow)
	faint  = ansi.Style{}.Faint()
)

// Describe is the whole of a state as text: every host, and what each slot is doing.
func Describe(state State, now time.Time, color bool) string {
	return strings.Join(layout{width: math.MaxInt32, height: math.MaxInt32, color: color}.render(state, now), "\n") + "\n"
}

func (l layout) paint(style ansi.Style, text string) string {
	if !l.color || text == "" {
		return text
	}
	return style.Styled(text)
}

func (l layout) render(state State, now time.Time) []string {
	lines := []string{l.bar(state) + progress(state, now)}
	var waiting []string
	for _, reason := range state.Snapshot.Waiting {
		waiting = append(waiting, l.paint(yellow, "waiting: ")+artifacts.PlainLine(reason))
	}
	waiting = atMost(l.height/5, waiting, "reasons")
	regressions := l.regressions(state.Introduced, (l.height-len(waiting))/2)
	hosts := l.hosts(state.Snapshot.Hosts, now, l.height-1-len(waiting)-len(regressions))
	lines = slices.Concat(lines, waiting, hosts, regressions)
	for i, line := range lines {
		lines[i] = ansi.Truncate(strings.TrimRight(line, " "), l.width, "…")
	}
	return lines
}

func atMost(room int, lines []string, what string) []string {
	switch {
	case len(lines) <= room:
		return lines
	case room <= 1:
		return lines[:max(0, room)]
	}
	return append(lines[:room-1], fmt.Sprintf("and %d more %s", len(lines)-room+1, what))
}

func (l layout) bar(state State) string {
	cells, total := min(20, l.width-60), state.Snapshot.FilesTotal
	if cells < 5 || total == 0 || l.width == math.MaxInt32 {
		return ""
	}
	style, done := green, cells*min(state.Snapshot.FilesDone, total)/total
	if len(state.Introduced) > 0 {
		style = red
	}
	return l.paint(style, strings.Repeat("█", done)) + l.paint(faint, strings.Repeat("░", cells-done)) + " "
}

func progress(state State, now time.Time) string {
	snapshot := state.Snapshot
	text := "starting"
	if snapshot.FilesTotal > 0 {
		text = fmt.Sprintf("%d/%d files", snapshot.FilesDone, snapshot.FilesTotal)
	} else if slices.ContainsFunc(snapshot.Hosts, func(host artifacts.HostState) bool { return host.State == artifacts.HostPreparing }) {
		text = "shipping and setting up"
	}
	text += ", " + Span(now.Sub(state.Started).Truncate(time.Second).Seconds()) + " in"
	if awaited := awaitedAfterSweep(snapshot); awaited != "" {
		text += ", " + artifacts.PlainLine(awaited)
	} else if snapshot.SecondsLeft >= 1 {
		text += ", about " + Span(math.Round(snapshot.SecondsLeft)) + " left"
	}
	if snapshot.Rechecks > 0 {
		text += ", " + english.Plural(snapshot.Rechecks, "recheck", "")
	}
	return text
}

// awaitedAfterSweep names an install or a listing that outlasts the files. The estimate knows nothing of those.
func awaitedAfterSweep(snapshot artifacts.Snapshot) string {
	if snapshot.FilesTotal == 0 || snapshot.FilesDone < snapshot.FilesTotal {
		return ""
	}
	for _, host := range snapshot.Hosts {
		if host.State == artifacts.HostPreparing {
			return "setting up " + host.Detail
		}
		for _, slot := range host.Running {
			if slot.Purpose == artifacts.PurposeList {
				return "listing " + slot.Suite + " at " + artifacts.ShortHash(slot.Commit)
			}
		}
	}
	return ""
}

// Span writes seconds as briefly as people say them.
func Span(seconds float64) string {
	switch whole := int(math.Round(seconds)); {
	case seconds < 10:
		return fmt.Sprintf("%gs", math.Round(max(0, seconds)*10)/10)
	case whole < 60:
		return fmt.Sprintf("%ds", whole)
	case whole < 3600:
		return fmt.Sprintf("%dm%02ds", whole/60, whole%60)
	default:
		return fmt.Sprintf("%dh%02dm", whole/3600, whole%3600/60)
	}
}

// hosts shows as much as there is room for: every slot, or every host, or the hosts that most need a look.
func (l layout) hosts(hosts []artifacts.HostState, now time.Time, room int) []string {
	nameWidth, needed := 0, len(hosts)
	for _, host := range hosts {
		nameWidth, needed = max(nameWidth, min(ansi.StringWidth(host.Name), l.width/3)), needed+len(host.Running)
	}
	var lines []string
	if len(hosts) > room && room > 0 {
		lines = append(lines, census(hosts))
		hosts = slices.Clone(hosts)
		slices.SortStableFunc(hosts, func(a, b artifacts.HostState) int {
			return cmp.Or(concern(b)-concern(a), oldest(a, now).Since.Compare(oldest(b, now).Since))
		})
		hosts = hosts[:room-1]
	}
	for _, host := range hosts {
		line := l.host(host, nameWidth)
		if needed > room && len(host.Running) > 0 && host.Detail == "" {
			line += "  " + l.work(oldest(host, now), now, l.width-ansi.StringWidth(line)-2)
		}
		lines = append(lines, line)
		if needed > room {
			continue
		}
		for _, slot := range host.Running {
			label := l.paint(faint, fmt.Sprintf("  %2d %-6s ", slot.Slot, artifacts.PlainLine(cmp.Or(slot.Shard, string(slot.Purpose)))))
			lines = append(lines, label+l.work(slot, now, l.width-ansi.StringWidth(label)))
		}
	}
	return lines[:min(len(lines), max(0, room))]
}

func concern(host artifacts.HostState) int {
	switch host.State {
	case artifacts.HostDown, artifacts.HostBenched:
		return 2
	case artifacts.HostHeld, artifacts.HostReconnecting:
		return 1
	}
	return 0
}

// oldest is the slot whose file has run the longest.
func oldest(host artifacts.HostState, now time.Time) artifacts.SlotState {
	if len(host.Running) == 0 {
		return artifacts.SlotState{Since: now}
	}
	return slices.MinFunc(host.Running, func(a, b artifacts.SlotState) int { return a.Since.Compare(b.Since) })
}

func census(hosts []artifacts.HostState) string {
	var states []string
	counts, busy, slots := map[string]int{}, 0, 0
	for _, host := range hosts {
		if counts[host.State]++; counts[host.State] == 1 {
			states = append(states, host.State)
		}
		busy, slots = busy+len(host.Running), slots+host.Slots
	}
	slices.Sort(states)
	for i, state := range states {
		states[i] = fmt.Sprintf("%d %s", counts[state], artifacts.PlainLine(state))
	}
	return fmt.Sprintf("%d/%d slots busy on %s: %s", busy, slots, english.Plural(len(hosts), "host", ""), strings.Join(states, ", "))
}

func (l layout) host(host artifacts.HostState, nameWidth int) string {
	name := ansi.Truncate(artifacts.PlainLine(host.Name), nameWidth, "…")
	line := name + strings.Repeat(" ", max(0, nameWidth-ansi.StringWidth(name))+2) +
		l.paint([]ansi.Style{green, yellow, red}[concern(host)], artifacts.PlainLine(host.State))
	if host.Slots > 0 {
		line += fmt.Sprintf(" %d/%d", len(host.Running), host.Slots)
	}
	detail, _, _ := strings.Cut(artifacts.Plain(host.Detail), "\n")
	return strings.TrimRight(line+"  "+artifacts.PlainLine(detail), " ")
}

// work shortens a path from the left, where paths differ least.
func (l layout) work(slot artifacts.SlotState, now time.Time, room int) string {
	var times string
	if elapsed := now.Sub(slot.Since).Truncate(time.Second).Seconds(); !slot.Since.IsZero() {
		style := faint
		if times = "  " + Span(elapsed); slot.UsualSeconds > 0 && slot.File != "" {
			if room >= 40 {
				times += ", usually " + Span(slot.UsualSeconds)
			}
			if elapsed > 2*slot.UsualSeconds+5 {
				style = yellow
			}
		}
		times = l.paint(style, times)
	}
	name := artifacts.PlainLine(slot.File)
	switch {
	case slot.Purpose == artifacts.PurposeList:
		name = "listing " + artifacts.PlainLine(slot.Suite)
	case name == "":
		name = "starting " + english.Plural(len(slot.Files), "file", "")
	}
	if excess := ansi.StringWidth(name) + ansi.StringWidth(times) - max(room, 16); excess > 0 {
		name = ansi.TruncateLeft(name, excess+1, "…")
	}
	return name + times
}

func (l layout) regressions(findings []artifacts.Finding, room int) []string {
	if len(findings) == 0 || room < 1 {
		return nil
	}
	lines := []string{l.paint(red, english.Plural(len(findings), "regression", "")+" so far")}
	// Where room is short, a few with their messages say more than many names.
	for _, finding := range findings[:min(len(findings), room/2)] {
		lines = append(lines, l.paint(red, "✗ ")+findingName(finding), "  "+gist(finding))
	}
	return lines[:min(len(lines), room)]
}

func findingName(finding artifacts.Finding) string {
	return artifacts.PlainLine(strings.TrimSpace(cmp.Or(finding.File, finding.Suite) + " " + finding.Test))
}

// gist is a finding's message on one line. Pytest puts the source first, and marks the error with E.
func gist(finding artifacts.Finding) string {
	message := artifacts.Plain(finding.Message)
	if _, marked, found := strings.Cut(message, "\nE   "); found {
		message = strings.ReplaceAll(marked, "\nE   ", " ")
	}
	message = strings.Join(strings.Fields(message), " ")
	return ansi.Truncate(cmp.Or(message, string(finding.Reason)), 200, "…")
}
