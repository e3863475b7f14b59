package tasks

import "regexp"

// words matches a name that has one of them as a word of its own.
func words(list string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)(^|[^a-z])(` + list + `)($|[^a-z])`)
}

// What a task, a script or a step of CI is for, going by its name.
var (
	testWord = words(`(run|unit|py|doc|i|int|func|sys|self|smoke)?tests?|testing|testsuite|e2e|end.to.end|integ(ration)?|functional|conformance|` +
		`smoke|regress(ion)?|acceptance`)
	styleWord = words(`[a-z]*(lint|fmt)(ing|ers?|check)?|format(ting)?|style|(check)?licen[cs]es?|copyright|spell(ing|check)?|vet|` +
		`staticcheck|apidiff|flake8?|pep8|ruff|mypy|pyright|typing|typecheck|pre.?commit|^(dist)?clean[a-z]*`)
	// servesTests is done for tests, or with their results.
	servesTests = words(`install|set.?up|prepare|upload|report|publish|download|generate|gen|update|helpers?|lib|common|env|` +
		`dependencies|deps|build|compile|results?|summary|start|stop|strip|clean(up)?|clear|codecov|coveralls|annotate|pages`)
	alsoTests     = regexp.MustCompile(`(?i)(and|&|\+|,)[ _-]*test|\brun.*test|^test |^build[ _-]test$|tests?[ _-]*(and|&|\+|,|with)`)
	forDevelopers = words(`watch|debug|inspect|update|regen(erate)?|record|approve|fix|size[a-z]*|bench(marks?)?|perf|prof(ile|iling)?|fuzz(ing)?|` +
		`open|interactive|headed|help`)
	// shipsWord makes or checks the documentation, the package or a report.
	shipsWord = words(`docs?|readme|changelog|pkg|packag(e|ing)|build|manifest|twine|release|publish|deploy|types?|report|(coverage|cov).?(combine|erase)`)
	// upkeepWord is no reason to leave out what tests call, or what stands among them.
	upkeepWord = words(`(pre|post)(publish|pack|build|install|version|release)[a-z]*|(go)?gen[a-z]*|codegen|[a-z]*readme|[a-z]*proto(buf|c|s)?|s?dist|wheel|tarball|bundle|pack|minify|` +
		`assets|css|i18n|locales?|translat[a-z]+|version|bump|tags?|push|sign|sync|tidy|vendor|mocks?|migrat[a-z]+|seed|init|bootstrap|uninstall|upgrade|` +
		`venv|requirements|dev|serve[r]?|^run$|preview|storybook|demo|shell|repl|console|logs|site|website|stale|labels?|labeler|dependabot|notify|comments?|triage|` +
		`eject|studio|analy[sz]e|play(ground)?|export|prod|commit|changesets?|contributors|toc|(type|js|go)doc|(pre|post)(start|dev)|up|down|` +
		`runserver|makemigrations|superuser|createdb|fixtures?|security|audit|scan|goreleaser|cross|imports|zip|man|notebook|ios|android|` +
		`^(ng|astro|tauri|nodemon|air|wire|todo|list|loc|checksums?|rpm|(ba)?sh)$|^(openssl|terraform|kind)|sonar|^run.(local|api|app)`)
	// checksIt makes the words above into what is checked, as in test-install and verify_server.
	checksIt = words(`^tests?|check|verify|validate|assert|ci`)
)

// checksStyle tells a task or a script that only reads the source. One such as test-format may test a formatter.
func checksStyle(name string) bool { return styleWord.MatchString(name) && !testWord.MatchString(name) }

// NamedForTests tells a name such as e2e or test-db from one such as build or setup-tests.
func NamedForTests(name string) bool {
	return testWord.MatchString(name) && (!servesTests.MatchString(name) || alsoTests.MatchString(name))
}

// MayGate is false for a task whose name says that it checks style, measures, or is for someone who works on the code.
func MayGate(name string) bool { return !checksStyle(name) && !forDevelopers.MatchString(name) }

func doesOtherWork(name string) bool {
	return !NamedForTests(name) && (!MayGate(name) ||
		!checksIt.MatchString(name) && (servesTests.MatchString(name) || shipsWord.MatchString(name) || upkeepWord.MatchString(name)))
}

// mayTest is for a name that stands among tests, as in the list of what tox runs. It counts unless it says that it does something else.
func mayTest(name string) bool {
	return !checksStyle(name) && (testWord.MatchString(name) || !shipsWord.MatchString(name))
}
