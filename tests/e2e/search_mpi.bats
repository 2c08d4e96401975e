#!/usr/bin/env bats
# The library's searches under mpirun.
# shellcheck disable=SC2154

load helper
load search
load slurm

setup_file() {
    require mpirun
    start_namespace
    # Open MPI leaks, from modules that it has unloaded by the time of the report.
    export ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0
}

ranks() {
    bounded isolated mpirun -n "$@" </dev/null
}

@test "the ranks run one search, whose program prints once" {
    same "$(ranks 3 muster-example-queens 10 --balance grr)" 'solutions 724'
    same "$(ROUNDS=3 ranks 4 searcher 1000 --slots 2 --balance sb)" \
        "$(complete_to 1000)" "$(complete_to 2000)" "$(complete_to 4000)"
}

@test "a search that is cut off on three ranks resumes on two" {
    SLOW=$PWD start isolated mpirun -n 3 searcher 20000 --checkpoint saved >out </dev/null
    eventually met 3 1
    # As Slurm does at a time limit. mpirun itself would not wait for them.
    cut -d' ' -f1 met | sort -u | xargs kill -TERM
    finish
    mentions "$(<out)" "^suspended $(wc -l <met) "
    touch go
    same "$(SLOW=$PWD ranks 2 searcher 20000 --checkpoint saved)" "$(complete_to 20000)"
}

@test "the leader's failure ends every rank" {
    echo precious >notes
    run -1 ranks 3 searcher 10 --checkpoint notes
    (($(grep -c 'not a checkpoint' <<<"$output") == 1))
}

@test "two communicators of the caller each have their own search" {
    same "$(ranks 4 searcher_mpi | sort)" \
        '0 1048575 1023' '1 2097151 2047' '2 1048575 1023' '3 2097151 2047'
}
