# shellcheck shell=bash disable=SC2317
# The host's end of the conversation with one controller. Each line that comes in calls a function
# below; each line that goes out is an event. It holds no state that a reconnect would lose.
# Arguments: RUN PROJECT LEASE_SECONDS PATH_MODE PATH_PREFIX

export SG_RUN=$SG_ROOT/runs/$1
# shellcheck source-path=SCRIPTDIR
. "${0%/*}/common.sh"
. "$bin/processes.sh"
. "$bin/environment.sh"
. "$bin/vitals.sh"
. "$bin/collect.sh"

project=$root/projects/$2 lease_seconds=$3 beats=0 watched=''

# launch ID KIND SETTINGS... -- FILES...: starts a job. A setup that has been started before is joined.
launch() {
  local id=$1 kind=$2 job=$run/jobs/$1 settings=()
  if [[ -e $job ]]; then
    # A controller whose journal lost its end names attempts anew, and these results are not theirs.
    if [[ $kind == prepare ]]; then attach "$id"; else stop "$id"; say "done $id busy 0 0 0"; fi
    return
  fi
  shift 2
  while [[ $1 != -- ]]; do settings+=("$1") && shift; done
  shift
  if mkdir "$job" "$job/out" "$SG_TMP/$id" && printf '%s\n' "$@" >"$job/files"; then
    export "${settings[@]}"
    detach "$job/pid" job.sh "$id" "$kind"
    unset "${settings[@]%%=*}"
    watched="$watched $id"
  elif disk_full "$full_below" "$root" "$SG_TMP"; then
    say "done $id disk-full 0 0 0"
  else
    say "done $id broken 0 0 0"
  fi
}

# attach ID: repeats what a job has to say.
attach() {
  watched="$watched $1"
  settled "$1" || poke "$1"
  return 0
}

# settled ID: if the job is over, says how it ended.
settled() {
  local job=$run/jobs/$1
  held "$job/pid" && [[ ! -s $job/done ]] && return 1
  if first_line "$job/done"; then
    say "$REPLY"
  else
    # The folder turns away a launch that is still on its way.
    mkdir -p "$job"
    reap "$job"
    say "done $1 lost 0 0 0"
  fi
}

poke() { [[ ! -p $run/jobs/$1/wake ]] || echo poke 1<>"$run/jobs/$1/wake"; }
stop() { { : >"$run/jobs/$1/stop"; } 2>/dev/null && poke "$1"; }
yield() { { : >"$run/jobs/$1/yield"; } 2>/dev/null && poke "$1"; }

# collected ID: the controller has its outbox.
collected() { drop_secret "$run/jobs/$1"; }

# release KEY: lets another commit have a tree.
release() {
  first_line "$run/live/$1" && rm -f "${REPLY%.tree}" "$run/live/$1" "$run/live/$1".*
}

renew() { echo "$$.$((++beats))" 1<>"$run/lease"; }

# beat WITH_LOAD: renews the lease, notices killed supervisors, and reports the host's vitals.
beat() {
  local id still='' jobs=()
  renew
  held "$run/keeper" || exit 0
  for id in $watched; do
    [[ -s $run/jobs/$id/done ]] || settled "$id" || { still="$still $id" && jobs+=("$id"); }
  done
  watched=$still
  say alive
  report_vitals "$1" ${jobs[@]+"${jobs[@]}"}
}

# close FINISHED: ends the run here. A finished run's outboxes are no longer needed.
close() {
  : >"$run/live/close"
  echo poke 1<>"$run/live/wake"
  while held "$run/keeper"; do sleep 0.02; done
  # What is left to do needs no controller, and must not die of its leaving.
  trap '' HUP PIPE TERM
  [[ $1 != true ]] || discard "$run"
  collect_now_and_then >/dev/null 2>&1
  echo closed
  exit 0
}

start_keeper() {
  renew
  while [[ -e $run/live/closing ]] && held "$run/keeper"; do sleep 0.1; done
  if held "$run/keeper"; then
    first_line "$run/live/tmp" && SG_TMP=$REPLY
    return
  fi
  if [[ -d $run/live ]]; then
    first_line "$run/live/tmp" && discard "$REPLY"
    discard "$run/live"
  fi
  # It is short, and not under our folder, because the path of a socket has room for little.
  SG_TMP=$(mktemp -d "${TMPDIR:-/tmp}/sg.XXXXXX") && mkdir "$run/live" && mkfifo "$run/live/wake" &&
    echo "$SG_TMP" >"$run/live/tmp" && detach "$run/keeper" keeper.sh "$lease_seconds"
}

hello() {
  local tool path
  for tool in git tar; do
    type -P "$tool" >/dev/null || { echo "lacks-tool $tool" && exit 0; }
  done
  # The pipe is replaced, so that an agent on a frozen link hears no more.
  mkdir -p "$run/jobs" "$root"/{slots,seats,installs} && mkfifo "$run/events.$$" && mv -f "$run/events.$$" "$run/events" &&
    start_keeper || exit 1
  export SG_TMP
  exec 6<>"$run/events"
  # The relay ends when the last writer goes, so it cannot outlive us, and loses nothing that was said.
  cat <"$run/events" 6>&- &
  report_facts
  for path in "$project"/manifests/*/modules; do
    [[ ! -s $path ]] || { path=${path%/modules} && say "has ${path##*/}"; }
  done
  # A PATH can be too long for a line, so those who need it read it here.
  echo "$PATH" >"$run/path"
  first_line "$run/keeper"
  say "hello ${REPLY// /-} $root"
}

fix_environment "$4" "$5"
hello
while IFS= read -r -t 60 line; do
  eval "$line" </dev/null
done
