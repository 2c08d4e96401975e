#!/usr/bin/env bats
# Services that are found by name, on loopback.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helper
load pool

# offer NODE TEXT: as $started.
offer() {
    MUSTER_HOME=$BATS_TEST_TMPDIR/$1 start muster service offer db "$2" -- sleep 100
}

# finds NODE TEXT...
finds() {
    [[ $(at "$1" service find db --all 2>/dev/null) == "$(printf '%s\n' "${@:2}")" ]]
}

@test "a service is found again after it moves, with the coordinator down" {
    serve
    for name in a b c d e; do worker "$name"; done
    offer a a:1
    first=$started
    same "$(at d service find db --wait 30)" a:1
    same "$(muster service find db --wait 30 --json | jq -r '.[].text')" a:1
    kill -9 "$coordinator"
    eventually finds e a:1
    offer c c:2
    eventually finds b c:2 a:1
    same "$(at b service find db)" c:2
    started=$first
    stop TERM
    same "$status" 143
    for name in a b c d e; do eventually finds "$name" c:2; done
}

@test "an offer outlives a restart of its node, and tasks find it" {
    serve
    worker a
    node=$started
    offer a here
    same "$(muster run --pool muster service find --wait 30 ::: db)" here
    kill -9 "$node"
    eventually finds state
    worker a
    eventually finds state here
}

@test "offer exits as its command does, and mistakes are named" {
    run -255 muster service find db
    mentions "$output" 'no `muster serve` or `muster join` runs here'
    serve
    run -7 muster service offer db x -- sh -c 'muster service find db --wait 30; exit 7'
    same "$output" x
    eventually finds state
    run -1 muster service find db
    run -255 muster service offer db x -- muster service offer db y -- true
    mentions "$output" 'another program on this node offers it'
    run -127 muster service offer other x -- ./absent
    run -255 muster service offer db $'two\nlines' -- true
    mentions "$output" 'one line'
    run -255 muster service offer db "$(printf %01025d 0)" -- true
    mentions "$output" 'at most 1024 bytes'
    run -255 muster service offer db x
    mentions "$output" 'offer NAME TEXT -- COMMAND'
}
