# shellcheck shell=bash
# Runs many scripts over one stream of lines. $1 starts each script, whose text is the first line
# of its input.
#
#   down: open ID | data ID LENGTH, then ESCAPED | end ID | drop ID | ping
#   up:   ID line TEXT | ID part TEXT | ID err TEXT | ID took | ID exit STATUS | 0 ready FOLDER
#
# The loop at the end never writes to a script itself, so one that is stuck holds up no other.
boot=$1
folder=$(mktemp -d "${TMPDIR:-/tmp}/shardgate.XXXXXX") || exit
holders=() scripts=() writers=()

# Every job is a process group. One that is still in the job table cannot have lost its number.
# Holders and writers get KILL, because a shell that has only just forked can swallow any other signal.
end_jobs() {
  local signal=$1 job
  shift
  # The signal that ends the relay would also end a command substitution.
  jobs -pr >"$folder/jobs"
  while read -r job; do
    case " $* " in *" $job "* | " all ") kill "-$signal" -- "-$job" 2>/dev/null ;; esac
  done <"$folder/jobs"
}

# The end of input and a signal often come together, so each does all of this, even in the midst of the other.
finish() {
  # Nobody is listening, and each failed write would be another signal.
  exec >/dev/null 2>&1
  end_jobs KILL "${holders[@]}"
  end_jobs TERM all
  rm -rf "$folder"
  exit
}
trap finish TERM HUP
trap : PIPE

# Pieces stay under 512 bytes, which a pipe never mixes with another writer's.
pump() {
  local LC_ALL=C text
  while IFS= read -r -n 440 text; do
    if ((${#text} < 440)); then printf '%s %s %s\n' "$1" "$2" "$text"; else printf '%s %s %s\n' "$1" "$3" "$text"; fi
  done
  [[ -z $text ]] || printf '%s %s %s\n' "$1" "$3" "$text"
}

run() {
  set +m -o pipefail
  { { bash -c "$boot" 2>&1 >&3 3>&- 4>&- | pump "$1" err err >&4; } 3>&1 | pump "$1" line part; } 4>&1
  echo "$1 exit $?"
}

# Only -N reads more than a byte at a time, and bash 3.2 lacks it.
counted=-N
((BASH_VERSINFO[0] > 3)) || counted=-n

set -m
echo "0 ready $folder"
# The time limit ends a relay whose link has frozen.
while IFS=' ' read -r -t 600 verb id length; do
  case $verb in
    open)
      mkfifo "$folder/$id" || break
      # The holder keeps the input open between writes.
      # shellcheck disable=SC2094
      {
        while kill -0 $$; do sleep 30; done </dev/null >/dev/null 2>&1 6<&- &
        holders[id]=$!
        run "$id" <&6 5>&- 6<&- &
        scripts[id]=$!
      } 5<>"$folder/$id" 6<"$folder/$id"
      ;;
    data)
      # shellcheck disable=SC2229 # Those are an option and its value.
      IFS= read -r "$counted" "$length" text || break
      {
        { printf %b "$text" >&5 && echo "$id took"; } </dev/null &
        writers[id]=$!
      } 5<>"$folder/$id"
      ;;
    end) end_jobs KILL "${holders[id]}" ;;
    drop)
      end_jobs KILL "${holders[id]}" "${writers[id]}"
      end_jobs TERM "${scripts[id]}"
      unset 'holders[id]' 'scripts[id]' 'writers[id]'
      rm -f "$folder/$id"
      ;;
  esac
done 2>/dev/null # Bash would report each job that was killed.
finish
