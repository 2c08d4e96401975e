#!/usr/bin/env bats
# The library's messages in a pool.
# shellcheck disable=SC2154

load helper
load pool
load messages

# Waits until the stream scene has sent 20 more messages.
streams_on() {
    touch progress
    eventually has_lines $(($(wc -l <progress) + 2)) progress
}

@test "every scene plays over direct links, and through a relay" {
    serve --slots 1
    worker a
    worker b --via "$(address_of a)"
    plays bounded messenger --pool --members 3
    same "$(bounded messenger --pool --members 3 --relay regions posts)" regions posts
    same "$(bounded muster-example-jacobi no-wait 12 --pool --members 3)" "$(jacobi_12)"
    run -1 bounded muster-example-replicas --pool
    mentions "$output" "4 members must run at once, but the pool's slots are 3"
}

@test "no message is lost or repeated when the coordinator restarts under it" {
    serve
    worker a
    worker b
    start messenger "$PWD" stream --pool --relay >out
    group=$started
    streams_on
    started=$coordinator stop KILL
    serve
    streams_on
    touch stop
    started=$group finish
    same "$status $(<out)" '0 stream'
}

@test "direct links need no coordinator, and a port that moves is found again" {
    serve
    worker a
    worker b
    start messenger "$PWD" stream moving --pool >out
    group=$started
    streams_on
    started=$coordinator stop KILL
    streams_on
    touch stop
    eventually test -e moved
    serve
    started=$group finish
    same "$status $(<out)" '0 stream' moving
}

@test "a death is told to the others, or restarts all" {
    serve --slots 1
    worker a --slots 3
    same "$(bounded messenger --pool --members 3 death survivors)" death survivors
    same "$(bounded muster-example-replicas --pool dead)" 'balance 5050'
    run -0 --separate-stderr bounded messenger --pool --members 4 --restarts 2 restart
    same "$output" restart
    same "$stderr" 'messenger: member 3 died of signal 9; all start again'{,}
}

@test "under --together no member outlives another" {
    serve --slots 3
    run ! muster run --pool --together -N0 messenger death survivors ::: 1 2 3
    mentions "$output" 'task 1 failed: task 3 of its group failed'
    run ! grep -x survivors <<<"$output"
}

@test "a lost worker restarts the group, and an interrupt cancels it" {
    serve
    declare -A workers
    for name in a b c; do
        worker "$name"
        workers[$name]=$started
    done
    start messenger "$PWD" stream --pool --restarts 1 2>err
    group=$started
    streams_on
    name=$(tr '\0' '\n' <"/proc/$(<server)/environ" | sed -n 's/^MUSTER_NODE=//p')
    started=${workers[$name]} stop TERM
    eventually has_lines 2 server
    streams_on
    mentions "$(<err)" 'member . .*; all start again'
    started=$group stop INT
    same "$status" 130
    eventually gone "$(tail -1 client)" "$(tail -1 server)"
}
