#!/usr/bin/env bats
# --output of a directory, which replaces only what the same task published before a crash.
# shellcheck disable=SC2016,SC2154

load helper

is_recorded() {
    muster status --json 2>/dev/null | holds '.[0].total == 2'
}

@test "a task that runs again after a crash replaces its own directory, and no other" {
    # With -k the second task is not done while its output waits behind the first one's.
    task='[ {} = b ] || eventually test -e gate; mkdir {out}; mktemp -p {out} >/dev/null; echo {}'
    start muster run -k -j2 --output 'out/{}' "$task" ::: a b
    eventually test -d out/b
    eventually is_recorded
    before=$(ls out/b)
    stop KILL
    touch gate
    run -0 --separate-stderr muster run --resume -k -j2 --output 'out/{}' "$task" ::: a b
    same "$output" a b
    same "$(ls -A out)" a b
    after=(out/b/*)
    ((${#after[@]} == 1))
    [[ ! -e out/b/$before ]]
    run -1 muster run --output 'out/{}' 'mkdir {out}; touch {out}/new' ::: b
    mentions "$output" 'not empty'
    [[ -e ${after[0]} ]]
}
