#!/usr/bin/env bats
# Locks and values: on one machine, in a pool, and from C.
# shellcheck disable=SC2016,SC2154

load helper
load pool

# hold FILE OPTION...: a holder, as $started, which writes its pid and fence there and stays.
hold() {
    start muster lock "${@:2}" -- sh -c 'echo $$ $MUSTER_FENCE >"$0"; exec sleep 600' "$1" 2>>lock.log
}

# Fails if two have one seat at once, and logs each seat and fence.
export sit='mkdir "$HERE/seat$MUSTER_SEAT" && echo $MUSTER_SEAT $MUSTER_FENCE >>"$HERE/log" &&
    sleep 0.02 && rmdir "$HERE/seat$MUSTER_SEAT"'

# log_is_sound COUNT SEATS: fences differ, and rise for each seat.
log_is_sound() {
    cat log
    same "$(cut -d' ' -f2 log | sort -u | wc -l)" "$1"
    awk -v seats="$2" '$1 < 1 || $1 > seats || $2 <= last[$1] { exit 1 } { last[$1] = $2 }' log
    rm log
}

has_voters() {
    [[ $(grep -o '[0-9]* of the members' serve.log | tail -1) == "$1 "* ]]
}

@test "with no pool, a lock is this machine's semaphore" {
    export HERE=$PWD
    for seats in 1 3; do
        muster run -j6 -N0 -q muster lock --seats "$seats" 'a/../b c' -- sh -c "$sit" ::: {1..9}
        log_is_sound 9 "$seats"
    done
    muster run -j4 --lock db --seats 2 "$sit; :" ::: {1..6}
    log_is_sound 6 2
    printf '%s\n' 'stages:' '  - name: only' '    items: [1, 2, 3]' '    lock: db' \
        "    run: 'echo \$MUSTER_SEAT \$MUSTER_FENCE >>log; :'" >job.yaml
    muster job job.yaml
    log_is_sound 3 1
    run -7 muster lock db -- sh -c 'exit 7'
    run -127 muster lock db -- ./missing
    same "$(echo in | muster lock db -- cat)" in
}

@test "a holder that is killed takes its command along, and frees its seat" {
    hold first --seats 2 db
    holder=$started
    hold second --seats 2 db
    eventually has_lines 1 first
    eventually has_lines 1 second
    run -253 muster lock --seats 2 --wait 100ms db -- true
    hold third --seats 2 db
    kill -9 "$holder"
    eventually has_lines 1 third
    gone "$(cut -d' ' -f1 first)"
    stop TERM
    same "$status" 143
    run -253 muster lock --wait 100ms db -- true
}

@test "a task's timeout does not count its wait for the lock" {
    hold first db
    holder=$started
    eventually has_lines 1 first
    start muster run --lock db --timeout 1 echo ::: in >out
    run -253 muster lock --wait 1200ms db -- true
    kill "$holder"
    finish
    same "$status $(<out)" '0 in'
}

@test "mistakes are named" {
    while IFS='|' read -r words complaint; do
        read -ra words <<<"$words"
        run -255 muster "${words[@]}"
        mentions "$output" "$complaint"
    done <<END
lock db true|needs -- and then a command
lock --seats 0 db -- true|from 1 to
lock --wait soon db -- true|give a time
lock $(printf %0201d 0) -- true|1 to 200 bytes
value set x|get NAME, or set NAME TEXT
value set x $(printf %04097d 0)|at most 4096 bytes
value get x|need a pool
run --seats 2 echo ::: 1|needs --lock
run --lock db --function a:b ::: 1|muster_lock_take
serve --voters 0|from 1 to 200
END
}

@test "members, users and tasks of a pool share its locks" {
    export HERE=$PWD
    serve
    worker a --slots 2
    worker b --slots 2
    at user login "$(muster invite --role user)"
    for seats in 1 2; do
        job=$(muster submit --env HERE --lock db --seats "$seats" "$sit; :" ::: {1..5})
        muster run -j4 -q env MUSTER_HOME="$BATS_TEST_TMPDIR/{1}" muster lock --seats "$seats" db \
            -- sh -c "$sit" ::: state a b user
        muster wait "$job"
        log_is_sound 9 "$seats"
    done
    has_voters 3
}

@test "values and a held lock outlast new voters, and the coordinator" {
    serve
    run -1 muster value get model
    same "$output" 'muster: model was never set'
    muster value set model -- '-v1 é'
    hold first db
    holder=$started
    eventually has_lines 1 first
    worker a
    worker b
    eventually has_voters 3
    same "$(at a value get model)" '-v1 é'
    same "$(at b value get model)" '-v1 é'
    at a lock --wait 12s unrelated -- true
    started=$coordinator stop KILL
    at a value set model v2
    same "$(at b value get model --json | jq -c .)" '{"name":"model","value":"v2"}'
    serve
    same "$(muster value get model)" v2
    run -253 at a lock --wait 200ms db -- true
    started=$holder stop TERM
    same "$status" 143
}

@test "without a quorum a holder is stopped and others wait, until the dead are revoked" {
    serve --slots 1
    worker a --slots 0
    voters=("$started")
    worker b --slots 0
    voters+=("$started")
    muster value set model v1
    hold first db
    job=$(muster submit --lock other "echo \$MUSTER_ATTEMPT >>$PWD/tries; sleep 600; :" ::: 1)
    eventually has_lines 1 first
    eventually has_lines 1 tries
    kill -9 "${voters[@]}"
    finish
    same "$status" 254
    gone "$(cut -d' ' -f1 first)"
    eventually grep -q 'task 1 waits for the lock other: these voters do not answer: a, b' serve.log
    job_has "$job" '.failed == 0'
    muster revoke a
    muster revoke b
    run -0 --separate-stderr muster value get model
    same "$output" v1
}

@test "a program takes locks, and uses values and bounds" {
    locks=('seats 1 2, rising 1' 'gave up waiting for seats' 'seat 1')
    same "$(bounded "$MUSTER_BUILD/tests/locker")" "${locks[@]}"
    serve
    same "$(bounded "$MUSTER_BUILD/tests/locker" values)" "${locks[@]}" 'same 1' \
        'it is a plain value' 'low from inf to -2.5' 'high from -inf to 7.5'
    same "$(muster value get low)" -2.5
    run -255 muster value set low 3
    mentions "$output" 'only falls'
}

@test "the salesman's trip is the same, whether or not the pool shares its bound" {
    serve --slots 1
    worker a
    alone=$(bounded muster-example-salesman 14 alone --slots 1 | head -1)
    mentions "$alone" '^shortest [0-9]+$'
    same "$(bounded muster-example-salesman 14 --pool | head -1)" "$alone"
}

@test "an uncontended lock takes at most 4 sqrt(n) + 3 messages" {
    for voters in 1 3 7 13 14 32 58 200 10000; do
        muster sim lock --voters "$voters" --json | tee /dev/stderr |
            holds '.lock <= 4 * (.voters | sqrt) + 3 and .lock == 3 * .quorum + 3 and .read < .write'
    done
}
