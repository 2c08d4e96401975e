#!/usr/bin/env bats
# Fair shares and `muster usage`, with real logins. tests/unit/sim_shares.c has the proportions.
# shellcheck disable=SC2016,SC2154

load helper
load pool

# usage_of OWNER JQ-CONDITION [OPTION]...
usage_of() {
    muster usage --json "${@:3}" | holds "INDEX(.owner)[\$owner] | $2" --arg owner "$1"
}

explains() {
    at "$1" why "$2" | grep -Eq "$3"
}

@test "the owner who has had least goes first, also after a restart, and why says so" {
    serve
    worker a --no-sandbox
    log_in ann
    log_in bob
    at ann submit 'eventually test -e go #' ::: 1
    eventually usage_of ann '.slot_s > 0 and .slots == 1 and .recent == 1'
    at ann submit --priority 9 'echo ann >>order #' ::: 1
    at ann submit --priority 9 'echo ann >>order #' ::: 1
    at bob submit --priority -9 'echo bob >>order #' ::: 1
    eventually explains ann 2 '^bob is further below a fair share than ann, .* 0% and 100%, .* 0 and 1$'
    muster submit --priority 1 'echo admin >>order #' ::: 1
    explains bob 4 "^job 5 goes first, since an admin's priority outranks fair shares"

    muster drain a
    touch go
    muster wait 1
    kill_and_serve
    eventually node_is a draining
    muster drain --undo a
    eventually has_lines 4 order
    same "$(<order)" admin bob ann ann
}

@test "usage has slot, CPU and GPU time by owner, and keeps them when the jobs are removed" {
    serve
    CUDA_VISIBLE_DEVICES=0,1 worker a --no-sandbox --have gpus=2
    same "$(muster usage --json)" '[]'
    log_in ann
    log_in bob
    at ann run --pool 'perl -e "1 while (times)[0] < 0.2" #' ::: 1
    at bob run --pool --gpus 2 sleep ::: 0.2
    usage_of ann '.slot_s >= 0.19 and .cpu_s >= 0.19 and .gpu_s == 0 and .slots == 0'
    usage_of bob '.slot_s >= 0.19 and (.gpu_s - 2 * .slot_s | fabs) < 0.01' --since 1h
    usage_of bob '.slot_s >= 0.19' --since 2001-01-01
    run -0 at bob usage
    mentions "${lines[0]}" '^OWNER +SLOT TIME +CPU TIME +GPU TIME +RECENT +SLOTS NOW$'
    mentions "$output" '^ann +([0-9][0-9ms]+ +){3}[0-9]+% +0$'

    local times='map([.owner, .slot_s, .cpu_s, .gpu_s])' before
    before=$(muster usage --json | jq "$times")
    muster remove 1 2
    kill_and_serve
    same "$(muster usage --json | jq "$times")" "$before"
    eventually usage_of ann '.slot_s == 0 and .cpu_s == 0 and .recent > 0' --since 1s

    refused 'neither a duration .* nor a date' usage --since yesterday
    refused 'neither a duration .* nor a date' usage --since 2001-02-30
    refused 'still to come' usage --since 2999-01-01
}
