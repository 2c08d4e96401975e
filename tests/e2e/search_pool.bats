#!/usr/bin/env bats
# The library's searches in a pool.
# shellcheck disable=SC2154

load helper
load pool
load search

# Starts a slow search as $leader, and waits until that many helpers have had work.
start_search() {
    SLOW=$PWD start searcher 20000 --pool "${@:2}" >out 2>err
    leader=$started
    eventually met "$1" 1
}

finish_search() {
    touch go
    started=$leader finish
    cat err
    same "$(<out)" "$(complete_to 20000)"
}

@test "a search runs on a pool by any kind of policy, and its job ends well" {
    serve --slots 1
    worker a
    worker b
    for policy in grr rp; do
        rm -f go met
        start_search 3 --balance "$policy" --slots 3
        finish_search
        same "$(<err)" ''
    done
    same "$(bounded muster-example-queens 8 --pool)" 'solutions 92'
    muster wait 3
    same "$(ROUNDS=2 bounded searcher 50 --pool --slots 2)" "$(complete_to 50)" "$(complete_to 100)"
    # Its loans pass the size of one message.
    same "$(FLAT=1 bounded searcher 400000 --pool --slots 3)" "$(complete_to 400000)"
}

@test "the total is exact though every worker that began the search is killed" {
    serve
    worker a
    a=$started
    worker b
    b=$started
    start_search 2
    worker c
    eventually met 3 1
    kill -9 "$a"
    worker d --via "$(address_of c)"
    eventually met 4 1
    kill -9 "$b"
    finish_search
}

@test "a helper that is killed is replaced, and a search outlives its coordinator" {
    serve
    worker a --slots 2
    start_search 2 --balance sb
    kill -9 "$(head -1 met | cut -d' ' -f1)"
    eventually met 3 1
    eventually grep -q 'a helper on a' err
    started=$coordinator stop KILL
    serve
    eventually met 5 1
    finish_search
}

@test "a search leaves a pool by TERM and resumes on threads" {
    serve --slots 2
    start_search 2 --checkpoint saved
    started=$leader stop TERM
    mentions "$(<out)" "^suspended $(wc -l <met) "
    touch go
    same "$(SLOW=$PWD bounded searcher 20000 --checkpoint saved)" "$(complete_to 20000)"
}

@test "helpers go when their leader dies, and the leader when its job is cancelled" {
    serve --slots 2
    start_search 2
    started=$leader stop KILL
    muster wait 1
    rm met
    start_search 2
    muster cancel 2
    started=$leader finish
    ((status == 1))
    mentions "$(<err)" 'job 2 was cancelled'
}

@test "a subtask that always crashes ends the search, and a stop comes back" {
    serve --slots 2
    CRASH_AT=7 run -1 bounded searcher 100 --pool
    mentions "$output" 'a helper on hub .*signal 9.*the search ends'
    STOP_AT=7 run -0 bounded searcher 1000000000000000 --pool
    mentions "$output" '^stopped [0-9]+ [0-9]+ 9223372036854775807$'
}
