#!/usr/bin/env bats
# Cancelling and retrying single tasks, muster set, --max-running and --after.
# shellcheck disable=SC2016,SC2154

load helper
load pool

# states_are JOB STATE...
states_are() {
    [[ $(muster tasks "$1" --json | jq -er 'map(.state) | join(" ")') == "${*:2}" ]]
}

@test "one running and some waiting tasks are cancelled, and the rest go on" {
    serve
    worker a
    muster submit --retries 5 "echo began {}; echo \$\$ >$PWD/pid{}; test {} != 1 -o -e $PWD/mended || sleep 600" ::: {1..6}
    eventually states_are 1 running waiting waiting waiting waiting waiting
    muster cancel 1 3-4
    states_are 1 running waiting cancelled cancelled waiting waiting
    muster cancel 1 1
    run -3 muster wait 1
    gone "$(<pid1)"
    states_are 1 cancelled 'done' cancelled cancelled 'done' 'done'
    muster tasks 1 --json | holds 'map(.attempts) == [1, 1, 0, 0, 1, 1]'
    same "$(muster output 1 1 2>/dev/null)" 'began 1'
    job_has 1 '.failed == 3 and .cancelled == 3'
    refused 'task 2 has succeeded' retry 1 2

    touch mended
    muster retry 1 1,4
    run -1 muster wait 1
    states_are 1 'done' 'done' cancelled 'done' 'done' 'done'
    [[ ! -e pid3 ]]
}

@test "a cancel of tasks far down the list outlives a restart" {
    serve
    muster submit 'echo {} >>'"$PWD/ran" ::: {1..2600}
    muster cancel 1 3-2550 2600
    kill_and_serve
    worker a
    run -101 muster wait 1
    sort -n ran | cmp - <(seq 1 2 && seq 2551 2599)
}

@test "a task is cancelled while its worker is out of touch" {
    serve
    worker a
    local frozen=$started
    muster submit "echo \$\$ >$PWD/pid; sleep" ::: 600
    eventually states_are 1 running
    kill -STOP "$frozen"
    muster cancel 1 1
    kill_and_serve
    kill -CONT "$frozen"
    run -1 muster wait 1
    eventually gone "$(<pid)"
    states_are 1 cancelled
}

@test "a failed task is retried while its job runs, and run --pool prints its new output" {
    serve
    worker a --slots 2
    start muster run --pool -k ::: "test -e $PWD/mended && echo mended" "until test -e $PWD/go; do sleep 0.02; done; echo slow" >out
    local run=$started
    eventually states_are 1 failed running
    refused 'task 2 has not ended' retry 1 2
    refused 'the job has not ended' retry 1
    touch mended
    muster retry 1 1
    eventually states_are 1 'done' running
    touch go
    ends_well "$run"
    same "$(xargs <out)" 'mended slow'
}

@test "a retry of one task of a cancelled job runs no other" {
    serve
    muster submit 'echo {}' ::: 1 2 3
    muster cancel 1
    run -255 muster wait 1
    worker a
    muster retry 1 2
    run -2 muster wait 1
    states_are 1 cancelled 'done' cancelled
    muster retry 1
    muster wait 1
    same "$(muster output 1 | xargs)" '1 2 3'
}

@test "in a graph, a cancel blocks what follows, and a retry frees it" {
    serve
    muster submit --open
    muster add 1 -- true
    muster add 1 --after 1 -- true
    muster add 1 -- false
    muster cancel 1 1
    worker a
    eventually states_are 1 cancelled blocked failed
    muster retry 1 1
    eventually states_are 1 'done' 'done' failed
    muster tasks 1 --json | holds '.[2] | .attempts == 1 and .args == ["false"]'
}

@test "a task under --agree is cancelled with its copies, and one of a group is not" {
    serve
    worker a
    worker b
    muster submit --agree 2 sleep ::: 600 0
    eventually states_are 1 running waiting
    muster cancel 1 1
    run -1 muster wait 1
    states_are 1 cancelled 'done'
    muster submit --together sleep ::: 600 600
    refused 'only the whole job' cancel 2 1
    refused 'cannot be capped' set 2 --max-running 1
}

