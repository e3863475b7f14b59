package ledger

import (
	"errors"
	"fmt"
	"io/fs"

	"shardgate/artifacts"
)

const refusalName = "refusal.json"

// KeepRefusal notes that a gate ended before it had a run, so that the latest run's verdict does
// not pass for its answer. The next run to be started, continued or rerouted ends that.
func (l *Ledger) KeepRefusal(v artifacts.Verdict) error {
	if len(l.IDs()) == 0 {
		return nil
	}
	return l.locked(func() error { return writeJSON(l.path(refusalName), v, synced) })
}

// Refusal returns the verdict of such a gate, if it came after the latest run.
func (l *Ledger) Refusal() (v artifacts.Verdict, refused bool) {
	v, err := readJSON[artifacts.Verdict](l.path(refusalName))
	if err != nil {
		v = artifacts.NoVerdict(fmt.Errorf("read why: %w", err))
	}
	return v, !errors.Is(err, fs.ErrNotExist)
}
