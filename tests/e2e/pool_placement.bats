#!/usr/bin/env bats
# Which worker gets which task.
# shellcheck disable=SC2016,SC2154

load helper
load pool

@test "24: a host that lacks the program is quarantined, and a task that always fails fails alone" {
    serve
    worker bad --slots 2
    worker good
    job=$(seq 40 | muster submit '[ "$MUSTER_NODE" = good ] || no-such-program || exit
        echo {}; [ {} != 17 ]')
    run -1 muster wait "$job"
    job_has "$job" '.done == 39 and .failed == 1'
    same "$(muster output "$job" --failed)" 17
    grep -q 'bad is quarantined' serve.log
    node_is bad quarantined
}

@test "25: a worker that joins late gets what the first had queued, and nothing runs twice" {
    serve
    worker a
    # Quick tasks make the coordinator lend far ahead; the last four wait for each other's hosts.
    job=$(seq 60 | muster submit 'echo {} >>runs; [ {} -le 56 ] || {
        : >on.$MUSTER_NODE; until [ -e on.a ] && [ -e on.b ]; do sleep 0.02; done; }')
    eventually test -e on.a
    worker b
    muster wait "$job"
    cmp <(sort -n runs) <(seq 60)
}

@test "jobs of one priority share the slots, and a higher one goes first" {
    serve
    first=$(muster submit 'echo first >>order; sleep 600; :' ::: 1 2 3 4 5 6)
    second=$(muster submit 'echo second >>order; sleep 600; :' ::: 1 2 3 4 5 6)
    urgent=$(muster submit --priority 1 'echo urgent >>order; sleep 600; :' ::: 1 2)
    worker a --slots 6
    for job in "$first" "$second" "$urgent"; do
        eventually job_has "$job" '.running == 2'
    done
    eventually has_lines 6 order
    same "$(sort order)" first first second second urgent urgent
}

@test "a task waits for a worker that has what it needs, and why says so" {
    serve
    worker plain
    job=$(muster submit --need licence 'echo $MUSTER_NODE' ::: x)
    mentions "$(muster why "$job")" 'needs licence=1'
    worker licensed --have licence=1
    muster wait "$job"
    same "$(muster output "$job")" 'licensed x'
}

@test "a task that keeps taking its worker down is stopped, and the others finish" {
    serve
    worker a
    stop TERM
    MUSTER_HOME=$BATS_TEST_TMPDIR/a start bash -c \
        'while [ ! -e over ]; do muster join --slots 1 & echo $! >worker.pid; echo $! >>pids; wait; done' 2>a.log
    job=$(muster submit '[ {} != 2 ] || { kill -9 $(cat worker.pid); sleep 600; }; echo {}' ::: 1 2 3)
    run -1 muster wait "$job"
    touch over
    job_has "$job" '.done == 2 and .failed == 1'
}

@test "--balance: a latecomer steals the queue of a worker that is stuck" {
    serve
    worker first
    for policy in arr grr rp nn nn-graph sb; do
        muster drain second 2>/dev/null || true
        job=$(muster submit --balance "$policy" \
            "[ {} != 2 ] || { : >$policy.stuck; until [ -e $policy.go ]; do sleep 0.02; done; }; echo \$MUSTER_NODE" ::: {1..8})
        eventually test -e "$policy.stuck"
        if node_is second draining; then muster drain --undo second; else worker second; fi
        eventually job_has "$job" '.done == 7'
        touch "$policy.go"
        muster wait "$job"
        same "$(muster output "$job" | uniq -c | xargs)" "2 first 6 second"
    done
    run -255 muster run --balance best echo ::: 1
    mentions "$output" 'arr, grr'
}
