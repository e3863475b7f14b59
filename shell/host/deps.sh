# shellcheck shell=bash disable=SC2154
# Spares a Pod the install: deps.paths come from the image, from a cache volume, or from the Pod
# that installed them. SG_HANDOFF is set only in Pods. An empty file there says that every Pod has them.

shares_deps() { [[ -n ${SG_HANDOFF-} && -n $SG_DEPS_PATHS ]]; }

# An install is bound to its path, so an archive fits only the tree with the same number.
cached_deps() { REPLY=$SG_DEPS_CACHE/$SG_PROJECT-$SG_IMAGE-$SG_SUITE-$SG_DEPS-$(name_variables)-${tree##*/}.tar; }
in_wanted_tree() { [[ $tree == */$SG_TREE.tree ]]; }

pack_deps() { (set -o pipefail && list_deps "$1" | tar -cf - -C "$1" --null -T -); }

restore_deps() {
  local archive
  shares_deps || return
  if image_has_deps; then
    (set -o pipefail && pack_deps "$SG_DEPS_IMAGE" | tar -xf - -C "$tree/main") && : >"$SG_HANDOFF" && return
  else
    cached_deps && archive=$REPLY
    [[ -s $SG_HANDOFF ]] && in_wanted_tree && archive=$SG_HANDOFF
    [[ -s $archive ]] || return
    touch -c "$archive" 2>/dev/null
    tar -xf "$archive" -C "$tree/main" && return
  fi
  # Half of an archive must not pass for an install.
  checkout "$tree/main" && exclude_from_changes "$tree/main" "${patterns[@]}"
  return 1
}

# The image's folder must have the commit's inputs, and no other file of the commit: an install
# that links to its own copy of the source would have that copy tested.
image_has_deps() {
  local pattern file inputs=$'\n' found
  [[ -d $SG_DEPS_IMAGE && -n $SG_DEPS_INPUTS ]] || return
  while IFS= read -r pattern; do
    found=
    while IFS= read -r -d '' file; do
      [[ -f $SG_DEPS_IMAGE/$file && $(sha256sum <"$SG_DEPS_IMAGE/$file") == "$(sha256sum <"$tree/main/$file")" ]] || return
      inputs+=$file$'\n' found=1
    done < <(our_git -C "$tree/main/$SG_DIR" ls-files -z --full-name -- ":(glob)$pattern")
    [[ -n $found ]] || return
  done <<<"$SG_DEPS_INPUTS"
  while IFS= read -r -d '' file; do
    [[ ! -e $SG_DEPS_IMAGE/$file || $inputs == *$'\n'"$file"$'\n'* ]] || return
  done < <(our_git -C "$tree/main" ls-files -z)
  IFS= read -r -d '' file < <(list_deps "$SG_DEPS_IMAGE")
}

# leaves_pod_alone: a Pod that is handed deps.paths would lack a browser or an interpreter that the
# install put elsewhere. Its tests would then fail at both commits, and be forgiven.
leaves_pod_alone() {
  local written
  while IFS= read -r written; do
    # Python's bytecode changes the date of the folder that it is put in.
    [[ ! -d $written/__pycache__ ]] || continue
    say "warning deps.install also wrote ${written:0:200}, which other Pods would lack, so each Pod installs. Put that in the image or make it in setup; if no test needs it, send it to \$TMPDIR"
    return 1
  done < <(list_written_in_pod 2>/dev/null)
}

# list_written_in_pod: since the install began. Other volumes are not entered, since they may be large and shared.
list_written_in_pod() {
  # The folder of the Pod's relay changes whenever the controller starts a command.
  local name home=${HOME%/} skipped=(-name __pycache__ -o -name 'shardgate.??????') parents=()
  for name in "$root" "$SG_TMP" "$SG_DEPS_CACHE" /dev /proc /sys /run /var/{cache,log,run} '/tmp/hsperfdata_*' \
    "$home"/{.npm,.node-gyp,.yarn,.bun,.pnpm-store,.local/{share,state}/pnpm,.config/go,go/pkg,.cargo/registry} \
    "$home"/.cache/{node,node-gyp,pnpm,yarn,.bun,pip,pip-tools,pipenv,pypoetry/{cache,artifacts},pdm,uv,go-build,composer}; do
    skipped+=(-o -path "$name")
  done
  for name in / /tmp /var/tmp "${SG_HANDOFF%/*}" "$home"{,/,/.cache,/.cache/pypoetry,/.cargo,/.config,/.local,/.local/{share,state},/go}; do
    parents+=(! -path "$name")
  done
  # That file was emptied just before the install.
  find "$home/" / -xdev \( "${skipped[@]}" \) -prune -o "${parents[@]}" -newer "$tree/deps" -print
}

# What cannot be saved is only installed again. Archives that no run has used for two weeks make room.
save_deps() {
  local part
  shares_deps && in_wanted_tree && leaves_pod_alone || return 0
  pack_deps "$tree/main" >"$SG_HANDOFF.part" && mv "$SG_HANDOFF.part" "$SG_HANDOFF" || return 0
  [[ -d $SG_DEPS_CACHE ]] || return 0
  find "$SG_DEPS_CACHE" -maxdepth 1 -name "$SG_PROJECT-*.tar*" -mtime +13 -exec rm -f {} +
  cached_deps && part=$REPLY.$HOSTNAME
  cp "$SG_HANDOFF" "$part" && mv "$part" "$REPLY" && return
  rm -f "$part"
  say "warning $SG_DEPS_CACHE is full or cannot be written, so the next run installs again. A new volume needs securityContext.fsGroup in the template"
}
