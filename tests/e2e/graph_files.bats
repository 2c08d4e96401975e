#!/usr/bin/env bats
# Files and values between the tasks of a graph, and reuse: `muster add --input --output --stdin`.
# shellcheck disable=SC2016,SC2154

load helper
load pool

# task JOB [OPTION]... LINE: adds a line for the shell, which first logs its task's number.
task() {
    muster add "${@:1:$#-1}" sh -c 'echo "$MUSTER_SEQ" >>"$0"; '"${*: -1}" "$BATS_TEST_TMPDIR/log" >/dev/null
}

# ran [SEQ]...: just those tasks have run since the last call.
ran() {
    same "$(sort -n "$BATS_TEST_TMPDIR/log" | xargs)" "$*"
    : >"$BATS_TEST_TMPDIR/log"
}

waits_since() {
    muster why "$1" | grep -q "$2"
}

# count_words [OPTION]...: a job that sorts the file `words`, and counts the result.
count_words() {
    job=$(muster submit --open "$@")
    task "$job" --input words --output out/sorted ${force:+--force} 'sort words >out/sorted'
    task "$job" --after 1 --input out/sorted --output count 'uniq -c out/sorted | xargs | tee count'
    muster close "$job"
    muster wait "$job"
}

@test "files pass from one task to many and from many to one, on workers that lack the directory" {
    serve
    worker a
    worker b
    mkdir gone && (cd gone && muster submit --open) && rmdir gone
    mkdir data && echo x >data/x && echo y >data/y
    task 1 --input data/ --output ./ref 'mkdir -p ref/empty && cat data/* >ref/index && echo note'
    for sample in a b; do
        task 1 --after 1 --input ref --output "bam/$sample" "test -d ref/empty && sed s/^/$sample/ ref/index >bam/$sample"
    done
    task 1 --after 1,2,3 --input bam --input ref/index --stdin 1 --output all 'cat - bam/* >all; find . -type f | sort'
    muster close 1
    muster wait 1
    same "$(muster output 1 4)" ./all ./bam/a ./bam/b ./ref/index
    muster fetch 1 got
    same "$(cat got/all)" note ax ay bx by

    mkdir gone && (cd gone && muster submit --open) && rmdir gone
    muster add 2 true
    eventually waits_since 2 "cannot enter the job's directory"
}

@test "a task that lacks an output fails and names it, and leaves nothing to reuse" {
    serve --slots 2
    for job in 1 2; do
        muster submit --open
        task $job --output a --output b/c 'touch a'
        task $job --after 1 --input a 'true'
        task $job --output half 'touch half; false'
        task $job --output d 'mkdir d'
        task $job --after 4 --input d/e 'true'
        muster close $job
        run -4 muster wait $job
        run muster status $job
        mentions "$output" 'task 1 .*did not make its output b/c'
        mentions "$output" 'task 2 .*blocked'
        mentions "$output" 'task 5 .*its input d/e is not among the outputs of task 4'
    done
    ran 1 1 3 3 4
    [[ ! -e a && ! -e half ]]
}

@test "names and predecessors that cannot be are refused" {
    serve
    muster submit --open
    refused 'within the directory' add 1 --output ../x true
    refused 'within the directory' add 1 --input /etc/passwd true
    refused 'within the directory' add 1 --output . true
    refused 'nothing: No such file.*--after' add 1 --input nothing true
    refused 'only read from tasks that the job already has' add 1 --stdin 1 true
    refused 'needs --output' add 1 --force true
    muster submit --open --return x
    refused 'in a job with' add 2 --output x true
    job_has 1 '.total == 0'
}

@test "only what has changed runs again, and no further than the bytes differ" {
    serve --slots 2
    printf '%s\n' b a b >words
    count_words
    ran 1 2
    touch words
    count_words
    ran
    same "$(muster output 2 2)" '1 a 2 b'
    job_has 2 '.done == 2 and .reused == 2'
    mentions "$(muster status 2)" '^reused  *2 '
    muster tasks 2 --state reused --json | holds 'length == 2 and all(.state == "reused" and .attempts == 0)'
    muster report 2 >report.html
    grep -q 'with 2 reused' report.html
    mentions "$(muster top --once)" '2 reused'

    printf '%s\n' b b a >words
    count_words
    ran 1
    echo c >>words
    count_words
    ran 1 2
    muster fetch "$job" got
    same "$(cat got/count)" '1 a 2 b 1 c'
    force=1 count_words
    ran 1
    LEVEL=1 count_words --env LEVEL
    ran 1 2
    LEVEL=2 count_words --env LEVEL
    ran 1 2
    LEVEL=1 count_words --env LEVEL
    ran
}

