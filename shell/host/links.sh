# shellcheck shell=bash disable=SC2154,SC2034,SC2119,SC2120
# Dependencies are large and rarely written to, so copies share their files by hard links, but not
# their folders. No result counts that a write into a shared file can have reached. The install is
# then made again, and that file is noted in `written`, so that from then on each copy has its own.

# read_deps_paths [LIST]: fills the array `paths`, and fails if it is empty.
read_deps_paths() {
  local path list=${1-$tree/deps.paths}
  [[ -n $SG_INSTALL$SG_SETUP && -s $list ]] || return
  while IFS= read -r -d '' path; do paths+=("./${path%/}"); done <"$list"
}

# link_deps: gives the copy the dependencies as they were installed.
link_deps() {
  local path paths=() flags=-al
  read_deps_paths || return 0
  # Without deps.facts, a write into a shared file could go unseen.
  [[ -s $tree/deps.facts ]] || flags=-a
  [[ $OSTYPE != darwin* ]] || flags=-ac
  # No attempt has seen what a teardown changed, nor, without deps.facts, what keeps an old date.
  [[ -e $copy.changed && ! -s $copy.changed && -s $tree/deps.facts && -z $SG_SLOT_SETUP$SG_SLOT_TEARDOWN ]] ||
    mend "$flags" "${paths[@]}" || (cd "$copy" && discard "${paths[@]}") || return
  for path in "${paths[@]}"; do
    exists "$copy/$path" || { mkdir -p "$copy/${path%/*}" && bring "$tree/main/$path" "$copy/$path"; } || return
  done
  : >"$copy.changed"
  [[ -s ${tree%/*}/written ]] || return 0
  while IFS= read -r -d '' path; do
    [[ ! $copy/$path -ef $tree/main/$path ]] || { rm -f "$copy/$path" && cp -p "$tree/main/$path" "$copy/$path"; } || return
  done <"${tree%/*}/written"
}

# setup_mark: names a file than which nothing of the install or the setup is newer.
setup_mark() { if is_built; then REPLY=$tree/built; else REPLY=$tree/deps; fi; }

# list_written PATHS...: main's files that were written after that mark, each ended by a NUL.
list_written() (
  setup_mark
  cd "$tree/main" && exec find "$@" "${passed_over[@]}" -type f -newer "$REPLY" -print0 2>/dev/null
)

file_facts='%m,%s %T@ %p\n'

# record_deps: lets list_changed see a chmod, or a write that keeps an old date. It takes GNU find; macOS shares no files.
record_deps() (
  local paths=() unread=()
  : >"$tree/deps.facts"
  read_deps_paths && cd "$tree/main" || exit 0
  find "${paths[@]}" -type f -printf "$file_facts" 2>/dev/null | LC_ALL=C sort >"$tree/deps.facts"
  [[ -s $tree/deps.facts && (! -s $tree/deps.sums || -n $SG_SETUP) ]] || exit 0
  [[ ! -s $tree/deps.sums ]] || unread=(-cnewer "$tree/deps.read")
  : >>"$tree/deps.sums" && : >"$job/reading" || exit
  # Of a file's sums, the first is kept.
  { find "${paths[@]}" "${passed_over[@]}" -type f ${unread[@]+"${unread[@]}"} -exec cksum {} + 2>/dev/null; cat "$tree/deps.sums"; } |
    LC_ALL=C sort -su -t ' ' -k 3 | LC_ALL=C sort >"$job/sums" && mv "$job/reading" "$tree/deps.read" && mv "$job/sums" "$tree/deps.sums"
)

# list_rewritten: those of the files in `$job/unread` whose content is not the install's, each ended by a NUL.
# A write that keeps size, date and mode changes only the ctime, as a new link does. So a file is read
# again if its ctime is after deps.read, the last time when all were found sound.
list_rewritten() {
  local line sound=1
  [[ -s $job/unread ]] || return 0
  while IFS= read -r line; do
    printf '%s\0' "${line#* * }"
    sound=
  done < <(xargs -0 cksum <"$job/unread" 2>/dev/null | LC_ALL=C sort | LC_ALL=C comm -23 - "$tree/deps.sums")
  [[ -z $sound ]] || touch -r "$job/reading" "$tree/deps.read"
}

# list_changed PATHS...: the copy's files that were written, and folders whose entries changed, each ended by a NUL.
list_changed() (
  local suspects=() unread=() path
  setup_mark
  [[ ! -s $tree/deps.facts ]] ||
    suspects=(-o -cnewer "$copy.made" \( \( -type d -o -links 1 \) -print0 -o -type f -fprintf "$job/suspects" "$file_facts" \))
  [[ ! -s $tree/deps.sums ]] || unread=(-type f -links +1 -cnewer "$tree/deps.read" -fprint0 "$job/unread" -false -o)
  cd "$copy" && : >"$job/reading" || exit
  find "$@" "${passed_over[@]}" ${unread[@]+"${unread[@]}"} \
    \( -newer "$copy.made" -o ! -type d -newer "$REPLY" \) -print0 ${suspects[@]+"${suspects[@]}"} 2>/dev/null || printf '.\0'
  [[ ! -s $job/suspects ]] || LC_ALL=C sort "$job/suspects" | LC_ALL=C comm -23 - "$tree/deps.facts" |
    while IFS= read -r path; do printf '%s\0' "${path#* * }"; done
  # The sums go with the install, which another slot can have made anew at any moment.
  install_changed || list_rewritten >"$job/rewritten"
  install_changed || [[ ! -s $job/rewritten ]] || cat "$job/rewritten"
)

# check_shared_files: after an attempt. It sets the ending `deps-written` if the attempt does not count.
check_shared_files() {
  local path paths=() files=() unlinked=() shared=''
  if ! read_deps_paths; then
    # The list is also empty for a moment while the install is made again.
    ! install_changed || ending=deps-written
    return 0
  fi
  list_changed "${paths[@]}" >"$job/changed"
  [[ -s $job/changed ]] || : >"$copy.changed"
  while IFS= read -r -d '' path; do
    [[ -f $copy/$path && ! -L $copy/$path ]] || continue
    files+=("$path")
    [[ ! $copy/$path -ef $tree/main/$path ]] || shared=$path
  done <"$job/changed"
  # An install's own scripts lead to main, where no copy's link shows a write.
  if [[ -s $tree/unlinked ]]; then
    while IFS= read -r -d '' path; do unlinked+=("$path"); done <"$tree/unlinked"
    # Not -nt, which in bash 3.2 sees only whole seconds.
    while IFS= read -r -d '' path; do shared=$path; done < <(list_written "${unlinked[@]}")
  fi

  if ! install_changed; then
    [[ -n $shared ]] || return 0
    : >"$tree/stamp" && : >"$tree/deps"
    say "warning a test wrote into ${shared:2:200}, which all slots shared. deps.install and the attempts that ran meanwhile are run again"
  fi
  ((${#files[@]} == 0)) || printf '%s\0' "${files[@]}" >>"${tree%/*}/written"
  ending=deps-written
}

# install_changed: since the attempt entered its slot.
install_changed() {
  first_line "$tree/deps"
  [[ $REPLY != "$installed" ]]
}

# list_unlinked: those of the written files that the install has.
list_unlinked() {
  local path
  [[ ! -s ${tree%/*}/written ]] || while IFS= read -r -d '' path; do
    [[ ! -f $tree/main/$path ]] || printf '%s\0' "$path"
  done <"${tree%/*}/written"
}
