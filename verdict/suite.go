package verdict

import (
	"fmt"
	"slices"

	"shardgate/artifacts"
)

// suite is what is known of a suite as a whole: its listings, its sweep, and failures to set it up.
type suite struct {
	docket
	judge *Judge
	name  string

	// listing is the cut's, and listed its files, once it has succeeded.
	listing *record
	listed  []*file
	waiting int
	// namesakes are to be tried together.
	namesakes []Pollution
	// unlisted is why the cut's listing was given up, and breakage a failure that may be the cut's.
	unlisted, breakage *record
	// unstarted are the sweep's attempts that died in the runner's global setup.
	unstarted []*record

	// atBase is the base's files, or nil while they are unknown.
	atBase map[string]bool
	// recalled says that they are an earlier run's, whose hosts may have listed others than today's.
	recalled bool
	// baseListings holds the answers at the base by key.
	baseListings map[string]*record
}

func newSuite(j *Judge, name string) *suite {
	s := &suite{judge: j, name: name, baseListings: map[string]*record{}}
	s.docket.review = s.review
	s.atBase = j.brief.Baseline.listing(name)
	s.recalled = j.brief.Baseline.Full[name] || j.brief.Baseline.WasSetUp[name]
	return s
}

func (s *suite) listRequest(commit, host string) artifacts.Request {
	return artifacts.Request{
		Key: key("list", s.name, commit, host), Purpose: artifacts.PurposeList, Suite: s.name, Commit: commit, Host: host,
	}
}

func (s *suite) addListing(r *record) {
	j := s.judge
	j.clerk.reopen(&s.docket)
	// Both are checked, since the base may be the cut itself.
	if r.Commit == j.brief.Cut {
		s.addCutListing(r)
	}
	if r.Commit != j.brief.Base {
		return
	}
	if old := s.baseListings[r.Request]; old == nil || old.Listed == nil {
		s.baseListings[r.Request] = r
	}
	if r.Listed != nil && (s.atBase == nil || s.recalled) {
		s.atBase, s.recalled = make(map[string]bool, len(r.Listed)), false
		for _, path := range r.Listed {
			s.atBase[path] = true
		}
		s.findVanished()
		s.reopenAll()
	}
}

func (s *suite) reopenAll() {
	s.judge.reopenFiles(func(f *file) bool { return f.Suite == s.name })
	for _, stray := range s.judge.strays {
		s.judge.clerk.reopen(&stray.docket)
	}
}

func (s *suite) addCutListing(r *record) {
	if r.Listed == nil {
		s.unlisted = earlier(s.unlisted, r)
		if r.brokeCommit() {
			s.addBreakage(r)
		}
		return
	}
	if s.listing != nil {
		return
	}
	s.listing = r
	for _, path := range r.Listed {
		f := s.judge.file(s.name, path)
		if f.listed {
			continue
		}
		f.listed, s.listed = true, append(s.listed, f)
		if m, ok := s.judge.brief.Carried[f.FileID]; ok && m.Env.Matches(r.Env) {
			f.carried = &m
		} else if len(f.sweeps) == 0 && f.gaveUp == nil {
			f.awaited = true
			s.waiting++
		}
	}
	// What this suite lists has not vanished from another.
	for _, name := range s.judge.brief.Suites {
		if other := s.judge.suites[name]; len(other.baseListings) > 0 {
			s.judge.clerk.reopen(&other.docket)
		}
	}
	s.namesakes = s.findNamesakes()
	s.findVanished()
	// An unchanged file would pass for a new one, and its old failures for regressions.
	if s.recalled && slices.ContainsFunc(s.listed, func(f *file) bool { return !s.atBase[f.Path] && s.judge.canVanish(f.FileID) }) {
		s.atBase, s.recalled = nil, false
		s.reopenAll()
	}
}

func (s *suite) addBreakage(r *record) {
	s.breakage = earlier(s.breakage, r)
	s.judge.clerk.reopen(&s.docket)
}

// reached notes that the sweep has answered for a file.
func (s *suite) reached(f *file) {
	if f.awaited {
		f.awaited = false
		s.waiting--
	}
	if s.waiting == 0 {
		s.judge.clerk.answered(SweepKey(s.name, s.judge.brief.Cut))
		s.judge.clerk.reopen(&s.docket)
	}
}

