#!/usr/bin/env bats
# Open jobs: `submit --open`, `add` and `close`.
# shellcheck disable=SC2016,SC2154

load helper
load pool

# step NAME [OPTION]...: adds to job 1 a task that logs its name, and then waits for NAME.go.
step() {
    muster add 1 "${@:2}" bash -c 'echo "$1" >>"$0/log"; until [[ -e $0/$1.go ]]; do sleep 0.02; done' "$PWD" "$1"
}

# needing FILE [OPTION]...: adds to job 1 a task that fails unless the file exists.
needing() {
    muster add 1 "${@:2}" test -e "$PWD/$1"
}

@test "a diamond runs in order, and its job ends only once it is closed" {
    serve --slots 4
    run -0 muster submit --open
    same "$output" 1
    same "$(step top; step left --after 1; step right --after 1; step bottom --after 2,3)" 1 2 3 4
    eventually has_lines 1 log
    mentions "$(muster why 1)" '3 of its tasks must wait for earlier ones'
    touch top.go left.go bottom.go
    eventually job_has 1 '.done == 2 and .running == 1'
    eventually has_lines 3 log
    same "$(sort log)" left right top
    touch right.go
    eventually job_has 1 '.done == 4 and .open and .state == "waiting"'
    same "$(sed -n '1p; 4,$p' log)" top bottom
    mentions "$(muster status 1)" '^open .*muster close 1'
    mentions "$(muster why 1)" 'it is open for more tasks'
    muster close 1
    muster wait 1
    muster close 1
    job_has 1 '.state == "done" and .total == 4 and (.open | not)'
}

@test "a task has its own command, resources and tries, and else the job's" {
    serve --slots 4 --have cpus=4 --have licence=1
    echo shared >base
    muster submit --open --cpus 2 --retries 2 --basefile base echo got '{2}'
    try=(sh -c 'echo $MUSTER_ATTEMPT; test $MUSTER_ATTEMPT = 4')
    muster add 1 printenv OMP_NUM_THREADS
    muster add 1 --cpus 3 --mem 1M --need licence printenv OMP_NUM_THREADS
    muster add 1 "${try[@]}"
    muster add 1 --retries 3 "${try[@]}"
    muster add --retries 0 1 -- "${try[@]}"
    muster add 1 cat base
    muster add 1 --values a b
    muster add 1 --need licence=2 echo wide
    eventually job_has 1 '.done + .failed == 7'
    mentions "$(muster why 1)" 'a task needs licence=2'
    worker a --have licence=2 --have cpus=2
    muster close 1
    run -2 muster wait 1
    same "$(muster output 1)" 2 3 2 3 4 shared 'got b' wide
    same "$(muster output 1 6)" shared

    muster submit --open --function muster-example-functions:steps
    muster add 2 --values 27
    muster add 2 --after 1 muster-example-functions:steps 6
    muster close 2
    muster wait 2
    same "$(muster output 2)" '27 111' '6 8'
}

@test "words stay text" {
    serve --slots 1
    muster submit --open
    words=('a b' "it's" '"q"' '$(touch ran)' '`touch ran`' '{}' '{#}' $'two\nlines' '' '*' ';' ::: --help -- "\\")
    muster add 1 printf '[%s]' "${words[@]}"
    muster add 1 'touch ran'
    muster add 1 A=b touch ran
    muster close 1
    run -2 muster wait 1
    mentions "$output" 'task 2 \(touch ran\): exit status 127'
    same "$(muster output 1 1)" "$(printf '[%s]' "${words[@]}")"
    [[ -z $(find "$BATS_TEST_TMPDIR" -name ran) ]]
}

@test "a missing program fails its own task, and no other" {
    serve
    worker a
    worker b
    muster submit --open
    for _ in 1 2 3 4 5 6; do muster add 1 no-such-program; done
    eventually job_has 1 '.failed == 6'
    for _ in 1 2 3 4 5 6; do muster add 1 false; done
    eventually job_has 1 '.failed == 12'
    step one
    step two
    eventually has_lines 2 log
}

@test "tasks behind a failed one are blocked, and retry frees them while the job is open and after its end" {
    serve --slots 2
    muster submit --open
    needing first
    needing second --after 1
    muster add 1 --after 2 echo last
    step bystander
    eventually job_has 1 '.failed == 3 and .blocked == 2'
    run -0 muster status 1
    mentions "$output" '^blocked +2 of the failed'
    mentions "$output" 'task 3 \(echo last\): it is blocked, since task 2 has not succeeded'
    run -0 muster output 1 3
    same "$output" 'muster: task 3 failed: it is blocked, since task 2 has not succeeded'

    touch first
    muster retry 1
    eventually job_has 1 '.done == 1 and .failed == 2 and .blocked == 1 and .running == 1'
    muster add 1 --after 3 echo late
    touch bystander.go
    muster close 1
    run -3 muster wait 1
    same "$(<log)" bystander

    touch second
    muster retry 1
    muster wait 1
    same "$(muster output 1)" last late
    job_has 1 '.done == 5 and .blocked == 0'
}

