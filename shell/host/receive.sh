# shellcheck shell=bash
# Takes in what the controller ships. Arguments: ROOT SCRIPTS_DIGEST PROJECT RUN VERB ARGS...

set -e
SG_ROOT=$1 project=$1/projects/$3
IFS= read -r PATH <"$1/runs/$4/path"
# shellcheck source=common.sh
. "$1/bin/$2/host/common.sh"
unset "${!GIT_@}"
mkdir -p "$project"/{lfs,manifests}
: >"$project/used"
arriving=$project/arriving.$$
trap 'rm -rf "$arriving"' EXIT

case $5 in
  lacking-lfs)
    while read -r oid; do [[ -f $project/lfs/$oid ]] || echo "$oid"; done
    ;;
  lfs)
    mkdir "$arriving"
    tar -xf - -C "$arriving"
    find "$arriving" -type f -exec sh -c 'mv -f "$@" "$0"' "$project/lfs" {} +
    ;;
  # pack OBJECT_FORMAT MANIFEST_NAME MANIFEST_FILES...: a manifest says that all of its commit is
  # here, so it is published last.
  pack)
    [[ -f $project/objects.git/HEAD ]] || GIT_DEFAULT_HASH=${6:-sha1} our_git init -q --bare --template= "$project/objects.git"
    our_git --git-dir="$project/objects.git" index-pack --stdin --fix-thin >/dev/null
    [[ -n $7 && ! -s $project/manifests/$7/modules ]] || exit 0
    rm -rf "$project/manifests/$7"
    mkdir "$arriving"
    printf %s "$8" >"$arriving/modules"
    printf %s "$9" >"$arriving/tags"
    printf %s "${10}" >"$arriving/shallow"
    printf %s "${11}" >"$arriving/lfs"
    mv "$arriving" "$project/manifests/$7"
    ;;
esac
