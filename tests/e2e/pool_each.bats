#!/usr/bin/env bats
# muster each and muster nodes --probe, on a pool with relays.
# shellcheck disable=SC2016,SC2154
load helper
load pool

# A diamond with a tail: hub - (left, right) - far - tail.
diamond() {
    serve
    relay left
    local left=$address
    left_pid=$started
    relay right --slots 0
    right_pid=$started
    relay far --via "$left" --via "$address"
    far=$started
    worker tail --via "$address" --no-listen
    eventually probe_shows flood '.edges == 5'
}

# relay NAME [OPTION]...: starts a worker that listens at $address.
relay() {
    worker "$@" --listen 127.0.0.1:0
    address=$(address_of "$1")
}

# probe_shows ALGORITHM JQ-CONDITION
probe_shows() {
    muster nodes --probe "$1" --json | tee report | holds "$2"
}

@test "each runs once on every node, groups equal outputs and reduces numbers" {
    diamond
    run -0 muster each "echo \$MUSTER_NODE >>$PWD/ran; echo same"
    same "$output" '==> far, hub, left, right, tail <==' same
    same "$(sort ran)" far hub left right tail

    run -1 --separate-stderr muster each 'case $MUSTER_NODE in
        left | right) printf side ;; tail) echo sad >&2; exit 3 ;; *) echo middle ;; esac'
    same "$output" '==> far, hub <==' middle '==> left, right <==' side '==> tail: exit status 3 <=='
    same "$stderr" sad
    muster each --json printf "'a\0b'" | holds '.silent == [] and .groups[0].stdout == "a\u0000b"'

    local how expected numbers='case $MUSTER_NODE in
        hub) echo -1.5 ;; tail) echo " 100" ;; far) echo 7 ;; *) echo 2 ;; esac'
    while read -r how expected; do
        same "$(muster each --reduce "$how" "$numbers")" "$expected"
    done <<<$'min -1.5\nmax 100\nsum 109.5\nmean 21.9\nmedian 2'
    same "$(muster each --reduce sum echo 1000000000000001)" 5000000000000005
    run -1 --separate-stderr muster each --reduce median "[ \$MUSTER_NODE = left ] && echo 1,5 && exit; $numbers"
    same "$output" 4.5
    mentions "$stderr" "left out left: .* not one number: '1,5"

    run -5 muster each --json seq 100000
    holds '.groups | length == 1 and (.[0].stdout | length) == 65536 and (.[0].trouble | test("cut"))' <<<"$output"
}

@test "each names a frozen node and those behind it, and kills what outlasts the timeout" {
    diamond
    kill -STOP "$far"
    run -3 --separate-stderr muster each --timeout 2 \
        "echo began; [ \$MUSTER_NODE != left ] || { echo \$\$ >$PWD/slow; exec sleep 100; }"
    same "$output" '==> hub, right <==' began '==> left: timed out <==' began
    same "$stderr" 'muster: far, tail did not answer'
    gone "$(<slow)"
}

@test "each goes on when a relay dies, and its commands end when the user leaves" {
    diamond
    start muster each "echo \$\$ >>$PWD/sleepers; exec sleep 100"
    eventually has_lines 5 sleepers
    stop KILL
    # shellcheck disable=SC2046
    eventually gone $(<sleepers)

    start muster each "echo >>$PWD/began; until [ -e $PWD/go ]; do sleep 0.05; done" >out 2>err
    eventually has_lines 5 began
    kill -9 "$far"
    touch go
    finish
    same "$status $(<out) $(<err)" '2 ==> hub, left, right <== muster: far, tail did not answer'
    probe_shows echo '.nodes == 3 and .silent == ["far", "tail"]'
}

@test "answers that die with a relay come by another path, and no command runs again" {
    diamond
    kill -STOP "$right_pid" # so that the flood reaches far through left
    start muster each "echo \$MUSTER_NODE >>$PWD/began
        until [ -e $PWD/go ] || [ \$MUSTER_NODE = tail ]; do sleep 0.05; done" >out 2>err
    eventually has_lines 4 began
    kill -CONT "$right_pid"
    eventually has_lines 5 began
    kill -9 "$left_pid"
    touch go
    finish
    same "$status $(<out) $(<err)" '1 ==> far, hub, right, tail <== muster: left did not answer'
    same "$(sort began)" far hub left right tail
}

@test "a probe runs each algorithm on the real links" {
    diamond
    local algorithm
    probe_shows flood '.nodes == 5 and .messages == 2 * 5 - 5 + 1 and .source == "hub" and .time == .depth'
    probe_shows echo '.messages == 2 * 5'
    probe_shows convergecast '.messages == 5 - 1'
    for algorithm in dijkstra bellman-ford synchronizer alpha beta gamma covers; do
        probe_shows "$algorithm" '.tree | map([.name, .depth]) ==
            [["hub", 0], ["left", 1], ["right", 1], ["far", 2], ["tail", 3]]'
    done
    probe_shows beta '.setup_messages == 2 * 5 - 5 + 1 and .messages > 3 * .setup_messages'
    mentions "$(muster nodes --probe gamma)" '^messages +[0-9]+, of which [0-9]+ set the synchronizer up$'
    for algorithm in min-id extinction merge; do
        probe_shows "$algorithm" '.leader == "hub" and .agreeing == 5 and .tree[4].parent != null'
    done
    run -0 muster nodes --probe dijkstra
    mentions "$output" '^tail +far +3 +1 '
    run -255 muster nodes --probe gossip
    mentions "$output" 'one of flood, convergecast'
}

@test "a node's one slot keeps working while each runs there" {
    serve
    worker lone
    start muster each "echo >>$PWD/began; until [ -e $PWD/go ]; do sleep 0.05; done" >out
    eventually has_lines 2 began
    same "$(seq 200 | muster run --pool echo | wc -l)" 200
    touch go
    finish
    same "$status $(<out)" '0 ==> hub, lone <=='
}

@test "each needs a user, a command and sound options" {
    serve
    probe_shows merge '.leader == "hub" and .messages == 0'
    worker lone
    MUSTER_HOME=$BATS_TEST_TMPDIR/lone run -255 muster each touch "$PWD/ran"
    mentions "$output" "user's token"
    [[ ! -e ran ]]
    MUSTER_HOME=$BATS_TEST_TMPDIR/user muster login "$(muster invite --role admin)"
    MUSTER_HOME=$BATS_TEST_TMPDIR/user run -0 muster each --reduce sum echo 1
    same "$output" 2
    run -255 muster each --json
    mentions "$output" 'needs a command'
    run -255 muster each --reduce mode true
    mentions "$output" 'min, max'
    run -255 muster each "$(printf ': %0110000d' 0)"
    mentions "$output" 'command.*bytes'
}
