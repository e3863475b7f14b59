# shellcheck shell=bash
_shardgate() {
  local line=${COMP_LINE:0:COMP_POINT} words offer typed kept
  # COMP_WORDS is also cut at = and :, so the line is split afresh.
  # shellcheck disable=SC2162 # a backslash here is the user's quoting
  read -a words <<<"$line"
  [[ $line == *[^\\][[:space:]] ]] && words+=("")
  typed=${words[${#words[@]} - 1]}
  # Bash replaces only what follows the last such cut.
  kept=${typed%"${typed##*[=:]}"}
  COMPREPLY=()
  while IFS= read -r offer; do
    if [[ $offer == :files ]]; then
      compopt -o default 2>/dev/null
      return 0
    fi
    printf -v offer %q "${offer#"$kept"}"
    COMPREPLY+=("${offer//\\,/,}")
  done < <("${1/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)
}
complete -F _shardgate shardgate
