#!/usr/bin/env bats
# Homes that are put back from a copy, emptied or cloned: no number is taken for an identity.
# shellcheck disable=SC2016,SC2154

load helper
load pool

stop_coordinator() {
    gone "$coordinator" || kill -s "$1" "$coordinator"
    eventually gone "$coordinator"
}

copy_home() {
    kill -STOP "$coordinator"
    cp -a "$MUSTER_HOME/pool" copy
    kill -CONT "$coordinator"
}

restore_home() {
    stop_coordinator KILL
    rm -r "$MUSTER_HOME/pool"
    cp -a copy "$MUSTER_HOME/pool"
    serve
}

@test "a worker that slept through a restore runs the new job, and not the old one of its number" {
    serve
    worker a --slots 2
    sleeper=$started
    copy_home
    old=$(muster submit 'echo OLD {}; : >ran.{}; [ {} = p ] || sleep 600' ::: p q r)
    eventually test -e ran.r
    kill -STOP "$sleeper"
    restore_home
    same "$(muster submit 'echo NEW {}' ::: x y z)" "$old"
    kill -CONT "$sleeper"
    muster wait "$old"
    same "$(muster output "$old")" 'NEW x' 'NEW y' 'NEW z'
}

@test "a result that was kept through a restore is not taken for a task of the new job" {
    serve
    worker a
    sleeper=$started
    copy_home
    old=$(muster submit ': >began; until [ -e go ]; do sleep 0.02; done; echo OLD {}; : >ended' ::: x)
    eventually test -e began
    stop_coordinator KILL
    touch go
    eventually test -e ended
    kill -STOP "$sleeper"
    restore_home
    same "$(muster submit 'echo NEW {}' ::: x)" "$old"
    kill -CONT "$sleeper"
    muster wait "$old"
    same "$(muster output "$old")" 'NEW x'
}

@test "commands that outlive a restore fail, and do not take up the job of their number" {
    serve
    worker a
    copy_home
    start muster run --pool '[ {} = q ] || until [ -e go ]; do sleep 0.02; done; echo OLD {}; : >{}' \
        ::: p q >run.out 2>run.err
    runner=$started
    eventually job_has 1 '.running == 1'
    muster pause 1
    touch go
    start muster wait 1 2>wait.err
    waiter=$started
    eventually grep -q paused wait.err
    eventually has_lines 1 run.out
    kill -STOP "$runner" "$waiter"
    restore_home
    same "$(muster submit 'echo NEW {}' ::: x y z)" 1
    muster wait 1
    kill -CONT "$runner" "$waiter"
    for started in "$runner" "$waiter"; do
        finish
        same "$status" 255
    done
    same "$(<run.out)" 'OLD p'
    mentions "$(<run.err)" 'restored from an older copy'
    mentions "$(<wait.err)" 'restored from an older copy'
    run -1 grep 'muster cancel' run.err
}

@test "after a restore a lock's holder keeps it, and the next has a higher fence" {
    serve
    copy_home
    muster lock name -- true
    start muster lock name -- sh -c 'echo $MUSTER_FENCE >first; until [ -e go ]; do sleep 0.02; done
        : >released' 2>lock.err
    eventually has_lines 1 first
    kill -STOP "$started"
    holder=$started
    restore_home
    start muster lock name -- sh -c 'ls released && echo $MUSTER_FENCE >second'
    eventually grep -qE 'vote.* on locks' serve.log
    kill -CONT "$holder"
    touch go
    finish
    (($(<second) > $(<first)))
}

@test "a pool whose ledger is missing or empty is refused, and keeps its files" {
    serve --slots 1
    muster run --pool 'seq {}' ::: 100000 >/dev/null
    stop_coordinator TERM
    mv "$MUSTER_HOME/pool/ledger.db" ledger.db
    for state in missing empty; do
        find "$MUSTER_HOME" -printf '%p %s %T@\n' | sort >before
        refused "ledger.db, is $state" serve
        find "$MUSTER_HOME" -printf '%p %s %T@\n' | sort | cmp - before
        : >"$MUSTER_HOME/pool/ledger.db"
    done
    cp ledger.db "$MUSTER_HOME/pool/ledger.db"
    serve
    muster output 1 | cmp - <(seq 100000)
}

@test "a copy of a worker's home is refused and costs no task, but a restart is not" {
    serve
    worker a
    original=$started
    job=$(muster submit 'echo >>starts; until [ -e go ]; do sleep 0.02; done; echo {}' ::: x)
    eventually has_lines 1 starts
    cp -a "$BATS_TEST_TMPDIR/a" "$BATS_TEST_TMPDIR/image"
    run -255 at image join
    mentions "$output" 'another worker is running as a'
    touch go
    muster wait "$job"
    same "$(wc -l <starts)" 1

    kill -9 "$original"
    eventually gone "$original"
    launch_worker a
    same "$(muster run --pool 'echo $MUSTER_NODE' ::: x)" 'a x'
}

@test "a task of each does not count when its input came from a result that was lost" {
    cat >job.yaml <<'END'
stages:
  - {name: a, run: ": >began; until [ -e go ]; do sleep .02; done; cat word; :", items: [1], need: first}
  - {name: b, run: "echo got $(cat); : >ended", each: a, need: second}
END
    echo lost >word
    serve
    worker first --have first=1
    lost=$started
    worker second --have second=1
    sleeper=$started
    job=$(muster submit --job job.yaml)
    eventually job_has "$job" '.running == 1'
    mkfifo sql
    start sqlite3 "$MUSTER_HOME/pool/ledger.db" '.timeout 5000' 'BEGIN IMMEDIATE' '.shell touch go' '.read sql'
    blocker=$started
    eventually test -e ended
    kill -STOP "$sleeper"
    stop_coordinator KILL
    kill -9 "$lost" "$blocker"
    eventually gone "$lost" "$blocker"
    rm "$BATS_TEST_TMPDIR"/first/hosts/*/pocket-*
    echo accepted >word
    serve
    launch_worker first --have first=1
    eventually job_has "$job" '.done == 1'
    kill -CONT "$sleeper"
    muster wait "$job"
    same "$(muster output "$job")" 'got accepted'
}
