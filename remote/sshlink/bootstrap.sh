#!/usr/bin/env bash
# Runs the script that is the first $1 bytes of stdin, and leaves it the rest. $2$3 marks where the
# login's noise ends. The lines are joined by semicolons and pass through any login shell in single
# quotes, so they hold no single quote, backslash or exclamation mark.

# Both options stop at the last byte, but only -N, which old versions lack, reads in blocks.
count=-n
[ "${BASH_VERSINFO[0]}" -lt 5 ] || count=-N
LC_ALL=C IFS="" read -r -d "" "$count" "$1" script || exit
printf %s%s "$2" "$3" >&2
printf %s%s "$2" "$3"
set --
# shellcheck disable=SC2154
eval "unset count script;$script"
