package gate_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"shardgate/artifacts"
	"shardgate/pool"
	"shardgate/remote"
	"shardgate/verdict"
	"shardgate/verdict/gate"
)

func other(host string) string { return map[string]string{"h1": "h2", "h2": "h1"}[host] }

func TestRerouteOfAFinishedRun(t *testing.T) {
	b := newBench(t, "h1", "h2", "off")
	b.Options.Pool.Rules, b.Options.Pool.Hosts[2].Route = alone, lockedOut{}
	b.Release("a.t", "true", "b.t", "true", "broken.t", "true")
	b.Commit("broken.t", `[ -e "$OUT/mended" ]`)
	first := b.run(regression)
	shard := shardOf(t, first, "a.t")

	for _, c := range [][3]string{{"s99", "", `no shard "s99"`}, {shard.ID, "h9", `no host "h9"`}, {shard.ID, "off", "no key fits"}} {
		v, err := gate.Reroute(t.Context(), b.Options, "", c[0], c[1])
		refusedWith(t, c[2], v, err)
		run, err := b.Ledger().Find("")
		must(t, err)
		kept, err := run.Verdict()
		must(t, err)
		equal(t, kept, first)
	}

	v := b.reroute(shard.ID, other(shard.Host), regression)
	shard.Host = other(shard.Host)
	equal(t, shardOf(t, v, "a.t"), shard)
	equal(t, []any{v.Run, v.Counts, b.Starts("a.t"), b.Starts("b.t"), shardOf(t, v, "b.t").Reused}, []any{first.Run, first.Counts, 2, 1, true})

	b.Signal("mended")
	equal(t, files(b.reroute(shardOf(t, v, "broken.t").ID, "", regression).Introduced), []string{"broken.t"})

	must(t, os.RemoveAll(filepath.Join(b.Ledger().Dir, "runs", v.Run, "evidence")))
	equal(t, files(b.reroute("auto", "", regression).Introduced), []string{"broken.t"})

	b.Options.Pool.Suites[0].Setup = "true"
	v, err := gate.Reroute(t.Context(), b.Options, "", "auto", "")
	refusedWith(t, "not configured as it was", v, err)
}

func TestRerouteOfALiveRun(t *testing.T) {
	b := newBench(t, "h1", "h2")
	b.Commit("slow.t", waits)
	wait := b.background(t.Context(), gate.Run)
	_, slot, host := b.running("")
	reroute := func(to string) func(context.Context, gate.Options) (artifacts.Verdict, error) {
		return func(ctx context.Context, o gate.Options) (artifacts.Verdict, error) {
			return gate.Reroute(ctx, o, "", slot.Shard, to)
		}
	}
	v, err := reroute("h9")(t.Context(), b.Options)
	refusedWith(t, `no host "h9"`, v, err)

	ctx, stopWatching := context.WithCancel(t.Context())
	watched := b.background(ctx, reroute(other(host)))
	b.running(other(host))
	stopWatching()
	v, err = watched()
	interrupted(t, v, err)

	watched = b.background(t.Context(), reroute(""))
	b.running(host)
	b.Signal("go")
	v, err = wait()
	b.expect(ok, v, err)
	seen, err := watched()
	must(t, err)
	equal(t, seen, v)
	equal(t, v.Shards, []artifacts.Shard{{ID: slot.Shard, Suite: "s", Host: host, State: artifacts.ShardDone, Files: []string{"slow.t"}}})
}

func TestWhatNoHostTookIsMeasuredLater(t *testing.T) {
	for _, how := range []string{"auto", "run"} {
		t.Run(how, func(t *testing.T) {
			b := newBench(t, "h1", "gpu")
			b.Options.Pool.Rules = []pool.Rule{{Match: "gpu.t", Needs: []string{"gpu"}}}
			b.Options.Pool.Hosts[1].Tags, b.Options.Pool.Hosts[1].Route = []string{"gpu"}, lockedOut{}
			b.Commit("a.t", "true", "gpu.t", "true")
			first := b.run(noVerdict)
			equal(t, []any{files(first.Unmeasured), shardOf(t, first, "gpu.t").State}, []any{[]string{"gpu.t"}, artifacts.ShardUnmeasured})

			b.Options.Pool.Hosts[1].Route = remote.Local{}
			must(t, b.Ledger().Remember("gpu", artifacts.HostRecord{}))
			var v artifacts.Verdict
			if how == "auto" {
				v = b.reroute("auto", "", ok)
			} else {
				v = b.run(ok)
			}
			equal(t, []any{v.Run, b.Starts("a.t"), shardOf(t, v, "gpu.t").Host}, []any{first.Run, 1, "gpu"})
		})
	}
}

func TestAutoLeavesKnownFailuresWithoutAnotherEnvironment(t *testing.T) {
	b := newBench(t, "h1", "h2")
	b.Options.Known = []verdict.Known{{File: "man.t", Why: "no man pages"}}
	b.Commit("a.t", "true", "man.t", "false")
	b.run(ok)
	equal(t, []any{files(b.reroute("auto", "", ok).Known), b.Starts("man.t")}, []any{[]string{"man.t"}, 1})
	b.says("no shard needs rerouting")
}

func TestAutoTriesKnownFailuresInAnotherEnvironment(t *testing.T) {
	b := newBench(t, "h1", "arm")
	b.Options.Known = []verdict.Known{{File: "man.t", Why: "no man pages"}}
	b.Commit("a.t", "true", "man.t", "false")
	hosts := b.Options.Pool.Hosts
	b.Options.Pool.Hosts = hosts[:1]
	b.run(ok)
	hosts[1].Route = otherArchitecture{}
	b.Options.Pool.Hosts = hosts
	v := b.reroute("auto", "", ok)
	equal(t, []any{shardOf(t, v, "man.t").Host, b.Starts("man.t"), b.Starts("a.t")}, []any{"arm", 2, 1})
}
