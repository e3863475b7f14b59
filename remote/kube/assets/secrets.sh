# shellcheck shell=bash
# Follows environment.sh, whose rules say what looks like a credential. Prints values, each ended by a NUL:
# those of the variables in $1, and if $2 is set, of all that look like credentials but are not in $3.
for name in $1; do printf '%s\0' "${!name-}"; done
written=" $3 "
# shellcheck disable=SC2317,SC2329 # fix_environment calls it.
drop_credential() { [[ $written == *" $1 "* ]] || printf '%s\0' "${!1}"; }
[[ -z $2 ]] || fix_environment keep ''
