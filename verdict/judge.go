package verdict

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"shardgate/artifacts"
)

// Judge weighs the evidence of one run. It is not safe for concurrent use.
//
// Evidence is only stored as it comes. Each file, suite and stray failure has a docket, whose
// rulings are worked out afresh from all its evidence when that changes, so that the order of
// arrival leaves no trace.
type Judge struct {
	brief   Brief
	changes changes
	clerk   clerk

	suites map[string]*suite
	files  map[artifacts.FileID]*file
	strays []*stray

	added map[string]bool
	// answers holds single requests' answers by key, and series the legs of pairs by their stem.
	answers map[string]*record
	series  map[string]series
	// baseLegs are the runs of single files at the base.
	baseLegs []*record
	// watchers are the dockets that have looked for a key or a stem.
	watchers map[string][]*docket
	hosts    map[string]bool
	benched  []string
}

// New returns a judge that has no evidence yet.
func New(brief Brief) *Judge {
	j := &Judge{
		brief:    brief,
		changes:  newChanges(brief),
		clerk:    newClerk(),
		suites:   map[string]*suite{},
		files:    map[artifacts.FileID]*file{},
		added:    map[string]bool{},
		answers:  map[string]*record{},
		series:   map[string]series{},
		watchers: map[string][]*docket{},
		hosts:    map[string]bool{},
	}
	for _, name := range brief.Suites {
		j.suites[name] = newSuite(j, name)
		j.clerk.reopen(&j.suites[name].docket)
	}
	return j
}

// Add takes an attempt as evidence, whether or not its request was handed out. The judge keeps its
// slices, which must not change. Adding an attempt again does nothing.
func (j *Judge) Add(attempt artifacts.Attempt) {
	s := j.suites[attempt.Suite]
	if s == nil || j.added[attempt.ID] {
		return
	}
	if attempt.ID != "" {
		j.added[attempt.ID] = true
	}
	if len(attempt.Results) > 0 {
		j.hosts[attempt.Host] = true
	}
	r := &record{Attempt: attempt}
	switch {
	case r.Purpose == artifacts.PurposeSweep:
		if r.Commit == j.brief.Cut {
			j.addSweep(s, r)
		}
	case r.Purpose == artifacts.PurposeList:
		if r.Listed != nil || r.GaveUp != nil || r.Final {
			j.clerk.answered(r.Request)
			s.addListing(r)
		}
	case r.Final || r.GaveUp != nil:
		j.clerk.answered(r.Request)
		j.addAnswer(r)
	}
}

func (j *Judge) addSweep(s *suite, r *record) {
	for i := range r.Results {
		f := j.file(r.Suite, r.Results[i].Path)
		s.reached(f)
		f.sweeps = insertSighting(f.sweeps, &sighting{by: r, FileResult: &r.Results[i]})
		f.touch()
	}
	if part := r.Partial; part != nil && part.Failing() {
		f := j.file(r.Suite, part.Path)
		f.parts = insertSighting(f.parts, &sighting{by: r, FileResult: part})
		f.touch()
	}
	for _, path := range r.Abandoned() {
		f := j.file(r.Suite, path)
		s.reached(f)
		f.gaveUp = earlier(f.gaveUp, r)
		f.touch()
	}
	if r.GaveUp != nil && r.GaveUp.Reason == artifacts.ReasonSetup {
		s.addBreakage(r)
	}
	if r.diedInSetup() {
		s.unstarted = append(s.unstarted, r)
	}
	if len(s.unstarted) > 0 {
		j.clerk.reopen(&s.docket)
	}
	j.noteStray(r)
}

func (j *Judge) addAnswer(r *record) {
	topic := r.Request
	if leg, ok := parseLeg(r.Request); ok {
		topic = leg.stem
		j.series[topic] = j.series[topic].with(leg, r)
		if !leg.atBase {
			j.noteCutLeg(leg, r)
		} else if r.Purpose == artifacts.PurposePair && j.brief.Base != j.brief.Cut {
			j.baseLegs = append(j.baseLegs, r)
		}
	} else {
		j.answers[topic] = earlier(j.answers[topic], r)
		if strings.HasPrefix(topic, kindPollution) {
			j.notePollution(r)
		}
	}
	for _, d := range j.watchers[topic] {
		j.clerk.reopen(d)
	}
}

