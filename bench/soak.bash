# shellcheck shell=bash disable=SC2154
# FIGURES=soak bench/run build: a pool with a relay runs 10,000 jobs, or as many as SHRINK leaves,
# while workers come and go. It uses the functions of pool.bash. Each sample goes to standard error.

# The first three of $nodes stay up throughout. The others come and go.
soak_stayers=(coordinator relay worker)

# soak_join N OPTION...: as ${nodes[N]}. The cache is small, so that it is full early on.
soak_join() {
    MUSTER_HOME=$scratch/workers/$1 muster join "$token" --cache-size 1M "${@:2}" 2>>workers.log &
    nodes[$1]=$!
}

# One worker crashes or stops, and returns. Another leaves for good, and a stranger takes its place.
soak_churn_workers() {
    local round=$1 signals=(KILL TERM)
    if ((round % 8 == 0)); then
        kill -s "${signals[round / 8 % 2]}" "${nodes[3]}"
        wait "${nodes[3]}" 2>/dev/null || true
        soak_join 3 --slots 1 --name returner --via "$relay"
    else
        kill "${nodes[4]}"
        wait "${nodes[4]}" || true
        rm -r "$scratch/workers/4"
        ((round % 3)) || muster revoke "$guest" 2>/dev/null || true # it may not have enrolled yet
        guest=guest$round
        token=$(muster invite --uses 1) soak_join 4 --slots 1 --name "$guest"
    fi
}

# Jobs with new files to send and bring back, with failures, and cancelled, in turn.
soak_job() {
    local round=$1 job
    head -c 100K /dev/urandom >input
    case $((round % 3)) in
    0) job=$(muster submit --basefile input --return 'sum{}' 'cksum <input >sum{}; echo {}' ::: {1..8}) ;;
    1) job=$(muster submit --retries 2 'seq 5000; [ {} != 3 ]' ::: {1..8}) ;;
    2) job=$(muster submit --basefile input sleep ::: 60 60 60 60) ;;
    esac
    soak_churn_workers "$round"
    case $((round % 3)) in
    0) muster wait "$job" && muster fetch "$job" && cksum <input | cmp - sum8 && rm sum? ;;
    1) ! muster wait "$job" && (($(muster output "$job" --failed | wc -l) == 5000)) ;;
    2) sleep 0.2 && muster cancel "$job" && ! muster wait "$job" ;;
    esac >job.log 2>&1 || { cat job.log >&2 && return 1; }
}

# soak_small_jobs COUNT: each has a name of its own, and comes after the one before.
soak_small_jobs() {
    local n job
    for ((n = 0; n < $1; n++)); do
        job=$(muster submit --name "small$round-$n" ${job:+--after "$job"} echo ::: 1 2)
    done
    muster wait "$job"
}

# soak_sample QUARTER
soak_sample() {
    local n descriptors homes=("$MUSTER_HOME" "$scratch"/workers/{1,2}) memory_kb disk_kb line=
    for n in "${!soak_stayers[@]}"; do
        descriptors=("/proc/${nodes[n]}/fd/"*)
        memory_kb=$(awk '/^RssAnon/ { print $2 }' "/proc/${nodes[n]}/status")
        disk_kb=$(du -sk --exclude=reserve "${homes[n]}" 2>/dev/null | cut -f 1) || true
        echo "$memory_kb" >>"memory-$n-$1.series"
        echo "${#descriptors[@]}" >>"descriptors-$n-$1.series"
        echo "$disk_kb" >>"disk-$n-$1.series"
        line+="; ${soak_stayers[n]} $memory_kb kB, ${#descriptors[@]} open, $disk_kb kB on disk"
    done
    echo "$SECONDS s, $(muster nodes --json | jq length) nodes$line" >&2
}

# Caches fill in the first half, so the last quarter is set beside the third.
soak() {
    local round_jobs=10 rounds=$((1000 / SHRINK)) round relay guest=guest n what
    local -A units=([memory]=kB [descriptors]=open [disk]=kB)
    start_pool --forget-after 10s
    soak_join 1 --slots 0 --name relay
    await last_address 1 >address
    relay=$(<address)
    soak_join 2 --slots 2 --name stayer --via "$relay"
    soak_join 3 --slots 1 --name returner --via "$relay"
    soak_join 4 --slots 1 --name guest
    await has_workers 3
    for ((round = 1; round <= rounds; round++)); do
        soak_job "$round"
        soak_small_jobs $((round_jobs - 1))
        ((round % 2)) && continue
        muster remove --older-than 0 2>/dev/null
        soak_sample $(((round - 1) * 4 / rounds + 1))
    done
    for n in "${!soak_stayers[@]}"; do
        for what in memory descriptors disk; do
            row "Soak of $((rounds * round_jobs)) jobs: ${soak_stayers[n]}'s $what, last quarter" \
                "${units[$what]}" "$(median "$what-$n-4")" 'third quarter' "$(median "$what-$n-3")" '<=' 1.05
        done
    done
    stop_pool
}
