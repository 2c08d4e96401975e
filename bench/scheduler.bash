# shellcheck shell=bash disable=SC2154
# The scheduler behind many jobs and on many nodes, for bench/run.

figures+=(backlog workflow mix)

# start_sized_worker NUMBER SLOTS MEMORY
start_sized_worker() {
    MUSTER_HOME=$scratch/workers/$1 muster join "$token" --name "w$1" --slots "$2" \
        --have "cpus=$2" --have "mem=$3" 2>>workers.log &
    nodes+=($!)
}

# costs SERIES COUNT COMMAND...: adds the coordinator's CPU time, in microseconds for each of COUNT.
costs() {
    local before
    before=$(cpu_time_of "${nodes[0]}")
    "${@:3}" >/dev/null
    echo $((($(cpu_time_of "${nodes[0]}") - before) / 1000 / $2)) >>"$1.series"
}

is_answering() {
    muster why 1 >/dev/null 2>&1
}

restart_coordinator() {
    local port
    port=$(sed -n 's/.*serving on port \([0-9]*\).*/\1/p' serve.log)
    muster serve --listen "127.0.0.1:$port" --slots 0 2>>serve.log &
    nodes[0]=$!
    await is_answering
}

# behind NAME JOBS KINDS: a pool in which that many jobs wait for more memory than its worker has.
# So the worker always has room, and each step could look at them. The measured jobs run.
behind() {
    local count=$((500 / SHRINK))
    start_pool
    start_sized_worker 1 2 4G
    await has_workers 1
    submit_loop "$2" 1 500 8000 "$3" >/dev/null
    for _ in $(seq "$REPEATS"); do
        muster drain w1 >/dev/null 2>&1
        costs "$1.submit" "$count" submit_loop "$count" 1 1 1000 "$3"
        muster drain --undo w1 >/dev/null 2>&1
        await has_open_jobs "$2"
        costs "$1.task" "$tasks" muster run --pool /bin/true <list
    done
}

has_open_jobs() {
    (($(muster top --json | jq .totals.open_jobs) == $1))
}

at_the_limit() {
    local figure="$1 waiting jobs, $2" view
    for _ in $(seq "$REPEATS"); do
        timed status muster status
        timed why muster why 1
        timed top muster top --once
    done
    for view in status why top; do
        row "$figure, muster $view" ms "$(median "$view") / 1e3" '' ''
    done
    row "$figure, peak memory of the coordinator" MB "$(peak_of "${nodes[0]}")" '' ''
    kill "${nodes[0]}"
    wait "${nodes[0]}" || true
    timed restart restart_coordinator
    row "$figure, restart until it answers" ms "$(median restart) / 1e3" '' ''
}

refuses_one_more() {
    submit_loop "$1" 1 500 8000 1 >/dev/null
    ! muster submit true ::: 1 2>refusal && grep -q '100000 unfinished jobs' refusal
}

# The jobs that wait leave room under the limit for those that are measured.
backlog() {
    local spare=$((500 / SHRINK)) kinds label cost
    local waiting=$((many - spare))
    seq "$tasks" >list
    for kinds in 1 "$many"; do
        rm -f ./*.series
        label='all alike'
        ((kinds == 1)) || label='each with its own --mem'
        behind few 100 "$kinds"
        stop_pool
        behind many "$waiting" "$kinds"
        for cost in submit task; do
            row "Coordinator's CPU for a $cost behind $waiting jobs, $label" µs \
                "$(median "many.$cost")" 'behind 100' "$(median "few.$cost")" '<=' 2
        done
        at_the_limit "$waiting" "$label"
        ((SHRINK > 1)) || refuses_one_more "$spare"
        stop_pool
    done
}

submit_singly() {
    seq "$1" | xargs -P4 -n1 muster submit --cpus 1 --mem 3G /bin/true :::
}

# Memory lets each worker run two at once, so slots stay free while jobs wait.
workflow() {
    local jobs=$((990 / SHRINK)) count=$((43 / SHRINK + 1)) n
    start_pool
    for n in $(seq "$count"); do start_sized_worker "$n" 4 8G; done
    await has_workers "$count"
    for n in $(seq "$count"); do muster drain "w$n" >/dev/null 2>&1; done
    costs submit "$jobs" submit_singly "$jobs"
    timed all costs run "$jobs" run_backlog "$count"
    (($(muster status --json | jq 'map(select(.state == "done" and .done == 1)) | length') >= jobs))
    ! grep -q 'is lost' serve.log || return
    row "$jobs jobs of --cpus 1 --mem 3G on $count workers, until all are done" s "$(median all) / 1e6" '' ''
    row "The same, coordinator's CPU for a job" µs "$(median submit) + $(median run)" '' ''
    stop_pool
}

run_backlog() {
    local n
    for n in $(seq "$1"); do muster drain --undo "w$n" >/dev/null 2>/dev/null; done
    await has_open_jobs 0
}

# docs/guides/cluster.md defines both shares.
mix() {
    local figure="$((1000 / SHRINK)) mixed jobs on $many simulated nodes"
    command time -f '%e %M' -o peak muster sim batch --mix $((1000 / SHRINK)) --nodes "$many" --json >mix.json
    row "$figure, slots busy while any task waits" % "100 * $(jq .busy mix.json)" '' '' '>=' 95
    row "$figure, slots busy while a task that fits their node waits" % \
        "100 * $(jq .usable_busy mix.json)" '' '' '>=' 95
    row "$figure, time to simulate" s "$(cut -d' ' -f1 peak)" '' ''
    row "$figure, memory to simulate" MB "$(cut -d' ' -f2 peak) / 1e3" '' ''
}
