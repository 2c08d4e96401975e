#!/usr/bin/env bats
# Short commands queue in the guardian, and --retries, --halt, --timeout, {%} and reserved resources
# still act on each. The lists are long enough for the queue to fill before the odd task comes.
# shellcheck disable=SC2016,SC2154

load helper
load pool

@test "a retry comes before the next task, here and in a pool" {
    serve
    worker a
    local where
    for where in -j1 --pool; do
        run -1 muster run "$where" --retries 3 'echo {} >>ran; test {} != 150' ::: {1..300}
        seq 300 | sed '150{p;p}' | cmp - ran
        rm ran
    done
}

@test "--halt starts nothing after the task that decides, here and in a pool" {
    serve
    worker a
    local where
    for where in -j1 --pool; do
        run -2 muster run "$where" --halt soon,fail=2 'echo {} >>ran; test $(({#} % 100)) != 0' ::: {1..400}
        seq 200 | cmp - ran
        rm ran
        run muster run "$where" --halt now,done=150 'echo {} >>ran' ::: {1..400}
        seq 150 | cmp - ran
        rm ran
    done
}

@test "a time-out counts from a task's start, and not from when it was queued" {
    local option
    for option in --group --ungroup; do
        run -1 --separate-stderr muster run -j1 "$option" --timeout 2 \
            'test {} != 150 || exec sleep 600; echo {}' ::: {1..300}
        cmp <(echo "$output") <(seq 300 | sed 150d)
        same "$(grep -c 'timed out' <<<"$stderr")" 1
    done
    run -1 muster run -j1 --timeout 2 'test {} != 150 || exec sleep 600 >&- 2>&-' ::: {1..300}
    mentions "$output" 'task 150 failed: the task timed out'
}

@test "no two running tasks have one {%}, and it agrees with the variables and the tag" {
    muster run -j3 --process-slot-var FROM_0 --tagstring '{%}' \
        'mkdir slot{%} && echo {%} $PARALLEL_JOBSLOT $((FROM_0 + 1)) && rmdir slot{%}' ::: {1..400} >out
    same "$(wc -l <out) $(awk '$1 != $2 || $2 != $3 || $3 != $4 || $1 > 3' out | wc -l)" '400 0'
}

@test "an item that looks like the stand-in for {%} stays as it is" {
    run -0 muster run -j1 echo '{%}' '{}' ::: 4070000001 4070000001-4070000002
    same "$output" '1 4070000001' '1 4070000001-4070000002'
}

@test "queued tasks keep to their reserved resources" {
    muster run -j4 --have licence=1 --need licence=1 'mkdir held && rmdir held && : {}' ::: {1..400}
}

@test "a task that starts as another ends gets that one's slot number" {
    # On one core, the node often hears of an end before the guardian's thread runs again.
    run -0 bounded taskset -c "$(taskset -cp $$ | grep -o '[0-9]*$')" \
        muster run -j 2 --have gpus=1 --gpus 1 'echo {%} #' ::: {1..300}
    same "$(sort -u <<<"$output")" 1
}
