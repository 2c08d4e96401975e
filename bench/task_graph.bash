# shellcheck shell=bash disable=SC2154
# Graphs of empty function calls from <muster/job.h>, on a pool of two one-slot workers, for
# bench/run. A graph's time includes adding its tasks, starting its client, and reading each result.

figures+=(task_graph)

task_graph() {
    local mesh=$((1000000 / SHRINK)) chain=$((10000 / SHRINK)) calls=$((2000 / SHRINK)) peak
    local call=(--pool --function muster-example-functions:nothing)
    start_pool
    start_worker 1
    start_worker 2
    await has_workers 2
    for _ in $(seq "$REPEATS"); do
        graph_loop mesh "$mesh" "${call[@]}" >>mesh.series
        graph_loop chain "$chain" "${call[@]}" >>chain.series
        graph_loop calls "$calls" "${call[@]}" >>call.series
        graph_loop sync "$calls" "$MUSTER_HOME/synced" >>sync.series
    done
    peak=$(peak_of "${nodes[0]}")
    stop_pool
    row "A graph of $mesh calls, each with its own memory and two predecessors" /s \
        "$mesh * 1e6 / $(median mesh)" '' '' '>=' 100000
    row "The coordinator's peak memory for that graph" MB "$peak" '' '' '<' 64
    row "A chain of $chain dependent calls" /s "$chain * 1e6 / $(median chain)" '' '' '>=' 2000
    row "One call's round trip from a connected client" us "$(median call)" \
        '1 ms and one disk sync' "1000 + $(median sync)" '<' 1
}
