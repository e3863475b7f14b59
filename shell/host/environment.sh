# shellcheck shell=bash
# Gives tests the same environment however we were started.

# drop_credential NAME: unless a Pod's template has set it for the tests.
drop_credential() { [[ " ${SG_KEEP-} " == *" $1 "* || ${SG_KEEP-} == '*' ]] || unset "$1"; }

# exported_names: in order. A bash that was built without completion has no compgen.
exported_names() {
  compgen -e 2>/dev/null ||
    LC_ALL=C awk 'BEGIN { for (name in ENVIRON) if (name ~ /^[A-Za-z_][A-Za-z0-9_]*$/) print name }' | LC_ALL=C sort
}

# fix_environment PATH_MODE PATH_PREFIX: the mode is "login" to ask the login shell for its PATH.
fix_environment() {
  local name line
  if [[ $1 == login ]]; then
    # Commands on stdin, and a dash before its name, work for every kind of shell.
    while IFS= read -r line; do
      [[ $line != PATH=?* ]] || PATH=${line#PATH=}:$PATH
    done < <(echo 'echo; /usr/bin/env' | (exec -l "${SHELL:-/bin/sh}") 2>/dev/null)
  fi
  [[ -z $2 ]] || PATH=${2//\~\//$HOME/}:$PATH

  shopt -s nocasematch
  for name in $(exported_names); do
    case $name in
      SG_* | SHARDGATE_JOB_* | TOKENIZERS_*) ;;
      *TOKEN* | *SECRET* | *PASSW* | *PASSPHRASE* | *_PASS | *_PWD | *CREDENTIAL* | *_KEY | *_KEY_* | *APIKEY* | *_PAT | \
        *_AUTH | *_AUTH_* | *COOKIE* | *WEBHOOK* | *_DSN | SSH_AGENT_PID | *ASKPASS) drop_credential "$name" ;;
      # These would point a test, or our own git, at the caller's repository or ledger.
      GIT_DIR | GIT_WORK_TREE | GIT_INDEX_FILE | GIT_COMMON_DIR | GIT_PREFIX | GIT_OBJECT_DIRECTORY | GIT_CONFIG* | \
        GIT_ALTERNATE_* | GIT_QUARANTINE_PATH | GIT_SHALLOW_FILE | GIT_*_PATHSPECS | GIT_ATTR_SOURCE | GIT_NAMESPACE | \
        GIT_EXTERNAL_DIFF | SHARDGATE_* | LC_* | LANGUAGE | CDPATH | BASH_ENV) unset "$name" ;;
      *) [[ ${!name} != *://*:*@* ]] || drop_credential "$name" ;;
    esac
  done
  shopt -u nocasematch

  # Our own scripts and their tools are quicker without a locale, but a Mac's tar needs one.
  export PATH CI=true TZ=UTC LANG=C SG_LANG=C.UTF-8
  [[ $OSTYPE != darwin* ]] || LANG=en_US.UTF-8 SG_LANG=en_US.UTF-8
  SG_PAGE_KIB=$(getconf PAGESIZE 2>/dev/null)
  export SG_PAGE_KIB=$((${SG_PAGE_KIB:-4096} / 1024))
}
