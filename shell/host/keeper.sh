# shellcheck shell=bash
# Holds a run's lease on this host. The run's trees and slot numbers are locked in its name. When the
# controller says so, or has been silent for the lease's length and no job runs, it ends the run's
# services and itself. Outboxes without secrets stay. Arguments: LEASE_SECONDS

# shellcheck source-path=SCRIPTDIR
. "${0%/*}/common.sh"
. "$bin/processes.sh"

exec 8<>"$run/live/wake"

# any_held FILES
any_held() {
  local file
  for file; do held "$file" && return; done
  return 1
}

last='' silent=0
until [[ -e $run/live/close || ! -d $run/live ]]; do
  read -r -t 1 -u 8 _
  first_line "$run/lease"
  [[ $REPLY == "$last" ]] || last=$REPLY silent=0
  if ((++silent > $1)) && ! any_held "$run"/jobs/*/pid; then
    # An agent renews the lease and then looks for the mark, so one of us sees the other.
    : >"$run/live/closing"
    first_line "$run/lease"
    [[ $REPLY != "$last" ]] || break
    rm -f "$run/live/closing"
  fi
done
: >"$run/live/closing"

# stop_all FOLDERS: each holds a supervisor, which cleans up after itself unless it was killed.
stop_all() {
  local dir waited=0 pids=()
  for dir; do
    [[ -d $dir && ! -e $dir/done ]] || continue
    : >"$dir/stop"
    [[ ! -p $dir/wake ]] || echo poke 1<>"$dir/wake"
    pids+=("$dir/pid")
  done
  ((${#pids[@]})) || return 0
  while any_held "${pids[@]}" && ((++waited < 1800)); do sleep 0.05; done
  for dir in "${pids[@]}"; do reap "${dir%/pid}"; done
}
stop_all "$run"/jobs/*
drop_secrets "$run"
stop_all "$run"/live/service*

first_line "$run/live/tmp" && discard "$REPLY"
discard "$run/live"
