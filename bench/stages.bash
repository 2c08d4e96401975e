# shellcheck shell=bash disable=SC2154
# Table I of the DISTPRO paper, for bench/run: two stages of nine tasks on 1 to 6 one-slot workers.
# The tasks sleep, since two cores cannot compute six at once. It takes two minutes, and is run
# once whatever REPEATS says. WORKERS="1 6" picks some rows.

figures+=(table_one)

# write_job FILE after|each
write_job() {
    cat >"$1" <<END
stages:
  - {name: first, run: "sleep 2; echo {}", items: [1, 2, 3, 4, 5, 6, 7, 8, 9]}
  - {name: second, run: "sleep 2; echo {}", $2: first}
END
}

run_stages() {
    [[ $(muster job --pool "$1") == "$(seq 9)" ]]
}

# The 18 tasks take 36 s in a row. Starting their shells counts as Muster's overhead.
table_one() {
    local count joined=0 serial_us=36e6 figure
    write_job barrier.yaml after
    write_job pipeline.yaml each
    start_pool
    for count in ${WORKERS:-1 2 3 4 5 6}; do
        while ((joined < count)); do start_worker $((++joined)); done
        await has_workers "$count"
        timed "barrier$count" run_stages barrier.yaml
        figure="Two stages of nine 2 s tasks, $count worker(s), with a barrier"
        if ((count == 1)); then
            row "$figure: overhead" % "($(median barrier1) / $serial_us - 1) * 100" '' '' '<' 1
        else
            row "$figure: speed-up" % "$serial_us / $(median "barrier$count") * 100" \
                '9/⌈9/w⌉' "900 / $(((8 + count) / count))" '>=' 0.97
        fi
    done
    timed pipeline run_stages pipeline.yaml
    row "Two stages of nine 2 s tasks, $joined workers, with each: speed-up" % \
        "$serial_us / $(median pipeline) * 100" '' '' '>=' 570
    # As in the paper, a worker that would wait for the others runs a duplicate.
    sed "s|run: \"|speculate: true, &echo >>$scratch/begun; |" barrier.yaml >duplicates.yaml
    run_stages duplicates.yaml
    row "Two stages of nine 2 s tasks, $joined workers, with speculate: attempts" runs \
        "$(wc -l <begun)" 'Table I' "15 + 3 * $joined" '<=' 1
    stop_pool
}
