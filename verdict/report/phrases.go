package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"shardgate/artifacts"
)

// Headline is the verdict in one short line of ASCII. None of it is a user's text, so it is safe anywhere.
func Headline(verdict artifacts.Verdict) string {
	word, rest := headline(verdict)
	return word + ": " + rest
}

func headline(verdict artifacts.Verdict) (word, rest string) {
	var unmeasured string
	if n := len(verdict.Unmeasured); n > 0 {
		unmeasured = number(n) + " unmeasured"
	}
	switch verdict.Outcome {
	case artifacts.OutcomeOK:
		if verdict.Base == "" {
			return "OK", "nothing blocks this commit"
		}
		return "OK", "nothing that worked at the base is broken"
	case artifacts.OutcomeRegression:
		return "REGRESSION", join(", ", count(len(verdict.Introduced), "failure")+" introduced", unmeasured)
	default:
		return "NO VERDICT", join(", so ", unmeasured, "this commit is not cleared")
	}
}

// Comparison says which commit was compared with which base. It is empty if the run never got that far.
func Comparison(verdict artifacts.Verdict) string {
	if verdict.Commit == "" {
		return ""
	}
	cut, base := artifacts.ShortHash(verdict.Commit), artifacts.ShortHash(verdict.Base)
	switch {
	case base == "":
		return line("commit " + cut + " with no base: every test counts as new")
	case strings.HasPrefix(verdict.Base, verdict.BaseName):
		return line("commit " + cut + " against base " + base)
	default:
		return line("commit " + cut + " against base " + verdict.BaseName + " (" + base + ")")
	}
}

// Scope says how a run is less than the whole gate of a commit. It is empty for a whole one.
func Scope(scope artifacts.Scope) string {
	var limits []string
	if len(scope.OnlySuites) > 0 {
		limits = append(limits, "only "+english.WordSeries(scope.OnlySuites, "and"))
	}
	if scope.Dirty {
		limits = append(limits, "the working tree")
	}
	return line(join(", ", limits...))
}

// facts are the lines that follow the headline in every format.
func facts(verdict artifacts.Verdict) []string {
	var lines []string
	if comparison := Comparison(verdict); comparison != "" {
		lines = append(lines, comparison)
	}
	if scope := Scope(verdict.Scope); scope != "" {
		lines = append(lines, "a partial run: "+scope)
	}
	if counts := verdict.Counts; counts != (artifacts.Counts{}) {
		lines = append(lines, fmt.Sprintf("%s: %s passed, %s failed, %s skipped",
			count(counts.Files, "file"), number(counts.Passed), number(counts.Failed), number(counts.Skipped)))
	}
	if carried := verdict.Carried; carried != nil {
		lines = append(lines, line(fmt.Sprintf("results of %s carried over from run %s at %s",
			count(carried.Files, "file"), carried.Run, artifacts.ShortHash(carried.Commit))))
	}
	if verdict.Run != "" {
		lines = append(lines, line(join(", ", "run "+verdict.Run, effort(verdict))))
	}
	return lines
}

func effort(verdict artifacts.Verdict) string {
	hosts, reused := map[string]bool{}, 0
	for _, shard := range verdict.Shards {
		if shard.Host != "" {
			hosts[shard.Host] = true
		}
		if shard.Reused {
			reused++
		}
	}
	var parts []string
	if verdict.Seconds > 0 {
		parts = append(parts, seconds(verdict.Seconds))
	}
	if len(hosts) > 0 {
		parts = append(parts, count(len(verdict.Shards), "shard")+" on "+count(len(hosts), "host"))
	}
	if reused > 0 {
		parts = append(parts, number(reused)+" reused")
	}
	return join(", ", parts...)
}

// namer names findings, with their suite only where there are several.
type namer struct{ suites bool }

func newNamer(verdict artifacts.Verdict) namer {
	suites := map[string]bool{}
	for _, shard := range verdict.Shards {
		suites[shard.Suite] = true
	}
	for _, list := range lists(verdict) {
		for _, finding := range list.Findings {
			suites[finding.Suite] = true
		}
	}
	delete(suites, "")
	return namer{suites: len(suites) > 1}
}

func (n namer) name(finding artifacts.Finding) string {
	switch {
	case finding.File == "":
		return line(join(" ", "the whole suite", finding.Suite))
	case n.suites:
		return line(join(" :: ", "["+finding.Suite+"] "+finding.File, finding.Test))
	default:
		return line(join(" :: ", finding.File, finding.Test))
	}
}

// Blockers names what blocks the verdict, in at most limit lines and one that counts the rest.
func Blockers(verdict artifacts.Verdict, limit int) []string {
	var lines []string
	names := newNamer(verdict)
	for _, list := range lists(verdict) {
		for _, finding := range list.Findings {
			if list.Blocks && len(lines) < limit {
				lines = append(lines, list.Key+": "+names.name(finding)+" ("+reason(finding)+")")
			}
		}
	}
	return append(lines, more(len(verdict.Introduced)+len(verdict.Unmeasured)-len(lines))...)
}

func reason(finding artifacts.Finding) string {
	text := string(finding.Reason)
	if finding.Differs {
		text += ", with another message at the base"
	}
	if finding.Polluter != "" {
		text += ", after " + finding.Polluter
	}
	return line(text)
}

func describeCommit(commit artifacts.Commit) string {
	return line(artifacts.ShortHash(commit.Hash) + " " + commit.Subject + " (" + commit.Author + ")")
}

// line makes a user's text one bounded line.
func line(text string) string {
	const longest = 600
	return Clip(artifacts.PlainLine(text), longest)
}

// Clip cuts text to at most limit bytes.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("...")], "") + "..."
}

// excerpt keeps at most limit lines of a message. Runners put the cause at either end, so the middle goes.
func excerpt(message string, limit int) []string {
	if message = artifacts.Message(message); message == "" {
		return nil
	}
	lines := strings.Split(message, "\n")
	if len(lines) <= limit {
		return lines
	}
	head, tail := limit/2, (limit-1)/2
	gap := "[" + count(len(lines)-head-tail, "line") + " left out]"
	return append(append(lines[:head:head], gap), lines[len(lines)-tail:]...)
}

// capped describes at most limit items, and counts the rest in a last line.
func capped[T any](items []T, limit int, describe func(T) string) []string {
	var lines []string
	for _, item := range items[:min(limit, len(items))] {
		lines = append(lines, describe(item))
	}
	return append(lines, more(len(items)-len(lines))...)
}

func more(n int) []string {
	if n <= 0 {
		return nil
	}
	return []string{"... and " + number(n) + " more"}
}

// join is strings.Join without the empty parts.
func join(separator string, parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, separator)
}

func number(n int) string { return humanize.Comma(int64(n)) }

func count(n int, noun string) string { return number(n) + " " + english.PluralWord(n, noun, "") }

func seconds(n float64) string { return duration(time.Duration(n * float64(time.Second))) }

func duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	default:
		return d.Round(time.Second).String()
	}
}
