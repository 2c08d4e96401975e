#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154
# muster run under srun, and a pool that asks for allocations.

load helper
load pool
load slurm

setup_file() {
    start_slurm
}

@test "without MPI, ranks on two nodes run a piped list once, and leave nothing behind" {
    run -0 --separate-stderr srun -n 4 muster run -k \
        "$(meeting 4); echo \$SLURMD_NODENAME >>nodes; echo {}" < <(seq 20)
    same "$output$stderr" {1..20}
    same "$(sort -u nodes)" n1 n2
    same "$(find "$MUSTER_HOME/steps" "$TMPDIR" -mindepth 1)" ''
}

@test "a long input passes ranks that have no use for it" {
    seq 500000 | srun -n 3 muster run -k --pipe cat >copy
    cmp copy <(seq 500000)
}

@test "scancel leaves no task failed" {
    start isolated srun -n 4 muster run --ledger ledger 'echo >>started; exec sleep' ::: 9{0..7}
    eventually has_lines 4 started
    isolated scancel --me
    finish
    same "$(sqlite3 ledger 'SELECT done, failed FROM job')" '0|0'
}

@test "a task that ends between Slurm's SIGCONT and our SIGTERM is not done" {
    run -143 srun -n 1 muster run --ledger ledger \
        'kill -CONT $PARALLEL_PID; (sleep 0.05; kill $PARALLEL_PID) >&- 2>&- & :' ::: 1
    same "$(sqlite3 ledger 'SELECT done, failed FROM job')" '0|0'
}

@test "a rank that comes after the end leaves quietly" {
    run -0 srun -n 2 bash -c '[ "$SLURM_PROCID" = 0 ] || eventually test -e over
        muster run echo ::: a && touch over'
    same "$output" a
    same "$(ls "$MUSTER_HOME/steps")" ''
}

@test "with PMIx the link is MPI, and with an MPI that does not fit it is TLS" {
    [[ -x $MUSTER_BUILD/bin/muster-mpi ]] || skip "muster-mpi was not built"
    run -0 --separate-stderr srun -N 1 -n 2 --mpi=pmix muster run -k "$(meeting 2); echo {}" ::: a b c
    same "$output$stderr" a b c
    [[ ! -e $MUSTER_HOME/steps ]]
    rm met
    run -0 --separate-stderr srun -N 1 -n 2 --mpi=pmi2 muster run -k "$(meeting 2); echo {}" ::: a b c
    same "$output" a b c
    mentions "$stderr" 'linking the ranks by TLS instead'
}

@test "tasks keep to the allocation's CPUs, memory and GPUs" {
    run -0 srun -n 1 -c 1 muster run 'echo {%}' ::: 1 2 3
    same "$output" 1 1 1
    run -255 bounded isolated salloc --quiet --mem 300 muster run --mem 301M true ::: 1
    mentions "$output" 'has 300'
    local way
    for way in --gpus=2 --gpus-per-task=1; do
        rm -f met
        run -0 srun -N 1 -n 2 "$way" muster run --gpus 1 \
            "$(meeting 2); echo \${MUSTER_NODE%@*} {%} \$CUDA_VISIBLE_DEVICES #" ::: 1 2 3 4
        same "$(sort -u <<<"$output")" 'rank0 1 0' 'rank1 1 1'
    done
}

@test "a run stops before its time limit, and the next allocation resumes it" {
    local task='[ {} -le 2 ] || [ -e go ] || exec sleep 90; echo {}'
    run -124 --separate-stderr srun -n 2 -t 1 muster run --stop-before 58s "$task" ::: {1..6}
    mentions "$stderr" "before Slurm's time limit.*--resume"
    echo "$output" >first
    touch go
    srun -n 3 muster run --resume "$task" ::: {1..6} >second
    same "$(sort first second | grep .)" {1..6}
}

muster() {
    bounded isolated muster "$@"
}

queue_is() {
    [[ $(isolated squeue -h -o %t | sort | xargs) == "$1" ]]
}

@test "serve asks for allocations within its cap, across a restart, and lets them go" {
    # Only n1 has GPUs, so the third job stays queued.
    serve_with_slurm --slurm 3 --sbatch '--gpus=1 --time=5'
    job=$(muster submit 'until [ -e go ]; do sleep 0.1; done; echo $MUSTER_NODE #' ::: {1..8})
    eventually queue_is 'PD R R'
    eventually job_has "$job" '.running == 2'
    # Slurm lists a job before the coordinator has logged it.
    eventually awk '/submitted/ { count++ } END { exit count < 3 }' serve.log
    stop KILL
    serve_with_slurm --slurm 3 --sbatch '--gpus=1 --time=5'
    eventually job_has "$job" '.running == 2'
    touch go
    muster wait "$job"
    mentions "$(muster output "$job" | sort -u | xargs)" '^slurm-[0-9]+ slurm-[0-9]+$'
    eventually queue_is_empty
    same "$(grep -c submitted serve.log)" 3
    same "$(find "$TMPDIR" -maxdepth 1 -name 'tmp.*')" ''
}

@test "serve stops asking for allocations that run nothing" {
    idle=0.1 serve_with_slurm --slurm 1
    muster submit --need licence true ::: 1
    eventually grep -q 'no more are submitted' serve.log
    same "$(grep -c 'submitted Slurm' serve.log)" 3
    mentions "$(cat "$MUSTER_HOME"/pool/slurm/*.log)" 'leaving, since no task has come'
}

@test "serve keeps to its total, and reports what sbatch refuses" {
    serve_with_slurm --slurm 3 --slurm-total 1
    muster run --pool 'sleep 0.3; echo $MUSTER_NODE #' ::: 1 2 3 >nodes
    same "$(sort -u nodes | wc -l) $(grep -c submitted serve.log)" '1 1'
    stop TERM
    isolated scancel --me
    serve_with_slurm --slurm 1 --sbatch --partition=none
    muster submit true ::: 1
    eventually grep -q 'invalid partition.*trying again' serve.log
    stop TERM
    run -255 muster serve --forget-options --sbatch -t5
    mentions "$output" 'give --slurm N too'
}
