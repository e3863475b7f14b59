function __shardgate_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct | string unescape)
    set -l program $words[1]
    set -e words[1]
    set -l offers ($program __complete $words "$typed" 2>/dev/null)
    if test "$offers[1]" = :files
        set -l flag (string match -r '^--[^=]*=' -- "$typed")
        set -l path (string replace -r '^--[^=]*=' '' -- "$typed")
        string join \n -- "$flag"(__fish_complete_path "$path")
    else
        string join \n -- $offers
    end
end
complete -c shardgate -f -a '(__shardgate_complete)'
