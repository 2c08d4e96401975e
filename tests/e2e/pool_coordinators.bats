#!/usr/bin/env bats
# A pool with three coordinators loses nothing with any one of them.
# shellcheck disable=SC2154

load helper
load pool
load coordinators
load python
load views

# Each task notes its start, and ends once ./go is there.
gated() {
    echo "echo >>$PWD/start.{}; until [ -e $PWD/go ]; do sleep 0.1; done; echo {}"
}

@test "a pool grows to three while a job runs, and loses nothing with its leader's disk" {
    first_coordinator
    worker w1 --slots 2
    worker w2
    seq 300000 >big
    muster run --pool --transferfile {} tac ::: big >reversed
    muster value set colour green
    fence=$(muster lock gate -- printenv MUSTER_FENCE)
    log_in ann
    early_token=$(muster invite)
    start muster run --pool -k "$(gated)" ::: 1 2 3 4 5 >followed 2>run.log
    runner=$started
    eventually test -e start.3

    add_coordinators b
    mentions "$(eventually muster nodes)" 'two coordinators, no loss is survived yet'
    add_coordinators c
    same "$(with_role worker)" w1 w2
    late_token=$(eventually muster invite)
    eventually at ann nodes >/dev/null
    eventually log_in bob
    eventually muster revoke bob
    eventually muster value set shape round
    seq 400000 >bigger
    eventually muster submit --transferfile {} tac ::: bigger >waiting

    old=$(with_role leader)
    destroy "$old"
    leader_is_not "$old"
    eventually node_is "$old" lost
    mentions "$(eventually muster nodes)" 'no further loss is survived'
    touch go
    ends_well "$runner"
    same "$(<followed)" 1 2 3 4 5
    same "$(cat start.* | wc -l)" 5

    muster wait "$(<waiting)"
    muster output "$(<waiting)" | cmp - <(tac bigger)
    muster output 1 | cmp - <(tac big)
    same "$(muster value get colour) $(muster value get shape)" 'green round'
    eventually at ann nodes
    run -255 at bob nodes
    mentions "$output" revoked
    eventually muster usage --json | holds 'length > 0'
    token=$late_token worker w3
    token=$early_token@$(address_of "$(with_role standby | grep -vx "$old")") worker w4
    (($(muster lock gate -- printenv MUSTER_FENCE) > fence))
}

@test "a frozen leader is left behind, also through a relay, and wakes as a standby" {
    first_coordinator
    worker relay --slots 0
    worker leaf --via "$(address_of relay)"
    # This one begins on the Unix socket of the first coordinator's home.
    MUSTER_HOME=$BATS_TEST_TMPDIR/a start muster run --pool -k "$(gated)" ::: 1 2 >followed 2>run.log
    runner=$started
    eventually test -e start.1
    add_coordinators b c
    mentions "$(at b service find db 2>&1)" 'run `muster join` beside it'
    eventually muster value set colour green

    old=$(with_role leader)
    kill -STOP "${pid_of[$old]}"
    leader_is_not "$old"
    touch go
    ends_well "$runner"
    same "$(<followed)" 1 2
    same "$(cat start.* | wc -l)" 2
    eventually muster value set colour red

    # These ask the frozen one first.
    MUSTER_HOME=$BATS_TEST_TMPDIR/$old start muster value get colour >answer
    reader=$started
    kill -CONT "${pid_of[$old]}"
    eventually at "$old" status 1 --json | holds '.state == "done"'
    ends_well "$reader"
    same "$(<answer)" red
    eventually coordinators_are a b c
    grep -q 'lost its majority' "$old.log"
}

has_nodes() {
    [[ $(muster nodes --json | jq -r 'map("\(.name):\(.state):\(.slots)") | sort | join(" ")') == "$1" ]]
}

