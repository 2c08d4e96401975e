# shellcheck shell=bash disable=SC2154
# The figures of the library's messages, for bench/run. Bulk is a stream of 1 MiB messages.

figures+=(messages_host messages_tls messages_busy messages_overlap messages_copy)

# message_rows WHERE RIVAL ROUND-TRIP-OPERATOR ITS-TARGET BULK-TARGET OPTION COMMAND...
message_rows() {
    local round_trip bulk
    for _ in $(seq "$REPEATS"); do
        muster-example-pingpong 0.3 "$6" | cut -d' ' -f2 >>round_trip.series
        message_loop bulk 0.3 "$6" >>bulk.series
        read -r round_trip bulk < <("${@:7}" </dev/null)
        echo "$round_trip" >>their_round_trip.series
        echo "$bulk" >>their_bulk.series
    done
    row "Round trip of 64 bytes, $1" µs "$(median round_trip)" \
        "$2" "$(median their_round_trip)" "$3" "$4"
    row "Bulk moves, $1" MB/s "$(median bulk)" "$2" "$(median their_bulk)" '>=' "$5"
}

messages_host() {
    message_rows 'shared memory' 'Open MPI' '<=' 1.2 0.7 --members=2 \
        local_mpirun -n 2 --host localhost:2 mpi_loop
}

# messages_tls [WORDS]
messages_tls() {
    start_pool
    start_worker 1
    start_worker 2
    await has_workers 2
    message_rows "TLS on loopback${1:-}" 'ZeroMQ with CURVE' '<' 1 1 --pool zeromq_loop
    stop_pool
}

# Other programs compute on every core but one, wherever the kernel puts them.
messages_busy() {
    local loops=()
    for _ in $(seq $(($(nproc) - 1))); do
        (while kill -0 $$ 2>/dev/null; do for _ in {1..10000}; do :; done; done) &
        loops+=($!)
    done
    messages_tls ', all cores but one busy'
    ((!${#loops[@]})) || kill "${loops[@]}"
}

# The share of the time of a swap that is gone when as much computing goes on during it. Each worker
# is 2 ms from the coordinator, which relays. overlap_row NICENESS WORDS
overlap_row() {
    local port n
    start_pool
    read -r port < <(exec python3 "$here/delay_line.py" \
        "$(sed -n 's/.*serving on port \([0-9]*\).*/\1/p' serve.log)" 2)
    local line=$!
    for n in 1 2; do
        MUSTER_HOME=$scratch/workers/$n nice -n "$1" muster join "$token" --name "w$n" --slots 1 \
            --no-listen --via "127.0.0.1:$port" 2>>workers.log &
        nodes+=($!)
    done
    await has_workers 2
    for _ in $(seq "$REPEATS"); do
        message_loop overlap 0 --pool --relay >>"overlap$1.series"
    done
    stop_pool
    kill "$line"
    row "Communication hidden by no-wait sends, 8 KiB halos, 4 ms apart, $2" % \
        "$(median "overlap$1")" '' '' '>=' 80
}

# A real network does not wait for a core, as the delay line and the coordinator do here when every
# core computes. Nice workers let them go first.
messages_overlap() {
    overlap_row 19 'the network goes first'
    overlap_row 0 'the network competes for the cores'
}

messages_copy() {
    local size copying handing
    message_loop copy 0.1 | while read -r size copying handing; do
        row "No-wait send of $size bytes from one buffer, copied" µs "$copying" \
            'handed over' "$handing"
    done
}
