# shellcheck shell=bash
# shellcheck source=js.sh source-path=SCRIPTDIR
. "$SHARDGATE_ASSETS/js.sh" "$1"

# Bun writes its report only at the end, so after a crash the log must show each test, in plain form.
export AGENT=0
options=("--preload=$SHARDGATE_ASSETS/bun-preload.cjs" --bail=1000000000)
[[ $SHARDGATE_COMMAND != *--parallel* ]] || options+=(--parallel=1)

# No option overrides these settings, so Bun gets a copy of its config in which they are misspelt.
hiding='coverageThreshold|onlyFailures|(junit|dots)[[:space:]]*='
if ! [[ $SHARDGATE_COMMAND =~ \ (-c|--config) ]] && grep -Eqs "$hiding" "$js_entered/bunfig.toml"; then
	mkdir "$SHARDGATE_OUT/scratch" && sed -E "s/$hiding/ignored_&/g" "$js_entered/bunfig.toml" >"$SHARDGATE_OUT/scratch/bunfig.toml" || return
	options+=("--config=$SHARDGATE_OUT/scratch/bunfig.toml")
fi

if [[ $1 == run ]]; then
	printf '%s\n' "$SHARDGATE_ROOT" >"$SHARDGATE_OUT/cwd"
	options+=(--reporter=junit "--reporter-outfile=$SHARDGATE_OUT/bun.xml")
	while IFS= read -r file; do options+=("$SHARDGATE_ROOT/$file"); done <"$SHARDGATE_FILES"
else
	options+=(--pass-with-no-tests)
fi
js_start "${options[@]}"
