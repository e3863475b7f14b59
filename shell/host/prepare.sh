# shellcheck shell=bash disable=SC2154,SC2034
# Sets a suite up at one commit. A suite, with those set up alike, has a few numbered trees, each held
# by one run and at one commit. Their paths never change, because installs and build caches are bound to a path.

prepare() {
  local trees=$project/trees/$SG_SUITE tree='' keeper
  mkdir -p "$trees" "$project/template/info" "$scratch" || return
  : >"$project/used"
  first_line "$run/keeper" && keeper=$REPLY
  choose_tree || return
  [[ -z $SG_INSTALL$SG_SETUP || -e $run/live/$SG_KEY ]] || forget_outdated || return
  first_line "$tree/stamp"
  if [[ $REPLY != "$SG_KEY" ]]; then
    : >"$tree/stamp"
    [[ ! -d $tree/cache ]] || discard "$tree/cache"
    [[ -z $SG_INSTALL$SG_SETUP ]] || { build_tree && name_toolchain "$tree/tools"; } || return
    echo "$SG_KEY" >"$tree/stamp"
  fi
  [[ -e $run/live/$SG_KEY ]] || share_copy || return
  echo "$tree" >"$run/live/$SG_KEY" && ending=exited
}

# share_copy: makes the copy for the runners whose slots share one. It is not worth it in a Pod, which
# is one slot, nor safe for tests that wrote into the tree in the last run.
share_copy() {
  local copy=$tree/shared installed
  [[ -n $SG_SHARED_COPY && -z ${SG_HANDOFF-} ]] || return 0
  [[ ! -e $tree/littered ]] || { rm "$tree/littered"; return; }
  first_line "$tree/deps"
  installed=$REPLY
  fill_copy && echo ready >"$run/live/$SG_KEY.shared"
}

# A tree that is already at this commit is best. Else the lowest free one is taken, so that from
# run to run the first commit asked for lands on the last run's first.
choose_tree() {
  local stamp
  first_line "$run/live/$SG_KEY.tree" && tree=$REPLY && return
  [[ -n ${SG_TREE-} ]] && claim "$trees/$SG_TREE" "$keeper" && tree=$trees/$SG_TREE.tree
  [[ -n $tree ]] || for stamp in "$trees"/*.tree/stamp; do
    first_line "$stamp" && [[ $REPLY == "$SG_KEY" ]] && claim "${stamp%.tree/stamp}" "$keeper" && tree=${stamp%/stamp} && break
  done
  [[ -n $tree ]] || { claim_lowest "$trees" 999 "$keeper" && tree=$trees/$REPLY.tree; } || return
  mkdir -p "$tree" && : >"$tree/used" && echo "$tree" >"$run/live/$SG_KEY.tree"
}

deps_intact() {
  local path
  first_line "$tree/deps" && [[ ${REPLY% *} == "$SG_DEPS" && -s $tree/deps.paths ]] || return
  while IFS= read -r -d '' path; do
    [[ -e $tree/main/$path ]] || return
  done <"$tree/deps.paths"
  deps_untouched
}

build_tree() {
  local patterns=() install='' lasts=$SG_DEPS
  read_deps_patterns
  take_tokens "$root/installs" 4 1 86400 || return
  if deps_intact && undo_setup; then
    checkout "$tree/main" ${patterns[@]+"${patterns[@]}"} || return
  else
    # Nothing of the last install stays: a dependency that was dropped must be missed.
    : >"$tree/deps" && : >"$tree/deps.sums" && checkout "$tree/main" || return
    exclude_from_changes "$tree/main" ${patterns[@]+"${patterns[@]}"}
    install=$SG_INSTALL
  fi
  # The suite may be newer than this commit.
  [[ -d $tree/main/$SG_DIR ]] || { : >"$tree/deps.paths" && return; }
  if [[ -n $install ]] && ! restore_deps; then
    build_step deps.install "$install" || return
    if installs_only_deps; then save_deps; else lasts=once; fi
  fi
  [[ -z $install ]] || { list_deps "$tree/main" >"$tree/deps.paths" && own_deps && record_install; } || return
  [[ -z $SG_SETUP ]] || build_step setup "$SG_SETUP" || return

  list_deps "$tree/main" >"$tree/deps.paths" && list_unlinked >"$tree/unlinked" && record_deps || return
  [[ -z $install ]] || echo "$lasts $$$RANDOM" >"$tree/deps"
  # If nothing was made outside deps.paths, slots can follow by git alone.
  if [[ -n $SG_SETUP ]] || ! each_module "$tree/main" is_pristine; then echo built; fi >"$tree/built"
}

# installs_only_deps: what else it made would be missing from a commit for which it was skipped.
installs_only_deps() {
  local extra
  [[ -n $SG_DEPS_PATHS ]] || return 0
  extra=$(our_git -C "$tree/main" ls-files --others --directory --no-empty-directory --exclude-from=.git/info/exclude)
  [[ -n $extra ]] || return 0
  extra=${extra%%$'\n'*}
  say "warning deps.install also made ${extra:0:200}, so it is run anew for each commit. Make that in setup, or add it to deps.paths if deps.inputs alone decide it"
  return 1
}

# list_deps WORK_TREE: what deps.paths matches there, each ended by a NUL.
list_deps() {
  local pattern excludes=()
  for pattern in ${patterns[@]+"${patterns[@]}"}; do excludes+=(-x "$pattern"); done
  ((${#excludes[@]} == 0)) ||
    our_git -C "$1" --git-dir="$tree/main/.git" --work-tree=. ls-files -z --others --ignored --directory "${excludes[@]}"
}

is_pristine() { [[ -z $(our_git -C "$1" ls-files --modified --others --directory --exclude-from=.git/info/exclude) ]]; }

read_deps_patterns() {
  local pattern
  while IFS= read -r pattern; do
    [[ -z $pattern ]] || patterns+=("$pattern")
  done <<<"$SG_DEPS_PATHS"
}

build_step() {
  suite_step "$tree/main" "$@"
  local failed=$?
  reap "$job" "$group"
  ((failed)) || ending=broken
  return $failed
}
