# shellcheck shell=bash
# A pool on loopback. The coordinator has the test's own home, and each worker has another.

# serve [OPTION]...: starts the coordinator as $coordinator, with no slots unless told.
# Started again, it takes the same port.
serve() {
    : >serve.log
    start muster serve --name hub --listen "127.0.0.1:${port-0}" --slots 0 "$@" 2>>serve.log
    # shellcheck disable=SC2034,SC2154
    coordinator=$started
    eventually grep -q 'serving on port' serve.log
    port=$(sed -n 's/.*serving on port \([0-9]*\).*/\1/p' serve.log)
}

# worker NAME [OPTION]...: starts it as $started, with one slot unless told, and waits for it.
worker() {
    launch_worker "$@"
    eventually node_is "$1" ready
}

launch_worker() {
    : "${token:=$(muster invite)}"
    MUSTER_HOME=$BATS_TEST_TMPDIR/$1 start muster join "$token" --slots 1 --name "$@" 2>>"$1.log"
}

# at NAME ARGUMENT...: muster, in that member's home.
at() {
    MUSTER_HOME=$BATS_TEST_TMPDIR/$1 muster "${@:2}"
}

# node_field NAME JQ-FILTER
node_field() {
    muster nodes --json | jq -enr --arg name "$1" "input | INDEX(.name)[\$name] | $2"
}

address_of() {
    node_field "$1" .address
}

# node_is NAME STATE
node_is() {
    [[ $(node_field "$1" .state) == "$2" ]]
}

# job_has JOB JQ-CONDITION
job_has() {
    muster status "$1" --json | holds "$2"
}

# holds_files COUNT STORE
holds_files() {
    (($(find "$2/blobs" "$2/partial" -type f | wc -l) == $1))
}

# kill_and_serve [OPTION]...: the coordinator is killed, and started again.
kill_and_serve() {
    started=$coordinator stop KILL
    serve "$@"
}

# ends_well PID: waits for a program from `start`, which must succeed.
# shellcheck disable=SC2154
ends_well() {
    started=$1 finish
    same "$status" 0
}

# log_in NAME [ROLE]: gives that home a login of its own, as a user unless told.
log_in() {
    at "$1" login "$(muster invite --role "${2-user}" --name "$1")" 2>/dev/null
}
