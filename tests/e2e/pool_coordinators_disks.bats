#!/usr/bin/env bats
# Several coordinators need nobody to restart them when their disks fill.
# shellcheck disable=SC2154

load helper
load pool
load coordinators

# stored SIZE: prints the number of a job whose output has that size.
stored() {
    eventually muster submit 'head -c {} /dev/urandom' ::: "$1"
}

is_full() {
    [[ $(node_field "$1" .reason) == *'disk is full'* ]]
}

refuses_work() {
    [[ $(muster submit true ::: x 2>&1) == *'disk is full'*'muster remove'* ]]
}

@test "a coordinator whose disk fills steps aside, and returns when a job is removed" {
    small_disks a=48m
    three_coordinators
    worker w
    large=$(stored 20M)
    muster wait "$large"
    eventually holds_files 1 "/proc/${pid_of[a]}/root$BATS_TEST_TMPDIR/a/pool/store"
    fill a
    job=$(stored 1k)
    muster wait "$job"
    eventually is_full a
    leader_is_not a
    # This file comes before the removal in the log, and does not fit until then.
    muster wait "$(stored 8M)"
    eventually muster remove "$large"
    eventually grep -q 'has room again' a.log
    eventually holds_files 1 "/proc/${pid_of[a]}/root$BATS_TEST_TMPDIR/a/pool/store"
    eventually coordinators_are a b c
}

@test "with every disk full, jobs are still removed, and then work goes on" {
    small_disks a=48m b=48m c=48m
    three_coordinators
    worker w
    large=$(stored 20M)
    muster wait "$large"
    fill a b c
    eventually refuses_work
    old=$(with_role leader)
    halt "$old"
    coordinator "$old"
    eventually refuses_work
    same "$(eventually muster output "$large" | wc -c)" $((20 << 20))
    eventually muster remove "$large"
    muster wait "$(stored 1k)"
    eventually coordinators_are a b c
}

@test "a result that fits only on the leader's disk holds up no removal" {
    small_disks b=48m c=48m
    three_coordinators
    worker w
    first=$(stored 20M)
    muster wait "$first"
    second=$(eventually muster submit "echo >>$PWD/starts; head -c {} /dev/urandom" ::: 24M)
    eventually grep -q 'waits at w' b.log c.log
    eventually muster remove "$first"
    muster wait "$second"
    same "$(eventually muster output "$second" | wc -c) $(wc -l <starts)" "$((24 << 20)) 1"
    eventually coordinators_are a b c
}