// noteCutLeg tells files of results that may hold failures which no sweep has shown.
func (j *Judge) noteCutLeg(leg legKey, r *record) {
	kind, _, _ := strings.Cut(leg.stem, "-")
	for i := range r.Results {
		seen := r.sighting(r.Results[i].Path)
		switch f := j.file(r.Suite, seen.Path); {
		case kind == kindAlone || kind == kindQuiet:
			f.alone = insertSighting(f.alone, seen)
			f.touch()
		case kind == kindStray && leg.pair == 1 && seen.Fault == "" && seen.Failing():
			f.together = insertSighting(f.together, seen)
			f.touch()
		}
	}
}

// Suspect starts a file's pairs before its sweep has ended.
func (j *Judge) Suspect(suspect artifacts.Suspect) {
	if j.suites[suspect.Suite] == nil {
		return
	}
	f := j.file(suspect.Suite, suspect.Path)
	suspect.Overdue = suspect.Overdue || f.suspect != nil && f.suspect.Overdue
	f.suspect = &suspect
	f.touch()
}

// Wants returns what has changed in the judge's wishes since the last call.
func (j *Judge) Wants() Wants {
	if j.deliberate(); j.failedFast() {
		return Wants{}
	}
	wants := j.clerk.news()
	for i, request := range wants.Ask {
		if request.Purpose == artifacts.PurposeSweep {
			wants.Ask[i].Files = j.suites[request.Suite].awaited()
		}
	}
	return wants
}

// Done reports whether the judge wants nothing more.
func (j *Judge) Done() bool {
	j.deliberate()
	return j.failedFast() || j.clerk.idle()
}

// Benched returns the hosts on which tests keep failing at both commits that pass elsewhere.
func (j *Judge) Benched() []string {
	j.deliberate()
	return slices.Clone(j.benched)
}

func (j *Judge) failedFast() bool { return j.brief.FailFast && len(j.clerk.convicted) > 0 }

// benchAfter is how many files must show a host at fault before it is benched.
const benchAfter = 3

// deliberate brings every docket up to date. Whom a docket blames does not depend on who is
// benched, so that the second round is the last.
func (j *Judge) deliberate() {
	j.clerk.reviewAll()
	var benched []string
	for host, files := range j.clerk.blamed {
		if files >= benchAfter {
			benched = append(benched, host)
		}
	}
	if len(benched) >= len(j.hosts) {
		benched = nil
	}
	if slices.Sort(benched); !slices.Equal(benched, j.benched) {
		j.benched = benched
		j.reopenFiles(func(*file) bool { return true })
		j.clerk.reviewAll()
	}
}

// reopenFiles has those files reviewed again that have a ruling and are chosen.
func (j *Judge) reopenFiles(chosen func(*file) bool) {
	var files []*file
	for _, f := range j.files {
		if len(f.rulings) > 0 && chosen(f) {
			files = append(files, f)
		}
	}
	slices.SortFunc(files, func(a, b *file) int {
		return cmp.Or(strings.Compare(a.Suite, b.Suite), strings.Compare(a.Path, b.Path))
	})
	for _, f := range files {
		j.clerk.reopen(&f.docket)
	}
}

func (j *Judge) file(suite, path string) *file {
	id := artifacts.FileID{Suite: suite, Path: path}
	f := j.files[id]
	if f == nil {
		f = &file{FileID: id, judge: j}
		f.docket = docket{review: f.review, ofFile: true}
		j.files[id] = f
	}
	return f
}

// watch has d reviewed again whenever an answer to a key, or a leg of a stem, arrives.
func (j *Judge) watch(d *docket, topic string) {
	if !slices.Contains(j.watchers[topic], d) {
		j.watchers[topic] = append(j.watchers[topic], d)
	}
}

// SweepKey is the key of a suite's sweep. The judge takes a sweep's attempts under any key.
func SweepKey(suite, commit string) string { return key("sweep", suite, commit) }

// key names a question by its kind and a digest of all that sets it apart.
func key(kind string, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return kind + "-" + hex.EncodeToString(sum[:8])
}

func count(n int, noun string) string { return english.Plural(n, noun, "") }
