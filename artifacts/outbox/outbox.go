// Package outbox reads the one file in which a host hands back what an attempt left, and keeps
// secrets out of it.
//
// An outbox is a tar file. It holds "log" and "progress", perhaps "patch" and "survivors", and the
// runner's reports under "out/". It is read into memory, so no name in it ever becomes a path.
package outbox

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

// MaxSize is the largest outbox that is fetched: room for the reports, the log and the patch.
const MaxSize = 48 << 20

// Outbox is an outbox's content. Its slices share the packed file's memory.
type Outbox struct {
	Log, Progress, Patch, Survivors []byte
	Reports                         map[string][]byte
}

// Read unpacks an outbox. Anything but regular files is left out.
func Read(packed []byte) (Outbox, error) {
	box := Outbox{Reports: map[string][]byte{}}
	parts := map[string]*[]byte{"log": &box.Log, "progress": &box.Progress, "patch": &box.Patch, "survivors": &box.Survivors}
	source := bytes.NewReader(packed)
	archive := tar.NewReader(source)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) && box.Progress != nil {
			return box, nil
		}
		if err != nil {
			return Outbox{}, fmt.Errorf("the outbox is damaged: %w", err)
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		if header.Size > int64(source.Len()) {
			return Outbox{}, fmt.Errorf("the outbox is cut off in %q", header.Name)
		}
		start := len(packed) - source.Len()
		end := start + int(header.Size)
		if name, ok := strings.CutPrefix(header.Name, "out/"); ok {
			box.Reports[name] = packed[start:end:end]
		} else if part := parts[header.Name]; part != nil {
			*part = packed[start:end:end]
		}
	}
}
