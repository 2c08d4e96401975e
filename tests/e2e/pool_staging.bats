#!/usr/bin/env bats
# Tasks on a worker that sees none of the client's files: hard cases 20, 27 and 28.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helper
load pool

# Starts a pool with one worker, w, to which ./far is empty. Enters ./far/job.
stranger() {
    require_namespaces
    serve
    mkdir -p far/job
    token=$(muster invite)
    MUSTER_HOME=$BATS_TEST_TMPDIR/w start unshare -rm sh -c 'mount -t tmpfs none far && exec "$@"' \
        sh muster join "$token" --name w --slots 2 2>>w.log
    eventually node_is w ready
    cd far/job || return
}

no_rooms_left() {
    [[ -z $(find "$BATS_TEST_TMPDIR/w" -path '*/work/*') ]]
}

@test "a task has the submitter's directory, PATH, variables and functions" {
    serve
    worker w
    mkdir sub
    cd sub
    greet() { echo "hello $1"; }
    export -f greet
    export ONE='a b' TWO=$'c\nd' UNSENT=x PATH=$PATH:/extra
    run -0 muster run --pool --env ONE,TWO --env greet \
        'greet {}; echo "$PWD|$ONE|$TWO|$(printenv UNSENT)|${PATH##*:}"' ::: you
    same "$output" 'hello you' "$PWD|a b|c" 'd||/extra'
}

@test "a local run ignores the options, and stores no variable" {
    export SECRET=hunter2
    run -0 muster run --ledger ledger --env SECRET --bf absent --trc {}.out --cleanup echo ::: a
    same "$output" a
    run -1 grep -c hunter2 ledger
}

@test "a worker that lacks the directory says so" {
    stranger
    muster submit echo ::: a
    says_so() { muster why 1 | grep -q far/job; }
    eventually says_so
}

@test "files and directories go out and come back" {
    stranger
    mkdir -p in lib/deep
    echo one >'in/a b' && echo two >in/c && echo base >lib/deep/data
    run -0 muster run --pool --joblog log --bf lib --trc {}.out --return 'd{#}' \
        'cat lib/deep/data {} >{}.out; mkdir -p d{#}/e; echo {#} >d{#}/e/f' ::: 'in/a b' in/c
    same "$(cat 'in/a b.out' in/c.out d1/e/f d2/e/f)" base one base two 1 2
    same "$(cut -f2 log)" Host w w
    run -0 muster run --pool -X -j1 --trc {}.2 'for f in {}; do cp "$f" "$f.2"; done' ::: in/c in/c.out
    same "$(cat in/c.2 in/c.out.2)" two base two
    no_rooms_left
}

@test "absolute and climbing names are found" {
    stranger
    printf '#!/bin/sh\ncat "$@"\n' >../show
    chmod +x ../show
    echo up >../up && echo here >here.txt
    run -0 muster run --pool -k --bf ../show --transfer ../show ::: ../up "$PWD/here.txt"
    same "$output" up here
    run -0 muster run --pool --bf "${PWD%/*}/show" --trc '{.}.out' "${PWD%/*}/show {} >{.}.out" \
        ::: "$PWD/here.txt"
    same "$(<here.out)" here
    run -0 muster run --pool --tf "$PWD/{}.txt" "cat $PWD/{}.txt" ::: here
    same "$output" here
}

@test "--setup sees the basefiles, and tasks see what it made" {
    stranger
    echo 'echo built $1 $MADE' >source
    run -0 muster run --pool --bf source --setup 'cp source program; export MADE=yes' \
        sh program ::: a
    same "$output" 'built a yes'
    eventually no_rooms_left
}

@test "case 28: a bad input or returned name fails only its task" {
    stranger
    touch good link none ../up
    run -5 --separate-stderr muster run --pool --trc {}.out \
        'case {} in link) ln -s good {}.out ;; none) ;; *) echo ok >{}.out ;; esac' \
        ::: good missing link none ../up good
    mentions "$stderr" 'task 2 failed: .*missing: No such file'
    mentions "$stderr" 'task 3 failed: .*symbolic link'
    mentions "$stderr" 'task 4 failed: .*none.out: No such file'
    mentions "$stderr" "task 5 failed: .*within the job's directory"
    mentions "$stderr" 'task 6 failed: task 1 also writes'
    same "$(find .. -name '*.out')" ../job/good.out
}

@test "case 28: a link or a file in the way on the client fails only its task" {
    serve
    worker w
    mkdir elsewhere job && cd job
    ln -s ../elsewhere link && touch file
    run -2 muster run --pool --return {}/x 'echo ok >{}/x' ::: link file good
    mentions "$output" 'task 1 failed: cannot return link/x: a symbolic link is in the way'
    mentions "$output" 'task 2 failed: cannot return file/x: a file is in the way'
    same "$(find .. -name x)" ../job/good/x

    job=$(muster submit --return {}/x 'echo ok >{}/x' ::: link)
    muster wait "$job"
    muster fetch "$job" fresh
    same "$(<fresh/link/x)" ok
}

@test "a --setup that fails on another machine gives its last words" {
    serve
    worker w
    run -255 muster run --pool --setup 'printf "one\nno conda\n" >&2; exit 3' echo ::: a
    mentions "$output" 'setup failed with status 3: no conda$'
}

@test "--output appears on the client, and only on success" {
    stranger
    run -1 muster run --pool --output out/{}.txt 'echo {} >{out}; [ {} = a ]' ::: a b
    same "$(ls -A out)" a.txt
    run -0 muster run --pool --output "${PWD%/*}/{}" 'mkdir {out}; echo {} >{out}/f' ::: tree
    same "$(<../tree/f)" tree
    no_rooms_left
}

@test "two local tasks cannot have the same --output" {
    run -1 muster run --output '{/}' 'echo {} >{out}' ::: a/x b/x
    mentions "$output" 'task 2 failed: task 1 also writes'
    same "$(<x)" a/x
}

@test "blocks of a stream and large outputs cross whole" {
    serve
    worker w --slots 2
    seq 300000 >numbers
    muster run --pool -k --pipe --block 200k cat <numbers >copy
    cmp copy numbers
    muster run --pool -k --pipepart -a numbers --block 300k cat | cmp - numbers
    muster run --pool -u 'cat numbers; : {}' ::: a | cmp - numbers
}

@test "case 27: each job has its own version of a program" {
    stranger
    gate=$BATS_TEST_TMPDIR/gate
    printf '#!/bin/sh\n: >%s.on; until [ -e %s ]; do sleep 0.02; done; echo old\n' "$gate" "$gate" >p
    chmod +x p
    muster submit --bf p ./p ::: a
    eventually test -e "$gate.on"
    printf '#!/bin/sh\necho new\n' >p
    same "$(muster run --pool --bf p ./p ::: a)" new
    touch "$gate"
    muster wait 1
    same "$(muster output 1)" old
}

@test "a large file crosses in flat memory" {
    stranger
    truncate -s 64M big
    muster_in_flat_memory run --pool --trc {}.out 'cp {} {}.out; echo end >>{}.out' ::: big
    same "$(stat -c %s big.out)" $((64 * 1024 * 1024 + 4))
}

@test "a program crosses once for two jobs" {
    stranger
    head -c 8M /dev/urandom >program
    written() { sed -n 's/^wchar: //p' "/proc/$started/io"; }
    muster run --pool --bf program test -s ::: program
    before=$(written)
    muster run --pool --bf program test -s ::: program
    (($(written) - before < 1000000))
}
