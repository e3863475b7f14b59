# shellcheck shell=bash
# shellcheck source=js.sh source-path=SCRIPTDIR
. "$SHARDGATE_ASSETS/js.sh" "$1"

# Vite may refuse a file outside the project, but leaves one under node_modules to Node.
packages=$SHARDGATE_OUT/scratch/node_modules
mkdir -p "$packages" && cp "$SHARDGATE_ASSETS/vitest-reporter.mjs" "$packages" || return

# Its own choice is in node_modules. It may empty this cache at its start, so each copy has its own.
[[ -z ${SHARDGATE_CACHE-} ]] || export VITEST_FS_MODULE_CACHE_PATH=$SHARDGATE_CACHE/vitest$SHARDGATE_ROOT

# The reporter picks the files and overrides the config: Vitest's own filters match substrings, and
# it refuses an option that the project's command has given already.
js_start --reporter=default "--reporter=$packages/vitest-reporter.mjs"
