# shellcheck shell=bash disable=SC2154,SC2016
# Pages of a job's tasks, and the delay of live output, for bench/run. Each page's time includes the
# start of the program.

figures+=(task_pages live_delay)

# Every other call fails, so that the ledger has a row for each task and none for a range.
task_pages() {
    local calls=$((1000000 / SHRINK)) job page words
    local pages=('' "--from $((calls - 200))" '--state failed' '--state running' '--state waiting')
    start_small_pool
    job=$(seq "$calls" | sed '0~2s/^/-/' | muster submit --function muster-example-functions:steps)
    muster wait "$job" 2>/dev/null || true
    for page in "${pages[@]}"; do
        read -ra words <<<"$page"
        rm -f page.series
        for _ in $(seq "$REPEATS"); do timed page muster tasks "$job" --limit 100 --json "${words[@]}"; done
        row "100 of $calls tasks, muster tasks $page" ms "$(median page) / 1e3" '' '' '<' 100
    done
    stop_pool
}

live_delay() {
    local printed_at
    start_small_pool
    muster run --pool --line-buffer 'for _ in $(seq {}); do date +%s%6N; sleep 0.07; done' ::: 60 60 |
        while read -r printed_at; do echo $((${EPOCHREALTIME/./} - printed_at)); done >delay.series
    stop_pool
    row 'From a line to its follower, worst of 120' ms "$(sort -g delay.series | tail -1) / 1e3" '' '' '<' 1000
}
