#!/usr/bin/env bats
# Yielding to the owner. The real machine may be busy, so its signals are ignored or simulated.
# shellcheck disable=SC2016,SC2154

load helper
load pool
load ssh

blind=(--idle-after 0 --ignore 'cpu,terminal,desktop,battery,memory')

# A probe that is merely slow, on a loaded machine, must not count as hung.
borrower() {
    worker "$1" "${blind[@]}" --probe-timeout 30 --busy-if "test -e $PWD/owner" "${@:2}"
}

all_stopped() {
    local pid
    for pid; do grep -q '^State:.T' "/proc/$pid/status" || return; done
}

yields_for() {
    muster nodes --json |
        holds 'any(.name == $name and .state == "owner-busy" and (.reason | test($why)))' \
            --arg name "$1" --arg why "$2"
}

@test "29: the whole tree stops for the owner, and the pause spends no timeout or retry" {
    serve
    borrower w1
    mkfifo go
    cat >task <<'END'
sleep 100 & echo $! >>tree
(setsid sleep 100 & echo $! >>tree)
echo $$ >>tree
read -r _ <go
echo "attempt $MUSTER_ATTEMPT"
END
    job=$(muster submit --timeout 4 sh ::: task)
    eventually has_lines 3 tree
    mapfile -t tree <tree
    touch owner
    eventually all_stopped "${tree[@]}"
    eventually yields_for w1 'busy-if said busy'
    mentions "$(muster why "$job")" 'w1 yields to its owner'
    sleep 4
    all_stopped "${tree[@]}"

    rm owner
    bounded sh -c 'echo >go'
    muster wait "$job"
    same "$(muster output "$job")" 'attempt 1'
    same "$(wc -l <tree)" 3
    for pid in "${tree[@]:0:2}"; do run -1 all_stopped "$pid"; done
}

@test "29: a probe that hangs or fails counts as busy, and leaves nothing behind" {
    serve
    echo 'exit 1' >probe
    worker w1 "${blind[@]}" --busy-if "sh $PWD/probe"
    echo "sleep 100 & echo \$! >>$PWD/hung; wait" >next && mv next probe
    eventually yields_for w1 'busy-if hung'
    eventually gone "$(head -1 hung)"
    rm probe
    eventually yields_for w1 'busy-if failed with status (2|127)'
    echo 'exit 1' >probe
    eventually node_is w1 ready
    mapfile -t hung <hung
    gone "${hung[@]}"
}

@test "29: a hung probe and its children die with a node that is killed" {
    serve
    launch_worker w1 "${blind[@]}" --probe-timeout 100 --busy-if 'sleep 100 & printf "%s\n" $$ $! >hung; wait'
    eventually has_lines 2 hung
    mapfile -t hung <hung
    eventually node_is w1 owner-busy
    stop KILL
    eventually gone "${hung[@]}"
}

@test "tasks run at idle CPU and I/O priority, in a session of the least weight" {
    serve
    borrower w1
    run -0 muster run --pool 'chrt -p $$; ionice -p $$; cat /proc/self/autogroup; : {}' ::: 1
    mentions "$output" 'policy: SCHED_IDLE'
    mentions "$output" '^idle$'
    [[ ! -e /proc/self/autogroup ]] || mentions "$output" 'nice 19$'
    mentions "$(chrt -p "$started")" SCHED_OTHER
}

@test "unstarted tasks leave at once, and a paused one waits for its owner" {
    serve
    borrower w1
    task='if [ {} = 20 ]; then echo $$ >held; until [ -e go ]; do sleep 0.05; done; fi; echo $MUSTER_NODE'
    job=$(seq 40 | muster submit "$task")
    eventually has_lines 1 held
    touch owner
    eventually all_stopped "$(<held)"
    worker w2
    eventually job_has "$job" '.done == 39'
    touch go
    rm owner
    muster wait "$job"
    same "$(muster output "$job" 20)" w1
    same "$(muster output "$job" 21)" w2
}

