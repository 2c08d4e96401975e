# shellcheck shell=bash disable=SC2154
# The figures of relays, for bench/run. They use the functions of pool.bash.

figures+=(relay_chain vast_pool)

last_address() {
    muster nodes --json |
        jq -ner 'input | max_by(.depth) | select(.depth == $ARGS.positional[0]).address' --jsonargs "$1"
}

# Three relays, and two one-slot workers behind the last.
start_chain() {
    local n via=()
    start_pool
    for n in 1 2 3 4 5; do
        MUSTER_HOME=$scratch/workers/$n muster join "$token" --name "w$n" --slots $((n > 3)) "${via[@]}" \
            2>>workers.log &
        nodes+=($!)
        ((n > 3)) || { await last_address "$n" >address && via=(--via "$(<address)"); }
    done
    await has_workers 2
}

relay_chain() {
    local rate="$tasks * 1e6 /"
    seq "$tasks" >list
    head -c "$((stream_mb / 2))MB" /dev/urandom >stream
    for _ in $(seq "$REPEATS"); do
        start_pool
        start_worker 1
        start_worker 2
        await has_workers 2
        timed star muster run --pool /bin/true <list
        stop_pool
        start_chain
        timed chain muster run --pool /bin/true <list
        muster run --pool --basefile stream true ::: 1 2
        peak_of "${nodes[3]}" >>relay_peak.series
        stop_pool
    done
    row "$tasks of /bin/true, 2 one-slot workers behind 3 relays" /s "$rate $(median chain)" \
        'no relay' "$rate $(median star)"
    row "Peak memory of a relay, staging $((stream_mb / 2)) MB" MB "$(sort -g relay_peak.series | tail -1)" '' ''
}

# It fails unless every task is done and every promise kept.
vast_pool() {
    local count=$((10000 / SHRINK))
    command time -f '%e %M' -o used muster sim pool --nodes "$count" --json >report
    row "\`sim pool --nodes $count\`: $(jq -r '"\(.done) tasks done under \(.faults) faults"' report)" s \
        "$(cut -d ' ' -f 1 used)" '' ''
    row "Peak memory, simulating $count nodes" MB "$(cut -d ' ' -f 2 used) / 1e3" '' ''
}
