#!/usr/bin/env bash
# Runs a script: $3 with its escapes undone, or else the one on stdin, after a line with its size. $1$2
# marks where the login's noise ends. The lines are joined by semicolons and pass through any login
# shell in single quotes, so they hold no single quote, backslash or exclamation mark.

# Both options stop at the last byte, but only -N, which old versions lack, reads in blocks.
count=-n
[ "${BASH_VERSINFO[0]}" -lt 5 ] || count=-N
# One that was started ahead must not outlast a link that froze. See spareLife.
[ -n "$3" ] || read -r -t 60 size || exit
[ -n "$3" ] || LC_ALL=C IFS="" read -r -d "" "$count" "$size" script || exit
[ -z "$3" ] || printf -v script %b "$3"
printf %s%s "$1" "$2" >&2
printf %s%s "$1" "$2"
set --
# shellcheck disable=SC2154
eval "unset count size script;$script"
