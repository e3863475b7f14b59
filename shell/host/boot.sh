# shellcheck shell=bash
# Opens a conversation: finds our folder, asks for the scripts if they are new here, and hands over
# to the agent. Arguments: WORKDIR SCRIPTS_DIGEST AGENT_ARGS...
# The variable `alias` may replace the host's name in the path.

workdir=${1:-${XDG_CACHE_HOME:-$HOME/.cache}/shardgate}
case $workdir in
  /*) ;;
  *) workdir=$HOME/${workdir#\~/} ;;
esac
# Hosts may share a home, but not process ids or builds. A Mac's name changes with its network.
case $OSTYPE in
  darwin*) root=$workdir/mac ;;
  *) root=$workdir/${alias:-${HOSTNAME%%.*}} ;;
esac
bin=$root/bin/$2

if [[ ! -d $bin ]]; then
  echo lacks-scripts
  IFS= read -r files || exit 1
  # shellcheck disable=SC2317 # The controller's line calls it.
  put() { printf %s "$2" >"$bin.$$/$1" || exit 1; }
  mkdir -p "$workdir" && (umask 077 && mkdir -p "$bin.$$"/{host,assets}) || exit 1
  eval "$files"
  [[ -d $bin ]] || mv "$bin.$$" "$bin"
  rm -rf "$bin.$$"
fi
SG_ROOT=$root exec bash "$bin/host/agent.sh" "${@:3}"
