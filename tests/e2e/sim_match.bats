#!/usr/bin/env bats
# muster sim match, muster sim lookup and muster sim directory.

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
    match_has '.cost == 50 and .lower_bound == 50' --nodes 100 --weights 0.5,12.5
    match_has '.product == 4096 and .product_bound == 4096' --nodes 64 --ways 3 --weights 1,2,4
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

@test "a matrix gives each row its shape, beside the best single one and the bounds" {
    # 36 by 4 and 4 by 36 each cost 2 sqrt(9 * 144), and the square grid 5 * 12 + 5 * 12.
    printf '9\n9:1\n' >two
    match_has '.cost == 72 and .even_bound == 72 and .lower_bound <= 72 and .met == 144 and
        .set_sizes == [20, 20] and (.loads | add | round) == 72 and (.single_shape |
        .cost == 120 and .even_bound == 120 and .lower_bound <= 120 and .set_sizes == [12, 12])' \
        --nodes 144 --weight-matrix two
    # With one row and one column, the paper's (8) is its Theorem 2.
    echo 9 >one
    figures='[.cost, .lower_bound, .even_bound, .max_load] | map(. * 1e4 | round)'
    same "$(muster sim match --nodes 50 --weight-matrix one --json | jq -c "$figures")" \
        "$(muster sim match --nodes 50 --weights 1,9 --json | jq -c "$figures")"
    # Only client 0 calls, and only server 0. The single grid is best as one row of all four.
    printf '1:32 0:0 0:0 0:0\n0:0 0:0 0:0 0:0\n0:0 0:0 0:0 0:0\n0:0 0:0 0:0 0:0\n' >pair
    match_has '.nodes == 4 and .cost == (4 + 32) / 16 and
        (.single_shape.lower_bound - 2 * (32 | sqrt) / 16 | fabs) < 1e-6' --weight-matrix pair
    printf '\xef\xbb\xbf# saved on Windows\r\n9.0e0, 9\r\n\r\n"9:1";"9:1"\r\n,' >saved
    match_has '.cost == 72' --nodes 144 --weight-matrix saved
    printf 'sep=;\n9;9;;\n9:1;9:1;;\n' >saved
    match_has '.cost == 72' --nodes 144 --weight-matrix saved
}

@test "repeats for each pair bear lost messages for those pairs" {
    printf '1:1\n8:8\n' >repeats
    match_has '.met > 550 and .met < 700 and .cost == 4.5 * 60' --nodes 900 --loss 0.5 --repeat-matrix repeats
}

@test "a matrix's mistakes are named" {
    echo 1 >one
    while IFS='|' read -r text options cause; do
        printf %b "$text" >m
        # shellcheck disable=SC2086
        run -255 muster sim match $options m
        mentions "$output" "$cause"
    done <<'END'
|--weight-matrix|m has no rows
1 2\n3|--weight-matrix|m:2: it has 1 cell, and the rows before it have 2
1,,2|--weight-matrix|m:1: a cell is
1,2,3\n1,2,|--weight-matrix|m:2: it has 2 cells
#DIV/0!,1\n1,2|--weight-matrix|m:1: a cell is
1,#N/A|--weight-matrix|m:1: a cell is
0,5;1,5|--weight-matrix|m:1: a cell is
0,5 1,5|--weight-matrix|write a half as 0.5
1\nnan|--weight-matrix|m:2: a cell is
-1|--weight-matrix|numbers from 0 to
1.5|--repeat-matrix|whole numbers from 1 to 100
1 2 3|--nodes 2 --weight-matrix|from 3 to
1 2|--weight-matrix one --repeat-matrix|as many rows and columns
1|--strategy grid --weight-matrix|for the weighted grid
END
}

@test "the trial of changing shapes judges lookups during changes" {
    muster sim directory --seeds 1..3 --json | holds '.failures == [] and .during_changes > 0'
}

@test "the directory's own code sends what the grid predicts" {
    same "$(muster sim lookup --nodes 400 --queries 100 --json | jq -c '.[] | [.post, .lookup, .found]')" \
        '[20,40,100]' '[200,4,100]'
}
