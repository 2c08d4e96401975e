#!/usr/bin/env bats
# Homes on network file systems, which tests/e2e/shared_disk.c imitates.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helper
load pool

# on_disk SETTING...: from here on, all of the test's files are on such a disk.
on_disk() {
    require cc
    require jq
    [[ -e $BATS_FILE_TMPDIR/disk.so ]] ||
        cc -shared -fPIC -D_GNU_SOURCE -o "$BATS_FILE_TMPDIR/disk.so" "$BATS_TEST_DIRNAME/shared_disk.c"
    export LD_PRELOAD=$BATS_FILE_TMPDIR/disk.so DISK=$BATS_TEST_TMPDIR "${@?}"
    export ASAN_OPTIONS=${ASAN_OPTIONS-}:verify_asan_link_order=0
}

lustre=(DISK_KIND=0x0bd00bd0 DISK_LOCKS=none)
nfs=(DISK_KIND=0x6969 DISK_SYNC_MS=15)

newest_has() {
    muster status --json | holds ".[0] | $1"
}

# Item a ends at once, and b waits for the gate.
batch=(-j1 'echo {} >>began; test {} = a || eventually test -e gate; echo {}' ::: a b)

start_batch() {
    start muster run "${batch[@]}" >/dev/null 2>batch.log
    eventually newest_has '[.state, .done, .running] == ["running", 1, 1]'
}

@test "with no locks a run is recorded, followed, kept from a second resume, and resumed" {
    on_disk "${lustre[@]}"
    start_batch
    refused 'in use' run --resume "${batch[@]}"
    stop KILL
    eventually newest_has '[.state, .done] == ["interrupted", 1]'
    touch gate
    run -0 --separate-stderr muster run --resume "${batch[@]}"
    same "$output" b
    newest_has '[.state, .done] == ["done", 2]'
    same "$(find "$MUSTER_HOME" -name '*-owner')" ''
}

@test "with no locks a job in stages, a compiled program and a lock work" {
    on_disk "${lustre[@]}"
    printf '%s\n' stages: '- {name: a, run: seq, items: [20000]}' \
        '- {name: b, run: wc -l, each: a, pipe: true}' '- {name: c, run: echo, after: b}' >job.yaml
    same "$(muster job job.yaml)" 20000
    echo 'int puts(const char *); int main(int c, char **v) { return puts(v[c - 1]) < 0; }' >say.c
    same "$(muster run -k --source say.c ./say ::: a b)" a b
    muster run -j4 --lock db 'mkdir seat && echo $MUSTER_FENCE {} >>fences && rmdir seat' ::: {1..20}
    same "$(sort -nu fences | wc -l)" 20
}

@test "with no locks a pool works, and each of its nodes runs only once in a home" {
    on_disk "${lustre[@]}"
    serve
    worker w1
    echo shared >base
    same "$(muster run --pool --basefile base cat ::: base)" shared
    refused 'already runs' serve --slots 0
    MUSTER_HOME=$BATS_TEST_TMPDIR/w1 refused 'already runs' join
    at w1 down
    eventually gone "$started"
}

@test "another host sees a live run as live, and takes over a silent one for good" {
    on_disk DISK_KIND=0x0bd00bd0 DISK_LOCKS=apart DISK_HOST=first
    start muster run "${batch[@]}" >/dev/null 2>batch.log
    export DISK_HOST=second
    eventually newest_has '[.state, .done, .running] == ["running", 1, 1]'
    refused 'in use on first' run --resume "${batch[@]}"

    kill -STOP "$started"
    is_given_up() {
        touch -d '1 minute ago' "$MUSTER_HOME"/runs/*-owner
        newest_has '.state == "interrupted"'
    }
    eventually is_given_up
    touch gate
    run -0 --separate-stderr muster run --resume "${batch[@]}" c
    same "$output" b c
    stop CONT
    same "$status" 255
    mentions "$(<batch.log)" 'another host took over'
    newest_has '[.state, .done] == ["done", 3]'
}

@test "status follows a busy run on slow syncs, and its counts never fall" {
    on_disk "${nfs[@]}"
    start muster run -j2 true :::: <(yes)
    eventually newest_has '.done > 0'
    local last=0
    for _ in {1..15}; do
        run -0 --separate-stderr muster status --json
        same "$stderr" ''
        holds ".[0] | .state == \"running\" and .done >= $last" <<<"$output"
        last=$(jq '.[0].done' <<<"$output")
    done
    stop TERM
    same "$(find "$TMPDIR" -mindepth 1)" ''
}

# Starts a reader that opens a transaction on the ledger, if it can, and never ends it.
hold_ledger() {
    require sqlite3
    mkfifo orders
    start sh -c 'exec sqlite3 "$0" <>orders' "$1" 2>/dev/null
    printf '%s\n' '.timeout 1000' 'BEGIN; SELECT count(*) FROM task;' '.shell touch holding' >orders
    eventually test -e holding
}

@test "a reader that never lets go holds up no run" {
    on_disk "${nfs[@]}"
    start_batch
    local runner=$started
    hold_ledger "$(echo "$MUSTER_HOME"/runs/*.db)"
    touch gate
    started=$runner
    finish
    same "$status" 0
    newest_has '[.state, .done] == ["done", 2]'
}

@test "a reader that never lets go holds up no coordinator, and no link drops" {
    on_disk "${nfs[@]}"
    serve
    worker w1
    hold_ledger "$MUSTER_HOME/pool/ledger.db"
    job=$(muster submit echo ::: {1..50})
    muster wait "$job"
    same "$(muster output "$job")" {1..50}
    muster remove "$job"
    run -1 grep -iE 'lost|locked' serve.log w1.log
}

@test "a pool on a disk without locks is backed up, running or killed, and restored there" {
    on_disk "${lustre[@]}"
    serve --slots 1
    muster wait "$(muster submit seq ::: 20000)"
    muster backup running
    stop KILL
    muster backup killed
    for name in running killed; do
        export MUSTER_HOME=$BATS_TEST_TMPDIR/$name
        muster restore "$name"
        port=0 serve
        muster output 1 | cmp - <(seq 20000)
        stop TERM
    done
}

@test "the coordinator answers while a commit is stuck" {
    on_disk DISK_KIND=0x6969 DISK_SYNC_GATE="$PWD/stuck"
    serve --slots 1
    job=$(muster submit 'eventually test -e' ::: "$PWD/gate")
    eventually job_has "$job" '.running == 1'
    touch stuck gate
    eventually test -s stuck
    job_has "$job" '.done == 0'
    node_is hub ready
    rm stuck
    muster wait "$job"
}

@test "on GFS2, OCFS2 and unknown file systems a ledger needs no shared memory" {
    for kind in 0x01161970 0x7461636f 0x12345678; do
        on_disk DISK_KIND="$kind"
        same "$(muster run 'find "$MUSTER_HOME" -name "*-shm"; echo' ::: a)" a
    done
    on_disk DISK_KIND=0xef53
    mentions "$(muster run --ledger local 'ls; echo' ::: a)" local-shm
}
