// Package ledger is the folder on the controller where evidence is kept: one folder for each run,
// and what later runs should know of files, hosts and commits.
//
// Only the controller that has claimed a run writes to it. Readers take no lock, because a file is
// either replaced whole or only appended to. docs/ledger.md has the layout and the order of writes.
package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// Format is the number of the layout that this program reads and writes.
const Format = 1

// Ledger is one ledger. Its methods are safe for concurrent use, also by several processes.
type Ledger struct {
	// Dir is absolute. It is created by the first write.
	Dir string
}

// DefaultDir is where the ledger of the repository with that folder name is kept.
func DefaultDir(repo string) (string, error) {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("find a place for the ledger: %w\nhint: pass --ledger DIR", err)
		}
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(state, "shardgate", repo), nil
}

// Open checks that dir is a ledger of a known format, or can become one. It writes nothing.
func Open(dir string) (*Ledger, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	l := &Ledger{Dir: dir}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("open the ledger: %w\nhint: pass --ledger a folder of your own", err)
	}
	text, err := os.ReadFile(l.path("format"))
	if errors.Is(err, fs.ErrNotExist) {
		// Collect deletes things, so a folder that holds anything else is never adopted.
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name()[0] != '.' && e.Name() != "lost+found" }) {
			return nil, fmt.Errorf("%s has files in it, but is not a ledger\nhint: pass --ledger a new or empty folder", dir)
		}
		return l, nil
	}
	if err != nil {
		return nil, fmt.Errorf("open the ledger: %w", err)
	}
	format, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return nil, fmt.Errorf("%s does not hold a ledger's format number\nhint: pass --ledger another folder", l.path("format"))
	}
	if format > Format {
		return nil, fmt.Errorf("the ledger in %s has format %d, and this shardgate knows only format %d\nhint: upgrade shardgate, or pass --ledger another folder", dir, format, Format)
	}
	return l, nil
}

func (l *Ledger) path(names ...string) string {
	return filepath.Join(l.Dir, filepath.Join(names...))
}

// locked runs a short change of what all runs share, creating the ledger if need be.
func (l *Ledger) locked(change func() error) error {
	if _, err := os.Stat(l.path("format")); err != nil {
		if err := writeJSON(l.path("format"), Format, synced); err != nil {
			return err
		}
		// Inside a working tree, its logs must be neither committed nor shipped by --dirty.
		if modified(l.path(".gitignore")).IsZero() {
			if err := writeBytes(l.path(".gitignore"), []byte("*\n")); err != nil {
				return err
			}
		}
	}
	lock := flock.New(l.path("lock"))
	if err := lock.Lock(); err != nil {
		return writeError(lock.Path(), err)
	}
	defer lock.Close()
	return change()
}

// durability says whether a write waits for the disk. Files that carry a checksum, or that can be
// done without, do not: after a power cut their damage is seen, and costs only a new measurement.
type durability bool

const (
	synced   durability = true
	unsynced durability = false
)

// write replaces a file whole, or leaves it as it was.
func write(path string, wait durability, fill func(io.Writer) error) (err error) {
	defer func() { err = writeError(path, err) }()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	if err = fill(file); err == nil && wait == synced {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	} else if wait == synced {
		syncFolder(filepath.Dir(path))
	}
	return err
}

// syncFolder makes a rename last, where the file system can.
func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
}

func writeBytes(path string, data []byte) error {
	return write(path, unsynced, func(file io.Writer) error {
		_, err := file.Write(data)
		return err
	})
}

func writeJSON(path string, value any, wait durability) error {
	return write(path, wait, func(w io.Writer) error { return json.NewEncoder(w).Encode(value) })
}

func writeError(path string, err error) error {
	if err == nil {
		return nil
	}
	// The system's own error names a temporary file, which means nothing to people.
	if errno, is := errors.AsType[syscall.Errno](err); is {
		err = errno
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("the ledger's disk is full: write %s: %w\nhint: free some space there (`shardgate gc` removes old runs), then run the same command to continue", path, err)
	}
	return fmt.Errorf("write %s to the ledger: %w\nhint: check the folder's rights, or pass --ledger another one", path, err)
}

func readJSON[T any](path string) (T, error) {
	var value T
	data, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return *new(T), fmt.Errorf("%s is damaged: %w", path, err)
	}
	return value, nil
}

// names lists a folder in order, without the hidden files of unfinished writes. A folder that
// cannot be read is empty.
func names(dir string) []string {
	entries, _ := os.ReadDir(dir)
	var found []string
	for _, entry := range entries {
		if entry.Name()[0] != '.' {
			found = append(found, entry.Name())
		}
	}
	return found
}
