#!/usr/bin/env bats
# Ranks of mpirun that do not all do the same.
# shellcheck disable=SC2016,SC2154

load helper
load search
load slurm

setup_file() {
    require mpirun.openmpi
    [[ -x $MUSTER_BUILD/bin/muster-mpi ]] || skip "muster-mpi was not built"
    start_namespace
    # Open MPI leaks, from modules that it has unloaded by the time of the report.
    export ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0
}

# each_rank SCRIPT: two ranks run it, with their number as $rank.
each_rank() {
    bounded isolated mpirun.openmpi -n 2 bash -c "rank=\$OMPI_COMM_WORLD_RANK; $1" </dev/null
}

@test "ranks with lists of their own are refused, and the cure runs every item" {
    local script
    mkdir 0 1
    echo a >0/list
    echo b >1/list
    for script in 'cat $rank/list | muster run echo' 'muster run --pipe cat <$rank/list' \
        'muster run echo :::: <(cat $rank/list)' 'cd $rank; env PWD=/ muster run -a list echo'; do
        run ! each_rank "$script"
        mentions "$output" 'rank 1 has another list.*MUSTER_RANKS=apart'
    done
    MUSTER_RANKS=apart run -0 each_rank 'cat $rank/list | muster run echo'
    same "$(sort <<<"$output")" a b
}

@test "long lists are compared to their last byte" {
    local script
    mkdir 0 1
    truncate -s 17M 0/list 1/list
    echo a | tee -a 0/list >>1/list
    run -0 each_rank 'muster run --pipe --recend "" true <$rank/list'
    echo b >>0/list
    echo c >>1/list
    for script in 'muster run --pipe --recend "" true <$rank/list' \
        'cat $rank/list | muster run --pipe --recend "" true'; do
        run ! each_rank "$script"
        mentions "$output" 'rank 1 has another list'
    done
}

@test "a share that comes after rank 0's has run is noticed" {
    run ! each_rank '{ ((rank == 0)) || eventually test -e 0; echo $rank; } | muster run touch'
    mentions "$output" 'rank 1 has another list'
}

@test "ranks that all have the whole list run it once, also if it never ends" {
    run -0 each_rank 'seq 3 | muster run -k echo :::: - ::::+ <(seq 4 6)'
    same "$output" '1 4' '2 5' '3 6'
    run -0 --separate-stderr each_rank 'yes | muster run --halt now,success=1 true'
}

@test "ranks submit one job between them, and are refused if they have different ones" {
    start isolated muster serve --slots 1
    eventually muster nodes >/dev/null 2>&1
    run -0 each_rank 'seq 2 | muster run --pool -k echo'
    same "$output" 1 2
    run ! each_rank 'muster submit echo ::: $rank'
    mentions "$output" 'rank 1 has another command line'
    run ! each_rank 'echo $rank | muster submit echo'
    mentions "$output" 'rank 1 has another list'
}

@test "a rank that calls muster alone is told how to run there" {
    local caller
    for caller in 0 1; do
        MUSTER_RANKS_WAIT=1s run -255 each_rank "((rank == $caller)) || exec sleep 50; muster run touch ::: ran"
        mentions "$output" 'every rank.*MUSTER_RANKS=apart'
    done
    # When a rank has left, mpirun may follow TERM with KILL so soon that the other cannot speak.
    for _ in {1..5}; do
        MUSTER_RANKS_WAIT=1s run ! each_rank '((rank == 1)) || muster run touch ::: ran'
        [[ $output != *MUSTER_RANKS=apart* ]] || break
    done
    mentions "$output" 'every rank.*MUSTER_RANKS=apart'
    [[ ! -e ran ]]
}

@test "an MPI program that calls muster is told how to, and goes on" {
    require mpicc.openmpi
    mpicc.openmpi -x c -o caller - <<'END'
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
int main(void)
{
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        printf("status %d\n", WEXITSTATUS(system("muster run echo ::: ran")));
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
END
    run -0 each_rank ./caller
    mentions "$output" 'only once.*MUSTER_RANKS=apart'
    mentions "$output" 'status 255'
    MUSTER_RANKS=apart run -0 each_rank ./caller
    same "$output" ran 'status 0'
}

@test "ranks that a task starts run their batch once" {
    run -0 muster run 'isolated mpirun.openmpi -n 2 muster run echo :::' ::: once
    same "$output" once
}

@test "ranks that are told of GPUs do not share one" {
    run -0 each_rank "muster run --have gpus=1 --gpus 1 '$(meeting 2); echo \$CUDA_VISIBLE_DEVICES #' ::: a b"
    same "$(sort <<<"$output")" 0 1
}

@test "ranks of a search that have different arguments are refused" {
    run ! each_rank 'searcher $((100 + rank))'
    mentions "$output" 'rank 1 has other arguments.*MUSTER_RANKS=apart'
}

@test "ranks take a file from each other" {
    ranks_share_a_file mpirun.openmpi -n 4
}
