# shellcheck shell=bash disable=SC2034
# What all our processes on a host share. Functions answer in REPLY, because a command
# substitution would cost a fork.

root=$SG_ROOT
bin=${BASH_SOURCE[0]%/*}
run=${SG_RUN-}

# Bash 3.2 cannot wait for part of a second.
tick=1 ticks_per_second=1
((BASH_VERSINFO[0] < 4)) || tick=0.2 ticks_per_second=5

# say WORDS: tells the controller. With nobody listening the line is dropped, and nothing blocks.
say() { printf '%s\n' "$*" 1<>"$run/events"; }

# first_line FILE: empty if there is none.
first_line() {
  REPLY=
  { IFS= read -r REPLY <"$1"; } 2>/dev/null
}

# birth PID: when it started, which tells it from a later process with the same id. Fails if it is
# gone or a zombie.
birth() {
  local stat
  if [[ -d /proc/self ]]; then
    { IFS= read -r stat <"/proc/$1/stat"; } 2>/dev/null || return
    # shellcheck disable=SC2086
    set -- ${stat##*) }
    REPLY=${20}
  else
    stat=$(LC_ALL=C TZ=UTC ps -o state= -o lstart= -p "$1") || return
    # shellcheck disable=SC2086
    set -- $stat
    REPLY=$3$4-${5//:/}
  fi
  [[ $1 != Z* ]]
}

# alive PID BIRTH
alive() { [[ -n ${2-} ]] && birth "$1" && [[ $REPLY == "$2" ]]; }

# held FILE: whether the process that the file names still lives.
held() {
  local pid born
  { read -r pid born _ <"$1"; } 2>/dev/null && alive "$pid" "$born"
}

# claim FILE OWNER: takes a lock for the process OWNER, "PID BIRTH". The lock of a dead process goes
# to the one taker that first creates a marker named after it.
claim() {
  local pid='' born='' status=1 waited=0
  set -C
  if { : >"$1"; } 2>/dev/null; then
    status=0
  elif [[ -f $1 ]]; then
    # An empty lock is being written, or was cut off by a power cut.
    while [[ -f $1 && ! -s $1 ]] && ((++waited < 50)); do sleep 0.02; done
    if { read -r pid born _ || :; } 2>/dev/null <"$1" && ! alive "$pid" "$born" && { : >"$1.was-$pid-$born"; } 2>/dev/null; then
      status=0
    fi
  fi
  set +C
  # On a full disk a lock can be made and not written. It must not stay.
  ((status)) || echo "$2" >"$1" || { rm -f "$1" && status=1; }
  return $status
}

# claim_lowest DIR COUNT OWNER: takes the first free one of the locks DIR/1 to DIR/COUNT.
claim_lowest() {
  local n
  for ((n = 1; n <= $2; n++)); do
    claim "$1/$n" "$3" && REPLY=$n && return
  done
  return 1
}

# detach PID_FILE SCRIPT ARGS: starts one of our scripts so that it outlives the connection.
detach() {
  local pid
  set -m
  bash "$bin/$2" "${@:3}" </dev/null >>"$run/trace" 2>&1 6<&- 7<&- 8<&- &
  pid=$!
  set +m
  disown "$pid"
  birth "$pid" || REPLY=ended
  echo "$pid $REPLY" >"$1"
}

# discard PATHS: tests leave read-only folders behind, which rm alone cannot empty.
discard() { rm -rf "$@" 2>/dev/null || { chmod -R u+rwX "$@" 2>/dev/null; rm -rf "$@"; }; }

# drop_secret JOB: removes what an ended job left, if that may hold a secret. Masking it here could
# spoil a report, since a secret can be any word. A controller that lacks the results runs the files again.
drop_secret() {
  [[ -e $1/secret ]] || return 0
  # A job that never ended must stay so, since that is how its processes come to be reaped.
  [[ ! -s $1/done ]] || echo "done ${1##*/} secret 0 0 0" >"$1/done"
  discard "$1"/{outbox,out,log,log.ends,patch} && rm -f "$1/secret"
}

# drop_secrets RUN: for one that no controller attends.
drop_secrets() {
  local mark
  for mark in "$1"/jobs/*/secret; do held "${mark%/*}/pid" || drop_secret "${mark%/*}"; done
}

# free_kib DIR
free_kib() {
  local line
  line=$(df -Pk "$1" 2>/dev/null) || return
  # shellcheck disable=SC2086
  set -- ${line##*$'\n'}
  while (($# > 2)) && [[ $2 != *% ]]; do shift; done
  REPLY=$1
}

full_below=8192

# disk_full LEAST_KIB DIRS
disk_full() {
  local dir
  for dir in "${@:2}"; do
    free_kib "$dir" && [[ $REPLY != *[!0-9]* ]] && ((REPLY < $1)) && return
  done
  return 1
}

# our_git ARGS: git without the user's hooks, filters, line endings and ignore files. If a test has
# removed .git, it does not find a repository of the user's further up.
our_git() { HOME=/dev/null XDG_CONFIG_HOME=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_ATTR_NOSYSTEM=1 GIT_CEILING_DIRECTORIES=$root git -c gc.auto=0 "$@"; }
