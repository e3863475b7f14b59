# shellcheck shell=bash
# Runs the suite's own command, once for each file or once for all. command.go describes the reports.

[[ $1 == run ]] || exit 0
cd -P . || exit
echo "$PWD" >"$SHARDGATE_OUT/cwd"
echo "version command" >>"$SHARDGATE_PROGRESS"
journal=$SHARDGATE_OUT/journal command=$SHARDGATE_COMMAND

# Puts the expansion $2 in the place of {$1}, bare or in quotes of its own. ${$1} is the shell's.
substitute() {
	local placeholder="{$1}" variable="\${$1}" single="'{$1}'"
	command=${command//"$variable"/$'\1'}
	command=${command//"$single"/$placeholder}
	command=${command//"$placeholder"/$2}
	command=${command//$'\1'/$variable}
}

# These expansions are one word for each path, inside double quotes or out.
# shellcheck disable=SC2016
{
	substitute files '${shardgate_batch[@]+"${shardgate_batch[@]}"}'
	substitute file '${SHARDGATE_TEST+"$SHARDGATE_TEST"}'
	substitute report '${SHARDGATE_REPORT+"$SHARDGATE_REPORT"}'
}

# Whether the command's first word is a program that this host lacks.
lacks_program() {
	local pattern='^([A-Za-z_][A-Za-z_0-9]*=[^[:space:]]*[[:space:]]+)*([A-Za-z0-9_./+-]+)[[:space:]]'
	[[ $SHARDGATE_COMMAND =~ $pattern && ${BASH_REMATCH[0]} != *PATH=* ]] && ! type "${BASH_REMATCH[2]}" >/dev/null 2>&1
}

# Only the regular files of SHARDGATE_OUT come back.
flatten_reports() {
	local report number=10000
	while IFS= read -r report; do
		mv "$report" "$SHARDGATE_REPORT.$((number++))" || return
	done < <(find "$SHARDGATE_REPORT" -type f -iname '*.xml' | LC_ALL=C sort)
}

turn=0
run_turn() {
	local status
	turn=$((turn + 1))
	export SHARDGATE_TEST=${shardgate_batch[0]} SHARDGATE_REPORT=$SHARDGATE_OUT/$turn.xml
	[[ $SHARDGATE_COMMAND == *'{report}/'* ]] && mkdir "$SHARDGATE_REPORT"
	{ printf start && printf '\0%s' "$@" && printf '\nend\0'; } >>"$journal"
	echo "==> $turn: $1"
	TIMEFORMAT=%R
	{ time { (eval "$command") 2>&9 9>&-; }; } 9>&2 2>"$SHARDGATE_OUT.time"
	status=$?
	if ((status == 127)) && lacks_program; then
		: >"$journal"
		exit 127
	fi
	[[ ! -d $SHARDGATE_REPORT ]] || flatten_reports || exit
	local line seconds
	while read -r line; do seconds=$line; done <"$SHARDGATE_OUT.time"
	printf '%s\0%s\n' "$seconds" "$status" >>"$journal"
	((status != 0)) || return 0
	if (($# > 1)); then echo failed; else echo "fail $1"; fi >>"$SHARDGATE_PROGRESS"
}

names=() paths=()
while IFS= read -r name; do
	[[ -e $name ]] || continue
	names+=("$name")
	[[ $name == -* || $SHARDGATE_COMMAND == '{file}'* ]] && name=./$name
	paths+=("$name")
done <"$SHARDGATE_FILES"

# shellcheck disable=SC2016
if [[ $command == *'${shardgate_batch'* ]] && ((${#names[@]} > 1)); then
	shardgate_batch=("${paths[@]}")
	echo "load ${names[0]}" >>"$SHARDGATE_PROGRESS"
	run_turn "${names[@]}"
else
	for index in "${!names[@]}"; do
		[[ -e $SHARDGATE_YIELD ]] && echo yield >>"$journal" && exit 0
		shardgate_batch=("${paths[index]}")
		echo "start ${names[index]}" >>"$SHARDGATE_PROGRESS"
		run_turn "${names[index]}"
	done
fi
echo "done" >>"$journal"
