# shellcheck shell=bash disable=SC2154
# Makes `copy` what `tree` was set up to be. It follows by git alone, unless setup made files.

since=''

is_built() { [[ -n $SG_INSTALL$SG_SETUP && -s $tree/built ]]; }

# fill_copy: whatever the folder holds.
fill_copy() {
  local patterns=() stamp
  read_deps_patterns
  first_line "$copy.stamp"
  stamp=$REPLY
  : >"$copy.stamp"
  if is_built; then
    copy_built && each_module "$copy" remember_state || return
  else
    [[ ! -s $copy.linked ]] || : >"$copy.linked"
    first_line "$copy.deps"
    if [[ $REPLY != "$installed" ]]; then
      : >"$copy.deps" && : >"$copy.changed" && checkout "$copy" && exclude_from_changes "$copy" ${patterns[@]+"${patterns[@]}"} || return
    else
      # Python tells stale bytecode only by its source's size and second.
      [[ $stamp != "$SG_KEY $installed" ]] || patterns+=(__pycache__/)
      checkout "$copy" ${patterns[@]+"${patterns[@]}"} || return
    fi
    link_deps && echo "$installed" >"$copy.deps" || return
    [[ ! -s $manifest/lfs ]] || each_module "$copy" remember_state
  fi
  each_module "$copy" remember_index && echo "$SG_KEY $installed" >"$copy.stamp"
}

# copy_built: makes all anew but the dependencies that are still right, since linking those takes seconds.
copy_built() {
  local path excludes=() kept=() since=''
  while IFS= read -r -d '' path; do
    excludes+=("--exclude=./${path%/}")
    ! still_linked "./${path%/}" || kept+=("${path%/}")
  done <"$tree/deps.paths"
  ((${#kept[@]} == 0)) || { since=$copy.since && mv "$copy.linked" "$since"; } || return
  : >"$copy.linked" && : >"$copy.deps" && discard "$copy.old" || return
  [[ ! -e $copy ]] || mv "$copy" "$copy.old" || return
  mkdir "$copy" && (set -o pipefail && tar -cf - --format=pax -C "$tree/main" ${excludes[@]+"${excludes[@]}"} . | tar -xpf - -C "$copy") || return
  for path in ${kept[@]+"${kept[@]}"}; do exists "$copy/$path" || mv "$copy.old/$path" "$copy/$path" || return; done
  discard "$copy.old" && link_deps && echo "$installed." >"$copy.linked"
}

# still_linked PATH: whether link_deps can mend that folder of the copy. It sees only what has changed
# in the copy, so another setup must have left main alone. An unpacked archive shows only in its folder's ctime.
still_linked() {
  first_line "$copy.linked"
  [[ $REPLY == "$installed." ]] && is_folder "$copy/$1" || return
  [[ $copy.linked -nt $tree/built ]] || { [[ ! -s ${tree%/*}/written ]] &&
    [[ -z $(find "$tree/main/$1" -type d -cnewer "$copy.linked" 2>&1) ]]; }
}

# clean_copy: for one whose tracked files are in order, undoes what tests did to those that git ignores.
clean_copy() {
  link_deps || return
  if is_built; then mend -a .; else each_module "$copy" drop_ignored; fi
}

# setup_mark: names a file than which nothing of the install or the setup is newer.
setup_mark() { if is_built; then REPLY=$tree/built; else REPLY=$tree/deps; fi; }

# list_changed TOP PATHS...: files that were written, and folders whose entries changed, after that mark
# or the file `since`. Each comes before what it holds, and is ended by a NUL.
list_changed() (
  setup_mark
  cd "$1" && exec find "${@:2}" \( -name __pycache__ -o -name .git \) -prune -o -newer "${since:-$REPLY}" -print0 2>/dev/null
)

# mend CP_FLAGS PATHS...: makes them in the copy what they are in main, at the cost of what has changed.
mend() {
  local flags=$1 path folders=()
  list_changed "$copy" "${@:2}" >"$job/changed"
  while IFS= read -r -d '' path; do
    if is_folder "$copy/$path" && is_folder "$tree/main/$path"; then
      mend_folder "$tree/main/$path" "$copy/$path" && folders+=("$copy/$path") || return
    elif exists "$copy/$path"; then
      discard "$copy/$path" && { ! exists "$tree/main/$path" || cp "$flags" "$tree/main/$path" "$copy/$path"; } || return
    fi
  done <"$job/changed"
  setup_mark
  ((${#folders[@]} == 0)) || printf '%s\0' "${folders[@]}" | xargs -0 touch -r "$REPLY"
}

exists() { [[ -e $1 || -L $1 ]]; }
is_folder() { [[ -d $1 && ! -L $1 ]]; }

# mend_folder FROM TO: sets the entries right, but does not look into folders.
mend_folder() {
  local entry original wrong=() missing=()
  for entry in "$2"/* "$2"/.[!.]* "$2"/..?*; do
    original=$1/${entry##*/}
    if ! exists "$entry" || [[ $entry == */__pycache__ || $entry == */.git ]]; then
      continue
    elif [[ -L $entry || -L $original ]]; then
      [[ -L $entry && -L $original ]]
    elif [[ -d $entry ]]; then
      [[ -d $original ]]
    else
      [[ -f $original && ! $entry -nt $original && ! $entry -ot $original ]]
    fi || wrong+=("$entry")
  done
  ((${#wrong[@]} == 0)) || discard "${wrong[@]}" || return
  for original in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    ! exists "$original" || exists "$2/${original##*/}" || [[ $original == */__pycache__ ]] || missing+=("$original")
  done
  ((${#missing[@]} == 0)) || cp "$flags" "${missing[@]}" "$2"
}
