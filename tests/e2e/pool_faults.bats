#!/usr/bin/env bats
# Real processes that die, freeze and come back.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helper
load pool

# Notes each start, then waits for the test.
held='echo "$MUSTER_NODE" >>starts.{}; until [ -e go ]; do sleep 0.02; done; echo {}; : >ended.{}'

@test "10,000 tasks each have one result, though every node is killed, frozen and restarted" {
    serve
    declare -A pid
    for name in a b c; do
        worker "$name" --slots 2
        pid[$name]=$started
    done
    job=$(seq 10000 | muster submit /bin/echo)
    RANDOM=7
    names=(a b c)
    for ((mark = 300; mark < 9000; mark += 700)); do
        eventually job_has "$job" ".done >= $mark"
        name=${names[RANDOM % 3]}
        case $((mark / 700 % 4)) in
        0)
            kill -9 "${pid[$name]}"
            eventually gone "${pid[$name]}"
            launch_worker "$name" --slots 2
            pid[$name]=$started
            ;;
        1)
            kill -9 "$coordinator"
            eventually gone "$coordinator"
            serve
            ;;
        2)
            kill -STOP "${pid[$name]}"
            eventually job_has "$job" ".done >= $mark + 300"
            kill -CONT "${pid[$name]}"
            ;;
        3)
            kill -STOP "$coordinator"
            kill -9 "${pid[$name]}"
            eventually gone "${pid[$name]}"
            launch_worker "$name" --slots 2
            pid[$name]=$started
            kill -CONT "$coordinator"
            ;;
        esac
    done
    muster wait "$job"
    cmp <(muster output "$job") <(seq 10000)
    job_has "$job" '.total == 10000 and .done == 10000 and .failed == 0'
}

@test "a task goes on through a restart of the coordinator, and runs once" {
    serve
    worker a
    job=$(muster submit "$held" ::: x)
    eventually test -e starts.x
    kill -9 "$coordinator"
    serve
    worker b
    touch go
    muster wait "$job"
    same "$(muster output "$job"; cat starts.x)" x a
}

@test "a result that the coordinator missed outlasts its worker's process too" {
    serve
    worker a
    first=$started
    job=$(muster submit "$held" ::: x)
    eventually test -e starts.x
    kill -9 "$coordinator"
    touch go
    eventually test -e ended.x
    eventually has_kept_result a
    kill -9 "$first"
    serve
    worker a
    muster wait "$job"
    same "$(muster output "$job"; cat starts.x)" x a
}

# The running worker has its database locked, so this reads a copy.
has_kept_result() {
    rm -rf copy && mkdir copy && cp "$BATS_TEST_TMPDIR/$1"/hosts/*/pocket-* copy &&
        [[ $(sqlite3 copy/*.db 'SELECT count(*) FROM kept') == 1 ]]
}

@test "a lost worker's task goes elsewhere, spends no retry, and leaves no process" {
    serve
    worker a
    first=$started
    job=$(muster submit 'echo $$ >pid.$MUSTER_NODE; [ "$MUSTER_NODE" = b ] || sleep 600; echo' ::: x)
    eventually test -s pid.a
    worker b
    kill -9 "$first"
    eventually gone "$(<pid.a)"
    muster wait "$job"
    same "$(muster output "$job")" x
    node_is a lost
}

@test "23: a frozen worker is given up, and when it wakes it rejoins and delivers" {
    serve
    worker a
    job=$(muster submit "$held" ::: x)
    eventually test -e starts.x
    kill -STOP "$started"
    touch go
    eventually node_is a lost
    kill -CONT "$started"
    muster wait "$job"
    same "$(muster output "$job"; cat starts.x)" x a
}

@test "23: a coordinator that wakes declares nobody lost" {
    serve
    worker a
    worker b
    job=$(muster submit "$held" ::: x y)
    eventually test -e starts.x -a -e starts.y
    kill -STOP "$coordinator"
    eventually grep -q 'no link' a.log
    eventually grep -q 'no link' b.log
    kill -CONT "$coordinator"
    touch go
    muster wait "$job"
    same "$(sort starts.*)" a b
    run ! grep 'is lost' serve.log
}

@test "a worker that is started again with its token waits for a coordinator that is away" {
    serve
    worker a
    stop TERM
    kill "$coordinator"
    eventually gone "$coordinator"
    : >a.log
    launch_worker a
    eventually test -s a.log
    serve
    same "$(muster run --pool echo ::: back)" back
}
