# shellcheck shell=bash
# Usage: go-test.sh GO [ARGUMENTS OF go test]
# Lists packages, or runs them with one `go test` for each stretch that lies in one module.
# gojournal.go describes the report.

go=$1
shift
cd "$SHARDGATE_GO_ROOT" || exit
journal=$SHARDGATE_OUT/go
patterns=() flags=() list_flags=() binary_arguments=()
export SHARDGATE_GO_EXEC=

read_arguments() {
	local name
	while (($#)); do
		name=${1#-} && name=${name#-}
		case $1:$name in
		[!-]*) patterns+=("$1") ;;
		*:args) binary_arguments=("$@") && break ;;
		*:race | *:msan | *:asan) read_flag "$1" ;;
		*:*=* | *:a | *:n | *:v | *:x | *:artifacts | *:benchmem | *:buildvcs | *:cover | *:failfast | *:fullpath | *:json | \
			*:linkshared | *:modcacherw | *:short | *:trimpath | *:work) read_flag "$1" ;;
		*) if (($# > 1)) && [[ $2 != -* || $name == *flags ]]; then
			read_flag "$1=$2"
			shift
		else
			read_flag "$1"
		fi ;;
		esac
		shift
	done
}

read_flag() {
	local name=${1#-}
	name=${name#-}
	case ${name%%=*} in
	exec) SHARDGATE_GO_EXEC=${1#*=} && return ;;
	tags | race | msan | asan | mod | modfile | overlay) list_flags+=("$1") ;;
	esac
	flags+=("$1")
}

# Sets $found to the nearest folder, from $1 upwards, that holds the file $2.
find_upwards() {
	found=$1
	until [[ -f $found/$2 ]]; do
		[[ $found == */* ]] || return 1
		found=${found%/*}
	done
}

# Go refuses to work in a module that the workspace around it leaves out.
enter_module() {
	cd "$1" || return
	if [[ -z ${GOWORK-} ]] && find_upwards "$PWD" go.work; then
		local members
		members=$("$go" list -m -f '{{.Dir}}') || return
		find_upwards "$PWD" go.mod || return 0
		[[ $'\n'$members$'\n' == *$'\n'$found$'\n'* ]] || export GOWORK=off
	fi
}

list_packages() (
	enter_module "$1" || exit
	shift
	"$go" list -e -find "${list_flags[@]}" -f '{{if .Dir}}{{.Dir}}{{else}}!{{.Error}}{{end}}{{"\x00"}}' "$@" >>"$SHARDGATE_OUT/list"
)

list() {
	local manifest members=
	echo "$PWD" >"$SHARDGATE_OUT/cwd"
	if ((${#patterns[@]})) && [[ ${patterns[*]} != ./... ]]; then
		list_packages . "${patterns[@]}"
		return
	fi
	if find_upwards "$PWD" go.mod; then
		list_packages . ./... || return
	fi
	if find_upwards "$PWD" go.work; then
		members=$("$go" list -m -f '{{.Dir}}' 2>/dev/null)
	fi
	git ls-files -z -- '*/go.mod' >"$SHARDGATE_OUT/modules" || return
	while IFS= read -r -d '' -u 8 manifest; do
		case /$manifest in
		*/testdata/* | */vendor/*) continue ;;
		*/[._]*) [[ $'\n'$members$'\n' == *$'\n'$PWD/${manifest%/go.mod}$'\n'* ]] || continue ;;
		esac
		list_packages "./${manifest%/go.mod}" ./... || return
	done 8<"$SHARDGATE_OUT/modules"
	[[ -e $SHARDGATE_OUT/list ]] || { echo "no go.mod in, above or below $PWD" >&2 && return 1; }
}

# Runs the packages after $1, their module's folder. One at a time: a slot is one package's worth of a host.
run_packages() (
	local home=$1 file word module_path arguments=() serial=()
	shift
	while read -r word module_path _; do
		[[ $word == module ]] && break
	done <"$home/go.mod"
	echo "module ${module_path//[\"$'\r']/}" >>"$journal"
	for file; do
		locate "$file"
		arguments+=(".${folder#"$home"}")
		printf 'package .%s\t%s\n' "${folder#"$home"}" "$file" >>"$journal"
		SHARDGATE_GO_TURNS+=$folder$'\t'$file$'\n'
	done
	export SHARDGATE_GO_TURNS
	echo "load $1" >>"$SHARDGATE_PROGRESS"
	(($# == 1)) || serial=(-p=1)
	enter_module "$home" || exit
	# go-exec.sh is reporting what a hung package had printed.
	trap 'for _ in {1..20}; do [[ -e $SHARDGATE_OUT.raw ]] && sleep 0.1; done; exit 143' TERM
	TIMEFORMAT='seconds %R'
	{
		time "$go" test "${arguments[@]}" -count=1 -timeout=0 -run= -skip= "${flags[@]}" "${serial[@]}" -failfast=false -json \
			-exec "\"$BASH\" \"$SHARDGATE_ASSETS/go-exec.sh\"" "${binary_arguments[@]}" 2>&9
	} 9>&2 >>"$journal" 2>&1
)

# Sets $folder to a package's absolute path.
locate() {
	cd "$SHARDGATE_GO_ROOT/$1" 2>/dev/null && folder=$PWD
}

run() {
	local version file module stretch=()
	version=$("$go" version) || return
	version=${version#go version }
	echo "version ${version% *}" >>"$SHARDGATE_PROGRESS"
	trap 'exit 143' TERM
	while IFS= read -r -u 8 file; do
		{ locate "$file" && find_upwards "$folder" go.mod; } || continue
		# The length of a stretch is bounded, since all of it goes into one variable of the environment.
		if [[ $found != "$module" ]] || ((${#stretch[@]} == 200)); then
			run_stretch || return
			module=$found stretch=()
		fi
		stretch+=("$file")
	done 8<"$SHARDGATE_FILES"
	run_stretch && echo "done" >>"$journal"
}

run_stretch() {
	((${#stretch[@]})) || return 0
	if [[ -e $SHARDGATE_YIELD ]]; then
		echo yield >>"$journal"
		return
	fi
	echo 0 >"$SHARDGATE_OUT.turns"
	run_packages "$module" "${stretch[@]}" 8<&-
	local status=$? announced
	read -r announced <"$SHARDGATE_OUT.turns"
	if [[ ! -e $SHARDGATE_YIELD ]] && ((announced < ${#stretch[@]})); then
		printf 'start %s\n' "${stretch[@]:announced}" >>"$SHARDGATE_PROGRESS"
	fi
	echo "status $status" >>"$journal"
	((status <= 1)) || return "$status"
}

read_arguments "$@"
if [[ $SHARDGATE_GO_MODE == list ]]; then list; else run; fi
