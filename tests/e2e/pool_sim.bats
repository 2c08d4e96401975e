#!/usr/bin/env bats
# muster sim chaos, as a command. CTest runs the seeds themselves.

load helper

@test "a seed replays exactly, and tracing does not change it" {
    muster sim chaos --seeds 1..10 --trace >first
    muster sim chaos --seeds 1..10 --trace >second
    cmp first second
    grep -q ' hub: commits ' first
    [[ $(muster sim chaos --seeds 1..10) == "$(tail -1 first)" ]]
}

@test "the hash tells seeds apart, and --json keeps the trace off standard output" {
    require jq
    muster sim chaos --seeds 1 --json --trace >one 2>trace
    muster sim chaos --seeds 2..2 --json >two
    [[ -s trace ]]
    holds '.seeds == 1 and .failures == [] and .steps > 0' <one
    [[ $(jq .trace_hash one) != "$(jq .trace_hash two)" ]]
}

@test "a mistake in the command line is named" {
    for seeds in 5..1 1.. x -3 1..2..3 ''; do
        run -255 muster sim chaos --seeds "$seeds"
        [[ $output == *"--seeds takes a number"* ]]
    done
    run -255 muster sim chaos
    [[ $output == *"needs --seeds"* ]]
    run -255 muster sim chaos --seeds 1 --fast
    [[ $output == *"does not take --fast"* ]]
    run -255 muster sim calm --seeds 1
    [[ $output == *"needs the name of a simulation"*chaos* ]]
    run -0 muster sim --help
    [[ $output == Usage:* ]]
}

@test "sim vote: --agree 2 lets no wrong answer through unless faulty nodes give the same" {
    run -0 muster sim vote --nodes 10 --faulty 3 --tasks 100 --runs 3 --json
    holds 'map(select(.wrong_answers == "differ")) | .[0].wrong > 0 and (.[1:] | all(.wrong == 0))' <<<"$output"
    holds 'map(select(.wrong_answers == "alike")) | .[1].wrong > 0 and .[3].wrong == 0' <<<"$output"
    holds 'all(.attempts_per_task >= .agree and .attempts_per_task < .agree + 1)' <<<"$output"
    run -255 muster sim vote --nodes 2 --agree 3
    mentions "$output" 'from 1 to 2'
}

@test "a simulated pool behind relays completes a job under churn" {
    muster sim pool --nodes 200 --churn 50 --json |
        holds '.done == 600 and .faults > 20 and .depth > 2 and .failure == null'
    run -255 muster sim pool --nodes 0
    mentions "$output" 'nodes takes a whole number'
}
