package tasks

import (
	"regexp"
	"slices"
)

var (
	// namesNothing leaves it to the name above it to say what is done.
	namesNothing = regexp.MustCompile(`(?i)^((run|execute)( (it|all|them|(the )?(suite|script)))?)?$`)
	// namesAnyJob are the words that templates use for all of CI.
	namesAnyJob = words(`build|package|push`)
	alsoRuns    = regexp.MustCompile(`(?i)(\band|&) (run|check|verify)`)
	joinsNames  = regexp.MustCompile(`(?i)\band\b|[&+,]`)
	firstWord   = regexp.MustCompile(`(?i)^(set )?\S*`)
)

// named is the scope of a workflow, job or step.
func (s scope) named(names ...any) *scope {
	inner := s.inner()
	all := slices.DeleteFunc(scalars(names), namesNothing.MatchString)
	switch {
	case slices.ContainsFunc(all, NamedForTests):
		inner.purpose = ForTests
	case s.purpose < Unclear && slices.ContainsFunc(all, namesOtherWork), s.purpose >= Unclear && slices.ContainsFunc(all, namesOnlyChores):
		inner.purpose = OtherWork
	case len(all) > 0:
		inner.purpose = max(s.purpose, AmongTests)
	}
	return inner
}

// namesOtherWork goes by the first word, which is mostly a verb. A plain "build" is what templates call any job.
func namesOtherWork(name string) bool {
	first := firstWord.FindString(name)
	return !MayGate(name) || name != "build" && !alsoRuns.MatchString(name) && (!mayTest(first) || servesTests.MatchString(first))
}

// namesOnlyChores goes by any word, which is enough where nothing around speaks of tests.
func namesOnlyChores(name string) bool {
	return !slices.ContainsFunc(joinsNames.Split(namesAnyJob.ReplaceAllString(name, " "), -1), func(part string) bool { return !doesOtherWork(part) })
}
