#!/usr/bin/env bats
# What the commands of a pool share: their logs and their JSON.
# shellcheck disable=SC2154

load helper
load pool

@test "a detached node's full log becomes log.old while it runs" {
    muster serve --listen 127.0.0.1:0 --slots 0 --detach
    log=$MUSTER_HOME/pool/log
    truncate -s 9M "$log"
    MUSTER_HOME=$BATS_TEST_TMPDIR/user run muster login "$(muster invite --role user)" --name ann
    muster down
    grep -q 'enrolled ann' "$log"
    (($(stat -c %s "$log") < 1000 && $(stat -c %s "$log.old") == 9 << 20))
}

@test "JSON shows a NUL, and text that is not UTF-8, with question marks" {
    serve --slots 1 --have $'caf\xe9=2'
    same "$(muster nodes --json | jq '.[0].resources["caf?"]')" 2
    same "$(muster each --json 'printf "a\0b\351"; printf "\303\251" >&2' |
        jq -r '.groups[0] | .stdout, .stderr')" 'a?b?' $'\xc3\xa9'
    bounded "$MUSTER_BUILD/tests/locker" values
    same "$(muster value get bytes --json | jq -r .value)" 'a?b'
    mentions "$(on_terminal 'muster value get bytes')" '^a\\x00b'
}

@test "an option that would do nothing in a pool is refused" {
    run -255 muster serve --advertise example.org
    mentions "$output" 'advertise needs --listen'
    serve
    run -255 muster submit --stop-before 1m true ::: 1
    mentions "$output" 'stop-before is for a run in an allocation'
}
