#!/usr/bin/env bats
# Signals that a scheduler sends to every process of a step. The tasks that they end are not done.
# shellcheck disable=SC2016,SC2154

load helper
load pool
load slurm

setup_file() {
    start_slurm
}

# ./task WAY prints its argument, unless it is the first with that one. That waits for a signal,
# and then dies of it, or exits with WAY.
write_task() {
    cat >task <<END
#!/bin/bash
cd $PWD
mkdir first\$1 2>/dev/null || exec echo \$1
[ \$1 = dies ] || trap "exit \$1" USR1 USR2 XCPU HUP TERM
ulimit -c 0
sleep 100 &
echo \$\$ >>waiting
wait
END
    chmod +x task
}

# signal_step SIGNAL COUNT: once that many tasks wait, and as --signal does near the time limit.
signal_step() {
    eventually has_lines "$2" waiting
    isolated scancel --signal="$1" "$(isolated squeue -h -o %A)"
}

@test "tasks that a warning ends in a batch script run again, however they exit" {
    write_task
    for signal in USR1 USR2 XCPU; do
        rm -rf first* waiting
        start isolated sbatch --quiet -o out -e err --wrap \
            'srun muster run -k -j3 ./task ::: dies 0 1; echo status $?'
        signal_step "$signal" 3
        eventually grep -q status out
        same "$(<out)" dies 0 1 'status 0'
        mentions "$(<err)" "SIG$signal interrupted task 2"
        eventually queue_is_empty
    done
}

@test "the same holds on every rank" {
    write_task
    start isolated srun --quiet -n 3 muster run -k ./task ::: dies 0 1 >out
    signal_step USR1 3
    finish
    same "$(<out)" dies 0 1
    same "$status" 0
}

@test "after a signal that ends the run too, --resume runs every task" {
    write_task
    for signal in TERM HUP; do
        rm -rf first* waiting
        start isolated srun --quiet muster run -k -j3 ./task ::: dies 0 1 >out
        signal_step "$signal" 3
        finish
        muster run --resume -k -j3 ./task ::: dies 0 1 >>out
        same "$(sort out)" 0 1 dies
    done
}

@test "a pool's worker in a step runs its interrupted tasks again" {
    write_task
    start isolated muster serve --listen 127.0.0.1:0 --slots 0 2>serve.log
    eventually grep -q 'serving on port' serve.log
    token=$(isolated muster invite)
    MUSTER_HOME=$PWD/worker start isolated srun --quiet muster join "$token" --slots 3
    start isolated muster run --pool -k "$PWD/task" ::: dies 0 1 >out
    signal_step USR2 3
    finish
    same "$(<out)" dies 0 1
    same "$status" 0
}

@test "a task that gets the signal first is interrupted too, and its --output is not published" {
    start muster run --output '{}.out' \
        'echo part >{out}; if mkdir first; then echo $$ $PPID >ids; exec sleep 100; fi
        [ ! -e {}.out ] && echo whole >{out}' ::: x
    eventually has_lines 1 ids
    read -r task guardian <ids
    kill -USR1 "$task" "$guardian" "$started"
    finish
    same "$status" 0
    same "$(<x.out)" whole
}

@test "a task that signals itself or its parent just fails, once" {
    run -2 muster run ::: 'echo >>starts; kill -USR1 $$' 'echo >>starts; kill -USR1 $PPID $$'
    same "$(wc -l <starts)" 2
}
