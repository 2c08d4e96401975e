#!/usr/bin/env bats
# A pool's job that lacks part of its list, and the two ways to go on with a job: retry and --resume.
# shellcheck disable=SC2016,SC2154

load helper
load pool

# A list that stays open until the test closes descriptor 4.
open_list() {
    mkfifo list
    exec 4<>list
}

job_count() {
    muster status --json | jq length
}

@test "a halted job that never got its whole list is not done after a retry, and --resume completes it" {
    serve --slots 2
    open_list
    local task='echo {} >>starts; test {} != 3 -o -e mended'
    start muster run --pool --halt now,fail=1 "$task" :::: list 4>&-
    seq 3 >&4
    finish
    exec 4>&-
    same "$status" 1
    touch mended
    run -0 muster retry 1
    mentions "$output" 'only 3 tasks.*--resume'
    refused 'job 1 is incomplete.*only 3 tasks.*--resume' wait 1
    job_has 1 '.state == "incomplete" and .done == 3'
    mentions "$(muster status 1)" 'missing.*--resume'
    mentions "$(muster output 1 2>&1)" incomplete
    : >starts
    seq 6 | muster run --pool --resume --halt now,fail=1 "$task"
    same "$(sort starts)" 4 5 6
    muster wait 1
    job_has 1 '.state == "done" and .done == 6'
}

@test "the job of a killed submit ends as incomplete, also after cancel and retry" {
    serve --slots 1
    open_list
    start muster submit echo :::: list 4>&-
    seq 2 >&4
    eventually job_has 1 '.done == 2'
    stop KILL
    exec 4>&-
    refused 'incomplete' wait 1
    muster cancel 1
    muster retry 1
    refused 'incomplete' wait 1
    same "$(seq 4 | muster submit --resume echo)" 1
    muster wait 1
    same "$(muster output 1)" 1 2 3 4
}

@test "a submitter that comes back after its job was given up goes on with it" {
    serve
    worker w
    muster_user=$BATS_TEST_TMPDIR/user
    at user login "$(muster invite --role user)" --name user
    open_list
    MUSTER_HOME=$muster_user start muster run --pool -k echo :::: list >out 4>&-
    local client=$started
    echo a >&4
    eventually has_lines 1 out
    mkfifo items
    exec 5<>items
    printf '%s\n' 'stages:' '- {name: a, run: echo, items: [x]}' \
        '- {name: b, run: echo, items-from: items}' >job.yaml
    MUSTER_HOME=$muster_user start muster job --pool job.yaml >staged 4>&- 5>&-
    local staged=$started
    echo y >&5
    eventually job_has 2 '.total == 1'
    kill -STOP "$client" "$staged"
    kill -9 "$coordinator"
    serve 4>&- 5>&-
    eventually job_has 1 '.state == "incomplete"'
    eventually job_has 2 '.state == "incomplete"'
    kill -CONT "$client" "$staged"
    echo b >&4
    exec 4>&- 5>&-
    started=$staged finish
    same "$status $(<staged)" '0 y'
    started=$client finish
    same "$status" 0
    same "$(<out)" a b
    job_has 1 '.state == "done"'
}

@test "a list that is faulty halfway leaves a job that is never done, across a restart" {
    serve --slots 1
    printf 'a\nb\n"c\n' >list.csv
    start muster run --pool --csv 'echo {} >>starts; until test -e go; do sleep 0.05; done' :::: list.csv
    local client=$started
    eventually has_lines 1 starts
    eventually eval 'muster why 1 | grep -q "lacks the end of its list"'
    kill -9 "$client" "$coordinator"
    serve --slots 1
    mentions "$(muster why 1)" 'lacks the end of its list'
    touch go
    refused 'incomplete.*only 2 tasks' wait 1
}

@test "a stopped job with tasks left fails its wait, and its output says that it is partial" {
    serve --slots 1
    start muster run --pool 'touch {}; until test -e go; do sleep 0.05; done' ::: a b c
    eventually test -e a
    kill -HUP "$started"
    eventually job_has 1 '.state == "stopping"'
    touch go
    refused 'before all its tasks had run.*muster retry 1' wait 1
    mentions "$(muster output 1 2>&1)" 'before all its tasks had run'
}

