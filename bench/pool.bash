# shellcheck shell=bash disable=SC2154
# The figures of a pool, for bench/run. Every link is TLS on loopback, and the ledger is on.

figures+=(pool_rate staging crowd)
nodes=()

await() {
    local deadline_s=$((SECONDS + 120))
    until "$@"; do
        ((SECONDS < deadline_s)) || { echo "never happened: $*" >&2 && return 1; }
        sleep 0.05
    done
}

has_workers() {
    (($(muster nodes --json | jq 'map(select(.state == "ready" and .slots > 0)) | length') == $1))
}

# shellcheck disable=SC2120 # soak.bash gives it options
start_pool() {
    : >serve.log
    muster serve --listen 127.0.0.1:0 --slots 0 "$@" 2>>serve.log &
    nodes=($!)
    await grep -q serving serve.log
    token=$(muster invite)
}

start_worker() {
    MUSTER_HOME=$scratch/workers/$1 muster join "$token" --name "w$1" --slots 1 "${@:2}" 2>>workers.log &
    nodes+=($!)
}

stop_pool() {
    ((${#nodes[@]})) || return 0
    kill "${nodes[@]}" 2>/dev/null || true
    wait "${nodes[@]}" || true
    nodes=()
    rm -rf "$MUSTER_HOME/pool" "$scratch/workers"
}

peak_of() {
    awk '/^VmHWM/ { print $2 / 1e3 }' "/proc/$1/status"
}

# TASKVINE names a prefix that holds conda-forge's ndcctools.
time_taskvine() {
    local port elapsed_us workers=() n
    {
        read -r port
        for n in 1 2; do
            CCTOOLS_IP_MODE=IPV4 "$TASKVINE/bin/vine_worker" --cores 1 --workspace "vine$n" \
                --transfer-port "$((40000 + n * 100)):$((40099 + n * 100))" 127.0.0.1 "$port" \
                >/dev/null 2>&1 </dev/null &
            workers+=($!)
        done
        read -r elapsed_us
    } < <(CCTOOLS_IP_MODE=IPV4 "$TASKVINE/bin/python" "$here/vine_manager.py" "$tasks")
    kill "${workers[@]}"
    wait "${workers[@]}" || true
    echo "$elapsed_us" >>vine.series
}

start_small_pool() {
    start_pool
    start_worker 1
    start_worker 2
    await has_workers 2
}

pool_rate() {
    local figure="$tasks of /bin/true, pool of 2 one-slot workers" rate="$tasks * 1e6 /"
    seq "$tasks" >list
    start_small_pool
    for _ in $(seq "$REPEATS"); do
        timed pool muster run --pool /bin/true <list
        timed local muster run -j2 /bin/true <list
        [[ ! ${TASKVINE-} ]] || time_taskvine
    done
    stop_pool
    row "$figure" /s "$rate $(median pool)" 'local run' "$rate $(median local)" '>=' 0.7
    if [[ ${TASKVINE-} ]]; then
        row "$figure" /s "$rate $(median pool)" TaskVine "$rate $(median vine)" '>=' 3
    else
        echo "TaskVine is skipped, since TASKVINE is not set." >&2
    fi
}

send_over_tls() {
    socat -u -b 262144 OPEN:stream "OPENSSL:127.0.0.1:$1,verify=0"
    wait "$2"
}

time_bare_tls() {
    : >tls.log
    socat -d -d -u -b 262144 OPENSSL-LISTEN:0,bind=127.0.0.1,cert=tls.pem,verify=0 \
        CREATE:copy 2>>tls.log &
    await grep -q 'listening on' tls.log
    timed tls send_over_tls "$(sed -n 's/.*listening on .*:\([0-9]*\)$/\1/p' tls.log)" $!
}

# The job waits for the drained worker.
stage() {
    muster drain --undo w1
    muster wait 1 2>/dev/null
}

staging() {
    local turn figure="Staging $stream_mb MB" rate="$stream_mb * 1e6 /"
    head -c "${stream_mb}MB" /dev/urandom >stream
    sync stream
    openssl req -x509 -newkey ed25519 -nodes -subj /CN=bench -keyout tls.pem -out tls.crt 2>/dev/null
    cat tls.crt >>tls.pem
    # The first to write gets the pages that the last repeat has freed, which a virtual machine has
    # at hand. So each goes first as often as the other.
    for turn in $(seq $(((REPEATS + 1) / 2 * 2))); do
        start_pool
        start_worker 1
        await has_workers 1
        muster drain w1 >/dev/null
        timed submit muster submit --basefile stream true ::: 1
        ((turn % 2)) || time_bare_tls
        timed stage stage
        ((turn % 2 == 0)) || time_bare_tls
        rm copy
        peak_of "${nodes[0]}" >>peak.series
        peak_of "${nodes[1]}" >>peak.series
        stop_pool
    done
    row "$figure, coordinator to worker" MB/s "$rate $(median stage)" \
        'bare TLS into a file' "$rate $(median tls)" '>=' 0.8
    row "$figure, submitter to coordinator's disk, synced" MB/s "$rate $(median submit)" \
        'bare TLS into a file' "$rate $(median tls)"
    row "$figure, peak memory of a node" MB "$(sort -g peak.series | tail -1)" '' ''
}

# In nanoseconds, of every thread of these processes and of their guardians.
cpu_time_of() {
    local pid
    for pid in "$@" $(pgrep -P "$(IFS=, && echo "$*")"); do
        cat "/proc/$pid/task/"*/schedstat
    done | awk '{ sum += $1 } END { printf "%.0f", sum }'
}

crowd() {
    local count=$((200 / SHRINK)) idle_s=20 n before after
    start_pool
    for n in $(seq "$count"); do start_worker "$n"; done
    await has_workers "$count"
    seq "$tasks" | muster run --pool /bin/true
    before=$(cpu_time_of "${nodes[@]:1}")
    sleep "$idle_s"
    after=$(cpu_time_of "${nodes[@]:1}")
    has_workers "$count"
    row "Peak memory of the coordinator, $count workers" MB "$(peak_of "${nodes[0]}")" '' '' '<' 100
    row 'An idle worker, of a core' ppm "($after - $before) / $count / $idle_s / 1e3" '' '' '<' 1000
    stop_pool
}
