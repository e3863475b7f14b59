# shellcheck shell=bash disable=SC2154,SC2034
# Keeps the install in a tree's main as it was made, so that it can serve one commit after another.

# deps_untouched: setup moves the mark, behind which an unnoticed write would then hide.
deps_untouched() {
  local path paths=()
  [[ -n $SG_SETUP ]] && read_deps_paths || return 0
  ! IFS= read -r -d '' path < <(
    list_written "${paths[@]}"
    [[ -s $tree/deps.sums ]] && cd "$tree/main" && : >"$job/reading" &&
      find "${paths[@]}" "${passed_over[@]}" -type f -cnewer "$tree/deps.read" -print0 >"$job/unread" && list_rewritten
  )
}

# list_installed [TESTS...]: what lies in the paths that the install made, one to a line and sorted.
list_installed() (
  local paths=()
  read_deps_paths "$tree/install.paths" || exit 0
  set -o pipefail
  cd "$tree/main" && find "${paths[@]}" "${passed_over[@]}" "$@" -print | LC_ALL=C sort
)

record_install() { [[ -z $SG_SETUP ]] || { cp "$tree/deps.paths" "$tree/install.paths" && list_installed >"$tree/install.list"; }; }

# undo_setup: removes what another commit's setup added to the install, such as generated code, which
# this commit may no longer make. It fails if that setup changed or removed any of the install.
undo_setup() {
  local path list=$tree/install.list
  [[ -n $SG_SETUP && -n $SG_INSTALL ]] || return 0
  [[ -e $list ]] && list_installed >"$job/present" && list_installed ! -type d -newer "$list" >"$job/changed" || return
  [[ -z $(LC_ALL=C comm -23 "$list" "$job/present" && LC_ALL=C comm -12 "$list" "$job/changed") ]] || return
  while IFS= read -r path; do
    [[ $path != ./* ]] || ! exists "$tree/main/$path" || discard "$tree/main/$path" || return
  done < <(LC_ALL=C comm -13 "$list" "$job/present")
}

# own_deps: after an install. pnpm, uv and bun link files from a store, through which a write would
# reach the other commit, and every later install. A date in the future would pass for a write.
own_deps() (
  local paths=()
  read_deps_paths || exit 0
  cd "$tree/main" && find "${paths[@]}" -type f -links +1 -print0 >"$job/linked" || exit
  if [[ -s $job/linked ]]; then
    tar -cf "$tree/linked.tar" --format=pax --null -T "$job/linked" && tar -xpf "$tree/linked.tar" && rm "$tree/linked.tar" || exit
  fi
  : >"$job/linked" && find "${paths[@]}" -type f -newer "$job/linked" -exec touch -r "$job/linked" {} +
)
