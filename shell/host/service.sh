# shellcheck shell=bash disable=SC2034
# Owns the services of one slot and commit: runs slot_setup, waits for a stop or the run's end, then runs
# slot_teardown and ends whatever is left. Arguments: FOLDER COPY SEAT SLOT_DIR WAITING_JOB

# shellcheck source-path=SCRIPTDIR
. "${0%/*}/common.sh"
. "$bin/processes.sh"
. "$bin/guard.sh"
. "$bin/checkout.sh"

job=$1 copy=$2 seat=$3 slot_dir=$4 scratch=$4 id=service
open_job || exit 1

if suite_step "$copy" slot_setup "$SG_SLOT_SETUP"; then
  # What the services keep in the tree is theirs, and must not be undone after each attempt.
  [[ -f $copy/.git/ours ]] || copy_index "$copy/.git/index" "$copy/.git/ours"
  GIT_INDEX_FILE=.git/ours our_git -C "$copy" add --update
  keep_untracked "$copy"
  : >"$job/ready"
  echo poke 1<>"$5/wake"
  until [[ -e $job/stop ]] || ! held "$run/keeper"; do nap; done
  # By now the id of the setup's group may be a stranger's.
  group=
fi
reap_group=$group
rm -f "$job/stop"
[[ -z $SG_SLOT_TEARDOWN ]] || SG_SETUP_TIMEOUT=60 suite_step "$copy" slot_teardown "$SG_SLOT_TEARDOWN" ||
  say "warning slot_teardown failed for SHARDGATE_SLOT=$seat"
reap "$job" "${reap_group:-$group}" || say "warning the services of SHARDGATE_SLOT=$seat left processes that could not be ended"
