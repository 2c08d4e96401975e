#!/usr/bin/env bats
# Output that goes missing from its spool file before it is passed on.
# shellcheck disable=SC2016,SC2154

load helper

spool_is_whole() {
    [[ $(cat "$TMPDIR"/muster-*/output-* 2>/dev/null | wc -c) == 50001 ]]
}

# spoil OPTION COMMAND...: runs a task on a host, and applies the command to its one long line.
spoil() {
    # It stands for ssh to this machine.
    printf '#!/bin/sh\nexec sh\n' >connect
    chmod +x connect
    start muster run -S "$PWD/connect host" "$1" \
        "cd $PWD; ps -o ppid= \$PPID >agent; until [ -e gate ]; do sleep 0.05; done
        printf '%050000d\n' {}" ::: 7 >out 2>err
    eventually has_lines 1 agent
    agent=$(xargs <agent)
    kill -STOP "$agent"
    touch gate
    eventually spool_is_whole
    "${@:2}" "$TMPDIR"/muster-*/output-*
    kill -CONT "$agent"
    finish
    rm agent gate
    same "$status" 255
    mentions "$(<err)" 'output-'
    [[ ! -s out ]]
}

@test "a task is not done if its streamed line cannot be read whole" {
    spoil --line-buffer rm
    spoil --line-buffer truncate -s 100
}

@test "a task is not done if its grouped output cannot be read whole" {
    spoil --group rm
    spoil --group truncate -s 100
}
