# shellcheck shell=bash disable=SC2154
# The figures of ranks under Open MPI, and of `sim batch` beside real runs, for bench/run.

figures+=(rank_rate rank_rest replay)

on_ranks() {
    local_mpirun --oversubscribe --bind-to none -n "$@" </dev/null
}

rank_rate() {
    seq "$tasks" >list
    for _ in $(seq "$REPEATS"); do
        timed ranks on_ranks 2 muster run -j1 /bin/true :::: list
        timed alone muster run -j2 /bin/true :::: list
        timed start on_ranks 2 muster run /bin/true ::: 1
    done
    row "$tasks of /bin/true, 2 MPI ranks, less their start" /s \
        "$tasks * 1e6 / ($(median ranks) - $(median start))" \
        '2 slots of one node' "$tasks * 1e6 / $(median alone)"
    row 'One task on 2 MPI ranks, start to exit' ms "$(median start) / 1e3" '' ''
}

# The task reads the CPU time of mpirun's ranks and their helpers, before and after a sleep.
rank_rest() {
    cat >rest <<'END'
spent_ns() {
    for pid in $(pgrep -P "$1") $(pgrep -P "$(pgrep -d , -P "$1")"); do
        cat "/proc/$pid"/task/*/schedstat
    done | awk '{ sum += $1 } END { printf "%.0f", sum }'
}
sleep 1
before=$(spent_ns "$1")
sleep 4
echo "$(spent_ns "$1") - $before"
END
    # shellcheck disable=SC2016
    row 'CPU of a waiting MPI rank' '% of a core' \
        "($(on_ranks 4 sh -c 'exec muster run sh rest ::: $PPID')) / 4e9 / 4 * 100" '' ''
}

# span LEDGER: seconds from the first task's start to the last one's end.
span() {
    sqlite3 "$1" 'SELECT (max(start_unix_us + runtime_us) - min(start_unix_us)) / 1e6 FROM attempt'
}

# Sleeps stand for tasks, so that eight nodes fit on any machine. The times are recorded on one
# node, and span a factor of 100.
replay() {
    local count longest_s ranks predicted real
    while read -r count longest_s ranks; do
        awk -v count="$count" -v longest="$longest_s" 'BEGIN { srand(1)
            while (count--) printf "%.4f\n", longest / 100 ^ rand() }' >list
        rm -f recorded* real*
        muster run --ledger recorded -j4 sleep :::: list
        on_ranks "$ranks" muster run --ledger real -j1 sleep :::: list
        predicted=$(muster sim batch --replay recorded --nodes "$ranks" --json | jq .time)
        real=$(span real)
        row "sim batch, $count tasks of up to $longest_s s on $ranks ranks" ms "$predicted * 1e3" \
            real "$real * 1e3"
        row 'Its error' % "sqrt(($predicted / $real - 1) ^ 2) * 100" '' '' '<=' 10
    done <<END
$((60 / SHRINK + 1)) 1 8
$((400 / SHRINK)) 0.1 4
$((2000 / SHRINK)) 0.01 3
END
}
