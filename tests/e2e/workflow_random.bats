#!/usr/bin/env bats
# Random edits and kills on a random workflow. After each, the outputs must be those of a fresh
# serial run by the shell alone. Unless a run was killed, exactly those tasks must have run whose
# command or inputs differ from their last success, or whose output was removed.
# SEEDS="1 2 3" and STEPS=50 try more.

load helper
load pool
load workflow

play() {
    bounded "$BATS_TEST_DIRNAME/random-workflow" "$@"
}

@test "on one machine, random edits and kills give a fresh run's outputs" {
    make_ran
    for seed in ${SEEDS:-1 2}; do play "$seed" "${STEPS:-14}"; done
}

@test "in a pool, they do too" {
    make_ran
    serve
    worker a
    worker b
    for seed in ${SEEDS:-3}; do play "$seed" "${STEPS:-10}" --pool; done
}

@test "a run that redoes too little, or too much, is noticed" {
    make_ran
    mkdir fake
    printf '#!/bin/sh\n[ -e .muster-workflow ] || exec %s "$@"\n' "$MUSTER_BUILD/bin/muster" >fake/muster
    chmod +x fake/muster
    PATH=$PWD/fake:$PATH run -1 play 1 14
    mentions "$output" 'the outputs differ'
    run -1 play 2 14 --force s0
    mentions "$output" 'other tasks have run'
}
