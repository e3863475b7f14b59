package runner

import (
	"regexp"
	"strings"

	"shardgate/shell/tasks"
)

const failsOnChange = `^git diff( .*)? --(exit-code|quiet)`

// What the commands around a project's runner are for, in a package.json as in a task file.
var (
	// shellChore tests nothing, and makes nothing that tests need.
	shellChore = regexp.MustCompile(`^(echo|printf|shopt|rm|rmdir|mkdir|mktemp|true|:|set|unset|shift|break|continue|sleep|wait|clear|pwd|popd|date|uname|nproc|id|whoami|hostname|df|free|printenv|sw_vers|open|xdg-open|` +
		`circleci tests (split|glob)|which|type|command -v|ls|cat|tee|head|tail|sed|awk|tr|cut|paste|sort|uniq|wc|dirname|basename|realpath|readlink|tput|ulimit|find|` +
		`rimraf|del|del-cli|shx (rm|echo)|jq -r|getconf|arch|sha\d*sum|(uv|poetry) version --short|git (rev-(parse|list)|branch --show-current|symbolic-ref|tag --points-at|describe|diff|log|show|status|ls-files|submodule (update|init|sync))|` +
		`go (version|env( -json| [A-Z]\w+)*$|list|clean)|(npm|pnpm|yarn|bun) (ls|list|why|audit))( |$)|` +
		`^(exit|return)( 0)?$|^env$|^(test|\[) (-z ` + tasks.Unknown + `|-[nz] ( ])?$)|^\S+ (--version|-V)$|^(just|task) (--list(-all)?|--choose|-[la])( |$)|^(docker|podman) (version|info|images|ps)$|^(node|npm|pnpm|yarn|bun|tsc) -v$`)
	// doesMore is such a command with an option by which it starts programs, edits files or can fail.
	doesMore = regexp.MustCompile(`^find .*-(exec|ok)(dir)? |^sed( .*)? (-[a-zA-Z]*i|--in-place)|^awk .*(-f |exit)|^sort( .*)? -[a-z]*[cCo]|` + failsOnChange)
	// checker reads the source or the tests' output, and neither runs tests nor leaves anything for them.
	checker = regexp.MustCompile(`^([\w-]*(lint|hint)(-cli2?|-staged)?|prettier|biome|rome|dprint|oxfmt|xo|gts|(semi|ts-|neo)?standard|jscs|` +
		`(tsc|tsgo) .*--noEmit|vue-tsc|svelte-check|flow|attw|type-coverage|knip|depcheck|dependency-check|installed-check|madge|` +
		`syncpack|manypkg|sherif|cspell|remark|aud|size-limit|bundlesize|bundlewatch|license-checker|licensee|editorconfig-checker|` +
		`(astro|deno) (check|lint|fmt)|(next|ng|vue-cli-service) lint|shellcheck|pre-commit|codespell|addlicense|` +
		`go (vet|fmt)|gofmt|staticcheck|revive|errcheck|ineffassign|misspell|gocyclo|gosec|govulncheck|bandit|safety|sonar-scanner|(\./)?cc-test-reporter|pip-audit|trivy|zizmor|goreleaser check|goimports|gofumpt|` +
		`ruff|mypy|flake8|black|isort|pyright|stubtest|pyflakes|pycodestyle|pydocstyle|ty check|copywrite|cog --check|rubocop|` +
		`go tool (cover|covdata|test2json)|goveralls|gocov\w*|go-junit-report|diff-cover|tparse|coverage (erase|combine|report|html|xml|json|lcov)|` +
		`(c8|nyc|istanbul) (report|check-coverage)|codecov|coveralls|tap-(spec|dot|min|nyan|diff|arc|summary|difflet|xunit|junit)|faucet|snazzy)( |$)`)
	// runsNoTest compiles and leaves no program behind, only lists or prepares tests, runs only benchmarks, or makes or checks a Python package.
	runsNoTest = regexp.MustCompile(`^go build( -(v|race))* \./\.\.\.$|^go test( .*)? -(test\.)?run[= ](\^?\$|\^Bench\w*|(?i:none|xxx)|Dont\w+)( |$)|` +
		`^go test( .*)? -list[= ]|^tox .*--notest|^pytest .*--(codspeed|benchmark-only)|^(build( --?[sw]\w*)*$|twine check|python[\d.]* setup\.py check)`)
	// outsideTool is run by CI for its own ends, such as a check of licence headers in a container.
	outsideTool  = regexp.MustCompile(`^(docker(-compose)?|podman|(ba)?sh -s|gh|git|aws|gcloud|az|kubectl|helm|circleci|curl|ssh|scp|rsync|lsmod|dmesg|diskutil|ifconfig|systemctl|service|mount|losetup|mysql|psql|uses|job|diff|cmp|(python[\d.]* -c|node -e) (?s:.*(print|console\.log|webbrowser).*)|node -p)( |$)`)
	hintsAtTests = regexp.MustCompile(`\b((py|unit|vi)?tests?|testsuite|jest|tox|nox|rspec|behave|cypress|playwright|e2e|integration|make check|exit-code-from|abort-on-container-exit|assert)\b| [^ :]*\.sh\b|compose( .*)? (run|exec) `)
	// comparesText checks more than a guard does. Text that a command yields is left to that command's own step.
	comparesText = regexp.MustCompile(`^(e?grep|diff|cmp) [^` + tasks.Unknown + `]*$`)
	// buildsDocs is Sphinx, which tests only if runsDoctests.
	buildsDocs   = regexp.MustCompile(`^sphinx-build `)
	runsDoctests = regexp.MustCompile(`doctest|-[bM] ` + tasks.Unknown)
	// compares is a test of its own where the script fails with it.
	compares = regexp.MustCompile(`^(test|\[\[?|e?grep|jq|false|exit|return)( |$)|` + failsOnChange)

	installs      = regexp.MustCompile(`^(yarn|(npm|pnpm|yarn|bun) (i|install|ci))( --\S+)*$`)
	installsTools = regexp.MustCompile(`^(go (get|mod)|go install( -\S+)* \S+\.\S+/\S+|(uv )?pip[3x]? (install|uninstall|list|freeze|check)|venv|virtualenv|` +
		`uv (sync|venv|lock|(python|tool) install)|corepack|(poetry|pipenv|pdm) (install|sync|check|config|env)|(npm|pnpm|yarn|bun) (i|install|ci))( |$)`)

	// startsCompiler may also be a check of types, which only --noEmit gives away.
	startsCompiler = regexp.MustCompile(`^tsc( |$)`)
	// makesFiles is a bundler or a copier. Tests that lacked its output would fail at both commits.
	makesFiles = regexp.MustCompile(`^(tsup|tsdown|tshy|tsgo|rollup|webpack|esbuild|unbuild|babel|swc|node-gyp|sed -i\S*|` +
		`(shx )?(cp|mv|ln|touch|chmod)|shx mkdir|mkdirp|cpy|cpx|ncp|copyfiles)( |$)`)
	writesText = regexp.MustCompile(`^(echo|printf|cat|head|tail|sed|awk|jq|tr|cut|paste|sort|uniq|find|ls|date|git \S+) .*> ?[^\s/]`)
	// fetchesOrBuilds does so in a way that detection does not repeat.
	fetchesOrBuilds = regexp.MustCompile(`^(apt(-get)?|apk|brew|dnf|yum|sysctl|git (config|clone|fetch|checkout)|wget|curl( \S+)* https://\w[\w-]*\.[a-z]\S+|g?tar|unzip|upx|buildah|/kaniko/executor|ko build|hugo|go (build|install|generate)|npm run (build|compile|generate|codegen|prepare)\S*|(pnpm|yarn|poetry) add|(npm|pnpm|yarn) pack)( |$)`)
)

func isChoreLine(line string) bool {
	return shellChore.MatchString(line) && !doesMore.MatchString(line) || checker.MatchString(line) || runsNoTest.MatchString(line)
}

// prepares tells a command that tests nothing, but that tests may need.
func prepares(line string) bool {
	return fetchesOrBuilds.MatchString(line) || makesFiles.MatchString(line) || startsCompiler.MatchString(line)
}

func isTaskChore(step tasks.Step) bool {
	line := strings.Join(step.Words, " ")
	return isChoreLine(line) || installs.MatchString(line) || installsTools.MatchString(line) || compares.MatchString(line) && !step.Decides ||
		buildsDocs.MatchString(line) && !runsDoctests.MatchString(line)
}

// isUpkeep tells a step that, unless a name around it says so, is taken for no test.
func isUpkeep(step tasks.Step) bool {
	line := strings.Join(step.Words, " ")
	return step.Script == nil && (!step.Decides || !comparesText.MatchString(line)) && (compares.MatchString(line) || outsideTool.MatchString(line) && !hintsAtTests.MatchString(line))
}
