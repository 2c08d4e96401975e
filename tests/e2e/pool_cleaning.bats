#!/usr/bin/env bats
# Keeping a pool's disks level: the sizes of jobs, removing them, and what workers then drop.
# shellcheck disable=SC2016,SC2154

load helper
load pool
load views

jobs_left() {
    muster status --json | jq -r 'map(.id) | sort | join(" ")'
}

cache_of() {
    echo "$BATS_TEST_TMPDIR/$1"/hosts/*/cache
}

pool_kb() {
    du -sk --exclude=reserve "$MUSTER_HOME/pool" | cut -f 1
}

@test "status gives each job's size, and remove frees about that much" {
    require sqlite3
    serve --slots 2
    head -c 2M /dev/urandom >input
    ended --basefile input --name files 'cat input input; echo {}' ::: 1
    ended 'head -c 30000 /dev/urandom; : {}' ::: {1..100}
    ended true ::: 1
    check_sizes() {
        job_has 1 '.bytes / 1048576 | . > 6 and . < 6.1'
        job_has 2 '.bytes | . > 3000000 and . < 3200000'
        job_has 3 '.bytes | . > 0 and . < 100000'
    }
    check_sizes
    # As the migration of an older ledger leaves them.
    stop TERM
    sqlite3 "$MUSTER_HOME/pool/ledger.db" 'UPDATE job SET bytes = NULL'
    serve
    check_sizes
    mentions "$(muster status)" '^1 .* 6.0 MB .* files'
    mentions "$(muster status 2)" '^size +[23].[0-9] MB$'

    local before_kb
    before_kb=$(pool_kb)
    run -0 muster remove files 2 1
    mentions "$output" 'removed 2 jobs, of [89].[0-9] MB'
    same "$(jobs_left)" 3
    holds_files 0 "$MUSTER_HOME/pool/store"
    ((before_kb - $(pool_kb) > 8500))
}

@test "remove takes no job if one that is named cannot go" {
    serve --slots 1
    ended true ::: 1
    muster submit sleep ::: 1000
    refused 'cannot remove 2: the job has not ended' remove 1 2
    refused 'cannot remove 3: there is no job 3' remove 1 3
    refused 'either jobs or --older-than' remove
    refused 'either jobs or --older-than' remove 1 --older-than 1d
    refused 'with its unit' remove --older-than 30
    refused 'with its unit' remove --older-than soon
    same "$(jobs_left)" '1 2'
}

@test "--older-than counts from a job's end, and leaves unfinished jobs" {
    require sqlite3
    serve --slots 2
    printf 'stages:\n- {name: a, run: echo, items: [1]}\n- {name: b, each: a, run: cat}\n' >job.yaml
    ended true ::: 1
    ended --job job.yaml
    muster submit 'eventually test -e go; : {}' ::: 1
    muster submit sleep ::: 1000
    stop TERM
    sqlite3 "$MUSTER_HOME/pool/ledger.db" 'UPDATE job SET started_unix_us = started_unix_us - 3 * 86400e6,
        ended_unix_ms = ended_unix_ms - 3 * 86400e3'
    serve --slots 2
    touch go
    muster wait 3
    same "$(muster remove --older-than 4d --json)" '[]'
    same "$(muster remove --older-than 2d --dry-run)" 2 1
    same "$(jobs_left)" '1 2 3 4'
    muster remove --older-than 2d --json | holds 'map(.id) == ["2", "1"] and all(.bytes > 0)'
    same "$(jobs_left)" '3 4'
    muster remove --older-than 0
    same "$(jobs_left)" 4
}

@test "by age a user removes their own jobs, and an admin everyone's" {
    serve
    local name
    for name in ann bob; do
        log_in "$name"
        at "$name" cancel "$(at "$name" submit true ::: 1)"
    done
    eventually job_has 1 '.state == "cancelled"'
    eventually job_has 2 '.state == "cancelled"'
    MUSTER_HOME=$BATS_TEST_TMPDIR/bob refused 'cannot remove 1: it belongs to ann' remove 2 1
    same "$(jobs_left)" '1 2'
    at bob remove --older-than 0
    same "$(jobs_left)" 1
    muster remove --older-than 0
    same "$(jobs_left)" ''
}

@test "workers drop a removed job's files and keep the others', also behind a relay or when they return" {
    serve
    worker relay --slots 0
    worker near --have near=1 --via "$(address_of relay)"
    worker away --have away=1
    local name
    for name in gone kept; do head -c 100K /dev/urandom >"$name"; done
    for name in near away; do
        ended --need "$name=1" --basefile gone --basefile kept 'seq 20000; : {}' ::: 1
    done
    ended --need near=1 --basefile kept true ::: 1
    holds_files 3 "$(cache_of away)"
    stop KILL

    muster remove 1 2
    holds_files 1 "$MUSTER_HOME/pool/store"
    launch_worker away
    for name in near relay away; do
        eventually holds_files 1 "$(cache_of "$name")"
        cmp kept "$(cache_of "$name")"/blobs/*
    done
}

@test "nodes gives each node's version and role" {
    serve
    worker w1
    local version
    version=$(muster --version | cut -d ' ' -f 2)
    muster nodes --json | holds 'map([.name, .role, .version]) == [["hub", "leader", $v], ["w1", "worker", $v]]' --arg v "$version"
    mentions "$(muster nodes)" "w1 +ready +1 +0  $version "
}

nodes_are() {
    [[ $(muster nodes --json | jq -r 'map(.name) | sort | join(" ")') == "$1" ]]
}

# ledger_lacks NAME: no record of a member or an admission has that name.
ledger_lacks() {
    muster backup - | MUSTER_HOME=$PWD/copy muster restore - 2>/dev/null
    local found=0
    grep -qa "$1" copy/pool/ledger.db || found=$?
    rm -r copy
    ((found == 1))
}

@test "workers that are long gone are forgotten, and are then refused, also by a relay" {
    serve --forget-after never
    worker relay --slots 0
    local relay name
    relay=$(address_of relay)
    log_in boss admin
    for name in absentee outcast; do
        worker "$name"
        stop TERM
    done
    worker behind --via "$relay"
    muster revoke outcast
    eventually node_is absentee lost
    run ! ledger_lacks absentee

    # Long enough that the others, which the coordinator awaits for 10 s, are back in time.
    kill_and_serve --forget-after 3s
    eventually nodes_are 'behind hub relay'
    eventually ledger_lacks outcast
    ledger_lacks absentee
    kill_and_serve --forget-after never
    eventually node_field behind .linked
    for name in absentee outcast; do
        MUSTER_HOME=$BATS_TEST_TMPDIR/$name refused "$name is not on this pool's roster" join
        MUSTER_HOME=$BATS_TEST_TMPDIR/$name refused "$name was revoked, or forgotten" join --via "$relay"
    done
    at boss nodes

    # Its name is free again, and its old key is not used for it.
    cp -r "$BATS_TEST_TMPDIR/outcast" "$BATS_TEST_TMPDIR/old"
    worker outcast --via "$relay"
    MUSTER_HOME=$BATS_TEST_TMPDIR/old refused 'revoked, or forgotten' join
    same "$(muster run --pool echo ::: works)" works
    MUSTER_HOME=$PWD/other refused 'with its unit' serve --forget-after 90
}
