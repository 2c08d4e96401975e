#!/usr/bin/env bats
# Graphs from a program, through <muster/job.h>.
# shellcheck disable=SC2016,SC2154

load helper
load pool

# graph ARGUMENT...: standard input is the script of graph_api.c, with | for each tab.
graph() {
    tr '|' '\t' | bounded "$MUSTER_BUILD/tests/graph_api" "$@"
}

# Each task fails unless its predecessors have left their files.
diamond() {
    rm -f top left right
    graph -k "$@" 2>messages <<END
run|touch|$PWD/top
after=1|run|cp|$PWD/top|$PWD/left
after=1|run|cp|$PWD/top|$PWD/right
after=2|after=3|run|cat|$PWD/left|$PWD/right
after=4|run|false
after=5|after=1|run|touch|$PWD/never
after=6|values|never
after=4|values|a b|\$(c)
END
    [[ ! -e never ]]
}

@test "a diamond runs in order, and a blocked task is told from a failed one: here, by SSH and in a pool" {
    expected=('1 done []' '2 done []' '3 done []' '4 done []' '5 failed []' '6 blocked []' '7 blocked []' '8 done [$(c) a b]' 3)
    same "$(diamond -j4 echo '{2}' '{1}')" "${expected[@]}"
    mentions "$(<messages)" 'task 6 failed: it is blocked, since task 5 has not succeeded'
    muster status "$(muster status --json | jq -r '.[0].id')" --json | holds '.failed == 3 and .blocked == 2'
    printf '#!/bin/sh\nwhile [ $# -gt 1 ]; do shift; done; cd; exec sh -c "$1"\n' >ssh
    chmod +x ssh
    same "$(diamond --ssh "$PWD/ssh" -S 2/one,2/two echo '{2}' '{1}')" "${expected[@]}"
    mentions "$(graph --ssh "$PWD/ssh" -S 1/one <<<'cpus=4000|run|true')" '^-1 no host can run.*cpus=4000'
    serve --slots 2
    worker a
    same "$(diamond --pool echo '{2}' '{1}')" "${expected[@]}"
}

@test "a program adds a task, waits for its result, and adds the next" {
    serve --slots 1
    for place in -j1 --pool; do
        run -0 graph "$place" --function muster-example-functions:steps <<END
values|27
next
after=1|run|muster-example-functions:steps|6
next
run|muster-example-functions:nothing
next
END
        same "$output" '1 done [27 111]' '2 done [6 8]' '3 done []' 0
    done
}

@test "a task has its own resources and tries, and fails if this machine can never fit it" {
    run -0 --separate-stderr graph -k -j4 --have cpus=3 --have gpus=1 <<'END'
cpus=3|run|printenv|OMP_NUM_THREADS
gpus=1|run|printenv|CUDA_VISIBLE_DEVICES
tries=3|run|sh|-c|echo $MUSTER_ATTEMPT; test $MUSTER_ATTEMPT = 3
run|sh|-c|echo $MUSTER_ATTEMPT; test $MUSTER_ATTEMPT = 3
cpus=4|run|true
after=5|run|true
END
    same "$output" '1 done [3]' '2 done [0]' '3 done [3]' '4 failed [1]' '5 failed []' '6 blocked []' 3
    mentions "$stderr" 'task 5 failed: it needs cpus=4, but this machine has 3'
}

@test "a malformed task is refused and takes no number, and so are options that a graph cannot have" {
    run -0 graph <<'END'
after=1|run|true
after=0|run|true
run
tries=2
cpus=-1|run|true
run|echo|first
END
    same "$output" 'refused: the job has no task 1 for this one to come after' \
        'refused: the job has no task 0 for this one to come after' "refused: a task's command is empty" \
        'refused: a task needs either a command or values' \
        'refused: -1 is not a number of cores from 0.001 to 1000000' '1 done [first]' 0
    for option in --speculate --copies=2 --pipe -X --open; do
        mentions "$(graph "$option" cat <<<'run|touch|ran' 2>/dev/null)" "^-1 .*${option%=*}"
    done
    [[ ! -e ran ]]
}

