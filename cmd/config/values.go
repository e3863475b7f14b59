package config

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/dustin/go-humanize"
)

// scalar is any single value as written, so that 8 and "8" are the same.
func (t table) scalar(key string, value *node) string {
	if value.kind == kindTable || value.kind == kindArray {
		t.file.report(value.line, key+" must be a single value, not a list or a table", fmt.Sprintf(`write %s = "…"`, key))
	}
	return value.text
}

func (t table) text(key string) string {
	if !t.has(key) {
		return ""
	}
	return strings.TrimSpace(t.scalar(key, t.values[key]))
}

// label is a word whose letter case does not matter.
func (t table) label(key string) string { return strings.ToLower(t.text(key)) }

// words reads a list of names, which may also stand in one string, between commas or spaces.
func (t table) words(key string) []string {
	var words []string
	for _, element := range t.elements(key) {
		words = append(words, strings.Fields(strings.ReplaceAll(t.scalar(key, element), ",", " "))...)
	}
	return words
}

func (t table) labels(key string) []string {
	words := t.words(key)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	return words
}

// convert reads a value with parse, whose error is the hint.
func convert[T any](t table, key string, fallback T, parse func(string) (T, error)) T {
	if !t.has(key) {
		return fallback
	}
	return convertNode(t, key, t.values[key], parse)
}

func convertEach(t table, key string, parse func(string) (string, error)) []string {
	var values []string
	for _, element := range t.elements(key) {
		values = append(values, convertNode(t, key, element, parse))
	}
	return values
}

func convertNode[T any](t table, key string, from *node, parse func(string) (T, error)) T {
	text := strings.TrimSpace(t.scalar(key, from))
	value, err := parse(text)
	if err != nil {
		t.file.report(from.line, fmt.Sprintf("%s cannot be %q", key, text), err.Error())
	}
	return value
}

func (t table) flag(key string) bool {
	return convert(t, key, false, func(text string) (bool, error) {
		value, err := strconv.ParseBool(strings.ToLower(text))
		if err != nil {
			return false, errors.New("write true or false")
		}
		return value, nil
	})
}

func (t table) count(key string) int { return convert(t, key, 0, ParseCount) }

// ParseCount reads a whole number that is not negative.
func ParseCount(text string) (int, error) {
	value, err := strconv.Atoi(strings.TrimSuffix(text, ".0"))
	if err != nil || value < 0 {
		return 0, errors.New("write a whole number, 0 or more")
	}
	return value, nil
}

func (t table) duration(key string, fallback time.Duration) time.Duration {
	return convert(t, key, fallback, ParseDuration)
}

var (
	durationPart = regexp.MustCompile(`^(\d+(?:\.\d+)?)\s*([a-z]*)\s*`)
	units        = map[string]time.Duration{
		"s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": 24 * time.Hour, "day": 24 * time.Hour,
	}
)

// ParseDuration reads "90s", "1h30m", "10 minutes" or "7d". A bare number is seconds.
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.ToLower(strings.TrimSpace(text))
	if _, err := strconv.ParseFloat(rest, 64); err == nil {
		rest += "s"
	}
	var total float64
	for rest != "" {
		part := durationPart.FindStringSubmatch(rest)
		if part == nil {
			break
		}
		unit := max(units[part[2]], units[strings.TrimSuffix(part[2], "s")])
		if part[2] == "ms" {
			unit = time.Millisecond
		}
		if unit == 0 {
			break
		}
		number, _ := strconv.ParseFloat(part[1], 64)
		total, rest = total+number*float64(unit), rest[len(part[0]):]
	}
	if rest != "" || total < float64(time.Millisecond) || total >= math.MaxInt64 {
		return 0, errors.New(`write a time above zero, such as "90s", "10m" or "1h30m"; a bare number is seconds`)
	}
	return time.Duration(total), nil
}

func (t table) size(key string) int64 {
	return convert(t, key, 0, func(text string) (int64, error) {
		// The library would read "1,5GB" as 15 GB.
		bytes, err := humanize.ParseBytes(text)
		if err != nil || strings.Contains(text, ",") || bytes < 1e6 || bytes > math.MaxInt64 {
			return 0, errors.New(`write a size with its unit, such as "512MiB" or "1.5GiB"`)
		}
		return int64(bytes), nil
	})
}

// endOfDay reads a date as the instant at which that day is over in UTC. A time stands for itself.
func (t table) endOfDay(key string) time.Time {
	return convert(t, key, time.Time{}, func(text string) (time.Time, error) {
		if day, err := time.Parse("2006-1-2", strings.ReplaceAll(text, "/", "-")); err == nil {
			return day.AddDate(0, 0, 1), nil
		}
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
			if instant, err := time.Parse(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil {
				return instant, nil
			}
		}
		return time.Time{}, errors.New("write year, month and day, such as 2027-06-01")
	})
}

var windowsSeparator = regexp.MustCompile(`\\\w`)

// inRepository cleans a path that is relative to dir, and refuses one that leaves the repository.
func inRepository(dir, name string) (string, error) {
	switch {
	case name == "":
		return "", errors.New("give a path, or remove it")
	case windowsSeparator.MatchString(name):
		return "", errors.New("separate folders with /, not a backslash")
	case path.IsAbs(name) || strings.HasPrefix(name, "~/") || !filepath.IsLocal(path.Join(dir, name)):
		return "", errors.New("it must be a relative path that stays inside the repository")
	}
	return path.Clean(name), nil
}

func globIn(dir string) func(string) (string, error) {
	return func(pattern string) (string, error) {
		switch {
		case !doublestar.ValidatePattern(pattern):
			return "", errors.New("close each [ and { of the pattern, or put a backslash before it")
		case strings.Contains(pattern, ", "):
			return "", errors.New(`write several patterns as a list, ["a/**", "b/**"], or as {a,b} with no space`)
		case strings.HasPrefix(pattern, "!"):
			return "", errors.New("a pattern cannot be negated; list it under exclude")
		case strings.HasSuffix(pattern, "/"):
			pattern += "**"
		}
		return inRepository(dir, pattern)
	}
}

func (t table) glob(key string) string { return convert(t, key, "", globIn(".")) }

func (t table) globs(key, dir string) []string { return convertEach(t, key, globIn(dir)) }

// onThisMachine makes a path absolute. It may begin with ~, or be relative to the file.
func (t table) onThisMachine(name string) (string, error) {
	if name == "~" || strings.HasPrefix(name, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", errors.New("set HOME, or write the whole path")
		}
		return filepath.Join(home, name[1:]), nil
	}
	if name == "" || filepath.IsAbs(name) {
		return name, nil
	}
	return filepath.Abs(filepath.Join(filepath.Dir(t.file.path), name))
}
