# shellcheck shell=bash disable=SC2154
# The figures of the library's searches and of their simulation, for bench/run. uts_policies and
# balance_scale take minutes, so they run only when FIGURES names them.

figures+=(subtask_cost uts_speed balance_target)

declare -A uts_nodes=([T1]=4130071 [T2]=4117769 [T3]=4112897 [T4]=4132453 [T5]=4147582
    [T1L]=102181082 [T3L]=111345631)

# counts TREE COMMAND...
counts() {
    [[ $("${@:2}" </dev/null) == "nodes ${uts_nodes[$1]}" ]] || {
        echo "a wrong count from: ${*:2}" >&2
        return 1
    }
}

subtask_cost() {
    local height=$((SHRINK > 1 ? 20 : 27))
    for _ in $(seq "$REPEATS"); do
        timed subtasks subtask_loop "$height" --slots 1
    done
    row 'A subtask: spawn, run and add, on one thread' ns \
        "$(median subtasks) * 1e3 / 2 ^ $height" '' '' '<=' 10
}

# The times include the start of the program, of mpirun, and of the pool's tasks.
uts_speed() {
    local tree way trees=(T1L T3L)
    ((SHRINK == 1)) || trees=(T1 T3)
    local -A targets=([threads]=0.94 [ranks]=0.9 [workers]=0.9)
    start_pool
    start_worker 1
    start_worker 2
    await has_workers 2
    for tree in ${UTS_TREES:-${trees[*]}}; do
        for _ in $(seq "$REPEATS"); do
            timed "serial$tree" counts "$tree" muster-example-uts "$tree" --serial
            timed "threads$tree" counts "$tree" muster-example-uts "$tree" --slots 2
            timed "ranks$tree" counts "$tree" local_mpirun --oversubscribe -n 2 \
                muster-example-uts "$tree"
            timed "workers$tree" counts "$tree" muster-example-uts "$tree" --pool
        done
        for way in threads ranks workers; do
            row "UTS $tree on 2 $way" 'M nodes/s' "${uts_nodes[$tree]} / $(median "$way$tree")" \
                'twice the serial loop' "2 * ${uts_nodes[$tree]} / $(median "serial$tree")" \
                '>=' "${targets[$way]}"
        done
    done
    stop_pool
}

uts_policies() {
    local tree policy
    for tree in ${UTS_TREES:-T1 T2 T3 T4 T5 T1L T3L}; do
        for policy in auto arr grr rp nn nn-graph sb; do
            timed "$tree$policy" counts "$tree" muster-example-uts "$tree" --slots 4 --balance "$policy"
            row "UTS $tree on 4 threads, $policy, exact" 'M nodes/s' \
                "${uts_nodes[$tree]} / $(median "$tree$policy")" '' ''
        done
    done
}

# balance_rows NODES RUNS: auto beside the best of the five schemes.
balance_rows() {
    local ours rival theirs
    muster sim balance --nodes "$1" --runs "$2" --policy auto,arr,grr,rp,nn,sb --workload flat:1000 \
        --json >balance.json
    ours=$(jq '.results[0].efficiency' balance.json)
    read -r rival theirs < <(jq -r '.results[1:] | max_by(.efficiency) | "\(.policy) \(.efficiency)"' balance.json)
    row "Simulated efficiency of auto, $1 nodes" % "100 * $ours" "$rival" "100 * $theirs" '>=' 0.98
}

balance_target() {
    local nodes most=$((10000 / SHRINK))
    for nodes in 3 11 23 100; do
        balance_rows "$nodes" 10
    done
    muster sim balance --nodes 256 --runs $((SHRINK > 1 ? 1 : 10)) --policy auto,rp \
        --workload uts:T3 --json >balance.json
    row 'Simulated efficiency of auto, T3 on 256 nodes' % \
        "100 * $(jq '.results[0].efficiency' balance.json)" rp \
        "100 * $(jq '.results[1].efficiency' balance.json)" '>=' 1
    row "Simulated efficiency of auto, $most nodes" % "100 * $(muster sim balance --nodes "$most" \
        --runs 1 --policy auto --workload flat:1000 --json | jq '.results[0].efficiency')" '' '' '>=' 95
}

balance_scale() {
    balance_rows 1000 10
    balance_rows $((10000 / SHRINK)) 1
}
