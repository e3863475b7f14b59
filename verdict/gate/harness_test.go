package gate_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
	"shardgate/remote"
	"shardgate/verdict/gate"
	"shardgate/verdict/internal/fixture"
)

var must, equal, eventually = fixture.Must, fixture.Equal, fixture.Eventually

// waits is a test that runs until the signal "go".
const waits = `echo waiting; until [ -e "$OUT/go" ] || [ ! -d "$OUT" ]; do sleep 0.05; done`

// bench is a project with the options to gate it, and what the gate has said.
type bench struct {
	*fixture.Project
	Options gate.Options
	t       *testing.T
	mutex   sync.Mutex
	said    []string
}

func newBench(t *testing.T, hosts ...string) *bench { return benchOf(t, fixture.New(t), hosts...) }

func benchOf(t *testing.T, project *fixture.Project, hosts ...string) *bench {
	b := &bench{Project: project, t: t}
	b.Options = gate.Options{Ledger: project.Ledger(), Pool: project.Pool(hosts...), Say: func(line string) {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		b.said = append(b.said, line)
	}}
	return b
}

func (b *bench) run(want artifacts.Outcome) artifacts.Verdict {
	b.t.Helper()
	v, err := gate.Run(b.t.Context(), b.Options)
	return b.expect(want, v, err)
}

func (b *bench) reroute(shard, to string, want artifacts.Outcome) artifacts.Verdict {
	b.t.Helper()
	v, err := gate.Reroute(b.t.Context(), b.Options, "", shard, to)
	return b.expect(want, v, err)
}

func (b *bench) expect(want artifacts.Outcome, v artifacts.Verdict, err error) artifacts.Verdict {
	b.t.Helper()
	if err != nil || v.Outcome != want {
		b.t.Fatalf("want %s, got %v and %+v", want, err, v)
	}
	return v
}

// background runs a command, and returns how to wait for it.
func (b *bench) background(ctx context.Context, command func(context.Context, gate.Options) (artifacts.Verdict, error)) func() (artifacts.Verdict, error) {
	options := b.Options
	wait := sync.OnceValues(func() (artifacts.Verdict, error) { return command(ctx, options) })
	go func() { _, _ = wait() }()
	b.t.Cleanup(func() { _, _ = wait() })
	return wait
}

// running waits until the status shows slow.t being run on a host whose name has a prefix.
func (b *bench) running(host string) (run *ledger.Run, slot artifacts.SlotState, on string) {
	b.t.Helper()
	eventually(b.t, "slow.t runs", func() bool {
		var err error
		if run, err = b.Options.Ledger.Find(""); err != nil {
			return false
		}
		status, _ := run.Status()
		for _, state := range status.Pool.Hosts {
			for _, slot = range state.Running {
				if on = state.Name; slot.File == "slow.t" && strings.HasPrefix(on, host) {
					return true
				}
			}
		}
		return false
	})
	return run, slot, on
}

// measured waits until the ledger has a file's result.
func (b *bench) measured(file string) (found artifacts.Attempt) {
	b.t.Helper()
	eventually(b.t, file+" is measured", func() bool {
		run, err := b.Options.Ledger.Find("")
		return err == nil && slices.ContainsFunc(run.Attempts(), func(a artifacts.Attempt) bool {
			found = a
			return slices.ContainsFunc(a.Results, func(r artifacts.FileResult) bool { return r.Path == file })
		})
	})
	return found
}

func (b *bench) hasSaid(text string) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return strings.Contains(strings.Join(b.said, "\n"), text)
}

func (b *bench) says(text string) {
	b.t.Helper()
	if !b.hasSaid(text) {
		b.t.Errorf("%q is not in %q", text, b.said)
	}
}

func refusedWith(t *testing.T, text string, v artifacts.Verdict, err error) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), text) || v.Outcome != artifacts.OutcomeError || !strings.Contains(v.Error, text) {
		t.Errorf("want a refusal with %q, got %v and %+v", text, err, v)
	}
}

func files(findings []artifacts.Finding) (names []string) {
	for _, finding := range findings {
		names = append(names, finding.File)
	}
	return names
}

func shardOf(t *testing.T, v artifacts.Verdict, file string) artifacts.Shard {
	t.Helper()
	holding := slices.DeleteFunc(slices.Clone(v.Shards), func(s artifacts.Shard) bool { return !slices.Contains(s.Files, file) })
	if len(holding) != 1 {
		t.Fatalf("%s is not in one shard of %+v", file, v.Shards)
	}
	return holding[0]
}

// lockedOut is a host that refuses the login.
type lockedOut struct{ remote.Local }

func (lockedOut) Connect(context.Context) (remote.Machine, error) {
	return nil, &artifacts.Fault{Kind: artifacts.FaultAuth, Message: "no key fits"}
}

func interrupted(t *testing.T, v artifacts.Verdict, err error) {
	t.Helper()
	if !errors.Is(err, gate.ErrInterrupted) || v.Outcome == artifacts.OutcomeOK {
		t.Fatalf("want an interruption, got %v and %+v", err, v)
	}
}

// otherArchitecture is this machine, with a uname that tells of another.
type otherArchitecture struct{ remote.Local }

const otherUname = `uname() { command uname "$@" | sed -E 's/x86_64|aarch64|arm64/riscv64/'; }; export -f uname` + "\n"

func (o otherArchitecture) Connect(context.Context) (remote.Machine, error) { return o, nil }

func (o otherArchitecture) Exec(ctx context.Context, script string, stdin io.Reader, stdout io.Writer) error {
	return o.Local.Exec(ctx, otherUname+script, stdin, stdout)
}

func (o otherArchitecture) Converse(ctx context.Context, script string) (io.ReadWriteCloser, error) {
	return o.Local.Converse(ctx, otherUname+script)
}