@test "the owner pauses any node, through a restart, and its tasks move after --evict-after" {
    serve
    worker w1 --evict-after 0.3
    first=$started
    job=$(muster submit '[ $MUSTER_NODE = w2 ] || { echo $$ >held; sleep 100; }; echo $MUSTER_ATTEMPT {}' ::: a)
    eventually has_lines 1 held
    at w1 owner pause
    worker w2
    muster wait "$job"
    same "$(muster output "$job")" '1 a'
    gone "$(<held)"

    started=$first stop TERM
    eventually node_is w1 lost
    launch_worker w1
    eventually yields_for w1 'muster owner resume'
    at w1 owner resume
    eventually node_is w1 ready
}

@test "a coordinator's own slots yield, and Ctrl-Z resumes nothing that the owner paused" {
    set -m # the kernel ignores TSTP in a process group that no shell could continue
    serve --slots 1 "${blind[@]}" --probe-timeout 30
    set +m
    job=$(muster submit 'echo $$ >held; until [ -e go ]; do sleep 0.05; done; echo {}' ::: a)
    eventually has_lines 1 held
    muster owner pause
    eventually all_stopped "$(<held)"
    touch go
    kill -TSTP "$coordinator"
    eventually all_stopped "$coordinator"
    kill -CONT "$coordinator"
    eventually yields_for hub paused
    all_stopped "$(<held)"
    muster owner resume
    muster wait "$job"
}

@test "a job is not hopeless while a sound worker only yields to its owner" {
    serve
    worker w1
    worker w2
    at w2 owner pause
    eventually node_is w2 owner-busy
    job=$(muster submit --setup '[ $MUSTER_NODE = w2 ]' echo ::: a)
    eventually node_is w1 quarantined
    muster why "$job" --json | holds '.hopeless == false'
    at w2 owner resume
    muster wait "$job"
}

@test "the battery, terminals and others' CPU reach the pool" {
    require_namespaces
    serve
    mkdir -p power/BAT0 pts
    echo Discharging >power/BAT0/status
    echo 'cpu  1000 0 0 0' >stat
    MUSTER_HOME=$BATS_TEST_TMPDIR/w1 start unshare -rm sh -ec '
        mount --bind power /sys/class/power_supply
        mount --bind pts /dev/pts
        mount --bind stat /proc/stat
        exec muster join "$0" --name w1 --idle-after 0 --busy-after 0 --ignore desktop,memory' \
        "$(muster invite)" 2>w1.log
    eventually yields_for w1 battery
    touch pts/0
    echo Charging >power/BAT0/status
    eventually yields_for w1 terminal
    rm pts/0
    eventually node_is w1 ready
    ticks=1000
    burn() {
        echo "cpu  $((ticks += 1000)) 0 0 0" 1<>stat
        yields_for w1 CPU
    }
    eventually burn
}

@test "up passes the options on" {
    start_sshd
    muster up -S a,b --slots 1 --listen 127.0.0.1:0 --when-idle "${blind[@]}" \
        --probe-timeout 30 --busy-if "[ 'a b' ] && exit 0"
    both_yield() {
        muster nodes --json | holds 'length == 2 and all(.reason | test("said busy"))'
    }
    eventually both_yield
    muster down
}

@test "mistakes in the options are named" {
    refused 'idle-after' join token --when-idle --idle-after soon
    refused 'number of cores' serve --busy-cpu 50%
    refused 'share' serve --busy-memory 101%
    refused 'idle-cpu is above --busy-cpu' serve --idle-cpu 2 --busy-cpu 1
    refused 'use any of' up -S a --ignore cpu,mouse
    refused 'needs a command' serve --busy-if ''
    refused 'pause or resume' owner stop
    refused 'runs here' owner pause
    [[ ! -e $MUSTER_HOME/hosts ]]
}
