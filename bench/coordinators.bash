# shellcheck shell=bash disable=SC2154
# A pool with three coordinators, for bench/run. CUTS says how often its leader is lost.

figures+=(three_coordinators leader_losses)

has_standbys() {
    (($(muster nodes --json | jq 'map(select(.role == "standby" and .state == "ready")) | length') == $1))
}

# on_three SERIES COMMAND...: as on_new_pool, with two standbys.
on_three() {
    local ticket n
    start_small_pool
    ticket=$(muster invite --role coordinator)
    for n in 1 2; do
        MUSTER_HOME=$scratch/workers/standby$n muster serve --join "$ticket" --name "standby$n" \
            --listen 127.0.0.1:0 --slots 0 2>>serve.log &
        nodes+=($!)
    done
    await has_standbys 2
    timed "$@"
    stop_pool
}

three_coordinators() {
    local calls=$((2000000 / SHRINK))
    seq "$tasks" >list
    seq "$calls" >call-list
    for _ in $(seq "$REPEATS"); do
        on_new_pool one muster run --pool /bin/true :::: list
        [[ ! ${RELEASED-} ]] ||
            PATH=$RELEASED:$PATH on_new_pool released muster run --pool /bin/true :::: list
        on_three three muster run --pool /bin/true :::: list
        on_new_pool calls_on_one muster run --pool "${empty_call[@]}" :::: call-list
        on_three calls_on_three muster run --pool "${empty_call[@]}" :::: call-list
    done
    row "$tasks of /bin/true, three coordinators" /s "$tasks * 1e6 / $(median three)" \
        one "$tasks * 1e6 / $(median one)" '>=' 0.85
    [[ ! ${RELEASED-} ]] || row "$tasks of /bin/true, one coordinator" /s "$tasks * 1e6 / $(median one)" \
        'the release' "$tasks * 1e6 / $(median released)" '>=' 1
    row "$calls empty calls, three coordinators" /s "$calls * 1e6 / $(median calls_on_three)" \
        one "$calls * 1e6 / $(median calls_on_one)" '>=' 0.5
}

leader_losses() {
    local cuts=${CUTS:-$((20 / SHRINK + (SHRINK > 10) * 2))} total wrong twice
    rm -rf losses
    mkdir losses
    (cd losses && unshare -rnmpf --mount-proc --kill-child "$here/lose-leaders" "$cuts")
    read -r total wrong twice <losses/verdict
    row "From a leader's loss to a new job's result, worst of $cuts" s \
        "$(sort -g losses/gaps | tail -1) / 1e6" '' '' '<=' 5
    row "Of $total tasks across those losses, wrong outputs or files" tasks "$wrong" '' '' '<=' 0
    row 'Of those, started twice' tasks "$twice" '' '' '<=' 0
}
