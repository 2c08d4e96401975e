#!/usr/bin/env bats
# muster tasks, the evidence that failed tasks leave, and the names and filters of jobs.
# shellcheck disable=SC2016,SC2154

load helper
load pool

# tasks_hold JOB JQ-CONDITION [OPTION]...
tasks_hold() {
    muster tasks "$1" --json "${@:3}" | holds "$2"
}

newest_run() {
    muster status --json | jq -er '.[0].id'
}

@test "a pool's tasks show their state, node, start, exit, CPU time and peak memory" {
    serve
    worker a
    muster submit ::: 'perl -e "\$x = 1 x 50e6; 1 until (times)[0] > 0.2"' 'echo broken >&2; exit 3' 'sleep 600' true
    eventually tasks_hold 1 'map(.state) == ["done", "failed", "running", "waiting"]'
    tasks_hold 1 '.[0] | .node == "a" and .exit_code == 0 and .attempts == 1 and .cpu_s >= 0.2 and .peak_bytes > 50e6 and .peak_bytes < 300e6'
    tasks_hold 1 '.[1] | .exit_code == 3 and .error == "broken" and .args == ["echo broken >&2; exit 3"]'
    tasks_hold 1 '.[2] | .node == "a" and .attempts == 1 and .exit_code == null and (.started | test("^20.*Z$"))'
    tasks_hold 1 '.[3] | .node == "" and .attempts == 0 and .started == null and .cpu_s == null'
    tasks_hold 1 'map(.seq) == [2, 3]' --state running,failed
    tasks_hold 1 'map(.seq) == [3]' --state running
    tasks_hold 1 'map(.seq) == [2]' --search broken
    run -0 muster tasks 1
    [[ ${lines[2]} =~ ^\ +2\ failed\ +a\ .*\ 3\ .*#\ broken$ ]]
    job_has 1 '.command | startswith("perl -e") and endswith("(and 3 more)")'
}

@test "a running task is listed again after the coordinator's restart, and not after its worker's loss" {
    serve
    worker a
    local first=$started
    muster submit sleep ::: 600
    eventually tasks_hold 1 '.[0].state == "running"'
    local start
    start=$(muster tasks 1 --json | jq -e '.[0].started')
    kill_and_serve
    eventually tasks_hold 1 ".[0] | .state == \"running\" and .started == $start"
    started="$first" stop TERM
    eventually tasks_hold 1 '.[0].state == "waiting"'
}

@test "a local run lists what runs, and keeps the end of what each failed task printed" {
    start muster run -j1 ::: 'seq 100000; seq 5000 >&2; echo no such sample >&2; exit 2' 'sleep 600' >/dev/null 2>&1
    local run=$started id
    eventually newest_run
    id=$(newest_run)
    eventually tasks_hold "$id" 'map(.state) == ["failed", "running"]'
    tasks_hold "$id" '.[0] | (.stdout_end | endswith("99999\n100000\n") and length == 2000) and (.stderr_end | endswith("5000\nno such sample\n"))' 1
    mentions "$(muster status "$id")" 'exit status 2: no such sample'
    mentions "$(muster report "$id")" 'no such sample'
    started="$run" stop KILL
    eventually tasks_hold "$id" 'map(.state) == ["failed", "waiting"]'
    refused 'is a local run' cancel "$id"
}

@test "the end of streamed output is kept too" {
    run -1 muster run --line-buffer 'echo first >&2; sleep 0.1; echo last >&2; exit {}' ::: 1
    tasks_hold "$(newest_run)" '.[0].stderr_end == "first\nlast\n"' 1
}

@test "pages follow each other, through ranges and filters" {
    serve --slots 2
    run -3 muster run --pool 'test $(({} % 1000)) != 7' ::: {1..2500}
    tasks_hold 1 'map(.seq) == [range(1; 2501)]'
    tasks_hold 1 'map(.seq) == [1020, 1021]' --from 1020 --limit 2
    tasks_hold 1 'map(.seq) == [1007, 2007]' --state failed --from 8
    tasks_hold 1 'length == 2497' --state 'done'
    same "$(muster tasks 1 --state waiting --json)" '[]'
    same "$(muster tasks 1 | head -3 | wc -l)" 3
}

@test "each attempt of a task is listed, with its own error" {
    serve --slots 1
    muster run --pool --retries 3 'echo try $MUSTER_ATTEMPT >&2; test $MUSTER_ATTEMPT = {}' ::: 3
    tasks_hold 1 'map([.state, .error]) == [["retried", "try 1"], ["retried", "try 2"], ["done", ""]]' 1
    tasks_hold 1 'map(.attempts) == [3]'
    same "$(muster run --pool 'echo $MUSTER_JOB {}' ::: x)" '2 x'
}

@test "a task's text cannot steer the terminal" {
    run -1 muster run 'printf "\033]0;title\a\033[31m%s\n" {} >&2; false' ::: $'\e[2J'
    muster tasks "$(newest_run)" 1 >listed
    muster status "$(newest_run)" >>listed
    run -1 grep -c $'\e' listed
}

@test "failed, timed-out and cancelled tasks keep their output and files, apart from the results" {
    serve
    worker a --slots 4
    muster submit --timeout 1 --return 'out{#}' --return 'never{#}' 'echo said {#}; echo half {#} >out{#}; eval {}' ::: 'exit 1' 'sleep 600' 'touch never3'
    muster submit --output 'model{#}' 'seq 50000; echo half >{out}; touch {}; sleep 600' ::: "$PWD/began"
    run -2 muster wait 1
    eventually test -e began
    muster cancel 2
    run -255 muster wait 2
    same "$(muster output 1 2 2>/dev/null)" 'said 2'
    muster output 2 1 2>said | cmp - <(seq 50000)
    mentions "$(<said)" 'task 1 was cancelled'
    tasks_hold 2 '.[0] | .state == "cancelled" and .node == "a" and .attempts == 1'

    kill_and_serve
    muster fetch 1 good
    muster fetch 1 left --failed
    muster fetch 2 left2 --failed
    same "$(find good left left2 -type f | sort | xargs)" 'good/never3 good/out3 left/failed-1/out1 left/failed-2/out2 left2/failed-1/model1'
    same "$(cat left/failed-2/out2 left2/failed-1/model1 | xargs)" 'half 2 half'

    run -1 muster run --pool --return out 'echo half >out; exit {}' ::: 1
    [[ ! -e out ]]
}

@test "a name stands for its job, and what is unknown is answered with what there is" {
    serve
    muster submit --name train sleep ::: 1 2
    muster submit --name 'other one' true ::: 1
    touch train
    job_has train '.id == "1" and .name == "train"'
    muster pause train
    job_has 1 '.state == "paused"'
    refused 'from 1 to 2, with the names other one, train' tasks trian
    refused 'from 1 to 2' cancel 7
    refused 'its tasks are 1 to 2' output train 3
    refused 'its tasks are 1 to 2' cancel train 2-3
    refused 'waiting, running, done' tasks 1 --state runing
    refused 'a name is no number' submit --name 12 true ::: 1

    muster submit --name train true ::: 1
    refused 'use one of their numbers: 1, 3' cancel train
    muster cancel 3
    eventually job_has train '.id == "1"'
    muster status --json --state paused,cancelled | holds 'map(.id) == ["3", "1"]'
    muster status --json --name train --limit 1 | holds 'map(.id) == ["3"]'
    muster status --json --search slee | holds 'map(.id) == ["1"]'
    refused 'there is no state' status --state runing
}
