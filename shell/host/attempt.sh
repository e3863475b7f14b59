# shellcheck shell=bash disable=SC2154,SC2034
# One runner process, in a copy of a prepared tree.

run_files() { attempt run; }
list_files() { attempt list; }
related_files() { attempt related; }
# A listing also tells whether a commit can be set up, even where the controller has the list.
set_slot_up() { attempt none; }

attempt() {
  local tree copy seat slot_dir kills installed ran
  take_tokens "$root/slots" "$SG_SLOTS" "$SG_TOKENS" 10 || return
  first_line "$run/live/$SG_KEY" || { ending=lost && return; }
  tree=$REPLY copy=$REPLY/slot$SG_SLOT
  [[ -d $scratch && -d $copy.lock ]] || mkdir -p "$scratch" "$copy.lock" || return
  # An attempt that was given up while the host was out of reach may still be in this copy.
  take_tokens "$copy.lock" 1 $((SG_TOKENS + 1)) 10 || return
  enter_slot || { ! install_changed || ending=deps-written; return; }
  if [[ ! -d $copy/$SG_DIR ]]; then
    ending=no-folder
    return
  elif [[ $1 == none ]]; then
    ending=exited
    return
  fi

  memory_kills && kills=$REPLY
  occupy_slot || return
  guard $((SG_TIMEOUT > 30 ? SG_TIMEOUT : 30)) "$SG_TIMEOUT" start_runner "$1"
  reap "$job" "$group"
  memory_kills && killed_for_memory=$((REPLY > kills))
  leave_slot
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
