# shellcheck shell=bash
# shellcheck source=js.sh source-path=SCRIPTDIR
. "$SHARDGATE_ASSETS/js.sh" "$1"

# No paths are given: the sequencer picks the files, however many and however named.
options=(--ci --watch=false --watchAll=false --all --onlyFailures=false
	--coverage=false --collectCoverage=false "--testSequencer=$SHARDGATE_ASSETS/jest-sequencer.cjs")
# Its own choice is in TMPDIR, which is new for every attempt.
[[ -z ${SHARDGATE_CACHE-} ]] || options+=("--cacheDirectory=$SHARDGATE_CACHE/jest")
if [[ $1 == run ]]; then
	js_start "${options[@]}" --bail=0 --testFailureExitCode=1 --updateSnapshot=false \
		--reporters=default "--reporters=$SHARDGATE_ASSETS/jest-reporter.cjs" \
		"--testResultsProcessor=$SHARDGATE_ASSETS/jest-finish.cjs"
else
	js_start "${options[@]}" --listTests
fi
