#!/usr/bin/env bats
# `muster exec`, `status --brief` and `--env-all`.
# shellcheck disable=SC2016,SC2094,SC2154

load helper
load pool
load sandbox

# ending ARGUMENT...: how muster ends, as its parent sees it.
ending() {
    bounded perl -e 'system @ARGV; print $? & 127 ? "signal " . ($? & 127) : "status " . ($? >> 8)' muster "$@"
}

brief_is() {
    [[ $(muster status "$1" --brief) == "$2" ]]
}

@test "the words arrive untouched, and each stream byte for byte" {
    serve --slots 1
    words=('{}' '{#} {1} {= 1 =} {out}' ::: :::: '' 'a  b' '$HOME *' "it's" $'\xff\n' -- --help 'a\tb')
    mkdir "$HOME/.parallel"
    echo --tag >"$HOME/.parallel/config"
    PARALLEL=--dry-run muster exec -- printf '<%s>' "${words[@]}" >out 2>err </dev/null
    cmp out <(printf '<%s>' "${words[@]}")
    [[ ! -s err ]]
    same "$(muster exec -n echo 'a\tb' --cpus)" 'a\tb --cpus'
    long=$(printf '%050000d' 7)
    same "$(muster exec -n printf %s "$long")" "$long"

    head -c 3000000 /dev/urandom >one
    printf 'no\0end' >two
    muster exec -n sh -c 'cat one; cat two >&2' >out 2>err
    cmp one out
    cmp two err
    job_has 1 '.state == "done" and .total == 1 and (.command | startswith("printf <%s> {} "))'
}

@test "it ends as its task has, and its own failures are told apart" {
    refused 'has no pool' exec true
    serve --slots 1
    exec </dev/null
    same "$(ending exec sh -c 'exit 7')" 'status 7'
    same "$(ending exec sh -c 'kill -SEGV $$')" 'signal 11'
    same "$(ending exec no-such-program)" 'status 127'
    same "$(ending exec --timeout 0.1 sleep 100)" 'status 124'
    refused 'needs a program' exec --cpus 1 --
    refused "does not take --tag" exec --tag true
    refused "cpus: 'many'" exec --cpus many true

    start muster exec sh -c 'trap "echo stopped; exit 0" TERM; touch ready; sleep 100 & wait' >out 2>err
    eventually test -e ready
    muster cancel 5
    finish
    same "$status $(<out) $(<err)" '255 stopped muster: job 5 was cancelled'
}

@test "options reach the task, and files go and come back" {
    serve --slots 1 --have cpus=4
    exec </dev/null
    echo text >'{in}'
    same "$(muster exec --cpus 3 --name wide printenv OMP_NUM_THREADS)" 3
    run ! muster exec --mem-limit 20M perl -e '$text = "x" x 200e6; sleep 100'
    mentions "$output" 'memory'
    same "$(muster exec --after wide --workdir "$TMPDIR" printenv PWD)" "$TMPDIR"
    run -0 muster exec --transferfile '{in}' --return out sh -c 'cp {in} out; pwd'
    [[ $output != "$PWD" && $(<out) == text ]]
    run -0 muster exec --retries 2 sh -c 'echo "try $MUSTER_ATTEMPT"; sleep 0.4; [ "$MUSTER_ATTEMPT" = 2 ]'
    same "$output" 'try 2'
}

@test "--env-all sends what is otherwise held back, but not the submitter's place" {
    serve --slots 1
    exec </dev/null
    export MODE=$'a\nb' API_KEY=k SLURM_NTASKS=9
    run -1 muster exec printenv MODE API_KEY
    same "$output" ''
    run -1 muster exec --env-all printenv MODE API_KEY SLURM_NTASKS
    same "$output" a b k
    same "$(muster run --pool --env-all printenv ::: API_KEY)" k
    same "$(muster exec sh -c 'echo "$MODE"')" a b
}

@test "standard input may be a file, a pipe of any length, or one that stays silent" {
    serve
    worker w1
    head -c 3000000 /dev/urandom >data
    muster exec cat <data | cmp - data
    muster exec cat < <(cat data) | cmp - data
    same "$(echo short | muster exec cat)" short
    same "$(muster exec head -n 1 < <(yes))" y
    same "$(echo unread | muster exec -n wc -c)" 0
    same "$(muster exec wc -c <&-)" 0
    same "$(on_terminal 'muster exec wc -c')" $'0\r'
    seq 2 >list
    same "$(while read -r line; do muster exec echo "$line"; done <list)" 1 2

    mkfifo silent
    same "$(muster exec echo prompt <>silent)" prompt
    run -1 muster exec --name piped false <>silent
    refused 'standard input .* was not stored' retry piped
}

