#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154
# muster run under mpirun.

load helper
load slurm

setup_file() {
    require mpirun.openmpi
    [[ -x $MUSTER_BUILD/bin/muster-mpi ]] || skip "muster-mpi was not built"
    start_namespace
}

mpirun() {
    bounded isolated mpirun.openmpi "$@"
}

@test "four ranks run a list once, in order, and none of their tasks is a rank" {
    seq 40 >list
    run -0 --separate-stderr mpirun -n 4 muster run -k -j1 --ledger ledger \
        "$(meeting 4); echo {} \${OMPI_COMM_WORLD_RANK-} \${PMIX_RANK-}" <list
    same "$output$stderr" {1..40}
    same "$(cut -d @ -f 1 met | sort -u)" rank{0..3}
    same "$(sqlite3 ledger 'SELECT count(*), count(DISTINCT host) FROM attempt')" '40|4'
}

@test "each of the four schemes shares a list among the ranks" {
    for policy in arr grr rp nn; do
        rm -f met
        run -0 --separate-stderr mpirun -n 3 muster run -k -j1 --balance "$policy" \
            "$(meeting 3); echo {}" ::: {1..20}
        same "$output$stderr" {1..20}
    done
}

@test "megabytes cross in both directions, and failures are counted" {
    seq 700000 >stream
    run -2 bash -c 'bounded isolated mpirun.openmpi -n 3 muster run -k -j1 --pipepart -a stream \
        --block 1M "$1; cat; [ {#} -gt 2 ]" >copy' - "$(meeting 3)"
    cmp stream copy
}

@test "waiting ranks sleep, a dead rank ends the job, and another size resumes it" {
    # Ranks start their tasks in no fixed order, so whichever four come first are the quick ones.
    local rank helper task='echo {} >>started
        { mkdir 1 || mkdir 2 || mkdir 3 || mkdir 4 || [ -e go ]; } 2>/dev/null || exec sleep 60
        echo {}'
    start isolated mpirun.openmpi -n 3 muster run -j1 --ledger ledger "$task" ::: {1..9} >first
    eventually has_lines 7 started
    eventually ledger_has_done 4
    mapfile -t ranks < <(pgrep -P "$started")
    for rank in "${ranks[@]}"; do
        helper=$(pgrep -P "$rank" -x muster-mpi)
        eventually has_slept "$helper" $(($(count_sleeps "$helper") + 50))
    done
    kill -9 "${ranks[2]}"
    finish
    ((status != 0))
    touch go
    mpirun -n 2 muster run --ledger ledger --resume "$task" ::: {1..9} >second
    same "$(sort first second)" {1..9}
}

ledger_has_done() {
    [[ $(sqlite3 -readonly ledger 'SELECT done FROM job') == "$1" ]]
}

# A process that spins gives up its CPU only by force, or by yielding, which counts as that.
count_sleeps() {
    awk '/^voluntary/ { print $2 }' "/proc/$1/status"
}

has_slept() {
    (($(count_sleeps "$1") >= $2))
}

@test "ranks stay apart as parallel, inside a task, and when told to" {
    ln -s "$MUSTER_BUILD/bin/muster" parallel
    run -0 mpirun -n 2 sh -c './parallel echo ::: a && MUSTER_RANKS=apart muster run echo ::: b &&
        muster run "muster run echo ::: c" ::: "" && muster run --dry-run : ::: d'
    same "$(grep -v '^$' <<<"$output" | sort)" ': d' a a b b c
}

@test "ranks with different commands are refused, and a mistake at rank 0 ends them all" {
    run -255 mpirun -n 2 sh -c 'exec muster run touch ::: "ran$OMPI_COMM_WORLD_RANK"'
    mentions "$output" 'rank 1 has another command line'
    [[ ! -e ran0 && ! -e ran1 ]]
    run -255 mpirun -n 2 muster run echo :::: missing
    mentions "$output" 'missing: No such file'
    echo 'stages: [{name: a, run: echo, items: [1]}]' >stages.yaml
    OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_RANK=1 run -255 muster job --pool stages.yaml
    mentions "$output" 'every rank would run all'
}

@test "MPICH's mpicc builds the helper, and a helper of another MPI is named as the cause" {
    require mpicc.mpich
    export UCX_TLS=self,sm
    cp "$MUSTER_BUILD/bin/muster" .
    run ! bounded isolated mpirun.mpich -n 2 ./muster run echo ::: a
    mentions "$output" 'ranks need .*/muster-mpi'
    local source=$BATS_TEST_DIRNAME/../../src
    mpicc.mpich -D_GNU_SOURCE -I"$source" "$source"/mpi/*.c -o muster-mpi
    run -0 --separate-stderr bounded isolated mpirun.mpich -n 3 ./muster run -k -j1 \
        "$(meeting 3); echo {} \${PMI_RANK-}" ::: {1..9} </dev/null
    same "$output" {1..9}
    run -0 --separate-stderr bounded isolated mpirun.mpich -n 3 ./muster run -k echo < <(seq 3)
    same "$output" 1 2 3
    run -255 mpirun -n 2 ./muster run echo ::: a
    mentions "$output" 'must be built with the mpicc that goes with this launcher'
}
