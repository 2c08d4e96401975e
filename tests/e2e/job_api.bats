#!/usr/bin/env bats
# <muster/job.h>: jobs from a program.
# shellcheck disable=SC2016,SC2154

load helper
load pool

api() {
    bounded "$MUSTER_BUILD/tests/job_api" "$@"
}

@test "a program gets each task's values, status and bytes as they are" {
    run -0 api run 2 -k 'printf "%s\0\377" {2}; echo {1} >&2; exit {1}' -- 0 $'a"\\\n' 3 '' 0 ':::'
    same "$output" '1 : 0 0 [0] [a"\<0a>] [a"\<0a><00><ff>] [0<0a>]' \
        '2 : 3 0 [3] [] [<00><ff>] [3<0a>]' '3 : 0 0 [0] [:::] [:::<00><ff>] [0<0a>]' 1
    run -0 api run 1 'kill -{} $$' -- 9
    same "$output" '1 : 0 9 [9] [] []' 1
    run -0 api run 1 echo --
    same "$output" 0
}

@test "a list that outgrows every buffer goes in while its results come out" {
    # shellcheck disable=SC2046
    api run 1 -k --function muster-example-functions:steps -- $(seq -f %020.0f 20000) >out
    same "$(wc -l <out) $(tail -n 1 out)" '20001 0'
    same "$(sed -n 27p out)" "27 : 0 0 [$(printf %020d 27)] [$(printf %020d 27) 111<0a>] []"
}

@test "a job that is closed early is cancelled, and mistakes are named" {
    run -0 api early 1 -j2 'if [ {} = 1 ]; then eventually test -s pid; else echo $$ >pid; sleep 99; fi' -- 1 2
    same "$output" '1 : 0 0 [1] [] []' '-1 the job was cancelled, since it was closed early'
    gone "$(<pid)"
    run -0 api run 1 --bogus echo -- 1
    mentions "$output" '^-1 .*--bogus'
    run -0 api run 1 --dry-run echo -- 1
    mentions "$output" '^-1 .*other than results'
    run -0 api submit 1 echo -- 1
    mentions "$output" '^-1 .*pool'
    run -0 env PATH=/nowhere "$MUSTER_BUILD/tests/job_api" run 1 echo -- 1
    mentions "$output" '^-1 cannot start muster'
}

@test "a job can grow with its results, here or in a pool, and one can be left and read later" {
    mkdir -p 'tree/a b/c' tree/d
    printf 123 >tree/x
    printf 12345 >'tree/a b/c/y'
    run -0 bounded muster-example-submit tree
    same "$output" '8 bytes'
    serve --slots 1
    run -0 api submit 2 'echo {2}; exit {1}' -- 0 a 5 b
    same "$output" 1
    run -0 api open 1
    same "$output" '1 hub 0 0 [0] [a] [a<0a>] []' '2 hub 5 0 [5] [b] [b<0a>] []' 1
    run -0 api open 9
    mentions "$output" '^-1 there is no job 9'
    run -0 bounded muster-example-submit --pool tree
    same "$output" '8 bytes'
}

@test "large outputs arrive whole, and a pool's job is read with no muster to start" {
    command='head -c 3000000 /dev/zero | tr "\0" {}; head -c 1500000 /dev/zero | tr "\0" e >&2'
    sizes() {
        awk 'NF > 1 { print $5, length($6), length($7), gsub(/e/, "", $7) } NF == 1'
    }
    same "$(api run 1 "$command" -- x | sizes)" '[x] 3000002 1500002 1500000' 0
    serve --slots 1
    same "$(api submit 1 "$command" -- x)" 1
    same "$(bounded env PATH=/nowhere "$MUSTER_BUILD/tests/job_api" open 1 <&- | sizes)" \
        '[x] 3000002 1500002 1500000' 0
    same "$(api submit 1 'sleep 99; :' -- x)" 2
    muster cancel 2
    same "$(api open 2)" '-1 job 2 was cancelled'
}
