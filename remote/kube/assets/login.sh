# shellcheck shell=bash
# Takes on the login shell's environment: kubectl, its credential plugins and KUBECONFIG are often
# set up only there. Every shell can read this command from its input; tcsh cannot take -l with -c.
eval "$(echo "exec bash -c 'echo; echo shardgate-environment; export -p'" |
  "${SHELL:-bash}" -l 2>/dev/null | sed '1,/^shardgate-environment$/d')" 2>/dev/null