@test "coordinators' slots work in any role, and their tasks outlast the lead but not the process" {
    export slots=1
    first_coordinator
    early=$(muster submit "touch $PWD/begun; until [ -e $PWD/grown ]; do sleep 0.1; done; : {}" ::: 1)
    eventually test -e begun
    add_coordinators b c
    eventually has_nodes 'a:draining:1 b:ready:1 c:ready:1'
    touch grown
    muster wait "$early"
    eventually has_nodes 'a:ready:1 b:ready:1 c:ready:1'
    start muster run --pool -k "$(gated)" ::: 1 2 3 >followed 2>run.log
    runner=$started
    eventually test -e start.1 -a -e start.2 -a -e start.3

    old=$(with_role leader)
    kill -STOP "${pid_of[$old]}"
    leader_is_not "$old"
    kill -CONT "${pid_of[$old]}"
    eventually grep -q 'lost its majority' "$old.log"
    eventually has_nodes 'a:ready:1 b:ready:1 c:ready:1'
    touch go
    ends_well "$runner"
    same "$(<followed) $(cat start.* | wc -l)" 1 2 '3 3'
    same "$(eventually muster each --reduce sum echo 1)" 3

    eventually muster backup copy
    at restored restore copy
    coordinator restored --listen 127.0.0.1:0
    MUSTER_HOME=$BATS_TEST_TMPDIR/restored eventually has_nodes restored:ready:1

    leader=$(with_role leader)
    eventually muster drain "$leader"
    node_is "$leader" draining
    at "$leader" down
    same "$(pgrep -cf -- "--of-coordinator=${pid_of[$leader]}\$")" 0
    leader=$(with_role leader)
    child=$(pgrep -f -- "--of-coordinator=${pid_of[$leader]}\$")
    halt "$leader"
    # shellcheck disable=SC2086
    eventually gone $child
}

@test "futures, a followed task and the dashboard carry on with a new leader" {
    use_python
    require curl
    three_coordinators
    worker w1 --slots 2
    start_web
    eventually muster submit "echo before; $(gated)" ::: after >job
    start muster output "$(<job)" 1 --follow >followed
    follower=$started
    start /usr/bin/python3 -c 'import muster, os, sys
with muster.Executor(pool=True) as pool:
    print(pool.submit(os.system, sys.argv[1]).result(), pool.submit(abs, -1).result())' \
        "$(gated)" >results
    script=$started
    eventually test -e 'start.{}'
    eventually grep -q before followed

    old=$(with_role leader)
    destroy "$old"
    leader_is_not "$old"
    touch go
    ends_well "$follower"
    ends_well "$script"
    same "$(cat followed results)" before after '0 1'
    same "$(cat start.* | wc -l)" 2
    eventually answers "task?job=$(<job)&seq=1" '.output.stdout == "before\nafter\n"'
}

# holds_same NAME...: those coordinators have the same jobs, results and files.
holds_same() {
    local name
    for name; do
        sqlite3 "$BATS_TEST_TMPDIR/$name/pool/ledger.db" \
            '.dump job task attempt outcome blob usage vows' >"$name.dump"
        grep -q 'INSERT INTO outcome' "$name.dump" && cmp -s "$1.dump" "$name.dump" || return
    done
}

# A leader may be gone before its answer is out.
revoked() {
    muster revoke "$1" || gone "${pid_of[$1]}"
}

