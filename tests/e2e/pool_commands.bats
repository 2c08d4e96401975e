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

@test "JSON escapes a NUL, and each byte that is not UTF-8" {
    serve --slots 1 --have $'caf\xe9=2'
    muster nodes --json | grep -qF '"caf\udce9": 2'
    muster each --json 'printf "a\0b\351"; printf "\303\251" >&2' >each.json
    grep -qF '"stdout": "a\u0000b\udce9"' each.json
    same "$(jq -r '.groups[0].stderr' each.json)" $'\xc3\xa9'
    bounded "$MUSTER_BUILD/tests/locker" values
    muster value get bytes --json | holds '.value == "a\u0000b"'
    mentions "$(on_terminal 'muster value get bytes')" '^a\\x00b'
}

@test "an option that would do nothing in a pool is refused" {
    run -255 muster serve --advertise example.org
    mentions "$output" 'advertise needs --listen'
    serve
    run -255 muster submit --stop-before 1m true ::: 1
    mentions "$output" 'stop-before is for a run in an allocation'
}
