#!/usr/bin/env bats
# muster.Executor in a pool.
# shellcheck disable=SC2016,SC2154

load helper
load pool
load sandbox
load python

two_workers() {
    serve
    worker one
    worker two
    export EXECUTOR_PLACE=pool
}

@test "futures behave in a pool" {
    use_python pytest
    two_workers
    pytest futures
}

@test "scripts have their modules, leave no process, and reuse results by name, in a pool" {
    use_python pytest
    two_workers
    pytest scripts
}

@test "the views show each function's name and error, and a restart of the coordinator loses nothing" {
    use_python
    two_workers
    cat >sweep.py <<'END'
import muster, os, time
def train(rate):
    open("begun", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.01)
    return 1 / rate
with muster.Executor(pool=True, name="sweep") as pool:
    good, bad = pool.submit(train, 4), pool.submit(train, 0)
    print(pool.submit(abs, good).result(), repr(bad.exception()))
END
    start /usr/bin/python3 sweep.py >out
    local script=$started
    eventually test -e begun
    kill_and_serve
    touch go
    ends_well "$script"
    same "$(<out)" "0.25 ZeroDivisionError('division by zero')"
    muster tasks sweep --json | holds 'map([.args, .state, .error]) == [[["train"], "done", ""],
        [["train"], "failed", "ZeroDivisionError: division by zero"], [["abs"], "done", ""]]'
    mentions "$(muster status sweep)" 'train.*ZeroDivisionError: division by zero'
    muster report sweep >report.html
    grep -q train report.html
    grep -q ZeroDivisionError report.html
}

@test "a user's calls are confined, and get none of another owner's results" {
    use_python
    serve
    log_in ann
    lender w
    echo 'def where(): import os; return os.getenv("LENDER_KEY"), os.urandom(8).hex()' >helper.py
    local script='import muster, helper
with muster.Executor(pool=True, name="same") as pool:
    print(*pool.submit(helper.where).result(), pool.submit(len, pool.submit(bytes, 99999)).result())'
    run -0 python -c "$script"
    mentions "$output" '^hush [0-9a-f]+ 99999$'
    export MUSTER_HOME=$BATS_TEST_TMPDIR/ann
    run -0 python -c "$script"
    mentions "$output" '^None [0-9a-f]+ 99999$'
    same "$(python -c "$script")" "$output"
}
