# shellcheck shell=bash disable=SC2154
# The views of a pool that has 200 workers and has run a million tasks, half of which failed,
# for bench/run. Each time includes the start of the program.

figures+=(views)

views() {
    local calls=$((1000000 / SHRINK)) count=$((198 / SHRINK + 2)) job n figure view
    start_pool
    start_worker 1
    start_worker 2
    await has_workers 2
    job=$(seq "$calls" | sed '0~2s/^/-/' | muster submit --function muster-example-functions:steps)
    muster wait "$job" 2>/dev/null || true
    for n in $(seq 3 "$count"); do start_worker "$n"; done
    await has_workers "$count"
    for _ in $(seq $((REPEATS * 4))); do timed top muster top --once; done
    for _ in $(seq "$REPEATS"); do
        timed page command time -f '%M / 1e3' -o peak muster report "$job"
        timed table muster report "$job" --csv
    done
    figure="$calls tasks and $count workers"
    view=$(muster top --json | jq '.detail.failures[0].count')
    ((view == calls / 2))
    row "$figure, muster top --once" ms "$(median top) / 1e3" '' '' '<' 100
    row "$figure, muster report" s "$(median page) / 1e6" '' ''
    row "$figure, peak memory of muster report" MB "$(cat peak)" '' ''
    row "$figure, muster report --csv" s "$(median table) / 1e6" '' ''
    stop_pool
}
