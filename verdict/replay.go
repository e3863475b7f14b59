package verdict

import (
	"fmt"
	"slices"
	"strconv"

	"shardgate/artifacts"
)

// replayMode is a way to run a sweep's attempt again. Each has a line of its own.
type replayMode struct {
	// elsewhere leaves out the attempt's host, which is benched or has been seen to fail the test at the base.
	elsewhere bool
	// steady is for a test that is flaky alone: it asks only if it now always fails where it did.
	steady bool
}

// trySweep judges a failure in the sweep: first alone, then as it first ran.
func (h *hearing) trySweep(seen *sighting, name string) trial {
	first := seen.look(name)
	alone := h.weighAlone(originOf(seen.by), first.contended, name, first.race)
	if alone.standing == introduced {
		return trial{weighing: alone}
	}
	needsCompany := h.failsOtherwiseAlone(seen, name, alone)
	// A replay's proof stands, even if later pairs would not have led to it.
	replays := map[replayMode]trial{}
	for _, mode := range []replayMode{{}, {elsewhere: true}, {steady: true}} {
		if alone.standing > flaky && !h.replayed(seen, mode) && (!needsCompany || mode != replayMode{}) {
			continue
		}
		t := h.replay(seen, name, alone, mode)
		if replays[mode] = t; t.standing == introduced {
			return t
		}
	}

	host := seen.by.Host
	benched := slices.Contains(h.judge.benched, host)
	same, elsewhere, steady := replays[replayMode{}], replays[replayMode{elsewhere: true}], replays[replayMode{steady: true}]
	excused := func(t trial) bool {
		return t.standing == unmeasured && !t.failed && h.passedInSweep(name, seen.by.Env)
	}
	pending := func(t trial) bool { return t.standing >= unmeasured && !excused(t) }
	switch {
	case needsCompany && same.standing == open:
		return same
	case alone.standing == clean && same.standing == preexisting && same.hostsFault && len(seen.by.Files) > 1 && pending(elsewhere):
		// A host that fails it anyway has not shown how it fares among the other files.
		elsewhere.blame = same.blame
		return elsewhere
	case alone.standing == clean && benched && same.standing != preexisting:
		return h.acquitted(elsewhere, alone, fmt.Sprintf("It failed on %s, which is benched, and passes elsewhere, alone and with the same files.", host))
	case alone.standing == clean && excused(same):
		same.standing = clean
		return h.acquitted(same, alone, fmt.Sprintf("It passed alone and in another sweep; %s could not replay it.", host))
	case alone.standing == clean:
		return h.acquitted(same, alone, fmt.Sprintf("It passed alone, and again when its first attempt was replayed on %s.", host))
	case alone.standing != flaky || len(same.passedOn) > 0 || repeated(seen, alone):
	case benched || alone.blame == host:
		if pending(elsewhere) {
			elsewhere.blame = alone.blame
			return elsewhere
		}
	case pending(steady):
		steady.blame = alone.blame
		return steady
	}
	return trial{weighing: alone}
}

// failsOtherwiseAlone reports whether the pairs agree on a failure that is not the sweep's. The test
// may then work only among other files, so that its pairs say nothing of the cut.
func (h *hearing) failsOtherwiseAlone(seen *sighting, name string, alone weighing) bool {
	return alone.standing == preexisting && alone.alike == alone.pairs && len(seen.by.Files) > 1 &&
		!slices.ContainsFunc(alone.line.legs, func(leg *record) bool {
			return sameFailure(h.aligned(leg.sighting(seen.Path)).look(name), seen.look(name))
		})
}

// acquitted turns a replay in which the test did not fail into a ruling.
func (h *hearing) acquitted(replay trial, alone weighing, why string) trial {
	if replay.standing != clean {
		return replay
	}
	replay.standing, replay.Reason, replay.Why = flaky, "", why
	if len(replay.passedOn)+len(alone.passedOn) == 0 {
		replay.giveUp(artifacts.ReasonUnsettled, "It failed, and was then skipped in every recheck.")
	}
	return replay
}

func (h *hearing) passedInSweep(name string, env artifacts.Environment) bool {
	return slices.ContainsFunc(h.sweeps, func(s *sighting) bool { return s.by.Env.Matches(env) && s.look(name).passed() })
}

// repeated reports whether a pair that passed was itself a replay: the same lone file on the same host.
func repeated(seen *sighting, alone weighing) bool {
	return len(seen.by.Files) == 1 && slices.Contains(alone.passedOn, seen.by.Host)
}

func (h *hearing) replayStem(seen *sighting, mode replayMode, quiet bool) string {
	return key(kindReplay, h.Suite, seen.by.ID, h.judge.brief.Cut, h.judge.brief.Base,
		strconv.FormatBool(mode.elsewhere), strconv.FormatBool(mode.steady), strconv.FormatBool(quiet))
}

func (h *hearing) replayed(seen *sighting, mode replayMode) bool {
	return slices.ContainsFunc([]bool{false, true}, func(quiet bool) bool {
		stem := h.replayStem(seen, mode, quiet)
		h.judge.watch(&h.docket, stem)
		return len(h.judge.series[stem]) > 0
	})
}

