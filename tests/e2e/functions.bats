#!/usr/bin/env bats
# --function: tasks that are calls in lasting processes.
# shellcheck disable=SC2154

load helper
load pool

offer() {
    cp "$MUSTER_BUILD/tests/functions" f
    export STARTS=$PWD/starts
}

none_left() {
    # shellcheck disable=SC2046
    gone $(cat starts hung 2>/dev/null)
}

# Enough short tasks around each odd one that it falls within a burst.
mixed_list() {
    local word
    for word; do
        seq 700
        echo "$word"
    done >list
    seq 700 >>list
}

@test "a function gets a command's arguments, directory and variables, in one process" {
    offer
    run -0 muster run -j1 --setup 'export GREETING=hi' --workdir 'in-{#}' \
        --function "$PWD/f:show" '$x;' '{/.}' '{}' ::: 'a/b c.d' '' "it's"
    same "$output" '1 hi in-1 [show] [$x;] [b c] [a/b c.d]' '2 hi in-2 [show] [$x;] [] []' \
        "3 hi in-3 [show] [\$x;] [it's] [it's]"
    same "$(wc -l <starts)" 1
    none_left
    run -0 muster run -j1 --function ./f:show ::: a b
    same "$output" '1 - work [show] [a]' '2 - work [show] [b]'
    run -0 env MUSTER_SEQ=0 ./f show 'a b'
    same "$output" '0 - work [show] [a b]'
}

@test "a failure, a crash or an exit among short calls costs only its own task" {
    offer
    mixed_list fail crash warn1 exit big warn2
    run -3 --separate-stderr muster run -j2 -k --tag --joblog log --function ./f:act <list
    same "$stderr" $'warn1\twarn1!' $'warn2\twarn2!'
    cmp <(echo "$output") <(awk '{ print $1 "\t" $1 } /big/ { printf "big\t%0199999d\n", 0 }' list)
    same "$(awk 'NR > 1 && $7 + $8 { print $1, $7, $8 }' log | sort -n)" '701 7 0' '1402 0 9' '2804 9 0'
    (($(wc -l <starts) <= 4))
    none_left
}

@test "a time-out kills one call with all that it started, and retries get new processes" {
    offer
    run -1 --separate-stderr muster run -j1 --timeout 2 --function ./f:act ::: 1 hang 2
    same "$output" 1 hang 2
    mentions "$stderr" 'task 2 failed: the task timed out'
    same "$(wc -l <starts) $(wc -l <hung)" '2 2'
    none_left
    run -0 muster run -j1 --retries 3 --function ./f:act ::: flaky 1
    same "$output" flaky 1
}

@test "nothing waits behind a long call, and an interrupted run leaves no process and resumes" {
    local signal
    offer
    mixed_list hang
    for signal in INT KILL; do
        rm -f hung ledger*
        start muster run -j2 --ledger ledger --function ./f:act :::: list >out
        eventually has_lines 1400 out
        eventually has_lines 2 hung
        eventually recorded 1400
        stop "$signal"
        eventually none_left
    done
    touch mended
    run -0 --separate-stderr muster run --ledger ledger --resume --function ./f:act :::: list
    same "$output" hang
}

recorded() {
    (($(sqlite3 ledger 'SELECT done FROM job') == $1))
}

@test "each block of a stream is a call's standard input, and output can be live" {
    offer
    run -0 muster run -j1 --pipe -N 30000 --function ./f:first_line < <(seq 90000)
    same "$output" 1 30001 60001
    start muster run --line-buffer --function ./f:act ::: hang >out
    eventually has_lines 1 out
    stop TERM
    run -0 muster run -j1 -u --function ./f:act {} ::: 1 2
    same "$output" 1 2
    none_left
}

@test "a process that died between calls fails no task, and one that will not exit is killed" {
    offer
    mkfifo items
    start muster run -j1 --function ./f:act :::: items >out
    exec 4>items
    echo 1 >&4
    eventually has_lines 1 out
    kill -9 "$(<starts)"
    eventually none_left
    touch stubborn
    echo 2 >&4
    exec 4>&-
    finish
    same "$status $(xargs <out)" '0 1 2'
    none_left
}

@test "a wrong function, program or option is named" {
    offer
    run -1 muster run --function ./f:nope ::: 1
    mentions "$output" "no function 'nope'; it offers: act show first_line"
    run -1 muster run --function true:act ::: 1
    mentions "$output" 'true ended before it called muster_offer'
    run -1 muster run --function ./absent:act ::: 1
    mentions "$output" 'absent: No such file'
    run -255 muster run --function ./f ::: 1
    mentions "$output" 'takes PROGRAM:NAME'
    run -255 muster run --cat --function ./f:act </dev/null
    mentions "$output" 'use --pipe'
}

@test "a function can spawn subtasks, call after call" {
    run -0 muster run -j1 --function muster-example-partitions:count ::: 1 5 50
    same "$output" 1 7 204226
}

@test "--source needs no libmuster" {
    export STARTS=$PWD/starts
    cp "$BATS_TEST_DIRNAME/functions.c" f.c
    run -0 muster run -k --source f.c --cflags '-Wall -Wextra -Werror' --function ./f:act ::: 1 2
    same "$output" 1 2
    none_left
}

@test "in a pool, calls survive a crash and a lost worker, and end with their job" {
    offer
    serve
    worker a
    worker b
    mixed_list crash fail
    run -2 --separate-stderr muster run --pool -k --function ./f:act <list
    cmp <(echo "$output") list
    eventually none_left

    seq 20000 >list
    run -0 muster submit --function ./f:act :::: list
    eventually job_has 2 '.done > 0'
    stop KILL
    muster revoke b # so that nothing waits for it to come back
    muster wait 2
    muster output 2 | cmp - list

    run -0 muster submit --source "$BATS_TEST_DIRNAME/functions.c" --function ./functions:act ::: 1 hang
    eventually has_lines 2 hung
    muster cancel 3
    eventually none_left
}
