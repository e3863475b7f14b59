# shellcheck shell=bash disable=SC2154,SC2034
# Runs one command of a job under a deadline. The caller has set `job` and `id`, and has called open_job.

open_job() {
  birth $$
  self="$$ $REPLY"
  echo "$$_${REPLY//[!0-9]/}_$RANDOM$RANDOM" >"$job/tag" && : >"$job/log" && : >"$job/progress" &&
    mkfifo "$job/wake" && exec 8<>"$job/wake" 7<"$job/progress"
}

# nap: waits a tick, or until the agent pokes us.
nap() { read -r -t "$tick" -u 8 _; }

# guard FIRST_LIMIT LIMIT COMMAND...: the limits are the seconds allowed before the first line of
# progress, and between lines. Sets `status`, `ending` and `group`; the caller then reaps.
guard() {
  local limit=$1 later_limit=$2 idle=0 age=0 word token
  shift 2
  job_tag "$job"
  set -m
  (
    set +m
    export "$REPLY=1"
    # If memory runs out, the kernel is to kill a test before anything else on the machine.
    [[ ! -w /proc/self/oom_score_adj ]] || { first_line /proc/self/oom_score_adj && ((REPLY >= 500)); } || echo 500 >/proc/self/oom_score_adj
    ("$@") 7<&- 8<&-
    status=$?
    echo exited >&8
    exit $status
  ) </dev/null >>"$job/log" 2>&1 5<"$job/tag" &
  group=$!
  set +m
  # From the locks, every controller learns which load is ours.
  for token in ${tokens[@]+"${tokens[@]}"}; do echo "$self $group" 1<>"$token"; done

  ending=exited status=0
  while :; do
    word=
    # Ticks are counted, not the clock, so that a laptop's sleep is no timeout.
    read -r -t "$tick" -u 8 word || idle=$((idle + 1)) age=$((age + 1))
    if [[ $word == exited ]] || ! kill -0 "$group" 2>/dev/null; then
      wait "$group"
      status=$?
      return
    fi
    relay_progress "$word"
    if [[ -e $job/stop ]]; then
      ending=stopped status=143
      return
    elif ((idle > limit * ticks_per_second)); then
      ending=timed-out status=143
      return
    fi
    ((age % (2 * ticks_per_second))) || bound_log $((64 << 20))
  done
}

started=0 current='' yielding=''

relay_progress() {
  local verb rest news=$1
  # The yield is seen before the progress is read, so that the count is final.
  [[ -n $yielding || ! -e $job/yield ]] || yielding=yielding news=1
  while IFS=' ' read -r -u 7 verb rest; do
    case $verb in
      start) started=$((started + 1)) current=$rest news=1 idle=0 limit=$later_limit ;;
      load) idle=0 limit=$later_limit ;;
      version | fail) say "$verb $id ${rest:0:400}" ;;
    esac
  done
  [[ -z $news ]] || say "${yielding:-at} $id $started ${current:0:400}"
}

# bound_log BYTES: once the log is longer than that, keeps only its start and its end.
bound_log() {
  local size
  size=$(wc -c <"$job/log")
  ((size > $1)) || return 0
  { head -c "$SG_LOG_END" "$job/log" && printf '\n[…]\n' && tail -c "$SG_LOG_END" "$job/log"; } >"$job/log.ends"
  # Writers hold the log open for appending, so it is refilled and not replaced.
  cat "$job/log.ends" >"$job/log"
}

# in_suite TREE COMMAND...: the suite's folder and environment. Call it in a subshell.
in_suite() {
  cd "$1/$SG_DIR" || exit
  export SHARDGATE_TREE=$1 SHARDGATE_SLOT=${seat:-0} TMPDIR=$scratch LANG=$SG_LANG
  [[ -z ${slot_dir-} ]] || export SHARDGATE_SLOT_DIR=$slot_dir
  eval "$SG_ENV"
  unset "${!SG_@}"
  "${@:2}"
}

# suite_step TREE NAME SCRIPT: runs one of the config's commands, and fails with the ending `setup`.
suite_step() {
  guard "$SG_SETUP_TIMEOUT" "$SG_SETUP_TIMEOUT" in_suite "$1" exec bash -ec "$3"
  case $ending:$status in
    exited:0) return 0 ;;
    stopped:*) return 1 ;;
    timed-out:*) echo "$2 ran past its setup_timeout of $SG_SETUP_TIMEOUT s" ;;
    exited:127) echo "$2 ended with status 127"$'\n'"hint: install what is missing on this host, or add its folder to the host's \`path\`" ;;
    *) echo "$2 ended with status $status" ;;
  esac >>"$job/log"
  ending=setup
  return 1
}