@test "submit says when its list is empty" {
    serve --slots 1
    run -0 --separate-stderr muster submit ./script </dev/null
    same "$output" 1
    mentions "$stderr" 'no tasks'
    run -0 --separate-stderr muster submit true ::: a
    same "$stderr" ''
}

@test "retry sends corrected and supplied files, and names them" {
    serve
    worker w
    echo bad >a
    echo good >b
    echo bad >base
    muster submit --bf base --transferfile {} 'cat base {}; ! grep -q bad {}' ::: a b c
    run -2 muster wait 1
    echo better >base
    echo mended >a
    echo supplied >c
    echo unused >b
    run -0 muster retry 1
    same "$output" 'muster: sending base, which has changed' \
        'muster: sending a, which has changed' 'muster: sending c, which is new'
    muster wait 1
    same "$(muster output 1)" better mended bad good better supplied
}

@test "retry names the files that were removed from a directory" {
    serve
    worker w
    mkdir base input
    touch base/{good,bad} input/{good,bad}
    muster submit --bf base --transferfile {} 'test ! -e base/bad -a ! -e {}/bad' ::: input
    run -1 muster wait 1
    rm base/bad input/bad
    run -0 muster retry 1
    mentions "$output" 'leaving out base/bad, which was removed'
    mentions "$output" 'leaving out input/bad, which was removed'
    muster wait 1
}

@test "retry says so when it has to use the stored files" {
    serve --slots 1
    echo one >base
    echo two >input
    muster submit --bf base --transferfile {} "test -e '$PWD/go' && cat base {}" ::: input
    run -1 muster wait 1
    rm base input
    touch go
    run -0 muster retry 1
    mentions "$output" 'using the stored.*base'
    mentions "$output" 'using the stored.*input'
    muster wait 1
    same "$(muster output 1)" one two
}

@test "retry sends a corrected program, and the files of stages and of blocks" {
    serve --slots 1
    echo 'int main(void) { return 1; }' >tool.c
    muster submit --source tool.c ./tool ::: x
    run -1 muster wait 1
    echo 'int main(void) { return 0; }' >tool.c
    mentions "$(muster retry 1 2>&1)" 'tool.c, which has changed'
    muster wait 1

    echo block | muster submit --pipe --transferfile extra 'cat - extra'
    run -1 muster wait 2
    echo extra >extra
    muster retry 2
    muster wait 2
    same "$(muster output 2)" block extra

    echo bad >word
    printf '%s\n' 'stages:' '- {name: a, run: echo, items: [x]}' \
        '- {name: b, run: "grep good word # {}", after: a, basefile: word}' >job.yaml
    run -1 muster job --pool job.yaml
    echo good >word
    muster retry 3
    muster wait 3
    same "$(muster output 3)" good
}

@test "a retry lets no task overwrite the file of one that is done" {
    serve --slots 1
    touch a b
    muster submit --transferfile {} --return out 'echo {} >out' ::: a b
    run -1 muster wait 1
    muster retry 1
    run -1 muster wait 1
    mentions "$output" 'also writes'
}

# orphan OPTION...: kills a run of 40 tasks while tasks 11 and 12 run. They wait for ./go.
orphan() {
    task='echo {} >>starts; while test {} -gt 10 -a ! -e go; do sleep 0.05; done; echo {}'
    serve --slots 2
    seq 40 >list
    start muster run --pool --resume "$@" "$task" :::: list >first
    eventually has_lines 12 starts
    eventually has_lines 10 first
    stop KILL
}

@test "--resume with a job log takes up the job of a killed run while it runs" {
    orphan --joblog log
    start muster run --pool --resume --joblog log "$task" :::: list >second 2>errors
    eventually grep -q 'resuming job 1' errors
    touch go
    finish
    same "$status" 0
    same "$(sort -n starts)" "$(seq 40)"
    same "$(sed 1d log | cut -f1 | sort -n)" "$(seq 40)"
    same "$(sort -nu first second)" "$(seq 40)"
    same "$(job_count)" 1
    rm log
    muster run --pool --resume --joblog log "$task" :::: list >third
    same "$(wc -l <starts)" 80
}

