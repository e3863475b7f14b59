# shellcheck shell=bash
# shellcheck source=js.sh source-path=SCRIPTDIR
. "$SHARDGATE_ASSETS/js.sh" "$1"

# The driver is named twice because a project's command can defeat either way: by setting
# NODE_OPTIONS, or by ending in paths, after which Node takes no more options.
export SHARDGATE_NODE_OPTIONS=${NODE_OPTIONS-}
export NODE_OPTIONS="--require \"$SHARDGATE_ASSETS/node-driver.cjs\" $SHARDGATE_NODE_OPTIONS"
js_start "--require=$SHARDGATE_ASSETS/node-driver.cjs"
