# shellcheck shell=bash disable=SC2154
# The figures of the directory, for bench/run. The swarm needs 13 GB of disk.

figures+=(lookups swarm)

lookups() {
    local n counts
    for n in 100 1000 10000; do
        counts=$(muster sim lookup --nodes "$n" --queries 100 --json)
        row "One lookup among $n nodes, square grid, with answers" messages \
            "$(jq '.[0].lookup' <<<"$counts")" '√n' "sqrt($n)" '<=' 2.1
        row "A post and 100 lookups among $n nodes, weighted grid" messages \
            "$(jq '.[1].messages' <<<"$counts")" square "$(jq '.[0].messages' <<<"$counts")"
    done
}

# The worker that the coordinator feeds is the first to have a part of the file.
kill_first_fetcher() {
    local part
    until part=$(find workers -path '*/partial/*' -size "+$(($1 / 4))c" -printf '%s %P\n' 2>/dev/null |
        sort -rn | sed -n '1 { s/.* //; s|/.*||; p }') && [[ $part ]]; do sleep 0.05; done
    kill -9 "${nodes[part]}"
}

# swarm_of COUNT BYTES [kill]: each worker takes one task, and all are done when each has begun it.
swarm_of() {
    local n figure="$1 workers need one file of $(($2 / 1000000)) MB${3:+, and the first dies}"
    local left=$(($1 - ($# > 2)))
    start_pool
    for n in $(seq "$1"); do start_worker "$n"; done
    await has_workers "$1"
    : >arrived
    muster submit --basefile stream "echo >>$scratch/arrived; exec sleep 1000 #" :::: <(seq "$1") >job
    [[ -z ${3-} ]] || kill_first_fetcher "$2"
    until (($(wc -l <arrived) >= left)); do sleep 0.2; done
    row "$figure: sent by the coordinator" copies \
        "$(muster nodes --json | jq '.[] | select(.parent == null and .depth == 0).bytes_sent') / $2" \
        '' '' '<=' 3
    muster cancel "$(<job)" >/dev/null
}

swarm() {
    local count=32 bytes=$((200000000 / SHRINK)) idle_s=20 before
    head -c "$bytes" /dev/urandom >stream
    swarm_of "$count" "$bytes"
    sleep 2
    before=$(cpu_time_of "${nodes[@]:1}")
    sleep "$idle_s"
    row 'An idle worker that holds and has posted the file, of a core' ppm \
        "($(cpu_time_of "${nodes[@]:1}") - $before) / $count / $idle_s / 1e3" '' '' '<' 1000
    stop_pool
    swarm_of "$count" "$bytes" kill
    stop_pool
}
