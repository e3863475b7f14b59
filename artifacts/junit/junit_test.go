package junit

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const whole = `<?xml version="1.0"?><testsuites failures="0"><testsuite name="o"><testsuite name="i" file="f">` +
	`<testcase name="p"/></testsuite><testcase name="é"><skipped/><failure message="m">body</failure></testcase></testsuite></testsuites>`

const wholeCases = `f[o i]p=passed; [o]é=failed "m\nbody"`

func describe(report string) string {
	parsed, err := Parse([]byte(report))
	cases := parsed.Cases
	if err != nil {
		return "error"
	}
	var words []string
	for _, c := range cases {
		word := fmt.Sprintf("%s%v%s=%s", c.File, c.Suites, c.Name, c.Status)
		if c.Message != "" {
			word += fmt.Sprintf(" %q", c.Message)
		}
		if c.Retried {
			word += " retried"
		}
		words = append(words, word)
	}
	return strings.Join(words, "; ")
}

func samples() map[string]string {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(whole)
	declare := strings.NewReplacer(`"1.0"`, `"1.1" encoding="ISO-8859-1"`, "é", "\xe9")
	return map[string]string{
		whole:                      wholeCases,
		"\uFEFF\r\n" + whole:       wholeCases,
		wide:                       wholeCases,
		declare.Replace(whole):     wholeCases,
		whole + "\n\uFEFF" + whole: wholeCases + "; " + wholeCases,
		strings.Replace(whole, `"1.0"`, `"1.0" encoding="utf-16"`, 1):            wholeCases,
		strings.Replace(whole, "body", "\x1b[31mbo\x00&#27;[0md&#x0;y\x1b", 1):   wholeCases,
		strings.Replace(whole, `"1.0"`, `"1.0" encoding="no-such"`, 1):           "error",
		whole + `<?xml version="1.0"?>`:                                          "error",
		whole[:100] + whole:                                                      "error",
		`<html></html>`:                                                          "error",
		strings.Repeat("<testsuite>", 200) + strings.Repeat("</testsuite>", 200): "error",
		`<testsuite tests="5"/>`:                                                 "",
		`<testcase name="a"><flakyFailure/></testcase>`:                          "[]a=passed retried",
		`<testcase name="a"><rerunFailure/></testcase>`:                          "[]a=failed",
		`<TestCase Name="a" status="FAILED"/>`:                                   "[]a=failed",
		`<testcase name="a" status="notrun"/>`:                                   "[]a=skipped",
		`<testsuite name="s"><error>hook</error></testsuite>`:                    `[s](suite)=failed "hook"`,
		`<testcase name="a"><system-out><error/></system-out></testcase>`:        "[]a=passed",
	}
}

func TestParse(t *testing.T) {
	for report, want := range samples() {
		if got := describe(report); got != want {
			t.Errorf("%.200q: got %s, want %s", report, got, want)
		}
	}
}

func TestEveryCutIsAnError(t *testing.T) {
	for length := range len(whole) {
		if got := describe(whole[:length]); got != "error" {
			t.Errorf("%q gave %s", whole[:length], got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for report := range samples() {
		f.Add([]byte(report))
	}
	f.Fuzz(func(t *testing.T, report []byte) {
		parsed, err := Parse(report)
		cases := parsed.Cases
		if err != nil && cases != nil {
			t.Error("a broken report gave cases")
		}
		for _, c := range cases {
			if c.Status == 0 || c.Seconds < 0 {
				t.Errorf("got %+v", c)
			}
		}
	})
}
