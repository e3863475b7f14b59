package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
	"shardgate/verdict/gate"
)

const (
	followEvery = 500 * time.Millisecond
	// mostRemembered bounds what is kept of a followed log, to tell which part of the final one is new.
	mostRemembered = 2 << 20
)

type logsCommand struct {
	Name   string `arg:"" name:"shard-or-file" complete:"shards+tests" help:"A shard, a file as the verdict names it, or an attempt."`
	RunID  string `name:"run" placeholder:"ID" complete:"runs" help:"The run; default: the latest."`
	Follow bool   `short:"f" xor:"follow-json,follow-patch" help:"Go on printing while it runs."`
	Patch  bool   `xor:"follow-patch" help:"Print what its tests left changed in the tree, in place of their output."`
	JSON   bool   `xor:"follow-json" help:"Print one JSON object."`
}

func (*logsCommand) Help() string {
	return `Prints every attempt that ran it, oldest first: for a file that failed, also the rechecks at both commits.

    shardgate logs tests/test_cart.py
    shardgate logs s3 --follow`
}

// attemptLog is one attempt's output. Its Ending is empty while it runs.
type attemptLog struct {
	Attempt string            `json:"attempt"`
	Purpose artifacts.Purpose `json:"purpose"`
	Shard   string            `json:"shard"`
	Host    string            `json:"host"`
	Commit  string            `json:"commit"`
	Ending  artifacts.Ending  `json:"ending"`
	Log     string            `json:"log"`
}

// logReader hands out the parts of logs that it has not handed out yet.
type logReader struct {
	*logsCommand
	app   *app
	run   *ledger.Run
	done  map[string]bool
	tails map[string]*tail
}

type tail struct {
	offset int64
	// seen is the start of what was handed out, and unended a line that is not whole yet.
	seen, unended []byte
}

func (c *logsCommand) Run(a *app) error {
	run, err := a.findRun(c.RunID)
	if err != nil {
		return err
	}
	c.Name = path.Clean(c.Name)
	reader := logReader{logsCommand: c, app: a, run: run, done: map[string]bool{}, tails: map[string]*tail{}}
	logs, last := []attemptLog{}, ""
	take := func(part attemptLog) error {
		if c.JSON {
			logs = append(logs, part)
			return nil
		}
		text := part.Log
		if heading := part.heading(run); heading != last {
			text, last = heading+text, heading
		}
		_, err := io.WriteString(a.stdout, text)
		return err
	}
	for {
		live := run.Live()
		running, err := reader.read(live, take)
		if err != nil {
			return err
		}
		found := running || len(reader.done) > 0
		if !found && (!c.Follow || !live) {
			return fmt.Errorf("no attempt of run %s has had %q\nhint: `shardgate status` lists its shards; a file's path is relative to the repository", run.ID, c.Name)
		}
		if !c.Follow || !live || found && !running && len(reader.tails) == 0 {
			break
		}
		select {
		case <-a.ctx.Done():
			return exitInterrupted
		case <-time.After(followEvery):
		}
	}
	return a.show(c.JSON, map[string]any{"run": run.ID, "attempts": logs}, func(*page) {})
}

func (l attemptLog) heading(run *ledger.Run) string {
	commit, state := artifacts.ShortHash(l.Commit), string(l.Ending)
	switch l.Commit {
	case run.Commit:
		commit = "the cut " + commit
	case run.Base:
		commit = "the base " + commit
	}
	if state == "" {
		state = "running"
	}
	if l.Host != "" {
		commit += " on " + l.Host
	}
	return artifacts.PlainLine(fmt.Sprintf("==> %s: %s at %s, %s <==", l.Attempt, strings.TrimSpace(string(l.Purpose)+" "+l.Shard), commit, state)) + "\n"
}

func (r *logReader) read(live bool, take func(attemptLog) error) (running bool, err error) {
	// The status comes first, so that an attempt that ends meanwhile is in one list or both.
	var status ledger.Status
	if live {
		if status, err = r.run.Status(); err != nil {
			return false, err
		}
	}
	for _, attempt := range r.run.AttemptsAt(r.Name) {
		if r.done[attempt.ID] {
			continue
		}
		part, err := r.finished(attempt)
		if err == nil {
			err = take(part)
		}
		if err != nil {
			return false, err
		}
	}
	for _, host := range status.Pool.Hosts {
		for _, slot := range host.Running {
			if r.done[slot.Attempt] || slot.Shard != r.Name && slot.Attempt != r.Name && !slices.Contains(slot.Files, r.Name) {
				continue
			}
			running = true
			part := attemptLog{Attempt: slot.Attempt, Purpose: slot.Purpose, Shard: slot.Shard, Host: host.Name, Commit: slot.Commit, Log: r.tail(slot.Attempt)}
			if err := take(part); err != nil {
				return false, err
			}
		}
	}
	return running, nil
}

func (r *logReader) finished(attempt artifacts.Attempt) (attemptLog, error) {
	name := artifacts.LogName
	if r.Patch {
		name = artifacts.PatchName
	}
	log, err := r.run.Evidence(attempt.ID, name)
	if followed := r.tails[attempt.ID]; followed != nil {
		log = bytes.TrimPrefix(log, followed.seen)
	}
	r.done[attempt.ID] = true
	delete(r.tails, attempt.ID)
	text := wholeLines(log)
	if attempt.Fault != nil {
		text += wholeLines([]byte(attempt.Fault.Error()))
	}
	if attempt.GaveUp != nil {
		text += wholeLines([]byte(attempt.GaveUp.Message))
	}
	return attemptLog{attempt.ID, attempt.Purpose, attempt.Shard, attempt.Host, attempt.Commit, attempt.Ending, text}, err
}

// tail gives whole lines only, since an escape or a character can be cut anywhere.
func (r *logReader) tail(attempt string) string {
	if r.Patch {
		return ""
	}
	if r.tails[attempt] == nil {
		r.tails[attempt] = &tail{}
	}
	t := r.tails[attempt]
	chunk, err := gate.Tail(r.app.ctx, r.run, attempt, t.offset)
	if err != nil && !r.Follow && !errors.Is(err, ledger.ErrNotLive) {
		r.app.complain(err)
	}
	t.offset += int64(len(chunk))
	t.unended = append(t.unended, chunk...)
	end := bytes.LastIndexByte(t.unended, '\n') + 1
	if !r.Follow || len(t.unended) > mostRemembered {
		end = len(t.unended)
	}
	whole := t.unended[:end]
	t.unended = t.unended[end:]
	if len(t.seen) < mostRemembered {
		t.seen = append(t.seen, whole...)
	}
	return wholeLines(whole)
}

func wholeLines(log []byte) string {
	text := artifacts.Plain(string(log))
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text
}
