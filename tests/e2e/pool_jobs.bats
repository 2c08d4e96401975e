#!/usr/bin/env bats
# What a user does with a pool: submitting, watching, reading and steering jobs.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helper
load pool

held=': >started.{}; until [ -e go ]; do sleep 0.02; done; echo {}'

@test "every command has help with an example, and names a missing pool" {
    for line in 'submit echo ::: a' 'wait 1' 'output 1' 'fetch 1' 'status 1' 'why 1' 'cancel 1' \
        'pause 1' 'resume 1' 'retry 1' 'remove 1' 'drain w' 'revoke w' nodes invite; do
        read -ra words <<<"$line"
        mentions "$(muster "${words[0]}" --help)" '^Example'
        run -255 muster "${words[@]}"
        mentions "$output" 'no pool'
    done
    serve
    stop TERM
    run -255 muster run --pool echo ::: a
    mentions "$output" 'not running'
}

@test "run --pool has the output and exit status of a local run" {
    serve
    worker w --slots 2
    task='seq {}; echo no {} >&2; [ {} != 2 ]'
    run -1 --separate-stderr muster run -k --tag "$task" ::: 3 40000 2 0
    expected=$output expected_errors=$stderr
    run -1 --separate-stderr muster run --pool -k --tag --joblog log "$task" ::: 3 40000 2 0
    [[ $output == "$expected" && $stderr == "$expected_errors" ]]
    same "$(muster run --pool --joblog log --resume-failed "$task" ::: 3 40000 2 0)" 1 2
    same "$(seq 3000 | muster run --pool -k --pipe --block 1k cat | cksum)" "$(seq 3000 | cksum)"
    same "$(muster run --pool echo </dev/null)" ''
    same "$(muster run --pool -t true ::: a 2>&1)" 'true a'
    run -7 muster run --pool --halt now,fail=1 exit ::: 7
    mentions "$output" 'halted.*exit 7'
}

@test "tasks get the submitter's PATH and directory, and -j caps a node" {
    serve --slots 2
    mkdir bin
    printf '#!/bin/sh\nmkdir alone && pwd && rmdir alone\n' >bin/where
    chmod +x bin/where
    same "$(PATH=$PWD/bin:$PATH muster run --pool -j1 'where {%}' ::: {1..20} | sort -u)" "$PWD"
    same "$(muster run --pool -j1 echo '{%}' ::: {1..20} | sort -u)" 1
}

@test "a submitted job is read in input order, retried and removed" {
    serve --slots 2
    job=$(muster submit 'echo out {}; echo err {} >&2; [ {} != b ] || [ -e mended ]' ::: a b c)
    run -1 --separate-stderr muster wait "$job"
    same "$output" ''
    mentions "$stderr" 'task [0-9]+ .*: exit status'
    same "$(muster output "$job")" 'out a' 'out b' 'out c'
    same "$(muster output "$job" 3)" 'out c'
    same "$(muster output "$job" --failed --stderr)" 'err b'
    run -255 muster output "$job" 4
    job_has "$job" '.state == "failed" and .total == 3 and .done == 2 and .failed == 1'
    mentions "$(muster status "$job")" 'task 2 \(b\): exit status 1'
    touch mended
    muster retry "$job"
    muster wait "$job"
    same "$(muster output "$job")" 'out a' 'out b' 'out c'
    muster run true ::: local
    same "$(muster status --json | jq -c '[length, (map(keys) | unique | length)]')" '[2,1]'
    muster remove "$job"
    for command in status wait output retry; do
        run -255 muster "$command" "$job"
        mentions "$output" "no job $job"
    done
}

@test "fetch writes returned files, and removing the job gives their space back" {
    serve
    worker w
    kept=$(muster submit seq ::: 50000)
    job=$(muster submit --return {}.bin 'head -c 3000000 /dev/urandom | tee {}.bin' ::: a b)
    muster wait "$job"
    muster wait "$kept"
    muster fetch "$job" got
    muster output "$job" | cmp - <(cat got/a.bin got/b.bin)
    (($(du -sk --exclude=reserve "$MUSTER_HOME/pool" | cut -f1) > 5000))
    muster remove "$job"
    (($(du -sk --exclude=reserve "$MUSTER_HOME/pool" | cut -f1) < 2000))
    muster output "$kept" | cmp - <(seq 50000)
    same "$(muster output "$kept" | head -n 1)" 1
}

@test "answers that take several pages are whole" {
    serve --slots 2
    seq 2500 | muster run --pool /bin/echo | sort -n | cmp - <(seq 2500)
    muster output 1 | cmp - <(seq 2500)
    same "$(muster output 1 2049)" 2049
}

