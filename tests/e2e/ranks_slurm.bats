#!/usr/bin/env bats
# Which processes of a Slurm job are ranks, and ranks that do not all do the same.
# shellcheck disable=SC2016,SC2154

load helper
load slurm

setup_file() {
    start_slurm 'LaunchParameters=use_interactive_step'
}

# type_into COMMAND LINE: the command gives a shell on a terminal, into which the line is typed.
type_into() {
    mkfifo "$TMPDIR/keyboard"
    exec 7<>"$TMPDIR/keyboard"
    echo "$2; exit" >&7
    on_terminal "isolated $1"
    exec 7>&-
    rm "$TMPDIR/keyboard"
}

@test "srun from salloc's shell runs each task once" {
    type_into 'salloc -n 4' 'echo $SLURM_PTY_PORT >port; srun -n 4 muster run "echo {} >>ran" ::: a b c'
    mentions "$(<port)" '^[0-9]+$'
    same "$(sort ran)" a b c
}

@test "a script that is submitted from a step's shell is no rank of that step, but its srun has ranks" {
    cat >script <<'END'
#!/bin/sh
muster run 'echo {} $MUSTER_NODE >>plain' ::: a
srun muster run 'echo {} >>ran' ::: a b c
touch over
END
    type_into 'srun -n 2 --pty bash' 'sbatch -n 4 script'
    eventually test -e over
    same "$(sort ran)" a b c
    same "$(<plain)" "a $(hostname)"
}

@test "a command that is typed under srun --pty has the node, and one that srun starts has ranks" {
    type_into 'srun -N 1 -n 2 --pty bash' 'echo "$(muster run "echo \$MUSTER_NODE #" ::: a)" >typed'
    same "$(<typed)" "$(hostname)"
    type_into "srun -n 3 --pty muster run 'echo {} >>ran' ::: a b" :
    same "$(sort ran)" a b
}

@test "a task's own muster run is no rank, but the ranks of its srun are" {
    run -0 srun -n 2 muster run 'muster run echo :::' ::: inner
    same "$output" inner
    run -0 muster run 'isolated srun --quiet -n 2 muster run echo :::' ::: once
    same "$output" once
}

@test "ranks with lists of their own are refused, also one that comes after the end" {
    run -255 srun -n 2 bash -c 'echo $SLURM_PROCID | muster run echo'
    mentions "$output" 'rank 1 has another list.*MUSTER_RANKS=apart'
    run ! srun -n 2 bash -c '[ "$SLURM_PROCID" = 0 ] || eventually test -e over
        awk "NR % 2 == $SLURM_PROCID" | muster run echo && touch over' < <(seq 4)
    mentions "$output" 'rank 1 has another list'
}

@test "a script that gives one command several lists in turn runs them all" {
    run -0 srun -n 3 bash -ec 'for list in {1..6}; do echo $list | muster run echo; done'
    same "$output" {1..6}
    same "$(ls -A "$MUSTER_HOME/steps")" ''
}

@test "a run that is cancelled before its piped list ends is not finished" {
    mkfifo list
    exec 7<>list
    start isolated sh -c 'exec srun -n 2 muster run --ledger ledger touch <list'
    echo began >&7
    eventually test -e began
    isolated scancel --me
    finish
    ((status != 0))
    same "$(muster status ./ledger --json | jq -r .state)" interrupted
}

@test "ranks whose input stays open and empty hold nothing up" {
    seq 3 | srun -n 2 --input=0 muster run -k echo >out
    same "$(<out)" 1 2 3
}

@test "ranks submit one job between them, and are refused if they have different ones" {
    start isolated muster serve --slots 1
    eventually muster nodes >/dev/null 2>&1
    run -0 srun -n 2 muster run --pool -k echo < <(seq 2)
    same "$output" 1 2
    same "$(ls "$MUSTER_HOME/steps")" ''
    MUSTER_RANKS_WAIT=1s run ! srun -n 2 bash -c 'muster submit echo ::: $SLURM_PROCID'
    mentions "$output" 'same command line.*MUSTER_RANKS=apart'
}

@test "rank 0 that calls muster alone runs the batch, and another rank is told how to" {
    run -0 srun -n 2 bash -c '[ "$SLURM_PROCID" = 1 ] || muster run echo ::: a'
    same "$output" a
    MUSTER_RANKS_WAIT=1s run -255 srun -n 2 bash -c '[ "$SLURM_PROCID" = 0 ] || muster run echo ::: a'
    mentions "$output" 'every rank.*MUSTER_RANKS=apart'
}

# --clusters needs Slurm's accounting database. So these commands take the real cluster for one
# named far, and show an empty queue to whoever does not name it.
pretend_cluster_is_far() {
    local name
    mkdir bin
    for name in sbatch squeue scancel; do
        cat >"bin/$name" <<END
#!/bin/bash
[[ " \$* " == *' --clusters=far '* ]] || exit 0
for word; do shift; [[ \$word == --clusters=far ]] || set -- "\$@" "\$word"; done
[[ $name == sbatch ]] || exec $(command -v "$name") "\$@"
echo "\$($(command -v sbatch) "\$@");far"
END
    done
    chmod +x bin/*
}

@test "serve follows and cancels its jobs on another cluster, also after a restart" {
    pretend_cluster_is_far
    # The first job runs, and its task waits. The second stays queued, for want of GPUs.
    local options=(--slurm 2 --sbatch '--clusters=far --gpus=2') job
    PATH=$PWD/bin:$PATH serve_with_slurm "${options[@]}"
    job=$(muster submit 'touch began; until [ -e go ]; do sleep 0.1; done #' ::: 1 2 3)
    eventually test -e began
    eventually awk '/submitted/ { count++ } END { exit count < 2 }' serve.log
    stop KILL
    PATH=$PWD/bin:$PATH serve_with_slurm "${options[@]}"
    touch go
    muster wait "$job"
    eventually grep -q 'has ended' serve.log
    eventually queue_is_empty
    same "$(grep -c submitted serve.log)" 2
    run ! grep 'without' serve.log
    mentions "$(isolated squeue -h -t all -o '%j %T')" 'muster-.* CANCELLED'
}

@test "serve replaces a job whose number another cluster's job has" {
    mkdir bin
    printf '%s\n' '7;a' '7;b' '8;b' >answers
    printf '#!/bin/sh\ncd "%s" && head -n 1 answers && sed -i 1d answers\n' "$PWD" >bin/sbatch
    printf '#!/bin/sh\necho "$*" >>"%s/cancelled"\n' "$PWD" >bin/scancel
    printf '#!/bin/sh\n' >bin/squeue
    chmod +x bin/*
    PATH=$PWD/bin:$PATH serve_with_slurm --slurm 2 --sbatch --clusters=a,b
    muster submit true ::: 1 2 3
    eventually grep -q 'submitted Slurm job 8' serve.log
    same "$(<cancelled)" '7 --clusters=b'
}

@test "ranks take a file from each other" {
    ranks_share_a_file srun --quiet -n 4
}