// replay reads the pairs that repeat a sweep's attempt. All the files that failed in it share them.
func (h *hearing) replay(seen *sighting, name string, alone weighing, mode replayMode) trial {
	read := func(quiet bool) weighing {
		q := h.question(name)
		q.replay, q.steady, q.eager, q.passedBefore = true, mode.steady, false, false
		q.flaked = q.flaked || mode.steady || h.passedAsReplay(seen, name)
		return weigh(h.line(h.replayStem(seen, mode, quiet), seen.by.Env, func() artifacts.Request {
			request := artifacts.Request{
				Purpose: artifacts.PurposeReplay, Files: seen.by.runOrder(), Host: seen.by.Host, Quiet: quiet,
				Parent: seen.by.ID, Why: "a test that failed there does not fail in that way alone",
			}
			if mode.elsewhere {
				request.Host, request.Avoid = "", distinct([]string{seen.by.Host}, h.judge.benched)
			}
			return request
		}), q)
	}
	t := trial{weighing: read(seen.look(name).contended)}
	if t.standing == contended {
		t.weighing = read(true)
	}
	if t.standing == open && (len(t.line.legs) == 0 || mode.steady) {
		// One pass may end it, and a replay is dear.
		t.need = len(t.line.pairs) + 1
	}
	t.Evidence = slices.Concat(alone.Evidence, t.Evidence)
	switch {
	case t.standing == introduced && alone.standing == preexisting:
		t.Order = t.line.cut.Files
		t.Why += " That is among the files of its shard. Alone, it fails at both commits in another way."
	case t.standing == introduced || t.standing == preexisting:
		h.findCause(&t, name, alone)
	}
	return t
}

// passedAsReplay reports whether the first pair repeated the sweep's attempt exactly and passed,
// which makes a failing replay a mixed result.
func (h *hearing) passedAsReplay(seen *sighting, name string) bool {
	legs := h.aloneLine(originOf(seen.by), seen.look(name).contended).legs
	return len(seen.by.Files) == 1 && len(legs) > 0 && legs[0].Host == seen.by.Host &&
		h.aligned(legs[0].sighting(h.Path)).look(name).passed()
}

// findCause names the host, or the file, that makes a test fail which passes alone.
func (h *hearing) findCause(t *trial, name string, alone weighing) {
	host, files := t.line.legs[0].Host, t.line.cut.Files
	benched := slices.Contains(h.judge.benched, host)
	fails := func(company []string) (failed, answered bool) {
		request := t.line.cut
		request.Purpose, request.Host, request.Avoid, request.Ahead = artifacts.PurposeProbe, host, nil, ""
		request.Files, request.Why = h.inOrder(files, company), "to find what makes "+h.Path+" fail"
		request.Key = key("probe", append([]string{t.line.stem, host}, request.Files...)...)
		h.judge.watch(&h.docket, request.Key)
		answer := h.judge.answers[request.Key]
		if answer == nil && !benched {
			t.probes = append(t.probes, request)
		}
		if answer == nil || answer.sighting(h.Path) == nil {
			return false, false
		}
		l := h.aligned(answer.sighting(h.Path)).look(name)
		t.Evidence = append(t.Evidence, answer.observation(l))
		return l.failed(), !l.hidden
	}

	others := slices.DeleteFunc(slices.Clone(files), func(path string) bool { return path == h.Path })
	byHost, answered := len(others) == 0, true
	if slices.Contains(alone.passedOn, host) {
		if byHost {
			return
		}
	} else if !byHost {
		byHost, answered = fails(nil)
	}
	if byHost || !answered && benched {
		t.Why += fmt.Sprintf(" It fails on %s, and did not on %s.", host, alone.hostsBut(host))
		t.hostsFault = len(alone.passedOn) > 0
		if byHost && t.hostsFault && t.standing == preexisting && t.line.cut.Host != "" {
			t.blame = host
		}
		return
	}

	t.Reason = artifacts.ReasonOrderDependent
	if answered {
		others = narrow(others, fails)
	}
	if t.standing == introduced {
		t.Order = h.inOrder(files, others)
	}
	if len(others) == 1 && answered {
		t.Polluter = others[0]
		t.Why += fmt.Sprintf(" It passes alone, and fails in one process with %s.", t.Polluter)
		return
	}
	t.Why += fmt.Sprintf(" It passes alone, and fails on %s in one process with %s.", host, count(len(others), "other file"))
}

func (w *weighing) hostsBut(host string) string {
	var hosts []string
	for _, leg := range w.line.legs {
		if leg.Host != host {
			hosts = append(hosts, leg.Host)
		}
	}
	if len(hosts) == 0 {
		return "another host"
	}
	return names(hosts)
}

// inOrder is the file itself and its company, in the order of files.
func (h *hearing) inOrder(files, company []string) []string {
	chosen := map[string]bool{h.Path: true}
	for _, path := range company {
		chosen[path] = true
	}
	return slices.DeleteFunc(slices.Clone(files), func(path string) bool { return !chosen[path] })
}

// maxProbes bounds the search for a polluter. It is enough for 2,048 files.
const maxProbes = 12

// narrow halves a set of files that is known to cause a failure, and returns the smallest that was
// seen to. When one half is harmless the other is assumed guilty, and only the last is checked.
func narrow(guilty []string, fails func(company []string) (failed, answered bool)) []string {
	suspects := guilty
	for range maxProbes {
		if len(guilty) == 1 {
			break
		}
		half := suspects[:(len(suspects)+1)/2]
		switch failed, answered := fails(half); {
		case failed:
			guilty, suspects = half, half
		case !answered || len(suspects) == 1:
			return guilty
		default:
			suspects = suspects[len(half):]
		}
	}
	return guilty
}
