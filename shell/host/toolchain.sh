# shellcheck shell=bash disable=SC2154
# Notices when a tree was built with something that the host no longer has. What another toolchain,
# variable or secret made may no longer work, and at the base that would forgive a regression.

forget_outdated() {
  local secrets='' recorded
  if [[ -d $tree/main ]]; then
    first_line "$tree/tools"
    recorded=$REPLY
    [[ -z $recorded ]] || name_toolchain "$job/tools" || return
    first_line "$job/tools"
    [[ -n $recorded && $REPLY == "$recorded" ]] || { : >"$tree/stamp" && : >"$tree/deps" && : >"$tree/tools"; } || return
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

# name_toolchain FILE: as the tree's own commands see it. A shim may wait on a download, for a tool
# that the suite never starts. That leaves the name empty, which matches none.
name_toolchain() {
  local limit=$((SG_SETUP_TIMEOUT < 20 ? SG_SETUP_TIMEOUT : 20))
  : >"$1" || return
  [[ -d $tree/main/$SG_DIR ]] || { echo absent >"$1"; return; }
  guard "$limit" "$limit" in_suite "$tree/main" write_toolchain "$1" "$(name_variables)"
  reap "$job" "$group"
  if [[ $ending == timed-out ]]; then
    say "warning a version manager's shim on PATH did not tell its version in $limit s, so the next run installs again. Mend it, or take it off the PATH"
    : >"$1" && ending=exited
  fi
  [[ $ending == exited ]] && ending=broken
}

write_toolchain() { echo "$(describe_tools 2>/dev/null | LC_ALL=C sort | cksum) $2" >"$1"; }

# describe_tools: goes by sizes and dates and not by paths, which some version managers make anew for
# each shell. A shim stays the same through an upgrade, so it is asked, which costs a process.
describe_tools() {
  local tool tools=(/bin/sh) start
  while IFS= read -r tool; do
    tools+=("$tool")
    IFS= read -r -d '' -n 2 start <"$tool"
    [[ $start == '#!' || $tool == */shims/* || $tool == */.volta/* || $tool == *cargo/bin/rustc || $tool == /snap/* ]] || continue
    ask_version "$tool" </dev/null &
  done < <(type -P bun cargo cc dotnet go java node perl php python python3 ruby rustc)
  # The count of links is left out: installers link to what they have in store.
  # shellcheck disable=SC2012
  LC_ALL=C ls -dLn "${tools[@]}" | sed 's| /.*||; s|  *[0-9]*||; s|  *| |g'
  wait
}

# ask_version TOOL: the lines that hold a version, or else all. They go through a file, since a
# daemon that the shim starts would keep a pipe open.
ask_version() {
  local name=${1##*/}
  case $name in
    go) "$1" version ;;
    java) "$1" -version 2>&1 ;;
    *) "$1" --version ;;
  esac >"$job/version.$name"
  LC_ALL=C awk -v name="$name" '{ all = all $0 } /[0-9]\.[0-9]/ { some = some $0 } END { print name, (some == "" ? all : some) }' "$job/version.$name"
}

# name_variables: of the host's own, those that the config refers to, and those that installers and compilers obey.
name_variables() {
  local name
  for name in $(exported_names); do
    case $name in
      # These differ from shell to shell, or Pod to Pod. What PATH leads to is looked at instead.
      PATH | PWD | TMPDIR | HOSTNAME | SSH_AUTH_SOCK | SG_* | SHARDGATE_*) continue ;;
      CC | CXX | *FLAGS | CGO_* | GOARCH | GOEXPERIMENT | JAVA_HOME | NODE_ENV | NODE_OPTIONS | RUSTUP_TOOLCHAIN | UV_PYTHON) ;;
      *) [[ " $SG_VARIABLES " == *" $name "* ]] || continue ;;
    esac
    echo "$name=${!name}"
  done | few_bits
}
