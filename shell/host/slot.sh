# shellcheck shell=bash disable=SC2154,SC2034
# Decides what an attempt finds in its slot. Shards of a sweep follow each other in one copy of the
# tree and on one start of the services, as files do in one process. What runs again gets both as
# new: what fails in a clean slot may pass on what that failure left behind, and the reverse.

# enter_slot: makes `copy` ready, or chooses the shared one, and sets `seat` and `slot_dir`.
enter_slot() {
  local state=$run/live/$SG_KEY.$SG_SLOT shared=$run/live/$SG_KEY.shared services=$SG_SLOT_SETUP$SG_SLOT_TEARDOWN
  first_line "$tree/deps"
  installed=$REPLY
  first_line "$tree/stamp"
  [[ $REPLY == "$SG_KEY" ]] || { ending=deps-written && return 1; }
  take_seat || return
  if [[ -n $SG_SHARES && -z $SG_RECHECK$SG_PART && -s $shared ]] && ! ran_before "$shared.ran"; then
    copy=$tree/shared ran=$shared.ran
    return
  fi

  ran=$state.ran
  first_line "$copy.stamp"
  if [[ ! -e $ran || $REPLY != "$SG_KEY $installed" ]]; then
    renew_slot fill_copy
  elif [[ -n $services ]]; then
    # A failure may have taken a service down, and slot_setup's files go with its services.
    if [[ -s $state.failed ]] || wants_clean_slot; then renew_slot fill_copy; fi
  elif wants_clean_slot; then
    renew_slot clean_copy || renew_slot fill_copy
  fi || return
  [[ -z $services || ! -d $copy/$SG_DIR ]] || await_services
}

take_seat() {
  if ! first_line "$state"; then
    first_line "$run/keeper" && claim_lowest "$root/seats" 9999 "$REPLY" || return
    # The Pods of a cluster take turns at the numbers.
    REPLY=$(((REPLY - 1) * ${SG_PODS:-1} + ${SG_POD:-1}))
    echo "$REPLY" >"$state" || return
  fi
  seat=$REPLY slot_dir=$SG_TMP/slot$REPLY
}

wants_clean_slot() { [[ -s $ran && -n $SG_RECHECK ]] || ran_before "$ran"; }

# ran_before PROGRESS: whether those lines of progress start any of our files.
ran_before() { [[ -s $1 ]] && sed 's/^/start /' "$job/files" | grep -qaxFf - "$1"; }

# renew_slot COMMAND: the command makes the copy as new.
renew_slot() { stop_services && "$1" && : >"$ran" && : >"$state.failed"; }

# occupy_slot: until it has been left, the copy holds no commit, and may have any change.
occupy_slot() { : >"$copy.stamp" && echo unknown >"$copy.changed"; }

# leave_slot: saves what the attempt changed as its patch, and undoes it.
leave_slot() {
  local progress
  IFS= read -r -d '' progress <"$job/progress"
  # A runner that names no file may have started them all.
  if [[ $'\n'$progress == *$'\nstart '* ]]; then echo "$progress"; else sed 's/^/start /' "$job/files"; fi >>"$ran"
  if [[ $ending:$status != exited:0 || $'\n'$progress == *$'\nfail'* ]]; then echo failed >"$run/live/$SG_KEY.$SG_SLOT.failed"; fi
  if [[ $copy == "$tree/shared" ]]; then
    # Others are at work in it, so it is not restored but given up.
    if ! each_module "$copy" save_changes || [[ -e $job/patch ]]; then : >"$run/live/$SG_KEY.shared"; fi
  else
    each_module "$copy" restore_module && echo "$SG_KEY $installed" >"$copy.stamp"
  fi
  [[ ! -e $job/patch ]] || : >"$tree/littered"
  check_shared_files
}

await_services() {
  local service=$run/live/service$seat
  if [[ ! -d $service ]]; then
    mkdir -p "$service" "$slot_dir" || return
    detach "$service/pid" service.sh "$service" "$copy" "$seat" "$slot_dir" "$job"
  fi
  until [[ -e $service/ready ]]; do
    if [[ -e $job/stop ]]; then
      ending=stopped
      return 1
    elif ! held "$service/pid"; then
      cat "$service/log" >>"$job/log"
      discard "$service" "$slot_dir"
      ending=setup
      return 1
    fi
    nap
  done
  return 0
}

# stop_services: the wait has the limit of slot_teardown, and outlasts a stop, since the keeper's
# own stop would then cut the teardown short.
stop_services() {
  local service=$run/live/service$seat
  [[ -d $service ]] || return 0
  : >"$service/stop"
  [[ ! -p $service/wake ]] || echo poke 1<>"$service/wake"
  while held "$service/pid"; do sleep 0.02; done
  # If its supervisor was killed, nobody has.
  reap "$service"
  [[ ! -s $service/survivors ]] || cat "$service/survivors" >>"$job/survivors"
  discard "$service" "$slot_dir"
}
