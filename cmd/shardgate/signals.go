package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// echoWindow is how long after a signal another is taken for the same one: timeout(1) and other
// wrappers signal both the process and its group.
const echoWindow = 200 * time.Millisecond

// onSignal makes the first SIGINT or SIGTERM call interrupt, and the second end the process.
func (a *app) onSignal(interrupt func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		interrupt()
		for first := time.Now(); time.Since(first) < echoWindow; {
			<-signals
		}
		cleared := make(chan struct{})
		go func() {
			a.closeBoard()
			close(cleared)
		}()
		select {
		case <-cleared:
		case <-time.After(echoWindow):
		}
		os.Exit(int(exitInterrupted))
	}()
}

// outliveTerminal keeps a run going when its terminal or the reader of its output goes away. The
// signals are caught and not ignored, because tests on this machine would inherit that.
func outliveTerminal() { signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE) }