@test "a task answers each line as it comes, across a restart of the coordinator" {
    serve
    worker w1
    mkfifo lines
    start sh -c 'exec muster exec sh -c "echo >>starts; cat; printf end >&2; exit 3" <lines' >out 2>err
    command=$started
    exec 5>lines
    printf 'one\n' >&5
    eventually has_lines 1 out
    started=$coordinator stop KILL
    printf 'two\n' >&5
    start muster exec echo late >late 2>late.err 5>&-
    late=$started
    start muster status 1 --brief >brief 2>brief.err 5>&-
    brief=$started
    eventually grep -q 'trying again' late.err
    eventually grep -q 'trying again' brief.err
    serve 5>&-
    eventually has_lines 2 out
    ends_well "$brief"
    exec 5>&-
    started=$command finish
    ends_well "$late"
    same "$(cat out late brief)" one two late running
    same "$(wc -l <starts) $(tail -c 3 err) $(muster status 1 --brief)" '1 end failed'
}

# Of the pool's first job.
check_caught_signals() {
    start muster exec --term-seq TERM,60000 sh -c 'trap "echo one" USR1; trap "echo two" USR2
        trap "echo cleaning >&2; exit 9" INT; echo ready; while :; do sleep 0.05; done' >out 2>err
    eventually has_lines 1 out
    kill -USR1 "$started"
    eventually has_lines 2 out
    kill -USR2 "$started"
    eventually has_lines 3 out
    stop INT
    same "$status $(cat out err)" '9 ready' one two cleaning
    job_has 1 '.state == "cancelled"'
}

@test "a user's confined task gets its signals and its live input too" {
    serve
    lender desk
    log_in ann
    export MUSTER_HOME=$BATS_TEST_TMPDIR/ann
    check_caught_signals
    same "$(MODE=sent muster exec --env-all sh -c 'head -n 1; printenv MODE' < <(yes))" y sent
    same "$(ending exec -n sh -c 'kill -SEGV $$')" 'signal 11'
}

@test "signals reach the task as they are, and those that stop it cancel the job" {
    serve
    worker w1
    check_caught_signals

    # Whether the task dies of it, ignores it or claims success.
    for case in 'INT 130 -' 'HUP 129 ""' 'TERM 143 "exit 0"'; do
        read -r signal expected action <<<"$case"
        rm -f pid
        start muster exec --term-seq TERM,200 sh -c "trap $action $signal; echo \$\$ >pid; while :; do sleep 0.05; done"
        eventually has_lines 1 pid
        stop "$signal"
        same "$status" "$expected"
        eventually gone "$(<pid)"
    done

    start muster exec --name stuck --need absent true
    eventually job_has stuck '.total == 1'
    stop INT
    same "$status" 130
    eventually job_has stuck '.state == "cancelled"'
}

@test "a reader that leaves cancels the task" {
    serve --slots 1
    muster exec -n sh -c 'while :; do echo line; sleep 0.05; done' | head -n 1
    same "${PIPESTATUS[0]}" 141
    eventually job_has 1 '.state == "cancelled"'
}

# lose_worker_under SHELL-CODE: runs it by exec, and replaces the worker once a line is out.
lose_worker_under() {
    rm -f lines out
    mkfifo lines
    start sh -c 'exec muster exec sh -c "$0" <lines' "$1" >out 2>err
    local command=$started
    exec 5>lines
    echo one >&5
    eventually has_lines 1 out
    started=$node stop TERM
    echo two >&5
    exec 5>&-
    worker "w$((++replacements))-new"
    node=$started
    started=$command finish
}

@test "a task that loses its worker gets its input again, and no byte is printed twice" {
    serve
    worker w1
    node=$started
    lose_worker_under cat
    same "$status $(<out)" '0 one' two
    mentions "$(<err)" 'started again'

    lose_worker_under 'echo $$; cat >/dev/null'
    same "$status $(wc -l <out)" '255 1'
    mentions "$(<err)" 'differs from what has been printed'
}

@test "--detach prints only the number, and --brief has one of three words" {
    serve --slots 2
    run -0 muster exec --detach --name first sh -c 'until [ -e go ]; do sleep 0.05; done; cat' <<<stored
    same "$output" 1
    brief_is first running
    touch go
    eventually brief_is 1 success
    same "$(muster output 1)" stored

    mkfifo silent
    run -0 --separate-stderr muster exec --detach false <>silent
    same "$output" 2
    mentions "$stderr" 'the task gets none'
    eventually brief_is 2 failed
    muster cancel "$(muster exec --detach -n sleep 100)"
    eventually brief_is 3 failed
    job=$(muster exec --detach --stdin cat < <(sleep 0.4 && echo slow))
    muster wait "$job"
    same "$(muster output "$job")" slow

    muster run --ledger good true ::: 1
    run -1 muster run --ledger bad false ::: 1
    brief_is good success
    brief_is bad failed
    refused 'no job 99' status 99 --brief
    refused 'needs a job' status --brief
}
