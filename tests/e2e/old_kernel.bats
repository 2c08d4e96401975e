#!/usr/bin/env bats
# Muster on a kernel as old as Linux 4.18, which a seccomp filter imitates.
# shellcheck disable=SC2016,SC2154

load helper
load pool

# From here on, the name muster runs under the filter.
use_old_kernel() {
    mkdir bin
    printf '#!/bin/bash\nexec "%s" kernel "%s" "$@"\n' "$MUSTER_BUILD/tests/old_kernel" "$(type -P muster)" >bin/muster
    chmod +x bin/muster
    PATH=$PWD/bin:$PATH
}

@test "commands keep their output and status, and timeouts end them" {
    use_old_kernel
    run -2 muster run -k --timeout 1 ::: 'sleep 0.1; echo late' 'echo failed; exit 3' 'exec sleep 100'
    same "${lines[*]:0:2}" 'late failed'
    same "$(seq 100000 | muster run -k --pipe --block 100k cat | cksum)" "$(seq 100000 | cksum)"
    run -0 muster run -u echo ::: direct
    same "$output" direct
}

@test "functions are called" {
    use_old_kernel
    run -0 muster run -k --function "$MUSTER_BUILD/tests/functions:show" ::: a b
    same "$output" '1 - work [show] [a]' '2 - work [show] [b]'
}

@test "a host is reached, and its end is seen" {
    use_old_kernel
    printf '#!/bin/sh\nexec sh\n' >connect
    chmod +x connect
    run -0 muster run -S "$PWD/connect host" echo ::: there
    same "$output" there
    run -255 --separate-stderr muster run -S 'false host' echo ::: nowhere
    mentions "$stderr" 'ended with status 1'
}

@test "a worker asks its probe, runs a task, and is stopped" {
    use_old_kernel
    serve
    touch busy
    launch_worker a --busy-if "test -e $PWD/busy" --idle-after 0 \
        --ignore cpu,terminal,desktop,battery,memory
    eventually node_is a owner-busy
    rm busy
    run -0 --separate-stderr muster run --pool echo ::: pooled
    same "$output" pooled
    at a enlist leave
    gone "$started"
}

@test "the static binary starts threads and tasks where a container answers new calls with EPERM" {
    [[ -e $MUSTER_BUILD/bin/muster-static ]] || skip 'muster-static is missing'
    in_container() { bounded "$MUSTER_BUILD/tests/old_kernel" old-container "$MUSTER_BUILD/bin/muster-static" "$@"; }
    run -0 in_container run -k --output {}.out 'echo {} | tee {out}' ::: a b
    same "$output" a b
    same "$(cat a.out b.out)" a b
}
