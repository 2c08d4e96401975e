# shellcheck shell=bash disable=SC2154,SC2016
# The figures of --when-idle, for bench/run. The owner's program does a fixed sum on every core, in
# a session of its own, while the worker has a task that spins for each core. The machine must be
# otherwise idle, or the worker never starts.

figures+=(owner_loss watch_cost)

start_borrower() {
    MUSTER_HOME=$scratch/workers/borrower muster join "$token" --name borrower "$@" 2>>workers.log &
    nodes+=($!)
}

stop_borrower() {
    kill "${nodes[-1]}"
    wait "${nodes[-1]}"
    unset 'nodes[-1]'
}

# owner_works SERIES: also records how long each copy waited for a core, against its time on one.
# That figure is free of the few percent by which a machine's speed drifts.
owner_works() {
    local program="BEGIN { while (i < $((100000000 / SHRINK))) i++
        getline <\"/proc/self/schedstat\"; print \$2 / \$1 * 100 >>\"$1_waited.series\" }"
    timed "$1" setsid -w sh -c 'for _ in $(seq "$0"); do awk "$1" & done; wait' "$cores" "$program"
}

# spinners_are STATE, as /proc spells it.
spinners_are() {
    local pid state count=0
    while read -r pid; do
        read -r _ _ state _ <"/proc/$pid/stat"
        [[ $state == "$1" ]] || return
        ((++count))
    done <spinners
    ((count == cores))
}

# beside_spinners OPTIONS COMMAND...
beside_spinners() {
    : >spinners
    # shellcheck disable=SC2086
    start_borrower $1
    await spinners_are R
    "${@:2}"
    stop_borrower
}

owner_returns() {
    owner_works yielded &
    timed stop await spinners_are T
    wait $!
}

# loss_rows SERIES WHEN [OPERATOR TARGET]
loss_rows() {
    row "An owner's added wait for a core, $2" % "$(median "$1_waited") - $(median alone_waited)" '' '' "${@:3}"
    row "An owner's added time, $2" % "($(median "$1") / $(median alone) - 1) * 100" '' '' "${@:3}"
}

owner_loss() {
    local cores watching='--idle-after 0 --ignore terminal,desktop'
    cores=$(nproc)
    start_pool
    seq "$cores" | muster submit 'echo $$ >>spinners; while :; do :; done; : {}' >/dev/null
    for _ in $(seq "$REPEATS"); do
        owner_works alone
        beside_spinners "$watching" owner_returns
        beside_spinners "$watching,cpu" owner_works unpaused
    done
    beside_spinners '' owner_works plain
    stop_pool
    loss_rows yielded 'beside --when-idle' '<' 3
    loss_rows unpaused 'at idle priority alone, never paused'
    loss_rows plain 'beside a plain worker, once'
    row "From the owner's program starting to every task stopped, worst" ms \
        "$(sort -g stop.series | tail -1) / 1e3" '' '' '<' 2000
}

watch_cost() {
    local idle_s=10 before after
    start_pool
    start_borrower --idle-after 0 --busy-cpu 1000 # or our own polling would keep it away
    await has_workers 1
    before=$(cpu_time_of "${nodes[1]}")
    sleep "$idle_s"
    after=$(cpu_time_of "${nodes[1]}")
    stop_pool
    row 'A worker that watches for its owner, of a core' ppm "($after - $before) / $idle_s / 1e3" '' ''
}
