#!/usr/bin/env bats
# A change of who may join a pool is acknowledged only once the ledger has synced it.
# shellcheck disable=SC2154

load helper
load pool

# waits_for_sync ARGUMENT...: muster says nothing while the ledger's sync hangs, and then succeeds.
waits_for_sync() {
    : >gate
    MUSTER_HOME=${home-$MUSTER_HOME} start muster "$@" >out 2>&1
    eventually grep -q waiting gate
    muster nodes >/dev/null # so the coordinator has had its turn to answer
    run ! gone "$started"
    [[ ! -s out ]]
    rm gate
    finish
    same "$status" 0
}

@test "a token, a login and a revocation each wait for the disk, and outlast a crash" {
    require cc
    cc -shared -fPIC -D_GNU_SOURCE -o disk.so "$BATS_TEST_DIRNAME/shared_disk.c"
    LD_PRELOAD=$PWD/disk.so DISK=$BATS_TEST_TMPDIR DISK_SYNC_GATE=$PWD/gate \
        ASAN_OPTIONS=${ASAN_OPTIONS-}:verify_asan_link_order=0 serve
    waits_for_sync invite --role user --uses 2
    token=$(grep -o 'muster1-[^ ]*' out | head -n 1)
    home=$BATS_TEST_TMPDIR/ada waits_for_sync login "$token" --name ada
    waits_for_sync revoke ada

    started=$coordinator stop KILL
    serve
    run ! at ada nodes
    mentions "$output" revoked
    at bob login "$token" --name bob
    run ! at eve login "$token" --name eve
    mentions "$output" 'used up'
}
