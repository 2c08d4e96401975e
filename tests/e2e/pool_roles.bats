#!/usr/bin/env bats
# Owners and roles, with real logins.
# shellcheck disable=SC2154

load helper
load pool

# denied NAME PATTERN ARGUMENT...: that login is refused, and learns no secret.
denied() {
    run -255 at "$1" "${@:3}"
    mentions "$output" "$2"
    [[ $output != *secret* ]]
}

by_hash() {
    MUSTER_HOME=$BATS_TEST_TMPDIR/$1 bounded "$MUSTER_BUILD/tests/by_hash" "${@:2}"
}

@test "a user sees the queue, but reads and steers only their own jobs" {
    serve
    worker a
    log_in ann
    log_in bob
    log_in eve admin
    at ann submit --name mine 'echo secret {}; exit {}' ::: 0 1
    run -1 at ann wait 1
    at ann submit --open

    at bob status --json | holds 'map({id, owner, name, failed}) ==
        [{id: "2", owner: "ann", name: "", failed: 0}, {id: "1", owner: "ann", name: "mine", failed: 1}]'
    run -0 at bob status 1
    mentions "$output" 'owner +ann'
    [[ $output$(at bob status --json)$(at bob top --once) != *secret* ]]
    local command
    for command in output fetch tasks wait report why retry remove; do
        # shellcheck disable=SC2086
        denied bob 'belongs to ann|not yours' $command 1
    done
    for command in cancel pause resume close 'set --priority 1'; do
        # shellcheck disable=SC2086
        denied bob 'belongs to ann' $command 2
    done
    denied bob 'belongs to ann' add 2 true
    denied bob 'belongs to ann' output 1 1 --follow
    denied bob "you have no job 'mine'" output mine
    job_has 2 '.open and .total == 0 and .priority == 0'

    run -0 --separate-stderr at ann output mine
    same "$output" 'secret 0' 'secret 1'
    run -0 --separate-stderr at eve output mine
    same "$output" 'secret 0' 'secret 1'
    at ann pause 2
    at eve cancel 2
    at ann remove 1
    mentions "$(<serve.log)" 'ann submits job 1'
    mentions "$(<serve.log)" 'eve \(eve@.*\) asks to cancel job 2'
    mentions "$(<serve.log)" 'bob \(bob@.*\) is refused leave to cancel job 2'
}

@test "only an admin runs on every node, invites, revokes and drains" {
    serve
    worker a
    log_in ann
    log_in eve admin
    denied ann 'only an admin' each touch ran
    denied ann 'only an admin' invite
    denied ann 'only an admin' revoke eve
    denied ann 'only an admin' drain a
    denied a 'a worker may only' users
    [[ ! -e ran ]]
    at ann nodes --probe echo
    at ann users --json | holds '.[1:] | map([.name, .role]) == [["ann", "user"], ["eve", "admin"]]'

    at eve each true
    at eve drain a
    at eve invite --role user --name ann >spare 2>said
    mentions "$(<said)" 'gives the same jobs'
    at eve revoke ann
    denied ann revoked status 1
    denied other 'token was revoked' login "$(<spare)"
    mentions "$(<serve.log)" 'eve .* asks to run on every node: true'
    mentions "$(<serve.log)" 'eve .* asks to invite a user ann'
}

@test "names and --resume mean one's own job, from any of one's machines" {
    serve
    worker a
    log_in ann
    log_in bob
    at desk login "$(muster invite --role user --name ann)"
    at ann run --pool --name sweep echo ::: x
    run -0 --separate-stderr at bob run --pool --resume --name sweep echo ::: x
    same "$output" x
    at desk status sweep --json | holds '.id == "1"'
    run -0 --separate-stderr at desk run --pool --resume --name sweep echo ::: x y
    same "$output" y
    job_has 1 '.owner == "ann" and .done == 2'
    run -0 --separate-stderr muster run --pool --resume --name sweep echo ::: x
    same "$output" x
    job_has 3 '.done == 1'
}

@test "knowing a file's hash gives nobody the file" {
    serve
    worker a
    log_in ann
    log_in bob
    seq 100000 >data
    at ann run --pool --basefile data wc -l data '#' ::: 1
    by_hash ann fetch data
    run -255 by_hash bob fetch data
    run -255 by_hash a fetch data
    run -255 by_hash bob name data
    mentions "$output" 'does not have it'
    run -255 by_hash bob fetch data

    # Whoever has the same bytes may use them, and the job is theirs whatever it claims.
    run -0 at bob run --pool --basefile data wc -l data '#' ::: 1
    same "$output" '100000 data'
    by_hash bob fetch data
    by_hash bob name data
    job_has 3 '.owner == "bob"'
}

@test "an admin's retry sends none of the admin's files to a user's job" {
    serve
    worker a
    log_in ann
    echo "ann's" >key
    run -1 at ann run --pool --basefile key 'cat key; false' ::: 1
    echo "the admin's" >key
    muster retry 1
    run -1 muster wait 1
    run -0 --separate-stderr at ann output 1
    same "$output" "ann's"
}

@test "an admin who has become a user cannot run their unconfined jobs again" {
    serve
    worker a
    log_in ann admin
    run -1 at ann run --pool 'echo >>ran; false' ::: 1
    at ann submit --open
    at ann pause 2
    muster revoke ann
    log_in ann
    denied ann 'not confined' retry 1
    denied ann 'not confined' run --pool --resume-failed 'echo >>ran; false' ::: 1
    denied ann 'not confined' resume 2
    denied ann 'not confined' set 2 --retries 9
    denied ann 'not confined' add 2 true
    has_lines 1 ran
    at ann cancel 2
    at ann tasks 1
    at ann remove 1
}

@test "a user's --term-seq cannot keep a task from being ended" {
    serve
    log_in ann
    denied ann 'term-seq may add up to 120000 ms' submit --term-seq TERM,70000,INT,70000 echo ::: 1
    at ann submit --term-seq TERM,120000 echo ::: 1
    muster submit --term-seq TERM,600000 echo ::: 1
}
