#!/usr/bin/env bats
# The library's searches in a pool.
# shellcheck disable=SC2154

load helper
load pool
load coordinators
load search

# Starts a slow search as $leader, and waits until that many helpers have had work.
start_search() {
    SLOW=$PWD start searcher 20000 --pool "${@:2}" >out 2>err
    leader=$started
    eventually met "$1" 1
}

# Prints the helpers that have had work.
helpers() {
    cut -d' ' -f1 met | sort -u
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

@test "a helper that is killed is replaced, and the same helpers outlive the coordinator" {
    serve
    worker a --slots 2
    start_search 2 --balance sb
    kill -9 "$(helpers | head -1)"
    eventually met 3 1
    eventually grep -q 'a helper on a' err
    kill_and_serve
    worker b
    eventually met 4 1
    finish_search
    same "$(helpers | wc -l)" 4
    same "$(muster status --json | jq length)" 1
}

@test "a spare task that starts after a restart waits for its leader" {
    serve --slots 1
    start_search 1
    kill -STOP "$leader"
    kill_and_serve --slots 1
    eventually job_has 1 '.running == 1'
    kill -CONT "$leader"
    eventually met 2 1
    finish_search
    same "$(muster status --json | jq length)" 1
}

@test "helpers finish a search with no coordinator" {
    serve
    worker a --slots 3
    start_search 3 --slots 3
    started=$coordinator stop KILL
    finish_search
}

@test "the spare tasks of a search that ended with no coordinator do not wait for its leader" {
    serve
    worker a --slots 2
    start_search 2
    started=$coordinator stop KILL
    finish_search
    serve
    muster wait 1
    # To wait in vain takes 10 s.
    muster tasks 1 --json | holds 'map(select(.seq > 2).runtime_s) | length > 0 and max < 9'
}

@test "a user's helper that freezes is written off, though its node speaks for it" {
    serve
    worker a --slots 2 --no-sandbox
    log_in ann
    MUSTER_HOME=$BATS_TEST_TMPDIR/ann start_search 2
    frozen=$(helpers | head -1)
    kill -STOP "$frozen"
    finish_search
    kill -CONT "$frozen"
    eventually gone "$frozen"
}

@test "a user's search on several hosts outlives the coordinator and the helper beside it" {
    require ip
    unshare -rnm ip link add lan type bridge || skip 'network namespaces are not allowed'
    cat >steps <<'END'
source "$1/lan.bash"
cp "$(command -v searcher)" /mnt
on hub 'muster serve --listen 0.0.0.0:7070 --slots 1 --no-sandbox --detach'
on desk1 "muster join $(on hub 'muster invite') --slots 1 --no-sandbox --detach"
on laptop "muster login $(on hub 'muster invite --role user --name ann')"
on laptop 'SLOW=/mnt searcher 20000 --pool' &
eventually grep -qs hub /mnt/met
eventually grep -q desk1 /mnt/met
eventually has_lines 200 /mnt/met # by when the leader has long dialled both
on hub 'muster down'
touch /mnt/go
wait $!
END
    same "$(bounded unshare -rnmpf --mount-proc --kill-child bash -e steps "$BATS_TEST_DIRNAME")" \
        "$(complete_to 20000)"
}

@test "a search works on through a change of leader" {
    three_coordinators
    worker w --slots 2
    start_search 2
    old=$(with_role leader)
    halt "$old"
    eventually leader_is_not "$old"
    worker x
    eventually met 3 1
    finish_search
    same "$(helpers | wc -l)" 3
}

@test "a leader that no helper can reach is relayed, also after a restart" {
    unshare -rn true || skip 'network namespaces are not allowed'
    serve
    worker a --slots 2
    SLOW=$PWD start unshare -rn searcher 20000 --pool --slots 2 >out 2>err
    leader=$started
    eventually met 2 1
    started=$coordinator stop TERM
    serve
    finish_search
    same "$(helpers | wc -l)" 2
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
