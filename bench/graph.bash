# shellcheck shell=bash disable=SC2154
# The figures of the simulator's graph algorithms, for bench/run. Each time is of the whole command,
# so it includes making the graph.

figures+=(graph_rate graph_memory)

# graph_rate_of SIMULATION OPTION...
graph_rate_of() {
    local messages
    rm -f graph.series
    messages=$(muster sim "$@" --json | jq .messages)
    for _ in $(seq "$REPEATS"); do timed graph muster sim "$@"; done
    row "\`sim $*\`, $messages messages" 'million/s' "$messages / $(median graph)" '' '' '>=' 2
}

graph_rate() {
    graph_rate_of flood --graph "grid:1000x$((1000 / SHRINK))"
    graph_rate_of flood --graph "random:$((1000000 / SHRINK)):4" --timing async
    graph_rate_of elect --graph "random:$((100000 / SHRINK)):4" --timing async
    graph_rate_of elect --graph "random:$((100000 / SHRINK)):4" --timing async --algorithm merge
}

graph_memory() {
    local graph=random:$((1000000 / SHRINK)):8
    command time -f '%M / 1e3' -o peak muster sim flood --graph "$graph" --timing async >/dev/null
    row "Peak memory, flooding $graph" MB "$(<peak)" '' '' '<' 2000
}