func (s *suite) awaited() []string {
	paths := make([]string, 0, s.waiting)
	for _, f := range s.listed {
		if f.awaited {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// findVanished opens a docket for each unchanged file that only the base lists.
func (s *suite) findVanished() {
	if s.listing == nil {
		return
	}
	j := s.judge
	var paths []string
	for path := range s.atBase {
		id := artifacts.FileID{Suite: s.name, Path: path}
		if f := j.files[id]; (f == nil || !f.listed) && !j.changes.touched[path] && exists(j.brief.ExistsAtCut, id) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	for batch := range slices.Chunk(paths, vanishedBatch) {
		for _, path := range batch {
			f := j.file(s.name, path)
			f.vanishedWith = batch
			f.touch()
		}
	}
}

func (s *suite) review() outcome {
	var out outcome
	brief := &s.judge.brief
	rule := func(standing standing, trouble artifacts.Trouble, why string) {
		out.rulings = append(out.rulings, ruling{standing: standing, Finding: artifacts.Finding{
			Suite: s.name, Reason: trouble.Reason, Message: trouble.Message, Why: why,
		}})
	}
	if s.breakage != nil {
		s.judgeBreakage(&out)
	}
	s.judgeUnstarted(&out)
	switch {
	case s.listing == nil && s.unlisted == nil:
		out.wants = append(out.wants, s.listRequest(brief.Cut, ""))
		rule(open, artifacts.Trouble{Reason: artifacts.ReasonStopped}, "The suite's files have not been listed.")
		return out
	case s.listing == nil:
		if len(out.rulings) == 0 {
			rule(unmeasured, s.unlisted.trouble(), "The suite's files could not be listed.")
		}
		return out
	case len(s.listed) == 0:
		rule(unmeasured, artifacts.Trouble{
			Reason:  artifacts.ReasonListing,
			Message: "the runner lists no test file\nhint: check the suite's dir, command, include and exclude, or remove the suite if it has no tests yet",
		}, "A suite with no files shows nothing.")
	case s.waiting > 0:
		out.wants = append(out.wants, artifacts.Request{
			Key: SweepKey(s.name, brief.Cut), Purpose: artifacts.PurposeSweep, Suite: s.name, Commit: brief.Cut,
		})
	}
	s.repeatPollutions(&out)
	if brief.Base == "" || brief.Baseline.Full[s.name] && s.atBase != nil {
		return out
	}
	request := s.listRequest(brief.Base, "")
	request.Why = "to find files that are new, or no longer listed"
	switch answer := s.baseListings[request.Key]; {
	case s.atBase != nil:
		// It only has the base set up in case something fails, so it does not outlast the sweep.
		if answer == nil && s.waiting > 0 && !brief.Baseline.WasSetUp[s.name] {
			out.wants = append(out.wants, request)
		}
	case answer == nil:
		out.wants = append(out.wants, request)
		rule(open, artifacts.Trouble{Reason: artifacts.ReasonStopped}, baseUnlisted)
	case !answer.brokeCommit():
		rule(unmeasured, answer.trouble(), baseUnlisted)
	default:
		if paths := s.mayHaveVanished(); len(paths) > 0 {
			rule(unmeasured, artifacts.Trouble{Reason: artifacts.ReasonVanished, Message: fmt.Sprintf(
				"the cut does not list %s, such as %s\nhint: mend the base's setup or choose another --base; `exclude` what is not meant to run",
				count(len(paths), "unchanged test file"), paths[0])},
				"They may have run at the base, which could not be listed"+because(answer))
			break
		}
		out.notes = append(out.notes, fmt.Sprintf("Files that have vanished from suite %q were looked for only by name: the base could not be listed%s",
			s.name, because(answer)))
	}
	return out
}

// mayHaveVanished stands in for the base's listing: the unchanged files that look like tests, and that no suite lists.
func (s *suite) mayHaveVanished() []string {
	j := s.judge
	if j.brief.Lookalikes == nil {
		return nil
	}
	return slices.DeleteFunc(j.brief.Lookalikes(s.name), func(path string) bool {
		return !j.canVanish(artifacts.FileID{Suite: s.name, Path: path}) || slices.ContainsFunc(j.brief.Suites, func(suite string) bool {
			f := j.files[artifacts.FileID{Suite: suite, Path: path}]
			return f != nil && f.listed
		})
	})
}

const baseUnlisted = "The base's files have not been listed, so some may have vanished unseen."

// judgeBreakage rules on a setup or a listing that fails at the cut. It is never forgiven.
func (s *suite) judgeBreakage(out *outcome) {
	by, base := s.breakage, s.judge.brief.Base
	trouble := by.trouble()
	r := ruling{standing: unmeasured, Finding: artifacts.Finding{
		Suite: s.name, Reason: trouble.Reason, Message: trouble.Message,
		Evidence: []artifacts.Observation{by.observation(look{status: artifacts.Failed, message: trouble.Message})},
	}}
	step := "Setup"
	if trouble.Reason == artifacts.ReasonListing {
		step = "Listing the tests"
	}
	request := s.listRequest(base, by.Host)
	request.Parent, request.Why = by.ID, "to see whether the base works where the cut does not"
	answer := s.baseListings[request.Key]
	if anywhere := s.baseListings[s.listRequest(base, "").Key]; answer == nil && anywhere != nil && anywhere.Host == by.Host &&
		(anywhere.Listed != nil || anywhere.brokeCommit()) {
		answer = anywhere
	}
	switch {
	case answer != nil && answer.Listed != nil && answer.Host == by.Host:
		r.standing, r.Why = introduced, fmt.Sprintf("%s fails at the cut on %s, where it works at the base.", step, by.Host)
		r.Evidence = append(r.Evidence, answer.observation(look{status: artifacts.Passed}))
		if r.Reason == artifacts.ReasonListing {
			r.Reason = artifacts.ReasonLoadError
		}
	case s.listing != nil && s.waiting == 0 && !slices.ContainsFunc(s.listed, (*file).lacksSetup):
		return
	case base == "" || by.Host == "":
		r.Why = step + " fails at the cut, and there is nothing to compare it with."
	case answer == nil:
		r.standing, r.Why = open, step+" fails at the cut, and has not been tried at the base."
		out.wants = append(out.wants, request)
	default:
		r.Why = fmt.Sprintf("%s fails at the cut on %s, and the base could not be listed there either%s", step, by.Host, because(answer))
		r.Evidence = append(r.Evidence, answer.observation(look{status: artifacts.Failed, message: answer.trouble().Message}))
	}
	out.rulings = append(out.rulings, r)
}

// lacksSetup reports whether the file went unmeasured because its suite could not be set up.
func (f *file) lacksSetup() bool {
	return len(f.sweeps) == 0 && f.gaveUp != nil && f.gaveUp.GaveUp.Reason == artifacts.ReasonSetup
}
