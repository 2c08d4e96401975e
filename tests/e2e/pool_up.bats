#!/usr/bin/env bats
# muster up and muster down
# shellcheck disable=SC2016,SC2154

load helper
load pool
load ssh

ready_slots() {
    [[ $(muster nodes --json | jq '[.[] | select(.state == "ready").slots] | add') == "$1" ]]
}

@test "up makes a pool of bare hosts, twice is harmless, and down keeps the ledger" {
    start_sshd
    run -0 muster up -S a,b,c --slots 2 --listen 127.0.0.1:0
    mentions "$output" 'a: started the coordinator'
    mentions "$output" 'c: joined'
    eventually ready_slots 6
    job=$(muster submit echo ::: 1 2)
    muster wait "$job"
    run -1 pgrep -f "^$hosts/.*muster1-"

    processes=$(ssh_processes)
    run -0 muster up -S c,b,a --slots 2
    mentions "$output" 'a: is already the coordinator'
    mentions "$output" 'b: is already a worker'
    same "$(ssh_processes)" "$processes"

    muster down -S c
    eventually ready_slots 4
    run -0 muster down
    same "$output" 'muster: b: stopped' 'muster: a: stopped'
    no_ssh_processes
    same "$(find "$hosts" -name 'keep.*')" ""

    same "$(muster down 2>&1)" 'muster: nothing was running'
    same "$(muster down -S a 2>&1)" 'muster: a: nothing was running'

    # The ledger is a's, wherever it stands in the list.
    muster up -S b,a --slots 1 --listen 127.0.0.1:0
    eventually ready_slots 2
    same "$(muster output "$job")" 1 2
    muster down
}

@test "up brings back a coordinator that died, and its workers follow it to a new port" {
    start_sshd
    muster up -S a,b --slots 1 --listen 127.0.0.1:0
    coordinator=$(pgrep -of "^$hosts/a/")
    kill -9 "$coordinator"
    eventually gone "$coordinator"
    run -0 muster up -S b,a --slots 1 --listen 127.0.0.1:0
    mentions "$output" 'a: started the coordinator'
    mentions "$output" 'b: joined'
    eventually ready_slots 2
}

@test "up --coordinators 3 makes a pool that outlives its first host, and comes back after down" {
    start_sshd
    muster up -S a,b,c --coordinators 3 --slots 1 --listen 127.0.0.1:0
    eventually ready_slots 3
    eventually muster nodes --json | holds 'map(.role) | sort == ["leader", "standby", "standby"]'
    job=$(eventually muster submit echo ::: kept)
    muster wait "$job"
    muster down
    no_ssh_processes

    run -0 muster up -S c,b,a --slots 2
    mentions "$output" 'b: started a coordinator'
    eventually ready_slots 6
    muster down -S a
    eventually ready_slots 4
    same "$(eventually muster output "$job")" kept
    muster down
    no_ssh_processes
}

@test "hosts join this home's own pool, and one that fails stops no other" {
    start_sshd
    serve
    run -255 muster up -S stranger,3/a
    mentions "$output" 'stranger: .*Permission denied'
    eventually ready_slots 3
    same "$(muster run --pool 'basename $HOME; : {}' ::: 1)" a

    run -255 env MUSTER_HOME="$PWD/other" muster up -S b,a --listen 127.0.0.1:0
    mentions "$output" 'a: it works for another pool'
    MUSTER_HOME=$PWD/other muster down

    muster down
    no_ssh_processes
    run -1 gone "$coordinator"
    muster down
    gone "$coordinator"
    run -0 muster down
    mentions "$output" 'nothing was running'
}
