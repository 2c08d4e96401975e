# shellcheck shell=bash disable=SC2154
# Empty function tasks, each with a durable result, for bench/run. Muster's times include the start
# of its clients and of the program; Dask's leave out the start of its cluster. RELEASED names a
# directory with the released programs, which then take turns with this build.

figures+=(function_rate mixed_calls call_bytes)

empty_call=(--function muster-example-functions:nothing)
usual_options=(--retries 2 --timeout 60 --halt 'now,fail=1')

# on_new_pool SERIES COMMAND...: times the command on a pool of two one-slot workers.
on_new_pool() {
    start_small_pool
    timed "$@"
    stop_pool
}

# The slower programs get fewer calls, so that each runs for a few seconds.
function_rate() {
    local calls=$((4000000 / SHRINK)) released_calls=$((400000 / SHRINK)) dask_calls=$((4000 / SHRINK))
    local rate="$calls * 1e6 /" figure dask
    seq "$calls" >list
    seq "$released_calls" >short-list
    for _ in $(seq "$REPEATS"); do
        on_new_pool pool muster run --pool "${empty_call[@]}" :::: list
        [[ ! ${RELEASED-} ]] ||
            PATH=$RELEASED:$PATH on_new_pool released muster run --pool "${empty_call[@]}" :::: short-list
        timed local muster run -j2 "${empty_call[@]}" :::: list
        /usr/bin/python3 "$here/dask_calls.py" "$dask_calls" >>dask.series
    done
    dask="$dask_calls * 1e6 / $(median dask)"
    figure="$calls empty calls, pool of 2 one-slot workers"
    [[ ! ${RELEASED-} ]] || row "$figure" /s "$rate $(median pool)" \
        'the release' "$released_calls * 1e6 / $(median released)" '>=' 12
    row "$figure" /s "$rate $(median pool)" Dask "$dask" '>=' 100
    row "$calls empty calls, local run on 2 slots" /s "$rate $(median local)" Dask "$dask" '>=' 100
}

# run_parts PREFIX: a job for each file of that prefix, all at once.
run_parts() {
    local part client clients=()
    for part in "$1"*; do
        muster run --pool "${empty_call[@]}" :::: "$part" &
        clients+=($!)
    done
    for client in "${clients[@]}"; do
        wait "$client"
    done
}

mixed_calls() {
    local calls=$((10000000 / SHRINK)) rate jobs plain
    rate="$calls * 1e6 /"
    seq "$calls" >list
    for jobs in 8 100; do
        split -n "r/$jobs" list "part-$jobs-"
    done
    for _ in $(seq "$REPEATS"); do
        on_new_pool plain muster run --pool "${empty_call[@]}" :::: list
        on_new_pool options muster run --pool "${usual_options[@]}" "${empty_call[@]}" :::: list
        on_new_pool 8 run_parts part-8-
        on_new_pool 100 run_parts part-100-
    done
    plain="$rate $(median plain)"
    row "$calls empty calls with ${usual_options[*]}" /s "$rate $(median options)" 'one plain job' "$plain" '>=' 0.8
    for jobs in 8 100; do
        row "$calls empty calls as $jobs jobs" /s "$rate $(median "$jobs")" 'one plain job' "$plain" '>=' 0.8
    done
    rm part-*
}

# The list's newlines are no part of the arguments.
call_bytes() {
    local calls=$((1000000 / SHRINK)) bytes
    seq "$calls" >list
    start_small_pool
    muster run --pool "${empty_call[@]}" :::: list
    bytes=$(sqlite3 "$MUSTER_HOME/pool/ledger.db" 'SELECT page_count * page_size FROM pragma_page_count, pragma_page_size')
    stop_pool
    row 'Ledger bytes for a call, beyond its arguments' bytes "($bytes - $(wc -c <list) + $calls) / $calls" '' '' '<=' 16
}