@test "the first failure of a graph is not held back for evidence from the tasks behind it" {
    serve
    worker a
    worker b
    muster submit --open
    muster add 1 sh -c 'until test -e "$0"; do sleep 0.02; done; false' "$PWD/go"
    muster add 1 --after 1 true
    touch go
    explained() {
        muster why 1 >>reasons
        job_has 1 '.blocked == 1'
    }
    eventually explained
    run -1 grep 'being compared' reasons
}

@test "a cancelled open job takes no tasks, and retry opens it again" {
    serve --slots 1
    muster submit --open
    step one
    muster add 1 --after 1 echo two
    eventually has_lines 1 log
    muster cancel 1
    refused 'was cancelled' wait 1
    refused 'the job has ended' add 1 true
    [[ $(muster status 1; muster output 1 2>&1) != *--resume* ]]
    touch one.go
    run -0 muster retry 1
    same "$output" ''
    same "$(muster add 1 --after 2 echo three)" 3
    muster close 1
    muster wait 1
    same "$(muster output 1)" two three
}

@test "a graph survives kill -9 of its coordinator, and of a worker" {
    serve
    worker a
    first_worker=$started
    muster submit --open
    needing nothing
    step one
    step two --after 2
    step three --after 3
    step never --after 1,4
    touch one.go three.go never.go
    eventually has_lines 2 log
    eventually job_has 1 '.done == 1 and .failed == 1'
    kill -9 "$coordinator"
    serve
    eventually node_is a ready
    same "$(step four --after 4)" 6
    kill -9 "$first_worker"
    worker a
    eventually has_lines 3 log
    touch two.go four.go
    muster close 1
    run -2 muster wait 1
    same "$(<log)" one two two three four
    job_has 1 '.done == 4 and .blocked == 1'
}

@test "a task that is sent again is added once, whether or not the coordinator has restarted" {
    serve --slots 1
    muster submit --open
    same "$(bounded "$MUSTER_BUILD/tests/keyed_add" 1 77 77 78)" 1 1 2
    kill -9 "$coordinator"
    serve --slots 1
    same "$(bounded "$MUSTER_BUILD/tests/keyed_add" 1 78 79 77)" 2 3 1
    muster close 1
    muster wait 1
    same "$(muster output 1)" 77 78 79
}

@test "many clients add at once across restarts, and each task gets one number" {
    serve --slots 1
    muster submit --open
    for client in 1 2 3; do
        start bash -c 'for n in {1..25}; do
            until id=$(muster add 1 echo "$0-$n"); do sleep 0.05; done; echo "$id $0-$n"; done' "$client" >>given 2>>refusals
    done
    for count in 10 30 50; do
        eventually has_lines "$count" given
        kill -9 "$coordinator"
        serve --slots 1
    done
    eventually has_lines 75 given
    muster close 1
    muster wait 1
    same "$(muster output 1 | awk '{ print NR, $0 }')" "$(sort -n given)"
}

@test "mistakes are named, and add nothing" {
    serve --slots 1
    muster submit --open
    step one
    refused 'only come after tasks that the job already has' add 1 --after 2 true
    refused "--after: '0' is no task" add 1 --after 1,0 true
    refused "--after: '' is no task" add 1 --after '' true
    refused '--cpus: .*not a number of cores' add 1 --cpus many true
    refused 'needs a command' add 1
    refused 'needs a command' add 1 -- ''
    refused 'there is no job 9' add 9 true
    refused 'there is no job 9' close 9
    muster close 1
    refused 'has been closed' add 1 true
    job_has 1 '.total == 1'
    muster submit echo ::: waits
    refused 'not submitted with --open' add 2 true
    refused 'not submitted with --open' close 2
    for option in --together --agree=2 --copies=2 --speculate --balance=rp --resume --transfer --pipe; do
        refused "--open cannot be combined with ${option%=*}" submit --open "$option" cat
    done
    refused 'reads no items' submit --open echo ::: a
    refused 'reads no items' submit --open -a /dev/null echo
    refused 'is for `muster submit`' run --pool --open
    printf 'stages:\n  - name: a\n    run: echo\n    items: [1]\n' >job.yaml
    refused -- submit --open --job job.yaml
    mentions "$output" --open
}
