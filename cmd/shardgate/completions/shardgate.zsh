#compdef shardgate
_shardgate() {
  local -a offers
  offers=(${(f)"$(${~words[1]} __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  if [[ $offers[1] == :files ]]; then
    compset -P '--*='
    _files
  else
    compadd -a offers
  fi
}
# Loaded from fpath, this file is the function's body.
if [[ $funcstack[1] == _shardgate ]]; then _shardgate "$@"; else compdef _shardgate shardgate; fi
