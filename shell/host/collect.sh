# shellcheck shell=bash disable=SC2154
# Keeps our folder on a host bounded. Nothing that a live process holds is touched.

# older MINUTES PATH
older() { [[ -n $(find "$2" -prune -mmin "+$1" 2>/dev/null) ]]; }

# collect_now_and_then: at the end of a run, at most once an hour.
collect_now_and_then() {
  [[ ! -e $root/collected ]] || older 60 "$root/collected" || return 0
  collect $((14 * 24 * 60))
}

# collect KEEP_MINUTES: drops outboxes after a day, and trees and projects unused for that long.
collect() {
  local keep=$1 dir self others=
  birth $$ && self="$$ $REPLY"
  : >"$root/collected"
  for dir in "$root"/runs/*; do
    [[ -d $dir && $dir != "$run" ]] || continue
    if held "$dir/keeper"; then
      others=1
    elif older $((24 * 60)) "$dir/lease"; then
      first_line "$dir/live/tmp" && discard "$REPLY"
      discard "$dir"
    else
      drop_secrets "$dir"
    fi
  done
  for dir in "$root"/projects/*/trees/*/*.tree; do
    [[ -d $dir ]] || continue
    # Two trees serve a gate. More are left by a bisection, or by runs side by side.
    if { [[ $dir != */[123].tree ]] || older "$keep" "$dir/used"; } && claim "${dir%.tree}" "$self"; then
      rm -f "$dir/stamp" "$dir/deps"
      discard "$dir" "${dir%.tree}"
    fi
  done
  find "$root"/{slots,seats,installs} "$root"/projects/*/trees/* -maxdepth 1 -name '*.was-*' -mmin +1 -exec rm -f {} + 2>/dev/null
  [[ -z $others ]] || return 0
  for dir in "$root"/projects/*; do
    [[ -d $dir ]] || continue
    if older "$keep" "$dir/used"; then discard "$dir"; else compact_project "$dir"; fi
  done
  for dir in "$root"/bin/*; do
    [[ $dir/host == "$bin" ]] || ! older $((24 * 60)) "$dir" || discard "$dir"
  done
}

compact_project() {
  local name packs=("$1"/objects.git/objects/pack/*.pack)
  # shellcheck disable=SC2012 # The names are hashes.
  for name in $(ls -t "$1/manifests" 2>/dev/null | tail -n +41); do discard "$1/manifests/$name"; done
  for name in "$1"/lfs/*; do
    [[ ! -f $name ]] || grep -qs "^${name##*/} " "$1"/manifests/*/lfs || rm -f "$name"
  done
  find "$1/store" -type f -mtime +14 -exec rm -f {} + 2>/dev/null
  find "$1/objects.git/objects" -type f -name 'tmp_*' -mtime +0 -exec rm -f {} + 2>/dev/null
  ((${#packs[@]} < 50)) || our_git --git-dir="$1/objects.git" repack -qadk
}

# gc KEEP_MINUTES: the controller's request.
gc() {
  local before after
  before=$(du -sk "$root")
  collect "$1"
  after=$(du -sk "$root")
  say "collected answer ${before%%[!0-9]*} ${after%%[!0-9]*}"
}
