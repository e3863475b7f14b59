// Package board shows a run while it goes on: redrawn in place on a terminal, and as a few plain
// lines anywhere else. It never reads the terminal or changes its modes, so Ctrl-C, Ctrl-Z and SSH's
// prompts work as ever.
package board

import (
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"shardgate/artifacts"
)

const redrawEvery = 200 * time.Millisecond

// State is a run at one moment.
type State struct {
	Started  time.Time
	Snapshot artifacts.Snapshot
	// Introduced are the regressions confirmed so far.
	Introduced []artifacts.Finding
}

// Board is safe for concurrent use. Only Pause and Close wait for the output, so a stalled terminal
// does not hold up a run.
type Board struct {
	out io.Writer
	// window is nil unless out is a terminal. It gives a zero size while nothing may be drawn there.
	window func() (width, height int)
	color  bool

	news    sync.Mutex
	state   *State
	said    []string
	wake    chan struct{}
	closing chan struct{}
	closed  chan struct{}
	close   func()

	drawing sync.Mutex
	pauses  int
	drawn   string
	diary   diary
}

// New starts a board on out. It must be closed.
func New(out io.Writer) *Board {
	if !IsTerminal(out) {
		return start(out, nil, false)
	}
	fd := int(out.(*os.File).Fd())
	return start(out, func() (int, int) {
		// A job in the background would draw over the shell's prompt.
		if owner, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err == nil && owner != unix.Getpgrp() {
			return 0, 0
		}
		if width, height, err := term.GetSize(fd); err == nil && width > 0 && height > 0 {
			return width, height
		}
		return 80, 24
	}, HasColor(out))
}

// IsTerminal reports whether out is a terminal that can move its cursor.
func IsTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// HasColor reports whether out may be given colours.
func HasColor(out io.Writer) bool { return IsTerminal(out) && os.Getenv("NO_COLOR") == "" }

func start(out io.Writer, window func() (int, int), color bool) *Board {
	b := &Board{out: out, window: window, color: color, wake: make(chan struct{}, 1), closing: make(chan struct{}), closed: make(chan struct{})}
	b.close = sync.OnceFunc(func() { close(b.closing) })
	go b.keepDrawing()
	return b
}

// Show replaces the state. The caller must not change it afterwards.
func (b *Board) Show(state State) {
	b.news.Lock()
	defer b.news.Unlock()
	b.state = &state
}

// Say prints a message that stays, above the board.
func (b *Board) Say(message string) {
	b.news.Lock()
	defer b.news.Unlock()
	b.said = append(b.said, strings.TrimRight(artifacts.Plain(message), "\n"))
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// Pause clears the board, and keeps it and its messages off the terminal until resume is called.
func (b *Board) Pause() (resume func()) {
	b.drawing.Lock()
	defer b.drawing.Unlock()
	b.draw(false)
	b.pauses++
	return sync.OnceFunc(func() {
		b.drawing.Lock()
		defer b.drawing.Unlock()
		b.pauses--
	})
}

// Close prints what is left to say, and clears the board.
func (b *Board) Close() {
	b.close()
	<-b.closed
}

func (b *Board) keepDrawing() {
	defer close(b.closed)
	tick := time.NewTicker(redrawEvery)
	defer tick.Stop()
	for live := true; live; {
		select {
		case <-tick.C:
		case <-b.wake:
		case <-b.closing:
			live = false
		}
		b.drawing.Lock()
		if !live {
			b.pauses = 0
		}
		b.draw(live)
		b.drawing.Unlock()
	}
}

// draw ignores write errors: a run goes on when its terminal has gone.
func (b *Board) draw(withState bool) {
	if b.pauses > 0 {
		return
	}
	b.news.Lock()
	state, lines := b.state, b.said
	b.said = nil
	b.news.Unlock()

	var picture []string
	switch {
	case state == nil || !withState:
	case b.window == nil:
		lines = append(lines, b.diary.news(*state, time.Now())...)
	default:
		// The last column and row stay free, where some terminals wrap or scroll at once.
		if width, height := b.window(); width > 1 {
			picture = layout{width: width - 1, height: max(1, height-1), color: b.color}.render(*state, time.Now())
		}
	}
	frame := strings.Join(picture, "\n")
	if frame == b.drawn && len(lines) == 0 {
		return
	}
	_, _ = io.WriteString(b.out, repaint(b.drawn != "", lines, picture))
	b.drawn = frame
}

// repaint leaves the cursor at the picture's top. A terminal that is resized wraps the lines below
// it anew, but one erase still takes them all.
func repaint(erase bool, lines, picture []string) string {
	var out strings.Builder
	if erase && (len(lines) > 0 || len(picture) == 0) {
		out.WriteString("\r" + ansi.EraseScreenBelow)
	}
	for _, line := range lines {
		out.WriteString(line + "\n")
	}
	if len(picture) > 0 {
		out.WriteString("\r" + strings.Join(picture, ansi.EraseLineRight+"\n") + ansi.EraseScreenBelow + "\r")
	}
	if len(picture) > 1 {
		out.WriteString(ansi.CursorUp(len(picture) - 1))
	}
	return out.String()
}
