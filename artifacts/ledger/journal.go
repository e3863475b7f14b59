package ledger

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"shardgate/artifacts"
)

const journalName = "journal.jsonl"

// Note appends an event to the journal.
func (w *Writer) Note(event artifacts.Event) error {
	if event.At.IsZero() {
		event.At = time.Now()
	}
	line, err := json.Marshal(event)
	if err != nil {
		return err
	}
	w.journalMutex.Lock()
	defer w.journalMutex.Unlock()
	if w.torn {
		line = append([]byte{'\n'}, line...)
	}
	_, err = w.journal.Write(append(line, '\n'))
	w.torn = err != nil
	return writeError(w.journal.Name(), err)
}

// Events reads the journal. A line that a crash or a full disk cut short is passed over.
func (r *Run) Events() ([]artifacts.Event, error) {
	file, err := os.Open(r.path(journalName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var events []artifacts.Event
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		var event artifacts.Event
		if json.Unmarshal(line, &event) == nil {
			events = append(events, event)
		}
		if err == io.EOF {
			return events, nil
		}
		if err != nil {
			return nil, err
		}
	}
}
