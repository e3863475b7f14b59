# shellcheck shell=bash
# Finds and ends the processes of one job. A process is the job's if it is in its process group,
# carries its tag in the environment, has its marker file open, or descends from one that does.

# each_process CALLBACK: calls it with PID PARENT GROUP STATE RESIDENT_KIB THREADS.
each_process() {
  local callback=$1 file stat row
  if [[ -d /proc/self ]]; then
    for file in /proc/[0-9]*/stat; do
      { IFS= read -r stat <"$file"; } 2>/dev/null || continue
      # shellcheck disable=SC2086
      set -- ${stat##*) }
      (($# > 22)) && "$callback" "${stat%% *}" "$2" "$3" "$1" $((${22} * SG_PAGE_KIB)) "${18}"
    done
  else
    while read -r row; do
      # shellcheck disable=SC2086
      "$callback" $row 1
    done < <(ps -axo pid=,ppid=,pgid=,state=,rss=)
  fi
  return 0
}

# job_tag JOB: the name of a variable, so that a gate within a gate keeps both tags.
job_tag() {
  first_line "$1/tag"
  REPLY=SHARDGATE_JOB_$REPLY
}

# marked_processes JOB: adds those with the tag or the marker to the array `ours`.
marked_processes() {
  local path found
  job_tag "$1"
  if [[ -d /proc/self ]]; then
    found=$(grep -lsF "$REPLY=" /proc/[0-9]*/environ)
    for path in /proc/[0-9]*/fd/5; do
      [[ $path -ef $1/tag ]] && found="$found $path"
    done
    for path in $found; do
      path=${path#/proc/}
      ours[${path%%/*}]=1
    done
  else
    # The bracket keeps grep from finding its own arguments.
    # shellcheck disable=SC2009
    for path in $(lsof -t "$1/tag" 2>/dev/null) $(ps -axEww -o pid=,command= | grep "${REPLY}[=]" | sed 's/^ *//; s/ .*//'); do
      ours[path]=1
    done
  fi
}

note_process() {
  [[ $4 != Z* ]] || return
  parents[$1]=$2
  [[ $3 != "$doomed_group" ]] || ours[$1]=1
}

# find_processes JOB: adds to the array `doomed` the birth of each process, by its id, and drops
# those that have gone.
find_processes() {
  local pid grown=1 ours=() parents=()
  for pid in ${doomed[@]+"${!doomed[@]}"}; do
    if alive "$pid" "${doomed[pid]}"; then ours[pid]=1; else unset "doomed[$pid]"; fi
  done
  # Once a group is empty its id can go to a stranger.
  [[ -z $doomed_group ]] || kill -0 -- "-$doomed_group" 2>/dev/null || doomed_group=
  marked_processes "$1"
  [[ -n $doomed_group ]] || ((${#ours[@]})) || return 0
  each_process note_process
  while ((grown)); do
    grown=0
    for pid in "${!parents[@]}"; do
      [[ -n ${ours[pid]-} || -z ${ours[${parents[pid]}]-} ]] || ours[pid]=1 grown=1
    done
  done
  for pid in ${ours[@]+"${!ours[@]}"}; do
    [[ -n ${doomed[pid]-} ]] || ! birth "$pid" || doomed[pid]=$REPLY
  done
}

# reap JOB [GROUP]: TERM, and after two seconds KILL, until none is left. Those that outlast that are
# listed in JOB/survivors.
reap() {
  local doomed=() doomed_group=${2-} warned='' pid began=$SECONDS
  [[ -s $1/tag ]] || return 0
  while find_processes "$1" && ((${#doomed[@]})); do
    for pid in "${!doomed[@]}"; do
      alive "$pid" "${doomed[pid]}" || continue
      if ((SECONDS - began > 7)); then
        echo "$pid $(ps -o comm= -p "$pid")" >>"$1/survivors"
      elif ((SECONDS - began > 2)); then
        kill -KILL "$pid"
      elif [[ -z $warned ]]; then
        kill -TERM "$pid"
      fi 2>/dev/null
    done
    [[ ! -e $1/survivors ]] || return 1
    # What starts from now on is cleaning up, or writing a last report.
    warned=1
    sleep 0.05
  done
  return 0
}
