# shellcheck shell=bash disable=SC2154
# The figures of locks and values, for bench/run.

figures+=(lock_messages lock_time bound_saving)

lock_messages() {
    local voters
    for voters in 13 100 1000 10000; do
        row "Messages of an uncontended lock, $voters simulated voters" messages \
            "$(muster sim lock --voters "$voters" --json | jq .lock)" \
            '4 sqrt(n) + 3' "4 * sqrt($voters) + 3" '<=' 1
    done
}

has_ready() {
    (($(muster nodes --json | jq 'map(select(.state == "ready")) | length') >= $1))
}

# start_voters WORKERS
start_voters() {
    local n
    start_pool
    for n in $(seq "$1"); do start_worker "$n"; done
    await has_ready $(($1 + 1))
    muster value set model v0
}

lock_time() {
    start_voters 2
    for _ in $(seq $((REPEATS * 4))); do
        timed lock muster lock db -- true
        timed set muster value set model v1
        timed get muster value get model
    done
    stop_pool
    row "\`lock db -- true\`, 3 voters" ms "$(median lock) / 1e3" '' ''
    row "\`value set\`, 3 voters" ms "$(median set) / 1e3" '' ''
    row "\`value get\`, 3 voters" ms "$(median get) / 1e3" '' ''
}

bound_saving() {
    local cities=${CITIES:-$((SHRINK > 1 ? 20 : 32))}
    start_voters 8
    for _ in $(seq "$REPEATS"); do
        muster-example-salesman "$cities" --pool | sed -n 's/^tried //p' >>shared.series
        muster-example-salesman "$cities" --pool alone | sed -n 's/^tried //p' >>alone.series
    done
    stop_pool
    row "Trips tried for $cities cities by 8 workers that share a bound" thousand \
        "$(median shared) / 1e3" 'each with its own' "$(median alone) / 1e3" '<' 1
}
