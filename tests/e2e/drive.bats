#!/usr/bin/env bats
# muster drive, with probe_plugin.c.
# shellcheck disable=SC2016,SC2154

load helper
load pool
load code

# prepare [COMMAND]: both programs log their data to ./ran, run the command, and extend the data.
prepare() {
    cp "$MUSTER_BUILD/tests/probe.so" .
    for part in 10 20; do
        printf '#!/bin/sh\ncd "%s"; x=$(cat); echo "$x" >>ran\n%s\nprintf %%s "$x+"\n' \
            "$PWD" "${1-}" >"code$part"
    done
}

ran() {
    same "$(sort ran)" "$@"
}

@test "job-parts run in turn, and their results come in order with their ids" {
    prepare '[ "$x" != a ] || until grep -qx b ran; do sleep 0.02; done; echo noise >&2'
    run -0 --separate-stderr muster drive -j2 probe.so -- a b ''
    same "$output" '10 0 0 2 a+' '10 1 0 2 b+' '10 2 0 1 +' '20 0 0 3 a++' '20 1 0 3 b++' '20 2 0 2 ++'
    occurs 6 "$stderr" noise
    same "$(muster drive probe.so)" ''
}

@test "driving again runs only what failed, or whose code or data has changed" {
    prepare '[ "$x" != b ] || [ -e mended ] || exit 1'
    run -1 muster drive probe.so -- a b
    mentions "$output" 'job-part 10: no result for 1 data-part of 2, the first being 1'
    touch mended
    first=$(muster drive probe.so -- a b)
    same "$(muster drive probe.so -- a b)" "$first"
    ran a a+ b b b+
    : >ran
    sed -i 's/"$x+"/"$(echo $x | tr b c)+"/' code10
    mentions "$(muster drive probe.so -- a b)" '20 1 0 3 c\+\+'
    ran a b c+
    : >ran
    muster drive probe.so --fresh -- a b
    ran a a+ b c+
}

@test "empty and large results are delivered whole" {
    prepare 'case $x in big) seq 100000; exit ;; *) exit ;; esac'
    same "$(muster drive probe.so -- big none)" '10 0 0 588895 1' '10 1 0 0 ' '20 0 0 0 ' '20 1 0 0 '
}

@test "a plug-in that crashes or misbehaves is named, and loses no result" {
    prepare
    PROBE=crash run -255 muster drive probe.so -- a
    mentions "$output" 'the plug-in has died \(Killed\)'
    PROBE='exit' run -255 muster drive probe.so -- a
    mentions "$output" 'the plug-in has exited with status 0'
    PROBE=refuse run -255 muster drive probe.so -- a
    mentions "$output" 'refused a result of data-part 0 of job-part 10'
    PROBE=repeat run -255 muster drive probe.so -- a
    mentions "$output" 'gave data-part 0 twice'
    same "$(muster drive probe.so -- a)" '10 0 0 2 a+' '20 0 0 3 a++'
    ran a a+
}

@test "a wrong library, option or code is refused by name" {
    library() {
        cc -shared -fPIC -x c -o "$1" - <<<"$2"
    }
    prepare
    library other.so 'int other;'
    library later.so 'int muster_plugin = 2;'
    library bare.so 'int muster_plugin[64] = {1};'
    refused 'absent.so: No such file' drive absent.so
    refused 'cannot load the plug-in.*code10' drive code10
    refused 'does not define muster_plugin' drive other.so
    refused 'version 2 of the plug-in interface' drive later.so
    refused 'lacks next_job_part' drive bare.so
    refused 'does not take --pipe' drive probe.so --pipe
    refused 'retries' drive probe.so --retries many
    refused 'copies' drive probe.so --copies 2 -- a
    rm code10
    refused 'job-part 10: .*code10: No such file' drive probe.so -- a
}

@test "a drive has its job alone, and a signal ends its tasks" {
    prepare '[ "$x" != b ] || [ -e go ] || { echo $$ >task; exec sleep 100; }'
    start muster drive probe.so -j1 -- a b
    eventually test -s task
    run -255 muster drive probe.so -- a b
    mentions "$output" 'already being driven'
    stop TERM
    ((status == 143))
    gone "$(<task)"
    touch go
    muster drive probe.so -- a b
    ran a a+ b b b+
}

@test "in a pool, duplicates come from distinct nodes" {
    prepare 'x=$MUSTER_NODE'
    serve
    worker v
    worker w
    run -0 muster drive probe.so --pool --copies 2 -- a
    same "$(cut -d' ' -f1-3 <<<"$output")" '10 0 0' '10 0 1' '20 0 0' '20 0 1'
    same "$(grep ^10 <<<"$output" | cut -d' ' -f5 | sort)" v+ w+
}

@test "a pool's job outlives its drive, and the next drive repeats none of it" {
    prepare 'case $x in b | c+) until [ -e "go$x" ]; do sleep 0.02; done ;; esac'
    serve
    worker w
    start muster drive probe.so --pool -- a b c
    eventually grep -qx b ran
    stop KILL
    touch gob
    muster wait 1

    start muster drive probe.so --pool -- a b c
    eventually grep -qx c+ ran
    stop KILL
    start muster drive probe.so --pool -- a b c >out 2>err
    eventually grep -q 'waiting for job 2' err
    touch goc+
    finish
    ((status == 0))
    same "$(grep ^20 out)" '20 0 0 3 a++' '20 1 0 3 b++' '20 2 0 3 c++'
    ran a a+ b b+ c c+
}

@test "a pool's job for code that has since changed is cancelled" {
    prepare 'exec sleep 100'
    serve
    worker w
    start muster drive probe.so --pool -- a
    eventually test -s ran
    stop KILL
    prepare
    run -0 muster drive probe.so --pool -- a
    mentions "$output" 'cancelling job 1'
    mentions "$output" '20 0 0 3 a\+\+'
}

@test "a kept result that is gone or altered is computed again, as are those of another --env" {
    prepare
    first=$(MODE=1 muster drive probe.so --env MODE -- a b c)
    : >ran
    rm "$(grep -rlx 'a+' "$MUSTER_HOME"/drives/*/results)"
    printf 'x+' >"$(grep -rlx 'b+' "$MUSTER_HOME"/drives/*/results)"
    same "$(MODE=1 muster drive probe.so --env MODE -- a b c)" "$first"
    ran a b
    : >ran
    MODE=2 muster drive probe.so --env MODE -- a b c
    ran a a+ b b+ c c+
}
