package sshlink

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"shardgate/remote"
	"shardgate/shell"
)

const (
	// fetchBlock is read by many requests at once.
	fetchBlock       = 8 << 20
	statusNoSuchFile = 44
	beatsToStartSFTP = 30
)

//go:embed fetch.sh
var fetchScript string

// fileService is a connection's one SFTP session.
type fileService struct {
	// ctx ends, with the reason, when SFTP turns out to be unusable.
	ctx     context.Context
	stop    context.CancelCauseFunc
	started chan struct{}
	client  *sftp.Client
}

func startFileService(l *link) *fileService {
	f := &fileService{started: make(chan struct{})}
	f.ctx, f.stop = context.WithCancelCause(l.ctx)
	slow := time.AfterFunc(beatsToStartSFTP*l.network.beat, func() { f.stop(errors.New("it does not answer")) })
	go func() {
		defer slow.Stop()
		if err := f.start(l); err != nil {
			f.stop(err)
			return
		}
		close(f.started)
	}()
	return f
}

// start uses a channel of our own, since the library leaks its session when it fails.
func (f *fileService) start(l *link) error {
	opened, err := l.openChannel()
	if err != nil {
		return err
	}
	context.AfterFunc(f.ctx, func() { _ = opened.Close() })
	go drain(opened.Stderr())
	if enabled, err := opened.SendRequest("subsystem", true, ssh.Marshal(struct{ Name string }{"sftp"})); err != nil || !enabled {
		return errors.New("the server has no sftp subsystem")
	}
	if f.client, err = sftp.NewClientPipe(opened, opened); err != nil {
		return fmt.Errorf("it fails to start, as when an rc file prints: %w", err)
	}
	return nil
}

// ready waits for the client, or for the reason that there is none.
func (f *fileService) ready(caller context.Context) (*sftp.Client, error) {
	select {
	case <-f.started:
		return f.client, context.Cause(f.ctx)
	case <-f.ctx.Done():
		return nil, context.Cause(f.ctx)
	case <-caller.Done():
		return nil, context.Cause(caller)
	}
}

// copy takes two round trips for a file of up to 2 MiB.
func (f *fileService) copy(caller context.Context, path string, to *download) error {
	client, err := f.ready(caller)
	if err != nil {
		return err
	}
	ctx, cancel := within(f.ctx, caller)
	defer cancel(nil)
	file, err := await(ctx, func() (*sftp.File, error) {
		file, err := client.Open(path)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = file.Close() })
		}
		return file, err
	})
	buffer := make([]byte, min(to.size, fetchBlock))
	for err == nil && to.written < to.size {
		block, offset := buffer[:min(to.size-to.written, fetchBlock)], to.written
		if _, err = await(ctx, func() (int, error) { return file.ReadAt(block, offset) }); err == nil {
			_, err = to.Write(block)
		}
	}
	return err
}

// download is the caller's writer. It takes no more than the size, and tells its own errors from the host's.
type download struct {
	to            io.Writer
	size, written int64
	err           error
}

func (d *download) Write(p []byte) (n int, err error) {
	if int64(len(p)) > d.size-d.written {
		return 0, errors.New("the host sent more than was asked for")
	}
	n, d.err = d.to.Write(p)
	d.written += int64(n)
	return n, d.err
}

// Fetch implements remote.Machine. Whatever stops SFTP, a script takes over where it left off.
func (m *machine) Fetch(caller context.Context, path string, size int64, to io.Writer) error {
	if size < 0 {
		return fmt.Errorf("fetch %s from %s: %d is not a size", path, m.target, size)
	}
	ctx, cancel := within(m.ctx, caller)
	defer cancel(nil)
	service := m.link.host().sftp
	copied := &download{to: to, size: size}
	sftpErr := service.copy(ctx, path, copied)
	if sftpErr == nil || copied.err != nil {
		return copied.err
	}

	err := m.Exec(caller, shell.Call(fetchScript, path, strconv.FormatInt(size, 10), strconv.FormatInt(copied.written, 10)), nil, copied)
	exit, exited := errors.AsType[*remote.ExitError](err)
	switch {
	case exited && exit.Status == statusNoSuchFile:
		err = fs.ErrNotExist
	case err != nil && !exited:
		return err
	case err == nil && copied.written < size:
		err = fmt.Errorf("it has %d bytes, not %d: %w", copied.written, size, io.ErrUnexpectedEOF)
	case err == nil:
		service.stop(fmt.Errorf("it cannot read what commands can, as in a chroot: %w", sftpErr))
		return nil
	}
	return fmt.Errorf("fetch %s from %s: %w", path, m.target, err)
}