@test "--resume needs no log, and prints in order what finished while nobody watched" {
    orphan -k
    touch go
    muster wait 1
    muster run --pool --resume -k "$task" :::: list >second
    same "$(sort -n starts)" "$(seq 40)"
    sort -nc second
    same "$(sort -nu first second)" "$(seq 40)"
    same "$(muster run --pool --resume -k "$task" :::: list)" ''
}

@test "--resume drops the unstarted tasks that a running job's new list lacks" {
    orphan
    start muster run --pool --resume "$task" ::: 1 11 12 40 41 2>errors
    eventually grep -q 'running tasks finish first' errors
    touch go
    finish
    same "$status" 0
    same "$(sort -n starts)" "$(seq 12)" 40 41
    job_has 1 '.state == "done" and .total == 14'
}

@test "--resume leaves a job alone while its submitter lives" {
    serve --slots 1
    start muster run --pool 'touch started; sleep 60' ::: 1
    eventually test -e started
    refused 'cannot resume job 1.*still running' run --pool --resume 'touch started; sleep 60' ::: 1
    job_has 1 '.state == "running"'
}

@test "--resume knows a task by its arguments, in a pool as here" {
    serve --slots 1
    muster run --pool echo ::: a b c
    same "$(muster run --pool --resume -k echo ::: d c a b a)" d a
    same "$(muster output 1 | sort)" a a b c d
    muster run --pool -X echo x ::: a b
    same "$(muster run --pool --resume -X echo x ::: c b a)" 'x c'
    seq 4 | muster run --pool --pipe -N2 tac
    same "$(seq 6 | muster run --pool --resume --pipe -N2 tac)" 6 5
}

@test "--resume makes a deleted output again, and fetches what a killed run never wrote" {
    serve --slots 1
    local words=(--output '{}.out' 'echo {} >>starts; echo {} >{out}' ::: a b)
    muster wait "$(muster submit "${words[@]}")"
    muster run --pool --resume "${words[@]}"
    rm a.out
    muster run --pool --resume "${words[@]}"
    same "$(cat a.out b.out starts)" a b a b a
    job_has 1 '.total == 2'
}

@test "failures count on --resume, run again on --resume-failed, and go with their items" {
    serve --slots 1
    local task='echo {} >>starts; test -e {}'
    touch a d
    run -2 muster run --pool "$task" ::: a b c
    run -2 muster run --pool --resume --halt now,fail=1 "$task" ::: a b c d
    same "$(<starts)" a b c d
    touch b
    run -1 muster run --pool --resume-failed "$task" ::: a b c d
    muster run --pool --resume "$task" ::: a b d
    same "$(<starts)" a b c d b c
}

@test "job --pool --resume runs what failed and what is new, and prints the whole output" {
    serve --slots 1
    cat >job.yaml <<'END'
stages:
  - {name: make, run: "echo {} >>starts; test -e {} && echo {}", items-from: list}
  - {name: upper, run: tr a-z A-Z, each: make, pipe: true}
  - {name: join, run: paste -s, after: upper, pipe: true}
END
    printf '%s\n' a b >list
    touch a c
    run -1 muster job --pool job.yaml
    touch b
    same "$(muster job --pool --resume job.yaml)" $'A\tB'
    same "$(muster job --pool --resume job.yaml)" $'A\tB'
    printf '%s\n' b c >list
    same "$(muster job --pool --resume job.yaml)" $'B\tC'
    same "$(<starts)" a b b c
    same "$(job_count)" 1
    sed -i 's/name: join/name: other/' job.yaml
    refused 'have changed since job 1' job --pool --resume job.yaml
}

@test "job --pool --resume takes up the job of a killed command" {
    serve --slots 2
    cat >job.yaml <<'END'
stages:
  - name: wait
    run: echo {} >>starts; until test -e go; do sleep 0.05; done; echo {}
    items: [1, 2, 3]
END
    start muster job --pool job.yaml
    eventually has_lines 2 starts
    stop KILL
    start muster job --pool --resume job.yaml >out 2>errors
    eventually grep -q 'resuming job 1' errors
    touch go
    finish
    same "$status" 0
    same "$(<out)" 1 2 3
    same "$(sort starts)" 1 2 3
}
