# shellcheck shell=bash
# shellcheck source=js.sh source-path=SCRIPTDIR
. "$SHARDGATE_ASSETS/js.sh" "$1"

# The driver is named twice because a project's command can defeat either way: by setting
# NODE_OPTIONS, or by ending in paths, after which Node takes no more options.
export NODE_OPTIONS="--require \"$SHARDGATE_ASSETS/node-driver.cjs\" ${NODE_OPTIONS-}"
js_start "--require=$SHARDGATE_ASSETS/node-driver.cjs"
