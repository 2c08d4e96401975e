# shellcheck shell=bash disable=SC2154
# The figures of the directory, for bench/run. The swarm needs 13 GB of disk.

figures+=(lookups shapes swarm)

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

directory_messages() {
    local home
    for home in "$MUSTER_HOME" "$scratch"/workers/*; do
        MUSTER_HOME=$home muster service grid any --json
    done | jq -s 'map(.messages) | add'
}

# use_names WORKERS READ WRITTEN: each worker reads one name 100 times as often as it writes it, and
# the other the reverse. Withdrawing is the last write.
use_names() {
    local n
    for n in $(seq "$1"); do
        MUSTER_HOME=$scratch/workers/$n service_loop "$2" 1 200
        MUSTER_HOME=$scratch/workers/$n service_loop "$3" 199 2
    done
}

# One name that gets both loads stands for a pool with a single shape, which it chooses for their sum.
# Four workers first teach it each load. The count has reports, renewals and messages to oneself.
shapes() {
    local count=32 n names before figure each=404
    start_pool
    for n in $(seq "$count"); do start_worker "$n"; done
    await has_workers "$count"
    for names in 'read written' 'both both'; do
        use_names 4 "${names% *}" "${names#* }"
        sleep 5
        before=$(directory_messages)
        use_names "$count" "${names% *}" "${names#* }"
        echo "$(($(directory_messages) - before))" >"${names% *}.series"
    done
    stop_pool
    figure="A post or lookup among $count workers, of names that are read 100 and 0.01 times a write"
    row "$figure" messages "$(median read) / $count / $each" \
        'a single shape' "$(median both) / $count / $each" '<=' 0.5
    row "$figure" messages "$(median read) / $count / $each" \
        'the least for any single shape' "sqrt(2 * $count)" '<=' 0.5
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

address_of_relay() {
    muster nodes --json | jq -enr 'input | INDEX(.name).wrelay.address'
}

# swarm_behind_relay COUNT BYTES
swarm_behind_relay() {
    local n relay
    start_pool
    start_worker relay --slots 0
    await address_of_relay >/dev/null
    relay=$(address_of_relay)
    for n in $(seq "$1"); do start_worker "$n" --via "$relay"; done
    await has_workers "$1"
    : >arrived
    muster run --pool --basefile stream "$(meeting_of "$1")" :::: <(seq "$1")
    row "$1 workers behind one relay need that file: sent by the relay" copies \
        "$(muster nodes --json | jq '.[] | select(.name == "wrelay").bytes_sent') / $2" '' '' '<=' 3
    stop_pool
}

# swarm_of_ranks COUNT BYTES
swarm_of_ranks() {
    : >arrived
    # shellcheck disable=SC2016
    local_mpirun --oversubscribe -n $(($1 + 1)) bash -c 'echo $$ >"pid$OMPI_COMM_WORLD_RANK"; exec "$@"' - \
        muster run -j1 --basefile stream \
        "$(meeting_of $(($1 + 1)) "grep ^wchar /proc/\$(cat $scratch/pid0)/io")" \
        ::: $(seq $(($1 + 1))) </dev/null >written
    row "$1 other MPI ranks need that file: written by rank 0" copies \
        "$(awk 'END { print $2 }' written) / $2" '' '' '<=' 3
}

# meeting_of COUNT [COMMAND]: a command that waits until so many tasks have begun it.
meeting_of() {
    echo "echo >>$scratch/arrived; until [ \$(wc -l <$scratch/arrived) -ge $1 ]; do sleep 0.2; done; ${2-} #"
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
    swarm_behind_relay $((count / 4)) "$bytes"
    swarm_of_ranks $((count / 4)) "$bytes"
}
