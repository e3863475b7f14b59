# shellcheck shell=bash disable=SC2154,SC2034
# One runner process, in a slot's private copy of a prepared tree.

run_files() { attempt run; }
list_files() { attempt list; }
related_files() { attempt related; }
# A listing also tells whether a commit can be set up, even where the controller has the list.
set_slot_up() { attempt none; }

attempt() {
  local tree copy seat slot_dir kills
  take_tokens "$root/slots" "$SG_SLOTS" "$SG_TOKENS" 10 || return
  first_line "$run/live/$SG_KEY" || { ending=lost && return; }
  tree=$REPLY copy=$REPLY/slot$SG_SLOT
  [[ -d $scratch && -d $copy.lock ]] || mkdir -p "$scratch" "$copy.lock" || return
  # An attempt that was given up while the host was out of reach may still be in this copy.
  take_tokens "$copy.lock" 1 $((SG_TOKENS + 1)) 10 || return
  enter_slot || return
  if [[ ! -d $copy/$SG_DIR ]]; then
    ending=no-folder
    return
  elif [[ $1 == none ]]; then
    ending=exited
    return
  fi

  memory_kills && kills=$REPLY
  # Until the copy has been restored, it holds no commit.
  : >"$copy.stamp"
  guard $((SG_TIMEOUT > 30 ? SG_TIMEOUT : 30)) "$SG_TIMEOUT" start_runner "$1"
  reap "$job" "$group"
  memory_kills && killed_for_memory=$((REPLY > kills))
  each_module "$copy" restore_module && echo "$SG_KEY" >"$copy.stamp"
}

start_runner() {
  export SHARDGATE_ASSETS=${bin%/*}/assets SHARDGATE_COMMAND=$SG_COMMAND SHARDGATE_FILES=$job/files SHARDGATE_OUT=$job/out \
    SHARDGATE_PROGRESS=$job/progress SHARDGATE_YIELD=$job/yield SHARDGATE_CACHE=$tree/cache SHARDGATE_STORE=$project/store
  [[ -d $SHARDGATE_STORE ]] || mkdir -p "$SHARDGATE_STORE"
  [[ -z $SG_PART ]] || export SHARDGATE_PART=$SG_PART
  [[ $SG_PRIVATE_HOME != true ]] || move_home
  in_suite "$copy" . "$SHARDGATE_ASSETS/$SG_RUNNER.sh" "$1"
}

# Toolchains and their caches stay where they are, or every attempt would download and build anew.
move_home() {
  local cache=${XDG_CACHE_HOME:-$HOME/.cache} config=${XDG_CONFIG_HOME:-$HOME/.config}
  [[ $OSTYPE != darwin* ]] || cache=$HOME/Library/Caches config="$HOME/Library/Application Support"
  export GOPATH=${GOPATH:-$HOME/go} GOCACHE=${GOCACHE:-$cache/go-build} GOENV=${GOENV:-$config/go/env} \
    CARGO_HOME=${CARGO_HOME:-$HOME/.cargo} RUSTUP_HOME=${RUSTUP_HOME:-$HOME/.rustup} \
    PYTHONUSERBASE=${PYTHONUSERBASE:-$HOME/.local} UV_CACHE_DIR=${UV_CACHE_DIR:-$cache/uv}
  export HOME=$scratch/home
  export XDG_CACHE_HOME=$HOME/.cache XDG_CONFIG_HOME=$HOME/.config XDG_DATA_HOME=$HOME/.local/share XDG_STATE_HOME=$HOME/.local/state
  mkdir -p "$XDG_CACHE_HOME" "$XDG_CONFIG_HOME" "$XDG_DATA_HOME" "$XDG_STATE_HOME"
}

# The first attempt of a run in a copy cleans it, numbers it and starts its services.
enter_slot() {
  local state=$run/live/$SG_KEY.$SG_SLOT stamp
  first_line "$copy.stamp"
  stamp=$REPLY
  if first_line "$state"; then
    seat=$REPLY
    if [[ $stamp != "$SG_KEY" ]]; then
      fill_copy || return
    elif [[ -n $SG_RECHECK ]]; then
      # What fails in a clean tree may pass on what that failure left behind.
      each_module "$copy" drop_ignored || return
    fi
  else
    fill_copy && first_line "$run/keeper" && claim_lowest "$root/seats" 9999 "$REPLY" || return
    seat=$REPLY
    echo "$seat" >"$state" || return
  fi
  slot_dir=$SG_TMP/slot$seat
  [[ -z $SG_SLOT_SETUP$SG_SLOT_TEARDOWN || ! -d $copy/$SG_DIR ]] || await_services
}

fill_copy() {
  local patterns=() excludes=() path deps
  read_deps_patterns
  : >"$copy.stamp"
  first_line "$tree/deps"
  deps=$REPLY
  if [[ -n $SG_INSTALL$SG_SETUP && -s $tree/built ]]; then
    while IFS= read -r -d '' path; do excludes+=("--exclude=./${path%/}"); done <"$tree/deps.paths"
    discard "$copy" && mkdir "$copy" && : >"$copy.deps" || return
    (set -o pipefail && tar -cf - --format=pax -C "$tree/main" ${excludes[@]+"${excludes[@]}"} . | tar -xpf - -C "$copy") &&
      link_deps && each_module "$copy" remember_state || return
  else
    first_line "$copy.deps"
    if [[ $REPLY != "$deps" ]]; then
      : >"$copy.deps" && checkout "$copy" && exclude_from_changes "$copy" ${patterns[@]+"${patterns[@]}"} || return
    else
      # Python tells stale bytecode only by its source's size and second.
      [[ $stamp != "$SG_KEY" ]] || patterns+=(__pycache__/)
      checkout "$copy" ${patterns[@]+"${patterns[@]}"} || return
    fi
    [[ -z $SG_INSTALL ]] || link_deps || return
    echo "$deps" >"$copy.deps"
    [[ ! -s $manifest/lfs ]] || each_module "$copy" remember_state
  fi
  each_module "$copy" remember_index && echo "$SG_KEY" >"$copy.stamp"
}

# Dependencies are large and rarely written to, so their files are shared, but not their folders.
link_deps() {
  local path flags=-al
  [[ $OSTYPE != darwin* ]] || flags=-ac
  while IFS= read -r -d '' path; do
    path=./${path%/}
    [[ -e $copy/$path ]] || { mkdir -p "$copy/${path%/*}" && cp "$flags" "$tree/main/$path" "$copy/$path"; } || return
  done <"$tree/deps.paths"
}

await_services() {
  local service=$run/live/service$seat
  if [[ ! -d $service ]]; then
    mkdir -p "$service" "$slot_dir" || return
    detach "$service/pid" service.sh "$service" "$copy" "$seat" "$slot_dir"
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

# memory_kills: how many processes the kernel has killed for memory, in our container if we are in one.
memory_kills() {
  local file
  for file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control /proc/vmstat; do
    # The root of cgroup v1 counts only its own processes.
    [[ -r $file && ! -e ${file%/*}/release_agent ]] || continue
    read -r -d '' REPLY <"$file"
    [[ $REPLY =~ oom_kill\ ([0-9]+) ]] && REPLY=${BASH_REMATCH[1]} && return
  done
  return 1
}
