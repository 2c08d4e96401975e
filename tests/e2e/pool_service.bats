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

# start_offerer NODE: starts tests/offerer there. `tell LINE` gives it a line, and prints its answer.
start_offerer() {
    mkfifo orders answers
    exec {orders}<>orders {answers}<>answers
    MUSTER_HOME=$BATS_TEST_TMPDIR/$1 start sh -c 'exec "$0" <orders >answers' "$MUSTER_BUILD/tests/offerer"
}

tell() {
    local answer
    echo "$1" >&"$orders"
    read -rt 60 -u "$answers" answer
    echo "$answer"
}

# told LINE ANSWER
told() {
    [[ $(tell "$1") == "$2" ]]
}

@test "a program offers, updates, finds and withdraws, through a restart of its node" {
    start_offerer a
    offerer=$started
    mentions "$(tell 'offer db one')" 'no `muster serve` or `muster join` runs here'
    mentions "$(tell 'update two')" 'no `muster serve` or `muster join` runs here'
    mentions "$(tell 'find db 0 1')" '^-1 cannot reach'
    serve
    worker b
    worker a
    node=$started
    same "$(tell offer)" "a service's name has 1 to 255 bytes"
    same "$(tell 'offer db one')" ok
    mentions "$(tell 'offer db again')" 'another program on this node offers it'
    eventually finds b one
    mentions "$(tell "update $(printf %01025d 0)")" 'at most 1024 bytes'
    same "$(tell 'update two')" ok
    eventually finds b two
    same "$(tell withdraw; tell 'offer db three')" ok ok
    kill -9 "$node"
    eventually told offered no
    eventually finds b
    worker a
    eventually finds b three
    same "$(tell offered)" yes
    offer b other
    eventually told 'find db 30 4' '2 other three'
    eventually told 'find db 30 1' '1 other'
    same "$(tell 'find absent 0.1 4')" 0
    # A child that it leaves behind does not keep the offer.
    tell fork >>pids
    same "$(tell 'update four')" ok
    eventually finds b four other
    started=$offerer stop KILL
    eventually finds b other
    kill "$(tail -1 pids)"
}

@test "the example's client finds its server" {
    serve
    worker a
    MUSTER_HOME=$BATS_TEST_TMPDIR/a start muster-example-squares serve 127.0.0.1
    same "$(muster-example-squares ask 12)" 144
}

# has_grid NAME JQ-CONDITION
has_grid() {
    at a service grid "$1" --json | holds "$2"
}

# offers NODE NAME TEXT
offers() {
    [[ $(at "$1" service find "$2") == "$3" ]]
}

is_reshaped_by_writing() {
    for n in {1..50}; do tell "update $n"; done >/dev/null
    has_grid written '.offer == 2 and .find == 4'
}

@test "a name that is often written gets a shape of its own" {
    serve
    for name in a b c d e f g h; do launch_worker "$name"; done
    eventually has_grid written '.members == 8 and .offer == 4 and .find == 2'
    start_offerer a
    same "$(tell 'offer written 0')" ok
    eventually is_reshaped_by_writing
    eventually has_grid other '.offer == 4 and .find == 2'
    eventually offers h written 50
    mentions "$(at a service grid written)" 'an offer  reaches'
}
