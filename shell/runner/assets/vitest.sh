# shellcheck shell=bash
# shellcheck source=js.sh source-path=SCRIPTDIR
. "$SHARDGATE_ASSETS/js.sh" "$1"

# The reporter picks the files and overrides the config: Vitest's own filters match substrings, and
# it refuses an option that the project's command has given already.
js_start --run --reporter=default "--reporter=$SHARDGATE_ASSETS/vitest-reporter.mjs"
