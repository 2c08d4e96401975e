#!/usr/bin/env bats
# Whose fault a failure is: the task's, its host's, or the coordinator's disk's.
# shellcheck disable=SC2016,SC2154

load helper
load pool

# serve_under COMMAND...: as serve, but through a command that sets limits or enters a namespace.
serve_under() {
    : >serve.log
    start "$@" muster serve --name hub --listen "127.0.0.1:${port-0}" --slots 0 2>>serve.log
    coordinator=$started
    eventually grep -q 'serving on port' serve.log
    port=$(sed -n 's/.*serving on port \([0-9]*\).*/\1/p' serve.log)
}

why_has() {
    muster why "$1" | grep -qE "$2"
}

@test "a task that fails runs once, and a second try never hides that" {
    serve
    worker a
    worker b
    run -1 muster run --pool 'echo {} >>one; mkdir tried 2>/dev/null && exit 1; :' ::: x
    same "$(<one)" x
    run -20 muster run --pool 'echo {} >>all; exit 1' ::: {1..20}
    cmp <(sort -n all) <(seq 20)
    run -2 muster run --pool 'echo {} >>some; [ {} -gt 2 ]' ::: {1..20}
    cmp <(sort -n some) <(seq 20)
    run -1 grep quarantined serve.log
}

@test "a host that fails every task has them run again, and the user is told" {
    serve
    worker bad --slots 3
    worker good
    task='[ "$MUSTER_NODE" = good ] || { echo >>failures; exit 1; }; eventually has_lines 3 failures; echo {}'
    run -0 --separate-stderr muster run --pool -k --env eventually,has_lines "$task" ::: {1..30}
    same "$output" {1..30}
    mentions "$stderr" 'task [0-9]+ ran again, since bad seemed unable'
    run -0 muster wait 1
    mentions "$output" '[0-9]+ tasks ran again, since bad seemed unable'
}

@test "a vote waits for a sound node that is restarting" {
    serve
    worker liar
    worker sound
    worker away
    stop TERM
    job=$(muster submit --agree 2 'echo >>votes; [ "$MUSTER_NODE" = liar ] && echo lie || echo {}' ::: a b)
    eventually has_lines 4 votes
    eventually why_has "$job" '2 more copies must run'
    launch_worker away
    muster wait "$job"
    same "$(muster output "$job" 2>/dev/null)" a b
}

@test "a result that the coordinator cannot store waits at its worker, stolen or not" {
    serve_under prlimit --fsize=8000000:unlimited
    worker first
    task='echo {} >>starts; [ {} != 2 ] || { : >stuck; until [ -e go ]; do sleep 0.02; done; }
        [ {} != 6 ] || head -c 30M /dev/zero'
    job=$(muster submit --balance rp "$task" ::: {1..6})
    eventually test -e stuck
    worker thief
    eventually why_has "$job" "coordinator's disk has no room for 1 result.*too large"
    touch go
    eventually job_has "$job" '.done == 5'
    same "$(muster run --pool 'echo $MUSTER_NODE' ::: 1 2 | cut -d' ' -f1 | sort | xargs)" 'first thief'
    prlimit --pid "$coordinator" --fsize=unlimited
    muster wait "$job"
    same "$(muster output "$job" | wc -c)" $((30 << 20))
    cmp <(sort -n starts) <(seq 6)
    run -1 grep quarantined serve.log
}

@test "a job whose result waits for room can be cancelled" {
    serve_under prlimit --fsize=8000000
    worker a
    job=$(muster submit 'head -c {} /dev/zero' ::: 30M)
    eventually why_has "$job" "coordinator's disk"
    muster cancel "$job"
    eventually job_has "$job" '.state == "cancelled"'
}

@test "a coordinator with a full disk starts, takes no new work, and answers, cancels and removes" {
    require_namespaces
    mkdir "$MUSTER_HOME"
    start unshare -rm sh -c 'mount -t tmpfs -o size=40m none "$MUSTER_HOME" && : >mounted && exec sleep 600'
    eventually test -e mounted
    inside=(nsenter --target "$started" --user --mount --preserve-credentials --wd="$PWD")
    fill() { run ! "${inside[@]}" sh -c 'cat /dev/zero >>"$MUSTER_HOME/filler"'; }
    muster() { bounded "${inside[@]}" muster "$@"; }
    serve_under "${inside[@]}"
    worker a
    large=$(muster submit 'head -c {} /dev/urandom' ::: 15M)
    muster wait "$large"
    slow=$(muster submit sleep ::: 600 600)
    fill
    kill "$coordinator"
    eventually gone "$coordinator"
    fill

    serve_under "${inside[@]}"
    eventually why_has "$slow" "coordinator's disk is full"
    refused 'disk is full.*muster remove' submit echo ::: x
    fill
    same "$(muster output "$large" | wc -c)" $((15 << 20))
    muster cancel "$slow"
    eventually job_has "$slow" '.state == "cancelled"'
    muster remove "$large"
    eventually grep -q 'room on the disk again' serve.log
    same "$(muster run --pool echo ::: x)" x
}