@test "run --pool, submit and wait ride out a restart of the coordinator" {
    serve
    worker w --slots 2
    mkfifo items others
    start sh -c 'exec muster run --pool -k echo <items >out 2>run.log'
    running=$started
    exec 5>items
    seq 50 >&5
    eventually has_lines 50 out
    start sh -c 'exec muster submit echo <others >id 2>submit.log' 5>&-
    submitting=$started
    exec 6>others
    seq 50 >&6
    eventually job_has 2 '.done == 50'
    job=$(muster submit --need absent true ::: a)
    start muster wait "$job" 2>wait.log 5>&- 6>&-
    waiting=$started
    eventually grep -q absent wait.log

    kill -9 "$coordinator"
    eventually grep -q 'trying again' run.log
    seq 51 100 >&5
    seq 51 100 >&6
    exec 5>&- 6>&-
    serve --slots 1 --have absent=1
    for started in "$running" "$submitting" "$waiting"; do
        finish
        same "$status" 0
    done
    seq 100 | cmp - out
    muster wait "$(<id)"
    muster output "$(<id)" | cmp - out
    same "$(grep -c absent wait.log)" 1
}

@test "Ctrl-C cancels a run and only detaches a wait" {
    serve --slots 2
    start muster run --pool "$held" ::: a
    eventually test -e started.a
    stop INT
    same "$status" 130
    job_has 1 '.state == "cancelled"'

    job=$(muster submit --need absent true ::: b)
    start muster wait "$job" 2>log
    eventually grep -q 'is waiting' log
    stop INT
    same "$status" 130
    job_has "$job" '.state == "waiting"'
    muster cancel "$job"
    run -255 muster wait "$job"
    mentions "$output" cancelled
}

@test "run --pool gives up on a job that no node can run, or whose reader has gone" {
    serve --slots 1
    run -255 muster run --pool --setup 'echo no such module >&2; false' echo ::: a
    mentions "$output" 'cannot run on any node.*setup'
    job_has 1 '.state == "cancelled"'
    same "$(yes | muster run --pool echo | head -n 1)" y
    job_has 2 '.state == "cancelled"'
}

@test "why names a pause and a drain, and each can be undone" {
    serve
    worker w
    muster drain w
    node_is w draining
    job=$(muster submit echo ::: a)
    mentions "$(muster why "$job")" 'w is draining'
    muster pause "$job"
    muster drain w --undo
    muster why "$job" --json | holds '.state == "paused" and any(.reasons[]; test("paused"))'
    run -255 muster remove "$job"
    muster resume "$job"
    muster wait "$job"
    muster nodes --json | holds 'map([.name, .parent, .depth, .slots, .bytes_sent > 0]) ==
        [["hub", null, 0, 0, true], ["w", "hub", 1, 1, true]]'
    run -255 muster drain nobody
}

@test "a user logs in and submits until revoked, and a worker may only list the nodes" {
    serve
    worker w
    at laptop login "$(muster invite --role user --uses 1 --expires 1h)" --name ada
    same "$(at laptop run --pool echo ::: a)" a
    mentions "$(at w nodes)" hub
    for line in 'output 1' 'status 1' invite 'revoke ada' 'cancel 1'; do
        read -ra words <<<"$line"
        run -255 at w "${words[@]}"
        mentions "$output" 'a worker may'
    done
    same "$(grep -c '(w, .*) is refused' serve.log)" 5
    run -255 at laptop login "$token"
    mentions "$output" "a worker's"
    at laptop status 1
    same "$(grep -c 'enrolled .* as a worker' serve.log)" 1
    muster revoke ada
    run -255 at laptop status 1
    mentions "$output" revoked
    muster revoke w
    finish
    same "$(muster nodes --json | jq -r '.[].name')" hub
}

@test "options that a pool cannot honour are refused before anything is submitted" {
    serve
    run -255 muster submit --results out echo ::: a
    mentions "$output" 'run --pool'
    run -255 muster submit --priority high echo ::: a
    run -255 muster invite --uses 0
    run -255 muster invite --role owner
    run -255 muster wait first
    same "$(muster status --json)" '[]'
}

@test "control characters in a command are spelled out" {
    serve --slots 1
    muster wait "$(muster submit $'false \e[2J' ::: $'\e[1m')" || true
    [[ $(muster status && muster status 1) != *$'\e'* ]]
    mentions "$(muster status 1)" '2J'
}