@test "the tasks of a stage are named with --stage" {
    serve
    worker a --slots 2
    cat >job.yaml <<YAML
stages:
  - {name: first, run: 'test {} = a -o -e $PWD/mended || sleep 600; echo {}', items: [a, b]}
  - {name: second, run: 'echo got {}', each: first}
YAML
    muster submit --name flow --job job.yaml
    eventually states_are flow 'done' running 'done'
    refused '--stage must say' cancel flow 2
    refused 'it has first, second' cancel flow 2 --stage third
    muster cancel flow 2 --stage first
    run -1 muster wait flow
    touch mended
    muster retry flow 2 --stage first
    muster wait flow
    same "$(muster output flow | xargs)" 'got a got b'
}

@test "--max-running caps a job across nodes, and set changes that durably" {
    serve
    worker a --slots 2
    worker b --slots 2
    muster submit --max-running 1 sleep ::: 600 600 600 600 600
    eventually states_are 1 running waiting waiting waiting waiting
    mentions "$(muster why 1)" 'lets only 1 of its tasks run'
    muster set 1 --max-running 3
    kill_and_serve
    eventually states_are 1 running running running waiting waiting
    job_has 1 '.max_running == 3 and .running == 3'
    muster cancel 1

    muster run --pool --max-running 1 "mkdir $PWD/alone && rmdir $PWD/alone # {}" ::: {1..200}
}

@test "set raises a priority" {
    serve
    muster submit "echo low >>$PWD/ran # {}" ::: 1 2
    muster submit "echo high >>$PWD/ran # {}" ::: 1 2
    muster set 2 --priority 5
    kill_and_serve
    mentions "$(muster status 2)" '--priority 5'
    worker a
    muster wait 1
    same "$(xargs <ran)" 'high high low low'
    refused 'the job has ended' set 1 --priority 1
    refused 'set needs' set 1
    refused '--timeout soon' set 1 --timeout soon
}

@test "a new timeout and new retries count for a task that already runs, also after a restart" {
    serve
    worker a --slots 2
    local frozen=$started
    muster submit 'test $MUSTER_ATTEMPT = 2 || sleep' ::: 600
    eventually states_are 1 running
    muster set 1 --retries 2 --timeout 1
    muster wait 1
    muster tasks 1 1 --json | holds 'map(.exit_code) == [-1, 0]'

    muster submit sleep ::: 600
    eventually states_are 2 running
    kill -STOP "$frozen"
    muster set 2 --timeout 0.1
    kill_and_serve
    kill -CONT "$frozen"
    run -1 muster wait 2
    muster tasks 2 --json | holds '.[0] | .exit_code == -1 and .attempts == 1'
}

@test "a longer timeout saves a task that runs" {
    serve
    worker a --slots 2
    muster submit --timeout 5 "until test -e $PWD/{}; do sleep 0.02; done" ::: go
    eventually states_are 1 running
    muster set 1 --timeout 0
    run -1 muster run --pool --timeout 5 sleep ::: 600
    touch go
    muster wait 1
}

@test "--after waits for success and --after-any for an end, across a restart" {
    serve
    worker a --slots 2
    muster submit --name build "until test -e $PWD/go; do sleep 0.02; done; test -e $PWD/{}" ::: mended
    muster submit --after build "echo {} >>$PWD/ran" ::: test
    muster submit --after-any build "echo {} >>$PWD/ran" ::: clean
    muster submit --after 2,3 "echo {} >>$PWD/ran" ::: ship
    mentions "$(muster why 4)" 'it comes after job 2'
    kill_and_serve
    eventually states_are 1 running
    [[ ! -e ran ]]
    touch go
    muster wait 3
    refused 'it comes after job 1, which has not succeeded' wait 2
    refused 'it comes after job 2, which has not succeeded' wait 4
    same "$(<ran)" clean

    touch mended
    muster retry 1
    muster retry 2
    muster retry 4
    muster wait 4
    same "$(xargs <ran)" 'clean test ship'
    muster run --pool --after 4 true ::: 1
    refused '--after: there is no job 9' submit --after 9 true ::: 1
    refused "are for a pool's job" run --after 1 true ::: 1
}

@test "a job that has been waited for may be removed" {
    serve
    worker a
    muster run --pool true ::: 1
    muster submit "until test -e $PWD/{}; do sleep 0.02; done" ::: go
    muster submit --after 1,2 true ::: 1
    eventually states_are 2 running
    muster remove 1
    kill_and_serve
    touch go
    muster wait 3
}
