#!/usr/bin/env bats
# Backing a pool up, restoring it, and moving it to another address.
# shellcheck disable=SC2016,SC2154

load helper
load pool

# A job whose output and returned file are too large for the ledger, and so are stored files.
store_files() {
    head -c "${1-100K}" /dev/urandom >input
    muster wait "$(muster submit --basefile input --return copy 'cat input input >copy; seq {}' ::: 20000)"
}

# serve_restored NAME: as the test's home, on another port.
serve_restored() {
    export MUSTER_HOME=$BATS_TEST_TMPDIR/$1
    port=0
    serve
}

@test "a pool moves to a new address, and its workers and users need only that address" {
    serve
    worker stays
    worker away
    stop TERM
    log_in boss admin
    store_files 3M
    muster submit 'echo started >>starts; eventually test -e go; echo {}' ::: late
    eventually test -e starts
    (umask 0 && at boss backup pool.backup)
    same "$(stat -c %a pool.backup)" 600
    started=$coordinator stop TERM

    at new restore pool.backup
    same "$(find "$BATS_TEST_TMPDIR/new" -perm /077)" ''
    serve_restored new
    for home in stays away boss; do at "$home" redirect "127.0.0.1:$port"; done
    MUSTER_HOME=$BATS_TEST_TMPDIR/away start muster join 2>>away.log
    eventually node_is away ready

    touch go
    at boss wait 2
    same "$(at boss output 2)" late
    at boss output 1 | cmp - <(seq 20000)
    at boss fetch 1
    cat input input | cmp - copy
    eventually node_field stays .linked
    same "$(muster submit true ::: 1)" 3
}

@test "a backup has every file that its ledger names, though jobs are removed while it is read" {
    serve --slots 1
    store_files 4M
    muster value set answer 42
    mkfifo pipe
    start muster backup pipe
    local backup=$started
    {
        dd bs=1 count=1 status=none
        muster remove 1 >&2
        cat
    } <pipe >pool.backup
    ends_well "$backup"
    eventually holds_files 0 "$MUSTER_HOME/pool/store"
    started=$coordinator stop TERM
    at new restore - <pool.backup
    serve_restored new
    muster fetch 1
    cat input input | cmp - copy
    same "$(muster value get answer)" 42
}

@test "a backup that is interrupted leaves the earlier one, and holds up no other" {
    serve --slots 1
    store_files 2M
    muster backup - | head -c 100 >start || true
    echo earlier >pool.backup
    run -255 bash -c 'ulimit -f 100; muster backup pool.backup'
    mentions "$output" 'cannot write pool.backup: File too large'
    same "$(<pool.backup)" earlier
    same "$(find . -name '.muster-*')" ''
    refused 'cannot write nowhere/pool.backup' backup nowhere/pool.backup
    mentions "$(on_terminal 'muster backup -' || true)" 'is a terminal'

    muster backup pool.backup
    muster restore --check pool.backup
}

@test "only an admin backs up, and after a move no user takes the name of the old home's owner" {
    USER=founder serve
    log_in ann
    MUSTER_HOME=$BATS_TEST_TMPDIR/ann refused 'only an admin may' backup pool.backup
    same "$(find . -name '*pool.backup')" ''
    muster backup pool.backup
    stop TERM
    at new restore pool.backup
    USER=successor serve_restored new
    local token
    token=$(muster invite --role user)
    MUSTER_HOME=$BATS_TEST_TMPDIR/bob refused "another user's" login "$token" --name founder
}

@test "a stopped pool is backed up too, and a spoilt stored file is reported without failing the rest" {
    serve --slots 1
    store_files
    muster value set answer 42
    stop TERM
    muster backup whole.backup
    local blobs=("$MUSTER_HOME"/pool/store/blobs/*)
    rm "${blobs[0]}"
    echo >>"${blobs[1]}"
    run -1 muster backup spoilt.backup
    mentions "$output" '2 stored files are missing or damaged'
    muster restore --check spoilt.backup

    at new restore whole.backup
    serve_restored new
    muster output 1 | cmp - <(seq 20000)
    same "$(muster value get answer)" 42
}

# sealed: standard input, with the last line of a backup.
sealed() {
    tee body
    echo "end $(sha256sum <body | cut -d ' ' -f 1)"
}

@test "a damaged or foreign backup is refused, and nothing changes" {
    serve --slots 1
    store_files
    log_in boss admin
    muster backup good
    local size at
    size=$(stat -c %s good)
    refuses() {
        MUSTER_HOME=$PWD/new/home refused "$1" restore "${2-bad}"
        [[ ! -e new ]]
        [[ ${3-} ]] || refused "$1" restore --check "${2-bad}"
    }
    for at in 20 300 $((size / 2)) $((size - 70)) $((size - 1)); do
        head -c "$at" good >bad
        refuses 'bad is damaged: it ends too soon'
        { head -c "$at" good && tail -c +$((at + 1)) good | head -c 1 | tr '\0-\377' '\1-\377\0' &&
            tail -c +$((at + 2)) good; } >bad
        refuses 'bad is damaged'
    done
    cat good good >bad
    refuses 'something follows its end'
    gzip <good >bad
    refuses 'no backup .* compressed'
    refuses 'no backup' /dev/null
    refuses 'no backup' "$MUSTER_HOME/pool/ledger.db"
    refuses 'cannot read missing' missing
    refuses 'cannot read \.: Is a directory' .
    sed '1s/1/2/' good >bad
    refuses 'newer version'
    printf 'muster backup 1\n1 ../../escaped\nx' | sealed >bad
    refuses 'list of files'
    printf 'muster backup 1\n' | sealed >bad
    refuses 'lacks gate/authority'
    {
        printf 'muster backup 1\n%s gate/authority\n' "$(stat -c %s "$MUSTER_HOME/pool/gate/authority")"
        cat "$MUSTER_HOME/pool/gate/authority"
        printf '9 ledger.db\nno ledger'
    } | sealed >bad
    refuses 'cannot be restored: .* no ledger' bad unchecked

    refused 'has a pool already' restore good
    job_has 1 '.state == "done"'
    local first_port=$port
    serve_restored other
    muster backup foreign
    MUSTER_HOME=$BATS_TEST_TMPDIR/boss refused 'of another pool' restore foreign
    MUSTER_HOME=$BATS_TEST_TMPDIR/boss refused 'nothing has changed' redirect "127.0.0.1:$port"
    MUSTER_HOME=$BATS_TEST_TMPDIR/boss refused 'HOST:PORT' redirect 127.0.0.1
    same "$(ls "$BATS_TEST_TMPDIR/boss")" user
    at boss status 1
    at boss redirect --no-check "127.0.0.1:$port"
    run ! at boss status 1
    at boss login --via "127.0.0.1:$first_port"
    at boss status 1
    run -0 at boss redirect --no-check "127.0.0.1:$port"
    mentions "$output" 'goes through other members'
    at boss status 1
    at boss redirect --no-check --direct "127.0.0.1:$port"
    run ! at boss status 1
}
