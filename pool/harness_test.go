package pool_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"shardgate/artifacts"
	"shardgate/artifacts/source"
	"shardgate/pool"
	"shardgate/remote"
	"shardgate/scripts/testenv"
	"shardgate/shell"
)

var must, eventually = testenv.Must, testenv.Eventually

// project is a repository whose tests are bash scripts, and a host for it.
type project struct {
	*testenv.Repo
	unneeded func(folder string) bool
	t        *testing.T
	// outside is a folder that tests know as $OUT, in which they leave traces.
	outside string
	options pool.Options
	runs    int
}

func newProject(t *testing.T, slots int) *project {
	t.Helper()
	t.Parallel()
	p := &project{t: t, Repo: testenv.NewRepo(t), outside: t.TempDir()}
	p.options = pool.Options{
		Hosts: []pool.Host{{Name: "here", Route: remote.Local{}, Local: true, Slots: slots, Workdir: filepath.Join(t.TempDir(), "work dir")}},
		Suites: []shell.Suite{{
			Name: "s", Runner: "command", Command: "bash {file}", Dir: ".", Include: []string{"**/*.t"},
			Timeout: time.Minute, SetupTimeout: time.Minute, Env: map[string]string{"OUT": p.outside},
		}},
	}
	return p
}

func (p *project) suite() *shell.Suite { return &p.options.Suites[0] }

func (p *project) trace(name string) string {
	data, _ := os.ReadFile(filepath.Join(p.outside, name))
	return strings.TrimSpace(string(data))
}

func running(pid string) bool {
	state, _ := exec.Command("ps", "-o", "state=", "-p", pid).Output()
	return len(state) > 0 && state[0] != 'Z'
}

// session is a started pool and what it has recorded.
type session struct {
	*pool.Pool
	t      *testing.T
	closed bool

	mu       sync.Mutex
	attempts []artifacts.Attempt
	evidence map[string]artifacts.Evidence
	events   []artifacts.Event
	records  map[string]artifacts.HostRecord
}

func (s *session) Note(event artifacts.Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, event)
	return nil
}

func (s *session) Keep(attempt artifacts.Attempt, evidence artifacts.Evidence) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attempts, s.evidence[attempt.ID] = append(s.attempts, attempt), evidence
	return nil
}

func (s *session) Remember(host string, record artifacts.HostRecord) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records[host] = record
	return nil
}

func (p *project) start() *session {
	p.t.Helper()
	s := &session{t: p.t, evidence: map[string]artifacts.Evidence{}, records: map[string]artifacts.HostRecord{}}
	options := p.options
	p.runs++
	options.Run, options.Recorder = "run-"+strconv.Itoa(p.runs), s
	var err error
	options.Repo, err = source.Open(p.t.Context(), p.Root)
	must(p.t, err)
	options.Repo.Unneeded = p.unneeded
	s.Pool, err = pool.Start(p.t.Context(), options)
	must(p.t, err)
	p.t.Cleanup(s.close)
	return s
}

func (s *session) close() {
	if !s.closed {
		s.closed = true
		s.Close(true)
	}
}

// measured is what became of one file.
type measured struct {
	artifacts.FileResult
	attempt artifacts.Attempt
	gaveUp  *artifacts.GaveUp
	log     string
}

func (s *session) submit(commit string, files ...string) {
	s.Submit(artifacts.Request{Key: commit + strings.Join(files, ","), Purpose: artifacts.PurposeSweep, Suite: "s", Commit: commit, Files: files})
}

func (s *session) await(count int) map[string]measured {
	s.t.Helper()
	results := map[string]measured{}
	for deadline := time.After(2 * time.Minute); len(results) < count; {
		select {
		case report := <-s.Reports():
			must(s.t, report.Err)
			if a := report.Attempt; a != nil {
				s.mu.Lock()
				log := string(s.evidence[a.ID][artifacts.LogName])
				s.mu.Unlock()
				for _, result := range a.Results {
					results[result.Path] = measured{FileResult: result, attempt: *a, log: log}
				}
				if a.GaveUp != nil {
					for _, file := range a.GaveUp.Files {
						results[file] = measured{attempt: *a, gaveUp: a.GaveUp}
					}
				}
			}
		case <-deadline:
			s.t.Fatalf("only %d of %d files were answered: %+v\n%+v", len(results), count, s.Snapshot(), s.attempts)
		}
	}
	return results
}

func (s *session) sweep(commit string, files ...string) map[string]measured {
	s.t.Helper()
	s.submit(commit, files...)
	return s.await(len(files))
}

// passes fails the test unless every file is measured and passes.
func (s *session) passes(commit string, files ...string) map[string]measured {
	s.t.Helper()
	results := s.sweep(commit, files...)
	for file, m := range results {
		if m.gaveUp != nil || m.Failing() || len(m.Tests) == 0 {
			s.t.Fatalf("%s: %+v %+v\n%s", file, m.FileResult, m.gaveUp, m.log)
		}
	}
	return results
}
