package gate

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
)

// maxWarnings bounds what a hundred sick hosts can add to a verdict. The journal has them all.
const maxWarnings = 40

// recorder is the ledger as the pool sees it. It overhears launches and warnings.
type recorder struct {
	*ledger.Writer
	say func(string)

	mutex    sync.Mutex
	launches []artifacts.Attempt
	warnings []string
}

// Note implements pool.Recorder.
func (r *recorder) Note(event artifacts.Event) error {
	if err := r.Writer.Note(event); err != nil {
		return err
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if event.Launch != nil {
		r.launches = append(r.launches, *event.Launch)
	}
	if event.Warning {
		r.warnings = append(r.warnings, describeWarning(event))
		r.say(describeWarning(event) + event.Private)
	}
	return nil
}

func (r *recorder) warn(text string) error {
	return r.Note(artifacts.Event{Kind: artifacts.EventRun, Text: text, Warning: true})
}

func describeWarning(event artifacts.Event) string {
	if strings.Contains(event.Text, event.Host) {
		return artifacts.Message(event.Text)
	}
	return artifacts.Message(event.Host + ": " + event.Text)
}

func (r *recorder) takeLaunches() []artifacts.Attempt {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	launches := r.launches
	r.launches = nil
	return launches
}

// notes returns each warning once, keeping the latest if there are too many.
func (r *recorder) notes() []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	said := map[string]bool{}
	notes := slices.DeleteFunc(slices.Clone(r.warnings), func(warning string) bool {
		repeated := said[warning]
		said[warning] = true
		return repeated
	})
	if dropped := len(notes) - maxWarnings; dropped > 0 {
		notes = append(notes[dropped:], fmt.Sprintf("%s came before these, and are in the journal in %s", count(dropped, "warning"), r.Dir()))
	}
	return notes
}
