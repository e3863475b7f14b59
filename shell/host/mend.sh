# shellcheck shell=bash disable=SC2154
# Undoes what tests did to the files of `copy` that git does not know, at the cost of what has changed.
# A rename or `cp -p` keeps an old date of modification, so this goes by ctime: since `$copy.made`.

# Bytecode is checked against its source, and git's folders are restored by git.
passed_over=(\( -name __pycache__ -o -name .git \) -prune -o)

exists() { [[ -e $1 || -L $1 ]]; }
is_folder() { [[ -d $1 && ! -L $1 ]]; }

# name_folders: of the NUL-ended paths on stdin, gives each folder's inode and mode, a space, and its path.
name_folders() { xargs -0 ls -dlin | sed -nE 's|^ *([0-9]+) +(d[^ ]*) [^/]* (\.(/.*)?)$|\1\2 \3|p' | LC_ALL=C sort; }

# record_folders: if any were made. It spares a walk over the dependencies when none were.
record_folders() (
  local paths=()
  [[ -n ${made_folders-} ]] || exit 0
  if is_built; then paths=(.); else read_deps_paths || exit 0; fi
  cd "$copy" && find "${paths[@]}" "${passed_over[@]}" -type d -print0 | name_folders >"$copy.folders"
)

# drop_strangers: removes the touched folders that are not the ones we made there, or have another
# mode. A rename leaves no trace on what lies deeper in them.
drop_strangers() {
  local line
  [[ -s $job/changed ]] || return 0
  : >>"$copy.folders" && (cd "$copy" && name_folders) <"$job/changed" | LC_ALL=C comm -23 - "$copy.folders" >"$job/strangers" || return
  while IFS= read -r line; do
    [[ ${line#* } != . ]] && discard "$copy/${line#* }" || return
  done <"$job/strangers"
}

# list_touched PATHS...: each comes before what it holds, and is ended by a NUL. The ctime of a shared
# file also changes when another slot links it.
list_touched() (
  local path present=()
  cd "$copy" || exit
  for path; do ! exists "$path" || present+=("$path"); done
  ((${#present[@]})) || exit 0
  exec find "${present[@]}" "${passed_over[@]}" \( -type d -o -links 1 -o -newer "$copy.made" \) -cnewer "$copy.made" -print0 2>/dev/null
)

# mend CP_FLAGS PATHS...: makes them in the copy what they are in main. If it fails, they must be made anew.
mend() {
  local flags=$1 path replaced=''
  : >"$job/strangers" && list_touched "${@:2}" >"$job/changed" && drop_strangers || return
  [[ ! -s $job/strangers ]] || list_touched "${@:2}" >"$job/changed" || return
  while IFS= read -r -d '' path; do
    if [[ $path == "$replaced"/* ]]; then
      continue
    elif is_folder "$copy/$path" && is_folder "$tree/main/$path"; then
      mend_folder "$tree/main/$path" "$copy/$path" || return
    elif exists "$copy/$path"; then
      replaced=$path
      [[ $path != . ]] && discard "$copy/$path" && { ! exists "$tree/main/$path" || bring "$tree/main/$path" "$copy/$path"; } || return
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
  ((${#missing[@]} == 0)) || bring "${missing[@]}" "$2"
}

# bring FROM... TO
# shellcheck disable=SC2034
bring() { made_folders=1 && cp "$flags" "$@"; }
