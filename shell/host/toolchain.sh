# shellcheck shell=bash disable=SC2154
# Notices when a tree was built with something that the host no longer has. What another toolchain,
# variable or secret made may no longer work, and at the base that would forgive a regression.

forget_outdated() {
  local secrets='' recorded
  if [[ -d $tree/main ]]; then
    first_line "$tree/tools"
    recorded=$REPLY
    name_toolchain "$job/tools" || return
    first_line "$job/tools"
    [[ $REPLY == "$recorded" ]] || { : >"$tree/stamp" && : >"$tree/deps" && : >"$tree/tools"; } || return
  fi
  [[ -z $SG_SETUP ]] || secrets=$(printf %s "$SG_ENV" | few_bits)
  first_line "$tree/secrets"
  [[ $REPLY == "$secrets" ]] || { : >"$tree/stamp" && echo "$secrets" >"$tree/secrets"; }
}

# few_bits: enough to tell that a secret has changed, and not what it is.
few_bits() {
  local sum
  sum=$(cksum) && echo $((${sum%%[!0-9]*} % 65521))
}

# name_toolchain FILE: as the tree's own commands see it. A shim may download a version, so this has a deadline.
name_toolchain() {
  : >"$1" || return
  [[ -d $tree/main/$SG_DIR ]] || return 0
  guard "$SG_SETUP_TIMEOUT" "$SG_SETUP_TIMEOUT" in_suite "$tree/main" write_toolchain "$1" "$(name_variables)"
  reap "$job" "$group"
  [[ $ending != timed-out ]] || { echo "asking the tools on PATH for their versions ran past the setup_timeout of $SG_SETUP_TIMEOUT s" >>"$job/log" && ending=setup; }
  [[ $ending == exited ]] && ending=broken
}

write_toolchain() { echo "$(describe_tools 2>/dev/null | LC_ALL=C sort | cksum) $2" >"$1"; }

# describe_tools: goes by sizes and dates and not by paths, which some version managers make anew for
# each shell. A shim stays the same through an upgrade, so it is asked, which costs a process.
describe_tools() {
  local tool tools=(/bin/sh) start option
  while IFS= read -r tool; do
    tools+=("$tool")
    IFS= read -r -d '' -n 2 start <"$tool"
    [[ $start == '#!' || $tool == */shims/* || $tool == */.volta/* || $tool == *cargo/bin/rustc || $tool == /snap/* ]] || continue
    case ${tool##*/} in go) option=version ;; java) option=-version ;; *) option=--version ;; esac
    "$tool" "$option" &
  done < <(type -P bun cargo cc dotnet go java node perl php python python3 ruby rustc)
  # shellcheck disable=SC2012
  LC_ALL=C ls -dLn "${tools[@]}" | sed 's| /.*||'
  wait
}

# name_variables: of the host's own, those that the config refers to, and those that installers and compilers obey.
name_variables() {
  local name
  for name in $(compgen -e); do
    case $name in
      # These differ from shell to shell, or Pod to Pod. What PATH leads to is looked at instead.
      PATH | PWD | TMPDIR | HOSTNAME | SG_* | SHARDGATE_*) continue ;;
      CC | CXX | *FLAGS | CGO_* | GOARCH | GOEXPERIMENT | JAVA_HOME | NODE_ENV | NODE_OPTIONS | RUSTUP_TOOLCHAIN | UV_PYTHON) ;;
      *) [[ " $SG_VARIABLES " == *" $name "* ]] || continue ;;
    esac
    echo "$name=${!name}"
  done | few_bits
}
