#!/usr/bin/env bats
# Job files with inputs and outputs, under srun and mpirun.
# shellcheck disable=SC2016,SC2154

load helper
load slurm
load workflow

setup_file() {
    start_slurm
}

# as_ranks LAUNCHER...: two ranks share one run, and a mistake ends them both.
as_ranks() {
    three_stages
    sed -i "s|ran {sample};|& echo \$MUSTER_NODE >>$TMPDIR/met; eventually has_lines 2 $TMPDIR/met;|" job.yaml
    "$@" -n 2 muster job -j1 job.yaml </dev/null
    only_ran index a b merge
    same "$(cut -d @ -f 1 "$TMPDIR/met" | sort)" rank0 rank1
    same "$(<all)" 'REF b1' 'REF a1'
    "$@" -n 2 muster job job.yaml </dev/null
    only_ran
    echo 'stages: [{name: a, run: seq, items: [2]}, {name: b, run: echo x, after: a}]' >plain.yaml
    same "$("$@" -n 2 muster job plain.yaml </dev/null)" 'x 1' 'x 2'
    rm genome
    run ! "$@" -n 2 muster job job.yaml </dev/null
    same "$(grep -c 'the input genome does not exist' <<<"$output")" 1
}

@test "the ranks of srun run a workflow once between them" {
    as_ranks srun
}

@test "the ranks of mpirun run a workflow once between them" {
    require mpirun.openmpi
    [[ -x $MUSTER_BUILD/bin/muster-mpi ]] || skip "muster-mpi was not built"
    ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0 as_ranks bounded isolated mpirun.openmpi
}
