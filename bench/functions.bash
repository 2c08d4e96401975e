# shellcheck shell=bash disable=SC2154
# Empty function tasks, each a row of the ledger, for bench/run. Muster's times include the start of
# its client and of the program; Dask's leave out the start of its cluster.

figures+=(function_rate)

function_rate() {
    local calls=$((400000 / SHRINK)) dask_calls=$((4000 / SHRINK))
    local call=(--function muster-example-functions:nothing) rate="$calls * 1e6 /" dask
    seq "$calls" >list
    start_pool
    start_worker 1
    start_worker 2
    await has_workers 2
    for _ in $(seq "$REPEATS"); do
        timed pool muster run --pool "${call[@]}" <list
        timed local muster run -j2 "${call[@]}" <list
        /usr/bin/python3 "$here/dask_calls.py" "$dask_calls" >>dask.series
    done
    stop_pool
    dask="$dask_calls * 1e6 / $(median dask)"
    row "$calls empty calls, pool of 2 one-slot workers" /s "$rate $(median pool)" Dask "$dask" '>=' 100
    row "$calls empty calls, local run on 2 slots" /s "$rate $(median local)" Dask "$dask" '>=' 100
}
