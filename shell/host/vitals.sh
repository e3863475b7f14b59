# shellcheck shell=bash disable=SC2154
# What a host is, and how it is doing.

# proc_field FILE FIELD: its first word.
proc_field() {
  local name
  while read -r name REPLY _; do
    [[ $name != "$2:" ]] || return 0
  done <"/proc/$1"
}

report_facts() {
  local cores memory limit processors=$HOSTNAME
  if [[ -d /proc/self ]]; then
    cores=$(nproc)
    # Containers have names of their own, but may have the same cores of the same kernel.
    first_line /proc/sys/kernel/random/boot_id && processors=$REPLY
    proc_field self/status Cpus_allowed_list && processors=$processors/$REPLY
    proc_field meminfo MemTotal && memory=$REPLY
    for limit in /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes; do
      first_line "$limit" && [[ $REPLY != max ]] && ((REPLY / 1024 < memory)) && memory=$((REPLY / 1024))
    done
  else
    cores=$(sysctl -n hw.ncpu) memory=$(($(sysctl -n hw.memsize) / 1024))
  fi
  free_kib "$root" || REPLY=-1
  say "facts $(uname -sm) $cores $memory $REPLY $HOSTNAME $processors"
}

count_process() {
  local task stat
  [[ -n ${resident[$3]-} ]] || return
  resident[$3]=$((resident[$3] + $5))
  if (($6 == 1 || !with_load)); then
    [[ $4 != R* ]] || our_running=$((our_running + 1))
  else
    for task in /proc/"$1"/task/*/stat; do
      { read -r stat <"$task"; } 2>/dev/null && [[ ${stat##*) } == R* ]] && our_running=$((our_running + 1))
    done
  fi
}

# report_vitals WITH_LOAD JOBS...: each job's memory, and what admission needs.
report_vitals() {
  local with_load=$1 resident=() job_groups=() our_running=0 token pid group id load running free latency TIMEFORMAT=%3R
  shift
  for token in "$root"/slots/* "$root"/installs/*; do
    { read -r pid _ group <"$token"; } 2>/dev/null && [[ -n $group ]] && resident[group]=0 job_groups[pid]=$group
  done
  ((${#resident[@]} == 0)) || each_process count_process
  for id; do
    { read -r pid _ <"$run/jobs/$id/pid"; } 2>/dev/null && group=${job_groups[pid]-} && [[ -n $group ]] && say "memory $id ${resident[group]}"
  done
  ((with_load)) || return 0

  if [[ -d /proc/self ]]; then
    read -r load _ _ running _ </proc/loadavg
    proc_field meminfo MemAvailable && free=$REPLY
  else
    read -r _ load _ < <(sysctl -n vm.loadavg)
    # shellcheck disable=SC2009
    running=$(ps -axo state= | grep -c ^R)
    free=$(($(sysctl -n hw.memsize) * $(sysctl -n kern.memorystatus_level) / 102400))
  fi
  latency=$({ time "$BASH" -c :; } 2>&1)
  # One of the running is the process that counts them.
  say "vitals $load $((${running%/*} - 1)) $our_running $free $latency"
}

# find_tools NAMES: answers with those that are missing.
find_tools() {
  local tool missing=
  for tool; do
    # pytest's runner also takes the module.
    command -v "$tool" >/dev/null || { [[ $tool == pytest ]] && python3 -c 'import pytest' 2>/dev/null; } || missing="$missing $tool"
  done
  say "missing answer$missing"
}

# top_users: the programs that use most CPU. They explain others' load, so our jobs are left out.
top_users() {
  local token group ours=
  for token in "$root"/slots/* "$root"/installs/*; do
    { read -r _ _ group <"$token"; } 2>/dev/null && [[ -n $group ]] && ours="$ours/^ *$group /d;"
  done
  say "top $(ps -Ao pgid=,pcpu=,user=,comm= 2>/dev/null | sed "$ours"'s/^ *[0-9]* *//; /^0[.,]0 /d; / ps$/d' | sort -rn | head -n 3 | cut -c1-100 | tr -s ' \n' ' ;')"
}
