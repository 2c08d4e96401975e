#!/usr/bin/env bats
# Recording, resuming and listing runs.

load helper

# Fails for each item that is not a file.
check='echo {}; test -e {}'

# newest FILTER: applies a jq filter to the newest run.
newest() {
    muster status --json | jq -cr ".[0] | $1"
}

newest_is() {
    [[ $(newest "$1") == "$2" ]]
}

@test "--resume knows tasks by their arguments, and says what it skips" {
    muster run echo ::: a b c
    run -0 --separate-stderr muster run -k --resume echo ::: d c a b a
    same "$output" d a
    mentions "$stderr" '\b3\b'
}

@test "--resume matches the command and directory, whatever the other options" {
    muster run -j1 echo ::: a
    same "$(muster run --resume -j3 --timeout 50 echo ::: a b)" b
    run -0 --separate-stderr muster run --resume echo other ::: a
    same "$output" 'other a'
    mentions "$stderr" '\bno(thing)?\b'
    mkdir elsewhere
    same "$(cd elsewhere && muster run --resume echo ::: a)" a
}

@test "without --resume everything runs again" {
    muster run echo ::: a
    same "$(muster run echo ::: a)" a
}

@test "--resume skips earlier failures, which count in the exit status" {
    touch a c
    run -1 muster run "$check" ::: a b
    run -1 --separate-stderr muster run --resume "$check" ::: a b c
    same "$output" c
}

@test "--resume-failed runs what failed and what is new" {
    touch a
    run -1 muster run "$check" ::: a b
    touch b c
    run -0 --separate-stderr muster run -k --resume-failed "$check" ::: a b c
    same "$output" b c
}

@test "--retry-failed takes the failed tasks from the ledger" {
    touch a
    run -2 muster run "$check" ::: a b c
    touch b
    run -1 --separate-stderr muster run -k --retry-failed "$check" </dev/null
    same "$output" b c
}

@test "--resume-from continues a run with an edited command" {
    require jq
    muster run echo old ::: a b
    run -0 --separate-stderr muster run --resume-from "$(newest .id)" echo new ::: a b c
    same "$output" 'new c'
    run -255 muster run --resume-from no-such-run echo ::: a
    mentions "$output" no-such-run
}

@test "starting afresh over an unfinished run warns, and keeps it" {
    require jq
    task='touch {}; eventually test -e gate'
    start muster run "$task" ::: ready
    eventually test -e ready
    stop INT
    touch gate
    run -0 muster run "$task" ::: ready
    mentions "$output" 'resume|unfinished'
    same "$(muster status --json | jq length)" 2
}

@test "--ledger records in the given file" {
    muster run --ledger mine echo ::: a
    mkdir moved
    mv mine moved
    same "$(MUSTER_HOME=$PWD/other muster run --ledger moved/mine --resume echo ::: a b)" b
}

@test "--no-ledger and --dry-run record nothing" {
    same "$(muster run --no-ledger echo ::: a)" a
    same "$(muster run --dry-run echo ::: a)" 'echo a'
    same "$(find "$BATS_TEST_TMPDIR" -type f -path "$MUSTER_HOME/*")" ''
    same "$(muster run --resume echo ::: a)" a
}

@test "ledgers are private, and hold no environment" {
    umask 000
    TOKEN=swordfish muster run --setup 'export DERIVED=$TOKEN' 'test -n "$DERIVED" && echo' ::: a
    [[ $(find "$MUSTER_HOME/runs" -type f) ]]
    same "$(find "$MUSTER_HOME" ! -type l -perm /077)" ''
    run -1 grep -r swordfish "$MUSTER_HOME"
}

@test "a damaged ledger is reported, and left untouched" {
    muster run --ledger cut echo ::: a
    truncate -s 5000 cut
    seq 5000 >foreign
    for ledger in cut foreign; do
        cp "$ledger" before
        run -255 muster run --ledger "$ledger" --resume echo ::: a b
        mentions "$output" "$ledger"
        cmp before "$ledger"
    done
}

@test "a ledger from a newer version is reported, and left untouched" {
    require sqlite3
    muster run echo ::: a
    ledger=$(grep -rla '^SQLite format 3' "$MUSTER_HOME/runs")
    sqlite3 "$ledger" 'PRAGMA user_version = 9999'
    cp "$ledger" before
    run -255 muster run --resume echo ::: a b
    mentions "$output" 'newer'
    cmp before "$ledger"
}

@test "a read-only or missing home does not stop a run" {
    unset MUSTER_HOME
    chmod 555 "$HOME"
    for home in "HOME=$HOME" "HOME=$HOME/missing" "MUSTER_HOME=$HOME"; do
        run -0 --separate-stderr unprivileged env "$home" muster run echo ::: a
        same "$output" a
    done
    same "$(unprivileged env -u HOME muster run --no-ledger echo ::: a)" a
}

@test "fifty runs at once are each recorded" {
    require jq
    seq 50 | bounded xargs -P50 -n1 muster run echo ::: >out
    sort -n out | cmp - <(seq 50)
    same "$(muster status --json | jq '[.[] | select(.done == 1) | .id] | unique | length')" 50
}

@test "a run works inside a run" {
    run -0 --separate-stderr muster run -k 'muster run -k echo {} ::: 1 2' ::: a b
    same "$output" 'a 1' 'a 2' 'b 1' 'b 2'
}

@test "status lists runs, newest first" {
    require jq
    same "$(muster status --json | jq -c .)" '[]'
    muster run echo ::: a
    run -1 muster run exit ::: 0 0 5
    same "$(muster status --json | jq -c '.[] | [.total, .failed, .running, .waiting]')" \
        '[3,1,0,0]' '[1,0,0,0]'
    same "$(newest .directory)" "$(pwd -P)"
    mentions "$(newest .command)" '^exit'
    same "$(muster status "$(newest .id)" --json | jq -c .)" "$(newest .)"
    mentions "$(muster status)" "$(newest .id).*exit"
    run ! muster status no-such-run
    mentions "$output" no-such-run
}

@test "status follows a run while it lives, and once it is killed" {
    require jq
    start muster run -j1 'eventually test -e' ::: . gate gate
    eventually newest_is '[.state, .done, .running]' '["running",1,1]'
    stop KILL
    eventually newest_is '[.state == "running", .done, .running]' '[false,1,0]'
}

@test "a batch killed halfway and resumed gives the same files as a serial loop" {
    mkdir -p tree/{plain,'with space',"it's"}/{a,b} serial packed
    for directory in tree/*/*; do
        for size in {1..25}; do seq "$((size * 200))" >"$directory/file $size"; done
    done
    find tree -type f >list
    while IFS= read -r file; do
        mkdir -p "serial/${file%/*}"
        gzip <"$file" -n >"serial/$file.gz"
    done <list

    # From halfway on, tasks stall with part of their file written.
    batch=(-j4 --output 'packed/{}.gz'
        'echo {#} >>began; echo part >{out}
         if [ {#} -gt 75 ]; then eventually test -e gate; fi; gzip -n <{} >{out}' :::: list)
    start muster run "${batch[@]}"
    eventually has_lines 79 began
    stop KILL
    run -1 grep -rx part packed --include='file*.gz' --exclude-dir='.*'
    touch gate
    muster run --resume "${batch[@]}"
    diff -r serial packed
}

@test "--retry-failed leaves a halted run unfinished" {
    run -1 muster run -j1 --halt now,fail=1 ': {}; test -e mended' ::: a b
    touch mended
    muster run --retry-failed ': {}; test -e mended'
    same "$(muster status --json | jq -c '.[0] | [.done, .failed, .waiting]')" '[1,0,1]'
}
