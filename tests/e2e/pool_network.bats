#!/usr/bin/env bats
# Links that break, clocks that differ, and who may join.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helper
load pool

# middlebox [SOCAT-OPTION]...: relays one connection, as $relay. Tokens then name it.
middlebox() {
    : >relay.log
    start socat -d -d "$@" "TCP-LISTEN:${relay_port-0},bind=127.0.0.1,reuseaddr${up_limit-}" \
        "TCP:127.0.0.1:$port${down_limit-}" 2>>relay.log
    relay=$started
    eventually grep -q 'listening on' relay.log
    relay_port=$(sed -n 's/.*listening on .*:\([0-9]*\)$/\1/p' relay.log)
}

# Enrols worker a through the middlebox, and leaves it to be started.
enrol_through_middlebox() {
    require socat
    serve
    middlebox
    kill "$coordinator"
    eventually gone "$coordinator"
    serve --advertise "127.0.0.1:$relay_port"
    launch_worker a
    eventually gone "$relay"
    eventually grep -q 'no link' a.log
}

@test "21: heartbeats keep a quiet link, and if it drops anyway the task runs once" {
    enrol_through_middlebox
    middlebox -T 4 -x
    job=$(muster submit 'echo x >>starts; until [ -e go ]; do sleep 0.02; done; echo' ::: x)
    eventually test -e starts
    # Four heartbeats span more than the middlebox would wait in silence.
    before=$(grep -c '^>' relay.log)
    eventually relayed $((before + 4))
    kill -9 "$relay"
    middlebox
    touch go
    muster wait "$job"
    same "$(muster output "$job"; cat starts)" x x
}

relayed() {
    (($(grep -c '^>' relay.log) >= $1))
}

@test "20, 26: a link cut in the middle of a file gives one whole result" {
    enrol_through_middlebox
    head -c 12M /dev/urandom >input
    # Each link carries less than a file, so only transfers that resume can end.
    local limit=,readbytes=9000000
    down_limit=$limit middlebox
    job=$(muster submit --transferfile {} --return copy "echo x >>'$PWD/starts'; tac {} >copy" ::: input)
    eventually gone "$relay"
    [[ ! -e starts ]]
    down_limit=$limit up_limit=$limit middlebox
    eventually gone "$relay"
    job_has "$job" '.done == 0'
    up_limit=$limit middlebox
    muster wait "$job"
    muster fetch "$job" back
    tac input | cmp - back/copy
    same "$(cat starts; ls -A back)" x copy
}

@test "22: a clock that is a day behind, or jumps a month either way, changes nothing" {
    library=$(compgen -G '/usr/lib/*/faketime/libfaketimeMT.so.1') || skip "libfaketime is missing"
    serve
    echo -1d >offset
    token=$(muster invite)
    # ASan's allocator must not read the clock, since libfaketime allocates.
    MUSTER_HOME=$BATS_TEST_TMPDIR/a start env LD_PRELOAD="$library" FAKETIME_NO_CACHE=1 \
        FAKETIME_TIMESTAMP_FILE="$PWD/offset" FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1 \
        ASAN_OPTIONS="${ASAN_OPTIONS-}:verify_asan_link_order=0:allocator_release_to_os_interval_ms=-1" \
        muster join "$token" --name a --slots 1 2>a.log
    job=$(muster submit --timeout 1h 'echo {} >new; mv new offset; date +%s' '#' ::: +30d -30d +0)
    muster wait "$job"
    mapfile -t times < <(muster output "$job")
    ((times[0] - times[2] > 29 * 86400 && times[2] - times[1] > 29 * 86400))
}

@test "31: hosts that share one home are different workers" {
    require_namespaces
    serve
    token=$(muster invite)
    for host in left right; do
        MUSTER_HOME=$BATS_TEST_TMPDIR/shared start unshare -ru sh -c \
            'hostname "$0" && exec muster join "$1" --slots 1' "$host" "$token" 2>"$host.log"
    done
    eventually node_is left ready
    eventually node_is right ready
    run -0 muster run --pool ': >on.$MUSTER_NODE; until [ -e on.left -a -e on.right ]; do sleep 0.02; done; :' ::: 1 2
}

@test "a pool works over IPv6" {
    require_namespaces
    run -0 bounded unshare -rn bash -ec '
        ip link set lo up
        muster serve --listen "[::1]:7070" --slots 0 --name hub 2>serve.log & hub=$!
        eventually grep -qs serving serve.log
        MUSTER_HOME=$PWD/a muster join "$(muster invite | tee token)" --name a 2>a.log & a=$!
        trap "kill $hub $a; wait" EXIT
        muster run --pool "echo \$MUSTER_NODE" ::: x 2>/dev/null'
    same "$output" 'a x'
}

@test "a spent token, a revoked worker and a worker that submits are refused and logged" {
    serve
    token=$(muster invite --uses 1)
    worker a
    MUSTER_HOME=$PWD/b run -255 muster join "$token" --name b
    mentions "$output" 'spent|used'
    MUSTER_HOME=$BATS_TEST_TMPDIR/a run -255 muster submit touch ::: made
    mentions "$output" 'worker may not'
    muster revoke a
    finish
    MUSTER_HOME=$BATS_TEST_TMPDIR/a run -255 muster join
    mentions "$output" revoked
    for cause in 'spent|used' 'worker may not' revoked; do
        mentions "$(<serve.log)" "$cause"
    done
    [[ ! -e made ]]
}
