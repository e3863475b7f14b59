package runner

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"shardgate/shell"
)

// scriptAudit compares the test scripts of some packages with the suites that were made of them.
type scriptAudit struct {
	packages []jsProject
	suites   []shell.Suite
	// seen has the entries of each package, since packages may call each other.
	seen    map[[2]string]bool
	leftOut []Undetected
}

// leftOutSteps finds the steps of the packages' test scripts that no suite runs.
func (a taskAudit) leftOutSteps() []Undetected {
	audit := scriptAudit{packages: a.packages, suites: a.suites, seen: map[[2]string]bool{}}
	for _, p := range a.audited {
		audit.follow(p)
	}
	return audit.leftOut
}

// packages are the folder and those below it that have a package.json. Its own are no samples or copies.
func (f folder) packages() (all, own []jsProject) {
	files := f.tree.Files()
	for _, home := range append([]string{"."}, f.homes(func(name string) bool { return name == "package.json" })...) {
		p, _ := readJSProject(f.tree, files, path.Join(f.dir, home))
		if all = append(all, p); (!showPiece.MatchString(home) || testsApart.MatchString(home)) && !f.isCopied(p, home) {
			own = append(own, p)
		}
	}
	return all, own
}

var (
	// testsApart is a package of tests, where others in such a folder are what tests read.
	testsApart    = regexp.MustCompile(`(?i)^tests?(/(e2e|integration|functional|acceptance|smoke|browser))?$`)
	holdsCopies   = regexp.MustCompile(`(?i)(^|/)_?(static|assets|public|vendor(s|ed)|bower_components|externals?|extern|deps|third-party|3rdparty)/`)
	hintsAtChecks = regexp.MustCompile(`(?i)test|spec|e2e|check`)
)

// isCopied tells another's package that has come without its tests, such as a script among a site's assets.
func (f folder) isCopied(p jsProject, home string) bool {
	return holdsCopies.MatchString(home) && !p.hasLockfile() && !slices.ContainsFunc(f.files, func(file string) bool {
		inner, inside := strings.CutPrefix(file, home+"/")
		return inside && hintsAtChecks.MatchString(inner)
	})
}

func (a *scriptAudit) follow(p jsProject) {
	if a.seen[[2]string{p.dir, p.entry}] {
		return
	}
	a.seen[[2]string{p.dir, p.entry}] = true
	steps, _ := p.steps()
	for i, step := range steps {
		later := steps[i+1:]
		precedesTests := slices.ContainsFunc(later, jsCall.leadsToTests)
		switch {
		case a.accountsFor(p, step):
			// Another package's suite knows nothing of this one's builds.
			if step.leadsToTests() && step.folder != "." {
				a.need(p, step.builds)
			}
		case step.role == buildStep && precedesTests && a.isSeenTo(p, step, later):
		default:
			tests := Undetected{Tool: step.foreignRunner(), File: path.Join(p.dir, "package.json")}
			if tests.IsStep = tests.Tool == ""; tests.IsStep {
				tests.Tool, tests.Needed = inFolder(path.Join(p.dir, step.folder), cmp.Or(strings.Join(step.words, " "), step.command)), precedesTests
			}
			a.leftOut = append(a.leftOut, tests)
		}
	}
}

// isSeenTo tells a build that is in no detected setup, and need not be. It sets a variable for a later
// step, or the user has written the setup, or the tests behind it are left out themselves.
func (a *scriptAudit) isSeenTo(p jsProject, build jsCall, later []jsCall) bool {
	return a.hasUsersSetup() || slices.ContainsFunc(later, func(step jsCall) bool {
		return step.leadsToTests() && (slices.Contains(step.exports, build.words[0]) || !a.accountsFor(p, step))
	})
}

// need reports those of a package's builds that no setup makes.
func (a *scriptAudit) need(p jsProject, builds []string) {
	for _, build := range builds {
		if !setsUp(a.suites, build) && !a.hasUsersSetup() {
			a.leftOut = append(a.leftOut, Undetected{Tool: shownBuild(build), File: path.Join(p.dir, "package.json"), IsStep: true, Needed: true})
		}
	}
}

func (a *scriptAudit) hasUsersSetup() bool {
	return slices.ContainsFunc(a.suites, func(s shell.Suite) bool { return s.Detected.Command && !s.Detected.Setup })
}

var withoutQuotes = strings.NewReplacer(`'\''`, "", "'", "")

func setsUp(suites []shell.Suite, build string) bool {
	text := buildText(build)
	if _, script, isScript := strings.Cut(text, runScript); isScript {
		text = " run " + script
	}
	return slices.ContainsFunc(suites, func(s shell.Suite) bool {
		return strings.Contains(withoutQuotes.Replace(s.Setup)+" ", withoutQuotes.Replace(text)+" ")
	})
}

func (a *scriptAudit) accountsFor(p jsProject, step jsCall) bool {
	home, text := path.Join(p.dir, step.folder), strings.Join(step.words, " ")
	switch step.role {
	case runnerStep:
		// One of the package's test script may be left to a suite above it.
		ownCalls, _ := p.withEntry("").calls()
		return slices.ContainsFunc(ownCalls, step.equals) ||
			a.runs(home, step) ||
			home == p.dir && p.surelyEmpty(shell.Suite{Runner: step.runner, Command: step.command}) ||
			isBelow(p.dir, home) && slices.Contains(reaches(a.suites), reach{step.runner, home})
	case buildStep:
		return setsUp(a.suites, step.makes)
	case unknownStep:
		return a.runs(home, step)
	}
	answered := false
	for _, inner := range a.packages {
		if entry := inner.askedBy(p, step); entry != "" {
			answered = true
			a.follow(inner.withEntry(entry))
			// A package without tests has no setup to take its builds.
			isUsed := step.role == packageStep || slices.ContainsFunc(a.packages, func(user jsProject) bool { return user.needs(inner.Name) })
			if steps, builds := inner.withEntry(entry).steps(); isUsed && !slices.ContainsFunc(steps, jsCall.leadsToTests) {
				a.need(inner, builds)
			}
		}
	}
	tested := slices.ContainsFunc(reaches(a.suites), func(r reach) bool {
		return step.role == membersStep && isBelow(r.home, home) || r.home == home && (home != p.dir || !p.startsRunner())
	})
	switch {
	case p.hasUnscriptedTarget(step, a.packages):
		return false
	case answered, a.runs(home, step), strings.Contains(text, " --if-present"):
		return true
	case installs.MatchString(text):
		return home == p.dir || tested
	}
	// Such as `pnpm -r exec vitest`, for which members are detected by their configs, or `nx run-many -t lint`.
	namesTests := slices.ContainsFunc(step.words, func(word string) bool { return word == "test" || jsUsual[word] != "" && word != "node" })
	checks := slices.ContainsFunc(step.words, checker.MatchString)
	return step.role == membersStep && (namesTests && tested || !namesTests && checks)
}

// withoutYarn undoes what a command gets under Plug'n'Play.
var withoutYarn = strings.NewReplacer(" yarn ", " ")

// runs reports whether a suite in that folder has the step as its command, if with more variables.
func (a *scriptAudit) runs(home string, step jsCall) bool {
	return step.command != "" && slices.ContainsFunc(a.suites, func(s shell.Suite) bool {
		folder, command := splitCd(cmp.Or(s.Command, jsUsual[s.Runner]))
		return path.Join(s.Dir, folder) == home && strings.HasSuffix(withoutYarn.Replace(" "+command), withoutYarn.Replace(" "+step.line()))
	})
}
