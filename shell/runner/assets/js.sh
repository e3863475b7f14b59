# shellcheck shell=bash
# What the JavaScript runners' scripts share. They source it with the mode as $1.

SHARDGATE_ROOT=$(pwd -P)
export SHARDGATE_ROOT SHARDGATE_MODE=$1
export SHARDGATE_ASSETS SHARDGATE_FILES SHARDGATE_OUT SHARDGATE_PROGRESS SHARDGATE_YIELD
# Without CI, missing snapshots are written and Bun honours .only. In CI, npx downloads unasked.
export CI=true npm_config_yes=false npm_config_update_notifier=false
# Node's runner does nothing at all if it takes itself for a test's child.
unset NODE_TEST_CONTEXT
# A script that started the gate is not the one that starts the runner.
unset npm_lifecycle_script npm_package_name npm_package_version

# Every process loads the same modules. Node 22 and later check each entry against its source.
[[ -z ${SHARDGATE_STORE-} ]] || export NODE_COMPILE_CACHE=${NODE_COMPILE_CACHE-$SHARDGATE_STORE/node}

# js_entered is the folder that the command enters first.
js_entered=$SHARDGATE_ROOT js_enters="^(cd ('[^']*'|\"[^\"]*\"|[^ ]+)) && "
[[ ! $SHARDGATE_COMMAND =~ $js_enters ]] || js_entered=$(eval "${BASH_REMATCH[1]}" >/dev/null 2>&1 && pwd -P)

# What npm tells a script of its package. Without it, a test that reads it fails at both commits.
if [[ -f $js_entered/package.json ]]; then
	export npm_package_json=$js_entered/package.json INIT_CWD=$SHARDGATE_ROOT npm_lifecycle_event=test
	# Every other part is a string. Without -r, an escaped quote does not end one.
	# shellcheck disable=SC2162
	IFS='"' read -d '' -a js_parts <"$js_entered/package.json"
	js_depth=0
	for ((js_at = 0; js_at + 3 < ${#js_parts[@]}; js_at += 2)); do
		js_opened=${js_parts[js_at]//[!\{]/} js_closed=${js_parts[js_at]//[!\}]/}
		js_depth=$((js_depth + ${#js_opened} - ${#js_closed}))
		((js_depth == 1)) || continue
		case ${js_parts[js_at + 1]}${js_parts[js_at + 2]//[[:space:]]/} in
		name: | version:) export "npm_package_${js_parts[js_at + 1]}=${js_parts[js_at + 3]}" ;;
		esac
		[[ -z ${npm_package_name-} || -z ${npm_package_version-} ]] || break
	done
fi

# The PATH that a package.json script would have there.
js_bins='' js_folder=$js_entered
while [[ -n $js_folder ]]; do
	[[ ! -d $js_folder/node_modules/.bin ]] || js_bins+=$js_folder/node_modules/.bin:
	js_folder=${js_folder%/*}
done
export PATH=$js_bins$PATH

[[ $1 != related ]] || : >"$SHARDGATE_OUT/related"

js_start() {
	# As with a suite's own folder, a commit from before a member was added has none of its tests.
	if [[ -z $js_entered && $SHARDGATE_MODE != run ]]; then
		: >"$SHARDGATE_OUT/list"
	else
		eval "$SHARDGATE_COMMAND" '"$@"'
	fi
}
