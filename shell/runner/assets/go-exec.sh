# shellcheck shell=bash
# Usage: go-exec.sh TEST-BINARY [FLAGS]
# `go test` starts each test binary through this, in the package's folder, with the log on descriptor 9.
# The binary writes to a file and not to go's pipe: go would hold all of it in memory, and would wait
# for any child that keeps the pipe open.

journal=$SHARDGATE_OUT/go raw=$SHARDGATE_OUT.raw
if [[ -e $SHARDGATE_YIELD ]]; then
	echo yield >>"$journal"
	kill -INT "$PPID"
	exit 0
fi

# The host counts turns, so those of the packages that started no binary are announced too.
read -r announced <"$SHARDGATE_OUT.turns"
file='' next='' turns=0
while IFS=$'\t' read -r folder name; do
	[[ $file ]] && next=$name && break
	[[ $name ]] && ((++turns > announced)) && echo "start $name" >>"$SHARDGATE_PROGRESS"
	[[ $folder -ef . ]] && file=$name
done <<<"$SHARDGATE_GO_TURNS"
echo "begin $file" >>"$journal"
echo "$turns" >"$SHARDGATE_OUT.turns"
eval "set -- $SHARDGATE_GO_EXEC \"\$@\""

# Deals the top-level tests out by name, and skips those of the other parts.
if [[ ${SHARDGATE_PART-} ]]; then
	skip='' others='' deck='' dealt=0
	for flag; do
		[[ $flag == -test.skip=?* ]] && skip="${flag#*=}|"
	done
	"$@" -test.list=. >"$raw" 2>/dev/null 9>&-
	while IFS= read -r name; do
		deck+=" $name"
		((dealt++ % ${SHARDGATE_PART#*/} + 1 == ${SHARDGATE_PART%/*})) || others+="|$name"
	done < <(LC_ALL=C grep -aE '^(Test|Example|Fuzz)[^[:space:][:punct:]]*(_[^[:space:][:punct:]]*)*$' "$raw" | LC_ALL=C sort -u)
	echo "deal$deck" >>"$journal"
	[[ $others ]] && set -- "$@" "-test.skip=$skip^(${others#|})\$"
fi

# Errs towards yes: any such name counts, in any test file, whatever its build tags.
may_have_tests() {
	! LC_ALL=C awk '{ sub(/TestMain\([^,()]*testing\.M\)/, "") } /(^|[^A-Za-z0-9_.])(Test|Example|Fuzz)[^ (]* *\(/ { exit 1 }' ./*_test.go 2>/dev/null
}

trap 'ended=1' TERM
# Once go has died, bash's own word on the killed binary meets a closed pipe.
trap : PIPE
"$@" >"$raw" 2>&1 9>&-
status=$?
# A TestMain that never calls Run hides nothing in a package of benchmarks alone. ^V begins a test's own output.
LC_ALL=C IFS= read -r -n 1 first <"$raw"
[[ $status != 0 || $first == $'\026' ]] || may_have_tests || echo "summary PASS" >>"$journal"
{ LC_ALL=C tr -d '\000' <"$raw" | LC_ALL=C fold -b -w 8000 | LC_ALL=C awk -f "$SHARDGATE_ASSETS/go-output.awk"; } >&9 2>&9
filtered="${PIPESTATUS[*]}"
# A child of the tests may still write to it.
rm -f "$raw"
[[ ${ended-} ]] && exit 143
if [[ $filtered != '0 0 0' ]]; then
	echo unread >>"$journal"
	exit 1
fi
echo "exit $status" >>"$journal"
[[ $status == 0 ]] || echo "fail $file" >>"$SHARDGATE_PROGRESS"
[[ $next ]] && echo "load $next" >>"$SHARDGATE_PROGRESS"
exit "$status"
