#!/usr/bin/env bats
# What a task leaves running: helpers that finish its output, and daemons.
# shellcheck disable=SC2016,SC2154

load helper
load pool

@test "a task that copies its output through tee has all of it in both places" {
    run -0 muster run -k 'exec > >(tee log{}) 2>&1; echo {}' ::: {1..100}
    same "$output" {1..100}
    same "$(cat log{1..100})" {1..100}
}

@test "after many quiet tasks, a long, a loud and a detached one still have all their output" {
    quiet() { yes : | head -40; }
    run -0 muster run -k -j1 < <(quiet; echo 'sleep 0.1; echo long'; quiet; echo 'seq 30000'
        quiet; echo '(sleep 0.1; echo detached) &')
    same "$output" long "$(seq 30000)" detached
}

@test "a slow filter is part of its task, and --output waits for it" {
    # It outlasts the second that anything in the background is given.
    run -0 muster run --output '{}.out' \
        'exec > >(sleep 1.5; sort >{out}; echo sorted >&2); echo b; echo {}' ::: a
    same "$output" sorted
    same "$(<a.out)" a b
}

@test "a timeout ends a filter that never finishes, but does not count a daemon" {
    run -1 muster run --timeout 0.5 'exec > >(echo $BASHPID >>pids; exec sleep 100); echo' ::: x
    gone "$(<pids)"
    run -0 muster run --timeout 0.9 'sleep 100 & echo $! >>pids; echo' ::: x
}

@test "daemons that keep the output open neither hold up their task nor die of writing" {
    run -0 muster run -j3 ::: \
        '(eventually test -e gate; echo late; echo late >&2; touch survived) & echo a' \
        'echo password | sleep 100 & echo $! >>pids; echo b' \
        'while [ ! -e gate ]; do echo; sleep 0.001; done & echo c'
    same "$(grep . <<<"$output" | sort)" a b c
    touch gate
    eventually test -e survived
}

@test "a task that closes its output runs to its end, and its lines are not held back" {
    start muster run --line-buffer 'echo first; exec >&- 2>&-; eventually test -e gate; exit' ::: 3 >out
    eventually grep -q first out
    touch gate
    finish
    same "$status" 1
}

# The text of a command that leaves daemons of three kinds, and lists them in that file.
daemons() {
    echo "exec >/dev/null 2>&1; for way in '' setsid 'env -i setsid'; do
        (\$way sleep 100 & echo \$! | tee -a $PWD/pids >>$PWD/$1); done"
}

all_alive() {
    local pid
    for pid; do ! gone "$pid" || return; done
}

@test "daemons on a lasting worker end with their own job, however it ends" {
    serve
    worker a --slots 3
    muster each "$(daemons of_each)"
    waits=": {}; until [ -e $PWD/gate ]; do sleep 0.1; done"
    cancelled=$(muster submit -j1 ::: "$(daemons of_cancelled)" "touch $PWD/second; $waits")
    completed=$(muster submit -j1 ::: "$(daemons of_completed)" "touch $PWD/third; $waits")
    eventually test -e second -a -e third
    mapfile -t of_each <of_each
    mapfile -t of_cancelled <of_cancelled
    mapfile -t of_completed <of_completed
    all_alive "${of_cancelled[@]}"
    muster cancel "$cancelled"
    eventually gone "${of_cancelled[@]}"
    all_alive "${of_completed[@]}"
    touch gate
    muster wait "$completed"
    eventually gone "${of_completed[@]}"
    all_alive "${of_each[@]}"
    xargs kill <of_each
}
