#!/usr/bin/env bats
# A command that holds a lock is gone before the next holder starts, whatever stops its keeper.
# shellcheck disable=SC2016,SC2154

load helper
load pool

# Only SIGKILL ends it. It writes its pid to the file that is its argument.
write_holder() {
    printf '%s\n' '#!/bin/sh' 'trap "" TERM' "echo \$\$ | tee -a $PWD/pids >>$PWD/\$1" \
        "cd $PWD" 'exec sleep 100' >holder
    chmod +x holder
}

# takes_over LOCK: as the next holder, which fails if the first one is still there.
takes_over() {
    muster lock "$1" -- sh -c '! grep -s "^State:.[^Z]" "/proc/$(head -1 "$0")/status"' "$1"
}

@test "holders end before their leases do when Muster is stopped, and not while it runs" {
    write_holder
    serve --voters 1
    worker sound
    muster submit --lock kept "$PWD/holder" ::: kept
    eventually has_lines 1 kept
    worker stopped
    stopped=("$started")
    muster submit --lock task --term-seq TERM,60000 "$PWD/holder" ::: task
    start muster lock alone -- ./holder alone
    eventually has_lines 1 task
    eventually has_lines 1 alone
    stopped+=("$started" "$(ps -o ppid= "$(<alone)" | xargs)")
    kill -STOP "${stopped[@]}"
    takes_over task
    takes_over alone
    run ! gone "$(<kept)"
    same "$(wc -l <kept)" 1
    kill -CONT "$started"
    finish
    same "$status" 254
}

@test "a node that is shutting down keeps a lock until its task is gone" {
    write_holder
    printf '%s\n' 'stages:' '  - name: only' '    items: [db]' '    lock: db' \
        '    run: ./holder' >job.yaml
    start muster job job.yaml
    eventually has_lines 1 db
    kill "$started"
    takes_over db
}

@test "a killed run's lock is not free before a descendant in another session is gone" {
    echo 'trap "" TERM; echo $$ >pid; exec sleep 600' >stubborn
    start muster run --lock db 'setsid sh stubborn & wait; :' ::: 1
    eventually has_lines 1 pid
    stop KILL
    muster lock db -- sh -c '! kill -0 "$(cat pid)"'
}

@test "a run that is killed takes the holder of this machine's lock with it at once" {
    write_holder
    start muster run --lock db ./holder ::: db
    eventually has_lines 1 db
    stop KILL
    takes_over db
}
