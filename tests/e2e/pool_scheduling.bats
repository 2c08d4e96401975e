#!/usr/bin/env bats
# Order, reservations and threads, for tasks of different widths.
# shellcheck disable=SC2016,SC2154

load helper
load pool

why_says() {
    muster why "$1" | grep -q "$2"
}

# passes_stream COMMAND OPTION...: a task of every core starts amid an endless list, and alone.
passes_stream() {
    local stream
    : >log
    start muster run --pool --cpus 1 "echo + >>log; $1; echo - >>log; : {}" :::: <(yes)
    eventually has_lines 40 log
    muster run --pool --cpus 4 "${@:2}" 'cp log before; sleep 0.1; cp log after; : {}' ::: 1
    cmp before after
    (($(grep -c + before) == $(grep -c - before)))
    eventually has_lines $(($(wc -l <after) + 8)) log
    stream=$(muster status --json | jq -r 'map(select(.state != "done"))[0].id')
    muster cancel "$stream"
    finish
}

@test "a task of every core starts behind an endless stream, and runs alone" {
    serve
    worker a --slots 4 --have cpus=4
    passes_stream 'sleep 0.0$((RANDOM % 6 + 4))' --priority 100
    passes_stream 'sleep 0.0$((RANDOM % 6 + 4))'
}

@test "a stream of short tasks, which are lent ahead, does not starve it" {
    serve
    worker a --slots 4 --have cpus=4
    passes_stream : --priority 100
    passes_stream :
}

@test "why names a reservation, which admits what cannot delay it and ends with its job" {
    serve
    worker a --slots 4 --have cpus=4 --have mem=16G
    holder=$(muster submit --mem 10G 'eventually test -e {}' ::: go)
    eventually job_has "$holder" '.running == 1'
    wide=$(muster submit --priority 5 --mem 12G true ::: 1)
    small=$(muster submit --mem 5G true ::: 1)
    muster run --pool true ::: harmless
    same "$(muster why "$wide")" 'a is reserved for it, until enough of the tasks there have ended'
    same "$(muster why "$small")" \
        "a is reserved for job $wide, whose next task needs more than is free there" \
        "job $wide goes first, since its priority is 5 and this job's is 0"
    muster cancel "$wide"
    muster wait "$small"
    job_has "$holder" '.running == 1'
}

@test "a worker that drains is reserved no longer" {
    serve
    worker a --slots 4 --have cpus=4
    holder=$(muster submit 'eventually test -e {}' ::: go)
    eventually job_has "$holder" '.running == 1'
    wide=$(muster submit --cpus 4 true ::: 1)
    why_says "$wide" 'a is reserved for it'
    muster drain a
    same "$(muster why "$wide")" 'a is draining'
    worker b --slots 4 --have cpus=4
    muster wait "$wide"
}

@test "--cpus sets the numbers of threads, here and on a pool, unless the user has" {
    local names=({OMP,OPENBLAS,MKL,BLIS,NUMEXPR,JULIA,RAYON}_NUM_THREADS) place
    unset "${names[@]}"
    show="echo $(printf '${%s-no} ' "${names[@]}"); : {}"
    serve
    worker a --have cpus=4
    for place in --have=cpus=4 --pool; do
        same "$(muster run "$place" --cpus 3 "$show" ::: 1)" '3 3 3 3 3 3 3'
        same "$(muster run "$place" --cpus 0.5 "$show" ::: 1)" '1 1 1 1 1 1 1'
        same "$(muster run "$place" "$show" ::: 1)" 'no no no no no no no'
        same "$(MKL_NUM_THREADS=9 muster run "$place" --cpus 3 "$show" ::: 1)" '3 3 9 3 3 3 3'
        same "$(OMP_NUM_THREADS=9 muster run "$place" --cpus 3 "$show" ::: 1)" '9 no no no no no no'
    done
}

@test "a job in stages takes one number, and counts once until its last stage ends" {
    serve
    cat >job.yaml <<'YAML'
stages:
  - {name: first, run: echo, items: [go]}
  - {name: second, run: 'echo $(cat)', each: first}
  - {name: third, run: 'eventually test -e go; : {}', after: second}
YAML
    same "$(muster submit --job job.yaml)" 1
    same "$(muster submit --need missing true ::: 1)" 2
    muster top --json | holds '.totals.open_jobs == 2'
    worker a
    eventually job_has 1 '.done == 2 and .running == 1'
    muster top --json | holds '.totals.open_jobs == 2 and (.jobs | map(.id) | sort) == [1, 2]'
    : >go
    muster wait 1
    muster top --json | holds '.totals.open_jobs == 1'
}
