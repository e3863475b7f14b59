#!/usr/bin/env bash
# Prints the first $2 bytes of the file $1, less the first $3. Status 44 means that there is no such file.
set -o pipefail
[ -e "$1" ] || exit 44
[ "$2" -gt 0 ] || exit 0
head -c "$2" <"$1" | tail -c "+$(($3 + 1))"
