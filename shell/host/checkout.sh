# shellcheck shell=bash disable=SC2154
# Makes a folder a clean git work tree of the commit in `manifest`, borrowing the project's objects.

# checkout DIR [KEEP_PATTERNS...]: files that match a pattern survive, if untracked.
checkout() {
  local top=$1 commit path oid dir keep=() pattern
  for pattern in "${@:2}"; do keep+=(-e "$pattern"); done
  # A power cut can leave it empty, and the folder would then keep the commit that it has.
  [[ -s $manifest/modules ]] || { echo "$manifest is damaged" >&2 && return 1; }
  while read -r commit path; do
    dir=$top/$path && dir=${dir%/.}
    renew_repository "$dir" && drop_former_modules "$top" "$dir" || return
    [[ ! -s $manifest/shallow ]] || cp "$manifest/shallow" "$dir/.git/shallow"
    [[ $path != . || ! -s $manifest/tags ]] || cp "$manifest/tags" "$dir/.git/packed-refs"
    switch_commit "$dir" "$commit" && our_git -C "$dir" clean -qffdx ${keep[@]+"${keep[@]}"} || return
    exclude_from_changes "$dir" "${@:2}"
    keep=() && set -- "$top"
  done <"$manifest/modules"

  [[ -s $manifest/lfs ]] || return 0
  while read -r oid path; do
    cat "$project/lfs/$oid" >"$top/$path" || return
  done <"$manifest/lfs"
}

# switch_commit DIR COMMIT: git leaves an unchanged file as it is, even if other attributes now give it
# other line endings or another encoding. Without an index it writes them all.
switch_commit() {
  if [[ -f $1/.git/index ]] && ! our_git -C "$1" diff-index --cached --quiet "$2" -- ':(glob)**/.gitattributes'; then
    our_git -C "$1" checkout -q --force --detach "$2" && rm "$1/.git/index" || return
  fi
  our_git -C "$1" checkout -q --force --detach "$2"
}

# renew_repository DIR: the hooks, settings and refs that an install or a test made go. The index stays,
# so that only the files that differ are written.
renew_repository() {
  local entry old=()
  for entry in "$1"/.git/*; do [[ $entry == */index ]] || old+=("$entry"); done
  [[ -d $1/.git ]] || old=("$1/.git")
  ((${#old[@]} == 0)) || discard "${old[@]}" || return
  # Older versions of git refuse the options that say the same.
  GIT_DEFAULT_HASH=${SG_OBJECT_FORMAT:-sha1} GIT_DEFAULT_REF_FORMAT=files our_git init -q --template="$project/template" "$1" &&
    echo "$project/objects.git/objects" >"$1/.git/objects/info/alternates"
}

# drop_former_modules TOP DIR: git neither removes nor cleans a submodule's folder, so one that the
# manifest no longer has would keep the files of another commit.
drop_former_modules() {
  local path
  [[ -f $2/.gitmodules ]] || return 0
  while IFS= read -r path; do
    path=$2/${path#*$'\t'}
    [[ $(<"$manifest/modules")$'\n' == *" ${path#"$1/"}"$'\n'* ]] || discard "$path" || return
  done < <(our_git -C "$2" -c core.quotePath=false ls-files --stage | grep -a '^160000 ')
}

# exclude_from_changes DIR PATTERNS...: caches and dependencies are not what a test left behind.
exclude_from_changes() { printf '%s\n' __pycache__/ .pytest_cache/ "${@:2}" >"$1/.git/info/exclude"; }

# each_module TOP COMMAND...: runs it with each work tree's folder after its arguments, and `commit` set.
each_module() {
  local commit path
  while read -r commit path; do
    "${@:2}" "$1/$path" </dev/null || return
  done <"$manifest/modules"
}

# copy_index FROM TO: by an index's date git knows which files to read again. With a later one, it would
# miss an edit that kept a file's size in the second of its checkout.
copy_index() { cp -p "$1" "$2"; }

# remember_state DIR: an index of our own holds what setup or LFS changed, so that only what a test
# changes shows, while the test's own `git status` is as it would be anywhere.
remember_state() {
  copy_index "$1/.git/index" "$1/.git/ours" && GIT_INDEX_FILE=.git/ours our_git -C "$1" add --all 2>/dev/null
  keep_untracked "$1"
}

# remember_index DIR: git replaces the index and never writes into it, so a link keeps what it was.
remember_index() { ln -f "$1/.git/index" "$1/.git/clean"; }

# keep_untracked DIR: what our index lacks at this moment is never cleaned away.
keep_untracked() {
  local path special
  while IFS= read -r -d '' path; do
    for special in \\ '*' '?' '['; do path=${path//"$special"/\\$special}; done
    echo "/$path"
  done < <(GIT_INDEX_FILE=.git/ours our_git -C "$1" ls-files -z --others --directory --exclude-from=.git/info/exclude) >"$1/.git/kept"
  cat "$1/.git/kept" >>"$1/.git/info/exclude"
}

# drop_ignored DIR: removes what tests made and git ignores.
drop_ignored() {
  local keep=() pattern
  choose_index "$1"
  while IFS= read -r pattern; do keep+=(-e "$pattern"); done <"$1/.git/info/exclude" &&
    GIT_INDEX_FILE=$REPLY our_git -C "$1" clean -qffdx "${keep[@]}"
}

choose_index() { if [[ -f $1/.git/ours ]]; then REPLY=.git/ours; else REPLY=.git/clean; fi; }

# save_changes DIR: appends what was changed to the job's patch, and sets `changed`. It writes nothing there.
save_changes() {
  local index prefix=${1#"$copy/"}/
  choose_index "$1" && index=$REPLY
  changed=$(GIT_INDEX_FILE=$index our_git -C "$1" ls-files --modified --others --exclude-standard) || return
  [[ -n $changed ]] || return 0
  prefix=${prefix#./}
  copy_index "$1/$index" "$job/index" || return
  GIT_INDEX_FILE=$job/index our_git -C "$1" add --intent-to-add --ignore-removal . 2>/dev/null
  GIT_INDEX_FILE=$job/index our_git -C "$1" diff --ignore-submodules "--src-prefix=a/$prefix" "--dst-prefix=b/$prefix" |
    head -c "$SG_LOG_END" >>"$job/patch"
}

# restore_module DIR: saves what was changed, and undoes it.
restore_module() {
  local changed
  # A test may also have staged, committed or checked out.
  [[ $1/.git/index -ef $1/.git/clean ]] || ln -f "$1/.git/clean" "$1/.git/index" || return
  first_line "$1/.git/HEAD"
  [[ $REPLY == "$commit" ]] || echo "$commit" >"$1/.git/HEAD" || return
  save_changes "$1" || return
  [[ -n $changed ]] || return 0
  choose_index "$1"
  GIT_INDEX_FILE=$REPLY our_git -C "$1" clean -qffd && GIT_INDEX_FILE=$REPLY our_git -C "$1" checkout-index --all --force --index
}
