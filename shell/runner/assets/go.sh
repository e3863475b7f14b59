# shellcheck shell=bash
# Puts go-test.sh in the place of "go test" in the command, so that it gets the flags as the shell
# splits them, in the environment that the rest of the command sets up.

cd -P . || exit
export SHARDGATE_GO_MODE=$1 SHARDGATE_GO_ROOT=$PWD
go_test='^(.*[[:space:];&|(])?([^[:space:];&|(]*go[0-9.]*)[[:space:]]+test([[:space:]].*)?$'
[[ $SHARDGATE_COMMAND =~ $go_test ]] || exit 2
# With a trap, the shell waits for what it started, which has a last word on a hung package.
trap 'exit 143' TERM
eval "${BASH_REMATCH[1]}"'"$BASH" "$SHARDGATE_ASSETS/go-test.sh" '"${BASH_REMATCH[2]}${BASH_REMATCH[3]}"