@test "a result is reused by its owner alone, while its job and its files last" {
    serve --slots 1
    echo a >words
    count_words
    ran 1 2
    log_in ann admin
    MUSTER_HOME=$BATS_TEST_TMPDIR/ann count_words
    ran 1 2
    muster remove 1
    count_words
    ran 1 2
    kill_and_serve --slots 1
    count_words
    ran
    echo damaged >"$(find "$MUSTER_HOME" -name "$(echo '1 a' | sha256sum | cut -c1-64)")"
    count_words
    ran 2
    muster fetch "$job" got
    same "$(cat got/count)" '1 a'
}

@test "a successor gets its inputs after restarts, and one that runs meanwhile is not repeated" {
    serve
    worker a
    muster submit --open
    task 1 --output big 'seq 100000 >big; echo value'
    task 1 --after 1 --input big --stdin 1 --output sum "until [ -e '$PWD/go' ]; do sleep 0.02; done; wc -l <big | tee sum; cat"
    eventually has_lines 2 ../log
    eventually job_has 1 '.done == 1'
    kill_and_serve
    eventually node_is a ready
    touch go
    eventually job_has 1 '.done == 2'
    ran 1 2
    same "$(muster output 1 2)" 100000 value
    muster drain a
    worker b
    kill_and_serve
    task 1 --after 1,2 --input big --input sum --stdin 2 --stdin 1 'tail -qn1 big sum; cat'
    muster close 1
    muster wait 1
    same "$(muster output 1 3)" 100000 100000 100000 value value
}

@test "standard input is the outputs in their order, whatever their number and size" {
    serve
    worker a
    muster submit --open
    task 1 'seq 50000'
    task 1 'true'
    task 1 'seq 5000'
    task 1 --stdin 3 --stdin 2 --stdin 1 --stdin 3 cksum
    task 1 --stdin={3,3,3,1,3,3,3} cksum
    muster close 1
    muster wait 1
    same "$(muster output 1 4)" "$(for n in 5000 50000 5000; do seq $n; done | cksum)"
    same "$(muster output 1 5)" "$(for n in 5000 5000 5000 50000 5000 5000 5000; do seq $n; done | cksum)"
}

@test "a task goes to most of its input, and fetches the rest from the worker that made it" {
    serve
    worker a --have big=1
    worker b --have small=1
    worker c --have other=1
    muster submit --open
    task 1 --need big --output big 'head -c 6000000 /dev/urandom >big'
    task 1 --need small --output small 'head -c 2000000 /dev/urandom >small'
    eventually job_has 1 '.done == 2'
    task 1 --after 1,2 --input big --input small 'echo "$MUSTER_NODE"; cat big small | wc -c'
    eventually job_has 1 '.done == 3'
    task 1 --need other --after 1 --input big --output tiny 'head -c 100000 big >tiny'
    task 1 --after 1,4 --input big --input tiny 'echo "$MUSTER_NODE"'
    muster close 1
    muster wait 1
    same "$(muster output 1 3; muster output 1 5)" a 8000000 c
    (($(node_field hub .bytes_sent) < 1000000))
}

@test "a worker takes an input from a shared directory only if it has the right bytes" {
    serve
    worker a
    head -c 5000000 /dev/urandom >input
    sum=$(cksum <input)
    muster submit --open
    task 1 --input input 'cksum <input; echo spoilt >>input'
    task 1 --after 1 --input input 'cksum <input'
    eventually job_has 1 '.done == 2'
    (($(node_field hub .bytes_sent) < 1000000))
    same "$(cksum <input)" "$sum"

    muster pause 1
    head -c 5000000 /dev/urandom >input
    second=$(cksum <input)
    task 1 --input input 'cksum <input'
    head -c 5000000 /dev/urandom >input
    muster resume 1
    muster close 1
    muster wait 1
    same "$(muster output 1)" "$sum" "$sum" "$second"
}

@test "a user's confined tasks pass files too, and fetch what their worker could see" {
    require bwrap
    require_namespaces
    serve
    worker a
    log_in ann
    head -c 5000000 /dev/urandom >input
    for job in 1 2; do
        at ann submit --open
        at ann add $job --input input --output out/copy cp input out/copy
        at ann add $job --after 1 --input out --output sum sh -c 'cksum <out/copy | tee sum'
        at ann close $job
        at ann wait $job
        same "$(at ann output $job 2)" "$(cksum <input)"
    done
    job_has 2 '.reused == 2'
    (($(node_field hub .bytes_sent) > 5000000))
}
