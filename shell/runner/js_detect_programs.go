package runner

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// What the programs and scripts of a package.json are, going by their names.
var (
	// finder only finds the next word.
	finder        = regexp.MustCompile(`^(npx|bunx|cross-env|pnpm|yarn|exec)$`)
	startsManager = regexp.MustCompile(`^(npx )?(npm|pnpm|yarn|bun|turbo|nx|lerna)( |$)`)
	forMembers    = regexp.MustCompile(`(^|\s)(turbo|nx|lerna|(--)?workspaces?|-r|--recursive|--?ws|--filter|-F)([ =]|$)|^npm( .*)? -w[ =]`)
	entersPackage = regexp.MustCompile(`(?:\bcd|--prefix|--cwd|--dir|\s-C)[ =]+('[^']*'|"[^"]*"|[^\s;&|)]+)`)
	installs      = regexp.MustCompile(`^(yarn|(npm|pnpm|yarn|bun) (i|install|ci))( --\S+)*$`)

	// checker reads the source or the tests' output, and neither runs tests nor leaves anything for them.
	checker = regexp.MustCompile(`^([\w-]*(lint|hint)(-cli2?|-staged)?|prettier|biome|rome|dprint|oxfmt|xo|gts|(semi|ts-|neo)?standard|jscs|` +
		`(tsc|tsgo) .*--noEmit|vue-tsc|svelte-check|flow|attw|type-coverage|knip|depcheck|dependency-check|installed-check|madge|` +
		`syncpack|manypkg|sherif|cspell|remark|aud|size-limit|bundlesize|bundlewatch|license-checker|licensee|editorconfig-checker|` +
		`(astro|deno) (check|lint|fmt)|(next|ng|vue-cli-service) lint|go vet|gofmt|ruff|mypy|flake8|shellcheck|` +
		`(c8|nyc|istanbul) (report|check-coverage)|codecov|coveralls|tap-(spec|dot|min|nyan|diff|arc|summary|difflet|xunit|junit)|faucet|snazzy|rimraf|del|del-cli|shx (rm|echo))( |$)`)
	shellChore = regexp.MustCompile(`^(echo|printf|rm|test|\[\[?|true|false|:|exit|set|sleep|wait|clear|pwd|date|which|ls|cat|grep|tee|head|tail|for|done|fi|\})( |$)|` +
		`^git (diff|status|submodule (update|init|sync))|^(npm|pnpm|yarn|bun) (ls|audit)( |$)|^(node|npm|pnpm|yarn|bun|tsc) -v$|^\S+ --version$`)
	// condition decides whether the next steps run, and endsCondition shows that it no longer does.
	condition     = regexp.MustCompile(`^(test|\[\[?|grep|which|for)$`)
	endsCondition = regexp.MustCompile(`^(true|:|exit|fi|done)$`)
	substitution  = regexp.MustCompile("\\$\\(|`")
	// byItsPath starts a package's program without the link in .bin.
	byItsPath = regexp.MustCompile(`^node (?:\./)?node_modules/(?:\.bin/)?([\w-]+)\S*`)
	// detectedApart starts tests just as their own suite does.
	detectedApart = regexp.MustCompile(`^(go test( -v)?( \./\.\.\.)?|(python3? -m )?pytest( -[qv]+)?)$`)
	// runsElsewhere are programs behind which a runner's name is no runner on the host, or would never end.
	runsElsewhere = regexp.MustCompile(`^(docker\S*|podman\S*|ssh|git|find|nodemon|playwright|cypress)( |$)`)
	// foreignStep starts a runner that has no adapter.
	foreignStep = regexp.MustCompile(`(?:^|[\s/_'"]|\bts-)(mocha|ava|tap|tape|jasmine|karma|uvu|ng test|bats|` +
		`playwright test|cypress run|wtr|web-test-runner|qunit|borp|cucumber-js|tsd|tstyche|tap-run|deno test)(?:[\s'"]|\.js|$)`)
	// mayStartTests is a tool or a script of the project's own that is named for tests, or is handed a runner.
	mayStartTests = regexp.MustCompile(`^(npx )?(\S+ )?\S*\b(tests?|jest|vitest)\b|['"](jest|vitest)\b`)

	// startsCompiler may also be a check of types, which only --noEmit gives away.
	startsCompiler = regexp.MustCompile(`^tsc( |$)`)
	// makesFiles is a bundler or a copier. Tests that lacked its output would fail at both commits.
	makesFiles = regexp.MustCompile(`^(tsup|tsdown|tshy|tsgo|rollup|webpack|esbuild|unbuild|babel|swc|node-gyp|` +
		`(shx )?(cp|mv|ln|touch|chmod)|shx mkdir|mkdirp|cpy|cpx|ncp|copyfiles)( |$)`)
	writesText = regexp.MustCompile(`^(echo|printf|cat) .*> ?[^\s/]`)
	// namedForFiles is probably a generator.
	namedForFiles = regexp.MustCompile(`^make( |$)|^[\w./-]+( [\w./-]*)?\b(build|compile|gen|generate|codegen|setup|prepare|sync|seed|migrate|fixtures?|copy|download)\b`)
	namedForTests = regexp.MustCompile(`lint|check|\btests?(\.\w+)?( |$)`)
	keepsRunning  = regexp.MustCompile(`serve|watch|start`)

	buildName = regexp.MustCompile(`^(build|compile|generate|codegen|prepare)\b`)
	checkName = regexp.MustCompile(`lint|check|format|types?\b|typing`)
	// checkTarget is one of Nx that runs no tests.
	checkTarget = regexp.MustCompile(`^(lint|build|format|typecheck)$`)
	lintName    = regexp.MustCompile(`^lint($|:)|:lint$`)
)

// withoutFinder drops the words that only find a command's program, such as npx, with their options.
func withoutFinder(words []string) []string {
	for found := false; len(words) > 0 && (finder.MatchString(words[0]) || found && words[0][0] == '-' && !forMembers.MatchString(words[0])); found = true {
		words = words[1:]
	}
	if len(words) > 0 && strings.HasPrefix(path.Clean(words[0]), "node_modules/.bin/") {
		return append([]string{path.Base(words[0])}, words[1:]...)
	}
	return words
}

// isChore tells a command that a gate can leave out. It goes by the program alone, since a script
// with "check" or "clean" in its name may well run tests.
func isChore(words []string) bool {
	step := strings.Join(words, " ")
	if len(words) > 0 && condition.MatchString(words[0]) && words[0] != "for" && substitution.MatchString(step) {
		return false
	}
	bare := byItsPath.ReplaceAllString(strings.Join(withoutFinder(words), " "), "$1")
	return shellChore.MatchString(step) || detectedApart.MatchString(step) || checker.MatchString(bare)
}

// mayWrap tells words that may start the command behind them, here and with our arguments.
func mayWrap(words []string) bool {
	text := strings.Join(words, " ")
	leaves := startsManager.MatchString(text) && (forMembers.MatchString(text) || entersPackage.MatchString(text))
	isManagers := len(words) > 1 && startsManager.MatchString(text) && slices.Contains([]string{"i", "install", "add", "link"}, words[1]) ||
		strings.HasPrefix(text, "npm run") || strings.HasPrefix(text, "npm test")
	bare := strings.Join(withoutFinder(words), " ")
	return !leaves && !isManagers && !isChore(words) && !makesFiles.MatchString(bare) && !startsCompiler.MatchString(bare) &&
		!runsElsewhere.MatchString(bare) && !foreignStep.MatchString(text)
}
