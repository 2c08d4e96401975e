#!/usr/bin/env bats
# Tasks that will not die, and machines with little to give.

load helper

stubborn='trap "" TERM INT; (setsid sleep 100 & echo $! >>pids); echo $$ >>pids; touch {}; exec sleep 100'

nothing_survives() {
    local pids
    mapfile -t pids <pids
    ((${#pids[@]} >= 2))
    eventually gone "${pids[@]}"
}

interrupt_stubborn_task() {
    start muster run "$stubborn" ::: ready
    eventually test -e ready
    stop "$1"
    ((status != 0))
    nothing_survives
}

@test "a timeout ends a task that ignores TERM, and its setsid grandchild" {
    # The second task keeps the run alive, so that the timeout alone must do the cleaning.
    run -1 muster run -j1 --timeout 2 ::: "${stubborn/'{}'/ready}" \
        'for pid in $(<pids); do eventually test ! -e /proc/$pid; done'
    nothing_survives
}

@test "nothing survives Ctrl-C" {
    interrupt_stubborn_task INT
}

@test "nothing survives TERM" {
    interrupt_stubborn_task TERM
}

@test "nothing survives kill -9" {
    interrupt_stubborn_task KILL
}

@test "nothing survives kill -9 of the guardian, and no temporary file" {
    start muster run "echo \$PPID >guardian; $stubborn" ::: ready
    eventually test -e ready
    kill -9 "$(<guardian)"
    finish
    ((status == 255))
    nothing_survives
    same "$(ls -A "$TMPDIR")" ''
}

@test "USR1 lists the running task, and HUP lets it finish but starts no other" {
    start muster run -j1 'touch {}; eventually test -e gate; echo {}' ::: first second >out 2>err
    eventually test -e first
    kill -s USR1 "$started"
    eventually grep -q 'touch first' err
    kill -s HUP "$started"
    eventually grep -q SIGHUP err
    touch gate
    finish
    same "$(<out)" first
    [[ ! -e second ]]
}

@test "Ctrl-Z stops the tasks too, and they go on with the run" {
    mkfifo gate
    set -m # the kernel ignores TSTP in a process group that no shell could continue
    start muster run 'echo $$ >>pids; read -r <{}; echo finished' ::: gate >out
    set +m # or the shell would leave its loops on seeing the stop
    eventually has_lines 2 pids
    kill -s TSTP "$started"
    while read -r pid; do eventually grep -q '^State:.T' "/proc/$pid/status"; done <pids
    kill -s CONT "$started"
    bounded tee gate <<<go
    finish
    ((status == 0))
    same "$(<out)" finished
}

@test "an interrupted task that exits 0 is not done" {
    task='trap "exit 0" TERM INT; touch ready; eventually test -e gate; echo finished {}'
    start muster run "$task" ::: a
    eventually test -e ready
    stop INT
    ((status != 0))
    touch gate
    run -0 --separate-stderr muster run --resume "$task" ::: a
    same "$output" 'finished a'
}

@test "too few descriptors mean fewer tasks at once, and one warning" {
    seq 200 >list
    bounded prlimit --nofile=64 muster run -k -j200 'sleep 0.05; echo' :::: list >out 2>err
    cmp list out
    (($(wc -l <err) == 1))
}

@test "too few processes mean fewer tasks at once, and one warning" {
    require_namespaces
    yes 0.2 | head -60 >list
    # In a namespace of its own, the user's other processes do not count against the limit.
    unprivileged unshare -r prlimit --nproc=30 muster run -j60 --joblog log sleep :::: list 2>err
    (($(cut -f7,8 log | grep -cx $'0\t0') == 60))
    (($(wc -l <err) == 1))
}

@test "the default number of slots follows the CPU mask" {
    cpu=$(sed -nE 's/^Cpus_allowed_list:\s*([0-9]+).*/\1/p' /proc/self/status)
    run -0 bounded taskset -c "$cpu" muster run 'sleep 0.05; echo {%}' ::: a b c
    same "$output" 1 1 1
}

@test "the default number of slots follows a cgroup quota" {
    require_namespaces
    # Only root may set a quota, so a private mount shows one, in the files of both versions.
    run -0 bounded unshare -rmC bash -ec '
        mount -t tmpfs tmpfs /sys/fs/cgroup
        mkdir /sys/fs/cgroup/cpu
        echo 100000 100000 >/sys/fs/cgroup/cpu.max
        echo 100000 | tee /sys/fs/cgroup/cpu/cpu.cfs_{quota,period}_us >/dev/null
        muster run "sleep 0.05; echo {%}" ::: a b c'
    same "$output" 1 1 1
}
