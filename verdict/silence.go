package verdict

import (
	"fmt"
	"slices"
	"strconv"

	"shardgate/artifacts"
)

// vanishedBatch is how many files that are no longer listed share a process at the base.
const vanishedBatch = 25

// checkSilence judges an unchanged file that runs no test at the cut. If it passes at the base,
// something has switched it off, and nothing shows that it still works.
func (h *hearing) checkSilence() {
	if !h.atBase || !h.judge.canVanish(h.FileID) {
		return
	}
	request := artifacts.Request{Purpose: artifacts.PurposeProbe, Suite: h.Suite, Commit: h.judge.brief.Base}
	r := ruling{standing: unmeasured, Finding: artifacts.Finding{Reason: artifacts.ReasonVanished}}
	what := "no longer listed"
	m, measured := h.measured()
	switch {
	case len(h.sweeps) > 0 && h.ranNothing(&m.Result):
		by := h.sweeps[0].by
		what, request.Parent, request.Host, request.Env = "skipped whole", by.ID, by.Host, machineOf(by.Env)
		r.Evidence = append(r.Evidence, by.observation(look{status: artifacts.Skipped}))
	case !measured && h.vanishedWith != nil:
	default:
		return
	}
	request.Why = "it is unchanged, and " + what + " at the cut"
	r.Why = fmt.Sprintf("The file is unchanged and passes at the base, but is %s at the cut.", what)

	if !h.ledgerHasPass(request.Env) && !h.tryAtBase(request, what, &r) {
		return
	}
	if entry, ok := h.judge.knownAs(TestID{h.FileID, wholeFile}); ok && r.standing != open {
		r.standing, r.Reason, r.Why = known, artifacts.ReasonVanished, entry.story()
	}
	if r.Message = "no test of this file ran at the cut"; r.standing == unmeasured {
		r.Message += "\nhint: if that is meant, change or delete the file, or list it as known"
	}
	h.out.rulings = slices.DeleteFunc(h.out.rulings, func(other ruling) bool {
		return other.Test == wholeFile && other.standing == flaky
	})
	h.out.rulings = append(h.out.rulings, r)
}

// canVanish reports whether a file is unchanged, and may hold tests.
func (j *Judge) canVanish(id artifacts.FileID) bool {
	return !j.changes.touched[id.Path] && !j.brief.Testless[id] && exists(j.brief.ExistsAtBase, id)
}

// ranNothing reports whether the file is skipped whole, once a flaky fault is set aside.
func (h *hearing) ranNothing(result *artifacts.FileResult) bool {
	if HasPass(result) {
		return false
	}
	return !slices.ContainsFunc(h.out.rulings, func(r ruling) bool { return r.Test != wholeFile || r.standing != flaky })
}

// ledgerHasPass says whether an earlier run saw a test of the file pass at the base, in env if that is
// given. That it saw none proves nothing: the host may since have got what the file needs.
func (h *hearing) ledgerHasPass(env artifacts.Environment) bool {
	return slices.ContainsFunc(h.judge.brief.Baseline.all(h.FileID), func(before Measured) bool {
		return (env == artifacts.Environment{} || before.Env.Matches(env)) && HasPass(&before.Result)
	})
}

// tryAtBase reports whether the file passes at the base, or may. The first try is shared with the
// files in the same plight; later ones are its own, on any host that fits.
func (h *hearing) tryAtBase(request artifacts.Request, what string, r *ruling) bool {
	var failed *record
	for try := range maxLosses {
		if request.Files = []string{h.Path}; try == 0 {
			request.Files = h.company()
		} else {
			request.Host = ""
		}
		request.Key = key("base", append([]string{h.Suite, request.Commit, request.Parent, strconv.Itoa(try)}, request.Files...)...)
		h.judge.watch(&h.docket, request.Key)
		answer := h.judge.answers[request.Key]
		if answer == nil {
			h.out.wants = append(h.out.wants, request)
			r.standing, r.Reason = open, artifacts.ReasonUnsettled
			r.Why = fmt.Sprintf("The file is unchanged but %s at the cut, and has not been tried at the base.", what)
			return true
		}
		if seen := answer.sighting(h.Path); seen != nil {
			r.Evidence = append(r.Evidence, answer.observation(look{status: artifacts.Passed}))
			return HasPass(seen.FileResult)
		}
		if failed = answer; failed.trouble().Reason == artifacts.ReasonSetup && request.Host == "" {
			break
		}
	}
	r.Reason = failed.trouble().Reason
	r.Why = fmt.Sprintf("The file is unchanged but %s at the cut, and could not be tried at the base%s", what, because(failed))
	return true
}

// company is the files that are tried at the base along with this one.
func (h *hearing) company() []string {
	if len(h.sweeps) == 0 {
		return h.vanishedWith
	}
	by := h.sweeps[0].by
	if by.skipped == nil {
		for i, result := range by.Results {
			id := artifacts.FileID{Suite: h.Suite, Path: result.Path}
			if skippedWhole(&by.Results[i]) && h.judge.canVanish(id) {
				by.skipped = append(by.skipped, id.Path)
			}
		}
	}
	if !slices.Contains(by.skipped, h.Path) {
		return []string{h.Path}
	}
	return by.skipped
}
