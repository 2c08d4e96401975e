#!/usr/bin/env bats
# shellcheck disable=SC2154
# muster sim batch, on ledgers whose times the tests set.

load helper

# record COUNT SQL-EXPRESSION: a ledger of that many tasks, each of that many seconds.
record() {
    muster run --ledger ledger true ::: 1
    sqlite3 ledger "WITH RECURSIVE n (i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < $1)
            INSERT INTO task (job, id, seq, state, args, rest) SELECT 1, i, i, 1, '', '' FROM n;
        DELETE FROM attempt;
        INSERT INTO attempt (job, task, number, runtime_us) SELECT 1, id, 1, ($2) * 1e6 FROM task;
        UPDATE job SET tasks = $1, done = $1"
}

# takes SECONDS OPTION...: that long, and up to 1% more.
takes() {
    muster sim batch --replay ledger --json "${@:2}" | tee /dev/stderr |
        holds ".time >= $1 and .time < $1 * 1.01"
}

@test "the time follows the machines, their slots and the order of the list" {
    record 13 'iif(id = 13, 100, 10)'
    takes 220 --nodes 1
    takes 130 --nodes 4
    takes 120 --nodes 2 --slots 3
    takes 100 --nodes 500
    run -0 muster sim batch --replay ledger --nodes 4
    same "$output" '13 tasks on 4 nodes of 1 slot' 'time          2m10s' 'work          3m40s' \
        'longest task  1m40s' 'efficiency    42.3%'
}

@test "a list longer than the coordinator's window is replayed whole" {
    record 6000 3600
    takes $((2 * 3600)) --nodes 100 --slots 30
}

@test "a drawn mix follows its seed, and keeps busy the nodes that its waiting tasks fit" {
    muster sim batch --mix 100 --nodes 200 --json >first
    holds '.jobs == 100 and .total_slots == 900 and .usable_busy > 0.9 and .busy <= .usable_busy
        and .efficiency < .busy and .last_start < .time' <first
    muster sim batch --mix 100 --nodes 200 --json --seed 1 | cmp - first
    muster sim batch --mix 100 --nodes 200 --json --seed 2 >second
    run -1 cmp first second
    run -0 muster sim batch --mix 100 --nodes 1
    mentions "$output" '^busy +[0-9.]+% until the last start'
    refused 'either --replay or --mix' sim batch --mix 1 --replay ledger --nodes 1
    refused 'only with --replay' sim batch --mix 1 --nodes 1 --slots 2
    refused 'only with --mix' sim batch --replay ledger --nodes 1 --seed 2
}

@test "what cannot be replayed is named" {
    run -255 muster sim batch --replay missing --nodes 2
    mentions "$output" missing
    echo text >other
    run -255 muster sim batch --replay other --nodes 2
    record 3 1
    run -255 muster sim batch --replay ledger --nodes 0
    mentions "$output" 'from 1 to 100000'
    run -255 muster sim batch --replay ledger --nodes 2 --job 7
    mentions "$output" 'no such job'
    sqlite3 ledger 'UPDATE task SET state = 0 WHERE id > 1'
    run -0 muster sim batch --replay ledger --nodes 2
    mentions "$output" 'left out +2 unfinished'
    sqlite3 ledger 'UPDATE task SET state = 0'
    run -255 muster sim batch --replay ledger --nodes 2
    mentions "$output" 'no task of that job has finished'
}
