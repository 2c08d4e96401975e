#!/usr/bin/env bats
# muster sim match and muster sim lookup.

load helper

# match_has JQ-CONDITION OPTION...
match_has() {
    muster sim match --json "${@:2}" | holds "$1"
}

@test "each strategy's cost, load and bound" {
    match_has '.cost == 2 and .lower_bound == 2 and .max_load == 2 and .loads[1] == 0' --nodes 64 --strategy central
    match_has '.cost == 65 and .lower_bound == 16' --nodes 64 --strategy broadcast
    match_has '.cost == 120 and .lower_bound == 72' --nodes 144 --strategy grid --weights 1,9
    match_has '.cost == 72 and .lower_bound == 72 and .max_load == 0.5 and .set_sizes == [36, 4]' \
        --nodes 144 --strategy weighted-grid --weights 1,9
    match_has '.cost == 48 and .lower_bound == 48 and .met == 64' --nodes 64 --strategy hypercube --ways 3
    match_has '.cost == 20 and .met == 91 and .messages == 1820' --nodes 91 --strategy projective
    mentions "$(muster sim match --nodes 91 --strategy projective)" 'projective, PG.2,9.'
}

@test "redundancy bears dead nodes, and repeats bear lost messages" {
    match_has '.met < 100' --nodes 100 --dead 20
    match_has '.met == 100' --nodes 100 --dead 20 --survive 20
    match_has '.met < 400' --nodes 1000 --loss 0.5
    match_has '.met > 900' --nodes 1000 --loss 0.5 --repeats 6,6
}

@test "mistakes are named" {
    while IFS='|' read -r options cause; do
        # shellcheck disable=SC2086
        run -255 muster sim match $options
        mentions "$output" "$cause"
    done <<'END'
--strategy grid|needs --nodes
--nodes 0|from 1 to
--nodes 9 --strategy ring|no strategy
--nodes 9 --weights 1,0|positive numbers
--nodes 9 --weights 1,|positive numbers
--nodes 9 --weights 1,2 --ways 3|one number for each party
--nodes 9 --repeats 1,1.5|whole numbers
--nodes 9 --survive 9|from 0 to 8
--nodes 100000 --strategy broadcast|the limit is
END
}

@test "the directory's own code sends what the grid predicts" {
    same "$(muster sim lookup --nodes 400 --queries 100 --json | jq -c '.[] | [.post, .lookup, .found]')" \
        '[20,40,100]' '[200,4,100]'
}
