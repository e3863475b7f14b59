# shellcheck shell=bash disable=SC2154
# Undoes what tests did to the files of `copy` that git does not know, at the cost of what has changed.
# A rename or `cp -p` keeps an old date of modification, so this goes by ctime: since `$copy.made`.

# Bytecode is checked against its source, and git's folders are restored by git.
passed_over=(\( -name __pycache__ -o -name .git \) -prune -o)

exists() { [[ -e $1 || -L $1 ]]; }
is_folder() { [[ -d $1 && ! -L $1 ]]; }

# was_moved FOLDER: or given another mode, with no change to its entries. Bash 3.2's -nt misses parts of a second.
was_moved() { [[ ! $1 -nt $copy.made && -n $(find "$1" -prune -cnewer "$copy.made" ! -newer "$copy.made") ]]; }

# list_touched PATHS...: each comes before what it holds, and is ended by a NUL. The ctime of a shared
# file also changes when another slot links it.
list_touched() (
  cd "$copy" && exec find "$@" "${passed_over[@]}" \( -type d -o -links 1 -o -newer "$copy.made" \) -cnewer "$copy.made" -print0 2>/dev/null
)

# mend CP_FLAGS PATHS...: makes them in the copy what they are in main. If it fails, they must be made anew.
mend() {
  local flags=$1 path present=() replaced=''
  for path in "${@:2}"; do ! exists "$copy/$path" || present+=("$path"); done
  ((${#present[@]})) || return 0
  list_touched "${present[@]}" >"$job/changed" || return
  while IFS= read -r -d '' path; do
    if [[ $path == "$replaced"/* ]]; then
      continue
    elif is_folder "$copy/$path" && is_folder "$tree/main/$path" && ! was_moved "$copy/$path"; then
      mend_folder "$tree/main/$path" "$copy/$path" || return
    elif exists "$copy/$path"; then
      replaced=$path
      [[ $path != . ]] && discard "$copy/$path" && { ! exists "$tree/main/$path" || cp "$flags" "$tree/main/$path" "$copy/$path"; } || return
    fi
  done <"$job/changed"
}

# mend_folder FROM TO: sets the entries right, but does not look into folders.
mend_folder() {
  local entry original wrong=() missing=() links=() original_links=()
  for entry in "$2"/* "$2"/.[!.]* "$2"/..?*; do
    original=$1/${entry##*/}
    if ! exists "$entry" || [[ $entry == */__pycache__ || $entry == */.git ]]; then
      continue
    elif [[ -L $entry || -L $original ]]; then
      [[ -L $entry && -L $original ]] && links+=("$entry") original_links+=("$original")
    elif [[ -d $entry ]]; then
      [[ -d $original ]]
    elif [[ $flags == -al ]]; then
      [[ $entry -ef $original ]]
    else
      [[ -f $original && ! $entry -nt $original && ! $entry -ot $original ]]
    fi || wrong+=("$entry")
  done
  ((${#links[@]} == 0)) || [[ $(readlink "${links[@]}") == "$(readlink "${original_links[@]}")" ]] || wrong+=("${links[@]}")
  ((${#wrong[@]} == 0)) || discard "${wrong[@]}" || return
  for original in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    ! exists "$original" || exists "$2/${original##*/}" || [[ $original == */__pycache__ ]] || missing+=("$original")
  done
  ((${#missing[@]} == 0)) || cp "$flags" "${missing[@]}" "$2"
}
