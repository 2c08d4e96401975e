#!/usr/bin/env bats
# The library's messages on one host.
# shellcheck disable=SC2154

load helper
load messages

@test "every scene plays between threads, and between processes" {
    plays bounded messenger --members 1
    plays bounded messenger --members 5
}

@test "bytes go through the rings where a process may not read another's memory" {
    local as=()
    ((EUID != 0)) || as=(setpriv --bounding-set -sys_ptrace)
    same "$(bounded "${as[@]}" messenger hide regions posts)" hide regions posts
}

@test "a member that waits uses no CPU" {
    same "$(bounded messenger idle)" idle
}

@test "a frozen member holds up no deadline, and gets nothing stale when it thaws" {
    same "$(bounded messenger frozen)" frozen
}

@test "a death is an error for those that need the member, and the others go on" {
    run -0 --separate-stderr bounded messenger --members 5 death survivors
    same "$output" death survivors
    same "$stderr" 'messenger: member 4 died of signal 9'
}

@test "members restart together, as often as is allowed, and die with their parent" {
    run -0 --separate-stderr bounded messenger --members 3 --restarts 2 restart
    same "$output" restart
    same "$stderr" 'messenger: member 2 died of signal 9; all start again'{,}
    run -137 bounded messenger --members 1 --restarts=1 restart
    start messenger "$PWD" stream
    eventually has_lines 1 progress
    stop KILL
    eventually gone "$(<client)" "$(<server)"
}

@test "a wrong option is named" {
    run -1 bounded muster-example-pingpong --members 257
    mentions "$output" '^--members takes a whole number up to 256'
    run -1 bounded muster-example-pingpong --members 0
    mentions "$output" 'from 1 to 256 members'
    run -1 bounded muster-example-pingpong --restarts
    mentions "$output" '^--restarts takes'
    run -1 bounded muster-example-pingpong --pool
    mentions "$output" 'has no pool'
    for example in pingpong jacobi replicas cooperation; do
        mentions "$(bounded "muster-example-$example" --help)" '^Example'
        run -2 bounded "muster-example-$example" nonsense
    done
}

@test "pingpong prints its round trip" {
    [[ $(bounded muster-example-pingpong 0) =~ ^round_trip_us\ [0-9]+\.[0-9]+$ ]]
}

@test "Jacobi's answer is the same in both forms and on any number of members" {
    right=$(jacobi_12)
    mentions "$right" '^steps [0-9]+ error [0-9.]+e-0[7-9]$'
    same "$(bounded muster-example-jacobi sync 12 --members 5)" "$right"
    same "$(bounded muster-example-jacobi no-wait 12 --members 7 --check)" "$right"
}

@test "a client and a server get one total in all five ways to cooperate" {
    for way in call rendezvous moves no-wait request; do
        run -0 bounded muster-example-cooperation "$way" --check
        mentions "$output" '^total 65ea7c678d7c2328 suspended [0-9]+%$'
    done
}

@test "one replica in three may lie or die, and two may not" {
    for faults in wrong 'right dead' 'dead right wrong --members 6'; do
        # shellcheck disable=SC2086
        same "$(bounded muster-example-replicas $faults 2>/dev/null)" 'balance 5050'
    done
    run -1 bounded muster-example-replicas wrong wrong
    mentions "$output" 'no majority'
    run -1 bounded muster-example-replicas dead dead
    mentions "$output" 'has died'
}
