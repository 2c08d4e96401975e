#!/usr/bin/env bats
# Short calls travel in ranges, and users still see single tasks.
# shellcheck disable=SC2154

load helper
load pool

offer() {
    cp "$MUSTER_BUILD/tests/functions" f
}

# list_with WORD...: each odd item falls well within a range.
list_with() {
    local word last=0
    for word; do
        seq $((last + 1)) $((last + 4999))
        echo "$word"
        last=$((last + 5000))
    done >list
    seq $((last + 1)) $((last + 4999)) >>list
}

# has_ranges LEDGER: far fewer rows than tasks, or the tests below would say nothing of ranges.
has_ranges() {
    same "$(sqlite3 "$1" 'SELECT count(*) * 20 < sum(count) FROM task')" 1
}

@test "each call of a range has its own variables, directory and line of the job log" {
    offer
    seq 20000 >list
    muster run --ledger ledger -j1 --joblog log --function ./f:meddle :::: list >out
    awk '{ print $1, $1, 1, $1 }' list | cmp - out
    has_ranges ledger
    awk -F '\t' 'NR > 1 { print $1, $6, $7, $9 }' log |
        cmp - <(awk '{ print $1, 3 * length($1) + 5, 0, "\47./f:meddle\47 " $1 }' list)
    muster run -j2 -k --function ./f:show :::: list | cmp - <(awk '{ print $1, "- work [show] [" $1 "]" }' list)
}

@test "{%} in a range is the slot that runs the call" {
    offer
    seq 20000 | muster run -j3 --function ./f:meddle '{%}' >out
    same "$(wc -l <out) $(awk '$3 != $4 || $3 < 1 || $3 > 3' out | wc -l)" '20000 0'
}

@test "on one slot, calls keep their order through slow ones, failures and retries" {
    offer
    list_with nap fail nap
    run -1 muster run -j1 --retries 2 --function ./f:note :::: list
    sed '/fail/p' list | cmp - ran
}

@test "--halt starts no call after the one that decides, here and in a pool" {
    offer
    list_with fail
    serve
    worker a
    local where
    for where in -j1 --pool; do
        run -1 muster run "$where" --halt now,fail=1 --function ./f:note :::: list
        head -5000 list | cmp - ran
        rm ran
        run -0 muster run "$where" --halt soon,success=3000 --function ./f:note :::: list
        head -3000 list | cmp - ran
        rm ran
    done
}

@test "a time-out within a range has one victim, whose neighbours run once" {
    offer
    list_with hang
    run -1 --separate-stderr muster run -j2 -k --timeout 2 --function ./f:act :::: list
    cmp <(echo "$output") list
    mentions "$stderr" 'task 5000 failed: the task timed out'
}

@test "output, report and retry see the single tasks of a pool's ranges" {
    offer
    list_with fail
    serve
    worker a
    worker b
    muster submit --function ./f:act :::: list
    run -1 muster wait 1
    has_ranges "$MUSTER_HOME/pool/ledger.db"
    same "$(muster output 1 1)" 1
    same "$(muster output 1 7777)" 7777
    run --separate-stderr muster output 1
    cmp <(echo "$output") list
    muster report 1 --json >report.json
    same "$(jq -c '[length, (map(.seq) | unique | length)]' report.json)" '[9999,9999]'

    muster submit --function ./f:note :::: list
    run -1 muster wait 2
    touch mended
    muster retry 2
    muster wait 2
    sort ran | cmp - <(sed '/fail/p' list | sort)
}

@test "a resume runs only the calls that have not succeeded, here and in a pool" {
    offer
    serve
    worker a
    local where
    for where in -j2 --pool; do
        list_with fail
        rm -f mended ran
        run -1 muster run "$where" --function ./f:note :::: list
        touch mended
        rm ran
        { echo new && sed 1,3000d list && echo newer; } >changed
        muster run "$where" --resume-failed --function ./f:note :::: changed
        same "$(sort ran)" fail new newer
    done
}

@test "--resume-from takes the ranges of the earlier run along" {
    offer
    list_with fail
    run -1 muster run --function ./f:note :::: list
    touch mended
    rm ran
    muster run --resume-failed --resume-from "$(muster status --json | jq -r '.[0].id')" --function ./f:note edited :::: list
    muster run --resume --function ./f:note edited :::: list
    same "$(<ran)" fail
}

@test "ranges survive kill -9 of the coordinator, and no call runs twice" {
    offer
    serve
    worker a
    worker b
    seq 300000 >list
    muster submit --function ./f:note :::: list
    eventually job_has 1 '.done > 0'
    started=$coordinator stop KILL
    serve
    muster wait 1
    sort -n ran | cmp - list
    job_has 1 '.done == 300000'
}

@test "several jobs of calls share the workers, and each gets its own results" {
    offer
    serve
    worker a
    worker b
    local job clients=()
    for job in 1 2 3 4 5; do
        seq "$job" 5 100000 >"list$job"
        start muster run --pool -k --function ./f:act :::: "list$job" >"out$job"
        clients+=("$started")
    done
    wait "${clients[@]}"
    for job in 1 2 3 4 5; do
        cmp "list$job" "out$job"
    done
}
