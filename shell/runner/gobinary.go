package runner

import (
	"cmp"
	"strings"

	"shardgate/artifacts"
)

// goBinary is what the journal says of one package's test binary.
type goBinary struct {
	file    string
	deck    []event
	steps   []event
	summary string
	failed  bool
	// output is by test, with "" for what belongs to none, and goCause for the start of a panic.
	output  map[string]*strings.Builder
	reading string
}

// goCause cannot be a test's name, since those have no spaces.
const goCause = "the cause"

var goStatuses = map[string]artifacts.Status{"pass": artifacts.Passed, "fail": artifacts.Failed, "skip": artifacts.Skipped}

func (b *goBinary) read(line string) {
	switch word, rest, _ := strings.Cut(line, " "); {
	case strings.HasPrefix(line, "|"):
		appendTo(b.output, b.reading, line[1:]+"\n")
	case word == "output":
		b.reading = rest
	case word == "cause":
		b.reading = goCause
	case word == "summary":
		b.summary = rest
	case word == "deal":
		b.deck = []event{{Kind: eventDeal, File: b.file, Name: rest}}
	case word == "run":
		b.steps = append(b.steps, event{Kind: eventRun, File: b.file, Name: rest})
	case goStatuses[word] != artifacts.Absent:
		b.steps = append(b.steps, event{Kind: eventTest, File: b.file, Name: rest, Status: goStatuses[word]})
		b.failed = b.failed || word == "fail"
	}
}

func (b *goBinary) events() []event {
	events := append([]event{{Kind: eventStart, File: b.file}}, b.deck...)
	// A parent that failed only through a subtest has no output, and must be judged like that subtest.
	inherited := map[string]string{}
	for _, step := range b.steps {
		if step.Status == artifacts.Failed {
			step.Message = cmp.Or(textOf(b.output[strings.TrimSuffix(step.Name, "/(itself)")]), inherited[step.Name])
			for end := strings.LastIndex(step.Name, "/"); end > 0; end = strings.LastIndex(step.Name[:end], "/") {
				inherited[step.Name[:end]] = cmp.Or(inherited[step.Name[:end]], step.Message)
			}
		}
		events = append(events, step)
	}
	return events
}

// faults compares the binary's status with what it reported.
func (b *goBinary) faults(status int) []event {
	finished := b.summary != ""
	if finished && (b.failed && status <= 1 || b.summary == "PASS" && status == 0) {
		return nil
	}
	cause := textOf(b.output[goCause])
	trouble := death(Output{Exit: status, Log: []byte(b.lastWords())}, finished)
	switch {
	case strings.HasPrefix(cause, "panic: test timed out"):
		trouble = &artifacts.Trouble{Reason: artifacts.ReasonHang, Message: cause}
	case cause != "" && status == 2:
		trouble = &artifacts.Trouble{Reason: artifacts.ReasonCrash, Message: cause}
	}
	return []event{{Kind: eventFault, File: b.file, Reason: trouble.Reason, Message: trouble.Message}}
}

// lastWords is the output of the test that began last, and what belongs to no test.
func (b *goBinary) lastWords() string {
	words := textOf(b.output[""])
	if last := len(b.steps) - 1; last >= 0 {
		words += textOf(b.output[b.steps[last].Name])
	}
	return words
}