@test "coordinators are stopped, removed and replaced while a job runs" {
    require sqlite3
    three_coordinators
    worker w1
    eventually muster run --pool seq ::: 200000 >/dev/null
    start muster run --pool -k "$(gated)" ::: 1 2 >followed 2>run.log
    runner=$started
    eventually test -e start.1

    old=$(with_role leader)
    at "$old" down
    ends_well "${pid_of[$old]}"
    leader_is_not "$old"
    eventually node_is "$old" lost
    second=$(with_role leader)
    run -255 muster revoke "$second"
    mentions "$output" 'no majority'
    coordinator "$old"
    eventually coordinators_are a b c

    eventually revoked "$second"
    started=${pid_of[$second]} finish
    same "$status" 255
    grep -q 'this coordinator was revoked' "$second.log"
    run -255 at "$second" serve
    mentions "$output" 'revoked; to join again'
    run -255 at "$second" nodes
    add_coordinators d
    mapfile -t names < <(printf '%s\n' a b c d | grep -vx "$second")
    eventually coordinators_are "${names[@]}"
    eventually holds_files 1 "$BATS_TEST_TMPDIR/d/pool/store"

    touch go
    ends_well "$runner"
    same "$(cat followed start.* | grep -c '')" 4
    eventually muster remove 1
    for name in "${names[@]}"; do eventually holds_files 0 "$BATS_TEST_TMPDIR/$name/pool/store"; done
    eventually holds_same "${names[@]}"
}

@test "without a majority nothing is acknowledged, and a survivor recovers with no rival" {
    three_coordinators
    worker w1
    eventually muster submit "$(gated); touch $PWD/ended" ::: 1 >job
    eventually test -e start.1
    eventually muster submit --open >open
    worker w2
    survivor=$(with_role leader)
    mapfile -t others < <(with_role standby)
    run -255 at "$survivor" serve --recover
    mentions "$output" 'has a leader'

    halt "${others[0]}"
    halt "${others[1]}"
    start muster add "$(<open)" touch too-early >number 2>lost.log
    submitter=$started
    touch go
    eventually test -e ended
    start muster wait "$(<job)" 2>wait.log
    waiter=$started
    eventually grep -q 'no majority' wait.log
    kill -9 "$submitter" || true
    [[ ! -s number && ! -e too-early ]]
    halt "$survivor"
    coordinator "$survivor" --recover
    ends_well "$waiter"
    same "$(muster output "$(<job)") $(wc -l <start.1)" '1 1'
    eventually coordinators_are "$survivor"

    # The two are a majority of what the pool was.
    for name in "${others[@]}"; do coordinator "$name"; done
    for name in "${others[@]}"; do
        started=${pid_of[$name]} finish
        grep -q 'has recovered the pool without this one' "$name.log"
    done
    rm -r "${BATS_TEST_TMPDIR:?}/${others[0]}" "${others[0]}.log"
    add_coordinators "${others[0]}"
    same "$(eventually muster run --pool echo ::: again)" again
}

@test "a coordinator's token is an admin's to give, and serves nothing else" {
    serve
    log_in ann
    run -255 at ann invite --role coordinator
    mentions "$output" 'only an admin'
    ticket=$(muster invite --role coordinator --uses 1)
    for command in join login; do
        run -255 at stray "$command" "$ticket"
        mentions "$output" 'serve --join'
    done
    run -255 at stray serve --join "$(muster invite --role admin)" --listen 127.0.0.1:0
    mentions "$output" "not a coordinator's"
    run -255 at stray serve --join "$ticket"
    mentions "$output" 'needs --listen'
    run -255 at stray serve --recover
    mentions "$output" 'one of several'
    at other serve --detach
    at other down
    run -255 at other serve --join "$ticket" --listen 127.0.0.1:0
    mentions "$output" 'has a pool already'
    # None of that has used the token, or made the pool one with several coordinators.
    [[ ! -e $MUSTER_HOME/pool/replica.db ]]
    coordinator b --join "$ticket" --listen 127.0.0.1:0
    eventually coordinators_are b hub
    eventually muster users --json | holds 'length == 2'
}

@test "a recovered pool stops a former coordinator that no longer knows of the survivor" {
    three_coordinators
    halt c
    eventually muster revoke c
    eventually muster revoke b
    eventually coordinators_are a
    halt a
    coordinator c --recover
    eventually bounded env MUSTER_HOME="$BATS_TEST_TMPDIR/c" muster nodes
    # It must remember them after a restart too.
    halt c
    coordinator c
    coordinator a
    eventually grep -q 'has recovered the pool without this one' a.log
}
