#!/usr/bin/env bats
# The output of a pool's tasks while they run. Each task waits for a file, so a line that shows has
# come before its task's end.
# shellcheck disable=SC2016,SC2154

load helper
load pool

await='await() { until test -e "$HERE/$1"; do sleep 0.02; done; };'

setup_pool() {
    export HERE=$PWD
    serve
    worker a --slots 2
}

@test "output prints what a running task has printed so far" {
    setup_pool
    muster submit --env HERE "$await seq 100000; echo warning >&2; touch \$HERE/printed; await {}" ::: go
    eventually test -e printed
    eventually job_has 1 '.running == 1'
    eventually test "$(muster tasks 1 --state running | wc -l)" = 2
    muster output 1 1 2>said | cmp - <(seq 100000)
    mentions "$(<said)" 'still running'
    same "$(muster output 1 1 --stderr 2>/dev/null)" warning
}

@test "a follower neither repeats nor loses a line across the coordinator's restart" {
    setup_pool
    muster submit --env HERE "$await seq 1 30000; await two; seq 30001 60000; await three; seq 60001 {}" ::: 90000
    start muster output 1 1 --follow >followed
    local follower=$started
    eventually has_lines 30000 followed
    started="$coordinator" stop KILL
    touch two
    serve
    eventually has_lines 60000 followed
    touch three
    ends_well "$follower"
    seq 90000 | cmp - followed
    muster output 1 | cmp - followed
}

@test "a follower waits for the task's start, and hears of each new attempt" {
    setup_pool
    muster submit --env HERE --max-running 1 --retries 2 "$await"' echo {} try $MUSTER_ATTEMPT; await {}$MUSTER_ATTEMPT; test $MUSTER_ATTEMPT = 2 -o {} = x' ::: x y
    start muster output 1 2 --follow >followed 2>said
    local follower=$started
    touch x1
    eventually has_lines 1 followed
    touch y1
    eventually has_lines 2 followed
    touch y2
    ends_well "$follower"
    same "$(xargs <followed)" 'y try 1 y try 2'
    same "$(<said)" 'muster: task 2 has started again'
}

@test "a follower that is frozen does not slow its task" {
    setup_pool
    muster submit --env HERE "$await echo 0; await go; seq {}" ::: 3000000
    start muster output 1 1 --follow >followed
    local follower=$started
    eventually has_lines 1 followed
    kill -STOP "$follower"
    touch go
    muster wait 1
    kill -CONT "$follower"
    ends_well "$follower"
    seq 0 3000000 | cmp - followed
}

@test "run --pool --line-buffer prints whole lines as they come, through a relay" {
    export HERE=$PWD
    serve
    worker relay --slots 0 --listen 127.0.0.1:0
    worker leaf --slots 2 --via "$(address_of relay)"
    start muster run --pool --env HERE --line-buffer --tag --joblog log "$await echo begins; echo oh >&2; printf half; await go; echo ' and {}'; seq 20000" ::: x y >out 2>err
    local run=$started
    eventually has_lines 2 out
    eventually has_lines 2 err
    same "$(sort out | xargs)" 'x begins y begins'
    touch go
    ends_well "$run"
    local item
    for item in x y; do
        sed -n "s/^$item\t//p" out | cmp - <(echo begins && echo "half and $item" && seq 20000)
    done
    same "$(wc -l <out) $(wc -l <err)" '40004 2'
    same "$(cut -f6 log | sed 1d | sort -u)" "$(muster output 1 1 | wc -c)"
}

@test "run --pool -u prints a part of a line, and -k keeps the order" {
    setup_pool
    start muster run --pool --env HERE -u "$await printf 50%%; await {}; echo" ::: one >out
    local run=$started
    eventually grep -q 50% out
    touch one
    ends_well "$run"
    same "$(<out)" 50%

    start muster run --pool --env HERE -k --line-buffer "$await echo {} begins; touch \$HERE/{}.began; await {}; echo {} ends" ::: p q >out
    run=$started
    touch q
    eventually has_lines 1 out
    eventually job_has 2 '.done == 1'
    touch p
    ends_well "$run"
    same "$(xargs <out)" 'p begins p ends q begins q ends'
}

@test "a frozen worker does not hold up the lines of another" {
    setup_pool
    local frozen=$started
    worker b --slots 2
    start muster run --pool --env HERE -j1 --line-buffer "$await"' echo $MUSTER_NODE {#}; await more; echo more $MUSTER_NODE; await go' ::: 1 2 >out
    local run=$started
    eventually has_lines 2 out
    kill -STOP "$frozen"
    touch more
    eventually grep -q 'more b' out
    kill -CONT "$frozen"
    touch go
    ends_well "$run"
    same "$(grep -c more out)" 2
}
