# shellcheck shell=bash disable=SC2034
# The detached supervisor of one job: a tree's setup, or an attempt. It enforces the deadline, ends
# the job's processes and packs its outbox, whether or not a controller is there.
# Arguments: ID KIND. The settings come as SG_ variables, since they may hold secrets.

# shellcheck source-path=SCRIPTDIR
. "${0%/*}/common.sh"
. "$bin/processes.sh"
. "$bin/environment.sh"
. "$bin/guard.sh"
. "$bin/checkout.sh"
. "$bin/prepare.sh"
. "$bin/toolchain.sh"
. "$bin/deps.sh"
. "$bin/mend.sh"
. "$bin/links.sh"
. "$bin/install.sh"
. "$bin/copy.sh"
. "$bin/slot.sh"
. "$bin/attempt.sh"

id=$1 job=$run/jobs/$1 tokens=() ending=broken status=0 killed_for_memory=0
scratch=$SG_TMP/$id
project=$root/projects/$SG_PROJECT
manifest=$project/manifests/$SG_MANIFEST

# take_tokens DIR COUNT WANTED PATIENCE: waits for WANTED of the COUNT locks that all controllers share.
take_tokens() {
  local waited=0
  while :; do
    while ((${#tokens[@]} < $3)) && claim_lowest "$1" "$2" "$self"; do tokens+=("$1/$REPLY"); done
    if ((${#tokens[@]} >= $3)); then
      ((waited < ticks_per_second)) || say "admitted $id"
      return 0
    fi
    [[ ! -e $job/stop ]] || { ending=stopped && return 1; }
    ((++waited < $4 * ticks_per_second)) || { ending=busy && return 1; }
    ((waited != ticks_per_second)) || say "queued $id"
    nap
  done
}

pack_outbox() {
  local sizes parts=(log progress) reports=() part
  cd "$job" || return
  for part in patch survivors; do [[ ! -s $part ]] || parts+=("$part"); done
  for part in out/*; do [[ ! -f $part || -L $part ]] || reports+=("$part"); done
  sizes=$(wc -c log ${reports[@]+"${reports[@]}"}) || return
  # shellcheck disable=SC2086
  set -- ${sizes%%$'\n'*} && local log_size=$1 && set -- ${sizes##*$'\n'}
  ((log_size <= 2 * SG_LOG_END)) || bound_log $((2 * SG_LOG_END))
  if (($1 - log_size > SG_REPORTS)); then ending=oversize; else parts+=(${reports[@]+"${reports[@]}"}); fi
  COPYFILE_DISABLE=1 tar -cf outbox "${parts[@]}" && size=$(exec wc -c <outbox)
}

# A test that fails for want of space says nothing of the commit. It may since have removed what it wrote.
failed_for_space() {
  local least=$full_below
  read -r -d '' REPLY <"$job/progress"
  [[ $ending:$status != exited:0 || $'\n'$REPLY == *$'\n'fail* ]] || return
  ! grep -qsiF 'no space left on device' "$job/log" "$job"/out/* || least=$((1 << 20))
  disk_full "$least" "$root" "$SG_TMP"
}

# settle_secret KIND: the mark stays only on an outbox that holds a secret, and is still wanted.
settle_secret() {
  if [[ $1:$ending == prepare:exited ]]; then
    rm -f "$job/outbox" "$job/secret"
  else
    printf '%s\n' "$SG_TELLTALES" | LC_ALL=C grep -qaFf - "$job/outbox"
    (($? != 1)) || rm -f "$job/secret"
  fi
}

[[ -z $SG_TELLTALES ]] || : >"$job/secret"
if open_job; then "$2"; fi 2>>"$job/log"
pack_outbox || ending=broken size=0
! failed_for_space || ending=disk-full
discard "$scratch" "$job/out" "$job/log" "$job/log.ends" "$job/patch" ${tokens[@]+"${tokens[@]}"}
[[ -z $SG_TELLTALES ]] || settle_secret "$2"
result="done $id $ending $status $((size)) $killed_for_memory"
[[ ! -s $job/survivors ]] || result="$result survivors"
echo "$result" >"$job/done"
say "$result"
