# shellcheck shell=bash
# A Pod's first process. It ends the Pod once the file $1 has not been made anew for $2 seconds.
trap 'exit 143' TERM INT
for tool in base64 find git grep mkfifo mktemp rm sha256sum sleep tar; do
  command -v "$tool" >/dev/null || { echo "the image has no $tool"; exit 127; }
done
renewed=$SECONDS
while ((SECONDS - renewed <= $2)); do
  sleep 2 &
  wait $!
  if [[ -e $1 ]]; then
    rm -f "$1"
    renewed=$SECONDS
  fi
done
echo "nothing was heard from shardgate for $2 seconds"
