# shellcheck shell=bash disable=SC2154,SC2034
# Makes `copy` what `tree` was set up to be. It follows by git alone, unless setup made files.

is_built() { [[ -n $SG_INSTALL$SG_SETUP && -s $tree/built ]]; }

# fill_copy: whatever the folder holds.
fill_copy() {
  local patterns=() stamp
  read_deps_patterns
  first_line "$copy.stamp"
  stamp=$REPLY
  : >"$copy.stamp" && : >>"$copy.made"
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
  each_module "$copy" remember_index && record_folders && echo >"$copy.made" && echo "$SG_KEY $installed" >"$copy.stamp"
}

# copy_built: makes all anew but the dependencies that are still right, since linking those takes seconds.
copy_built() {
  local path excludes=() kept=()
  while IFS= read -r -d '' path; do
    excludes+=("--exclude=./${path%/}")
    ! still_linked "./${path%/}" || kept+=("${path%/}")
  done <"$tree/deps.paths"
  made_folders=1
  : >"$copy.linked" && : >"$copy.deps" && discard "$copy.old" || return
  [[ ! -e $copy ]] || mv "$copy" "$copy.old" || return
  mkdir "$copy" && (set -o pipefail && tar -cf - --format=pax -C "$tree/main" ${excludes[@]+"${excludes[@]}"} . | tar -xpf - -C "$copy") || return
  for path in ${kept[@]+"${kept[@]}"}; do
    exists "$copy/$path" || { mv "$copy.old/$path" "$copy/$path" && touch "$copy/$path"; } || return
  done
  discard "$copy.old" && link_deps && echo "$installed." >"$copy.linked"
}

# still_linked PATH: whether link_deps can mend that folder of the copy. It sees only what has changed
# in the copy, so another setup must have left main alone. An unpacked archive shows only in its folder's ctime.
still_linked() {
  first_line "$copy.linked"
  [[ $REPLY == "$installed." ]] && is_folder "$copy/$1" && ! was_moved "$copy/$1" || return
  [[ $copy.linked -nt $tree/built ]] || { [[ ! -s ${tree%/*}/written ]] &&
    [[ -z $(find "$tree/main/$1" \( -type d -o -links 1 \) -cnewer "$copy.linked" 2>&1) ]]; }
}

# was_moved FOLDER: or given another mode, with no change to its entries. Bash 3.2's -nt misses parts of a second.
was_moved() { [[ ! $1 -nt $copy.made && -n $(find "$1" -prune -cnewer "$copy.made" ! -newer "$copy.made") ]]; }

# clean_copy: for one whose tracked files are in order, undoes what tests did to those that git ignores.
clean_copy() {
  if is_built; then mend -a .; else each_module "$copy" drop_ignored; fi && link_deps && record_folders && echo >"$copy.made"
}