@test "no kind of resume takes up a graph, and retry in a pool keeps each task's command and place" {
    script=$'run|test|-e|'"$PWD"$'/mended\nafter=1|run|touch|'"$PWD/ran"
    graph --joblog log echo <<<"$script"
    for option in --resume --resume-failed --retry-failed; do
        mentions "$(graph "$option" echo <<<"$script")" '^-1 a graph cannot be combined with --resume'
        refused 'was a graph' run "$option" echo ::: a b
    done
    refused 'was a graph' run --resume-from "$(muster status --json | jq -r '.[0].id')" cat ::: a b
    run -1 muster run --retry-failed --joblog log
    serve --slots 1
    graph --pool --transferfile log echo <<<"$script"
    refused 'job 1 is a graph' run --pool --resume-failed echo ::: a b
    [[ ! -e ran ]]
    touch mended
    echo changed >>log
    muster retry 1
    muster wait 1
    [[ -e ran ]]
}

@test "a program gets one result for each task, though retry runs some again meanwhile" {
    serve --slots 2
    script="run|test|-e|$PWD/mended
after=1|run|touch|$PWD/freed
next
next
run|sh|-c|touch $PWD/told; until test -e $PWD/over; do sleep 0.02; done
next
after=2|run|echo|last"
    tr '|' '\t' <<<"$script" >tasks
    start sh -c 'exec "$0" --pool <tasks' "$MUSTER_BUILD/tests/graph_api" >out 2>messages
    eventually test -e told
    touch mended
    muster retry 1
    eventually job_has 1 '.done == 2'
    touch over
    finish
    same "$(<out)" '1 failed []' '2 blocked []' '3 done []' '4 done [last]' 0
}

@test "a graph that outgrows every window keeps its order, in flat memory, with ranges among its tasks" {
    # Tasks that are released singly form no ranges, and are slow on a busy machine.
    # shellcheck disable=SC2034
    local bound_s=240
    # Every thousandth task comes after the one before it, and after the last of its own kind.
    seq 200000 | awk '{ print ($1 % 1000 ? "" : "after=" $1 - 1 "|after=" ($1 > 1000 ? $1 - 1000 : 1) "|") "values|" ($1 == 150999 ? "x" : $1) }' >mixed
    seq 100000 | awk '{ print ($1 > 5000 ? "after=" $1 - 5000 "|" : "") "mem=" 1 + $1 % 7 "|values|1" }' >rows
    mkdir bin
    printf '#!/bin/sh\nexec time -qf %%M -o peak_kb %s "$@"\n' "$MUSTER_BUILD/bin/muster" >bin/muster
    chmod +x bin/muster
    PATH=$PWD/bin:$PATH graph -j2 --function muster-example-functions:nothing <rows >out
    awk 'NF > 1 { if ($1 > 5000 && !seen[$1 - 5000]) exit 1; seen[$1] = 1 }' out
    same "$(grep -c 'done' out) $(tail -n 1 out)" '100000 0'
    [[ ${MUSTER_SANITIZE-} == 1 ]] || (($(<peak_kb) < 48000))
    serve --slots 2
    graph --pool --function muster-example-functions:steps <mixed >out 2>messages
    same "$(grep -c 'done' out) $(grep -c blocked out) $(tail -n 1 out)" '199949 50 51'
}

@test "the example links a program once its files have compiled" {
    require cc
    echo 'int seven(void); int main(void) { return seven(); }' >main.c
    echo 'int seven(void) { return 7 }' >seven.c
    run -1 bounded muster-example-graph program main.c seven.c
    mentions "$output" '^seven.c: failed$'
    mentions "$output" '^program: blocked$'
    echo 'int seven(void) { return 7; }' >seven.c
    bounded muster-example-graph program main.c seven.c
    run -7 ./program
}

# Only 256 classes of one job are sorted at a time, and the calls of many go in one range.
@test "calls that each need other memory all run once and in order, also around a failure" {
    cp "$MUSTER_BUILD/tests/functions" f
    awk 'BEGIN { for (i = 1; i <= 6000; i++)
        printf "mem=%d|%svalues|%s\n", 1000 + i, (i > 3000 ? "after=" i - 3000 "|" : ""), (i == 2000 ? "fail" : i) }' >script
    serve
    worker a
    graph -k --pool --function ./f:note <script >out 2>messages
    same "$(grep -v ' done ' out)" '2000 failed []' '5000 blocked []' 2
    sed 's/fail/2000/' ran | cmp - <(seq 6000 | grep -vx 5000)
    same "$(sqlite3 "$MUSTER_HOME/pool/ledger.db" 'SELECT count(*) * 5 < sum(count) FROM task')" 1
    touch mended
    muster retry 1
    muster wait 1
    same "$(tail -2 ran)" fail 5000
    muster report 1 --json | holds 'length == 6000 and .[4499].args == ["4500"]'
}
