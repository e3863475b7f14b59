# shellcheck shell=bash
# shellcheck source=js.sh source-path=SCRIPTDIR
. "$SHARDGATE_ASSETS/js.sh" "$1"

# Vite may refuse a file outside the project, but leaves one under node_modules to Node.
packages=$SHARDGATE_OUT/scratch/node_modules
mkdir -p "$packages" && cp "$SHARDGATE_ASSETS/vitest-reporter.mjs" "$packages" || return

# The reporter picks the files and overrides the config: Vitest's own filters match substrings, and
# it refuses an option that the project's command has given already.
js_start --run --reporter=default "--reporter=$packages/vitest-reporter.mjs"
